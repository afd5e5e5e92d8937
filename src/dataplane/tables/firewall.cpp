#include "dataplane/tables/firewall.h"

#include <map>

namespace nimbus::dataplane {
namespace {

auto content_of(const CountedRule& counted) {
  const config::Rule& rule = *counted.rule;
  return std::tie(*counted.origin, rule.allows, rule.peers, rule.protocol, rule.ports);
}

}  // namespace

Firewall::Source Firewall::Source::of(const config::Network& network, const config::Vpc& vpc,
                                      const config::Interface& interface) {
  Source source{{}, vpc.services, vpc.public_access, vpc.public_services, interface.shared};
  for (const std::string& id : interface.policies) source.policies.push_back(*network.policy(id));
  return source;
}

void Firewall::List::compile(const List* previous) {
  std::multimap<decltype(content_of(rules.front())), const CountedRule*> before;
  if (previous != nullptr)
    for (const CountedRule& counted : previous->rules)
      before.emplace(content_of(counted), &counted);

  std::vector<const config::Rule*> matches;
  for (CountedRule& counted : rules) {
    const auto [same, end] = before.equal_range(content_of(counted));
    counted.hits = same != end ? before.extract(same).mapped()->hits
                               : std::make_shared<std::atomic<uint64_t>>();
    matches.push_back(counted.rule);
  }
  classifier = Classifier(matches);
}

const CountedRule* Firewall::List::find(const Opening& opening) const {
  const auto position = classifier.find(opening.peer, opening.protocol, opening.port);
  return position ? &rules[*position] : nullptr;
}

Firewall::Firewall(Source source, uint32_t revision, const Firewall* previous)
    : source_(std::move(source)), revision_(revision) {
  for (const Direction direction : directions) {
    List& list = lists_[index(direction)];
    for (const config::Policy& policy : source_.policies) {
      const auto& rules = policy.rules[index(direction)];
      list.is_closed |= rules.has_value();
      for (size_t i = 0; rules && i < rules->size(); ++i)
        list.rules.push_back({&policy.name, i, &(*rules)[i]});
    }
    list.compile(previous != nullptr ? &previous->lists_[index(direction)] : nullptr);
  }
  for (const config::Service& service : source_.services)
    services_.rules.push_back({&service.name, 0, &service.rule});
  services_.compile(nullptr);
}

Ruling Firewall::judge(const Opening& opening) const {
  using Basis = Ruling::Basis;
  const bool is_egress = opening.direction == Direction::egress;
  if (const CountedRule* service = is_egress ? services_.find(opening) : nullptr)
    return {pass, Basis::service, service};
  if (opening.via_internet && is_egress && !source_.public_access)
    return {Drop::public_access_disabled, Basis::vpc_setting};
  if (opening.via_internet && !is_egress && !source_.public_services)
    return {Drop::public_services_disabled, Basis::vpc_setting};

  const List& list = lists_[index(opening.direction)];
  if (const CountedRule* counted = list.find(opening))
    return {counted->rule->allows ? pass : Drop::firewall_denied, Basis::rule, counted};
  if (list.is_closed) return {Drop::firewall_denied, Basis::no_rule_allows};
  if (!opening.via_internet || is_egress) return {pass, Basis::no_policy};
  if (std::ranges::count(source_.shared, config::SharedAddress{opening.local, true}) > 0)
    return {pass, Basis::shared_address};
  return {Drop::firewall_denied, Basis::no_policy};
}

}  // namespace nimbus::dataplane
