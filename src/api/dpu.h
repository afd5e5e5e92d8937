// What a DPU is told: its own DPU object, and the Membership of each of its VPCs.
#pragma once

#include "api/group.h"
#include "config/network.h"

namespace nimbus::api {

// One VPCAttachment as its DPU enforces it. This is also the record of who holds an interface, an
// address or a VNI: they are free only once no Binding has them.
struct Binding {
  Name attachment;
  std::string attachment_uid;
  std::string vpc_uid;
  int64_t vpc_generation = 0;
  int64_t since = 0;       // The DPU's generation in which this Binding last changed.
  bool releasing = false;  // To be removed; it stays listed until the DPU confirms that.
  config::Vpc vpc;         // With one interface and no members.

  const config::Interface& interface() const { return vpc.interfaces.front(); }
  bool operator==(const Binding&) const = default;
};

// The reasons in a DPU's Ready condition. It is Ready for the first two.
namespace dpu_reason {
inline constexpr const char* in_force = "InForce";
inline constexpr const char* uplink_down = "UplinkDown";
inline constexpr const char* dataplane_down = "DataplaneDown";
inline constexpr const char* config_refused = "ConfigRefused";
inline constexpr const char* applying = "Applying";
inline constexpr const char* fabric_down = "FabricDown";
}  // namespace dpu_reason

struct Dpu {
  static constexpr Kind kind{version, "DPU", "dpus"};

  struct Spec {
    std::string machine;
    std::string zone;
    Ip4 vtep;
    uint32_t asn = 0;
    uint16_t route_target_asn = 0;
    bool retired = false;  // It is to leave the fabric, so that its VTEP can be given to another.
    std::vector<Binding> bindings;

    Json to_json() const;
    bool operator==(const Spec&) const = default;
  };

  struct Status {
    Ready ready;
    int64_t applied_generation = 0;
    std::map<std::string, bool> uplinks;  // Whether each one's BGP session is up.

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static Dpu read(const Field& object);

  // An acknowledgement of an older generation does not count, and nor does one from the future.
  bool has_applied(int64_t generation) const {
    return status.applied_generation >= generation && status.applied_generation <= meta.generation;
  }
};

// A VPC's members are spread over shards by VTEP, so that a change rewrites one small object.
// Shard 0 exists whenever any does, and lists the others.
struct Membership {
  static constexpr Kind kind{version, "Membership", "memberships"};
  static constexpr unsigned shard_count = 16;
  using Status = ReadyStatus;

  struct Spec {
    Name vpc;
    std::vector<unsigned> other_shards;
    std::vector<config::Member> members;

    Json to_json() const;
    bool operator==(const Spec&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static Membership read(const Field& object);
  static unsigned shard_of(Ip4 vtep) { return vtep.bytes[2] % shard_count; }
  static std::string name_of(const std::string& vpc_uid, unsigned shard) {
    return fmt::format("vpc-{}-{}", vpc_uid, shard);
  }
};

}  // namespace nimbus::api
