#include "enforcement.h"

#include <thread>

#include "api/firewall.h"
#include "api/public_ip.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "lab_support.h"
#include "scenario.h"

namespace nimbus::bench {
namespace {

constexpr int changes = 9;
constexpr Duration rest = 500ms;

const kube::Name id{"acme", "bench"};

double wall_seconds() { return seconds(WallClock::now().time_since_epoch()); }

class Ping {
 public:
  Ping(const std::string& box, const std::string& address)
      : process_(nimbus_lab({"exec", box, "--", "ping", "-nD", "-i", "0.002", address}),
                 work_ / "log") {}

  struct Reply {
    double time;
    int ttl;
  };

  std::vector<Reply> replies_since(double start) const {
    std::vector<Reply> replies;
    std::vector<std::string> lines = split(read_file(work_ / "log"), '\n');
    lines.pop_back();  // It may be half written.
    for (const std::string& line : lines)
      if (const size_t ttl = line.find("ttl=");
          ttl != std::string::npos && std::stod(line.substr(1)) >= start)
        replies.push_back({std::stod(line.substr(1)), std::stoi(line.substr(ttl + 4))});
    return replies;
  }

 private:
  TemporaryDirectory work_;
  Child process_;
};

void set_ingress(const kube::Client& client, const char* action) {
  const Json rules = Json::array({{{"action", action}, {"protocol", "ICMP"}}});
  client.apply(api::FirewallPolicy::kind, id, {{"spec", {{"vpc", id.name}, {"ingress", rules}}}});
}

}  // namespace

// From just before a Deny is applied, to the last reply that still came.
double seconds_to_enforce_a_rule(const kube::Client& client) {
  const Ping ping("host-1", "10.10.0.3");
  Measurement delays;
  for (int change = 0; change < changes; ++change) {
    set_ingress(client, "Allow");
    std::this_thread::sleep_for(rest);
    await("replies", [&] { return !ping.replies_since(wall_seconds() - 0.05).empty(); });
    const double start = wall_seconds();
    set_ingress(client, "Deny");
    await(
        "the replies to stop",
        [&] { return ping.replies_since(wall_seconds() - seconds(rest)).empty(); }, rest);
    const auto late = ping.replies_since(start);
    delays.rounds.push_back(late.empty() ? 0 : late.back().time - start);
  }
  client.remove(api::FirewallPolicy::kind, {.id = id});
  return delays.median();
}

// From just before the change, to the first reply of the new host, which its TTL gives away.
double seconds_to_move_a_public_ip(const kube::Client& client) {
  run_checked(nimbus_lab(
      {"exec", "host-2", "--", "sh", "-c", "echo 255 >/proc/sys/net/ipv4/ip_default_ttl"}));
  const auto move_to = [&](bool second) {
    client.apply(api::PublicIp::kind, id,
                 {{"spec", {{"attachment", second ? "machine-2" : "machine-1"}}}});
  };
  set_ingress(client, "Allow");
  move_to(false);
  await_ready(client, api::PublicIp::kind, id);
  const Ping ping("internet", (*client.get(api::PublicIp::kind, id))["status"]["address"].text());
  await("replies", [&] { return !ping.replies_since(0).empty(); });

  Measurement delays;
  for (int change = 0; change < changes; ++change) {
    std::this_thread::sleep_for(rest);
    const bool to_second = change % 2 == 0;
    const double start = wall_seconds();
    move_to(to_second);
    const auto has_moved = [&] {
      for (const auto& [time, ttl] : ping.replies_since(start)) {
        if ((ttl > 128) != to_second) continue;
        delays.rounds.push_back(time - start);
        return true;
      }
      return false;
    };
    await("the new host's reply", has_moved, rest);
  }
  client.remove(api::FirewallPolicy::kind, {.id = id});
  client.remove(api::PublicIp::kind, {.id = id});
  return delays.median();
}

}  // namespace nimbus::bench
