// Objects of Kubernetes' own kinds that Nimbus writes whole, from a manifest.
#pragma once

#include "kube/secret.h"

namespace nimbus::kube {

// Fails for a kind that Nimbus does not write.
const Kind& kind_named(std::string_view name);

// As little of one as shows whether it is still as it was written, and what has come of it.
struct Applied {
  // Of the manifest that it was written from.
  static constexpr const char* digest_annotation = "nimbus.dev/digest";

  Meta meta;
  std::string digest;
  SecretData data;      // Of a Secret.
  std::string address;  // Of a Service's load balancer.

  // Of a workload.
  int ready_replicas = 0;
  bool is_rolled_out = false;  // All its Pods are of its present spec and ready, or have succeeded.
  bool has_failed = false;     // It has missed its deadline, or used up its retries.

  static Applied read(const Field& object);
};

// By kind and name.
using AppliedObjects = std::map<std::pair<std::string, std::string>, Applied>;

}  // namespace nimbus::kube
