// The controller's live copy of the management cluster.
#pragma once

#include "api/operations.h"
#include "controller/addresses/quotas.h"
#include "controller/runtime/access.h"
#include "kube/cache.h"
#include "kube/certificate_request.h"
#include "kube/secret.h"

namespace nimbus::controller {

struct Caches {
  const kube::Client& client;
  const Notifier* notifier;

  kube::Cache<api::Zone> zones{client, notifier};
  kube::Cache<api::Machine> machines{client, notifier};
  kube::Cache<api::Dpu> dpus{client, notifier};
  kube::Cache<api::Vpc> vpcs{client, notifier};
  kube::Cache<api::VpcAttachment> attachments{client, notifier};
  // A fleet's heartbeats are too many to act on singly; the periodic pass judges them.
  kube::Cache<kube::Lease> heartbeats{
      client, nullptr, {.namespace_name = api::heartbeat_namespace}};
  kube::Cache<api::FirewallPolicy> policies{client, notifier};
  kube::Cache<api::RuleSet> rule_sets{client, notifier};
  kube::Cache<api::PublicIp> public_ips{client, notifier};
  kube::Cache<api::Trace> traces{client, notifier};
  kube::Cache<kube::Namespace> namespaces{client, notifier};
  kube::Cache<api::Cluster> clusters{client, notifier};
  kube::Cache<api::NodeImage> images{client, notifier};
  kube::Cache<api::FirmwareBaseline> baselines{client, notifier};

  kube::Cache<api::Membership> memberships{client, notifier};
  kube::Cache<OperatorRole> roles{client, notifier, {.labels = api::dpu_label}};
  kube::Cache<kube::CertificateRequest> certificate_requests{
      client, notifier, {.labels = api::dpu_label}};
  kube::Cache<kube::Secret> secrets{client, notifier, {.namespace_name = api::system_namespace}};
  kube::Cache<api::Recovery> recoveries{client, notifier};
  kube::Cache<kube::ResourceQuota> quotas{client, notifier, {.name = quota::object_name}};
  kube::Cache<api::AddressRecord> address_records{client, nullptr};

  // Whether each has been listed, and is still being watched.
  bool are_current() const;
  // What has happened to any of them since the last call.
  struct News {
    bool has_relisted = false;
    bool has_seen_rollback = false;
  };
  News take_news();
  World world() const;
  std::vector<api::Problem> unreadable() const;
};

}  // namespace nimbus::controller
