#include "lab/start.h"

#include <thread>

#include "api/dpu.h"
#include "api/machine.h"
#include "api/tenant.h"
#include "api/vpc.h"
#include "base/files.h"
#include "base/signals.h"
#include "base/text.h"
#include "inspect/switch_filters.h"
#include "kube/client.h"
#include "lab/add_ons.h"
#include "lab/inventory.h"
#include "lab/lab.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

// The schemas are left to the server, since fetching them is most of kubectl's work.
void declare(const std::string& cluster, const std::string& path, std::string_view input = {}) {
  const TemporaryDirectory cache;
  run_checked({program("kubectl"), "--kubeconfig", kubeconfig(cluster), "--cache-dir", cache.path(),
               "apply", "--server-side", "--validate=false", "--recursive", "--filename", path},
              input);
}

void fail_if_a_process_crashes() {
  for (const Field& process : tell_supervisor("processes", "").items()) {
    if (process["exits"].as<int>() < 3) continue;
    const std::string log = tell_supervisor("log", process["name"].text()).text();
    fail("{} keeps exiting: {}", process["name"].text(), split(trim(log), '\n').back());
  }
}

// `attempt` fails until it is done, or with the kind `invalid` if waiting will not help.
void step(std::string_view what, const std::function<void()>& attempt, Duration timeout = 5min) {
  fmt::print("{:<46}", fmt::format("{} ...", what));
  std::fflush(stdout);
  const Instant start = Clock::now();
  for (bool done = false; !done; std::this_thread::sleep_for(done ? 0ms : 200ms)) {
    try {
      attempt();
      done = true;
    } catch (const Failure& problem) {
      if (problem.is(ErrorKind::invalid)) throw;
      if (signals::stop_requested()) fail("interrupted");
      fail_if_a_process_crashes();
      if (Clock::now() > start + timeout)
        fail("gave up after {} minutes: {}", timeout / 1min, problem.what());
    }
  }
  fmt::print("{:5.1f} s\n", seconds(Clock::now() - start));
}

kube::Transport transport_to(const std::string& cluster) {
  return kube::https_transport(kube::find_credentials(kubeconfig(cluster)));
}

void require_api_server(const std::string& cluster) {
  if (const auto health = transport_to(cluster)({.path = "/readyz"}); health.status != 200)
    fail("the API server of {} is not ready: {}", cluster, health.body);
}

// It counts only the kinds that it knows of as it starts, until it looks again 30 s later.
void start_quota_controller(const kube::Client& client) {
  client.list_all<api::Vpc>();  // The last to be defined that a quota counts.
  tell_supervisor("start", "mgmt/controller-manager");
}

void filter_switch_ports(const kube::Client& client, const Size& size) {
  const auto dpus = client.list_all<api::Dpu>();
  std::vector<inspect::SwitchPort> ports;
  for (const auto& [box, port] : switch_ports(size))
    ports.push_back(inspect::SwitchPort::parse(fmt::format("{}={}", port, box), dpus));
  for (const char* box : {"tor-1", "tor-2"})
    run_checked({program("nimbus"), "lab", "exec", box, "--", "sh", "-ec",
                 R"(nft "$0"; echo "$1" | vtysh -f /dev/stdin; printf %s "$1" >>/etc/frr/frr.conf)",
                 nftables_filters(ports), frr_filters(ports)});
}

bool has_powered_on(const api::MachineStatus& status) {
  return status.state != api::State::unknown && status.state != api::State::power_on;
}

bool has_passed_day_one(const api::MachineStatus& status) {
  return status.state != api::State::unknown && !api::is_day_one(status.state) && status.ready.ok;
}

void require_machines(const kube::Client& client, int count,
                      bool (*is_far_enough)(const api::MachineStatus&)) {
  const auto machines = client.list_all<api::Machine>();
  if (std::ssize(machines) != count) fail("there are not {} Machines", count);
  for (const api::Machine& machine : machines)
    if (api::is_parked(machine.status.state))
      fail(ErrorKind::invalid, "{} has failed: {}", machine.meta.id.name, machine.status.cause);
  for (const api::Machine& machine : machines)
    if (!is_far_enough(machine.status))
      fail("{}: {}", machine.meta.id.name, machine.status.ready.message);
}

template <class T>
void require_reason(const kube::Client& client, const std::string& reason) {
  for (const T& object : client.list_all<T>())
    if (object.status.ready.reason != reason)
      fail("{} {}: {}", T::kind.name, object.meta.id.text(), object.status.ready.message);
}

}  // namespace

void install(const Supplies& supplies) {
  const Size& size = supplies.size;
  const kube::Client client(transport_to("mgmt"), "nimbus-lab");
  step("Starting the management cluster", [&] { require_api_server("mgmt"); });
  step("Installing the Nimbus API", [&] {
    declare("mgmt", shared_path("deploy"));
    start_quota_controller(client);
    for (const char* process :
         {"mgmt/console", "mgmt/scheduler", "worker/node", "worker/dns", "worker/volumes"})
      tell_supervisor("start", process);
  });
  if (size.is_bare) {
    tell_supervisor("start", "mgmt/controller");
    return;
  }
  step("Declaring the Zone, tenants and Machines", [&] {
    declare("mgmt", "-", inventory(supplies));
    tell_supervisor("start", "mgmt/controller");
  });
  step("Starting the other clusters", [&] {
    for (const ControlPlane& plane : supplies.planes) {
      if (plane.is_management()) continue;
      require_api_server(plane.name);
      for (const char* process : {"/controller-manager", "/scheduler"})
        tell_supervisor("start", ControlPlane::box_of(plane.name) + process);
      declare(plane.name, "-", add_ons(plane, size));
    }
  });
  step("Filtering the switches' ports", [&] { filter_switch_ports(client, size); });
  const Duration boot_timeout = 5min + 15min * size.vms;
  step(
      "Installing the DPUs and booting the hosts",
      [&] { require_machines(client, size.machines, has_powered_on); }, boot_timeout);
  step(
      "Updating firmware, watching and testing",
      [&] {
        require_machines(client, size.machines, has_passed_day_one);
        require_reason<api::Dpu>(client, api::dpu_reason::in_force);
        require_reason<api::Fabric>(client, "InForce");
        require_reason<api::Cluster>(client, "Reachable");
        require_reason<api::Tenant>(client, "InForce");
      },
      boot_timeout);
}

}  // namespace nimbus::lab
