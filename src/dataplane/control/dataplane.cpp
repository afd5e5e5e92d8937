#include "dataplane/control/dataplane.h"

#include <random>

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/signals.h"
#include "config/check.h"
#include "dataplane/control/flow_reports.h"
#include "dataplane/control/observe.h"
#include "dataplane/control/reports.h"
#include "dataplane/control/trace.h"

namespace nimbus::dataplane {
namespace {

constexpr Duration tick = 200ms;
constexpr Duration key_retry = 2s;

size_t uplink_mtu_for(const config::Vpc& vpc) {
  size_t largest = vpc.mtu + (vpc.encryption.is_on() ? config::esp_overhead : 0);
  for (const config::Peer& peer : vpc.peers)
    largest =
        std::max<size_t>(largest, peer.mtu + (peer.is_encrypted() ? config::esp_overhead : 0));
  return largest + sizeof(TunnelHeaders);
}

// Before the network is saved, so that the next process finds each VLAN's flows under its id.
void save_vlan_ids(const config::Network& network, const PortIds& before, const SavedState& saved) {
  PortIds after = before;
  after.follow(network);
  if (after != before) saved.save_vlan_ids(after.vlans());
}

std::vector<FlowLog> flow_logs_of(const Engine& engine, unsigned workers) {
  std::vector<FlowLog> logs;
  for (unsigned worker = 0; worker < workers; ++worker) logs.push_back(engine.flow_log(worker));
  return logs;
}

void check_uplink_mtus(const config::Network& network, const config::Platform& platform) {
  for (const config::Port& port : platform.ports) {
    if (!port.is_uplink() || port.interface.empty()) continue;
    const unsigned mtu = KernelInterface(port.interface).mtu();
    for (const config::Vpc* vpc : network.routed())
      if (const size_t needed = uplink_mtu_for(*vpc); mtu < needed)
        fail(
            "VPC '{}' has MTU {}, which needs {} on uplink {}; raise that from {}, or lower the "
            "VPC's",
            vpc->name, vpc->mtu, needed, port.name, mtu);
  }
}

// The first tables are whole before any packet is taken.
Router resume(const config::File& file, SavedState& saved, const Predecessor* predecessor) {
  // At random, so that a flow log record from before a crash matches none of our revisions.
  const uint32_t last_revision =
      predecessor != nullptr ? predecessor->terms().last_revision : std::random_device()() / 2;
  Router router(file.platform, last_revision, saved.vlan_ids());
  if (file.network) {
    check_uplink_mtus(*file.network, file.platform);
    save_vlan_ids(*file.network, router.ports(), saved);
  }
  if (const auto network = file.network ? file.network : saved.network())
    router.set_network(*network);
  router.rib().restore(saved.routes());
  router.refresh();
  return router;
}

std::vector<KernelUnderlay::Uplink> uplinks_of(const config::Platform& platform,
                                               const std::vector<Mac>& macs) {
  std::vector<KernelUnderlay::Uplink> uplinks;
  for (size_t i = 0; i < platform.ports.size(); ++i)
    if (const auto port = static_cast<PortId>(i); platform.ports[i].is_uplink())
      uplinks.push_back({port, platform.ports[i], macs.at(i)});
  return uplinks;
}

std::set<Ip4> remote_vteps(const Router& router) {
  const config::Network& network = router.network();
  std::set<Ip4> vteps;
  for (const config::Vpc* vpc : router.routed()) {
    for (const config::Member& member : vpc->members) vteps.insert(member.vtep);
    for (const config::StaticRoute& route : vpc->routes) vteps.insert(route.vtep);
  }
  if (network.internet)
    for (const config::NatHolder& holder : network.internet->nat_holders) vteps.insert(holder.vtep);
  vteps.erase(network.vtep);
  vteps.erase(config::no_vtep);
  return vteps;
}

// One part's trouble, such as a full disk, must not stop the forwarding.
template <class Action>
bool attempt(Action action) {
  try {
    action();
    return true;
  } catch (const Failure& problem) {
    log::warning("{}", problem.what());
    return false;
  }
}

}  // namespace

Dataplane::Dataplane(std::string config_path, const config::File& file,
                     const SignalPipe& signal_pipe, Predecessor* predecessor)
    : config_path_(std::move(config_path)),
      signal_pipe_(signal_pipe),
      predecessor_(predecessor),
      run_(predecessor != nullptr ? predecessor->terms().run : random_word(12)),
      spare_source_(predecessor != nullptr && predecessor->terms().spare_source),
      file_sets_network_(file.network.has_value()),
      server_(file.platform.control_socket,
              Fd(predecessor != nullptr ? inherited::control_socket : -1)),
      saved_(file.platform),
      keyring_(file.platform),
      router_(resume(file, saved_, predecessor)),
      engine_(router_.platform(), router_.tables(), predecessor != nullptr),
      host_links_(file.platform, *router_.tables()),
      underlay_(uplinks_of(file.platform,
                           predecessor != nullptr ? predecessor->terms().macs : engine_.macs())),
      bgp_(router_.rib()),
      boot_link_(file.platform.boot_socket, "boot server"),
      speaker_(file.platform.speaker_socket),
      flow_export_(flow_logs_of(engine_, file.platform.workers)),
      capture_(engine_.tap(), router_.ports()) {
  if (predecessor != nullptr && predecessor->terms().version != router_.network().version)
    fail("it cannot read the saved network; see its log");
  if (predecessor == nullptr) serve_metrics();
  follow_carriers(Clock::now());
  publish();
  speaker_.begin(router_);
  follow_network();
  if (predecessor != nullptr) return;
  engine_.forward();
  publish();
}

void Dataplane::serve_metrics() {
  const config::Platform& platform = router_.platform();
  metrics_.emplace(
      platform.metrics_address, metrics::UsualPort::dataplane,
      [self = config::DataplaneClient(platform.control_socket)] { return observe(self); });
}

Dataplane::Ending Dataplane::run() {
  const Notifier& signal_notifier = signals::catch_all();
  while (true) {
    if (predecessor_ == nullptr) signal_pipe_.obey();
    if (signals::stop_requested()) ending_ = Ending::stopped;
    if (!ending_) step(Clock::now());
    if (ending_) {
      if (ending_ != Ending::handed_over && is_in_charge()) attempt([&] { save_routes(); });
      if (ending_ == Ending::stopped && is_in_charge() && router_.tables()->is_edge())
        attempt([&] { host_links_.lower_all(); });
      return *ending_;
    }
    wait(signal_notifier);
  }
}

void Dataplane::wait(const Notifier& signal_notifier) {
  std::vector<pollfd> watched;
  for (const int fd : {signal_notifier.fd(), engine_.control_notifier(), underlay_.fd(),
                       predecessor_ != nullptr ? predecessor_->fd() : signal_pipe_.fd(),
                       successor_ ? successor_->fd() : -1})
    watched.push_back({.fd = fd, .events = POLLIN});
  if (is_in_charge()) server_.add_to(watched);
  bgp_.add_to(watched);
  boot_link_.add_to(watched, true);
  speaker_.link().add_to(watched, engine_.is_forwarding());
  Duration rest = router_.rib().has_changes() ? learning_.due() - Clock::now() + 1ms : tick;
  if (const Offload* offload = engine_.offload();
      offload != nullptr && offload->installer.has_backlog())
    rest = {};
  poll(watched.data(), watched.size(), static_cast<int>(std::max<int64_t>(rest / 1ms, 0)));
  signal_notifier.clear();
}

void Dataplane::step(Instant now) {
  if (predecessor_ != nullptr) take_over();
  // Two processes that wrote the saved state would spoil it.
  const bool is_alone = is_in_charge() && !successor_;
  if (is_alone && signals::take_reload_request()) attempt([&] { reload(); });
  const auto reply_to = [&](std::string_view request) {
    try {
      return serialise(answer(request, now));
    } catch (const Failure& problem) {
      return serialise({{"error", problem.what()}});
    }
  };
  if (is_in_charge()) server_.serve(reply_to, now);
  bgp_.advance(now);
  router_.rib().tick(now);
  underlay_outdated_ |= underlay_.take_changes();

  const bool has_carrier_changed = follow_carriers(now);
  if (speaker_.advance(router_, now) || has_carrier_changed) {
    publish();
    announce();
  }
  serve_gateway(now);
  export_flows();
  capture_.advance(now);
  learn_routes(now);
  publish();
  if (Offload* offload = engine_.offload()) offload->installer.advance(now);
  if (is_in_charge()) engine_.send({.frames = epochs_.messages_due(*router_.tables(), now)});

  attempt([&] { host_links_.follow(*router_.tables(), now); });
  if (is_alone && now >= saving_.due()) saving_.run([&] { attempt([&] { save_routes(); }); });
  hand_over(now);
}

void Dataplane::serve_gateway(Instant now) {
  const Tables& tables = *router_.tables();
  engine_.take_requests([&](const Request& request) {
    return request.verdict == for_keyring ? epochs_.receive(request.frame, keyring_, now)
                                          : gateway_.handle(request, tables, now);
  });
  gateway_.tick(tables, now);
  boot_link_.server().receive();
  boot_link_.receive([&](ByteView packet) { gateway_.handle_from_boot_server(packet, tables); });
  if (engine_.is_forwarding())
    speaker_.link().receive([&](ByteView packet) { gateway_.handle_from_speaker(packet, tables); });
  const GatewayOutput output = gateway_.take_output();
  engine_.send(output);
  if (!output.for_boot_server.empty()) boot_link_.connect(now);
  boot_link_.send(output.for_boot_server);
  speaker_.link().send(output.for_speaker);
}

void Dataplane::export_flows() {
  if (is_in_charge())
    flow_export_.advance(router_.network().flow_logs, *router_.tables(), Clock::now());
}

// Routes through a link go with its carrier, so that traffic takes another. Returns whether any
// has changed.
bool Dataplane::follow_carriers(Instant now) {
  if (now < next_carrier_check_) return false;
  next_carrier_check_ = now + tick / 2;
  const Tables& tables = *router_.tables();
  std::set<PortId> down;
  attempt([&] {
    for (const Attachment& link : tables.attachments)
      if (link && (link.interface->bgp || link.vpc == tables.internet) &&
          !engine_.has_carrier(link.wire))
        down.insert(link.wire);
  });
  return router_.set_ports_without_carrier(down);
}

// A change after a quiet time is in force at once; those of a storm go in together.
void Dataplane::learn_routes(Instant now) {
  if (router_.rib().has_changes() && now >= learning_.due())
    learning_.run([&] {
      router_.learn();
      publish();
    });
}

// Without new keys the old ones stay in use, and what has none is dropped.
void Dataplane::follow_keys(Instant now) {
  if (now < next_key_check_ || successor_) return;
  next_key_check_ = now + tick / 2;
  if (!keys_outdated_ && !keyring_.is_due(now, WallClock::now())) return;
  keys_outdated_ = !attempt([&] { keyring_.follow(router_.network(), now, WallClock::now()); });
  if (keys_outdated_) next_key_check_ = now + key_retry;
  router_.set_keys(keyring_.table());
}

// Rules are given up before an upgrade, so that removing them is no part of its pause. The new
// process makes none until it is in charge, as the old one may have to take the flows back.
SwitchPorts Dataplane::usable_switch_ports() {
  if (engine_.offload() == nullptr || !is_in_charge() || successor_) return {};
  return engine_.offload()->joined.without(engine_.tap().ports_with_wanted_traffic());
}

void Dataplane::publish() {
  router_.set_switch_ports(usable_switch_ports());
  follow_keys(Clock::now());
  if (const auto neighbours = gateway_.take_neighbours()) router_.set_neighbours(*neighbours);
  if (underlay_outdated_)
    underlay_outdated_ =
        !attempt([&] { router_.set_underlay(underlay_.paths_to(remote_vteps(router_))); });
  if (router_.build()) engine_.publish(router_.tables());
}

void Dataplane::save_routes() {
  if (tables_at_last_save_ == router_.tables()) return;
  std::vector<evpn::Route> routes;
  for (const config::Vpc* vpc : router_.routed())
    std::ranges::move(router_.learnt_routes(vpc->vni), std::back_inserter(routes));
  if (!tables_at_last_save_ || routes != saved_routes_) saved_.save(routes);
  saved_routes_ = std::move(routes);
  tables_at_last_save_ = router_.tables();
}

void Dataplane::announce() {
  std::optional<config::Evpn> evpn = router_.network().evpn;
  if (evpn && spare_source_) evpn->source = evpn->spare_source();
  bgp_.configure(evpn, router_.own_routes());
}

void Dataplane::follow_network() {
  underlay_outdated_ = true;
  publish();
  engine_.settle();
  traffic_.follow(*router_.tables(), engine_);
  announce();
  log::info("version '{}' is in force, with {} VPCs", router_.network().version,
            router_.network().vpcs.size());
}

// All that can fail comes before the first change.
void Dataplane::apply(config::Network network, std::string_view call) {
  if (network == router_.network()) return;
  if (successor_) fail("an upgrade is under way; try again in a few seconds");
  check_uplink_mtus(network, router_.platform());
  keyring_.follow(network, Clock::now(), WallClock::now());
  keys_outdated_ = true;  // They are for a network that may yet fail to be saved.
  save_vlan_ids(network, router_.ports(), saved_);
  if (!file_sets_network_) saved_.save_network(call);
  export_flows();  // While the rules that judged them are still in force.
  keys_outdated_ = false;
  router_.set_keys(keyring_.table());
  router_.set_network(std::move(network));
  follow_network();
}

std::optional<config::Network> Dataplane::reread_file() const {
  config::File file = config::parse_file(config_path_, read_file(config_path_));
  if (file.platform != router_.platform() || file.network.has_value() != file_sets_network_)
    fail("{} has changed outside `network`, which needs a restart", config_path_);
  return std::move(file.network);
}

void Dataplane::reload() {
  if (const auto network = reread_file()) apply(*network);
}

Json Dataplane::status() {
  Json report = status_report(router_, engine_, bgp_, keyring_, gateway_);
  report.update({{"run", run_}, {"process", getpid()}, {"lostState", saved_.losses()}});
  if (!engine_.lost_flows().empty()) report["lostState"].push_back(engine_.lost_flows());
  if (upgrade_) report["upgrade"] = upgrade_->to_json();
  if (router_.network().flow_logs) report["flowLogs"] = flow_export_.report();
  for (Json& port : report["ports"])
    if (const Attachment& one =
            router_.tables()->attachment(router_.ports().read(Field(port)["name"]));
        one && one.interface->bgp)
      port["bgp"] = speaker_.report_on(one, router_);
  return report;
}

Json Dataplane::tenant_report(const Field& request) {
  const Tables& tables = *router_.tables();
  const Attachment& attachment = attachment_named(request, tables);
  Json report = attachment_report(request, router_.platform(), tables, engine_.on_worker());
  report["traffic"] = traffic_.report_on(attachment, engine_);
  if (attachment.interface->bgp) report["bgp"] = speaker_.report_on(attachment, router_);
  return {{"report", report}};
}

Json Dataplane::answer(std::string_view line, Instant now) {
  constexpr std::array<std::string_view, 11> names{"status",  "routes",  "flows",   "rules",
                                                   "report",  "trace",   "capture", "offload",
                                                   "restart", "upgrade", "apply"};
  enum class Call : uint8_t {
    status,
    routes,
    flows,
    rules,
    report,
    trace,
    capture,
    offload,
    restart,
    upgrade,
    apply
  };
  const config::Platform& platform = router_.platform();
  const Field request = Field::parse_json(line);
  const auto call = request["call"].one_of<Call>(names);
  if (call != Call::apply) {  // What is reported must be in force.
    learn_routes(Instant::max());
    engine_.settle();
  }
  if (call == Call::status) return status();
  if (call == Call::routes) return routes_report(router_);
  if (call == Call::flows)
    return flows_report(request, platform, *router_.tables(), engine_.on_worker());
  if (call == Call::rules) return rules_report(request, *router_.tables());
  if (call == Call::report) return tenant_report(request);
  if (call == Call::trace) return trace(request, platform, *router_.tables(), engine_.on_worker());
  if (call == Call::offload) return offload_trials_report(platform, engine_.offload()->embedded);
  if (call == Call::capture) {
    Json captured = capture_.answer(request, now);
    publish();  // The switch must give the port's packets back to the workers.
    engine_.settle();
    return captured;
  }
  if (call == Call::restart) {
    ending_ = Ending::to_restart;
    return {{"restarting", true}};
  }
  if (call == Call::upgrade) {
    return {{"upgrade", begin_upgrade(request["id"].text()).to_json()}};
  }
  if (file_sets_network_)
    fail("{} sets the network; change it there and send SIGHUP", config_path_);
  request.allow_only({"call", "network"});
  apply(config::read_checked_network(request["network"], platform), line);
  return {{"version", router_.network().version}};
}

}  // namespace nimbus::dataplane
