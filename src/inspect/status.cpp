#include "inspect/status.h"

#include <set>

#include "api/dpu.h"
#include "api/firewall.h"
#include "api/machine.h"
#include "api/node_pool.h"
#include "api/problems.h"
#include "api/public_ip.h"
#include "api/recovery.h"
#include "api/vpc.h"
#include "api/zone.h"
#include "base/text.h"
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

class Report {
 public:
  Report(const kube::Client& client, const Scope& given) : client_(client), given_(given) {
    add_machines();
    add_clusters();
    add_vpcs();
    add_controllers_problems();
    if (!given.machine.empty()) add_events();
  }

  std::vector<Section> sections() const {
    return {problems_,  machines_, checks_,      dpus_,     rollouts_,   clusters_, pools_,
            balancers_, vpcs_,     attachments_, policies_, public_ips_, events_};
  }

 private:
  // A tenant may list only its own namespace, and is shown just that.
  template <class T>
  kube::Objects<T> list_if_allowed(const std::string& space = {}) const {
    try {
      return client_.list_all<T>({.space = space});
    } catch (const kube::ApiError& refusal) {
      if (refusal.status != kube::ApiError::forbidden) throw;
      return {};
    }
  }

  template <class T>
  kube::Objects<T> list_namespaced() const {
    try {
      return client_.list_all<T>({.space = given_.space});
    } catch (const kube::ApiError& refusal) {
      if (refusal.status != kube::ApiError::forbidden || !given_.space.empty()) throw;
      return client_.list_all<T>({.space = given_.own_space});
    }
  }

  template <class T>
  void add(Section& section, const T& object, Json item,
           const std::optional<kube::Ready>& known = {}) {
    kube::Ready ready = known.value_or(object.status.ready);
    if (!known && ready.observed_generation != object.meta.generation)
      ready = {false, "Pending", "its latest change has not been acted on yet"};
    if (const auto& error = object.meta.read_error)
      ready = {false, api::Problem::unreadable, error->message};
    item.update({{"namespace", object.meta.id.space},
                 {"name", object.meta.id.name},
                 {"ready", ready.ok},
                 {"reason", ready.reason},
                 {"message", ready.message}});
    if (api::needs_attention(ready)) add_problem(T::kind, object.meta.id.text(), ready);
    shown_.insert(object.meta.uid);
    section.items.push_back(std::move(item));
  }

  void add_problem(const kube::Kind& kind, const std::string& name, const kube::Ready& ready) {
    problems_.items.push_back({{"kind", kind.name},
                               {"name", name},
                               {"reason", ready.reason},
                               {"message", ready.message}});
  }

  // A tenant may not read these. It is told by an event.
  void add_controllers_problems() try {
    const auto stored = client_.get(api::ProblemList::kind, api::ProblemList::id());
    if (!stored) return;
    for (const api::Problem& one : api::ProblemList::read(*stored).items) {
      const auto is_it = [&](const Json& shown) {
        return shown["kind"] == one.kind && shown["name"] == one.name &&
               shown["reason"] == one.reason;
      };
      const bool is_in_scope = (given_.space.empty() || one.name.starts_with(given_.space + "/")) &&
                               is_asked_for(one.name);
      if (is_in_scope && std::ranges::none_of(problems_.items, is_it))
        add_problem({.name = one.kind}, one.name, {false, one.reason, one.message});
    }
  } catch (const kube::ApiError& refusal) {
    if (refusal.status != kube::ApiError::forbidden) throw;
  }

  bool is_asked_for(const std::string& machine) const {
    return given_.machine.empty() || machine == given_.machine;
  }

  // Without a controller every other status is only the last one written.
  void check_controller() {
    const auto leases = list_if_allowed<kube::Lease>(api::system_namespace);
    const kube::Lease* lease = leases.find(kube::Name{api::system_namespace, "nimbus-controller"});
    if (lease == nullptr || lease->holder.empty() || !lease->is_live(WallClock::now()))
      add_problem(kube::Lease::kind, "nimbus-system/nimbus-controller",
                  {false, "NoLeader", "no controller is running, so statuses may be stale"});
  }

  void add_machines() {
    const auto machines = list_if_allowed<api::Machine>();
    if (machines.size() == 0) return;
    check_controller();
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
    const auto dpus = list_if_allowed<api::Dpu>();
    for (const api::Machine& machine : machines) {
      if (!is_asked_for(machine.meta.id.name)) continue;
      if (!given_.space.empty() && machine.spec.tenant != given_.space) continue;
      listed.insert(machine.meta.id.name);
      add(machines_, machine,
          {{"zone", machine.spec.zone},
           {"type", machine.spec.instance_type},
           {"tenant", machine.spec.tenant},
           {"cluster", machine.spec.cluster},
           {"pool", machine.seat() != nullptr ? machine.seat()->pool : ""},
           {"rack", value_in(machine.spec.topology, "rack")},
           {"state", name(machine.status.state)},
           {"boot", boot_of(machine, dpus)}});
      add_checks(machine);
    }
    const auto heartbeats = list_if_allowed<kube::Lease>(api::heartbeat_namespace);
    for (const api::Dpu& dpu : dpus)
      if (listed.contains(dpu.spec.machine) || (given_.machine.empty() && given_.space.empty()))
        add_dpu(dpu, heartbeats.find({api::heartbeat_namespace, dpu.meta.id.name}));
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
  void add_checks(const api::Machine& machine) {
    for (size_t i = 0; const api::Check& check : machine.status.checks) {
      if (given_.machine.empty() ? check.fails() : !check.reason.empty())
        checks_.items.push_back({{"machine", machine.meta.id.name},
                                 {"name", api::Check::names[i]},
                                 {"passes", check.ok},
                                 {"reason", check.reason},
                                 {"message", check.message}});
      ++i;
    }
  }

  void add_clusters() {
    if (!given_.machine.empty()) return;
    for (const api::Cluster& cluster : list_namespaced<api::Cluster>()) {
      add(clusters_, cluster, {{"vpc", cluster.spec.vpc}, {"machines", cluster.status.machines}});
      for (const api::PoolSummary& pool : cluster.status.pools) add_pool(cluster.meta.id, pool);
      for (const api::LoadBalancer& balancer : cluster.status.load_balancers)
        balancers_.items.push_back({{"namespace", cluster.meta.id.space},
                                    {"cluster", cluster.meta.id.name},
                                    {"service", balancer.service},
                                    {"address", balancer.shared.address},
                                    {"scope", balancer.shared.is_public ? "public" : "private"}});
    }
  }

  void add_pool(const kube::Name& cluster, const api::PoolSummary& pool) {
    pools_.items.push_back({{"namespace", cluster.space},
                            {"cluster", cluster.name},
                            {"name", pool.name},
                            {"type", pool.instance_type},
                            {"target", pool.target},
                            {"current", pool.current},
                            {"queued", pool.queued},
                            {"ready", pool.ready.ok},
                            {"reason", pool.ready.reason},
                            {"message", pool.ready.message}});
    if (!pool.ready.ok)
      add_problem(api::NodePool::kind, cluster.text() + "/" + pool.name, pool.ready);
  }

  void add_dpu(const api::Dpu& dpu, const kube::Lease* heartbeat) {
    std::vector<std::string> uplinks;
    for (const auto& [name, is_up] : dpu.status.uplinks)
      if (is_up) uplinks.push_back(name);
    std::optional<kube::Ready> silence;
    if (heartbeat == nullptr || !heartbeat->is_live(WallClock::now()))
      silence = {false, "Silent", "its operator sends no heartbeat; it may still be forwarding"};
    add(dpus_, dpu,
        {{"machine", dpu.spec.machine},
         {"vtep", dpu.spec.vtep},
         {"asn", dpu.spec.asn},
         {"uplinks", uplinks}},
        silence);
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
           {"addresses", attachment.status.addresses}});
    }
    for (const api::Vpc& vpc : list_namespaced<api::Vpc>())
      if (given_.machine.empty() || attached.contains(vpc.meta.id))
        add(vpcs_, vpc,
            {{"zone", vpc.spec.zone},
             {"vni", vpc.status.vni},
             {"machines", vpc.status.attachments},
             {"encryption", config::name(vpc.status.encryption)},
             {"prefixes", vpc.address_space()}});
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
  }

  void add_events() {
    constexpr size_t most_events = 20;
    if (shown_.empty()) fail("there is no Machine '{}' that you can see", given_.machine);
    std::map<uint64_t, Json> in_order;
    for (const Event& event : list_namespaced<Event>())
      if (shown_.contains(event.subject_uid)) in_order[event.meta.version] = event.fields;
    while (in_order.size() > most_events) in_order.erase(in_order.begin());
    for (const auto& [version, fields] : in_order) events_.items.push_back(fields);
  }

  const kube::Client& client_;
  const Scope& given_;
  std::set<std::string> shown_;
  Section problems_{"problems", "Problems", {"kind", "name", "reason", "message"}};
  Section machines_{
      "machines",
      "Machines",
      {"name", "zone", "type", "tenant", "cluster", "pool", "state", "boot", "ready"}};
  Section checks_{"checks", "Checks", {"machine", "name", "passes", "reason", "message"}};
  Section rollouts_{
      "rollouts", "Rollouts", {"kind", "name", "machines", "updated", "updating", "reason"}};
  Section clusters_{"clusters", "Clusters", {"namespace", "name", "vpc", "machines", "ready"}};
  Section pools_{"pools",
                 "Node Pools",
                 {"namespace", "cluster", "name", "type", "target", "current", "queued", "ready"}};
  Section balancers_{
      "loadBalancers", "Load balancers", {"namespace", "cluster", "service", "address", "scope"}};
  Section dpus_{"dpus", "DPUs", {"name", "machine", "vtep", "asn", "uplinks", "ready"}};
  Section vpcs_{
      "vpcs", "VPCs", {"namespace", "name", "vni", "prefixes", "machines", "encryption", "ready"}};
  Section attachments_{"attachments",
                       "Attachments",
                       {"namespace", "name", "vpc", "machine", "interface", "addresses", "ready"}};
  Section policies_{"firewallPolicies",
                    "Firewall policies",
                    {"namespace", "name", "vpc", "priority", "rules", "attachments", "ready"}};
  Section public_ips_{
      "publicIPs", "Public IPs", {"namespace", "name", "address", "attachment", "ready"}};
  Section events_{"events", "Recent transitions", {"time", "kind", "name", "reason", "message"}};
};

}  // namespace

std::vector<Section> status(const kube::Client& client, const Scope& scope) {
  return Report(client, scope).sections();
}

Json to_json(const std::vector<Section>& sections) {
  Json all;
  for (const Section& section : sections) all[section.key] = section.items;
  return all;
}

}  // namespace nimbus::inspect
