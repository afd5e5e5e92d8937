#include "inspect/status.h"

#include <set>

#include "api/bare_metal.h"
#include "api/connections.h"
#include "api/dpu.h"
#include "api/firewall.h"
#include "api/fleet_work.h"
#include "api/node_pool.h"
#include "api/operations.h"
#include "api/public_ip.h"
#include "api/reports.h"
#include "api/tenant.h"
#include "api/vpc.h"
#include "api/zone.h"
#include "base/text.h"
#include "inspect/sections.h"
#include "kube/lease.h"

namespace nimbus::inspect {
namespace {

struct Event {
  static constexpr kube::Kind kind{"v1", "Event", "events"};

  kube::Meta meta;
  std::string subject_uid;
  Json fields;

  static Event read(const Field& object) {
    const Field subject = object["involvedObject"];
    return {kube::Meta::read(object),
            subject["uid"].text_or_empty(),
            {{"time", object["lastTimestamp"].text_or_empty()},
             {"kind", subject["kind"].text_or_empty()},
             {"name", subject["name"].text_or_empty()},
             {"reason", object["reason"].text_or_empty()},
             {"message", object["message"].text_or_empty()}}};
  }
};

// How far its host has got. A Node that is neither booting nor Ready has nothing to show.
std::string_view boot_of(const api::Machine& machine, const kube::Objects<api::Dpu>& dpus) {
  const api::MachineStatus& status = machine.status;
  if (!status.holder.cluster.empty() && !status.is_at(api::Action::join))
    return status.checks[api::Check::cluster].passes() ? "joined" : "";
  config::boot::Stage stage{};
  for (const api::MachineDpu& listed : machine.spec.dpus)
    if (const api::Dpu* dpu = dpus.find(listed.name))
      stage = std::max(stage, dpu->status.boot.stage);
  return describe(stage);
}

// Reasons that pass by themselves. One that has lasted this long is a problem after all.
bool is_progress(const kube::Ready& ready) {
  constexpr Duration max_time = 5min;
  constexpr std::array<std::string_view, 13> reasons{
      "Pending",     "Applying",    "Updating",   "Deleting",      "Detaching",
      "MachineBusy", "UnderTarget", "OverTarget", "PendingDelete", "Starting",
      "Restoring",   "InProgress",  "RollingOut"};
  const auto since = parse_timestamp(ready.since);
  return std::ranges::count(reasons, ready.reason) > 0 &&
         (!since || WallClock::now() < *since + max_time);
}

// What its status says, if that can be trusted.
template <class T>
kube::Ready readiness_of(const T& object) {
  if (const auto& error = object.meta.read_error)
    return {false, api::Problem::unreadable, error->message};
  if (object.status.ready.observed_generation != object.meta.generation)
    return {false, "Pending", "its latest change has not been acted on yet"};
  return object.status.ready;
}

// Whether its Machine has yet to install or restart it, or to see it back.
bool is_being_restarted(const api::Dpu& dpu, const api::Machine* machine) {
  const api::Step wait{api::Action::await_dpu, dpu.meta.id.name};
  return machine != nullptr && std::ranges::count(machine->status.steps, wait) > 0;
}

std::string time_text(WallTime time) { return time == WallTime() ? "" : timestamp(time); }

Json leafgroups_of(const kube::Objects<api::Machine>& machines) {
  std::map<std::array<std::string, 4>, std::pair<int, int>> counts;  // Of all, and of those free.
  for (const api::Machine& machine : machines) {
    if (machine.location("leafgroup").empty()) continue;
    auto& [all, free] = counts[{machine.location("fabric"), machine.location("superpod"),
                                machine.location("leafgroup"), machine.spec.instance_type}];
    ++all;
    if (machine.status.state == api::State::ready && machine.status.ready.ok &&
        machine.spec.tenant.empty())
      ++free;
  }
  return json_list(counts, [](const auto& one) {
    const auto& [fabric, superpod, leafgroup, type] = one.first;
    return Json{{"fabric", fabric}, {"superpod", superpod},         {"leafgroup", leafgroup},
                {"type", type},     {"machines", one.second.first}, {"free", one.second.second}};
  });
}

class Report : public Sections {
 public:
  Report(const kube::Client& client, const Scope& given)
      : client_(client), given_(given), all_clusters_(list_namespaced<api::Cluster>()) {
    check_namespace(client, given);
    check_controller();
    add_machines();
    add_clusters();
    add_vpcs();
    if (given.machine.empty()) add_newer_kinds();
    add_controllers_problems();
    if (!given.machine.empty()) add_events();
  }

 private:
  // A tenant may list only its own namespace, and is shown just that.
  template <class T>
  kube::Objects<T> list_if_allowed(const std::string& namespace_name = {}) const {
    return ignoring(ErrorKind::forbidden,
                    [&] { return client_.list_all<T>({.namespace_name = namespace_name}); });
  }

  template <class T>
  kube::Objects<T> list_namespaced() const {
    try {
      return client_.list_all<T>({.namespace_name = given_.namespace_name});
    } catch (const Failure& refusal) {
      if (!refusal.is(ErrorKind::forbidden) || !given_.namespace_name.empty()) throw;
      return client_.list_all<T>({.namespace_name = given_.own_namespace});
    }
  }

  template <class T>
  void add(Section& section, const T& object, Json item) {
    const kube::Ready ready = readiness_of(object);
    add(section, T::kind, object.meta, std::move(item), ready, is_progress(ready));
  }

  void add(Section& section, const kube::Kind& kind, const kube::Meta& meta, Json item,
           const kube::Ready& ready, bool is_in_progress) {
    item.update({{"namespace", meta.id.namespace_name},
                 {"name", meta.id.name},
                 {"ready", ready.ok},
                 {"reason", ready.reason},
                 {"message", ready.message},
                 {"inProgress", is_in_progress}});
    if (api::needs_attention(ready)) add_problem(kind, meta.id.text(), ready, is_in_progress);
    shown_.insert(meta.uid);
    section.items.push_back(std::move(item));
  }

  void add_problem(const kube::Kind& kind, const std::string& name, const kube::Ready& ready,
                   bool is_in_progress = false) {
    problems_.items.push_back({{"kind", kind.name},
                               {"name", name},
                               {"reason", ready.reason},
                               {"message", ready.message},
                               {"inProgress", is_in_progress}});
  }

  void add_orders() {
    for (const api::MachineOrder& order :
         ignoring(ErrorKind::forbidden, [&] { return list_namespaced<api::MachineOrder>(); }))
      add(orders_, order,
          {{"type", order.spec.instance_type},
           {"machine", order.status.machine},
           {"addresses", order.status.addresses}});
  }

  void add_tenants() {
    for (const api::Tenant& tenant : list_if_allowed<api::Tenant>())
      if (given_.namespace_name.empty() || tenant.meta.id.name == given_.namespace_name)
        add(tenants_, tenant,
            {{"machines", tenant.status.machines}, {"clusters", tenant.status.clusters}});
  }

  // For a kind that has no section.
  template <class T>
  void add_problems_of() {
    for (const T& object : list_if_allowed<T>())
      if (const kube::Ready ready = readiness_of(object); !ready.ok)
        add_problem(T::kind, object.meta.id.text(), ready, is_progress(ready));
  }

  // The previous release's controller comes without these kinds.
  void add_newer_kinds() {
    ignoring(ErrorKind::not_found, [&] {
      add_orders();
      add_tenants();
      if (!given_.namespace_name.empty()) return;
      add_problems_of<api::DataplaneRollout>();
      add_problems_of<api::Maintenance>();
    });
  }

  // A tenant may not read these. It is told by an event.
  void add_controllers_problems() {
    const auto stored = get_if_allowed(client_, api::ProblemList::kind, api::ProblemList::id());
    if (!stored) return;
    for (const api::Problem& one : api::ProblemList::read(*stored).items) {
      const auto is_it = [&](const Json& shown) {
        return shown["kind"] == one.kind && shown["name"] == one.name &&
               shown["reason"] == one.reason;
      };
      const bool is_in_scope =
          (given_.namespace_name.empty() || one.name.starts_with(given_.namespace_name + "/")) &&
          is_asked_for(one.name);
      if (is_in_scope && std::ranges::none_of(problems_.items, is_it))
        add_problem({.name = one.kind}, one.name, {false, one.reason, one.message});
    }
  }

  bool is_asked_for(const std::string& machine) const {
    return given_.machine.empty() || machine == given_.machine;
  }

  // Without a controller every other status is only the last one written.
  void check_controller() try {
    const kube::Name id{api::system_namespace, "nimbus-controller"};
    const auto stored = client_.get(kube::Lease::kind, id);
    const kube::Lease lease = stored ? kube::Lease::read(*stored) : kube::Lease();
    if (lease.holder.empty() || !lease.is_live(WallClock::now()))
      add_problem(kube::Lease::kind, id.text(),
                  {false, "NoLeader", "no controller is running, so statuses may be stale"});
  } catch (const Failure& refusal) {
    if (!refusal.is(ErrorKind::forbidden)) throw;
  }

  void add_held_machines() {
    const kube::Name id{
        given_.namespace_name.empty() ? given_.own_namespace : given_.namespace_name,
        api::HeldMachines::name};
    const auto stored = get_if_allowed(client_, api::HeldMachines::kind, id);
    if (!stored) return;
    const api::HeldMachines held = api::HeldMachines::read(*stored);
    for (const api::MachineSummary& machine : held.machines())
      if (is_asked_for(machine.name))
        add_machine(machine, {.id = {.name = machine.name}, .uid = machine.name}, {{"boot", ""}});
    if (held.omitted > 0)
      add_problem(
          api::HeldMachines::kind, id.text(),
          {false, "TooMany",
           fmt::format("{} more Machines are not shown; those that are not Ready come first",
                       held.omitted)});
  }

  void add_machine(const api::MachineSummary& machine, const kube::Meta& meta, Json item) {
    item.update({{"zone", machine.zone},
                 {"type", machine.instance_type},
                 {"tenant", machine.tenant},
                 {"cluster", machine.cluster},
                 {"pool", machine.pool},
                 {"rack", machine.rack},
                 {"state", name(machine.state)},
                 {"since", time_text(machine.since)},
                 {"waitsFor", machine.waits_for}});
    add(machines_, api::Machine::kind, meta, std::move(item), machine.ready,
        machine.is_in_progress);
    add_checks(machine);
  }

  // Whether a spare has been given to someone who can take it.
  bool awaits_delivery(const api::Machine& machine) const {
    const api::Cluster* cluster = all_clusters_.find(machine.cluster_id());
    return machine.status.ready.reason == "Undelivered" && !machine.status.claim.tenant.empty() &&
           (machine.spec.cluster.empty() || (cluster != nullptr && cluster->status.ready.ok));
  }

  void add_machine(const api::Machine& machine, const kube::Objects<api::Dpu>& dpus) {
    api::MachineSummary summary = api::MachineSummary::of(machine);
    summary.ready = readiness_of(machine);
    summary.is_in_progress =
        !machine.meta.read_error &&
        (summary.is_in_progress || is_progress(summary.ready) || awaits_delivery(machine));
    const api::FormerPool& former = machine.status.former_pool;
    add_machine(
        summary, machine.meta,
        {{"boot", boot_of(machine, dpus)},
         {"cause", machine.status.cause},
         {"replaces", machine.pool_claim() != nullptr ? machine.pool_claim()->replaces : ""},
         {"formerPool", former.path},
         {"leftPool", time_text(former.left)},
         {"replacedBy", former.replaced_by}});
  }

  void add_machines() {
    const auto machines = list_if_allowed<api::Machine>();
    if (machines.size() == 0) return add_held_machines();
    for (const api::Recovery& recovery : list_if_allowed<api::Recovery>())
      add_problem(api::Recovery::kind, recovery.meta.id.name, recovery.status.ready);
    std::set<std::string> listed;
    if (given_.machine.empty()) {
      add_rollouts<api::Zone>();
      add_rollouts<api::FirmwareBaseline>();
      for (const api::NodeImage& image : list_if_allowed<api::NodeImage>())
        if (const kube::Ready& ready = image.status.ready; !ready.ok && !ready.reason.empty())
          add_problem(api::NodeImage::kind, image.meta.id.name, ready);
    }
    if (given_.machine.empty()) add_fabrics(machines);
    const auto dpus = list_if_allowed<api::Dpu>();
    for (const api::Machine& machine : machines) {
      if (!is_asked_for(machine.meta.id.name)) continue;
      if (!given_.namespace_name.empty() && machine.spec.tenant != given_.namespace_name) continue;
      listed.insert(machine.meta.id.name);
      add_machine(machine, dpus);
    }
    const auto heartbeats = list_if_allowed<kube::Lease>(api::heartbeat_namespace);
    for (const api::Dpu& dpu : dpus)
      if (listed.contains(dpu.spec.machine) ||
          (given_.machine.empty() && given_.namespace_name.empty()))
        add_dpu(dpu, heartbeats.find({api::heartbeat_namespace, dpu.meta.id.name}),
                machines.find(dpu.spec.machine));
  }

  void add_fabrics(const kube::Objects<api::Machine>& machines) {
    for (const api::Fabric& fabric : list_if_allowed<api::Fabric>()) {
      add(fabrics_, fabric,
          {{"manager", fabric.is_managed() ? name(fabric.spec.manager->type) : "none"},
           {"machines", fabric.status.machines},
           {"switches", fabric.status.switches},
           {"partitions", fabric.status.partitions.size()}});
      for (const api::Fabric::Partition& partition : fabric.status.partitions)
        members_[{fabric.meta.id.name, partition.pkey}] = partition.machines;
    }
    leafgroups_.items = leafgroups_of(machines);
  }

  // A tenant may not read Fabrics, so the keys are taken from the VPC.
  void add_partitions(const api::Vpc& vpc) {
    for (const auto& key : vpc.status.partition_keys)
      partitions_.items.push_back(
          {{"fabric", key.first},
           {"pkey", key.second},
           {"namespace", vpc.meta.id.namespace_name},
           {"vpc", vpc.meta.id.name},
           {"machines", members_.contains(key) ? Json(members_.at(key)) : Json()}});
  }

  template <class T>
  void add_rollouts() {
    for (const T& object : list_if_allowed<T>())
      add(rollouts_, object,
          {{"kind", T::kind.name},
           {"machines", object.status.machines},
           {"updated", object.status.updated},
           {"updating", object.status.updating}});
  }

  // Of a whole fleet, only those that fail.
  void add_checks(const api::MachineSummary& machine) {
    for (size_t i = 0; const api::Check& check : machine.checks) {
      if (given_.machine.empty() ? check.fails() : !check.reason.empty())
        checks_.items.push_back({{"machine", machine.name},
                                 {"name", api::Check::names[i]},
                                 {"passes", check.ok},
                                 {"reason", check.reason},
                                 {"message", check.message},
                                 {"inProgress", !check.passes() && machine.is_in_progress}});
      ++i;
    }
  }

  void add_clusters() {
    if (!given_.machine.empty()) return;
    for (const api::Cluster& cluster : all_clusters_) {
      add(clusters_, cluster, {{"vpc", cluster.spec.vpc}, {"machines", cluster.status.machines}});
      for (const api::PoolSummary& pool : cluster.status.pools) add_pool(cluster.meta.id, pool);
      for (const api::LoadBalancer& balancer : cluster.status.load_balancers)
        balancers_.items.push_back({{"namespace", cluster.meta.id.namespace_name},
                                    {"cluster", cluster.meta.id.name},
                                    {"service", balancer.service},
                                    {"address", balancer.shared.address},
                                    {"scope", balancer.shared.is_public ? "public" : "private"}});
    }
  }

  void add_pool(const kube::Name& cluster, const api::PoolSummary& pool) {
    pools_.items.push_back({{"namespace", cluster.namespace_name},
                            {"cluster", cluster.name},
                            {"name", pool.name},
                            {"type", pool.instance_type},
                            {"target", pool.target},
                            {"current", pool.current},
                            {"queued", pool.queued},
                            {"ready", pool.ready.ok},
                            {"reason", pool.ready.reason},
                            {"message", pool.ready.message},
                            {"inProgress", is_progress(pool.ready)}});
    if (!pool.ready.ok)
      add_problem(api::NodePool::kind, cluster.text() + "/" + pool.name, pool.ready,
                  is_progress(pool.ready));
  }

  void add_dpu(const api::Dpu& dpu, const kube::Lease* heartbeat, const api::Machine* machine) {
    std::vector<std::string> uplinks;
    for (const api::Uplink& uplink : dpu.status.uplinks)
      if (uplink.is_up) uplinks.push_back(uplink.name);
    kube::Ready ready = readiness_of(dpu);
    if (!dpu.meta.read_error && (heartbeat == nullptr || !heartbeat->is_live(WallClock::now())))
      ready = {false, "Silent", "its operator sends no heartbeat; it may still be forwarding"};
    add(dpus_, api::Dpu::kind, dpu.meta,
        {{"machine", dpu.spec.machine},
         {"vtep", dpu.spec.vtep},
         {"asn", dpu.spec.asn},
         {"uplinks", uplinks}},
        ready, is_progress(ready) || (!ready.ok && is_being_restarted(dpu, machine)));
  }

  void add_vpcs() {
    std::set<kube::Name> attached;
    std::set<kube::Name> attachments;
    for (const api::VpcAttachment& attachment : list_namespaced<api::VpcAttachment>()) {
      if (!is_asked_for(attachment.spec.machine)) continue;
      attached.insert(attachment.vpc_id());
      attachments.insert(attachment.meta.id);
      add(attachments_, attachment,
          {{"vpc", attachment.spec.vpc},
           {"machine", attachment.spec.machine},
           {"interface", attachment.status.interface},
           {"vlan", attachment.status.vlan == 0 ? Json() : Json(attachment.status.vlan)},
           {"addresses", attachment.status.addresses}});
    }
    for (const api::Vpc& vpc : list_namespaced<api::Vpc>()) {
      if (!given_.machine.empty() && !attached.contains(vpc.meta.id)) continue;
      add(vpcs_, vpc,
          {{"zone", vpc.spec.zone},
           {"vni", vpc.status.vni},
           {"machines", vpc.status.attachments},
           {"encryption", config::name(vpc.status.encryption)},
           {"prefixes", vpc.address_space()}});
      add_partitions(vpc);
    }
    for (const api::FirewallPolicy& policy : list_namespaced<api::FirewallPolicy>())
      if (given_.machine.empty() || attached.contains(policy.vpc_id()))
        add(policies_, policy,
            {{"vpc", policy.spec.vpc},
             {"priority", policy.spec.priority},
             {"rules", policy.spec.load.rules},
             {"attachments", policy.status.attachments}});
    for (const api::PublicIp& ip : list_namespaced<api::PublicIp>())
      if (given_.machine.empty() || attachments.contains(ip.attachment_id()))
        add(public_ips_, ip, {{"address", ip.status.address}, {"attachment", ip.spec.attachment}});
    add_connections(attached);
  }

  void add_connections(const std::set<kube::Name>& attached) {
    for (const api::VpcPeering& half : list_namespaced<api::VpcPeering>())
      if (given_.machine.empty() || attached.contains(half.vpc_id()))
        add(peerings_, half,
            {{"vpc", half.spec.vpc},
             {"peer", half.spec.peer.text()},
             {"imported", half.status.imported}});
    for (const api::DirectConnect& link : list_namespaced<api::DirectConnect>())
      if (given_.machine.empty() || attached.contains(link.vpc_id()))
        add(direct_connects_, link,
            {{"vpc", link.spec.vpc}, {"edge", link.spec.edge}, {"routes", link.status.routes}});
  }

  void add_events() {
    constexpr size_t max_events = 20;
    if (shown_.empty()) fail("there is no Machine '{}' that you can see", given_.machine);
    std::map<uint64_t, Json> in_order;
    const auto take = [&](const kube::Objects<Event>& events) {
      for (const Event& event : events)
        if (shown_.contains(event.subject_uid)) in_order[event.meta.version] = event.fields;
    };
    take(list_namespaced<Event>());
    if (!given_.namespace_name.empty())
      take(list_if_allowed<Event>("default"));  // A Machine's are there.
    while (in_order.size() > max_events) in_order.erase(in_order.begin());
    for (const auto& [version, fields] : in_order) events_.items.push_back(fields);
  }

  const kube::Client& client_;
  const Scope& given_;
  const kube::Objects<api::Cluster> all_clusters_;
  std::set<std::string> shown_;
  std::map<std::pair<std::string, api::PKey>, int> members_;  // By Fabric and key.
};

}  // namespace

std::vector<Section> status(const kube::Client& client, const Scope& scope) {
  return Report(client, scope).in_order();
}

Json to_json(const std::vector<Section>& sections) {
  Json all;
  for (const Section& section : sections) all[section.key] = section.items;
  return all;
}

}  // namespace nimbus::inspect
