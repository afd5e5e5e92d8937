#include "controller/runtime/writer.h"

#include <future>

namespace nimbus::controller {
namespace {

// Enough to hide the wait for etcd, and too few to crowd out the DPUs.
constexpr size_t max_writes_at_once = 8;

constexpr Duration max_retry_delay = 10s;
constexpr Duration max_race = 30s;

}  // namespace

bool Writer::Failed::is_lasting() const {
  return is_a_race ? Clock::now() > since + max_race : count > 1;
}

bool Writer::is_due(const kube::Kind& kind, const Name& id, std::string_view part) {
  const auto failed = failures_.find({kind.name, id, part});
  if (failed == failures_.end()) return true;
  failed->second.is_wanted = true;
  return Clock::now() >= failed->second.retry_at;
}

void Writer::queue(Write write) {
  if (is_due(write.kind, write.id, write.part)) queued_.push_back(std::move(write));
}

void Writer::perform(const Write& write) {
  try {
    write.action();
    const std::scoped_lock lock(mutex_);
    failures_.erase({write.kind.name, write.id, write.part});
  } catch (const kube::ApiError& refusal) {
    if (refusal.status >= 500 && write.refresh) write.refresh();
    note_failure(write, refusal.what(), refusal.is_a_lost_race());
  } catch (const BadField& error) {
    note_failure(write, fmt::format("it could not be read back: {}", error.what()), false);
  }
}

void Writer::note_failure(const Write& write, const std::string& message, bool is_a_race) {
  std::unique_lock lock(mutex_);
  const Instant now = Clock::now();
  Failed& failed =
      failures_.try_emplace({write.kind.name, write.id, write.part}, Failed{.since = now})
          .first->second;
  failed.message = fmt::format("its {} cannot be written: {}", write.part,
                               excerpt(message, limits::max_problem_bytes));
  failed.is_a_race = is_a_race;
  if (is_a_race) return;
  failed.retry_at = now + std::min<Duration>(failed.count * 1s, max_retry_delay);
  if (++failed.count != 2) return;
  const Ready event{false, api::Problem::write_failed, failed.message};
  lock.unlock();
  log::warning("{} {}: {}", write.kind.name, write.id.text(), event.message);
  if (!write.uid.empty()) record(write.kind, {write.id, write.uid}, event);
}

void Writer::end_pass() {
  std::erase_if(failures_, [](const auto& item) { return !item.second.is_wanted; });
  for (auto& [key, failed] : failures_) failed.is_wanted = false;
  events_.forget_full(Clock::now());
}

bool Writer::keeps_failing(const kube::Kind& kind, const Name& id, std::string_view part) const {
  const auto failed = failures_.find({kind.name, id, part});
  return failed != failures_.end() && (!failed->second.is_a_race || failed->second.is_lasting());
}

std::vector<api::Problem> Writer::problems() const {
  std::vector<api::Problem> problems;
  for (const auto& [key, failed] : failures_)
    if (const auto& [kind, id, part] = key; failed.is_lasting())
      problems.push_back(
          {std::string(kind), id.text(), api::Problem::write_failed, failed.message});
  return problems;
}

size_t Writer::flush() {
  const std::vector<Write> writes = std::exchange(queued_, {});
  std::atomic<size_t> next;
  const auto work = [&] {
    try {
      for (size_t at = next++; at < writes.size(); at = next++) perform(writes[at]);
    } catch (...) {
      next = writes.size();
      throw;
    }
  };
  std::vector<std::future<void>> helpers;
  for (size_t n = 1; n < std::min(writes.size(), max_writes_at_once); ++n)
    helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return writes.size();
}

void Writer::remove(const kube::Kind& kind, const api::Meta& seen) {
  queue({kind, seen.id, "deletion", [this, kind, seen] { client_.remove(kind, seen); }});
}

void Writer::record(const kube::Kind& kind, const api::Meta& subject, const Ready& ready) {
  std::unique_lock lock(mutex_);
  counters_.add("nimbus_controller_transitions_total", "Changes of a Ready condition's reason.",
                {{"kind", std::string(kind.name)}, {"reason", ready.reason}}, 1);
  if (kind.name == api::Trace::kind.name) return;
  if (!events_.take(subject.id, Clock::now()))
    return counters_.add("nimbus_controller_events_dropped_total",
                         "Events that were not written, as there were too many.",
                         {{"tenant", subject.id.namespace_name}}, 1);
  lock.unlock();
  client_.record_event(kind, subject, ready);
}

// Passing states would bury the events that matter.
bool Writer::deserves_event(const Ready& before, const Ready& after) {
  constexpr std::array<std::string_view, 7> passing{
      "", "Applying", "Published", "Updating", "Deleting", "Detaching", "InProgress"};
  return after.reason != before.reason && std::ranges::count(passing, after.reason) == 0;
}

}  // namespace nimbus::controller
