// What tenants declare: VPCs, and which Machines are attached to them.
#pragma once

#include "api/group.h"
#include "config/network.h"

namespace nimbus::api {

struct VpcPrefix {
  std::string name;
  Prefix value;
  bool is_routed = true;  // A SERVICE prefix never leaves its cluster.
};

struct HostPrefix {
  enum class Type : uint8_t { primary, routed, attached };
  enum class GatewayPolicy : uint8_t { unspecified, first_ip, last_ip, eui64 };

  std::string name;
  Type type{};
  std::vector<Prefix> prefixes;
  std::optional<unsigned> block_length;
  GatewayPolicy gateway_policy{};
};

struct Vpc {
  static constexpr Kind kind{version, "VPC", "vpcs"};

  struct Spec {
    std::string zone;
    std::vector<VpcPrefix> vpc_prefixes;
    std::vector<HostPrefix> host_prefixes;  // The deprecated `hostPrefix` is read into this too.
    config::Dns dns;
    bool public_access = true;
    bool public_services = true;
    config::EncryptionMode encryption{};
  };

  struct Status {
    Ready ready;
    std::string id;
    std::string state;
    std::string created_at;
    std::string updated_at;
    std::optional<Vni> vni;
    std::optional<Prefix> default_host_prefix;  // The Zone's, as it was when the VPC was made.
    std::vector<std::pair<std::string, std::string>> prefix_states;
    int attachments = 0;
    std::vector<std::string> clusters;
    std::vector<Prefix> public_prefixes;
    config::EncryptionMode encryption{};  // What its DPUs are being told.

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static Vpc read(const Field& object);

  // With the Zone's default where the spec gives none.
  std::vector<HostPrefix> host_prefixes() const;
  std::vector<Prefix> address_space() const;
  const VpcPrefix* prefix(const std::string& name) const;
};

struct VpcAttachment {
  static constexpr Kind kind{version, "VPCAttachment", "vpcattachments"};
  // The labels that it was last given from its Node's pool, in JSON.
  static constexpr const char* pool_labels_annotation = "nimbus.dev/pool-labels";

  struct Spec {
    std::string vpc;
    std::string machine;
    // What a bare-metal host boots, if this is its primary attachment.
    std::string image;
    std::string user_data;
  };

  struct Status {
    Ready ready;
    std::string interface;
    std::optional<bool> primary;
    std::vector<Ip> addresses;
    std::vector<Prefix> routed;
    std::vector<config::Segment> attached;
    std::optional<config::NatBlock> nat;
    std::optional<Ip4> public_address;
    std::vector<config::NatBlock> extra_nat;

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;
  kube::Labels pool_labels;

  static VpcAttachment read(const Field& object);
  Name vpc_id() const { return {meta.id.namespace_name, spec.vpc}; }
};

}  // namespace nimbus::api
