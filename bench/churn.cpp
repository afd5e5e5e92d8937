// `churn`: the job of `firewall`, while rules change over the control socket and routes by BGP.
#include <poll.h>

#include <thread>

#include "base/json.h"
#include "bgp_peer.h"
#include "config/control.h"
#include "net/tcp.h"
#include "race.h"

namespace nimbus::bench {
namespace {

constexpr Duration churn_tick = 10ms;
constexpr size_t routes_per_tick = 10;
constexpr size_t ticks_per_rule_change = 10;
constexpr size_t changing_routes = 500;

// With its routes left to BGP, and each VTEP a member for all its subnets, as an operator gives it.
config::Network learning_network(const Workload& job, size_t changes) {
  config::Network network = job.network();
  network.version = std::to_string(changes);
  network.evpn = fabric_settings;
  config::Vpc& vpc = network.vpcs.front();
  vpc.routes.clear();
  for (size_t far = 0; far < Workload::vtep_count; ++far)
    vpc.members.push_back({Workload::far_vtep(far), {Prefix(job.subnet(far, 0).first(), 16)}});
  // A rule that flows depend on gains a port, or loses it.
  if (changes % 2 == 1)
    network.policies.front().rules[index(nimbus::Direction::egress)]->front().ports.push_back(
        {9, 9});
  return network;
}

Fd accept_one(const Fd& listener) {
  pollfd waiting{listener.get(), POLLIN};
  if (poll(&waiting, 1, 60'000) != 1) fail("nimbus opens no BGP session");
  return Fd(checked(accept(waiting.fd, nullptr, nullptr), "accept a BGP session"));
}

// Stands where FRR would.
class RouteSource {
 public:
  RouteSource(const Workload& job, const Fd& listener) : job_(job), peer_(accept_one(listener)) {
    for (size_t nth = 0; nth < Workload::route_count; ++nth)
      peer_.send(evpn::encode_announcement(
          route(nth / Workload::routes_per_vtep, nth % Workload::routes_per_vtep)));
    peer_.send(evpn::encode_end_of_rib());
  }

  // Announces subnets that no flow uses, and then withdraws them.
  void change_routes() {
    Writer updates;
    for (size_t n = 0; n < routes_per_tick; ++n, ++changes_) {
      const size_t nth = changes_ % changing_routes;
      const evpn::Route spare =
          route(nth % Workload::vtep_count, Workload::routes_per_vtep + nth / Workload::vtep_count);
      updates.bytes(changes_ / changing_routes % 2 == 0 ? evpn::encode_announcement(spare)
                                                        : evpn::encode_withdrawal(spare.key));
    }
    peer_.send(updates);
    peer_.converse();
  }

  size_t route_count() const {
    const size_t into = changes_ % (2 * changing_routes);
    return Workload::route_count + std::min(into, 2 * changing_routes - into);
  }

 private:
  evpn::Route route(size_t far, size_t nth) const {
    return route_by(Workload::far_vtep(far), job_.subnet(far, nth));
  }

  Workload job_;
  BgpPeer peer_;
  size_t changes_ = 0;
};

// Calls `action` at even intervals, from a thread on the generator's CPU.
class Ticker {
 public:
  Ticker(Duration interval, std::function<void()> action)
      : thread_([this, interval, action = std::move(action)](const std::stop_token& stop) {
          try {
            for (Instant due = Clock::now(); !stop.stop_requested();
                 std::this_thread::sleep_until(due += interval)) {
              action();
              ++beats_;
            }
          } catch (const Failure&) {
            problem_ = std::current_exception();
          }
        }) {}

  // Returns how many calls it has made in a second.
  double stop() {
    thread_ = {};
    if (problem_) std::rethrow_exception(problem_);
    return static_cast<double>(beats_) / seconds(Clock::now() - start_);
  }

 private:
  Instant start_ = Clock::now();
  size_t beats_ = 0;
  std::exception_ptr problem_;
  std::jthread thread_;
};

}  // namespace

std::vector<Measurement> churn(const Settings& settings) {
  Race race;
  const Workload job{.rule_count = 1000};
  const Fd listener = listen_tcp({loopback, fabric_settings.port});
  const Entrant& nimbus = race.enter(
      "nimbus", [&](Contender& contender) { start_nimbus(contender, learning_network(job, 0)); });
  const config::DataplaneClient control(nimbus.contender.path("control"));
  const Turn turn(nimbus);
  RouteSource routes(job, listener);
  const auto await_routes = [&] {
    const auto has_them = [&] {
      return control.status()["evpn"]["routes"].as<size_t>() == routes.route_count();
    };
    if (!eventually(has_them, 10s)) fail("nimbus has not taken every change of route");
  };
  await_routes();
  const Script requests(job.frames(settings.flows(100'000)));
  const Script replies = turn.establish(job, requests);
  const auto applying = [&](size_t changes) {
    return serialise(
        {{"call", "apply"}, {"network", config::write_network(learning_network(job, changes))}});
  };
  const std::array applications{applying(0), applying(1)};

  std::vector<Measurement> results;
  Measurement route_rate{"route-changes", "nimbus", "/s"};
  Measurement rule_rate{"rule-changes", "nimbus", "/s"};
  size_t rule_changes = 0;
  for (const Direction direction : {Direction::host_to_fabric, Direction::fabric_to_host}) {
    const Script& script = direction == Direction::host_to_fabric ? requests : replies;
    const auto quiet = [&](Duration sample) {
      return turn.millions_per_second(direction, script, sample, is_routed(job, direction));
    };
    const auto busy = [&](Duration sample) {
      Ticker of_routes(churn_tick, [&] { routes.change_routes(); });
      Ticker of_rules(churn_tick * ticks_per_rule_change,
                      [&] { control.call_with_text(applications.at(++rule_changes % 2)); });
      const Rate rate = quiet(sample);
      route_rate.rounds.push_back(of_routes.stop() * routes_per_tick);
      rule_rate.rounds.push_back(of_rules.stop());
      await_routes();
      quiet(100ms);  // What the last change costs must not count against the quiet rate.
      return rate;
    };
    turn.tune(direction, script);
    run_rounds(
        {{{name(direction), "nimbus", "Mpps"}, busy}, {{name(direction), "quiet", "Mpps"}, quiet}},
        settings, results);
  }
  results.insert(results.end(), {route_rate, rule_rate});
  return results;
}

}  // namespace nimbus::bench
