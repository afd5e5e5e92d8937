#include "controller/networks/direct_connects.h"

#include "controller/networks/reserved_prefixes.h"

namespace nimbus::controller {
namespace {

using api::DirectConnect;

config::Interface interface_of(const DirectConnect& link, const api::Vpc& vpc) {
  const DirectConnect::Spec& spec = link.spec;
  return {.port = spec.port,
          .mac = spec.mac,
          .primary = false,
          .addresses = spec.addresses,
          .id = link.meta.uid,
          .stateful = false,
          .vlan = spec.vlan,
          .bgp = config::Bgp{spec.asn, spec.router_asn, spec.import_prefixes,
                             exports_of(vpc, spec.export_prefixes), spec.max_routes,
                             spec.bfd_milliseconds},
          .bandwidth = spec.bandwidth};
}

template <class Bindings>
auto* live_binding_of(const DirectConnect& link, Bindings& bindings) {
  const auto found = std::ranges::find_if(bindings, [&](const api::Binding& one) {
    return one.attachment_uid == link.meta.uid && !one.releasing;
  });
  return found == bindings.end() ? nullptr : &*found;
}

std::optional<Ready> find_address_overlap(const DirectConnect& link, const api::Vpc& vpc,
                                          const World& world) {
  ReservedPrefixes reserved(vpc, world);
  const config::Interface wanted = interface_of(link, vpc);
  for (const Prefix& prefix : link.spec.import_prefixes)
    if (const auto overlap = reserved.find_overlap(prefix))
      return not_ready("PrefixOverlap", "spec.importPrefixes: {}; choose another", *overlap);
  std::vector<const DirectConnect*> others;
  world.direct_connects.find_in(link.meta.id.namespace_name, others);
  for (const DirectConnect* other : oldest_first(others)) {
    if (other == &link) break;
    if (other->spec.vpc == link.spec.vpc)
      reserved.add(interface_of(*other, vpc).prefixes(), "DirectConnect " + other->meta.id.name);
  }
  for (const Prefix& subnet : wanted.prefixes())
    if (const auto overlap = reserved.find_overlap(subnet))
      return not_ready("PrefixOverlap", "spec.addresses: {}; choose another", *overlap);
  return std::nullopt;
}

// Anything that the edge's data plane would refuse is found here, as that would stop all its links.
std::optional<Ready> find_conflict_on(const api::Dpu& edge, const api::Dpu::Spec& planned,
                                      const DirectConnect& link, const config::Interface& wanted) {
  const std::vector<std::string>& ports = edge.status.host_ports;
  if (std::ranges::count(ports, wanted.port) == 0)
    return not_ready("PortNotFound", "spec.port: edge {} has only {}", link.spec.edge, join(ports));
  const auto& internet = planned.internet;
  bool is_taken = wanted.vlan == 0
                      ? internet && internet->edge && internet->edge->port == wanted.port
                      : std::ranges::count(ports, wanted.link_name()) > 0;
  for (const api::Binding& other : planned.direct_connects) {
    if (other.attachment_uid == link.meta.uid && !other.releasing) continue;
    is_taken |= other.interface().link_name() == wanted.link_name();
    if (other.vpc.name == link.vpc_id().text() && !other.releasing &&
        !intersection(other.interface().prefixes(), wanted.prefixes()).empty())
      return not_ready("PrefixOverlap", "spec.addresses: DirectConnect {} has that subnet",
                       other.attachment.name);
  }
  if (is_taken)
    return not_ready("LinkInUse", "{} of edge {} is in use; choose another port or VLAN",
                     wanted.link_name(), link.spec.edge);
  const api::Binding* bound = live_binding_of(link, planned.direct_connects);
  if (bound == nullptr && !has_room_for_a_binding(edge, planned, wanted.vlan != 0))
    return not_ready("EdgeFull", "spec.edge: {} can take no further link", link.spec.edge);
  return std::nullopt;
}

// Why it can have no Binding. `planned` is its edge's.
std::optional<Ready> find_obstacle(const DirectConnect& link, const api::Dpu::Spec* planned,
                                   const World& world) {
  if (link.meta.deleting) return not_ready("Deleting", "waiting for its edge to confirm");
  const api::Vpc* vpc = world.vpcs.find(link.vpc_id());
  if (vpc == nullptr || vpc->meta.deleting) return vpc_not_found(link.vpc_id());
  if (!vpc->status.vni || world.zone(vpc->spec.zone) == nullptr)
    return not_ready("VpcNotReady", "spec.vpc: {} is not Ready; its status says why",
                     link.spec.vpc);
  const api::Dpu* edge = world.dpus.find(link.spec.edge);
  if (edge == nullptr || planned == nullptr || !planned->is_edge() || planned->retired ||
      planned->zone != api::zone_object_name(vpc->spec.zone))
    return not_ready("EdgeNotFound", "spec.edge: Zone {} has no edge named {}", vpc->spec.zone,
                     link.spec.edge);
  if (world.config_level(link.spec.edge) == 1)
    return dpu_too_old(link.spec.edge, "direct connects");
  const config::Interface wanted = interface_of(link, *vpc);
  if (wanted.bgp->exports.empty())
    return find_stray_export("spec.exportPrefixes", *vpc, link.spec.export_prefixes);
  // One that is up is not taken down for a prefix that the VPC has gained since.
  const api::Binding* bound = live_binding_of(link, planned->direct_connects);
  if (bound == nullptr || prefixes_behind(bound->interface()) != prefixes_behind(wanted))
    if (auto overlap = find_address_overlap(link, *vpc, world)) return overlap;
  return find_conflict_on(*edge, *planned, link, wanted);
}

api::Binding render(const DirectConnect& link, const World& world) {
  const api::Vpc& vpc = *world.vpcs.find(link.vpc_id());
  const config::EncryptionMode mode = vpc.status.encryption;
  config::Vpc bound{
      .name = vpc.meta.id.text(),
      .vni = *vpc.status.vni,
      .mtu = std::min(link.spec.mtu, host_mtu(world.zone(vpc.spec.zone)->spec.network.mtu, mode)),
      .prefixes = vpc.address_space(),
      .interfaces = {interface_of(link, vpc)},
      .encryption = {mode, mode == config::EncryptionMode::none ? "" : vpc.meta.uid},
      .host_announced = vpc.host_announced()};
  return {.attachment = link.meta.id,
          .attachment_uid = link.meta.uid,
          .vpc_uid = vpc.meta.uid,
          .vpc_generation = vpc.meta.generation,
          .vpc = std::move(bound)};
}

bool is_still_wanted(const api::Binding& binding, const api::Dpu::Spec& edge, const World& world) {
  const DirectConnect* link = world.direct_connects.find(binding.attachment);
  if (link == nullptr || link->meta.uid != binding.attachment_uid) return false;
  if (!link->meta.deleting &&
      (is_unreadable(link) || is_unreadable(world.vpcs.find(link->vpc_id()))))
    return true;
  if (find_obstacle(*link, &edge, world)) return false;
  const api::Binding wanted = render(*link, world);
  return wanted.vpc_uid == binding.vpc_uid &&
         wanted.interface().link_name() == binding.interface().link_name();
}

void plan_edge(const api::Dpu& edge, api::Dpu::Spec& spec, const World& world) {
  const int64_t next = world.next_generation(edge.meta.id.name);
  std::erase_if(spec.direct_connects, [&](const api::Binding& one) {
    return one.releasing && edge.has_applied(one.since);
  });
  for (api::Binding& binding : spec.direct_connects) {
    if (binding.releasing || is_still_wanted(binding, spec, world)) continue;
    binding.releasing = true;
    binding.since = next;
  }
  for (const DirectConnect* link : oldest_first(world.direct_connects)) {
    if (link->spec.edge != edge.meta.id.name || is_unreadable(link) ||
        is_unreadable(world.vpcs.find(link->vpc_id())) || find_obstacle(*link, &spec, world))
      continue;
    api::Binding* bound = live_binding_of(*link, spec.direct_connects);
    if (bound == nullptr) bound = &spec.direct_connects.emplace_back();
    api::Binding wanted = render(*link, world);
    wanted.since = bound->since;
    if (wanted != *bound) wanted.since = next;
    *bound = std::move(wanted);
  }
}

DirectConnect::Status status_of(const DirectConnect& link, const World& world) {
  const api::Dpu* edge = world.dpus.find(link.spec.edge);
  if (auto obstacle = find_obstacle(link, edge != nullptr ? &edge->spec : nullptr, world))
    return {*obstacle};
  const api::Binding* bound = live_binding_of(link, edge->spec.direct_connects);
  if (bound == nullptr || bound->vpc != render(link, world).vpc || !edge->has_applied(bound->since))
    return {not_ready("Applying", "waiting for edge {}", link.spec.edge)};
  const auto reported = edge->status.router_sessions.find(bound->interface().link_name());
  const api::RouterSession session =
      reported != edge->status.router_sessions.end() ? reported->second : api::RouterSession();
  const api::Vpc& vpc = *world.vpcs.find(link.vpc_id());
  auto problem = find_address_overlap(link, vpc, world);
  if (!problem) problem = find_stray_export("spec.exportPrefixes", vpc, link.spec.export_prefixes);
  if (!problem && !session.is_established)
    problem = not_ready("SessionDown", "waiting for the router to connect by BGP{}",
                        session.problem.empty() ? "" : "; last time, " + session.problem);
  return {problem.value_or(is_ready("InForce", "its BGP session is established")), session.routes,
          session.has_bfd};
}

}  // namespace

std::vector<Prefix> prefixes_behind(const config::Interface& link) {
  std::vector<Prefix> prefixes = link.prefixes();
  if (link.bgp) std::ranges::copy(link.bgp->imports, std::back_inserter(prefixes));
  return prefixes;
}

std::map<std::string, std::vector<Prefix>> connected_prefixes(const Name& vpc, const World& world) {
  std::map<std::string, std::vector<Prefix>> found;
  for (const auto& [edge, link] : world.live_links_in_scope())
    if (link.vpc.name == vpc.text())
      found[link.attachment.name] = prefixes_behind(link.interface());
  return found;
}

void plan_direct_connects(const World& world, DpuPlan& plan) {
  std::set<Ip4> of_level_1;
  for (auto& [name, spec] : plan.specs) {
    if (world.config_level(name) == 1) of_level_1.insert(spec.vtep);
    if (const api::Dpu* edge = world.dpus.find(name); edge != nullptr && spec.is_edge())
      plan_edge(*edge, spec, world);
  }
  std::map<std::string, std::set<Prefix>> by_vpc;  // By its UID.
  for (const auto& [edge, link] : world.live_links_in_scope())
    for (const Prefix& prefix : prefixes_behind(link.interface()))
      by_vpc[link.vpc_uid].insert(prefix);
  change_live_bindings(world, plan, [&](api::Dpu::Spec& dpu, api::Binding& binding) {
    const std::set<Prefix>& prefixes = by_vpc[binding.vpc_uid];
    binding.vpc.connected.clear();
    if (!of_level_1.contains(dpu.vtep))
      binding.vpc.connected.assign(prefixes.begin(), prefixes.end());
  });
}

std::map<Name, DirectConnect::Status> plan_direct_connect_statuses(const World& world) {
  std::map<Name, DirectConnect::Status> statuses;
  for (const DirectConnect* link : world.in_scope(world.direct_connects))
    statuses[link->meta.id] = status_of(*link, world);
  return statuses;
}

bool is_on_an_edge(const DirectConnect& link, const World& world) {
  return std::ranges::any_of(world.with_unconfirmed(world.dpus), [&](const api::Dpu* dpu) {
    return std::ranges::count(dpu->spec.direct_connects, link.meta.uid,
                              &api::Binding::attachment_uid) > 0;
  });
}

}  // namespace nimbus::controller
