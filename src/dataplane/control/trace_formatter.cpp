#include "dataplane/control/trace_formatter.h"

#include "dataplane/gateway/relay.h"
#include "dataplane/stages/admit.h"
#include "net/hex.h"
#include "net/socket.h"

namespace nimbus::dataplane {
namespace {

using Kind = NextHop::Kind;

std::optional<Prefix> longest_match(const std::map<Prefix, NextHop>& table, const Ip& address) {
  for (unsigned length = bits_in(address.family()) + 1; length-- > 0;)
    if (table.contains({address, length})) return Prefix(address, length);
  return std::nullopt;
}

std::string endpoint_text(const Ip& address, Be16 port) {
  return port == Be16() ? address.text() : IpAndPort{address, port.value()}.text();
}

std::string explanation(const FirewallDecision& decision, const Packet& packet) {
  const bool allows = decision.verdict.passed();
  switch (decision.basis) {
    case FirewallDecision::Basis::service:
      return fmt::format("allowed, as {} is a service endpoint", *decision.rule->origin);
    case FirewallDecision::Basis::not_a_service:
      return "denied, as only the stated ports of a service endpoint can be reached";
    case FirewallDecision::Basis::refuses_new:
      return "denied, as a change of its policies was rejected; the attachment's status says why";
    case FirewallDecision::Basis::shared_address:
      return "allowed, as it is for a public load balancer and no policy lists ingress";
    case FirewallDecision::Basis::not_a_balanced_port:
      return "denied, as that is not one of the load balancer's ports";
    case FirewallDecision::Basis::not_a_balanced_source:
      return "denied, as the source is outside the load balancer's source ranges";
    case FirewallDecision::Basis::between_nodes:
      return "allowed, as Nodes send load balancers' connections on to each other at that port";
    case FirewallDecision::Basis::vpc_setting:
      return packet.direction == Direction::egress
                 ? "denied by the VPC's egress.disablePublicAccess"
                 : "denied by the VPC's ingress.disablePublicServices";
    case FirewallDecision::Basis::rule:
      return fmt::format("{} by {}", allows ? "allowed" : "denied",
                         rule_name(*decision.rule, packet.direction));
    case FirewallDecision::Basis::no_rule_allows: {
      std::vector<std::string> closing;
      for (const config::Policy& policy : packet.guard->firewall->source().policies)
        if (policy.rules[index(packet.direction)]) closing.push_back(policy.name);
      return fmt::format("denied, as no rule of {} allows it", join(closing));
    }
    default:
      return allows ? "allowed, as no policy lists this direction"
                    : "denied, as nothing comes in from the Internet unless a rule allows it";
  }
}

}  // namespace

// A packet that moves to another worker repeats its first steps there.
void TraceFormatter::add(const char* stage, const std::string& message, Json facts) {
  facts.update({{"stage", stage}, {"message", message}});
  if (std::ranges::find(steps_, facts) == steps_.end()) steps_.push_back(std::move(facts));
}

std::string TraceFormatter::describe_hop(const Packet& packet) const {
  const NextHop& hop = *packet.hop;
  std::vector<Ip4> vteps;
  for (const Tunnel& tunnel : hop.tunnels) vteps.push_back(tunnel.vtep);
  switch (hop.kind) {
    case Kind::unreachable:
    case Kind::martian:
      return "is unreachable";
    case Kind::gateway:
      return "is a gateway on this DPU";
    case Kind::one_to_one:
      return "is the public address of " + port_name(hop.port);
    case Kind::tunnel:
      return "is behind VTEP " + join(vteps, " or ");
    case Kind::internet:
      return "leads to the Internet";
    case Kind::peer:
      return "leads into another VPC";
    case Kind::nat:
      return "is a NAT address";
    default:
      return "is behind port " + port_name(hop.port);
  }
}

void TraceFormatter::routed(const Packet& packet, const std::map<Prefix, NextHop>& table) {
  const std::string& vpc = packet.vpc->config.name;
  if (packet.direction == Direction::egress)
    add("source",
        fmt::format("{} may send from {} in {}", port_name(packet.in_port), packet.source(), vpc));
  const auto prefix = longest_match(table, packet.destination());
  if (!prefix) return add("route", fmt::format("nothing covers {}", packet.destination()));
  const bool is_in_peer = packet.peering != nullptr && packet.direction == Direction::egress;
  const std::string& in_vpc = is_in_peer ? packet.peering->name : vpc;
  add("route",
      fmt::format("in {}, {} {}", packet.via_internet ? "internet" : in_vpc, *prefix,
                  describe_hop(packet)),
      {{"route", *prefix}, {"nextHop", name(packet.hop->kind)}});
}

void TraceFormatter::judged(const Packet& packet, const FirewallDecision& decision) {
  Json facts{{"direction", name(packet.direction)}, {"allowed", decision.verdict.passed()}};
  if (decision.basis == FirewallDecision::Basis::rule)
    facts["rule"] = rule_name(*decision.rule, packet.direction);
  add("firewall",
      fmt::format("{} of {}: {}", name(packet.direction), port_name(packet.guard->port),
                  explanation(decision, packet)),
      facts);
}

void TraceFormatter::matched(const Packet& packet, const Flow& flow) {
  if (!flow.cut && flow.opened == packet.direction)
    judged(packet, packet.guard->firewall->judge(opening_of(flow)));
  add("flow", fmt::format("it is part of a flow that {} opened{}",
                          flow.opened == Direction::egress ? "this host" : "the other end",
                          flow.cut ? ", which has been cut" : ""));
}

void TraceFormatter::translating(const Packet& packet) {
  const bool is_source = packet.direction == Direction::egress;
  const std::string from =
      is_source ? endpoint_text(packet.source(), packet.transport.source_port)
                : endpoint_text(packet.destination(), packet.transport.destination_port);
  const std::string to = endpoint_text(packet.translated.address, packet.translated.port);
  add("translation",
      fmt::format("{} {} becomes {}, {}", is_source ? "source" : "destination", from, to,
                  packet.translation == Translation::shared ? "by NAT" : "one to one"),
      {{"from", from}, {"to", to}});
}

void TraceFormatter::crossing(const Packet& packet) {
  add("peering",
      fmt::format("{} is exported to {}, which is a peer", packet.source(), packet.peering->name),
      {{"peer", packet.peering->name}});
}

void TraceFormatter::limited(const Packet& packet, std::string_view what, unsigned mbps) {
  add("bandwidth", fmt::format("{} {} is limited to {} Mbit/s", name(packet.direction), what, mbps),
      {{"direction", name(packet.direction)}, {"mbps", mbps}});
}

Verdict TraceFormatter::conclude_in_gateway(const Packet& packet, const Tables& tables) {
  if (packet.verdict == for_link) return Drop::not_for_gateway;
  if (packet.verdict == for_slow_path) {
    add("deliver", fmt::format("out of {}, if an endpoint there answers for {}",
                               port_name(packet.hop->port), packet.destination()));
    return pass;
  }
  const Protocol protocol = packet.is_v4() ? packet.ip4().protocol : packet.ip6().next_header;
  const Attachment& sender = tables.attachment(packet.in_port);
  const bool is_served =
      sender &&
      ((sender.interface->bgp && is_bgp_or_bfd(protocol, packet.transport.destination_port)) ||
       (!sender.names.empty() && is_dns_over_udp(packet.transport)));
  if (has_ports(protocol) && !is_served) return Drop::not_for_gateway;
  add("deliver", "the gateway answers it");
  return pass;
}

Json TraceFormatter::conclude(const Packet& packet, const Tables& tables) {
  Verdict verdict = packet.verdict;
  if (verdict.passed() && packet.hop->kind == Kind::tunnel) {
    const auto& outer = packet.at<TunnelHeaders>(0);
    if (packet.relay_reason >= RelayReason::to_open)
      add("balance",
          fmt::format("passed on to the load balancer's host at VTEP {}, {}", outer.ip.destination,
                      packet.relay_reason == RelayReason::to_open ? "which takes the connection"
                                                                  : "in case that has its flow"));
    const uint32_t vni = number(outer.vxlan.vni());
    add("tunnel",
        fmt::format("VXLAN with VNI {} to VTEP {}, by {}", vni, outer.ip.destination,
                    port_name(packet.out_port)),
        {{"vtep", outer.ip.destination}, {"vni", vni}, {"uplink", port_name(packet.out_port)}});
    const bool is_encrypted = packet.sealed_for != Vni{};
    if (is_encrypted) add("encryption", "encrypted by ESP with AES-256-GCM", {{"encrypted", true}});
    Json next{{"encrypted", is_encrypted},
              {"vtep", outer.ip.destination},
              {"frame", Hex::of(packet.frame())}};
    if (packet.peering != nullptr) next["vpc"] = packet.vpc->config.name;
    return {{"steps", steps_}, {"next", next}};
  }
  if (verdict.passed())
    add("deliver", "out of port " + port_name(packet.out_port));
  else if (!verdict.dropped())
    verdict = conclude_in_gateway(packet, tables);
  if (verdict == Drop::wrong_source_address && packet.direction == Direction::egress)
    add("source", fmt::format("{} is not an address of {} in {}; a Pod's or another VPC's must be "
                              "masqueraded on the host",
                              packet.source(), port_name(packet.in_port), packet.vpc->config.name));
  if (verdict == Drop::not_exported)
    add("peering", "one of its two addresses is not exported to the network that has the other");
  if (verdict == Drop::not_local && packet.direction == Direction::egress && packet.hop->shared)
    add("balance", "this host has that load balancer's address, and must serve it by itself");
  if (verdict.dropped()) add("drop", std::string(name(verdict.reason())));
  return {{"steps", steps_}, {"verdict", verdict.passed() ? "delivered" : name(verdict.reason())}};
}

}  // namespace nimbus::dataplane
