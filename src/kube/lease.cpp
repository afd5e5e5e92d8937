#include "kube/lease.h"

#include <unistd.h>

#include <random>

#include "base/json.h"
#include "base/log.h"

namespace nimbus::kube {
namespace {

// A standby can be this late twice: in seeing the last renewal, and in seeing it run out.
constexpr Duration standby_interval = 250ms;

Json held_by(const std::string& holder, Duration duration, const Client& client) {
  return {{"holderIdentity", holder},
          {"leaseDurationSeconds", duration / 1s},
          {"renewTime", micro_timestamp(client.scheduler().wall_time())}};
}

Json held_since(WallTime acquired, const std::string& holder, Duration duration,
                const Client& client) {
  Json spec = held_by(holder, duration, client);
  spec["acquireTime"] = micro_timestamp(acquired);
  return spec;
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
  lease.acquired = parse_timestamp(spec["acquireTime"].text_or_empty()).value_or(lease.renewed);
  return lease;
}

Lease seize_lease(const Client& client, const Name& id, const std::string& holder,
                  Duration duration) {
  const Json spec = held_since(client.scheduler().wall_time(), holder, duration, client);
  return Lease::read(client.apply(Lease::kind, id, {{"spec", spec}}));
}

Heartbeat::Heartbeat(const Client& client, Name lease, Duration lifetime)
    : client_(client), id_(std::move(lease)), lifetime_(lifetime) {
  set_holder(id_.name);
  task_ = client_.scheduler().start([this](const std::stop_token& stop) {
    const Duration interval = lifetime_ / beats_in_a_lifetime;
    Backoff backoff(200ms, interval);
    for (Duration delay{}; client_.scheduler().sleep(stop, delay);) {
      const bool renewed = renew();
      if (renewed) backoff.reset();
      delay = renewed ? interval : backoff.next();
    }
  });
}

void Heartbeat::set_holder(std::string holder) {
  holder_ = std::make_shared<const std::string>(std::move(holder));
}

// A failure is not logged, as the caller's watches have the same trouble.
bool Heartbeat::renew() try {
  const std::scoped_lock lock(mutex_);
  if (!last_ || !continue_from(*last_))
    last_ = seize_lease(client_, id_, *holder_.load(), lifetime_);
  return true;
} catch (const Failure&) {
  return false;
}

bool Heartbeat::continue_from(Lease last) {
  const auto write = [&] {
    const Json spec = held_since(last.acquired, *holder_.load(), lifetime_, client_);
    last_ = Lease::read(client_.set_spec(Lease::kind, last.meta, spec));
    return true;
  };
  try {
    return write();
  } catch (const Failure& refusal) {
    if (refusal.is(ErrorKind::not_found)) return false;
    if (!refusal.is(ErrorKind::conflict)) throw;
  }
  // An empty patch reads it, with no further right. A newer one is ours, whose reply was lost.
  const Lease stored = Lease::read(client_.merge(Lease::kind, id_, Json::object()));
  if (stored.renewed < last.renewed) {
    has_seen_rollback_ = true;
    return false;
  }
  last = stored;
  return write();
}

Election::Election(const Client& client, Name lease, Duration duration)
    : client_(client), id_(std::move(lease)), duration_(duration), identity_(unique_identity()) {
  task_ = client_.scheduler().start([this](const std::stop_token& stop) {
    bool failing = false;
    do {
      try {
        contend(client_.scheduler().now());
        failing = false;
      } catch (const Failure& problem) {
        if (!std::exchange(failing, true))
          log::warning("cannot hold the Lease {}: {}", id_.text(), problem.what());
      }
    } while (client_.scheduler().sleep(
        stop, leading(client_.scheduler().now()) ? duration_ / 5 : standby_interval));
  });
}

Election::~Election() {
  task_ = {};
  if (!leading(client_.scheduler().now())) return;
  try {
    client_.set_spec(Lease::kind, last_seen_, held_by("", duration_, client_));
  } catch (const std::exception& problem) {
    log::write(log::Level::warning, problem.what());
  }
}

void Election::contend(Instant now) {
  // One request in place of two, for when the server is slow.
  if (leading(now)) {
    try {
      last_seen_ = Meta::read(
          client_.set_spec(Lease::kind, last_seen_, held_by(identity_, duration_, client_)));
      leads_until_ = now + duration_ * 2 / 3;
      return;
    } catch (const Failure& refusal) {
      if (!is_a_lost_race(refusal)) throw;
    }
  }
  const auto found = client_.get(Lease::kind, id_);
  const Json claim = held_by(identity_, duration_, client_);
  bool renewing = false;
  if (found) {
    const Lease lease = Lease::read(*found);
    if (lease.meta.version != std::exchange(last_seen_, lease.meta).version)
      last_change_ = client_.scheduler().now();
    renewing = lease.holder == identity_;
    if (!renewing && !lease.holder.empty() && now < last_change_ + lease.duration) {
      // A restored backup could name us as the holder again, while the rival still leads.
      if (leads_until_.exchange(Instant()) != Instant()) identity_ = unique_identity();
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
