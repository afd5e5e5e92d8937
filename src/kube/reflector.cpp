#include "kube/reflector.h"

#include "base/log.h"

namespace nimbus::kube {
namespace {

class Reflector {
 public:
  Reflector(const Client& client, Selection selection, Store& store)
      : client_(client), selection_(std::move(selection)), store_(store) {}

  void operator()(const std::stop_token& stop) {
    Scheduler& scheduler = client_.scheduler();
    do {
      const Instant started = scheduler.now();
      try {
        follow(stop);
      } catch (const Failure& problem) {
        if (!stop.stop_requested()) note(problem);
        if (problem.is(ErrorKind::too_large)) scheduler.sleep(stop, delay_after_excess);
      }
      if (scheduler.now() - started > healthy_watch) {
        backoff_.reset();
        last_problem_.clear();
      }
    } while (scheduler.sleep(stop, scheduler.next_delay(backoff_)));
  }

 private:
  static constexpr Duration healthy_watch = 5s;
  // Reading up to the limit again and again would take a core from everyone else.
  static constexpr Duration delay_after_excess = 30s;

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
    if (problem.is(ErrorKind::expired)) return;
    store_.mark_disconnected(problem.what());
    // Connection errors differ in their timings; one line for each outage is enough.
    const std::string kind_of_problem = problem.is_an_answer() ? problem.what() : "unreachable";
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

Task reflect(const Client& client, Selection selection, Store& store) {
  return client.scheduler().start(Reflector(client, std::move(selection), store));
}

}  // namespace nimbus::kube
