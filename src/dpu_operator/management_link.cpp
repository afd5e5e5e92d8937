#include "dpu_operator/management_link.h"

#include <set>

namespace nimbus::dpu_operator {

ManagementLink::ManagementLink(const kube::Client& client, const std::string& dpu,
                               Duration heartbeat_lifetime, const Notifier& notifier)
    : client_(client),
      notifier_(notifier),
      dpu_(dpu),
      own_(client, notifier.as_callback(), {.name = dpu}),
      heartbeat_(client, {api::heartbeat_namespace, dpu}, heartbeat_lifetime) {}

std::optional<ManagementSnapshot> ManagementLink::read() {
  const auto own = own_.snapshot();
  const api::Dpu* dpu = own.find(dpu_);
  if (dpu == nullptr) return std::nullopt;
  ManagementSnapshot snapshot{*dpu};
  snapshot.groups = watch_groups(*dpu, snapshot.unreadable);
  if (const auto& error = dpu->meta.read_error; error && !error->is_only_in_status)
    snapshot.unreadable = "its DPU object cannot be read: " + error->message;
  const auto is_troubled = [](const auto& item) { return !item.second.trouble().empty(); };
  snapshot.awaits_groups = !snapshot.groups && std::ranges::none_of(memberships_, is_troubled);

  // What a new list says is not acted on until a heartbeat has shown whether it is from a backup.
  const bool is_connected = own_.trouble().empty();
  may_be_restored_ |= own_.take_relisting();
  for (auto& [name, cache] : memberships_) may_be_restored_ |= cache.take_relisting();
  if (may_be_restored_ && is_connected) may_be_restored_ = !heartbeat_.renew();
  snapshot.is_current = is_connected && !may_be_restored_;
  snapshot.has_seen_rollback = heartbeat_.take_rollback();
  snapshot.has_seen_rollback |= own_.take_rollback();
  for (auto& [name, cache] : memberships_) snapshot.has_seen_rollback |= cache.take_rollback();
  return snapshot;
}

std::optional<Groups> ManagementLink::watch_groups(const api::Dpu& dpu, std::string& unreadable) {
  Groups groups;
  std::set<std::string> needed;
  bool complete = true;
  for (const std::string& group : api::Membership::groups_of(dpu.spec, false)) {
    std::vector<unsigned> shards{0};
    for (size_t i = 0; i < shards.size(); ++i) {
      const std::string name = api::Membership::name_of(group, shards[i]);
      needed.insert(name);
      const auto& cache =
          memberships_
              .try_emplace(name, client_, notifier_.as_callback(), kube::Selection{.name = name})
              .first->second;
      complete &= cache.synced() && cache.trouble().empty();
      // Taken as empty, an address set that has yet to be stored would change what its rule does.
      if (i == 0 && group.starts_with(api::Membership::address_set_group("")))
        complete &= cache.snapshot().size() > 0;
      for (const api::Membership& shard : cache.snapshot()) {
        if (const auto& error = shard.meta.read_error; error && !error->is_only_in_status)
          unreadable = fmt::format("Membership {} cannot be read: {}", name, error->message);
        std::ranges::copy(shard.spec.members, std::back_inserter(groups[group].members));
        std::ranges::copy(shard.spec.nat_holders, std::back_inserter(groups[group].nat_holders));
        if (i == 0) std::ranges::copy(shard.spec.other_shards, std::back_inserter(shards));
      }
    }
  }
  std::erase_if(memberships_, [&](const auto& item) { return !needed.contains(item.first); });
  return complete ? std::optional(std::move(groups)) : std::nullopt;
}

}  // namespace nimbus::dpu_operator
