// Runs the controller through random histories: controller-histories [COUNT [FIRST_SEED]].
//
// Tenants edit their networks and pools, several in the same instant, while requests fail, watches
// lag and break, BMCs, clusters and the subnet manager hang, and controllers are killed. The Rules
// are checked at each write. Then the mishaps stop, and everything must converge. A single history
// prints its logs and writes.
#include "base/log.h"
#include "cloud.h"

namespace nimbus::simulation {
namespace {

constexpr Duration time_of_mishaps = 4min;
constexpr Duration time_to_converge = 20min;
constexpr Duration time_at_rest = 15s;

constexpr std::array conditions{"NeedsTriage",     "GPUFallenOffBus",      "GPUFault",
                                "AdminSafeReboot", "AdminImmediateReboot", "AdminMaintenanceMode"};

class History {
 public:
  explicit History(SimulatedTime& time) : time_(time), cloud_(time) {
    if (!time.one_in(3)) cloud_.add_fabric();
    for (int n = 0; n < 3 + time.below(2); ++n) cloud_.add_machine(fmt::format("m{}", n));
    for (const char* tenant : Cloud::tenants)
      cloud_.add_machine(fmt::format("bare-{}", tenant), tenant);
    cloud_.trouble.stalls = [this](const ApiServer& server, auto&) { return &server == stalled_; };
    cloud_.start_controller();
    cloud_.start_controller();
  }

  // Returns what went wrong; empty if nothing did.
  std::string run() {
    cloud_.trouble.failure_percent = time_.below(3) * 5;
    for (const Instant end = time_.now() + time_of_mishaps; time_.now() < end;) {
      for (int edits = time_.below(6); edits > 0; --edits) edit_networks(any_of(Cloud::tenants));
      edit_cluster(time_.one_in(3) ? "globex" : "acme");
      cause_mishap();
      time_.sleep({}, time_.up_to(time_.one_in(2) ? 100ms : 6s));
    }
    end_mishaps();
    std::string left;
    const auto is_over = [&] {
      repair_machines();
      const size_t writes = cloud_.count_writes();
      if (left = cloud_.rules.unconverged(); left.empty()) time_.sleep({}, time_at_rest);
      if (left.empty() && cloud_.count_writes() != writes) left = "it is still writing";
      return left.empty() || !cloud_.rules.broken().empty();
    };
    time_.await(is_over, time_to_converge, 5s);
    if (!cloud_.rules.broken().empty()) return cloud_.rules.broken();
    return left.empty() ? "" : "it does not converge: " + left;
  }

  const std::vector<std::string>& journal() const { return cloud_.management.journal; }
  int kills() const { return kills_; }

 private:
  template <class T, size_t Count>
  T any_of(const std::array<T, Count>& choices) {
    return choices.at(size_t(time_.below(Count)));
  }

  // Null if there is none.
  template <class T>
  const T* any_of(const Objects<T>& objects) {
    const auto all = pointers_to(objects);
    return all.empty() ? nullptr : all.at(size_t(time_.below(int(all.size()))));
  }

  // Makes it, or deletes it if it is there.
  template <class T>
  void toggle(const Objects<T>& all, const Name& id, const std::string& spec) {
    if (all.find(id) == nullptr)
      cloud_.create(T::kind, id, spec);
    else
      cloud_.management.admin.remove(T::kind, {.id = id});
  }

  void edit_networks(const std::string& tenant) {
    const World& world = cloud_.world();
    const bool is_blue = time_.one_in(2);
    const Name vpc{tenant, is_blue ? "blue" : "red"};
    const std::string machine =
        "bare-" + std::string(time_.one_in(4) ? any_of(Cloud::tenants) : tenant);
    const Name attachment{tenant, machine + "-" + vpc.name};
    const int choice = time_.below(20);
    if (choice < 6) {
      toggle(world.attachments, attachment,
             fmt::format("{{vpc: {}, machine: {}}}", vpc.name, machine));
    } else if (choice < 11 && (world.vpcs.find(vpc) == nullptr || time_.one_in(3))) {
      toggle(
          world.vpcs, vpc,
          fmt::format(
              "{{zone: z, infiniband: {}, hostPrefixes: [{{name: hosts, type: PRIMARY, prefixes: "
              "[10.{}.0.0/24, '2001:db8:{}::/56']}}]}}",
              is_blue, is_blue ? 100 : 200, time_.below(6)));
    } else if (choice < 15) {
      toggle(world.public_ips, {tenant, "ip"}, "attachment: " + attachment.name);
    } else if (choice < 19) {
      toggle(world.policies, vpc,
             fmt::format("{{vpc: {}, ingress: [{{action: Allow, protocol: TCP, ports: [{}]}}]}}",
                         vpc.name, 1 + time_.below(3)));
    } else {
      cloud_.management.admin.merge(api::Machine::kind, {.name = machine},
                                    {{"spec", {{"tenant", tenant}}}});
    }
  }

  void edit_pool(const std::string& tenant) {
    ApiServer& cluster = cloud_.clusters.at(tenant);
    const Name id{.name = time_.one_in(4) ? "second" : "first"};
    if (cluster.stored().pools.find(id) == nullptr)
      cloud_.create_in(
          tenant, api::NodePool::kind, id,
          fmt::format("spec: {{instanceType: {}, targetNodes: {}, lifecycle: "
                      "{{scaleDownStrategy: {}}}, prefill: {{enabled: {}, timeout: 40s}}}}",
                      Cloud::instance_type, 1 + time_.below(3),
                      time_.one_in(3) ? "PreferIdle" : "IdleOnly", time_.one_in(2)));
    else if (time_.one_in(8))
      cluster.admin.remove(api::NodePool::kind, {.id = id});
    else
      cluster.admin.merge(api::NodePool::kind, id, {{"spec", {{"targetNodes", time_.below(4)}}}});
  }

  void toggle_service(const std::string& tenant) {
    ApiServer& cluster = cloud_.clusters.at(tenant);
    const Name id{"default", "web"};
    if (cluster.stored().services.find(id) != nullptr)
      return cluster.admin.remove(kube::Service::kind, {.id = id});
    cloud_.create_in(tenant, kube::Service::kind, id,
                     "{metadata: {labels: {lb.coreweave.com/address-pool: public}}, spec: {type: "
                     "LoadBalancer, ipFamilies: [IPv4], ports: [{protocol: TCP, port: 80}]}}");
  }

  void edit_cluster(const std::string& tenant) {
    ApiServer& cluster = cloud_.clusters.at(tenant);
    if (time_.one_in(10)) edit_pool(tenant);
    if (time_.one_in(12)) toggle_service(tenant);
    const Stored stored = cluster.stored();
    if (const kube::Pod* pod = any_of(stored.pods); pod != nullptr && time_.one_in(4))
      cluster.admin.remove(kube::Pod::kind, pod->meta);
    const kube::Node* node = any_of(stored.nodes);
    if (node == nullptr) return;
    // As the scheduler would.
    if (!node->unschedulable && node->taints.empty() && time_.one_in(4))
      cloud_.create_in(tenant, kube::Pod::kind, {"default", fmt::format("job-{}", ++serial_)},
                       fmt::format("{{metadata: {{labels: {{{}: x}}}}, spec: {{nodeName: {}}}}}",
                                   time_.one_in(4) ? "budget" : "app", node->meta.id.name));
    if (time_.one_in(10))
      cluster.admin.set_condition(kube::Node::kind, node->meta.id,
                                  {{"type", any_of(conditions)},
                                   {"status", time_.one_in(4) ? "False" : "True"},
                                   {"reason", "ByHand"}});
    else if (time_.one_in(80))
      cluster.admin.remove(kube::Node::kind, node->meta);
  }

  void cause_mishap() {
    const auto flip = [&](bool& is_broken, int rarity) {
      is_broken = is_broken ? !time_.one_in(5) : time_.one_in(rarity);
    };
    for (auto& [name, server] : cloud_.servers) {
      flip(server.are_bmcs_hung, 400);
      flip(server.is_operator_down, 200);
      server.wake();
    }
    flip(cloud_.subnet.is_manager_away, 60);
    if (time_.one_in(stalled_ != nullptr ? 6 : 60))
      stalled_ = stalled_ != nullptr ? nullptr : &cloud_.clusters.at("acme");
    if (time_.one_in(100)) cloud_.management.break_watches();
    if (time_.one_in(50)) cloud_.clusters.at("globex").break_watches();
    if (time_.one_in(30)) repair_machines();
    if (time_.one_in(80))  // It has to be rolled out.
      cloud_.management.admin.merge(api::Zone::kind, {.name = "z"},
                                    {{"spec", {{"mtu", 1500 + time_.below(100)}}}});
    if (time_.one_in(60))
      cloud_.management.admin.remove(api::Machine::kind, {.id = {.name = "m0"}});
    if (!time_.one_in(60)) return;
    ++kills_;
    cloud_.kill_controller();
    cloud_.start_controller();
  }

  // As their technician would.
  void repair_machines() {
    if (cloud_.world().machines.find("m0") == nullptr &&
        cloud_.world().dpus.find("m0-dpu") == nullptr)
      cloud_.add_machine("m0");
    for (const auto machines = cloud_.world().machines; const api::Machine& machine : machines)
      if (api::is_parked(machine.status.state) && machine.status.steps.empty() &&
          !machine.spec.pool && machine.request == machine.status.request)
        cloud_.management.admin.annotate(api::Machine::kind, machine.meta.id,
                                         api::Machine::request_annotation,
                                         fmt::format("onboard {}", ++serial_));
  }

  void end_mishaps() {
    cloud_.trouble = {};
    cloud_.subnet.is_manager_away = false;
    for (auto& [name, server] : cloud_.servers)
      server.are_bmcs_hung = server.is_operator_down = false;
    for (auto& [tenant, cluster] : cloud_.clusters) {
      const Stored stored = cluster.stored();
      for (const kube::Pod& pod : stored.pods) cluster.admin.remove(kube::Pod::kind, pod.meta);
      for (const kube::Node& node : stored.nodes)
        for (const char* type : conditions)
          cluster.admin.set_condition(kube::Node::kind, node.meta.id,
                                      {{"type", type}, {"$patch", "delete"}});
    }
  }

  SimulatedTime& time_;
  Cloud cloud_;
  const ApiServer* stalled_ = nullptr;
  int serial_ = 0;
  int kills_ = 0;
};

struct Ending {
  std::string problem;
  std::vector<std::string> journal;
  int kills = 0;
};

Ending run_history(uint32_t seed) {
  Ending ending;
  SimulatedTime time(seed);
  time.run([&] {
    History history(time);
    ending = {history.run(), history.journal(), history.kills()};
  });
  return ending;
}

}  // namespace
}  // namespace nimbus::simulation

int main(int argc, char** argv) {
  using namespace nimbus;
  const auto number = [&](int place, uint32_t usual) {
    return argc > place ? parse_number<uint32_t>(argv[place]).value_or(usual) : usual;
  };
  const uint32_t count = number(1, 24);
  const uint32_t first = number(2, 0);
  if (count > 1) log::mute();
  size_t writes = 0;
  int kills = 0;
  int failures = 0;
  for (uint32_t seed = first; seed < first + count && failures < 10; ++seed) {
    simulation::Ending ending = simulation::run_history(seed);
    if (count == 1)
      fmt::print("{}\n", join(ending.journal, "\n"));
    else if (seed == first && simulation::run_history(seed).journal != ending.journal)
      ending.problem = "it went another way the second time";
    writes += ending.journal.size();
    kills += ending.kills;
    if (ending.problem.empty()) continue;
    fmt::print("seed {}: {}\n", seed, ending.problem);
    ++failures;
  }
  fmt::print("{} histories of the controller: {} writes, and {} controllers killed; {} failed\n",
             count, writes, kills, failures);
  return failures == 0 ? 0 : 1;
}
