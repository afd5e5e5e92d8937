// As much of a Service as a load balancer needs.
#pragma once

#include "kube/condition.h"

namespace nimbus::kube {

// Of a Service or an EndpointSlice. Their ports are paired by name and protocol.
struct Port {
  std::string name;
  std::string protocol = "TCP";
  int number = 0;

  static Port read(const Field& field);
};

// An entry of status.loadBalancer.ingress.
struct Ingress {
  struct PortStatus {
    std::string protocol;
    int number = 0;
    std::string error;

    bool operator==(const PortStatus&) const = default;
  };

  std::string address;
  std::vector<PortStatus> ports;
  std::string mode = "VIP";  // Packets reach a Node with this address as their destination.

  static Ingress read(const Field& field);
  Json to_json() const;
  bool operator==(const Ingress&) const = default;
};

struct Service {
  static constexpr Kind kind{"v1", "Service", "services"};

  Meta meta;
  Labels annotations;
  bool wants_load_balancer = false;  // Of whoever is the default.
  bool is_local = false;             // A Node sends its traffic only to Pods of its own.
  bool has_client_affinity = false;
  bool has_external_ips = false;
  bool may_have_one_family = false;  // It only prefers to have both.
  std::vector<std::string> families;
  std::vector<Port> ports;
  std::vector<std::string> source_ranges;
  std::string asked_address;
  std::vector<Ingress> ingress;
  Conditions conditions;

  static Service read(const Field& object);
};

}  // namespace nimbus::kube
