#include "dataplane/tables/firewall.h"

#include <set>

#include "dataplane/mapped_address.h"

#include "dataplane/tables/private_ranges.h"

namespace nimbus::dataplane {
namespace {

// With more, trying each would cost as much as judging the flow.
constexpr size_t max_changed_peers = 8;

auto content_of(const CountedRule& counted) {
  const config::Rule& rule = *counted.rule;
  return std::tie(*counted.origin, rule.allows, rule.peers, rule.protocol, rule.ports,
                  rule.address_set);
}

// A rule keeps its hits while the members of its address set come and go.
auto counter_of(const CountedRule& counted) {
  static const std::vector<Prefix> changing;
  const config::Rule& rule = *counted.rule;
  return std::tie(*counted.origin, rule.allows, rule.address_set.empty() ? rule.peers : changing,
                  rule.protocol, rule.ports, rule.address_set);
}

auto settings_of(const Firewall::Source& source) {
  return std::tie(source.services, source.public_access, source.public_services, source.shared,
                  source.backends, source.nodes);
}

std::vector<Prefix> peer_nodes(const config::Vpc& vpc, const config::Backends& backends) {
  const auto is_of_pods = [&](const Prefix& prefix) { return any_contains(backends.pods, prefix); };
  std::set<Prefix> nodes;
  for (const config::Member& member : vpc.members)
    if (std::ranges::any_of(member.prefixes, is_of_pods))
      nodes.insert(member.prefixes.begin(), member.prefixes.end());
  return {nodes.begin(), nodes.end()};
}

void add_address_sets(config::Policy& policy, const config::AddressSets& sets) {
  for (auto& rules : policy.rules) {
    if (!rules) continue;
    for (config::Rule& rule : *rules)
      if (!rule.address_set.empty())
        std::ranges::copy(sets.at(rule.address_set), std::back_inserter(rule.peers));
  }
}

}  // namespace

std::string rule_name(const CountedRule& rule, Direction direction) {
  return fmt::format("{} {}[{}]", *rule.origin, name(direction), rule.position);
}

Firewall::Source Firewall::Source::of(const config::Network& network, const config::Vpc& vpc,
                                      const config::Interface& interface) {
  Source source{{},
                vpc.services,
                vpc.public_access,
                vpc.public_services,
                interface.shared,
                interface.refuses_new};
  for (const std::string& id : interface.policies)
    add_address_sets(source.policies.emplace_back(*network.policy(id)), network.address_sets);
  for (config::SharedAddress& shared : source.shared)
    shared.is_draining = false;  // No matter here.
  if (!source.policies.empty()) {
    source.backends = interface.backends;
    source.nodes = peer_nodes(vpc, interface.backends);
  }
  return source;
}

Firewall::Pattern Firewall::Pattern::of(const Prefix& prefix) {
  const Ip& first = prefix.first();
  const unsigned length = prefix.length() + 128 - bits_in(first.family());
  const Prefix mask(Ip(Family::v6, ~Uint128{0}), length);
  return {std::bit_cast<Uint128>(first.is_v4() ? mapped(first.v4()) : first.v6()),
          std::bit_cast<Uint128>(mask.first().v6())};
}

std::vector<Prefix> Firewall::List::compile(const List& previous) {
  std::vector<const config::Rule*> matches;
  for (const CountedRule& counted : rules) matches.push_back(counted.rule);
  classifier = Classifier(matches);

  // Most changes leave both ends of the list as they were.
  std::span<CountedRule> ours = rules;
  std::span<const CountedRule> theirs = previous.rules;
  const auto inherits = [](CountedRule& own, const CountedRule& old) {
    if (content_of(own) == content_of(old)) own.hits = old.hits;
    return own.hits != nullptr;
  };
  while (!ours.empty() && !theirs.empty() && inherits(ours.front(), theirs.front()))
    std::tie(ours, theirs) = std::pair(ours.subspan(1), theirs.subspan(1));
  while (!ours.empty() && !theirs.empty() && inherits(ours.back(), theirs.back()))
    std::tie(ours, theirs) =
        std::pair(ours.first(ours.size() - 1), theirs.first(theirs.size() - 1));

  std::vector<Prefix> changed;
  std::multimap<decltype(counter_of(rules.front())), const CountedRule*> before;
  for (const CountedRule& counted : theirs) {
    before.emplace(counter_of(counted), &counted);
    std::ranges::copy(peers_of(*counted.rule), std::back_inserter(changed));
  }
  for (CountedRule& counted : ours) {
    const auto [same, end] = before.equal_range(counter_of(counted));
    counted.hits = same != end ? before.extract(same).mapped()->hits
                               : std::make_shared<std::atomic<uint64_t>>();
    std::ranges::copy(peers_of(*counted.rule), std::back_inserter(changed));
  }
  return changed;
}

const CountedRule* Firewall::List::find(const Opening& opening) const {
  const auto position = classifier.find(opening.peer, opening.protocol, opening.port);
  return position ? &rules[*position] : nullptr;
}

Firewall::Firewall(Source source, uint32_t revision, const Firewall* previous)
    : source_(std::move(source)), revision_(revision) {
  const List none;
  std::set<Prefix> changed;
  bool is_similar = previous != nullptr && settings_of(previous->source_) == settings_of(source_);
  for (const Direction direction : directions) {
    List& list = lists_[index(direction)];
    for (const config::Policy& policy : source_.policies) {
      const auto& rules = policy.rules[index(direction)];
      list.is_closed |= rules.has_value();
      for (size_t i = 0; rules && i < rules->size(); ++i)
        list.rules.push_back({&policy.name, i, &(*rules)[i], (*rules)[i].allows});
    }
    const List& before = previous != nullptr ? previous->lists_[index(direction)] : none;
    std::ranges::copy(list.compile(before), std::inserter(changed, changed.end()));
    is_similar &= list.is_closed == before.is_closed;
  }
  if (is_similar && changed.size() <= max_changed_peers) {
    similar_revision_ = previous->revision_;
    std::ranges::transform(changed, std::back_inserter(changed_peers_), Pattern::of);
  }
  for (const config::Service& service : source_.services)
    services_.rules.push_back({&service.name, 0, &service.rule, service.rule.allows});
  services_.compile(none);
  for (const config::SharedAddress& shared : source_.shared) shared_[shared.address] = &shared;
}

bool Firewall::is_between_nodes(const Opening& opening) const {
  const auto after_peer = std::ranges::upper_bound(source_.nodes, Prefix::host(opening.peer));
  const Ip& caller = opening.direction == Direction::egress ? opening.local : opening.peer;
  return after_peer != source_.nodes.begin() && std::prev(after_peer)->contains(opening.peer) &&
         !opening.via_internet && !any_contains(source_.backends.pods, Prefix::host(caller)) &&
         std::ranges::binary_search(source_.backends.ports,
                                    config::ServicePort{opening.protocol, opening.port});
}

FirewallDecision Firewall::judge(const Opening& opening) const {
  using Basis = FirewallDecision::Basis;
  const bool is_egress = opening.direction == Direction::egress;
  if (const CountedRule* service = is_egress ? services_.find(opening) : nullptr)
    return {pass, Basis::service, service};
  // A private address has a route to the border only for its service's sake.
  if (opening.via_internet && is_egress && is_private(opening.peer))
    return {Drop::firewall_denied, Basis::not_a_service};
  if (opening.via_internet && is_egress && !source_.public_access)
    return {Drop::public_access_disabled, Basis::vpc_setting};
  if (opening.via_internet && !is_egress && !source_.public_services)
    return {Drop::public_services_disabled, Basis::vpc_setting};

  const auto found = is_egress ? shared_.end() : shared_.find(opening.local);
  const config::SharedAddress* shared = found != shared_.end() ? found->second : nullptr;
  if (shared != nullptr && !shared->serves(opening.protocol, opening.port))
    return {Drop::firewall_denied, Basis::not_a_balanced_port};
  if (shared != nullptr && !shared->admits(opening.peer))
    return {Drop::firewall_denied, Basis::not_a_balanced_source};
  if (!source_.nodes.empty() && shared == nullptr && is_between_nodes(opening))
    return {pass, Basis::between_nodes};

  const List& list = lists_[index(opening.direction)];
  if (const CountedRule* counted = list.find(opening))
    return {counted->allows ? pass : Drop::firewall_denied, Basis::rule, counted};
  if (list.is_closed) return {Drop::firewall_denied, Basis::no_rule_allows};
  if (!opening.via_internet || is_egress) return {pass, Basis::no_policy};
  if (shared != nullptr && shared->is_public) return {pass, Basis::shared_address};
  return {Drop::firewall_denied, Basis::no_policy};
}

FirewallDecision Firewall::judge_new(const Opening& opening) const {
  const FirewallDecision decision = judge(opening);
  const bool is_refused = decision.verdict.passed() &&
                          decision.basis != FirewallDecision::Basis::service &&
                          std::ranges::count(source_.refuses_new, opening.direction) > 0;
  return is_refused ? FirewallDecision{Drop::firewall_denied, FirewallDecision::Basis::refuses_new}
                    : decision;
}

}  // namespace nimbus::dataplane
