// Stores the RuleSets that policies need, and deletes those that nothing needs any more. Tenants
// with the same rules share one, so the loop that deletes them has one key.
#include "controller/loops/loops.h"
#include "controller/networks/firewalls.h"

namespace nimbus::controller {
namespace {

class RuleSetsLoop final : public Loop {
 public:
  explicit RuleSetsLoop(Loops& loops)
      : Loop(loops.writer, "rule-sets", &Caches::are_trusted<api::FirewallPolicy, api::RuleSet>),
        loops_(loops) {}

  void notice(const Snapshot& before, const Snapshot& after) override {
    if (!after.world.rule_sets.is_copy_of(before.world.rule_sets) ||
        !after.world.policies.is_copy_of(before.world.policies) ||
        !after.world.dpus.is_copy_of(before.world.dpus))
      add("", 1s);
  }

 private:
  void reconcile(Pass& pass) override {
    const World world = pass.snapshot()->world;
    auto wanted = plan_rule_sets(world);
    for (const api::Dpu* dpu : world.with_unconfirmed(world.dpus))
      for (const api::Binding& binding : dpu->spec.bindings)
        if (!binding.releasing)
          for (const std::string& name : binding.interface().policies) wanted.try_emplace(name);
    std::set<std::string>& spared = loops_.rule_sets_to_spare;
    spared.clear();
    for (const std::set<std::string>& names : loops_.rule_sets_in_use)
      spared.insert(names.begin(), names.end());

    Batch batch(pass);
    for (const api::RuleSet& set : world.rule_sets) {
      if (wanted.contains(set.meta.id.name)) {
        batch.store_status(set, {is_ready("Published", "DPUs that are told its name may read it")});
        continue;
      }
      pass.repeat_every(1s);
      batch.add({api::RuleSet::kind, set.meta.id, "deletion", [&spared, &pass, meta = set.meta] {
                   if (spared.contains(meta.id.name)) return;
                   pass.writer.client.remove(api::RuleSet::kind, meta);
                   pass.writer.caches.note_removal<api::RuleSet>(meta);
                 }});
    }
    batch.flush();
  }

  Loops& loops_;
};

}  // namespace

std::unique_ptr<Loop> make_rule_sets_loop(Loops& loops) {
  return std::make_unique<RuleSetsLoop>(loops);
}

std::shared_ptr<const void> store_rule_sets(Loops& loops, Pass& pass, const World& world) {
  const auto wanted = plan_rule_sets(world);
  auto& in_use = loops.rule_sets_in_use;
  const auto names = in_use.emplace(in_use.end());
  std::shared_ptr<const void> hold(nullptr, [&in_use, names](const void*) { in_use.erase(names); });
  for (const auto& [name, rules] : wanted) names->insert(name);
  loops.rule_sets_to_spare.insert(names->begin(), names->end());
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

}  // namespace nimbus::controller
