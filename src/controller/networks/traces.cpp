#include "controller/networks/traces.h"

#include "base/json.h"

namespace nimbus::controller {
namespace {

constexpr Duration timeout = 15s;
constexpr Duration lifetime = 2min;
constexpr int max_hops = 8;  // A load balancer's hosts may pass a datagram on five times.
// All tenants share an edge's probes, and a DPU shares its own with its tenant's peers.
constexpr int max_probes_on_an_edge = api::Dpu::max_probes / 4;

using EdgeProbes = std::map<std::pair<std::string, std::string>, int>;  // By edge and tenant.

class Follower {
 public:
  Follower(const api::Trace& trace, const World& world, TracePlan& plan, EdgeProbes& on_edges)
      : trace_(trace), world_(world), plan_(plan), on_edges_(on_edges) {}

  // Nothing while a DPU has yet to answer.
  std::optional<api::Trace::Status> follow(const std::map<Name, LiveBinding>& bindings,
                                           bool is_overdue) {
    const auto start = bindings.find({trace_.meta.id.namespace_name, trace_.spec.attachment});
    if (start == bindings.end())
      return api::Trace::Status{not_ready("AttachmentNotReady",
                                          "namespace {} has no attachment {} that is in a VPC",
                                          trace_.meta.id.namespace_name, trace_.spec.attachment)};
    const auto& [dpu, binding] = start->second;
    if (!trace_.spec.report.empty() && world_.config_level(dpu.meta.id.name) == 1)
      return api::Trace::Status{dpu_too_old(dpu.spec.machine, "this report")};
    Json request = trace_.spec.to_json();
    request.update({{"port", binding.interface().link_name()}, {"id", binding.attachment_uid}});
    try {
      status_.ready = ask(dpu, request, 0, is_overdue);
    } catch (const Failure& problem) {
      status_.ready = not_ready("Failed", "{}", problem.what());
    }
    if (!status_.ready.reason.empty()) return status_;
    for (auto& [name, probes] : asked_) plan_.probes[name].merge(probes);
    return std::nullopt;
  }

 private:
  Ready ask(const api::Dpu& dpu, const Json& request, int hop, bool is_overdue) {
    const std::string id = fmt::format("{}-{}", trace_.meta.uid, hop);
    // Of another tenant's DPU it shows the verdict alone, which a real packet would show too.
    const bool is_in_peer = !dpu.spec.is_edge() && !is_ours(dpu);
    std::string place = dpu.spec.is_edge() ? dpu.meta.id.name : dpu.spec.machine;
    if (is_in_peer) place = peer_;
    const auto found = dpu.status.answers.find(id);
    if (found != dpu.status.answers.end() || takes_a_place_on(dpu))
      asked_[dpu.meta.id.name][id] = serialise(request);
    if (found == dpu.status.answers.end())
      return is_overdue ? not_ready("DpuSilent", "the DPU of {} did not answer", place) : Ready();

    const Field answer = Field::parse_json(found->second);
    if (answer["error"])
      throw Failure(is_in_peer ? "the peer's DPU could not trace it" : answer["error"].text());
    if (const Field report = answer["report"]) {
      status_.report = serialise(report.json());
      return is_ready("Reported", "its DPU has answered");
    }
    for (const Field& step : is_in_peer ? std::vector<Field>() : answer["steps"].items(32)) {
      Json fields{{"at", place}};
      for (const auto& [key, value] : step.members()) fields.emplace(key, value.json());
      status_.steps.push_back(serialise(fields));
    }
    if (is_in_peer && answer["verdict"])
      status_.steps.push_back(
          serialise({{"at", place},
                     {"stage", "peering"},
                     {"message", "the peer's DPU decides: " + answer["verdict"].text()}}));
    if (answer["verdict"]) return conclude(answer["verdict"].text());

    if (peer_.empty()) peer_ = answer["next"]["vpc"].text_or_empty();
    const auto vtep = answer["next"]["vtep"].as<Ip4>();
    const api::Dpu* next = dpu_to_enter(vtep, dpu.spec.zone);
    if (next != nullptr && hop + 1 < max_hops)
      return ask(*next,
                 {{"frame", answer["next"]["frame"].text()},
                  {"encrypted", answer["next"]["encrypted"].value_or(false)}},
                 hop + 1, is_overdue);
    status_.steps.push_back(
        serialise({{"at", place},
                   {"stage", "deliver"},
                   {"message", fmt::format("to {}; what lies beyond is not traced", vtep)}}));
    return conclude("delivered");
  }

  bool takes_a_place_on(const api::Dpu& dpu) {
    const std::string& name = dpu.meta.id.name;
    return plan_.probes[name].size() < api::Dpu::max_probes &&
           (is_ours(dpu) ||
            on_edges_[{name, trace_.meta.id.namespace_name}]++ < max_probes_on_an_edge);
  }

  Ready conclude(const std::string& verdict) {
    status_.verdict = verdict;
    return is_ready("Traced", verdict);
  }

  bool is_ours(const api::Binding& binding) const {
    return binding.attachment.namespace_name == trace_.meta.id.namespace_name;
  }

  bool is_ours(const api::Dpu& dpu) const {
    const auto& bindings = dpu.spec.bindings;
    return !bindings.empty() &&
           std::ranges::all_of(bindings, [&](const auto& one) { return is_ours(one); });
  }

  // An edge would tell where another tenant's public address lives.
  bool may_be_for_another_tenant(const std::string& zone_name) const {
    const api::Zone* zone = world_.zone(zone_name);
    const Prefix to = Prefix::host(trace_.spec.to.value_or(Ip()));
    bool is_public =
        zone != nullptr && zone->spec.internet && any_contains(zone->spec.internet->pools(), to);
    for (const auto& [dpu, binding] : world_.live_bindings()) {
      const config::Interface& interface = binding.interface();
      const config::SharedAddress* shared = interface.find_shared(to.first());
      const bool is_its_own = to.first() == interface.public_address ||
                              any_contains(interface.public_prefixes, to) ||
                              (shared != nullptr && shared->is_public);
      if (is_its_own && is_ours(binding)) return false;
      is_public |= is_its_own;
    }
    return is_public;
  }

  const api::Dpu* dpu_to_enter(Ip4 vtep, const std::string& zone) const {
    for (const api::Dpu& dpu : world_.dpus) {
      if (dpu.spec.vtep != vtep || dpu.spec.zone != zone) continue;
      if (dpu.spec.is_edge()) return may_be_for_another_tenant(zone) ? nullptr : &dpu;
      const auto is_of_the_peer = [&](const api::Binding& one) { return one.vpc.name == peer_; };
      if (is_ours(dpu) || std::ranges::any_of(dpu.spec.bindings, is_of_the_peer)) return &dpu;
    }
    return nullptr;
  }

  const api::Trace& trace_;
  const World& world_;
  TracePlan& plan_;
  EdgeProbes& on_edges_;
  std::map<std::string, api::Dpu::Probes> asked_;
  std::string peer_;  // The VPC that the packet has crossed into.
  api::Trace::Status status_;
};

}  // namespace

TracePlan plan_traces(const World& world, WallTime now) {
  TracePlan plan;
  if (world.traces.size() == 0) return plan;
  const auto bindings = by_attachment(world.live_bindings());
  EdgeProbes on_edges;
  for (const api::Trace* trace : oldest_first(world.traces)) {
    if (trace->meta.deleting) continue;
    const auto age = now - parse_timestamp(trace->meta.created).value_or(now);
    if (age > lifetime)
      plan.expired.push_back(trace->meta.id);
    else if (!trace->is_finished())
      if (auto status = Follower(*trace, world, plan, on_edges).follow(bindings, age > timeout))
        plan.finished[trace->meta.id] = std::move(*status);
  }
  return plan;
}

}  // namespace nimbus::controller
