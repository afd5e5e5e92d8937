#include "controller/pools/profiles.h"

#include "controller/machines/boot_failures.h"
#include "controller/model/not_found.h"
#include "controller/pools/stages.h"

namespace nimbus::controller {
namespace {

using Updates = api::NodePool::Updates;

constexpr size_t max_inactive_revisions = 5;
constexpr int boot_failures_to_disable = 3;

// "580" is a version of "580.65.06", and "58" is not.
bool is_version_of(const std::string& wanted, const std::string& full) {
  return wanted.empty() || full == wanted || full.starts_with(wanted + ".") ||
         full.starts_with(wanted + "-");
}

bool is_match(const api::NodeImage::Release& release,
              const api::NodePool::ProfileSelector& profile_selector, const Site& site) {
  return !release.kubernetes.empty() &&
         is_version_of(site.cluster.node_version(), release.kubernetes) &&
         (profile_selector.train == "latest" || release.train == profile_selector.train) &&
         is_version_of(profile_selector.kernel, release.kernel) &&
         is_version_of(profile_selector.gpu_driver, release.gpu_driver);
}

api::NodeProfile profile_of(const api::NodeImage& image, WallTime now) {
  api::NodeProfile profile{image.meta.id.name, timestamp(now), {"image " + image.meta.id.name}};
  for (const auto& [part, version] : {std::pair("kernel", image.release.kernel),
                                      {"GPU driver", image.release.gpu_driver},
                                      {"Kubernetes", image.release.kubernetes}})
    if (!version.empty()) profile.summary.push_back(fmt::format("{} {}", part, version));
  return profile;
}

std::string describe_release(const api::NodeImage& image) {
  std::vector<std::string> facts = profile_of(image, {}).summary;
  facts.front() = image.release.train;
  return fmt::format("{} ({})", image.meta.id.name, join(facts));
}

bool has_revision(const Pool& pool, const std::string& id) {
  return pool.site.world.images.find(id) != nullptr &&
         std::ranges::count(pool.status.revisions, id, &api::NodeProfile::id) > 0;
}

void stage(Pool& pool, const std::string& id) {
  api::NodePool::Status& status = pool.status;
  if (!std::exchange(status.profile, id).empty())
    pool.events.push_back(is_ready("CWNodePoolNodeConfigUpdated", "new Nodes boot profile " + id));
  std::erase_if(status.revisions, [&](const api::NodeProfile& one) { return one.id == id; });
  status.revisions.push_back(profile_of(*pool.site.world.images.find(id), pool.site.now));
}

void take_staging_request(Pool& pool, const std::string& newest) {
  const std::string& id = pool.object.staging_request;
  if (id.empty() || id == pool.status.profile) return;
  const bool is_rollback = id != newest && has_revision(pool, id);
  if (id == newest || (is_rollback && pool.spec().updates == Updates::manual)) {
    pool.events.push_back(
        is_ready(is_rollback ? "CWManualRollbackTrigger" : "CWManualUpgradeTrigger", "to " + id));
    return stage(pool, id);
  }
  if (is_rollback)
    pool.staging_refusal = {
        not_ready("CWNodePoolNodeConfigRollbackFailed",
                  "spec.nodeConfigurationUpdateStrategy.type: a rollback to {} needs Manual", id)};
  else if (newest == pool.status.profile)
    pool.staging_refusal = {not_ready("CWNodePoolNoPendingConfiguration",
                                      "{} is no revision, and nothing is pending", id)};
  else
    pool.staging_refusal = {not_ready("CWNodePoolNodeConfigUpdateConflict",
                                      "{} is no revision; {} is pending", id, newest)};
}

void follow_releases(Pool& pool, const api::NodeImage& newest) {
  api::NodePool::Status& status = pool.status;
  const std::string& id = newest.meta.id.name;
  const std::string profile_selector = pool.spec().profile_selector.text();
  const bool was_edited =
      std::exchange(status.profile_selector, profile_selector) != profile_selector;
  const bool is_due = pool.spec().updates == Updates::always ||
                      (was_edited && pool.spec().updates != Updates::manual);
  if (!has_revision(pool, status.profile) || (is_due && id != status.profile))
    stage(pool, id);
  else
    take_staging_request(pool, id);

  if (id == status.profile) return status.pending.reset();
  if (status.pending && status.pending->id == id) return;
  status.pending = profile_of(newest, pool.site.now);
  pool.events.push_back(
      is_ready(was_edited ? "CWNodePoolNodeConfigUpdatePending" : "CWPendingNodeConfig",
               fmt::format("to stage it, annotate the pool with {}={}",
                           api::NodePool::staging_request_annotation, id)));
}

// By the records of the Machines that it failed on, which no tenant can make us forget. Among many
// Nodes, a few that fail to boot say nothing of their profile.
bool keeps_failing(const api::NodeProfile& profile, const Site& site) {
  int failures = 0;
  for (const api::Machine* machine : site.lost)
    if (const api::Loss& loss = machine->status.loss;
        loss.profile == profile.id &&
        site.now < loss.since + site.zone.spec.lifecycle.timers.repeat)
      failures += loss.boot_failures;
  return failures >= std::max(boot_failures_to_disable, profile.active_nodes / 4);
}

void count_revisions(Pool& pool) {
  std::vector<api::NodeProfile>& revisions = pool.status.revisions;
  size_t inactive = 0;
  for (auto place = revisions.rbegin(); place != revisions.rend(); ++place) {
    place->active_nodes = pool.count([&](const Member& member) {
      return member.is_serving() && member.machine->status.boot.image == place->id;
    });
    place->disabled = keeps_failing(*place, pool.site);
    if (place->id == pool.status.profile)
      pool.takes_machines &= !place->disabled;
    else if (place->active_nodes == 0 && ++inactive > max_inactive_revisions)
      place->id.clear();
  }
  std::erase_if(revisions, [](const api::NodeProfile& one) { return one.id.empty(); });
}

void report_failure(Pool& pool, const api::NodeImage& staged) {
  std::vector<const api::Machine*> machines = pool.site.lost;
  for (const Member& member : pool.members) machines.push_back(member.machine);
  for (const api::Machine* machine : machines)
    if (const std::string cause = boot_failure_of(staged, machine->status); !cause.empty())
      return pool.report(profile_boots,
                         not_ready("BootFailed", "profile {} failed on {}: {}", staged.meta.id.name,
                                   machine->meta.id.name, cause),
                         {"CWNodeConfigStagingFailed"});
  pool.status.conditions.erase(profile_boots);
}

}  // namespace

Result<const api::NodeImage*> image_for(const api::NodePool::ProfileSelector& profile_selector,
                                        const Site& site) {
  const bool has_no_selector = profile_selector.kernel.empty() &&
                               profile_selector.gpu_driver.empty() &&
                               profile_selector.train == "stable";
  const std::string& name = profile_selector.name.empty() && has_no_selector
                                ? site.cluster.spec.image
                                : profile_selector.name;
  if (!name.empty()) {
    if (const api::NodeImage* image = site.world.images.find(name);
        image != nullptr && !is_unreadable(image))
      return image;
    return error("spec.image.name: there is no image '{}'; {}", excerpt(name, 63),
                 image_choices(site.world));
  }
  const auto age = [](const api::NodeImage& image) {
    return std::tuple(parse_number<int>(split(image.release.gpu_driver, '.').front()),
                      image.meta.created);
  };
  const api::NodeImage* newest = nullptr;
  for (const api::NodeImage& image : site.world.images)
    if (!is_unreadable(&image) && is_match(image.release, profile_selector, site) &&
        (newest == nullptr || age(image) >= age(*newest)))
      newest = &image;
  if (newest == nullptr && has_no_selector)
    newest = site.world.images.find(site.zone.spec.lifecycle.image);
  if (newest != nullptr) return newest;
  return error("spec.{}: no image has {}; {}",
               profile_selector.gpu_driver.empty() ? "image" : "gpu.version",
               profile_selector.text(), image_choices(site.world, describe_release));
}

void stage_profile(Pool& pool) {
  if (!pool.spec().parse_error.empty()) return;
  if (const auto newest = image_for(pool.spec().profile_selector, pool.site))
    follow_releases(pool, **newest);
  count_revisions(pool);
  const std::string& staged = pool.status.profile;
  if (!has_revision(pool, staged)) return;
  for (Member& member : pool.members) member.disruption.profile = staged;

  report_failure(pool, *pool.site.world.images.find(staged));
  const bool is_required = pool.count([&](const Member& member) {
    return member.is_serving() && member.machine->status.boot.image != staged;
  }) > 0;
  pool.report("NodeReconfigurationRequired",
              is_required ? is_ready("StagedNodeConfig",
                                     "`nimbus reboot --reconfigure` gives a Node " + staged)
                          : not_ready("AllNodesUpToDate", "every Node has {}", staged));
}

// It stops at the first Node that the profile fails on.
void roll_out(Pool& pool) {
  const std::string& staged = pool.status.profile;
  if (pool.spec().updates != Updates::rollout_on_command || staged.empty() ||
      pool.object.rollout != staged || pool.status.conditions.contains(profile_boots))
    return;
  constexpr api::State reconfigure = api::State::reconfigure_and_test;
  std::vector<Member*> outdated;
  for (Member& member : pool.members)
    if (member.state() == api::State::production && member.machine->status.boot.image != staged &&
        member.disruption.pending == api::State::unknown)
      outdated.push_back(&member);
  std::ranges::sort(outdated, {}, [](const Member* member) {
    return std::tuple(!member->is_idle(), member->stored().pending != reconfigure, member->name());
  });
  int room = cordon_limit(pool) - pool.count([](const Member& member) {
    return api::is_rebooting(member.state()) || member.disruption.pending != api::State::unknown;
  });
  for (Member* member : outdated)
    if (room-- > 0) member->disruption.pending = reconfigure;
}

}  // namespace nimbus::controller
