#include "dataplane/tables/classifier.h"

#include <algorithm>
#include <functional>
#include <map>

#include "config/network.h"

namespace nimbus::dataplane {
namespace {

// A protocol and a port as one number.
uint32_t point(Protocol protocol, uint32_t port) {
  return (static_cast<uint32_t>(protocol == Protocol::icmp6 ? Protocol::icmp : protocol) << 16) +
         port;
}

// From each point on, a rule.
using Painting = std::map<uint32_t, uint32_t>;

void paint(Painting& painting, uint32_t start, uint32_t end, uint32_t rule) {
  const auto after = painting.try_emplace(end, std::prev(painting.upper_bound(end))->second).first;
  painting.erase(painting.lower_bound(start), after);
  painting.emplace_hint(after, start, rule);
}

void paint(Painting& painting, const config::Rule& rule, uint32_t position) {
  if (!rule.protocol) return paint(painting, 0, 1U << 24, position);
  if (rule.ports.empty())
    paint(painting, point(*rule.protocol, 0), point(*rule.protocol, 1U << 16), position);
  for (const auto& [first, last] : rule.ports)
    paint(painting, point(*rule.protocol, first), point(*rule.protocol, last + 1U), position);
}

// As upper_bound, but with no branch on the data, which for new flows would be guessed wrong.
template <class Item, class Key, class KeyOf>
size_t count_up_to(const std::vector<Item>& sorted, Key key, KeyOf key_of) {
  if (sorted.empty()) return 0;
  size_t first = 0;
  for (size_t count = sorted.size(); count > 1; count -= count / 2)
    first += count / 2 & -size_t{std::invoke(key_of, sorted[first + count / 2]) <= key};
  return first + size_t{std::invoke(key_of, sorted[first]) <= key};
}

}  // namespace

std::span<const Prefix> peers_of(const config::Rule& rule) {
  const bool is_for_all = rule.peers.empty() && rule.address_set.empty();
  return is_for_all ? std::span<const Prefix>(config::default_routes) : rule.peers;
}

Classifier::Classifier(const std::vector<const config::Rule*>& rules) {
  // Last rule first, so that earlier ones paint over later ones.
  std::map<Prefix, Painting> paintings;
  for (auto position = static_cast<uint32_t>(rules.size()); position-- > 0;) {
    const config::Rule& rule = *rules[position];
    for (const Prefix& peer : peers_of(rule)) {
      Painting& painting = paintings[peer];
      painting.try_emplace(0, none);
      paint(painting, rule, position);
    }
  }

  for (const auto& [prefix, painting] : paintings) {
    auto parent = static_cast<uint32_t>(nodes_.size() - 1);
    while (parent != none && !nodes_[parent].prefix.contains(prefix))
      parent = nodes_[parent].parent;
    Node& node = nodes_.emplace_back(Node{prefix, parent});
    if (prefix.is_v4())
      firsts_of_v4_.push_back(prefix.first().v4().number());
    else
      firsts_of_v6_.push_back(prefix.first().number());
    for (const auto& [start, rule] : painting) node.spans.push_back({start, rule});
  }
}

std::optional<size_t> Classifier::find(const Ip& peer, Protocol protocol, uint16_t port) const {
  const uint32_t wanted = point(protocol, has_ports(protocol) ? port : 0);
  const size_t after =
      peer.is_v4()
          ? count_up_to(firsts_of_v4_, peer.v4().number(), std::identity())
          : firsts_of_v4_.size() + count_up_to(firsts_of_v6_, peer.number(), std::identity());
  uint32_t first = none;
  for (auto at = static_cast<uint32_t>(after - 1); at != none; at = nodes_[at].parent) {
    const Node& node = nodes_[at];
    if (!node.prefix.contains(peer)) continue;
    first = std::min(first, node.spans[count_up_to(node.spans, wanted, &Span::start) - 1].rule);
  }
  return first == none ? std::nullopt : std::optional<size_t>(first);
}

}  // namespace nimbus::dataplane
