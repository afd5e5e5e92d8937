// One port's policies, compiled. It says whether a flow may be opened, and why.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "config/network.h"
#include "dataplane/drop.h"
#include "dataplane/tables/classifier.h"

namespace nimbus::dataplane {

// The first packet of a flow.
struct Opening {
  Direction direction{};
  bool via_internet = false;
  Ip peer;
  Protocol protocol{};
  uint16_t port = 0;
  Ip local;
};

struct CountedRule {
  const std::string* origin;  // The name of its policy or service.
  size_t position;            // In its policy.
  const config::Rule* rule;
  bool allows;  // The rule's, one cache miss nearer.
  // The flows that it has let open, or the packets that it has refused. It outlives a change to
  // any other rule.
  std::shared_ptr<std::atomic<uint64_t>> hits;
};

// As "acme/web ingress[2]".
std::string rule_name(const CountedRule& rule, Direction direction);

struct FirewallDecision {
  enum class Basis : uint8_t {
    service,
    not_a_service,
    refuses_new,
    vpc_setting,
    rule,
    no_rule_allows,
    shared_address,
    not_a_balanced_port,
    not_a_balanced_source,
    between_nodes,
    no_policy
  };

  Verdict verdict;
  Basis basis{};
  const CountedRule* rule = nullptr;
};

class Firewall : public std::enable_shared_from_this<Firewall> {
 public:
  struct Source {
    std::vector<config::Policy> policies;
    std::vector<config::Service> services;
    bool public_access = true;
    bool public_services = true;
    std::vector<config::SharedAddress> shared;
    std::vector<Direction> refuses_new;
    config::Backends backends;
    std::vector<Prefix> nodes;  // Sorted. All that is behind the fellow Nodes of `backends`.

    static Source of(const config::Network& network, const config::Vpc& vpc,
                     const config::Interface& interface);
    bool operator==(const Source&) const = default;
  };

  // `revision` is not zero, and no other Firewall's. The hit counts carry on from `previous`.
  Firewall(Source source, uint32_t revision, const Firewall* previous);
  Firewall(Firewall&&) = delete;

  FirewallDecision judge(const Opening& opening) const;
  // The same, for a flow that is not open yet.
  FirewallDecision judge_new(const Opening& opening) const;

  // Whether it is sure to rule as that revision did, for any flow with this peer. A small change of
  // rules then spares most flows from being judged again.
  bool agrees_with(uint32_t revision, const Ip6& mapped_peer) const {
    const auto peer = std::bit_cast<Uint128>(mapped_peer);
    return revision == similar_revision_ && revision != 0 &&
           std::ranges::none_of(changed_peers_,
                                [&](const Pattern& one) { return (peer & one.mask) == one.bits; });
  }

  uint32_t revision() const { return revision_; }
  const Source& source() const { return source_; }
  const std::vector<CountedRule>& rules(Direction direction) const {
    return lists_[index(direction)].rules;
  }

 private:
  // A prefix as a flow's key would have it.
  struct Pattern {
    Uint128 bits;
    Uint128 mask;

    static Pattern of(const Prefix& prefix);
  };

  struct List {
    std::vector<CountedRule> rules;
    Classifier classifier;
    bool is_closed = false;

    // Returns the peers of the rules that differ, of both.
    std::vector<Prefix> compile(const List& previous);
    const CountedRule* find(const Opening& opening) const;
  };

  bool is_between_nodes(const Opening& opening) const;

  Source source_;
  std::map<Ip, const config::SharedAddress*> shared_;
  uint32_t revision_;
  std::array<List, 2> lists_;
  List services_;
  uint32_t similar_revision_ = 0;
  std::vector<Pattern> changed_peers_;
};

}  // namespace nimbus::dataplane
