// What a DPU is told: its own DPU object, and the Membership of each of its VPCs.
#pragma once

#include <set>

#include "api/cluster.h"
#include "api/profile.h"
#include "config/boot.h"
#include "config/network.h"
#include "config/upgrade.h"

namespace nimbus::api {

// A border sends a NAT address's packets to any of its holders, which passes them on. So a new
// block is not used until they all know of it.
struct PendingNat {
  config::NatBlock block;
  WallTime since;

  bool operator==(const PendingNat&) const = default;
};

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
  std::optional<PendingNat> pending_nat;

  const config::Interface& interface() const { return vpc.interfaces.front(); }
  config::Interface& interface() { return vpc.interfaces.front(); }
  // Those in use, and any that is pending.
  std::vector<config::NatBlock> nat_blocks() const {
    std::vector<config::NatBlock> all = interface().nat_blocks();
    if (pending_nat) all.push_back(pending_nat->block);
    return all;
  }
  bool operator==(const Binding&) const = default;
};

// Public ports that a Binding has given up. They are free once its DPU has confirmed that.
struct Withdrawal {
  config::NatBlock block;
  int64_t since = 0;

  bool operator==(const Withdrawal&) const = default;
};

// What a DPU serves its host. The cloud-init data is in the Secret of the DPU's name, beside its
// Lease, since it may hold a token.
struct BootOrder {
  std::string port;
  Bootable files;
  std::string data;       // A digest of that data; empty while there is none.
  std::vector<Mac> macs;  // Of all the host's interfaces on its DPUs; that of `port` is first.

  // What the DPU reports once it serves just this.
  std::string id() const;
  Json to_json() const;
  bool operator==(const BootOrder&) const = default;
};

// What has come of a BootOrder.
struct BootReport {
  std::string id;           // Of the order, once it is served.
  std::string problem;      // Why it is not.
  bool is_refused = false;  // The problem is in the image itself, so waiting will not help.
  config::boot::Stage stage{};
  bool awaits_seed = false;  // Its host has booted, and is asking for data that it has not.

  bool operator==(const BootReport&) const = default;
};

// What a DPU asks for one host port. For `fewer`, the last block has no flows.
namespace nat_demand {
inline constexpr const char* more = "More";
inline constexpr const char* fewer = "Fewer";
}  // namespace nat_demand

// A public address, NAT block or public IPv6 block that one of a host's ports has in force.
struct PublicAddress {
  std::string port;
  Prefix prefix;
  std::optional<config::PortRange> ports;  // Only of a NAT block.

  auto operator<=>(const PublicAddress&) const = default;
};

// The reasons in a DPU's Ready condition. It is Ready for the first two.
namespace dpu_reason {
inline constexpr const char* in_force = "InForce";
inline constexpr const char* uplink_down = shortage::uplink_down;
inline constexpr const char* dataplane_down = "DataplaneDown";
inline constexpr const char* config_refused = "ConfigRefused";
inline constexpr const char* applying = "Applying";
inline constexpr const char* fabric_down = "FabricDown";
inline constexpr const char* ahead = "Ahead";
}  // namespace dpu_reason

struct Dpu {
  static constexpr Kind kind{version, "DPU", "dpus", false};

  // Traces' requests to its data plane, or the answers to them: JSON, by the probe's id.
  using Probes = std::map<std::string, std::string>;
  static constexpr const char* probes_annotation = "nimbus.dev/probes";
  static constexpr size_t max_probes = limits::max_probe_answers / 2;
  static constexpr const char* rotation_annotation = "nimbus.dev/rotate-keys";
  static constexpr const char* upgrade_annotation = "nimbus.dev/upgrade";
  static constexpr const char* recovery_annotation = "nimbus.dev/recovery";
  static constexpr std::string_view revert_prefix = "revert/";

  struct Spec {
    std::string machine;  // An edge has none.
    std::string zone;
    Ip4 vtep;
    uint32_t asn = 0;
    uint16_t route_target_asn = 0;
    bool retired = false;  // It is to leave the fabric, so that its VTEP can be given to another.
    std::vector<Binding> bindings;
    std::optional<config::Internet> internet;
    std::vector<Withdrawal> withdrawals;
    std::optional<config::PublicKey> settled_key;
    std::optional<NetworkSettings> network;  // Those that have been rolled out to it.
    std::optional<BootOrder> boot;

    bool is_edge() const { return machine.empty(); }
    Json to_json() const;
    bool operator==(const Spec&) const = default;
  };

  struct Status {
    Ready ready;
    int64_t applied_generation = 0;
    std::map<std::string, bool> uplinks;           // Whether each one's BGP session is up.
    std::map<std::string, std::string> shortages;  // By host port, if it is refusing new flows.
    std::vector<config::PublicKey> public_keys;    // Oldest first.
    std::map<std::string, std::string>
        keys_in_force;  // A keys_digest(), by an encrypted VPC's UID.
    Probes answers;
    std::string run;        // Changes whenever its data plane starts.
    std::string enrolment;  // The id of the token that its bundle came with.
    std::map<std::string, std::string> port_vpcs;
    config::Tuning tuning;
    BootReport boot;
    std::set<std::string> flapping;  // Uplinks.
    std::optional<config::Upgrade> upgrade;
    bool ahead = false;     // It keeps a config that is newer than what it is told.
    std::string roll_call;  // The `recovery` that all this was observed after.
    int config_level = 1;
    std::string lost_state;
    std::map<std::string, std::string> nat_holders;  // A nat_digest(), by the address.
    std::map<std::string, std::string> nat_demand;   // By host port.
    std::vector<PublicAddress> public_addresses;     // Only while it is ahead.

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;
  Probes probes;
  std::string rotation;
  std::string upgrade;  // The id of one that is asked for.
  std::string
      recovery;  // The UID of one that is under way; after `revert_prefix`, if it may go on.

  static Dpu read(const Field& object);
  static std::string annotation_for(const Probes& probes);

  // An acknowledgement of an older generation does not count, and nor does one from the future.
  bool has_applied(int64_t generation) const {
    return !status.ahead && status.applied_generation >= generation &&
           status.applied_generation <= meta.generation;
  }
  bool is_told_to_revert() const { return recovery.starts_with(revert_prefix); }
};

// What a DPU confirms about its peers' keys. Only while encryption is being turned on or off does
// it cover them all; otherwise just those in rotation, so that a new member unsettles no one.
std::string keys_digest(config::EncryptionMode mode, const std::vector<config::Member>& members);

// What a DPU confirms about the holders of one NAT address.
std::string nat_digest(const std::vector<config::NatHolder>& holders);

// A large VPC's members are spread over shards, so that a change rewrites one small object.
// Shard 0 exists whenever any does, and lists the others. A Zone's public VNI has shards too, for
// its edges, and each NAT address has a single one, for its holders.
struct Membership {
  static constexpr Kind kind{version, "Membership", "memberships", false};
  using Status = ReadyStatus;

  struct Spec {
    Name vpc;  // Empty unless it is a VPC's.
    std::vector<unsigned> other_shards;
    std::vector<config::Member> members;
    std::vector<config::NatHolder> nat_holders;

    Json to_json() const;
    bool operator==(const Spec&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static Membership read(const Field& object);
  static std::string name_of(const std::string& group, unsigned shard) {
    return fmt::format("{}-{}", group, shard);
  }
  static std::string vpc_group(const std::string& uid) { return "vpc-" + uid; }
  static std::string internet_group(const std::string& zone) { return "internet-" + zone; }
  static std::string nat_group(const std::string& zone, Ip4 address) {
    return fmt::format("nat-{}-{}", zone, address);
  }

  // Those that a DPU needs; or, with `releasing_too`, may still be reading.
  static std::vector<std::string> groups_of(const Dpu::Spec& dpu, bool releasing_too);
};

}  // namespace nimbus::api
