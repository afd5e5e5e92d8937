// `fleet`: what the control plane costs with many DPUs, and with a tenth as many. `converge` runs
// its first case alone. docs/scale.md gives the method.
#include <csignal>
#include <filesystem>
#include <thread>

#include "api/dpu.h"
#include "api/machine.h"
#include "api/vpc.h"
#include "bad_neighbours.h"
#include "kube/lease.h"
#include "kube/resource_quota.h"
#include "lab_support.h"
#include "site.h"
#include "usage.h"

namespace nimbus::bench {
namespace {

constexpr const char* fleet_tenant = "acme";
constexpr const char* large_vpc = "large";
constexpr int attachments_of_third_tenant = 41;

// Half of the Machines are in one large VPC. The rest are in small ones, five to each.
class FleetTrial {
 public:
  FleetTrial(int dpus, const Settings& settings, const std::string& other_controller = "")
      : dpus_(dpus),
        small_vpcs_(std::max(dpus / 10, 1)),
        settings_(settings),
        cluster_(dpus + 1 + BadNeighbours::machines_of_busy_tenant) {
    if (!other_controller.empty()) cluster_.controller_program = other_controller;
    create_tenant(client_, fleet_tenant);
    leader_ = start_zone(cluster_);
    standby_ = cluster_.start_controller();
    simulators_ = cluster_.start_dpus();
    // The API server holds a create for 2 s while its CRD is younger than this. In a small fleet's
    // time to converge, that would flatter the ratio.
    std::this_thread::sleep_for(5s);
  }

  std::vector<Figure> run() {
    converge();
    rest();
    count_writes_of_a_change();
    time_attachments();
    const double leaders_peak = peak_resident_bytes(leader_->id());
    add("takeover", "s", take_over());
    add("controller-memory", "MB",
        std::max(leaders_peak, peak_resident_bytes(standby_->id())) / 1e6);
    return figures_;
  }

  std::vector<Figure> run_until_converged() {
    converge();
    add("controller-cpu", "s", Usage::of(leader_->id()).cpu_seconds);
    add("api-server-cpu", "s", Usage::of(cluster_.api_server().id()).cpu_seconds);
    add("controller-memory", "MB", peak_resident_bytes(leader_->id()) / 1e6);
    return figures_;
  }

  // After run(). It adds a round to `all` for each of the contenders `nimbus` and `quiet`.
  void run_beside_bad_neighbours(std::vector<Measurement>& all) const {
    const auto report = [&](const Figure& figure, const char* contender) {
      fmt::print(stderr, "  {}: {} {:.3f} {}\n", contender, figure.name, figure.value, figure.unit);
      add_round(all, figure, contender);
    };
    const auto measure = [&](const char* contender) {
      report({"third-tenant-attachment", "s", time_third_tenant()}, contender);
      report({"controller-threads", "threads", count_threads(standby_->id())}, contender);
    };
    add_third_tenant();
    measure("quiet");
    const BadNeighbours neighbours(cluster_, dpus_ + 2, dpus_ / 10);
    measure("nimbus");
    report({"busy-tenant-edits", "a second", neighbours.edit_rate()}, "nimbus");
  }

 private:
  // With a quota of one NAT block it gets the same one each time, so the same DPUs must confirm it.
  void add_third_tenant() const {
    create_tenant(client_, third_tenant);
    client_.create(kube::ResourceQuota::kind, {third_tenant, "nimbus"},
                   {{"spec", {{"hard", {{"nimbus.dev/nat-blocks", "1"}}}}}});
    create_counted(client_, api::Vpc::kind, {third_tenant, "third"}, vpc_spec({"10.3.0.0/24"}));
    create_machine(client_, dpus_ + 1, third_tenant);
    await_ready(client_, api::Dpu::kind, {.name = dpu_name(dpus_ + 1)});
  }

  // The median.
  double time_third_tenant() const {
    const kube::Client own = cluster_.sign_in(third_tenant);
    std::array<double, attachments_of_third_tenant> times{};
    for (double& time : times) {
      std::this_thread::sleep_for(settings_.sample / 3);  // So that each starts from rest.
      kube::Name id;
      time = seconds_for([&] {
        id = bench::attach(own, dpus_ + 1, {third_tenant, "third"});
        attachments_.await_ready(id);
      });
      detach(id);
    }
    fmt::print(stderr, "  the third tenant: {:.2f} s\n", fmt::join(times, " "));
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

  static double count_threads(pid_t process) {
    const std::filesystem::directory_iterator tasks(fmt::format("/proc/{}/task", process));
    return static_cast<double>(std::distance(begin(tasks), end(tasks)));
  }

  void add(const char* name, const char* unit, double value) {
    fmt::print(stderr, "  {} DPUs: {} {:.3f} {}\n", dpus_, name, value, unit);
    figures_.push_back({name, unit, value});
  }

  std::string small_vpc(int nth) const { return fmt::format("small-{}", nth % small_vpcs_); }

  void create_vpc(const std::string& name, const std::vector<std::string>& prefixes) const {
    client_.create(api::Vpc::kind, {fleet_tenant, name}, {{"spec", vpc_spec(prefixes)}});
  }

  kube::Name attach(int number, const std::string& vpc) const {
    return bench::attach(client_, number, {fleet_tenant, vpc});
  }

  // To the large VPC, where it concerns the most DPUs.
  kube::Name attach_one_more(int nth) const {
    kube::Name id = attach(dpus_ - nth, large_vpc);
    attachments_.await_ready(id);
    return id;
  }

  void detach(const kube::Name& id) const {
    client_.remove(api::VpcAttachment::kind, {.id = id});
    attachments_.await_removal(id);
  }

  double writes_once_settled() const { return cluster_.writes_once_settled(settings_.sample); }

  void converge() {
    const Readiness<api::Machine> machines(client_);
    const Readiness<api::Dpu> dpus(client_);
    const Readiness<api::Vpc> vpcs(client_);
    const auto is_all_ready = [&] {
      return attachments_.has_ready(dpus_) && machines.has_ready(dpus_) && dpus.has_ready(dpus_) &&
             vpcs.has_ready(small_vpcs_ + 1);
    };
    const double before = cluster_.counts().writes;
    add("converge", "s", seconds_for([&] {
          for (int number = 1; number <= dpus_; ++number)
            create_machine(client_, number, fleet_tenant);
          create_vpc(large_vpc, {"10.0.0.0/16", "fd00::/56"});
          for (int nth = 0; nth < small_vpcs_; ++nth)
            create_vpc(small_vpc(nth), {"10.1.0.0/24", "fd00:1::/56"});
          for (int number = 1; number <= dpus_; ++number)
            attach(number, number <= dpus_ / 2 ? large_vpc : small_vpc(number));
          if (!eventually(is_all_ready, 1min + dpus_ * 1s, 100ms))
            fail("a fleet of {} DPUs did not converge", dpus_);
        }));
    // The last is the report of its tenant's Machines, which the controller batches for this long.
    const Duration batching = 1s + dpus_ * 4ms;
    const double after = cluster_.writes_once_settled(settings_.sample + batching);
    add("converge-writes", "a DPU", (after - before) / dpus_);
  }

  void rest() {
    const std::array watched{std::pair("controller-cpu-at-rest", leader_->id()),
                             std::pair("api-server-cpu-at-rest", cluster_.api_server().id()),
                             std::pair("etcd-cpu-at-rest", cluster_.etcd().id())};
    const ApiCounts before = cluster_.counts();
    std::map<pid_t, double> used;
    for (const auto& [name, process] : watched) used[process] = Usage::of(process).cpu_seconds;
    const double elapsed = seconds_for([&] { std::this_thread::sleep_for(settings_.sample * 10); });
    for (const auto& [name, process] : watched)
      add(name, "cores", (Usage::of(process).cpu_seconds - used[process]) / elapsed);
    const ApiCounts after = cluster_.counts();
    add("writes-at-rest", "writes", after.writes - before.writes);
    add("watches", "watches", after.watches);  // Before, our own were still being closed.
    add("api-server-memory", "MB", Usage::of(cluster_.api_server().id()).resident_bytes / 1e6);
    add("etcd-size", "MB", before.stored_bytes / 1e6);
  }

  void count_writes_of_a_change() {
    const double before = cluster_.counts().writes;
    const kube::Name id = attach_one_more(0);
    add("attachment-writes", "writes", writes_once_settled() - before);
    detach(id);
  }

  // Each follows at once, while the members are still being told of the one before.
  void time_attachments() {
    std::vector<double> times(static_cast<size_t>(small_vpcs_));
    for (int nth = 0; double& time : times) time = seconds_for([&] { attach_one_more(nth++); });
    std::ranges::sort(times);
    add("attachment-median", "s", times[times.size() / 2]);
    add("attachment-99th", "s", times[(times.size() * 99 + 99) / 100 - 1]);
  }

  // The leader is killed just after it has renewed its Lease, which is the worst moment.
  double take_over() const {
    await_renewal(client_, "nimbus-controller");
    return seconds_for([&] {
      leader_->signal(SIGKILL);
      attachments_.await_ready(attach(1, small_vpc(0)));
    });
  }

  int dpus_;
  int small_vpcs_;
  const Settings& settings_;
  ManagementCluster cluster_;
  const kube::Client& client_ = cluster_.admin();
  Readiness<api::VpcAttachment> attachments_{client_};
  std::unique_ptr<Child> leader_;
  std::unique_ptr<Child> standby_;
  std::vector<std::unique_ptr<Child>> simulators_;
  std::vector<Figure> figures_;
};

}  // namespace

std::vector<Measurement> fleet(const Settings& settings) {
  std::vector<Measurement> all;
  for (int round = 0; round < settings.rounds; ++round) {
    const auto tenth = FleetTrial(settings.max_dpus / 10, settings).run();
    {
      FleetTrial whole(settings.max_dpus, settings);
      add_rounds(all, whole.run(), tenth);
      whole.run_beside_bad_neighbours(all);
    }
    if (settings.release_controller.empty()) continue;
    fmt::print(stderr, "  The release:\n");
    for (const Figure& figure :
         FleetTrial(settings.max_dpus, settings, settings.release_controller).run())
      add_round(all, figure, "release");
  }
  return all;
}

// The controllers take turns to go first, so that a drift in the machine's speed favours neither.
std::vector<Measurement> converge(const Settings& settings) {
  std::vector<std::pair<const char*, std::string>> controllers{{"nimbus", ""}};
  if (!settings.release_controller.empty())
    controllers.emplace_back("release", settings.release_controller);
  std::vector<Measurement> all;
  for (int round = 0; round < settings.rounds; ++round) {
    for (const auto& [contender, program] : controllers)
      for (const Figure& figure :
           FleetTrial(settings.max_dpus, settings, program).run_until_converged())
        add_round(all, figure, contender);
    std::ranges::reverse(controllers);
  }
  return all;
}

}  // namespace nimbus::bench
