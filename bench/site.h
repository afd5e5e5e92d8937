// What `fleet`, `tenants` and `fabric` put into a management cluster, and how they watch it.
#pragma once

#include "base/json.h"
#include "base/notifier.h"
#include "kube/cache.h"
#include "management_cluster.h"
#include "scenario.h"

namespace nimbus::bench {

// No more of a kind's objects than whether they are Ready.
template <class T>
class Readiness {
 public:
  explicit Readiness(const kube::Client& client) : cache_(client, notifier_.as_callback()) {}

  bool has_ready(int count) const {
    for (const Summary& object : cache_.snapshot()) count -= object.is_ready ? 1 : 0;
    return count == 0;
  }

  // Whether each has a Ready condition, true or not.
  bool are_all_judged() const {
    bool are_all = cache_.synced();
    for (const Summary& object : cache_.snapshot()) are_all &= object.is_judged;
    return are_all;
  }

  void await_ready(const kube::Name& id) const {
    await_state(id, [](const Summary* object) { return object != nullptr && object->is_ready; });
  }
  void await_removal(const kube::Name& id) const {
    await_state(id, [](const Summary* object) { return object == nullptr; });
  }

 private:
  struct Summary {
    static constexpr kube::Kind kind = T::kind;

    kube::Meta meta;
    bool is_judged = false;
    bool is_ready = false;

    static Summary read(const Field& object) {
      const kube::Meta meta = kube::Meta::read(object);
      const kube::Ready ready = kube::Ready::read(object["status"]);
      const bool is_judged = ready.observed_generation == meta.generation;
      return {meta, is_judged, is_judged && ready.ok};
    }
  };

  void await_state(const kube::Name& id, bool (*holds)(const Summary*)) const {
    const Instant deadline = Clock::now() + 60s;
    for (; !holds(cache_.snapshot().find(id)); notifier_.wait(1s))
      if (Clock::now() > deadline) fail("gave up waiting for {}", id.text());
  }

  Notifier notifier_;
  kube::Cache<Summary> cache_;
};

// Returns the controller, once that has made the Zone Ready.
std::unique_ptr<Child> start_zone(const ManagementCluster& cluster);

// For what counts against a quota.
void create_counted(const kube::Client& client, const kube::Kind& kind, const kube::Name& id,
                    const Json& spec);
void create_tenant(const kube::Client& client, const std::string& name);
inline std::string machine_name(int number) { return fmt::format("machine-{}", number); }
// It has the DPU of the same number.
Json machine_spec(int number, const std::string& tenant, int ports = 4);
void create_machine(const kube::Client& client, int number, const std::string& tenant,
                    int ports = 4);
// The spec of a VPC with only these host prefixes.
Json vpc_spec(const std::vector<std::string>& primary);
Json attachment_spec(const std::string& vpc, int machine);
kube::Name attach(const kube::Client& client, int machine, const kube::Name& vpc);

double peak_resident_bytes(pid_t process);

struct Figure {
  std::string name;
  const char* unit;
  double value;
};

// To the measurement of that case and contender, which is made if this is its first round.
void add_round(std::vector<Measurement>& all, const Figure& figure, const char* contender);
// The two must be of the same cases.
void add_rounds(std::vector<Measurement>& all, const std::vector<Figure>& whole,
                const std::vector<Figure>& tenth);

}  // namespace nimbus::bench
