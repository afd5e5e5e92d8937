// The keys of a hosted Cluster. They are made once, and kept in one Secret.
#pragma once

#include "api/cluster.h"
#include "base/x509.h"
#include "kube/secret.h"

namespace nimbus::api {

struct HostedKeys {
  x509::Identity authority;
  x509::Identity etcd_authority;
  x509::Identity front_proxy_authority;  // By which an aggregated API knows the API server.
  std::string service_account_key;
  std::string encryption_key;  // Of Secrets in etcd, in Base64.
  std::string archive_token;

  static HostedKeys make(WallTime now);
  static HostedKeys from(const kube::SecretData& data);
  kube::SecretData data() const;

  static Name id_for(const Cluster& cluster) {
    return {hosting_namespace, cluster.status.control_plane.name + "-keys"};
  }
};

// From a little before `now`, as clocks differ.
inline x509::Validity valid_for(Duration lifetime, WallTime now) {
  return {now - 5min, now + lifetime};
}

}  // namespace nimbus::api
