#include "dpu_operator/plan.h"

#include <set>

#include "api/members.h"
#include "base/json.h"
#include "base/text.h"

namespace nimbus::dpu_operator {
namespace {

// Zero if the version came from anything but this object.
int64_t generation_in(const std::string& version, const api::Dpu& dpu) {
  const auto parts = split(version, '/');
  if (parts.size() != 3 || parts[0] != dpu.meta.uid) return 0;
  return parse_number<int64_t>(parts[1]).value_or(0);
}

kube::Ready readiness(const api::Dpu& dpu, int64_t applied, const DataplaneState& dataplane,
                      const FabricState& fabric) {
  namespace reason = api::dpu_reason;
  if (!dataplane.unreachable.empty())
    return {false, reason::dataplane_down, "the data plane is down: " + dataplane.unreachable};
  if (!dataplane.refusal.empty())
    return {false, reason::config_refused,
            fmt::format("generation {} stays in force, as the newest was refused: {}", applied,
                        excerpt(dataplane.refusal, limits::max_problem_bytes))};
  if (dataplane.is_ahead)
    return {false, reason::ahead,
            "the management cluster has gone back in time, so it keeps the config that it has; see "
            "`kubectl get recovery`"};
  if (!fabric.problem.empty()) return {false, reason::fabric_down, fabric.problem};
  if (dpu.spec.retired)
    return {false, "Retired", "no Machine or Zone lists it, so it leaves the fabric"};

  std::vector<std::string> down;
  for (const auto& [uplink, is_up] : fabric.uplinks)
    if (!is_up) down.push_back(uplink);
  if (down.size() == fabric.uplinks.size())
    return {false, reason::fabric_down,
            "no uplink has a BGP session; check the cables and switches"};
  if (!dataplane.evpn_established)
    return {false, reason::fabric_down, "the data plane has no EVPN session with FRR"};
  if (applied != dpu.meta.generation || dataplane.lacks_groups)
    return {false, reason::applying, "waiting for its Memberships and RuleSets"};
  if (!down.empty())
    return {true, reason::uplink_down,
            fmt::format("forwarding, but {} has no BGP session", join(down))};
  if (!dataplane.lost_state.empty())
    return {true, reason::in_force,
            "its config is in force, but when its data plane started, " + dataplane.lost_state};
  return {true, reason::in_force, "its config is in force"};
}

config::Internet internet_for(const api::DpuInternet& told) {
  config::Vpc routed{.name = "internet",
                     .vni = told.vni,
                     .mtu = told.mtu,
                     .prefixes = told.prefixes,
                     .members = told.borders};
  if (told.edge) routed.interfaces = {*told.edge};
  return {std::move(routed)};
}

// The host asks for all names by its primary interface.
void share_names(config::Network& network) {
  for (config::Vpc& vpc : network.vpcs)
    for (config::Interface& interface : vpc.interfaces)
      for (const config::Vpc& other : network.vpcs)
        if (interface.primary && &other != &vpc && !other.domains.empty())
          interface.also_resolves.push_back(other.name);
}

// A data plane that restarts forgets it.
std::optional<config::Upgrade> last_upgrade(const api::Dpu& dpu, const DataplaneState& dataplane) {
  using State = config::Upgrade::State;
  if (dataplane.upgrade) return dataplane.upgrade;
  const auto& known = dpu.status.upgrade;
  if (known && known->state == State::running && dataplane.unreachable.empty())
    return config::Upgrade{known->id, State::failed, "the data plane has restarted meanwhile"};
  return known;
}

}  // namespace

bool is_ahead(const api::Dpu& dpu, const std::string& version, bool has_seen_rollback) {
  if (generation_in(version, dpu) > dpu.meta.generation) return true;
  // An object that has been made anew is the admin's word that nothing earlier counts.
  if (dpu.status.ready.reason.empty()) return false;
  const bool is_of_a_later_object = dpu.status.applied_generation > 0 &&
                                    std::ranges::count(version, '/') == 2 &&
                                    !version.starts_with(dpu.meta.uid + "/");
  return dpu.status.ahead || has_seen_rollback || is_of_a_later_object;
}

std::vector<api::PublicAddress> public_addresses_in(const Field& status, const Field& routes) {
  std::set<api::PublicAddress> found;
  std::set<Prefix> nat_addresses;  // They have routes too, but are shared.
  for (const Field& port : status["ports"].items()) {
    if (!port["nat"]) continue;
    std::vector<Field> blocks = port["nat"]["extra"].items();
    blocks.push_back(port["nat"]);
    for (const Field& block : blocks) {
      const Prefix address = Prefix::host(block["address"].as<Ip4>());
      found.insert({port["name"].text(), address, block["ports"].as<config::PortRange>()});
      nat_addresses.insert(address);
    }
  }
  for (const Field& vpc : routes["vpcs"].items()) {
    for (const Field& route : vpc["routes"].items()) {
      const std::string kind = route["kind"].text();
      if (kind != "oneToOne" && kind != "exposed") continue;
      if (const auto prefix = route["prefix"].as<Prefix>(); !nat_addresses.contains(prefix))
        found.insert({route["port"].text(), prefix});
    }
  }
  return {found.begin(), found.end()};
}

bool is_upgrade_due(const api::Dpu& dpu, const DataplaneState& dataplane) {
  const auto last = last_upgrade(dpu, dataplane);
  return !dpu.upgrade.empty() && dataplane.unreachable.empty() && !dataplane.is_upgrading() &&
         (!last || last->id != dpu.upgrade);
}

config::Network network_for(const api::Dpu& dpu, const Groups& groups,
                            std::vector<config::Policy> policies) {
  const api::Dpu::Spec& spec = dpu.spec;
  config::Network network{.vtep = spec.vtep, .router_mac = config::default_router_mac(spec.vtep)};
  if (!spec.retired) network.evpn = {.asn = spec.asn, .route_target_asn = spec.route_target_asn};
  const auto members_of = [&](const std::string& group) {
    return groups.contains(group) ? groups.at(group).members : std::vector<config::Member>();
  };
  for (const api::Binding* binding : spec.all_bindings()) {
    if (binding->releasing) continue;
    // An edge may have several links in one VPC.
    if (const auto same = std::ranges::find(network.vpcs, binding->vpc.vni, &config::Vpc::vni);
        same != network.vpcs.end()) {
      same->interfaces.push_back(binding->interface());
      same->mtu = std::min(same->mtu, binding->vpc.mtu);
      continue;
    }
    config::Vpc& vpc = network.vpcs.emplace_back(binding->vpc);
    vpc.members = members_of(api::Membership::vpc_group(binding->vpc_uid));
    for (config::Peer& peer : vpc.peers)
      peer.members = members_of(api::Membership::vpc_group(peer.id));
    for (const std::string& set : binding->address_sets) {
      std::vector<Prefix>& prefixes = network.address_sets[set] = {};
      for (const config::Member& member : members_of(api::Membership::address_set_group(set)))
        prefixes.insert(prefixes.end(), member.prefixes.begin(), member.prefixes.end());
    }
  }
  share_names(network);
  network.flow_logs = spec.flow_logs;
  network.keys = {dpu.rotation, spec.settled_key};
  if (spec.internet) {
    network.internet = internet_for(*spec.internet);
    if (spec.is_edge())
      network.internet->vpc.members = members_of(api::Membership::internet_group(spec.zone));
    for (const auto& [name, group] : groups)
      std::ranges::copy(group.nat_holders, std::back_inserter(network.internet->nat_holders));
  }
  // Members change without a new generation, so the content is part of the version too.
  network.version =
      fmt::format("{}/{}/{:016x}", dpu.meta.uid, dpu.meta.generation,
                  std::hash<std::string>()(serialise(config::write_network(network))));
  network.policies = std::move(policies);  // Their ids, which the version covers, are digests.
  return network;
}

std::map<std::string, std::string> keys_digests(const config::Network& network) {
  std::map<std::string, std::string> digests;
  const auto add_peered = [&](const std::string& id, const std::vector<config::Member>& members) {
    digests[api::peered_keys_name(id)] =
        api::keys_digest(config::EncryptionMode::required, members);
  };
  for (const config::Vpc& vpc : network.vpcs) {
    if (vpc.encryption.is_on())
      digests[vpc.encryption.id] = api::keys_digest(vpc.encryption.mode, vpc.members);
    if (vpc.has_encrypted_peers()) add_peered(vpc.encryption.id, vpc.members);
    for (const config::Peer& peer : vpc.peers)
      if (peer.is_encrypted()) add_peered(peer.id, peer.members);
  }
  return digests;
}

std::map<std::string, std::string> nat_digests(const config::Network& network) {
  std::map<Ip4, std::vector<config::NatHolder>> by_address;
  if (network.internet)
    for (const config::NatHolder& holder : network.internet->nat_holders)
      by_address[holder.block.address].push_back(holder);
  std::map<std::string, std::string> digests;
  for (const auto& [address, holders] : by_address)
    digests[address.text()] = api::nat_digest(holders);
  return digests;
}

std::optional<FabricIdentity> identity_for(const api::Dpu& dpu) {
  if (dpu.spec.retired) return std::nullopt;
  return FabricIdentity{dpu.spec.vtep, dpu.spec.asn};
}

api::Dpu::Status status_for(const api::Dpu& dpu, const DataplaneState& dataplane,
                            const FabricState& fabric) {
  // A retired DPU's word frees its VTEP, so it must have stopped announcing that.
  const bool still_announcing = dpu.spec.retired && !(fabric.checked && !fabric.identity);
  const int64_t applied = dataplane.unreachable.empty() && !still_announcing
                              ? generation_in(dataplane.version, dpu)
                              : dpu.status.applied_generation;
  std::vector<api::Uplink> uplinks;
  for (const auto& [name, is_up] : fabric.uplinks) uplinks.push_back({name, is_up});
  return {
      .ready = readiness(dpu, applied, dataplane, fabric),
      .applied_generation = applied,
      .uplinks = std::move(uplinks),
      .shortages = dataplane.shortages,
      .public_keys = dataplane.unreachable.empty() ? dataplane.public_keys : dpu.status.public_keys,
      .keys_in_force = dataplane.keys_in_force.value_or(dpu.status.keys_in_force),
      .run = dataplane.run,
      .port_vpcs = dataplane.port_vpcs,
      .tuning = dataplane.tuning,
      .upgrade = last_upgrade(dpu, dataplane),
      .ahead = dataplane.is_ahead,
      .config_level = dataplane.unreachable.empty()
                          ? std::min(dataplane.config_level, config::level)
                          : dpu.status.config_level,
      .lost_state = dataplane.lost_state,
      .nat_holders = dataplane.nat_holders.value_or(dpu.status.nat_holders),
      .nat_demand = dataplane.nat_demand,
      .host_ports = dataplane.unreachable.empty() ? dataplane.host_ports : dpu.status.host_ports,
      .router_sessions = dpu.spec.is_edge() ? dataplane.sessions : decltype(dataplane.sessions)(),
      .public_addresses = dataplane.public_addresses};
}

}  // namespace nimbus::dpu_operator
