#include "config/policy.h"

#include "base/text.h"

namespace nimbus::config {
namespace {

constexpr std::array<std::string_view, 5> protocol_names{"TCP", "UDP", "SCTP", "ICMP", "Any"};
constexpr std::array named_protocols{Protocol::tcp, Protocol::udp, Protocol::sctp, Protocol::icmp};

}  // namespace

Result<PortRange> PortRange::parse(std::string_view text) {
  const auto parts = split(text, '-');
  const auto first = parse_number<uint16_t>(parts.front());
  const auto last = parse_number<uint16_t>(parts.back());
  if (parts.size() > 2 || !first || !last || *first == 0 || *first > *last)
    return error("'{}' is not a port from 1 to 65535, or a range such as 8000-8100", text);
  return PortRange{*first, *last};
}

std::string PortRange::text() const {
  return first == last ? std::to_string(first) : fmt::format("{}-{}", first, last);
}

PolicyLoad PolicyLoad::of(const Policy& policy) {
  PolicyLoad load{.policies = 1};
  for (const auto& rules : policy.rules) {
    if (!rules) continue;
    for (const Rule& rule : *rules) {
      const size_t sets = rule.address_set.empty() ? 0 : 1;
      const size_t peers = rule.peers.size() + sets * limits::pairs_for_a_selector;
      load += {1, std::max<size_t>(peers, 1) * std::max<size_t>(rule.ports.size(), 1), 0, sets};
    }
  }
  return load;
}

void PolicyLoad::operator+=(const PolicyLoad& more) {
  rules += more.rules;
  pairs += more.pairs;
  policies += more.policies;
  selectors += more.selectors;
}

Result<void> PolicyLoad::check() const {
  if (policies > limits::max_policies)
    return error("{} policies, and the limit is {}", policies, limits::max_policies);
  if (rules > limits::max_rules)
    return error("{} rules, and the limit is {}", rules, limits::max_rules);
  if (selectors > limits::max_selectors)
    return error("{} rules that select by label, and the limit is {}", selectors,
                 limits::max_selectors);
  if (pairs > limits::max_rule_pairs)
    return error("{} pairs of a prefix and a port range, and the limit is {}", pairs,
                 limits::max_rule_pairs);
  return {};
}

std::string protocol_name(Protocol protocol) {
  if (protocol == Protocol::icmp6) protocol = Protocol::icmp;
  for (size_t i = 0; i < named_protocols.size(); ++i)
    if (named_protocols[i] == protocol) return std::string(protocol_names[i]);
  return std::to_string(static_cast<unsigned>(protocol));
}

std::optional<Protocol> read_protocol(const Field& field) {
  const size_t position = field ? field.one_of<size_t>(protocol_names) : named_protocols.size();
  if (position == named_protocols.size()) return std::nullopt;
  return named_protocols.at(position);
}

Result<ServicePort> ServicePort::parse(std::string_view text) {
  const auto parts = split(text, '/');
  const uint16_t port = parse_number<uint16_t>(parts.back()).value_or(0);
  for (const Protocol protocol : {Protocol::tcp, Protocol::udp, Protocol::sctp})
    if (parts.size() == 2 && parts.front() == protocol_name(protocol) && port > 0)
      return ServicePort{protocol, port};
  return error("'{}' is not a TCP, UDP or SCTP port, such as TCP/443", text);
}

std::string ServicePort::text() const {
  return fmt::format("{}/{}", protocol_name(protocol), port);
}

}  // namespace nimbus::config
