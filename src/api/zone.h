// An availability zone, as the platform team declares it.
#pragma once

#include "api/profile.h"
#include "base/time.h"
#include "config/network.h"
#include "kube/scheduling.h"

namespace nimbus::api {

struct Range {
  uint32_t first = 0;
  uint32_t last = 0;
};

// A VTEP that Nimbus does not run, admitted to one VPC.
struct ForeignVtep {
  Name vpc;
  config::Member member;

  std::string key() const { return vpc.text() + "/" + member.vtep.text(); }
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
  Duration rest = 1h;    // Before what one tenant has given up goes to another.
  std::vector<Border> borders;

  std::vector<Prefix> pools() const;
};

struct InstanceType {
  std::map<std::string, std::string> dpu_settings;
  kube::Resources resources;  // What Pods can have of one.
  std::string architecture = "amd64";
  kube::Labels labels;  // For its Nodes.
  bool is_diskless = false;

  // Those of `resources` that a device plugin offers, some time after its Node is Ready.
  kube::Resources devices() const;
};

// What is done about a Node that has a True condition.
struct HealthRule {
  // From the least to the most.
  enum class Response : uint8_t { ignore, cordon, reboot, reboot_now, triage, triage_now };

  std::string condition;
  Response response{};
};

struct Timers {
  Duration check = 1min;
  Duration proof = 1min;
  Duration seatrial = 1h;
  Duration grace = 5min;

  // Deadlines.
  Duration bmc = 10min;
  Duration flash = 1h;
  Duration boot = 20min;
  Duration test = 25h;
  Duration certify = 168h;
  Duration drain = 5min;
  Duration reboot_drain = 3min;

  // For how long things are remembered.
  Duration triage = 1h;
  Duration repeat = 24h;
};

struct NodeTest {
  std::string name;
  std::string job_spec;  // JSON.
};

struct Lifecycle {
  std::string onboarding_cluster;  // In the system's namespace.
  std::string image;
  bool needs_technician = false;
  bool secure_boot = true;
  std::vector<NodeTest> tests;
  Timers timers;
};

struct Zone {
  static constexpr Kind kind{version, "Zone", "zones"};

  struct Status : RolloutStatus {
    // By a ForeignVtep's key, the UID of the Namespace that it was first seen to name.
    std::map<std::string, std::string> foreign_vtep_tenants;

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  struct Spec {
    Range dpu_asns;
    uint16_t route_target_asn = 0;
    Range vnis;
    Prefix vtep_prefix;
    Prefix default_host_prefix;
    unsigned primary_prefix_length = 31;
    std::vector<ForeignVtep> foreign_vteps;
    std::optional<ZoneInternet> internet;
    std::vector<config::Service> service_endpoints;
    std::vector<Ip> resolvers;  // For VPCs that name none.
    NetworkSettings network;
    RolloutPolicy rollout;
    std::string region;
    std::map<std::string, InstanceType> instance_types;
    Lifecycle lifecycle;
    std::vector<HealthRule> health_rules;
    std::string registry_mirror;
  };

  Meta meta;
  Spec spec;
  Status status;

  static Zone read(const Field& object);
  // One that it does not list has no settings, resources or labels.
  const InstanceType& instance_type(const std::string& name) const;
  std::span<const Border> borders() const {
    return spec.internet ? spec.internet->borders : std::span<const Border>();
  }
};

// People write "LAB-01A"; an object's name must be lower case.
std::string zone_object_name(const std::string& zone);

}  // namespace nimbus::api
