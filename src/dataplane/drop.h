// What can become of a packet. Every drop has a name, under which it is counted.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace nimbus::dataplane {

// docs/dataplane.md says what each one means.
#define NIMBUS_DROP_REASONS(REASON) \
  REASON(port_unattached)           \
  REASON(malformed)                 \
  REASON(bad_checksum)              \
  REASON(vlan_tagged)               \
  REASON(unknown_ether_type)        \
  REASON(wrong_source_mac)          \
  REASON(wrong_source_address)      \
  REASON(wrong_destination_mac)     \
  REASON(martian_destination)       \
  REASON(no_route)                  \
  REASON(ttl_expired)               \
  REASON(too_big)                   \
  REASON(neighbour_unknown)         \
  REASON(vtep_unreachable)          \
  REASON(not_for_vtep)              \
  REASON(tunnel_fragment)           \
  REASON(unknown_vni)               \
  REASON(not_a_member)              \
  REASON(not_local)                 \
  REASON(congested)                 \
  REASON(not_for_gateway)           \
  REASON(rate_limited)              \
  REASON(queue_full)                \
  REASON(firewall_denied)           \
  REASON(out_of_state)              \
  REASON(out_of_window)             \
  REASON(flow_table_full)           \
  REASON(flow_conflict)             \
  REASON(source_route)              \
  REASON(bad_fragment)              \
  REASON(fragment_timeout)          \
  REASON(fragment_limit)            \
  REASON(public_access_disabled)    \
  REASON(public_services_disabled)  \
  REASON(no_public_address)         \
  REASON(untranslatable)            \
  REASON(nat_ports_exhausted)       \
  REASON(no_translation)            \
  REASON(forged_source)             \
  REASON(no_key)                    \
  REASON(unencrypted)               \
  REASON(not_authentic)             \
  REASON(replayed)                  \
  REASON(connection_lost)           \
  REASON(not_exported)              \
  REASON(over_limit)                \
  REASON(over_share)

#define NIMBUS_ENUMERATOR(name) name,
#define NIMBUS_NAME(name) std::string_view(#name),
enum class Drop : uint8_t { NIMBUS_DROP_REASONS(NIMBUS_ENUMERATOR) };
inline constexpr std::array drop_names{NIMBUS_DROP_REASONS(NIMBUS_NAME)};
#undef NIMBUS_NAME
#undef NIMBUS_ENUMERATOR

constexpr std::string_view name(Drop reason) { return drop_names[static_cast<size_t>(reason)]; }

class Verdict {
 public:
  // One byte, as each stage returns one: a drop is its reason plus one.
  enum class Kind : uint8_t {
    pass,
    last_drop = drop_names.size(),
    for_link,       // ARP, neighbour discovery and the like, which never leave the host's link.
    for_gateway,    // Addressed to a gateway.
    for_resolver,   // A query for the name of an attachment, to whichever resolver it was sent.
    for_keyring,    // A peer's request for a new ESP epoch, or its answer.
    for_slow_path,  // It has passed its firewalls, but must be split or wait for a neighbour.
    for_worker,     // Its flow's state is with another worker.
    for_host,       // From one of this DPU's hosts to another, so it has a second firewall to pass.
    waiting,        // A fragment that is kept until the first of its datagram comes.
  };

  constexpr Verdict() = default;
  constexpr explicit Verdict(Kind kind) : kind_(kind) {}
  constexpr Verdict(Drop reason) : kind_(static_cast<Kind>(static_cast<int>(reason) + 1)) {}

  constexpr bool passed() const { return kind_ == Kind::pass; }
  constexpr bool dropped() const { return !passed() && kind_ <= Kind::last_drop; }
  constexpr Drop reason() const {
    return dropped() ? static_cast<Drop>(static_cast<int>(kind_) - 1) : Drop{};
  }
  constexpr bool operator==(const Verdict&) const = default;

  // Some drops are owed an ICMP error, or a reset.
  constexpr bool needs_gateway() const {
    if (!dropped()) return kind_ >= Kind::for_link && kind_ <= Kind::for_slow_path;
    return *this == Drop::no_route || *this == Drop::ttl_expired || *this == Drop::too_big ||
           *this == Drop::no_public_address || *this == Drop::public_access_disabled ||
           *this == Drop::connection_lost;
  }

 private:
  Kind kind_ = Kind::pass;
};

inline constexpr Verdict pass{Verdict::Kind::pass};
inline constexpr Verdict for_link{Verdict::Kind::for_link};
inline constexpr Verdict for_gateway{Verdict::Kind::for_gateway};
inline constexpr Verdict for_resolver{Verdict::Kind::for_resolver};
inline constexpr Verdict for_keyring{Verdict::Kind::for_keyring};
inline constexpr Verdict for_slow_path{Verdict::Kind::for_slow_path};
inline constexpr Verdict for_worker{Verdict::Kind::for_worker};
inline constexpr Verdict for_host{Verdict::Kind::for_host};
inline constexpr Verdict waiting{Verdict::Kind::waiting};

}  // namespace nimbus::dataplane
