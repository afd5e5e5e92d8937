// Finds the first rule that matches, in a time that grows with the logarithm of their number.
//
// Prefixes nest, so those that cover an address form one short chain. Each prefix has a sorted
// list that gives its first rule for any protocol and port, and the least along the chain wins.
#pragma once

#include "config/policy.h"

namespace nimbus::dataplane {

// A rule that names none is for all, unless it has an address set, which may be empty.
std::span<const Prefix> peers_of(const config::Rule& rule);

class Classifier {
 public:
  Classifier() = default;
  explicit Classifier(const std::vector<const config::Rule*>& rules);

  // The rule's position. `port` counts only for a protocol that has ports.
  std::optional<size_t> find(const Ip& peer, Protocol protocol, uint16_t port) const;

 private:
  static constexpr uint32_t none = UINT32_MAX;

  // Holds from its protocol and port until the next span's.
  struct Span {
    uint32_t start;
    uint32_t rule;
  };

  struct Node {
    Prefix prefix;
    uint32_t parent;
    std::vector<Span> spans;
  };

  std::vector<Node> nodes_;             // In order, so each comes after those that cover it.
  std::vector<uint32_t> firsts_of_v4_;  // Their first addresses.
  std::vector<Uint128> firsts_of_v6_;
};

}  // namespace nimbus::dataplane
