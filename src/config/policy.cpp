#include "config/policy.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::config {
namespace {

constexpr size_t max_items = 256;  // Peers or ports in a rule, or services.
// A DNS endpoint has a twin for the other protocol, and a Node has its API server too.
static_assert(2 * limits::max_service_endpoints + 1 <= max_items);

constexpr std::array<std::string_view, 5> protocol_names{"TCP", "UDP", "SCTP", "ICMP", "Any"};
constexpr std::array named_protocols{Protocol::tcp, Protocol::udp, Protocol::sctp, Protocol::icmp};

const char* peers_key(Direction direction) {
  return direction == Direction::egress ? "to" : "from";
}

// An empty list would read as "anything", which its author is unlikely to have meant.
template <class T>
std::vector<T> read_unless_absent(const Field& field) {
  std::vector<T> items = field.list<T>(max_items);
  if (field && items.empty())
    field.refuse("is empty; list something, or leave it out to match all");
  return items;
}

Rule read_match(const Field& field, Direction direction) {
  Rule rule;
  rule.peers = read_unless_absent<Prefix>(field[peers_key(direction)]);
  rule.protocol = read_protocol(field["protocol"]);
  rule.ports = read_unless_absent<PortRange>(field["ports"]);
  if (!rule.ports.empty() && !(rule.protocol && has_ports(*rule.protocol)))
    field["ports"].refuse("needs the protocol TCP, UDP or SCTP");
  return rule;
}

Rule read_rule(const Field& field, Direction direction) {
  constexpr std::array<std::string_view, 2> actions{"Deny", "Allow"};
  field.allow_only({"action", peers_key(direction), "protocol", "ports"});
  Rule rule = read_match(field, direction);
  rule.allows = field["action"].one_of<bool>(actions);
  return rule;
}

Json match_to_json(const Rule& rule, Direction direction) {
  Json json = Json::object();
  if (!rule.peers.empty()) json[peers_key(direction)] = rule.peers;
  if (rule.protocol) json["protocol"] = protocol_name(*rule.protocol);
  for (const PortRange& range : rule.ports)
    json["ports"].push_back(range.size() == 1 ? Json(range.first) : Json(range));
  return json;
}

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
    for (const Rule& rule : *rules)
      load += {1, std::max<size_t>(rule.peers.size(), 1) * std::max<size_t>(rule.ports.size(), 1)};
  }
  return load;
}

void PolicyLoad::operator+=(const PolicyLoad& more) {
  rules += more.rules;
  pairs += more.pairs;
  policies += more.policies;
}

Result<void> PolicyLoad::check() const {
  if (policies > limits::max_policies)
    return error("{} policies, and the limit is {}", policies, limits::max_policies);
  if (rules > limits::max_rules)
    return error("{} rules, and the limit is {}", rules, limits::max_rules);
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

Policy read_rules(const Field& field, std::string name) {
  Policy policy{.name = std::move(name)};
  for (const Direction direction : directions)
    if (const Field rules = field[nimbus::name(direction)])
      policy.rules[index(direction)] = rules.each(
          [&](const Field& rule) { return read_rule(rule, direction); }, limits::max_rules);
  return policy;
}

Policy read_policy(const Field& field) {
  field.allow_only({"id", "name", "ingress", "egress"});
  Policy policy = read_rules(field, field["name"].text());
  policy.id = field["id"].value_or(policy.name);
  return policy;
}

std::vector<Service> read_services(const Field& field) {
  const auto read_service = [](const Field& item) {
    item.allow_only({"name", "to", "protocol", "ports"});
    if (!item["to"]) item["to"].refuse("is required");
    Service service{.name = item["name"].text()};
    service.rule = read_match(item, Direction::egress);
    return service;
  };
  return field.each(read_service, max_items);
}

Json to_json(const Policy& policy) {
  Json json{{"name", policy.name}};
  if (!policy.id.empty()) json["id"] = policy.id;
  for (const Direction direction : directions)
    if (const auto& rules = policy.rules[index(direction)])
      json[name(direction)] = json_list(*rules, [&](const Rule& rule) {
        Json item = match_to_json(rule, direction);
        item["action"] = rule.allows ? "Allow" : "Deny";
        return item;
      });
  return json;
}

Json to_json(const Service& service) {
  Json json = match_to_json(service.rule, Direction::egress);
  json["name"] = service.name;
  return json;
}

}  // namespace nimbus::config
