// Bounds the Events that the controller writes, as they share etcd with everything else. Each
// Namespace has a token bucket, and so has each object that is in none.
#pragma once

#include "base/time.h"
#include "kube/object.h"

namespace nimbus::controller {

class EventBudget {
 public:
  static constexpr int burst = 1000;
  static constexpr Duration interval = 1s;  // In which a bucket gains one token.

  // Whether an Event about `subject` may be written.
  bool take(const kube::Name& subject, Instant now) {
    Instant& full_at =
        full_at_[subject.namespace_name.empty() ? subject : kube::Name{subject.namespace_name}];
    const Instant next = std::max(full_at, now) + interval;
    if (next > now + burst * interval) return false;
    full_at = next;
    return true;
  }

  void forget_full(Instant now) {
    std::erase_if(full_at_, [&](const auto& bucket) { return bucket.second <= now; });
  }

 private:
  std::map<kube::Name, Instant> full_at_;
};

}  // namespace nimbus::controller
