// `tenants`: what the controller costs with many tenants or one large one, and with a tenth of
// their objects. docs/scale.md gives the method.
#include <csignal>
#include <ctime>
#include <thread>

#include "controller/addresses/quotas.h"
#include "hostile_tenant.h"
#include "lab_support.h"

namespace nimbus::bench {
namespace {

// A tenant has some groups. In each, every Machine is in every VPC.
constexpr int machines_in_a_group = 2;
constexpr int vpcs_in_a_group = 2;
constexpr int policies_in_a_vpc = 2;
constexpr int rules_in_a_policy = 10;

// Of all its threads. The ticks in /proc are longer than a pass.
double cpu_seconds_of(const Child& process) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(process.id(), &clock) != 0 || clock_gettime(clock, &used) != 0)
    fail("a controller has ended by itself");
  return seconds(std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec));
}

class TenantsTrial {
 public:
  TenantsTrial(std::string name, int tenants, int groups_of_each, const Settings& settings)
      : name_(std::move(name)),
        tenants_(tenants),
        groups_(tenants * groups_of_each),
        settings_(settings),
        cluster_(machines() + HostileTenant::machines) {
    controller_ = start_zone(cluster_);
    // Only now, or it would not know of Nimbus's kinds for 30 s.
    manager_ = cluster_.start_controller_manager();
    simulators_ = cluster_.start_dpus();
    create_tenant(client_, HostileTenant::name);
    await_quota(HostileTenant::name);
  }

  std::vector<Figure> run() {
    std::vector<Figure> figures{{"converge-cpu", "ms", converge() * 1e3}};
    figures.push_back({"cpu-at-rest", "ms a second", cpu_at_rest()});
    const double first_peak = peak_resident_bytes(controller_->id());
    figures.push_back({"restart-cpu", "ms", restart() * 1e3});
    figures.push_back(
        {"memory", "MB", std::max(first_peak, peak_resident_bytes(controller_->id())) / 1e6});
    for (Figure& figure : figures) {
      figure.name = name_ + "-" + figure.name;
      print(figure);
    }
    return figures;
  }

  void add_a_hostile_tenant(std::vector<Measurement>& all) const {
    const auto add = [&](const Figure& figure, const char* contender) {
      print(figure);
      add_round(all, figure, contender);
    };
    const HostileTenant hostile(client_, machines() + 1);
    const double without = cpu_at_rest();
    hostile.fill_quotas();
    add({"hostile-cpu-at-rest", "ms a second", cpu_at_rest()}, "nimbus");
    add({"hostile-cpu-at-rest", "ms a second", without}, "without");
    for (const Figure& figure : hostile.time_refusals()) add(figure, "nimbus");
  }

 private:
  int machines() const { return groups_ * machines_in_a_group; }
  std::string tenant_of(int group) const { return fmt::format("tenant-{}", group % tenants_); }

  void print(const Figure& figure) const {
    fmt::print(stderr, "  {} tenants, {} Machines: {} {:.3f} {}\n", tenants_, machines(),
               figure.name, figure.value, figure.unit);
  }

  // Until Kubernetes has counted for it, it refuses every object.
  void await_quota(const std::string& tenant) const {
    await("the quota of " + tenant, [&] {
      const auto stored =
          client_.get(kube::ResourceQuota::kind, {tenant, controller::quota::object_name});
      return stored && kube::ResourceQuota::read(*stored).used.contains(controller::quota::vpcs);
    });
  }

  void create_policies(const kube::Name& vpc) const {
    for (int nth = 0; nth < policies_in_a_vpc; ++nth) {
      Json spec{{"vpc", vpc.name}};
      for (int rule = 0; rule < rules_in_a_policy; ++rule)
        spec["ingress"].push_back({{"action", "Allow"},
                                   {"from", Json::array({fmt::format("192.0.2.{}/32", nth)})},
                                   {"protocol", "TCP"},
                                   {"ports", Json::array({8000 + rule})}});
      create_counted(client_, api::FirewallPolicy::kind,
                     {vpc.namespace_name, fmt::format("{}-{}", vpc.name, nth)}, spec);
    }
  }

  // Each VPC has a public IPv6 prefix, and each Machine a PublicIP.
  void create_group(int group) const {
    const int first = 1 + group * machines_in_a_group;
    for (int n = 0; n < machines_in_a_group; ++n)
      create_machine(client_, first + n, tenant_of(group));
    for (int nth = 0; nth < vpcs_in_a_group; ++nth) {
      const int number = group * vpcs_in_a_group + nth;
      const kube::Name vpc{tenant_of(group), fmt::format("vpc-{}", number)};
      create_counted(client_, api::Vpc::kind, vpc,
                     vpc_spec({fmt::format("10.{}.0.0/24", nth),
                               fmt::format("2001:db8:{:x}::/56", 1 + number)}));
      create_policies(vpc);
      for (int n = 0; n < machines_in_a_group; ++n) {
        const kube::Name id = attach(client_, first + n, vpc);
        if (nth == 0) create_counted(client_, api::PublicIp::kind, id, {{"attachment", id.name}});
      }
    }
  }

  double converge() const {
    const Readiness<api::Machine> ready_machines(client_);
    const Readiness<api::Vpc> vpcs(client_);
    const Readiness<api::VpcAttachment> attachments(client_);
    const Readiness<api::FirewallPolicy> policies(client_);
    const Readiness<api::PublicIp> public_ips(client_);
    const auto is_all_ready = [&] {
      return ready_machines.has_ready(machines()) && vpcs.has_ready(groups_ * vpcs_in_a_group) &&
             attachments.has_ready(machines() * vpcs_in_a_group) &&
             policies.has_ready(groups_ * vpcs_in_a_group * policies_in_a_vpc) &&
             public_ips.has_ready(machines());
    };
    const double before = cpu_seconds_of(*controller_);
    for (int nth = 0; nth < tenants_; ++nth) create_tenant(client_, tenant_of(nth));
    for (int nth = 0; nth < tenants_; ++nth) await_quota(tenant_of(nth));
    for (int group = 0; group < groups_; ++group) create_group(group);
    if (!eventually(is_all_ready, 1min + machines() * 1s, 100ms))
      fail("{} tenants with {} Machines did not converge", tenants_, machines());
    return cpu_seconds_of(*controller_) - before;
  }

  double cpu_at_rest() const {
    cluster_.writes_once_settled(settings_.sample);
    const double before = cpu_seconds_of(*controller_);
    const double elapsed = seconds_for([&] { std::this_thread::sleep_for(settings_.sample * 5); });
    return (cpu_seconds_of(*controller_) - before) * 1e3 / elapsed;
  }

  // The old one gives up its Lease as it ends.
  double restart() {
    // Only a DPU that is older than the checkpoint can show that there has been no restore.
    await_renewal(client_, "nimbus-checkpoint");
    const std::unique_ptr<Child> old = std::move(controller_);
    old->signal(SIGTERM);
    await("the controller to end", [&] {
      return read_file(fmt::format("/proc/{}/status", old->id())).find("zombie") !=
             std::string::npos;
    });
    const kube::Name vpc{tenant_of(0), "after-the-restart"};
    create_counted(client_, api::Vpc::kind, vpc, vpc_spec({"10.99.0.0/24"}));
    controller_ = cluster_.start_controller();
    await_ready(client_, api::Vpc::kind, vpc);
    return cpu_seconds_of(*controller_);
  }

  std::string name_;
  int tenants_;
  int groups_;
  const Settings& settings_;
  ManagementCluster cluster_;
  const kube::Client& client_ = cluster_.admin();
  std::unique_ptr<Child> controller_;
  std::unique_ptr<Child> manager_;
  std::vector<std::unique_ptr<Child>> simulators_;
};

}  // namespace

std::vector<Measurement> tenants(const Settings& settings) {
  const int usual = settings.max_tenants / 10;
  const int groups = std::min(usual, 3);  // Ten times as many still fit the default quotas.
  std::vector<Measurement> all;
  for (int round = 0; round < settings.rounds; ++round) {
    std::optional<TenantsTrial> few(std::in_place, "many", usual, 1, settings);
    const auto of_few = few->run();
    few->add_a_hostile_tenant(all);
    few.reset();  // Its ports are needed.
    add_rounds(all, TenantsTrial("many", usual * 10, 1, settings).run(), of_few);
    const auto of_small = TenantsTrial("large", 1, groups, settings).run();
    add_rounds(all, TenantsTrial("large", 1, groups * 10, settings).run(), of_small);
  }
  return all;
}

}  // namespace nimbus::bench
