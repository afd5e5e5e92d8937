#include "controller/loops/rule_sets.h"

#include "controller/model/changes.h"
#include "controller/networks/firewalls.h"

namespace nimbus::controller {

RuleSetsLoop::RuleSetsLoop(Writer& writer, const std::function<bool()>& is_trusted)
    : loop(writer, {.name = "rule-sets",
                    .reconcile = [this](Pass& pass) { reconcile(pass); },
                    .has_inputs =
                        [&caches = writer.caches, is_trusted] {
                          return is_trusted() &&
                                 caches.are_current<api::FirewallPolicy, api::RuleSet>();
                        }}) {}

void RuleSetsLoop::notice(const Snapshot& before, const Snapshot& after) {
  if (!after.world.rule_sets.is_copy_of(before.world.rule_sets) ||
      !after.world.policies.is_copy_of(before.world.policies) ||
      !after.world.dpus.is_copy_of(before.world.dpus))
    loop.add("", 1s);
}

std::shared_ptr<const void> RuleSetsLoop::store(Pass& pass, const World& world) {
  const auto wanted = plan_rule_sets(world);
  const auto names = in_use_.emplace(in_use_.end());
  std::shared_ptr<const void> hold(nullptr, [this, names](const void*) { in_use_.erase(names); });
  for (const auto& [name, rules] : wanted) names->insert(name);
  spared_.insert(names->begin(), names->end());
  // The deletion of one may be under way.
  for (const auto& [name, rules] : wanted) pass.writer.await(api::RuleSet::kind, {.name = name});

  store_shared(pass, [&](Batch& batch) {
    const Objects<api::RuleSet> stored = pass.snapshot()->world.rule_sets;
    for (const auto& [name, rules] : wanted)
      if (stored.find(name) == nullptr && batch.is_due(api::RuleSet::kind, {.name = name}, "spec"))
        batch.create<api::RuleSet>({.name = name}, {{"spec", api::write_rule_set_spec(*rules)}});
  });
  return hold;
}

void RuleSetsLoop::reconcile(Pass& pass) {
  const World world = pass.snapshot()->world;
  auto wanted = plan_rule_sets(world);
  for (const api::Dpu* dpu : world.with_unconfirmed(world.dpus))
    for (const api::Binding& binding : dpu->spec.bindings)
      if (!binding.releasing)
        for (const std::string& name : binding.interface().policies) wanted.try_emplace(name);
  spared_.clear();
  for (const std::set<std::string>& names : in_use_) spared_.insert(names.begin(), names.end());

  Batch batch(pass);
  for (const api::RuleSet& set : world.rule_sets) {
    if (wanted.contains(set.meta.id.name)) {
      batch.store_status(set, {is_ready("Published", "DPUs that are told its name may read it")});
      continue;
    }
    pass.repeat_every(1s);
    batch.add({api::RuleSet::kind, set.meta.id, "deletion", [this, &pass, meta = set.meta] {
                 if (spared_.contains(meta.id.name)) return;
                 pass.writer.client.remove(api::RuleSet::kind, meta);
                 pass.writer.caches.note_removal<api::RuleSet>(meta);
               }});
  }
  batch.flush();
}

}  // namespace nimbus::controller
