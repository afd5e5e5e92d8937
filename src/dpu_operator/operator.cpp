#include "dpu_operator/operator.h"

#include "kube/lease.h"
#include "kube/status.h"

namespace nimbus::dpu_operator {
namespace {

// Undoes a change that someone made over the socket under our own version.
constexpr Duration resend_interval = 30s;

void beat(const kube::Client& client, const Settings& settings, const std::stop_token& stop) {
  const Duration interval = settings.heartbeat_lifetime / 4;
  Backoff backoff(200ms, interval);
  for (Duration delay{}; kube::pause(stop, delay);) {
    try {
      kube::renew_heartbeat(client, {api::heartbeat_namespace, settings.dpu},
                            settings.heartbeat_lifetime);
      backoff.reset();
      delay = interval;
    } catch (const Failure&) {
      delay = backoff.next();  // The watch of our DPU has the same trouble, and logs it.
    }
  }
}

}  // namespace

Operator::Operator(const kube::Client& client, const Settings& settings, const Doorbell& bell)
    : client_(client),
      bell_(bell),
      name_(settings.dpu),
      dataplane_(settings.dataplane_socket),
      own_(client, &bell, {.name = settings.dpu}),
      fabric_(settings.uplinks, bell),
      heartbeat_(
          [&client, settings](const std::stop_token& stop) { beat(client, settings, stop); }) {}

void Operator::reconcile(Instant now) {
  const auto snapshot = own_.snapshot();
  const api::Dpu* dpu = snapshot.find(name_);
  if (dpu == nullptr) return;
  fabric_.want(identity_for(*dpu));
  const auto members = watch_members(*dpu);
  const DataplaneState dataplane =
      converge(members ? std::optional(network_for(*dpu, *members)) : std::nullopt, now);

  // Just after a restart, not knowing about FRR is no reason to say that it is down.
  const FabricState fabric = fabric_.state();
  if (fabric.checked || !fabric.problem.empty()) report(*dpu, status_for(*dpu, dataplane, fabric));
}

// Nothing until every shard is known: a member that is only late must not be cut off.
std::optional<MembersByVpc> Operator::watch_members(const api::Dpu& dpu) {
  MembersByVpc members;
  std::set<std::string> needed;
  bool complete = true;
  for (const api::Binding& binding : dpu.spec.bindings) {
    if (binding.releasing) continue;
    std::vector<unsigned> shards{0};
    for (size_t i = 0; i < shards.size(); ++i) {
      const std::string name = api::Membership::name_of(binding.vpc_uid, shards[i]);
      needed.insert(name);
      const auto& cache =
          memberships_.try_emplace(name, client_, &bell_, kube::Selection{.name = name})
              .first->second;
      complete &= cache.synced();
      for (const api::Membership& shard : cache.snapshot()) {
        std::ranges::copy(shard.spec.members, std::back_inserter(members[binding.vpc_uid]));
        if (i == 0) std::ranges::copy(shard.spec.other_shards, std::back_inserter(shards));
      }
    }
  }
  std::erase_if(memberships_, [&](const auto& item) { return !needed.contains(item.first); });
  return complete ? std::optional(members) : std::nullopt;
}

DataplaneState Operator::converge(const std::optional<config::Network>& wanted, Instant now) {
  DataplaneState state;
  const auto observe = [&] {
    const Field status = dataplane_.status();
    state.version = status["version"].text();
    state.evpn_established = status["evpn"]["established"].value_or(false);
  };
  try {
    observe();
    if (wanted && (state.version != wanted->version || now >= next_resend_)) {
      dataplane_.apply(*wanted);
      next_resend_ = now + resend_interval;
      observe();
    }
  } catch (const config::Refused& refusal) {
    state.refusal = refusal.what();
  } catch (const Failure& problem) {
    state.unreachable = problem.what();
  }
  return state;
}

void Operator::report(const api::Dpu& dpu, const api::Dpu::Status& status) {
  std::string line =
      fmt::format("generation {}: {}", status.applied_generation, status.ready.message);
  try {
    if (const auto stored = kube::update_status(client_, dpu, status)) own_.note_write(*stored);
  } catch (const kube::ApiError& refusal) {
    if (refusal.status != kube::ApiError::conflict) line += fmt::format(" ({})", refusal.what());
  } catch (const Failure&) {
    line += " (not reported, as the API server is out of reach)";
  }
  if (std::exchange(last_report_, line) != line) log::info("{}", line);
}

}  // namespace nimbus::dpu_operator
