#include "simulated_fleet.h"

#include "controller/clusters/attachments.h"
#include "controller/clusters/clusters.h"
#include "controller/machines/rollouts.h"
#include "controller/machines/status.h"
#include "controller/machines/steps.h"

namespace nimbus::controller {
namespace {

const http::Artifact any_file{"http://files/f", std::string(64, 'a')};

template <class T>
void put_status(Objects<T>& all, const Name& id, const typename T::Status& status) {
  T object = *all.find(id);
  object.status = status;
  all.put(object);
}

redfish::Inventory sound_part() {
  const redfish::Facts settings{{"SecureBoot", "Enabled"},
                                {"Mode", "DpuMode"},
                                {"HostRshim", "Disabled"},
                                {"HostPrivilegeLevel", "Restricted"}};
  return {true, {{"system", "1"}}, {{"DPU_OS", "1"}}, {}, settings, settings};
}

}  // namespace

void SimulatedFleet::SetUp() {
  Cloud::SetUp();
  world.machines = {};
  world.dpus = {};
  edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) {
    spec.lifecycle = {"onboarding", "image"};
    spec.lifecycle.timers = {5s, 5s, 10s, 20s, 30s, 30s, 30s, 30s, 30s, 30s};
    spec.lifecycle.timers.erase = 30s;
  });
  add_image("image");
  world.baselines.put({meta({.name = "baseline"}),
                       {.components = {{api::Component::Target::dpu, "DPU_OS", "1", any_file}}}});
  add_cluster(api::system_namespace, "onboarding");
  add_cluster("acme", "acme");
}

void SimulatedFleet::add_cluster(const std::string& tenant, const std::string& name) {
  world.namespaces.put({meta({.name = tenant})});
  add_vpc(name, {primary({"10.240.0.0/24"_net})}, tenant);
  edit(world.vpcs, {tenant, name}, [](api::Vpc::Spec& spec) {
    spec.vpc_prefixes = {{"pods", "10.244.0.0/16"_net},
                         {"services", "10.245.0.0/22"_net, api::VpcPrefix::Type::service}};
  });
  world.clusters.put(
      {meta({tenant, name}),
       {.endpoint = {"100.127.0.1"_ip, 6443}, .vpc = name, .v4 = {"pods", "services"}}});
  observed.clusters[{tenant, name}] = {};
}

// Its command line tells a DPU which it is.
void SimulatedFleet::add_image(const std::string& name) {
  world.images.put({meta({.name = name}), {any_file, any_file, name}});
}

void SimulatedFleet::register_machine(const std::string& name, int dpus) {
  api::Machine machine{meta({.name = name}), {.zone = "Z", .bmc = api::BmcAccess{"bmc"}}};
  for (int n = 0; n < dpus; ++n)
    machine.spec.dpus.push_back({fmt::format("{}-dpu{}", name, n),
                                 {{fmt::format("eth{}", n), "02:00:00:00:00:01"_mac}},
                                 {"bmc"}});
  for (const auto& [part, bmc] : machine.bmcs()) observed.readings[name][part] = sound_part();
  world.machines.put(machine);
}

void SimulatedFleet::give(const std::string& machine, const std::string& tenant,
                          const std::string& cluster) {
  edit(world.machines, {.name = machine}, [&](api::Machine::Spec& spec) {
    spec.tenant = tenant;
    spec.cluster = cluster;
  });
}

void SimulatedFleet::ask(const std::string& machine, const std::string& request) {
  api::Machine changed = *world.machines.find(machine);
  changed.request = fmt::format("{} {}", request, ++objects);
  world.machines.put(changed);
}

void SimulatedFleet::set_node_ready(const std::string& machine, bool ready) {
  auto& nodes = observed.clusters.at(status_of(machine).holder.cluster_id()).nodes;
  kube::Node node = *nodes.find(machine);
  node.ready.ok = ready;
  nodes.put(node);
}

void SimulatedFleet::store_plans() {
  const World before = world;
  for (const api::Cluster& cluster : before.clusters)
    if (!cluster.meta.read_error)
      put_status(world.clusters, cluster.meta.id, cluster_status(cluster, before, observed));
  const RolloutPlan rollouts = plan_rollouts(before, observed, now);
  put_status(world.zones, {.name = "z"}, {rollouts.zones.at("z")});
  put_status(world.baselines, {.name = "baseline"}, rollouts.baselines.at("baseline"));
  for (const api::Machine& machine : before.machines) {
    const std::string& name = machine.meta.id.name;
    const auto offer =
        rollouts.offers.contains(name) ? std::optional(rollouts.offers.at(name)) : std::nullopt;
    const api::MachineStatus status = machine_status(machine, before, observed, {offer}, now);
    if (status == machine.status || machine.meta.read_error) continue;
    auto stored = api::MachineStatus::read(Field::parse_json(serialise(status.to_json())));
    stored.ready = status.ready;
    EXPECT_TRUE(stored == status) << "not all of it is stored: " << serialise(status.to_json());
    put_status(world.machines, machine.meta.id, stored);
    if (status.state != machine.status.state) histories[name].push_back(status.state);
  }
  const AttachmentPlan attachments = plan_node_attachments(world, observed);
  for (const api::Meta& unwanted : attachments.unwanted) world.attachments.erase(unwanted.id);
  for (const api::VpcAttachment& attachment : attachments.relabelled)
    world.attachments.put(attachment);
  for (api::VpcAttachment attachment : attachments.missing) {
    const kube::Labels labels = std::exchange(attachment.meta, meta(attachment.meta.id)).labels;
    attachment.meta.labels = labels;
    world.attachments.put(attachment);
  }
}

// A data plane that is given CPUs cannot start.
void SimulatedFleet::play_dpus() {
  for (const api::Dpu& dpu : Objects<api::Dpu>(world.dpus)) {
    const std::string& name = dpu.meta.id.name;
    const config::Tuning tuning = dpu.spec.network.value_or(api::NetworkSettings()).dataplane;
    const bool crashes = crashing.contains(name) && now.time_since_epoch() / 1s % 2 == 0;
    if (crashes || tuning != dpu.status.tuning) ++runs[name];
    const auto& records = status_of(dpu.spec.machine).dpus;
    api::Dpu::Status status{
        .ready = {tuning.cpus.empty(), tuning.cpus.empty() ? "InForce" : "DataplaneDown"},
        .applied_generation = dpu.meta.generation,
        .run = std::to_string(runs[name]),
        .enrolment = records.contains(name) ? records.at(name).enrolment : "",
        .tuning = tuning,
        .boot = boot_report_of(dpu),
        .config_level = config_level};
    for (const api::Binding& binding : dpu.spec.bindings)
      if (!binding.releasing) status.port_vpcs[binding.interface().port] = binding.vpc.name;
    put_status(world.dpus, dpu.meta.id, status);
    world.heartbeats.put({{.id = {api::heartbeat_namespace, name}}, name, now, 40s});
  }
}

api::BootReport SimulatedFleet::boot_report_of(const api::Dpu& dpu) const {
  if (!dpu.spec.boot) return {};
  const std::string& image = dpu.spec.boot->files.command_line;
  if (refused_images.contains(image))
    return {.problem = refused_images.at(image), .is_refused = true};
  const bool has_stopped =
      failing_images.contains(image) && status_of(dpu.spec.machine).is_at(api::Action::join);
  return {.id = dpu.spec.boot->id(),
          .stage = has_stopped ? failing_images.at(image) : config::boot::Stage::no_dhcp,
          .awaits_seed = awaiting_seed.contains(dpu.spec.machine)};
}

void SimulatedFleet::join_cluster(const api::Machine& machine) {
  const std::string& name = machine.meta.id.name;
  ++boots[name];
  awaiting_seed.erase(name);
  if (failing_images.contains(machine.status.boot.image)) return;
  const auto& interface = primary_binding(machine, world)->binding.interface();
  observed.clusters.at(machine.status.holder.cluster_id())
      .nodes.put({.meta = meta(machine.meta.id),
                  .addresses = {interface.addresses.front().address.text()},
                  .boot_id = std::to_string(objects),
                  .ready = {true}});
}

void SimulatedFleet::play_job(const api::Machine& machine) {
  using api::Action;
  const api::MachineStatus& status = machine.status;
  if (status.steps.empty() || status.steps.front().action == stuck) return;
  const api::Step& step = status.steps.front();
  const std::string& name = machine.meta.id.name;
  if (step.action == Action::join && awaiting_seed.contains(name)) join_cluster(machine);
  if (executor_of(step.action) == Executor::planner) return;
  const MachineContext context{machine, *world.zone("z"), world, observed, now};
  Outcome outcome = step_done();
  if (step.action == Action::offer_boot)
    outcome.offer = {.image = context.image(),
                     .data = "seed",
                     .stale_boot_id = context.node() != nullptr ? context.node()->boot_id : ""};
  if (step.action == Action::withdraw_token) outcome.offer = {.image = status.boot.image};
  if (step.action == Action::enrol_tpm) outcome.tpm = "the TPM of " + name;
  if (step.action == Action::attest && tampered.contains(name))
    outcome = {.kind = Outcome::Kind::failed, .message = tampered.at(name), .is_a_mismatch = true};
  const bool restarts = step.action == Action::install || step.action == Action::restart;
  for (const api::MachineDpu& dpu : machine.spec.dpus)
    if (step.action == Action::power_off || (restarts && step.part == dpu.name)) ++runs[dpu.name];
  if (restarts && step.part == api::the_host) awaiting_seed.insert(name);
  if (context.view() != nullptr) {
    auto& nodes = observed.clusters.at(status.holder.cluster_id()).nodes;
    if (step.action == Action::leave) nodes.erase(machine.meta.id);
  }
  observed.attempts[name] = {status.progress, outcome};
}

void SimulatedFleet::tick(int seconds) {
  for (; seconds > 0; --seconds) {
    now += 1s;
    pass();
    play_dpus();
    store_plans();
    for (const api::Machine& machine : world.machines) play_job(machine);
  }
}

void SimulatedFleet::run_until(const std::string& machine, api::State state) {
  const auto has_arrived = [&] {
    return status_of(machine).state == state && status_of(machine).steps.empty();
  };
  for (int seconds = 0; seconds < 300 && !has_arrived(); ++seconds) tick();
  ASSERT_TRUE(has_arrived()) << machine << " is not " << name(state) << ": "
                             << status_of(machine).ready.message;
}

}  // namespace nimbus::controller
