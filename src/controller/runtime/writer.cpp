#include "controller/runtime/writer.h"

namespace nimbus::controller {
namespace {

constexpr Duration max_retry_delay = 10s;
constexpr Duration max_race = 30s;
// Twice the API server's default --request-timeout.
constexpr Duration max_time_in_doubt = 2min;

}  // namespace

bool FailedWrites::is_due(const kube::Kind& kind, const Name& id, std::string_view part,
                          Instant now) {
  const auto failed = failures_.find({kind.name, id, part});
  if (failed == failures_.end()) return true;
  failed->second.is_wanted = true;
  return failed->second.is_a_race || now >= failed->second.retry_at;
}

bool FailedWrites::keeps_failing(const kube::Kind& kind, const Name& id,
                                 std::string_view part) const {
  const auto failed = failures_.find({kind.name, id, part});
  return failed != failures_.end() && (!failed->second.is_a_race || failed->second.is_lasting);
}

bool FailedWrites::has_any_of(const kube::Kind& kind) const {
  return std::ranges::any_of(failures_, [&](const auto& item) {
    return std::get<0>(item.first) == kind.name && item.second.is_wanted;
  });
}

void FailedWrites::add_problems(std::vector<api::Problem>& problems) const {
  for (const auto& [key, failed] : failures_)
    if (const auto& [kind, id, part] = key; failed.is_lasting)
      problems.push_back(
          {std::string(kind), id.text(), api::Problem::write_failed, failed.message});
}

void FailedWrites::begin_pass() {
  for (; !unread_.empty(); unread_.pop_back()) unread_.back()();
}

Instant FailedWrites::end_pass() {
  std::erase_if(failures_, [](const auto& item) { return !item.second.is_wanted; });
  Instant next = Instant::max();
  for (auto& [key, failed] : failures_) {
    failed.is_wanted = false;
    next = std::min(next, failed.retry_at);
  }
  return next;
}

void Writer::await(const kube::Kind& kind, const Name& id) {
  while (under_way_.contains({kind.name, id})) has_ended_.wait();
}

bool Writer::perform(const Write& write, FailedWrites& failures) {
  await(write.kind, write.id);
  if (write.is_outdated && write.is_outdated()) return false;
  const auto entry = under_way_.emplace(write.kind.name, write.id).first;
  const std::shared_ptr<void> on_exit(nullptr, [&](void*) {
    under_way_.erase(entry);
    has_ended_.notify_all();
  });
  send(write, failures);
  return true;
}

void Writer::send(const Write& write, FailedWrites& failures) try {
  write.send();
  failures.failures_.erase({write.kind.name, write.id, write.part});
} catch (const Failure& failure) {
  if (failure.is(ErrorKind::other)) throw;
  const bool may_yet_be_stored = failure.is(ErrorKind::unanswered, ErrorKind::unavailable);
  if (may_yet_be_stored && write.reservation)
    in_doubt_.emplace(fibers.now() + max_time_in_doubt, write);
  if (write.refresh && (may_yet_be_stored || failure.is(ErrorKind::server_error))) {
    try {
      write.refresh();
    } catch (const Failure&) {
      failures.unread_.push_back(write.refresh);
      throw;
    }
  }
  note_failure(write, failure, failures);
}

void Writer::note_failure(const Write& write, const Failure& failure, FailedWrites& failures) {
  const Instant now = fibers.now();
  FailedWrites::Failed& failed =
      failures.failures_
          .try_emplace({write.kind.name, write.id, write.part}, FailedWrites::Failed{.since = now})
          .first->second;
  failed.message =
      fmt::format("its {} cannot be written: {}{}", write.part,
                  failure.is(ErrorKind::bad_field) ? "it could not be read back: " : "",
                  excerpt(failure.what(), limits::max_problem_bytes));
  failed.is_a_race = kube::is_a_lost_race(failure);
  if (failed.is_a_race) {
    failed.retry_at = now + std::clamp<Duration>(now - failed.since, 20ms, 1s);
    failed.is_lasting = now > failed.since + max_race;
    return;
  }
  failed.retry_at = now + std::clamp<Duration>(failed.count * 1s, 200ms, max_retry_delay);
  failed.is_lasting = ++failed.count > 1;
  if (failed.count != 2) return;
  const Ready event{false, api::Problem::write_failed, failed.message};
  log::warning("{} {}: {}", write.kind.name, write.id.text(), event.message);
  if (!write.uid.empty()) record(write.kind, {write.id, write.uid}, event);
}

// The write was conditional, so it cannot be stored once the object has changed.
void Writer::tidy() {
  const Instant now = fibers.now();
  std::erase_if(in_doubt_,
                [&](const auto& item) { return item.first <= now || item.second.is_outdated(); });
}

void Writer::record(const kube::Kind& kind, const api::Meta& subject, const Ready& ready) {
  counters.add("nimbus_controller_transitions_total", "Changes of a Ready condition's reason.",
               {{"kind", std::string(kind.name)}, {"reason", ready.reason}}, 1);
  if (kind.name == api::Trace::kind.name) return;
  if (events_.take(subject.id, fibers.now())) return client.record_event(kind, subject, ready);
  counters.add("nimbus_controller_events_dropped_total",
               "Events that were not written, as there were too many.",
               {{"tenant", subject.id.namespace_name}}, 1);
}

// Passing states would bury the events that matter.
bool Writer::deserves_event(const Ready& before, const Ready& after) {
  constexpr std::array<std::string_view, 7> passing{
      "", "Applying", "Published", "Updating", "Deleting", "Detaching", "InProgress"};
  // A new Machine's DPUs have had no time to report.
  if (before.reason.empty() && after.reason == "DpuSilent") return false;
  return after.reason != before.reason && std::ranges::count(passing, after.reason) == 0;
}

}  // namespace nimbus::controller
