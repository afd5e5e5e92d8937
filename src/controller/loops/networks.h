// The loop that turns VPCs, attachments, policies and PublicIPs into DPU objects and Memberships.
// Its key is a tenant.
#pragma once

#include "controller/loops/memberships.h"
#include "controller/loops/rule_sets.h"
#include "controller/runtime/token_bucket.h"

namespace nimbus::controller {

class NetworksLoop {
 public:
  NetworksLoop(Writer& writer, const std::function<bool()>& is_trusted, RuleSetsLoop& rule_sets);

  void notice(const Snapshot& before, const Snapshot& after);

  Loop loop;

 private:
  // What is remembered of a tenant from one pass to the next.
  struct Memory {
    NewcomerPace newcomers;
    bool has_published = false;  // Whether the Zones' Memberships have its stored Bindings.
    std::set<std::string> awaited_nat_addresses;
    TokenBucket edits;
    Instant busy_until;
  };

  void count_edits(const World& before, const World& after);
  void wake_newcomers(const Change<api::Dpu>& change);
  bool is_busy(const std::string& tenant) const;

  void reconcile(Pass& pass);
  Refusals store_dpus(Pass& pass, const Objects<api::FirewallPolicy>& policies);
  void record_dpu_events(Pass& pass);
  void plan_next_pass(Pass& pass);

  Scheduler& scheduler_;
  RuleSetsLoop& rule_sets_;
  bool has_begun_ = false;
  std::map<std::string, Memory> tenants_;
  std::map<std::string, Ready> dpu_readiness_;  // By UID.
};

}  // namespace nimbus::controller
