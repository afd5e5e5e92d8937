// Firewall policies: ordered rules, of which the first that matches decides.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/field.h"
#include "config/limits.h"
#include "net/headers.h"

namespace nimbus {

// As the host sees it.
enum class Direction : uint8_t { ingress, egress };
inline constexpr std::array directions{Direction::ingress, Direction::egress};
constexpr size_t index(Direction direction) { return static_cast<size_t>(direction); }
constexpr const char* name(Direction way) {
  return way == Direction::egress ? "egress" : "ingress";
}

}  // namespace nimbus

namespace nimbus::config {

struct PortRange {
  uint16_t first = 0;
  uint16_t last = 0;

  // "443" or "8000-8100".
  static Result<PortRange> parse(std::string_view text);
  std::string text() const;

  bool contains(uint16_t port) const { return port >= first && port <= last; }
  size_t size() const { return size_t{last} - first + 1; }
  auto operator<=>(const PortRange&) const = default;
};

struct ServicePort {
  Protocol protocol{};
  uint16_t port = 0;

  // "TCP/443", or the same for UDP or SCTP.
  static Result<ServicePort> parse(std::string_view text);
  std::string text() const;

  auto operator<=>(const ServicePort&) const = default;
};

// A part that is left out matches anything.
struct Rule {
  bool allows = true;
  std::vector<Prefix> peers;
  std::optional<Protocol> protocol;  // ICMP stands for ICMPv6 too.
  std::vector<PortRange> ports;      // Of the connection's destination.
  std::string address_set;           // The name of one whose prefixes are peers too.

  bool operator==(const Rule&) const = default;
};

struct Policy {
  std::string id;  // What interfaces list it by.
  std::string name;
  // By direction. One that is listed, even as empty, denies whatever no rule allows.
  std::array<std::optional<std::vector<Rule>>, 2> rules;

  bool operator==(const Policy&) const = default;
};

// What the policies of one port add up to.
struct PolicyLoad {
  size_t rules = 0;
  size_t pairs = 0;  // Of a peer and a port range, which is what the classifier stores.
  size_t policies = 0;
  size_t selectors = 0;  // Rules with an address set.

  static PolicyLoad of(const Policy& policy);
  void operator+=(const PolicyLoad& more);
  Result<void> check() const;
  bool operator==(const PolicyLoad&) const = default;
};

// Something that a host can reach whatever its policies say.
struct Service {
  std::string name;
  Rule rule;

  bool operator==(const Service&) const = default;
};

// "TCP", "UDP", "SCTP" or "ICMP"; the number of any other.
std::string protocol_name(Protocol protocol);
std::optional<Protocol> read_protocol(const Field& field);

// Generated from schema/dataplane.yaml.
Policy read_policy(const Field& field);
Json write_policy(const Policy& policy);

}  // namespace nimbus::config
