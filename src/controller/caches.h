// The controller's live copy of the management cluster.
#pragma once

#include "api/problems.h"
#include "api/recovery.h"
#include "controller/access.h"
#include "controller/quotas.h"
#include "kube/cache.h"
#include "kube/certificate_request.h"
#include "kube/secret.h"

namespace nimbus::controller {

struct Caches {
  const kube::Client& client;
  const Doorbell* bell;

  kube::Cache<api::Zone> zones{client, bell};
  kube::Cache<api::Machine> machines{client, bell};
  kube::Cache<api::Dpu> dpus{client, bell};
  kube::Cache<api::Vpc> vpcs{client, bell};
  kube::Cache<api::VpcAttachment> attachments{client, bell};
  // A fleet's heartbeats are too many to act on singly; the periodic pass judges them.
  kube::Cache<kube::Lease> heartbeats{client, nullptr, {.space = api::heartbeat_namespace}};
  kube::Cache<api::FirewallPolicy> policies{client, bell};
  kube::Cache<api::RuleSet> rule_sets{client, bell};
  kube::Cache<api::PublicIp> public_ips{client, bell};
  kube::Cache<api::Trace> traces{client, bell};
  kube::Cache<kube::Namespace> namespaces{client, bell};
  kube::Cache<api::Cluster> clusters{client, bell};
  kube::Cache<api::NodeImage> images{client, bell};
  kube::Cache<api::FirmwareBaseline> baselines{client, bell};

  kube::Cache<api::Membership> memberships{client, bell};
  kube::Cache<OperatorRole> roles{client, bell, {.labels = api::dpu_label}};
  kube::Cache<kube::CertificateRequest> certificate_requests{
      client, bell, {.labels = api::dpu_label}};
  kube::Cache<kube::Secret> secrets{client, bell, {.space = api::system_namespace}};
  kube::Cache<api::Recovery> recoveries{client, bell};
  kube::Cache<kube::ResourceQuota> quotas{client, bell, {.name = quota::object_name}};
  kube::Cache<api::AddressRecord> address_records{client, nullptr};

  // Whether each has been listed, and is still being watched.
  bool are_current() const;
  // What has happened to any of them since the last call.
  struct News {
    bool has_relisted = false;
    bool has_had_setback = false;
  };
  News take_news();
  World world() const;
  std::vector<api::Problem> unreadable() const;
};

}  // namespace nimbus::controller
