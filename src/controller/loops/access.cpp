// The loop that decides who may act as each DPU's operator: it binds roles, takes them away, and
// approves certificates. Its key is a DPU.
#include "controller/loops/grant_pace.h"
#include "controller/loops/loops.h"
#include "controller/machines/enrolment.h"
#include "controller/model/changes.h"
#include "controller/networks/dpus.h"

namespace nimbus::controller {
namespace {

// No DPU can have these names.
constexpr const char* new_dpus_key = "/new-dpus";
constexpr const char* certificates_key = "/certificates";

void grant(Batch& batch, const kube::Client& client, const OperatorRole* stored,
           const std::string& dpu, const std::string& user, const api::Dpu::Spec& spec) {
  const bool only_rules = stored != nullptr && stored->user == user;
  batch.write<OperatorRole>(
      stored != nullptr ? stored->meta : api::Meta{.id = {.name = api::operator_user(dpu)}},
      "rules", [&client, dpu, user, only_rules, groups = api::Membership::groups_of(spec, true)] {
        return grant_access(client, dpu, user, groups, only_rules);
      });
}

void revoke(Batch& batch, Writer& writer, const OperatorRole& role, const std::string& dpu) {
  batch.add({OperatorRole::kind, role.meta.id, "deletion", [&writer, dpu, meta = role.meta] {
               revoke_access(writer.client, dpu);
               writer.caches.note_removal<OperatorRole>(meta);
             }});
}

bool is_config_on_its_way(const World& world) {
  for (const api::VpcAttachment& attachment : world.attachments)
    if (attachment.status.ready.reason.empty() && !is_unreadable(&attachment)) return true;
  return !world.unconfirmed->all<api::Dpu>().empty();
}

void store_approvals(Pass& pass) {
  using kube::CertificateRequest;
  const World world = pass.snapshot()->world;
  Batch batch(pass);
  for (const auto& [id, refusal] : plan_approvals(world)) {
    const Json verdict{{"type", refusal.empty() ? "Approved" : "Denied"},
                       {"status", "True"},
                       {"reason", "Nimbus"},
                       {"message", refusal}};
    const api::Meta& meta = world.certificate_requests.find(id)->meta;
    batch.write<CertificateRequest>(meta, "approval", [&pass, &meta, verdict] {
      return pass.writer.client.set_condition(CertificateRequest::kind, meta.id, verdict,
                                              "approval");
    });
  }
  batch.flush();
}

class AccessLoop final : public Loop {
 public:
  explicit AccessLoop(Loops& loops)
      : Loop(loops.writer, "access", &Caches::are_trusted<OperatorRole, kube::CertificateRequest>) {
  }

  void notice(const Snapshot& before, const Snapshot& after) override {
    bool has_config_changed = false;
    for (const auto& change : changes_in(before.world.dpus, after.world.dpus)) {
      if (!change.is_of_spec()) continue;
      has_config_changed = true;
      add(change.id().name);
    }
    if (has_config_changed) pace_.note_change_of_config(fibers_.now());
    for (const auto& change : changes_in(before.world.machines, after.world.machines))
      for (const api::MachineDpu& dpu : change.latest().spec.dpus) add(dpu.name);
    for (const auto& change : changes_in(before.roles, after.roles)) add(change.latest().dpu);
    if (!after.world.certificate_requests.is_copy_of(before.world.certificate_requests))
      add(certificates_key);
  }

 private:
  void reconcile(Pass& pass) override {
    if (pass.key == new_dpus_key) return admit_new_dpus(pass);
    if (pass.key == certificates_key) return store_approvals(pass);
    reconcile_dpu(pass);
  }

  void reconcile_dpu(Pass& pass) {
    const auto snapshot = pass.snapshot();
    const World& world = snapshot->world;
    const api::Dpu* dpu = world.dpus.find(pass.key);
    const OperatorRole* role = snapshot->roles.find(api::operator_user(pass.key));
    const auto user = dpu != nullptr ? user_of(pass.key, dpu->spec, world) : std::nullopt;
    new_dpus_.erase(pass.key);
    Batch batch(pass);
    if (user && role == nullptr) {
      new_dpus_.insert(pass.key);
      add(new_dpus_key, GrantPace::quiet_period);
    } else if (user && role->user != *user) {
      grant(batch, pass.writer.client, role, pass.key, *user, dpu->spec);
    } else if (dpu == nullptr && role != nullptr) {
      // One whose object has only been deleted by hand is about to get it back.
      if (!is_dpu_wanted(pass.key, world)) revoke(batch, pass.writer, *role, pass.key);
      pass.repeat_every(1s);
    }
    batch.flush();
  }

  void admit_new_dpus(Pass& pass) {
    const auto snapshot = pass.snapshot();
    const World& world = snapshot->world;
    const Instant now = fibers_.now();
    if (is_config_on_its_way(world)) pace_.note_change_of_config(now);
    Batch batch(pass);
    for (const std::string& name : pace_.admit(new_dpus_, now)) {
      const api::Dpu* dpu = world.dpus.find(name);
      const auto user = dpu != nullptr ? user_of(name, dpu->spec, world) : std::nullopt;
      if (user && snapshot->roles.find(api::operator_user(name)) == nullptr)
        grant(batch, pass.writer.client, nullptr, name, *user, dpu->spec);
    }
    if (!new_dpus_.empty())
      pass.repeat_at(pace_.awaits_quiet_period() || batch.empty() ? now + GrantPace::quiet_period
                                                                  : now);
    batch.flush();
  }

  GrantPace pace_;
  std::set<std::string> new_dpus_;  // Those that have no role yet.
};

}  // namespace

std::unique_ptr<Loop> make_access_loop(Loops& loops) { return std::make_unique<AccessLoop>(loops); }

// What a role opens must change just before its DPU does, so this is a step of the networks loop.
void store_operator_rules(Pass& pass, const DpuPlan& plan) {
  store_shared(pass, [&](Batch& batch) {
    const Objects<OperatorRole> roles = pass.snapshot()->roles;
    for (const auto& [dpu, spec] : plan.specs)
      if (const OperatorRole* role = roles.find(api::operator_user(dpu));
          role != nullptr && (role->dpu != dpu || !role->opens_groups_of(spec)))
        grant(batch, pass.writer.client, role, dpu, role->user, spec);
    for (const std::string& dpu : plan.removed)
      if (const OperatorRole* role = roles.find(api::operator_user(dpu)))
        revoke(batch, pass.writer, *role, dpu);
  });
}

}  // namespace nimbus::controller
