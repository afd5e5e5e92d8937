#include "kube/lease.h"

#include <unistd.h>

#include <random>

#include "base/json.h"
#include "base/log.h"
#include "kube/reflector.h"

namespace nimbus::kube {
namespace {

Json held_by(const std::string& holder, Duration duration) {
  return {{"holderIdentity", holder},
          {"leaseDurationSeconds", duration / 1s},
          {"renewTime", micro_timestamp(WallClock::now())}};
}

std::string unique_identity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}_{:08x}", host.data(), std::random_device()());
}

}  // namespace

Lease Lease::read(const Field& object) {
  const Field spec = object["spec"];
  Lease lease{.meta = Meta::read(object)};
  lease.holder = spec["holderIdentity"].text_or_empty();
  lease.renewed = parse_timestamp(spec["renewTime"].text_or_empty()).value_or(WallTime());
  lease.duration = std::chrono::seconds(spec["leaseDurationSeconds"].value_or(0));
  return lease;
}

void renew_heartbeat(const Client& client, const Name& id, Duration duration) {
  client.apply(Lease::kind, id, {{"spec", held_by(id.name, duration)}});
}

Election::Election(const Client& client, Name lease, Duration duration)
    : client_(client), id_(std::move(lease)), duration_(duration), identity_(unique_identity()) {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    bool failing = false;
    do {
      try {
        contend(Clock::now());
        failing = false;
      } catch (const Failure& problem) {
        if (!std::exchange(failing, true))
          log::warning("cannot hold the Lease {}: {}", id_.text(), problem.what());
      }
    } while (pause(stop, duration_ / 5));
  });
}

Election::~Election() {
  thread_ = {};
  if (!leading(Clock::now())) return;
  try {
    client_.set_spec(Lease::kind, last_seen_, held_by("", duration_));
  } catch (const std::exception& problem) {
    log::write(log::Level::warning, problem.what());
  }
}

void Election::contend(Instant now) {
  const auto found = client_.get(Lease::kind, id_);
  const Json claim = held_by(identity_, duration_);
  bool renewing = false;
  if (found) {
    const Lease lease = Lease::read(*found);
    if (lease.meta.version != std::exchange(last_seen_, lease.meta).version)
      last_change_ = Clock::now();
    renewing = lease.holder == identity_;
    if (!renewing && !lease.holder.empty() && now < last_change_ + lease.duration) {
      leads_until_ = Instant();
      return;
    }
    last_seen_ = Meta::read(client_.set_spec(Lease::kind, lease.meta, claim));
  } else {
    last_seen_ = Meta::read(client_.create(Lease::kind, id_, {{"spec", claim}}));
  }
  if (!renewing) {
    ++term_;
    log::info("leading, as {}", identity_);
  }
  leads_until_ = now + duration_ * 2 / 3;
}

}  // namespace nimbus::kube
