#include "dataplane/control/capture.h"

#include "base/json.h"
#include "net/hex.h"

namespace nimbus::dataplane {
namespace {

constexpr Duration timeout = 5s;
constexpr size_t max_bytes = size_t{8} << 20;
constexpr size_t max_frames = 16'384;

Json frame_report(const CapturedFrame& frame, const PortIds& ports) {
  constexpr std::array events{"received", "sent", "dropped"};
  Json report{{"port", ports.name(frame.port)},
              {"event", events.at(static_cast<size_t>(frame.event))},
              {"microseconds", frame.time.time_since_epoch() / 1us},
              {"frame", Hex::of(frame.bytes)}};
  if (frame.event == CapturedFrame::Event::dropped) report["reason"] = name(frame.reason);
  return report;
}

}  // namespace

Tap::Filter Capture::read_filter(const Field& request) const {
  const Field drop = request["drop"];
  if (!request["port"] && !drop) fail("name a port, a drop reason or both");
  const uint32_t ports = request["port"] ? 1U << index(ports_.read(request["port"])) : ~0U;
  if (!drop && ports_.is_vlan(ports_.read(request["port"])))
    request["port"].refuse("is a VLAN; capture the port that it is on, which shows the tags");
  if (!drop) return {.traffic_of = ports};
  const bool is_any = drop.text() == "any";
  return {.drops_on = ports,
          .reasons = is_any ? ~uint64_t{0} : uint64_t{1} << drop.one_of<size_t>(drop_names)};
}

Json Capture::answer(const Field& request, Instant now) {
  advance(now);
  if (!request["id"]) {
    const Tap::Filter filter = read_filter(request);
    if (session_) fail("another capture is running");
    // From the clock, so that one from before a restart is not taken for this.
    session_ = {.id = static_cast<uint64_t>(now.time_since_epoch() / 1us)};
    tap_.set_filter(filter);
  } else if (!session_ || session_->id != request["id"].as<uint64_t>()) {
    fail("that capture has ended");
  }
  const Session taken = std::exchange(*session_, {session_->id, now + timeout});
  if (request["stop"].value_or(false)) stop();
  const auto report = [&](const CapturedFrame& frame) { return frame_report(frame, ports_); };
  return {{"id", taken.id}, {"frames", json_list(taken.frames, report)}, {"missed", taken.missed}};
}

void Capture::advance(Instant now) {
  const uint64_t missed = tap_.take_missed();
  for (unsigned taken = 0; taken < Tap::slots; ++taken) {
    auto frame = tap_.take();
    if (!frame) break;
    if (!session_) continue;
    session_->bytes += frame->bytes.size();
    if (session_->bytes > max_bytes || session_->frames.size() == max_frames)
      ++session_->missed;
    else
      session_->frames.push_back(std::move(*frame));
  }
  if (!session_) return;
  session_->missed += missed;
  if (now > session_->deadline) stop();
}

void Capture::stop() {
  tap_.set_filter({});
  session_.reset();
}

}  // namespace nimbus::dataplane
