#include "dataplane/offload/embedded_switch.h"

#include <rte_ethdev.h>
#include <sysexits.h>

#include "base/log.h"
#include "dataplane/offload/transfer_rule.h"

namespace nimbus::dataplane {
namespace {

struct Shape {
  const char* name;
  Family family;
  Protocol protocol;
  bool translates;
};

constexpr std::array shapes{Shape{"IPv4 TCP", Family::v4, Protocol::tcp, false},
                            Shape{"IPv4 UDP", Family::v4, Protocol::udp, false},
                            Shape{"IPv4 TCP with NAT", Family::v4, Protocol::tcp, true},
                            Shape{"IPv4 UDP with NAT", Family::v4, Protocol::udp, true},
                            Shape{"IPv6 TCP", Family::v6, Protocol::tcp, false},
                            Shape{"IPv6 UDP", Family::v6, Protocol::udp, false}};

Rule example_of(const Shape& shape, Direction direction, PortId in, PortId out) {
  constexpr Ip4 ip4{{192, 0, 2, 1}};
  constexpr Mac mac{{2, 0, 0, 0, 0, 1}};
  constexpr Be16 port{1024};
  const Ip6 address = shape.family == Family::v4 ? mapped(ip4) : Ip6{{0x20, 0x01, 0x0d, 0xb8}};
  Rule rule{{address, address, Vni{1}, 0, ip4, ip4, mac, mac, port, port, in, direction,
             shape.protocol, 64},
            {mac, mac}};
  rule.actions.out_port = out;
  rule.actions.tunnel = {{mac, mac, ether_type::ipv4},
                         {.protocol = Protocol::udp, .source = ip4, .destination = ip4},
                         {port, udp_port::vxlan},
                         VxlanHeader::of(Vni{1})};
  if (shape.translates) rule.actions.translated = {ip4, port};
  return rule;
}

}  // namespace

EmbeddedSwitch::EmbeddedSwitch(const std::vector<Port>& ports) {
  for (const Port& port : ports) ports_.push_back(examine(port));
}

EmbeddedSwitch::~EmbeddedSwitch() {
  for (size_t port = 0; port < ports_.size(); ++port)
    if (ports_[port].root_rule != nullptr)
      remove(static_cast<PortId>(port), ports_[port].root_rule);
}

// rte_flow does not say what becomes of a packet that matches no rule. mlx5 gives it to software.
EmbeddedSwitch::Member EmbeddedSwitch::examine(const Port& port) {
  Member member{port};
  rte_eth_dev_info about{};
  rte_flow_error refusal{};
  if (rte_eth_dev_info_get(port.ethdev, &about) != 0 ||
      !std::string_view(about.driver_name).starts_with("mlx5"))
    member.obstacle = "its driver is not mlx5";
  else if (rte_flow_pick_transfer_proxy(port.ethdev, &member.proxy, &refusal) != 0)
    member.obstacle = cause_of(refusal);
  member.domain = about.switch_info.domain_id;
  return member;
}

std::vector<PortId> EmbeddedSwitch::peers_of(PortId port) const {
  const Member& own = ports_[index(port)];
  std::vector<PortId> peers;
  for (size_t at = 0; at < ports_.size() && own.obstacle.empty(); ++at)
    if (const Member& other = ports_[at];
        other.obstacle.empty() && other.domain == own.domain && other.is_uplink != own.is_uplink)
      peers.push_back(static_cast<PortId>(at));
  return peers;
}

// The firmware may refuse a rule that the driver has found valid.
Result<void> EmbeddedSwitch::try_rule(const Rule& rule) const {
  const PortId port = rule.match.in_port;
  const Member& in = ports_[index(port)];
  const auto counter = make_counter(port);
  if (!counter) return tl::unexpected(counter.error());
  const TransferRule encoded(rule, in.ethdev, ports_[index(rule.actions.out_port)].ethdev, *counter,
                             TransferRule::trial_group);
  auto outcome = encoded.validate(in.proxy)
                     .and_then([&] { return encoded.create(in.proxy); })
                     .map([&](rte_flow* made) { remove(port, made); });
  remove_counter(port, *counter);
  return outcome;
}

std::vector<EmbeddedSwitch::Trial> EmbeddedSwitch::try_shapes(PortId port) const {
  const std::vector<PortId> peers = peers_of(port);
  if (peers.empty()) return {};
  const Member& in = ports_[index(port)];
  const auto refusal_in = [](const Result<void>& outcome) {
    return outcome ? "" : std::string(outcome.error().what());
  };
  std::vector<Trial> trials{{"jump from the root table", Family::v4,
                             refusal_in(TransferRule(in.ethdev, in.is_uplink).validate(in.proxy))}};
  const Direction direction = in.is_uplink ? Direction::ingress : Direction::egress;
  for (const Shape& shape : shapes)
    trials.push_back({shape.name, shape.family,
                      refusal_in(try_rule(example_of(shape, direction, port, peers.back())))});
  return trials;
}

SwitchPorts EmbeddedSwitch::start() {
  SwitchPorts joined;
  for (size_t at = 0; at < ports_.size(); ++at) {
    const auto port = static_cast<PortId>(at);
    const std::vector<Trial> trials = try_shapes(port);
    const auto takes = [&](Family family) {
      return std::ranges::none_of(
          trials, [&](const Trial& one) { return one.family == family && !one.refusal.empty(); });
    };
    if (trials.empty() || !takes(Family::v4)) continue;
    Member& member = ports_[at];
    const auto root_rule = TransferRule(member.ethdev, member.is_uplink).create(member.proxy);
    if (!root_rule) {
      member.obstacle = root_rule.error().what();
      continue;
    }
    member.root_rule = *root_rule;
    for (const PortId peer : peers_of(port))
      for (const Family family : {Family::v4, Family::v6})
        if (takes(family)) joined.join(port, peer, family);
  }
  return joined;
}

Result<rte_flow_action_handle*> EmbeddedSwitch::make_counter(PortId port) const {
  constexpr rte_flow_indir_action_conf in_the_switch{.transfer = 1};
  constexpr rte_flow_action_count settings{};
  const rte_flow_action count{RTE_FLOW_ACTION_TYPE_COUNT, &settings};
  rte_flow_error refusal{};
  rte_flow_action_handle* counter =
      rte_flow_action_handle_create(ports_[index(port)].proxy, &in_the_switch, &count, &refusal);
  if (counter == nullptr) return error("{}", cause_of(refusal));
  return counter;
}

EmbeddedSwitch::Count EmbeddedSwitch::take_count(PortId port,
                                                 rte_flow_action_handle* counter) const {
  rte_flow_query_count count{.reset = 1};
  rte_flow_error refusal{};
  if (rte_flow_action_handle_query(ports_[index(port)].proxy, counter, &count, &refusal) != 0)
    return {};
  return {count.hits, count.bytes};
}

void EmbeddedSwitch::remove_counter(PortId port, rte_flow_action_handle* counter) const {
  rte_flow_error refusal{};
  if (rte_flow_action_handle_destroy(ports_[index(port)].proxy, counter, &refusal) != 0)
    log::warning("cannot free a counter in the embedded switch: {}", cause_of(refusal));
}

Result<rte_flow*> EmbeddedSwitch::install(const Rule& rule, rte_flow_action_handle* counter) const {
  const Member& in = ports_[index(rule.match.in_port)];
  return TransferRule(rule, in.ethdev, ports_[index(rule.actions.out_port)].ethdev, counter,
                      TransferRule::flow_group)
      .create(in.proxy);
}

void EmbeddedSwitch::remove(PortId port, rte_flow* rule) const {
  rte_flow_error refusal{};
  if (rte_flow_destroy(ports_[index(port)].proxy, rule, &refusal) == 0) return;
  log::warning("ending, since the embedded switch will not give up a rule: {}", cause_of(refusal));
  std::_Exit(EX_TEMPFAIL);
}

}  // namespace nimbus::dataplane
