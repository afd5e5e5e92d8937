// What the platform team declares: Zones, and the Machines in them.
#pragma once

#include "api/group.h"
#include "config/network.h"

namespace nimbus::api {

struct Range {
  uint32_t first = 0;
  uint32_t last = 0;
};

// A VTEP that Nimbus does not run, admitted to one VPC.
struct ForeignVtep {
  Name vpc;
  config::Member member;
};

// A router between the Zone's public VNI and the Internet.
struct Border {
  // For one that is a Nimbus data plane, which then has a DPU object of the border's name.
  struct Edge {
    uint32_t asn = 0;
    config::Interface link;
  };

  std::string name;
  Ip4 vtep;
  std::optional<Edge> edge;
};

struct ZoneInternet {
  Vni vni{};
  unsigned mtu = 1500;
  std::vector<Prefix> public_pool;
  std::vector<Prefix> nat_pool;
  std::vector<Prefix> ipv6_pool;
  size_t nat_ports = 0;  // For each attachment.
  std::vector<Border> borders;

  std::vector<Prefix> pools() const;
};

struct Zone {
  static constexpr Kind kind{version, "Zone", "zones"};
  using Status = ReadyStatus;

  struct Spec {
    Range dpu_asns;
    uint16_t route_target_asn = 0;
    Range vnis;
    Prefix vtep_prefix;
    unsigned mtu = 1500;
    Prefix default_host_prefix;
    unsigned primary_prefix_length = 31;
    uint32_t lease_seconds = 3600;
    std::vector<ForeignVtep> foreign_vteps;
    std::optional<ZoneInternet> internet;
    std::vector<config::Service> service_endpoints;
  };

  Meta meta;
  Spec spec;
  Status status;

  static Zone read(const Field& object);
  std::span<const Border> borders() const {
    return spec.internet ? spec.internet->borders : std::span<const Border>();
  }
};

// People write "LAB-01A"; an object's name must be lower case.
std::string zone_object_name(const std::string& zone);

struct HostInterface {
  std::string name;
  Mac mac;
};

struct MachineDpu {
  std::string name;
  std::vector<HostInterface> interfaces;
};

struct Machine {
  static constexpr Kind kind{version, "Machine", "machines"};

  struct Spec {
    std::string zone;
    std::string instance_type;
    std::string tenant;
    std::vector<MachineDpu> dpus;
  };

  struct Status {
    Ready ready;
    std::string state;

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static Machine read(const Field& object);
};

}  // namespace nimbus::api
