#include "controller/networks/peerings.h"

#include "controller/networks/direct_connects.h"
#include "controller/networks/reserved_prefixes.h"

namespace nimbus::controller {
namespace {

using Half = api::VpcPeering;

// The one that counts, of those of `vpc` that name `peer`: the oldest.
const Half* half_of(const Name& vpc, const Name& peer, const World& world) {
  std::vector<const Half*> halves;
  world.peerings.find_in(vpc.namespace_name, halves);
  std::erase_if(halves, [&](const Half* half) {
    return half->spec.vpc != vpc.name || half->spec.peer != peer || half->meta.deleting;
  });
  return halves.empty() ? nullptr : oldest_first(halves).front();
}

// A Namespace that is younger than the half may be another tenant's, under an old name.
bool names_its_present_tenant(const Half& half, const World& world) {
  const kube::Namespace* ns = world.namespaces.find(half.spec.peer.namespace_name);
  return ns == nullptr || ns->meta.created <= half.meta.created;
}

// Two halves that name each other.
struct Pair {
  const Half& own;
  const Half& other;
  const api::Vpc& vpc;
  const api::Vpc& peer;

  std::vector<Prefix> offered() const { return exports_of(peer, other.spec.prefixes); }

  // With no MTU. Nothing unless each has accepted some of the other.
  std::optional<config::Peer> agreed(const std::vector<Prefix>& imported) const {
    config::Peer agreed{
        .name = peer.meta.id.text(),
        .id = peer.meta.uid,
        .vni = *peer.status.vni,
        .encryption = std::max(vpc.status.encryption, peer.status.encryption),
        .imports = intersection(offered(), imported),
        .exports = intersection(exports_of(vpc, own.spec.prefixes), other.status.imported),
        .domain = peer.domain()};
    for (const Prefix& open : peer.host_announced())
      if (!intersection({open}, agreed.imports).empty()) agreed.host_announced.push_back(open);
    return agreed.imports.empty() || agreed.exports.empty() ? std::nullopt : std::optional(agreed);
  }
};

// Until the other tenant has agreed, nothing is said of what it has.
tl::expected<Pair, Ready> pair_of(const Half& half, const World& world) {
  using Refusal = tl::unexpected<Ready>;
  const Name id = half.vpc_id();
  const Name& peer_id = half.spec.peer;
  const api::Vpc* vpc = world.vpcs.find(id);
  if (half.meta.deleting) return Refusal(not_ready("Deleting", "waiting for the DPUs to confirm"));
  if (vpc == nullptr || vpc->meta.deleting) return Refusal(vpc_not_found(id));
  if (peer_id == id) return Refusal(not_ready("SameVpc", "spec.peer: name another VPC"));
  if (const Half* first = half_of(id, peer_id, world); first->meta.uid != half.meta.uid)
    return Refusal(not_ready("Duplicate", "peering {} already joins these VPCs; delete one of them",
                             first->meta.id.name));
  const Half* other = half_of(peer_id, id, world);
  const api::Vpc* peer = world.vpcs.find(peer_id);
  if (other == nullptr || peer == nullptr || peer->meta.deleting ||
      !names_its_present_tenant(*other, world))
    return Refusal(not_ready("AwaitingPeer",
                             "waiting for VPC {} to have a VPCPeering that names {}",
                             peer_id.text(), id.text()));
  if (!names_its_present_tenant(half, world))
    return Refusal(
        not_ready("PeerReplaced",
                  "namespace {} is newer than this peering; if it is the tenant that you "
                  "mean, delete this peering and create it again",
                  peer_id.namespace_name));
  if (api::zone_object_name(vpc->spec.zone) != api::zone_object_name(peer->spec.zone))
    return Refusal(not_ready("ZoneMismatch", "spec.peer: {} is in Zone {}, and this VPC in {}",
                             peer_id.text(), peer->spec.zone, vpc->spec.zone));
  if (!vpc->status.vni || !peer->status.vni)
    return Refusal(not_ready("Applying", "waiting for both VPCs to be Ready"));
  return Pair{half, *other, *vpc, *peer};
}

// Decides what one VPC accepts from all its peers.
class Importer {
 public:
  Importer(const api::Vpc& vpc, const World& world) : reserved_(vpc, world) {
    for (const auto& [name, prefixes] : connected_prefixes(vpc.meta.id, world))
      reserved_.add(prefixes, "DirectConnect " + name);
  }

  // For each pair, before any is given more.
  void keep(const Pair& pair, Half::Status& status) {
    for (const Prefix& prefix : intersection(pair.offered(), pair.own.status.imported))
      if (!find_objection(prefix, pair)) status.imported.push_back(prefix);
    if (!status.imported.empty()) held_.emplace_back(&pair.own, &status);
  }

  // A new peering is accepted whole or not at all; one that is in force keeps what it has.
  std::optional<Ready> extend(const Pair& pair, Half::Status& status) {
    const bool is_new = status.imported.empty();
    if (is_new && held_.size() == limits::max_peerings)
      return not_ready("TooManyPeerings", "a VPC can have {} peers", limits::max_peerings);
    std::vector<std::string> objections;
    for (const Prefix& prefix : pair.offered()) {
      if (const auto objection = find_objection(prefix, pair)) {
        status.refused.push_back(prefix);
        objections.push_back(*objection);
      }
    }
    if (!objections.empty())
      return not_ready("PrefixOverlap", "the peer's {}; export other prefixes, or use other ranges",
                       excerpt(join(objections, "; its "), 800));
    status.imported = pair.offered();
    if (is_new && !status.imported.empty()) held_.emplace_back(&pair.own, &status);
    return std::nullopt;
  }

 private:
  std::optional<std::string> find_objection(const Prefix& prefix, const Pair& pair) const {
    const std::vector<Prefix>& wanted = pair.own.spec.peer_prefixes;
    if (!wanted.empty() && !any_contains(wanted, prefix))
      return fmt::format("{} is outside spec.peerPrefixes", prefix);
    for (const auto& [half, status] : held_)
      for (const Prefix& taken : status->imported)
        if (half != &pair.own && taken.overlaps(prefix))
          return fmt::format("{} overlaps {} of peering {}", prefix, taken, half->meta.id.name);
    return reserved_.find_overlap(prefix);
  }

  ReservedPrefixes reserved_;
  std::vector<std::pair<const Half*, const Half::Status*>> held_;
};

using BindingsByVpc = std::multimap<std::string_view, LiveBinding>;

// `has` is on the side that `agreed` is for if `is_own`, and otherwise on the other.
bool is_as_agreed(const config::Peer* has, const config::Peer& agreed, bool is_own) {
  return has != nullptr && has->encryption == agreed.encryption &&
         has->imports == (is_own ? agreed.imports : agreed.exports) &&
         has->exports == (is_own ? agreed.exports : agreed.imports);
}

// The other VPC's Machines are not named.
std::optional<Ready> find_delay(const Pair& pair, const config::Peer& agreed, bool is_settled,
                                const BindingsByVpc& bindings, const World& world) {
  for (const bool is_own : {true, false}) {
    const auto [first, last] = bindings.equal_range((is_own ? pair.vpc : pair.peer).meta.uid);
    for (auto item = first; item != last; ++item) {
      const auto& [dpu, binding] = item->second;
      const std::string of = is_own ? dpu.spec.machine : "a Machine of the peer";
      if (world.config_level(dpu.meta.id.name) == 1) return dpu_too_old(of, "peering");
      const config::Peer* has = binding.vpc.peer(*(is_own ? pair.peer : pair.vpc).status.vni);
      if (!is_as_agreed(has, agreed, is_own) || (!is_settled && !dpu.has_applied(binding.since)))
        return not_ready("Applying", "waiting for the DPU of {}", of);
    }
  }
  return std::nullopt;
}

Ready readiness_of(const Pair& pair, const Half::Status& status, const BindingsByVpc& bindings,
                   const World& world) {
  if (const auto stray = find_stray_export("spec.prefixes", pair.vpc, pair.own.spec.prefixes))
    return *stray;
  const std::vector<Prefix> exports = exports_of(pair.vpc, pair.own.spec.prefixes);
  if (const auto refused = intersection(exports, pair.other.status.refused); !refused.empty())
    return not_ready("PrefixOverlap",
                     "the peer refuses {}, as it reaches those addresses elsewhere or does not "
                     "want them; export other prefixes, or use other ranges",
                     excerpt(join(refused), 800));
  const auto agreed = pair.agreed(status.imported);
  if (!agreed || agreed->exports != exports) {
    const Ready& theirs = pair.other.status.ready;
    const bool is_stuck = theirs.reason == "NotInVpc" || theirs.reason == "TooManyPeerings";
    return is_stuck ? not_ready("AwaitingPeer", "the peer's half reports {}", theirs.reason)
                    : not_ready("Applying", "waiting for the peer to accept this VPC's prefixes");
  }
  // A Machine that joins later is its attachment's concern.
  const Ready& before = pair.own.status.ready;
  const bool is_settled = before.ok && before.observed_generation == pair.own.meta.generation;
  return find_delay(pair, *agreed, is_settled, bindings, world)
      .value_or(is_ready("InForce", fmt::format("it is joined to {}", agreed->name)));
}

void note_ended_peerings(api::Binding& binding, const std::vector<config::Peer>& after,
                         const api::Dpu* stored, int64_t next_generation) {
  std::erase_if(binding.ended_peerings, [&](const api::EndedPeering& ended) {
    return stored != nullptr && stored->has_applied(ended.since);
  });
  for (const config::Peer& before : binding.vpc.peers) {
    if (std::ranges::count(after, before.id, &config::Peer::id) > 0) continue;
    std::erase_if(binding.ended_peerings, [&](const auto& one) { return one.peer == before.name; });
    binding.ended_peerings.push_back({before.name, next_generation});
  }
}

}  // namespace

std::map<Name, Half::Status> plan_peering_statuses(const World& world) {
  std::map<Name, Half::Status> statuses;
  std::map<Name, std::vector<Pair>> by_vpc;
  for (const Half* half : oldest_first(world.in_scope(world.peerings))) {
    const auto pair = pair_of(*half, world);
    statuses[half->meta.id].ready = pair ? Ready() : pair.error();
    if (pair) by_vpc[half->vpc_id()].push_back(*pair);
  }
  if (by_vpc.empty()) return statuses;

  BindingsByVpc bindings;
  for (const LiveBinding& live : world.live_bindings())
    bindings.emplace(live.binding.vpc_uid, live);
  for (const auto& [vpc, pairs] : by_vpc) {
    Importer importer(pairs.front().vpc, world);
    for (const Pair& pair : pairs) importer.keep(pair, statuses[pair.own.meta.id]);
    for (const Pair& pair : pairs) {
      Half::Status& status = statuses[pair.own.meta.id];
      const auto refusal = importer.extend(pair, status);
      status.ready = refusal ? *refusal : readiness_of(pair, status, bindings, world);
    }
  }
  return statuses;
}

void plan_peerings(const World& world, DpuPlan& plan) {
  std::map<std::string, std::vector<config::Peer>> by_vpc;  // By its UID.
  for (const Half* half : world.in_scope(world.peerings))
    if (const auto pair = pair_of(*half, world))
      if (auto agreed = pair->agreed(half->status.imported))
        by_vpc[pair->vpc.meta.uid].push_back(std::move(*agreed));

  std::map<Ip4, std::string> names;
  for (const auto& [name, spec] : plan.specs) names[spec.vtep] = name;
  change_live_bindings(world, plan, [&](api::Dpu::Spec& dpu, api::Binding& binding) {
    const std::string& name = names[dpu.vtep];
    std::vector<config::Peer> peers;
    if (by_vpc.contains(binding.vpc_uid) && world.config_level(name) > 1)
      peers = by_vpc[binding.vpc_uid];
    for (config::Peer& peer : peers) {
      peer.encryption = std::max(peer.encryption, binding.vpc.encryption.mode);
      peer.mtu = binding.vpc.encryption.is_on() ? binding.vpc.mtu
                                                : host_mtu(binding.vpc.mtu, peer.encryption);
    }
    note_ended_peerings(binding, peers, world.dpus.find(name), world.next_generation(name));
    binding.vpc.peers = std::move(peers);
    binding.vpc.encryption.id = binding.vpc.needs_keys() ? binding.vpc_uid : "";
  });
}

bool is_still_enforced(const Half& half, const World& world) {
  if (half_of(half.vpc_id(), half.spec.peer, world) != nullptr) return false;  // It has a twin.
  const std::string own = half.vpc_id().text();
  const std::string peer = half.spec.peer.text();
  for (const api::Dpu* dpu : world.with_unconfirmed(world.dpus)) {
    for (const api::Binding& binding : dpu->spec.bindings) {
      if (binding.vpc.name != own && binding.vpc.name != peer) continue;
      const std::string& other = binding.vpc.name == own ? peer : own;
      if (std::ranges::count(binding.vpc.peers, other, &config::Peer::name) > 0 ||
          std::ranges::count(binding.ended_peerings, other, &api::EndedPeering::peer) > 0)
        return true;
    }
  }
  return false;
}

Tenants peers_of(const Name& vpc, const World& world) {
  std::vector<const Half*> halves;
  world.peerings.find_in(vpc.namespace_name, halves);
  Tenants tenants;
  for (const Half* half : halves)
    if (half->spec.vpc == vpc.name && half_of(half->spec.peer, vpc, world) != nullptr)
      tenants.insert(half->spec.peer.namespace_name);
  return tenants;
}

}  // namespace nimbus::controller
