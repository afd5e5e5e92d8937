// Bounds the Events that the controller writes, as they share etcd with everything else. Each
// Namespace has a token bucket, and so has each object that is in none.
#pragma once

#include "controller/runtime/token_bucket.h"
#include "kube/object.h"

namespace nimbus::controller {

class EventBudget {
 public:
  static constexpr int burst = 1000;
  static constexpr Duration interval = 1s;  // In which a bucket gains one token.

  // Whether an Event about `subject` may be written.
  bool take(const kube::Name& subject, Instant now) {
    if (now >= next_sweep_) {
      next_sweep_ = now + 1min;
      std::erase_if(buckets_, [&](const auto& item) { return item.second.is_full(now); });
    }
    return buckets_[subject.namespace_name.empty() ? subject : kube::Name{subject.namespace_name}]
        .take(now, burst, interval);
  }

 private:
  std::map<kube::Name, TokenBucket> buckets_;
  Instant next_sweep_;
};

}  // namespace nimbus::controller
