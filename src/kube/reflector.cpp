#include "kube/reflector.h"

#include <condition_variable>

#include "base/log.h"

namespace nimbus::kube {
namespace {

class Reflector {
 public:
  Reflector(const Client& client, Selection selection, Store& store)
      : client_(client), selection_(std::move(selection)), store_(store) {}

  void operator()(const std::stop_token& stop) {
    do {
      const Instant started = Clock::now();
      try {
        follow(stop);
      } catch (const TooLarge& problem) {
        note(problem);
        pause(stop, rest_after_excess);
      } catch (const Failure& problem) {
        if (!stop.stop_requested()) note(problem);
      }
      if (Clock::now() - started > healthy_watch) {
        backoff_.reset();
        last_problem_.clear();
      }
    } while (pause(stop, backoff_.next()));
  }

 private:
  static constexpr Duration healthy_watch = 5s;
  // Reading up to the limit again and again would take a core from everyone else.
  static constexpr Duration rest_after_excess = 30s;

  void follow(const std::stop_token& stop) {
    // After any failure the server may be another one. And one that has been restored from a backup
    // would take a watch from a version that it has yet to reach, and say nothing.
    if (std::exchange(must_list_, true) || client_.newest_version(selection_, stop) < version_) {
      store_.begin_list();
      version_ =
          client_.list(selection_, [&](const Field& item) { store_.add_listed(item); }, stop);
      store_.end_list(version_);
    }
    client_.watch(selection_, version_, stop, [&](const std::string& type, const Field& object) {
      if (type != "BOOKMARK") store_.update(object, type == "DELETED");
      version_ = resource_version(object);
    });
    must_list_ = false;
  }

  void note(const Failure& problem) {
    const auto* answer = dynamic_cast<const ApiError*>(&problem);
    if (answer != nullptr && answer->status == ApiError::gone) return;
    store_.mark_disconnected(problem.what());
    // Connection errors differ in their timings; one line for each outage is enough.
    const std::string kind_of_problem = answer != nullptr ? problem.what() : "unreachable";
    if (std::exchange(last_problem_, kind_of_problem) != kind_of_problem)
      log::warning("cannot watch {}, and will keep trying: {}", selection_.kind.plural,
                   problem.what());
  }

  const Client& client_;
  Selection selection_;
  Store& store_;
  bool must_list_ = true;
  uint64_t version_ = 0;
  Backoff backoff_{50ms, 3s};
  std::string last_problem_;
};

}  // namespace

bool pause(const std::stop_token& stop, Duration duration) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

std::jthread reflect(const Client& client, Selection selection, Store& store) {
  return std::jthread(Reflector(client, std::move(selection), store));
}

}  // namespace nimbus::kube
