// The transport that obeys Retry-After.
#include <mutex>

#include "base/text.h"
#include "kube/https.h"

namespace nimbus::kube {
namespace {

constexpr long too_many_requests = 429;
constexpr Duration longest_delay = 5min;

struct Refusal {
  Instant until;
  Response response;
};

class Refusals {
 public:
  std::optional<Refusal> find(const std::string& key, Instant now) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(all_, [&](const auto& one) { return one.second.until <= now; });
    const auto found = all_.find(key);
    return found == all_.end() ? std::nullopt : std::optional(found->second);
  }

  void add(const std::string& key, Refusal refusal) {
    const std::scoped_lock lock(mutex_);
    all_[key] = std::move(refusal);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Refusal> all_;  // By method and path.
};

std::optional<Duration> delay_in(const Response& response) {
  const auto seconds = parse_number<uint32_t>(value_in(response.headers, "retry-after"));
  if (response.status != too_many_requests || !seconds) return std::nullopt;
  return std::clamp<Duration>(std::chrono::seconds(*seconds), 1s, longest_delay);
}

}  // namespace

Transport honouring_retry_after(Transport transport, Scheduler& scheduler) {
  return [send = std::move(transport), &scheduler,
          refusals = std::make_shared<Refusals>()](const Request& request) {
    const std::string key = request.method + " " + split(request.path, '?').front();
    const Instant deadline = scheduler.now() + request.timeout;
    while (true) {
      if (const auto refusal = refusals->find(key, scheduler.now());
          refusal && (refusal->until >= deadline ||
                      !scheduler.sleep(request.stop, refusal->until - scheduler.now())))
        return refusal->response;
      Response response = send(request);
      const auto delay = delay_in(response);
      if (!delay) return response;
      refusals->add(key, {scheduler.now() + *delay, std::move(response)});
    }
  };
}

}  // namespace nimbus::kube
