#include "dataplane/tables/firewall.h"

#include <map>
#include <set>

#include "dataplane/flows/flow.h"

#include "dataplane/tables/private_ranges.h"

namespace nimbus::dataplane {
namespace {

// With more, trying each would cost as much as judging the flow.
constexpr size_t most_changed_peers = 8;

auto content_of(const CountedRule& counted) {
  const config::Rule& rule = *counted.rule;
  return std::tie(*counted.origin, rule.allows, rule.peers, rule.protocol, rule.ports);
}

auto settings_of(const Firewall::Source& source) {
  return std::tie(source.services, source.public_access, source.public_services, source.shared);
}

}  // namespace

Firewall::Source Firewall::Source::of(const config::Network& network, const config::Vpc& vpc,
                                      const config::Interface& interface) {
  Source source{{},
                vpc.services,
                vpc.public_access,
                vpc.public_services,
                interface.shared,
                interface.refuses_new};
  for (const std::string& id : interface.policies) source.policies.push_back(*network.policy(id));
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
  std::multimap<decltype(content_of(rules.front())), const CountedRule*> before;
  for (const CountedRule& counted : theirs) {
    before.emplace(content_of(counted), &counted);
    std::ranges::copy(peers_of(*counted.rule), std::back_inserter(changed));
  }
  for (CountedRule& counted : ours) {
    const auto [same, end] = before.equal_range(content_of(counted));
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
        list.rules.push_back({&policy.name, i, &(*rules)[i]});
    }
    const List& before = previous != nullptr ? previous->lists_[index(direction)] : none;
    std::ranges::copy(list.compile(before), std::inserter(changed, changed.end()));
    is_similar &= list.is_closed == before.is_closed;
  }
  if (is_similar && changed.size() <= most_changed_peers) {
    similar_revision_ = previous->revision_;
    std::ranges::transform(changed, std::back_inserter(changed_peers_), Pattern::of);
  }
  for (const config::Service& service : source_.services)
    services_.rules.push_back({&service.name, 0, &service.rule});
  services_.compile(none);
}

Ruling Firewall::judge(const Opening& opening) const {
  using Basis = Ruling::Basis;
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

  const List& list = lists_[index(opening.direction)];
  if (const CountedRule* counted = list.find(opening))
    return {counted->rule->allows ? pass : Drop::firewall_denied, Basis::rule, counted};
  if (list.is_closed) return {Drop::firewall_denied, Basis::no_rule_allows};
  if (!opening.via_internet || is_egress) return {pass, Basis::no_policy};
  if (std::ranges::count(source_.shared, config::SharedAddress{opening.local, true}) > 0)
    return {pass, Basis::shared_address};
  return {Drop::firewall_denied, Basis::no_policy};
}

Ruling Firewall::judge_new(const Opening& opening) const {
  const Ruling ruling = judge(opening);
  const bool is_refused = ruling.verdict.passed() && ruling.basis != Ruling::Basis::service &&
                          std::ranges::count(source_.refuses_new, opening.direction) > 0;
  return is_refused ? Ruling{Drop::firewall_denied, Ruling::Basis::refuses_new} : ruling;
}

}  // namespace nimbus::dataplane
