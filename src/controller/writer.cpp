#include "controller/writer.h"

namespace nimbus::controller {

void Writer::write(const kube::Kind& kind, const Name& id,
                   const std::function<void()>& action) const {
  if (!may_write_()) fail("this controller no longer leads");
  try {
    action();
  } catch (const kube::ApiError& refusal) {
    if (refusal.status >= 500) throw;
    if (!refusal.is_a_lost_race())
      log::warning("cannot write {} {}: {}", kind.name, id.text(), refusal.what());
  }
}

void Writer::record(const kube::Kind& kind, const api::Meta& subject, const Ready& ready) {
  counters_.add("nimbus_controller_transitions_total", "Changes of a Ready condition's reason.",
                {{"kind", std::string(kind.name)}, {"reason", ready.reason}}, 1);
  if (kind.name != api::Trace::kind.name) client_.record_event(kind, subject, ready);
}

// Passing states would bury the events that matter.
bool Writer::deserves_event(const Ready& before, const Ready& after) {
  constexpr std::array<std::string_view, 7> passing{
      "", "Applying", "Published", "Updating", "Deleting", "Detaching", "InProgress"};
  return after.reason != before.reason && std::ranges::count(passing, after.reason) == 0;
}

}  // namespace nimbus::controller
