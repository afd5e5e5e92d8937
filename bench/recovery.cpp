// `recovery`: the gap in a stream while a data plane is upgraded, or killed and started again.
#include <fcntl.h>
#include <poll.h>
#include <sched.h>

#include <set>
#include <thread>

#include "base/fd.h"
#include "base/files.h"
#include "base/json.h"
#include "config/control.h"
#include "lab_support.h"
#include "net/socket.h"
#include "race.h"
#include "wiring.h"

namespace nimbus::bench {
namespace {

constexpr uint16_t stream_port = 9;
constexpr Duration stream_interval = 500us;

Fd udp_socket_of(const Server& server, uint16_t port) {
  Fd made;
  std::jthread([&] {
    const Fd netns(open(("/run/netns/" + server.host()).c_str(), O_RDONLY | O_CLOEXEC));
    if (setns(netns.get(), CLONE_NEWNET) == 0)
      made = Fd(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  }).join();
  checked(bind(made.get(), SocketAddress(server.address(), port).get(), SocketAddress::size),
          "open a socket in {}", server.host());
  return made;
}

void send_datagram(const Fd& from, const Server& to, uint16_t port) {
  sendto(from.get(), ".", 1, 0, SocketAddress(to.address(), port).get(), SocketAddress::size);
}

bool take_datagrams(const Fd& socket) {
  bool took_any = false;
  for (char byte = 0; recv(socket.get(), &byte, 1, 0) > 0;) took_any = true;
  return took_any;
}

// host-1 admits only replies, so the stream to it lasts no longer than its flow's record.
class GuardedPath {
 public:
  // With a `device`, dpu-1's host port is that, and not af_packet.
  GuardedPath(const std::string& name, const std::string& device)
      : servers_(wire(name, 1400)),
        control_(near().path("control")),
        far_dataplane_(far().dataplane(far().platform(), far().network()), far().path("log")),
        near_socket_(udp_socket_of(near(), stream_port)),
        far_socket_(udp_socket_of(far(), stream_port)) {
    Json platform = near().platform();
    platform.update({{"stateDirectory", near().path("state")}, {"flowFile", near().path("flows")}});
    if (!device.empty()) platform["hostPorts"][0]["device"] = device;
    config::Network network = near().network();
    config::Policy& closed = network.policies.emplace_back(config::Policy{"closed", "closed"});
    closed.rules[index(nimbus::Direction::ingress)].emplace();
    network.vpcs[0].interfaces[0].policies = {closed.id};
    command_ = near().dataplane(platform, network);
    near_dataplane_.emplace(command_, near().path("log"));
    if (!eventually([&] { return is_open(); }, 20s))
      fail("no packet passes: {}", read_file(near().path("log")));
  }

  void open_flows(size_t wanted) const {
    constexpr size_t ports = 50'000;
    constexpr size_t burst = 128;
    std::vector<Fd> sources;
    for (size_t nth = 0; nth * ports < wanted; ++nth)
      sources.push_back(udp_socket_of(near(), static_cast<uint16_t>(1000 + nth)));
    const auto has_them = [&] {
      for (size_t nth = 0; nth < wanted; ++nth) {
        send_datagram(sources[nth / ports], far(), static_cast<uint16_t>(1000 + nth % ports));
        if (nth % burst == 0) is_open();  // Or the ports' rings would overflow.
      }
      return is_open() && flows() > wanted;
    };
    if (!eventually(has_them, 120s)) fail("only {} of {} flows have opened", flows(), wanted);
  }

  void crash() {
    near_dataplane_.reset();
    near_dataplane_.emplace(command_, near().path("log"));
  }

  void upgrade() const {
    run_checked(
        {lab::program("nimbus"), "dataplane", "upgrade", "--socket", near().path("control")});
  }

  // The longest silence from just before `event` until the stream flows again.
  double gap_in_milliseconds(const std::function<void()>& event) const {
    const size_t flows_before = flows();
    std::atomic<uint64_t> arrivals;
    Duration longest{};
    std::jthread stream([&](const std::stop_token& stop) {
      for (Instant last = Clock::now(); !stop.stop_requested();) {
        send_datagram(far_socket_, near(), stream_port);
        std::this_thread::sleep_for(stream_interval);
        if (!take_datagrams(near_socket_)) continue;
        const Instant now = Clock::now();
        longest = std::max(longest, now - std::exchange(last, now));
        ++arrivals;
      }
    });
    event();
    await("the stream, whose connection is lost",
          [&, then = arrivals.load()] { return arrivals > then + 100; });
    stream = {};
    if (flows() < flows_before) fail("{} connections are lost", flows_before - flows());
    return 1000 * seconds(longest);
  }

 private:
  const Server& near() const { return servers_[0]; }
  const Server& far() const { return servers_[1]; }
  bool is_open() const {
    send_datagram(near_socket_, far(), stream_port);
    pollfd waiting{far_socket_.get(), POLLIN};
    return poll(&waiting, 1, 100) == 1 && take_datagrams(far_socket_);
  }
  size_t flows() const { return control_.status()["ports"].items().back()["flows"].as<size_t>(); }

  std::array<Server, 2> servers_;
  config::DataplaneClient control_;
  Command command_;
  Child far_dataplane_;
  std::optional<Child> near_dataplane_;
  Fd near_socket_;
  Fd far_socket_;
};

}  // namespace

std::vector<Measurement> recovery(const Settings& settings) {
  const Race race;
  Race::use_both_cpus();
  std::vector<Measurement> results;
  const auto measure = [&](const GuardedPath& path, const std::string& name, auto event) {
    Measurement& gap = results.emplace_back(Measurement{name, "nimbus", "ms"});
    for (int round = 0; round < settings.rounds; ++round)
      gap.rounds.push_back(path.gap_in_milliseconds(event));
  };
  for (const size_t flows : std::set{size_t{1000}, settings.flows(100'000), settings.max_flows}) {
    GuardedPath path(fmt::format("shared-{}", flows), "");
    path.open_flows(flows);
    measure(path, fmt::format("crash-{}-flows", flows), [&] { path.crash(); });
    measure(path, fmt::format("upgrade-{}-flows", flows), [&] { path.upgrade(); });
  }
  const GuardedPath path("device", "net_af_packet,iface=pf0hpf");
  path.open_flows(1000);
  measure(path, "upgrade-device", [&] { path.upgrade(); });
  return results;
}

}  // namespace nimbus::bench
