// Who has had one public IPv4 address, or the parts of one public IPv6 /48, and when.
#pragma once

#include "api/group.h"
#include "base/time.h"
#include "config/network.h"

namespace nimbus::api {

// The UID tells a Namespace from a later one of the same name.
struct Tenant {
  std::string name;
  std::string uid;

  auto operator<=>(const Tenant&) const = default;
};

struct Grant {
  Tenant tenant;
  std::string holder;
  Prefix prefix;
  std::optional<config::PortRange> ports;  // Only of a NAT block.
  WallTime from;
  std::optional<WallTime> until;

  bool overlaps(const Grant& other) const {
    return prefix.overlaps(other.prefix) &&
           (!ports || !other.ports ||
            (ports->first <= other.ports->last && other.ports->first <= ports->last));
  }
  bool operator==(const Grant&) const = default;
};

struct AddressRecord {
  static constexpr Kind kind{version, "AddressRecord", "addressrecords", false};
  using Status = ReadyStatus;

  struct Spec {
    std::string zone;
    Prefix prefix;
    std::vector<Grant> grants;  // Oldest first.

    Json to_json() const;
    bool operator==(const Spec&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static AddressRecord read(const Field& object);
  // The prefix of the record that a grant belongs in.
  static Prefix prefix_for(const Prefix& granted);
  static std::string name_of(const std::string& zone, const Prefix& granted);
};

}  // namespace nimbus::api
