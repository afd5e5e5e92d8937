// `fabric`: how soon Machines are confirmed to be in an InfiniBand partition, with OpenSM on ibsim.
// docs/scale.md gives the method.
#include <thread>

#include "api/fabric.h"
#include "api/machine.h"
#include "api/vpc.h"
#include "kube/secret.h"
#include "lab/infiniband.h"
#include "lab_support.h"
#include "site.h"
#include "usage.h"

namespace nimbus::bench {
namespace {

constexpr const char* holder = "acme";
constexpr const char* opensm_directory = "/run/fabric";
constexpr int machines_in_a_leafgroup = 40;  // ibsim has room for 256 switches.

class FabricTrial {
 public:
  explicit FabricTrial(const Settings& settings) : settings_(settings), cluster_(machines_) {
    start_subnet();
    create_tenant(client_, holder);
    controller_ = start_zone(cluster_);
    simulators_ = cluster_.start_dpus();
    declare_fabric();
    for (int number = 1; number <= machines_; ++number) {
      Json spec = machine_spec(number, holder);
      for (int port = 0; port < lab::infiniband_ports_per_host; ++port)
        spec["fabricPorts"].push_back(lab::port_guid(number, port));
      client_.create(api::Machine::kind, {.name = machine_name(number)}, {{"spec", spec}});
    }
    const Readiness<api::Machine> machines(client_);
    await_long("the Machines", [&] { return machines.has_ready(machines_); });
    // So that the manager has a full fleet's partitions to keep.
    add_vpc("others", true);
    deliver(at_once_ + 1, machines_, "others");
    add_vpc("nimbus", true);
    add_vpc("no-partition", false);
  }

  void add_round_to(std::vector<Measurement>& all) {
    const auto report = [&](const Figure& figure, const char* contender) {
      fmt::print(stderr, "  {}: {} {:.3f} {}\n", contender, figure.name, figure.value, figure.unit);
      add_round(all, figure, contender);
    };
    for (const auto& [name, count] : {std::pair("one", 1), {"tenth", at_once_}}) {
      for (const char* contender : {"no-partition", "nimbus"}) {
        cluster_.writes_once_settled(settings_.sample);
        const int sweeps_before = count_sweeps();
        report({name + std::string("-delivered"), "s",
                seconds_for([&] { deliver(1, count, contender); })},
               contender);
        if (contender == std::string_view("nimbus"))
          report({name + std::string("-sweeps"), "sweeps", double(count_sweeps() - sweeps_before)},
                 contender);
        release(count, contender);
      }
    }
    cluster_.writes_once_settled(settings_.sample);
    const double before = Usage::of(controller_->id()).cpu_seconds;
    const double elapsed = seconds_for([&] { std::this_thread::sleep_for(settings_.sample * 10); });
    report({"controller-cpu-at-rest", "cores",
            (Usage::of(controller_->id()).cpu_seconds - before) / elapsed},
           "nimbus");
    report({"controller-memory", "MB", peak_resident_bytes(controller_->id()) / 1e6}, "nimbus");
  }

 private:
  static std::string path(const char* name) { return fmt::format("{}/{}", opensm_directory, name); }

  void await_long(std::string_view what, const std::function<bool()>& condition) const {
    if (!eventually(condition, 1min + machines_ * 1s, 20ms)) fail("gave up waiting for {}", what);
  }

  // OpenSM logs this at the end of each.
  static int count_sweeps() {
    return int(std::ranges::count_if(split(read_file(path("opensm.log")), '\n'),
                                     [](const auto& line) { return line.ends_with("SUBNET UP"); }));
  }

  void start_subnet() {
    make_directories(opensm_directory);
    for (const auto& [name, text] : lab::opensm_files(opensm_directory))
      write_file(path(name.c_str()), text);
    write_file(path("topology"), lab::infiniband_topology(machines_, machines_in_a_leafgroup));
    ibsim_.emplace(
        Command{lab::program("nimbus-emulator"), "infiniband", "--topology", path("topology")},
        path("ibsim.log"));
    await("ibsim", [] { return file_exists(lab::ibsim_socket); });
    opensm_.emplace(lab::opensm_command(opensm_directory), path("opensm.log"));
    agent_.emplace(lab::fabric_agent_command(opensm_directory, "127.0.0.1"), path("agent.log"));
    await("the agent", [] { return file_exists(path("agent/secret/token")); });
  }

  void declare_fabric() const {
    kube::write_secret(client_, {api::system_namespace, "fabric"},
                       {{"token", read_file(path("agent/secret/token"))},
                        {"pinned.crt", read_file(path("agent/secret/pinned.crt"))}});
    const Json manager{{"type", "OpenSM"},
                       {"url", fmt::format("https://127.0.0.1:{}", lab::fabric_agent_port)},
                       {"secret", "fabric"}};
    client_.create(api::Fabric::kind, {.name = "bench"}, {{"spec", {{"manager", manager}}}});
    await_ready(client_, api::Fabric::kind, {.name = "bench"});
  }

  void add_vpc(const char* name, bool has_a_partition) const {
    Json spec = vpc_spec({"10.0.0.0/16"});
    spec["infiniband"] = has_a_partition;
    client_.create(api::Vpc::kind, {holder, name}, {{"spec", spec}});
    await_ready(client_, api::Vpc::kind, {holder, name});
  }

  // An attachment is Ready once its Machine's ports have been read back with the VPC's key.
  void deliver(int first, int last, const char* vpc) {
    for (int number = first; number <= last; ++number, ++attached_)
      attach(client_, number, {holder, vpc});
    await_long("the attachments", [&] { return attachments_.has_ready(attached_); });
  }

  void release(int count, const char* vpc) {
    const auto id_of = [&](int number) {
      return kube::Name{holder, fmt::format("{}-{}", vpc, number)};
    };
    for (int number = 1; number <= count; ++number, --attached_)
      client_.remove(api::VpcAttachment::kind, {.id = id_of(number)});
    for (int number = 1; number <= count; ++number) attachments_.await_removal(id_of(number));
    const Readiness<api::Machine> machines(client_);
    cluster_.writes_once_settled(settings_.sample);
    await_long("the release", [&] { return machines.has_ready(machines_); });
  }

  const Settings& settings_;
  const int machines_ = settings_.max_dpus;
  const int at_once_ = machines_ / 10;
  ManagementCluster cluster_;
  const kube::Client& client_ = cluster_.admin();
  Readiness<api::VpcAttachment> attachments_{client_};
  int attached_ = 0;
  std::optional<Child> ibsim_;
  std::optional<Child> opensm_;
  std::optional<Child> agent_;
  std::unique_ptr<Child> controller_;
  std::vector<std::unique_ptr<Child>> simulators_;
};

}  // namespace

std::vector<Measurement> fabric(const Settings& settings) {
  std::vector<Measurement> all;
  FabricTrial trial(settings);
  for (int round = 0; round < settings.rounds; ++round) trial.add_round_to(all);
  return all;
}

}  // namespace nimbus::bench
