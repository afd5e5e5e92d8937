#include "dataplane/control/speaker_link.h"

#include "base/json.h"
#include "base/log.h"

namespace nimbus::dataplane {

// Returns whether there is news.
bool SpeakerLink::receive(Instant now) {
  Stream& speaker = link_.server();
  try {
    if (const auto line = speaker.receive_last_line()) {
      routes_.take(config::speaker::read_reports(Field::parse_json(*line)));
      return has_report_ = true;
    }
  } catch (const Failure& problem) {
    log::warning("cannot read what the BGP speaker reports: {}", problem.what());
    speaker = {};
  }
  if (speaker || !std::exchange(has_report_, false)) return false;
  routes_.lose_speaker(now);
  return true;
}

bool SpeakerLink::advance(Router& router, Instant now) {
  const Tables& tables = *router.tables();
  const bool has_news = receive(now);
  const bool are_tables_new = std::exchange(told_serial_, tables.serial) != tables.serial;
  if (are_tables_new)
    has_links_ = std::ranges::any_of(
        tables.attachments, [](const Attachment& one) { return one && one.interface->bgp; });
  if (has_links_ && link_.connect(now)) told_.reset();
  if (link_.server() && (are_tables_new || !told_))
    if (auto links = speaker_links(tables); links != told_)
      link_.server().send(serialise(write_links(told_.emplace(std::move(links)))) + "\n");
  link_.server().send();
  return (has_news || are_tables_new || routes_.has_stale()) &&
         router.set_local_routes(routes_.current(tables, now));
}

bool SpeakerLink::begin(Router& router) {
  bool has_changed = false;
  const auto has_heard = [&] {
    has_changed |= advance(router, Clock::now());
    return has_report_ || !link_.server();
  };
  eventually(has_heard, 200ms, 200us);
  return has_changed;
}

Json SpeakerLink::report_on(const Attachment& attachment, const Router& router) const {
  const config::speaker::Report silent{.state = "Idle", .problem = "there is no BGP speaker"};
  const config::speaker::Report* found = routes_.report_on(attachment);
  const config::speaker::Report& report = found != nullptr ? *found : silent;
  const std::set<Prefix>& accepted = router.accepted_routes(attachment.port);
  const auto claimed_by_others = std::ranges::count_if(
      report.routes, [&](const Prefix& route) { return !accepted.contains(route); });
  return {{"state", report.state},
          {"problem", report.problem},
          {"bfd", report.has_bfd},
          {"routes", accepted.size()},
          {"refused", report.refused + static_cast<size_t>(claimed_by_others)}};
}

}  // namespace nimbus::dataplane
