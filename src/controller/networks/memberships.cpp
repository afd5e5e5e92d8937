#include "controller/networks/memberships.h"

#include <set>
#include <unordered_set>

#include "api/members.h"
#include "controller/networks/address_sets.h"
#include "controller/networks/encryption.h"

namespace nimbus::controller {
namespace {

using api::Membership;
using Groups =
    std::map<std::string, Membership::Spec>;  // By name, before they are split into shards.

constexpr size_t full_shard = 32 << 10;  // In bytes, which a change sends to every member.
constexpr int fewest_members_to_pace = 64;
constexpr Duration interval_for_each_member = 2ms;
constexpr Duration max_interval = 2s;

// Both list their members in the same order.
bool only_adds_members(const Membership::Spec& before, const Membership::Spec& after) {
  auto kept = before.members.begin();
  for (const config::Member& member : after.members)
    if (kept != before.members.end() && *kept == member) ++kept;
  return kept == before.members.end() && before.other_shards == after.other_shards;
}

// Cheaper than writing its line.
size_t max_line_size(const config::Member& member) {
  return 16 + 44 * member.prefixes.size() + 65 * member.public_keys.size() + 2 +
         member.name.size() + 40 * member.addresses.size();
}

// Each shard costs every member a watch, so a newcomer joins the first with room. A member moves
// only if its shard would be refused: two shards cannot change at once, and a DPU cuts off a member
// that is in neither.
std::map<Ip4, unsigned> shards_by_vtep(const std::string& group,
                                       const std::vector<config::Member>& members,
                                       const Objects<Membership>& stored) {
  std::map<Ip4, unsigned> shards;
  if (members.empty()) return shards;
  for (unsigned shard = 0; shard < limits::max_shards; ++shard)
    if (const Membership* found = stored.find(Membership::name_of(group, shard)))
      for (const config::Member& member : found->spec.members) shards.emplace(member.vtep, shard);

  std::array<size_t, limits::max_shards> sizes{};
  const auto keeps_its_place = [&](const config::Member& member, size_t size) {
    const auto place = shards.find(member.vtep);
    if (place == shards.end() || sizes[place->second] + size > limits::max_shard_bytes)
      return false;
    sizes[place->second] += size;
    return true;
  };
  if (std::ranges::all_of(
          members, [&](const auto& one) { return keeps_its_place(one, max_line_size(one)); }))
    return shards;

  sizes = {};
  std::vector<const config::Member*> unplaced;
  for (const config::Member& member : members)
    if (!keeps_its_place(member, api::line_of(member).size())) unplaced.push_back(&member);
  for (const config::Member* member : unplaced) {
    auto* chosen = std::ranges::find_if(sizes, [](size_t size) { return size < full_shard; });
    if (chosen == sizes.end()) chosen = std::ranges::min_element(sizes);
    *chosen += api::line_of(*member).size();
    shards[member->vtep] = static_cast<unsigned>(chosen - sizes.begin());
  }
  return shards;
}

// The public addresses that a VPC's hosts reach within it, once those are attached. Meanwhile, the
// default route would take their packets out in clear.
config::Member own_public_addresses(std::set<Prefix> own, const std::set<Prefix>& unattached) {
  own.insert(unattached.begin(), unattached.end());
  config::Member member{config::no_vtep, {own.begin(), own.end()}};
  member.prefixes.resize(std::min(own.size(), limits::max_member_words));
  return member;
}

void keep_in_encrypted_vpcs(const World& world, Groups& groups) {
  std::map<Name, std::set<Prefix>> by_vpc;
  std::map<std::string, std::set<Prefix>> unattached;  // By tenant.
  for (const api::Cluster* cluster : world.in_scope(world.clusters))
    for (const api::LoadBalancer& balancer : cluster->status.load_balancers)
      if (balancer.shared.is_public)
        by_vpc[cluster->vpc_id()].insert(Prefix::host(balancer.shared.address));
  for (const api::PublicIp* ip : world.in_scope(world.public_ips)) {
    if (!ip->status.address) continue;
    const api::VpcAttachment* attachment = world.attachments.find(ip->attachment_id());
    (attachment != nullptr ? by_vpc[attachment->vpc_id()] : unattached[ip->meta.id.namespace_name])
        .insert(Prefix::host(*ip->status.address));
  }
  for (const api::Vpc* vpc : world.in_scope(world.vpcs))
    if (!vpc->meta.deleting && vpc->status.encryption >= config::EncryptionMode::prefer)
      if (auto member =
              own_public_addresses(by_vpc[vpc->meta.id], unattached[vpc->meta.id.namespace_name]);
          !member.prefixes.empty())
        groups[Membership::vpc_group(vpc->meta.uid)].members.push_back(std::move(member));
}

// Release d1cc057 cannot read a Membership that has names.
bool is_known_to_be_old(const api::Dpu& dpu) {
  return dpu.status.config_level == 1 && !dpu.status.ready.reason.empty();
}

// A releasing member is left out at once, which cuts it off even if its DPU does not listen.
void add_vpc_groups(const World& world, Groups& groups) {
  for (const api::Vpc* vpc : world.in_scope(world.vpcs))
    if (!vpc->meta.deleting) groups[Membership::vpc_group(vpc->meta.uid)].vpc = vpc->meta.id;
  const auto add = [&](const std::string& vpc_uid, config::Member member) {
    if (const auto group = groups.find(Membership::vpc_group(vpc_uid)); group != groups.end())
      group->second.members.push_back(std::move(member));
  };
  const std::vector<LiveBinding> bindings = world.live_bindings_in_scope();
  std::set<std::string_view> nameless;
  for (const auto& [dpu, binding] : bindings)
    if (is_known_to_be_old(dpu)) nameless.insert(binding.vpc_uid);
  for (const auto& [dpu, binding] : bindings) {
    config::Member member = member_of(dpu, binding);
    if (!nameless.contains(binding.vpc_uid) && !binding.vpc.domains.empty()) {
      member.name = binding.attachment.name;
      for (const config::HostAddress& host : binding.interface().addresses)
        member.addresses.push_back(host.address);
    }
    add(binding.vpc_uid, std::move(member));
  }
  for (const auto& [edge, link] : world.live_links_in_scope())
    add(link.vpc_uid, member_of(edge, link));
  for (const api::Zone& zone : world.zones)
    for (const api::ForeignVtep& foreign : zone.spec.foreign_vteps)
      if (const api::Vpc* vpc = world.vpc_of(foreign, zone)) add(vpc->meta.uid, foreign.member);
  keep_in_encrypted_vpcs(world, groups);
}

// Such edges need to know whose each DPU is.
bool divides_its_edges(const api::Zone& zone, const World& world) {
  bool has_capacity = false;
  for (const api::Border& border : zone.borders()) {
    if (!border.edge) continue;
    if (world.config_level(border.name) == 1) return false;
    has_capacity |= border.edge->link.capacity_mbps != 0;
  }
  return has_capacity;
}

void add_internet_groups(const World& world, Groups& groups) {
  std::set<std::string_view> divided;
  for (const api::Zone& zone : world.zones)
    if (divides_its_edges(zone, world)) divided.insert(zone.meta.id.name);
  std::unordered_set<std::string_view> live_vpcs;
  for (const api::Vpc& vpc : world.vpcs)
    if (!vpc.meta.deleting) live_vpcs.insert(vpc.meta.uid);
  for (const auto& [dpu, binding] : world.live_bindings())
    if (auto exposed = binding.vpc.exposed(binding.interface());
        !exposed.empty() && live_vpcs.contains(binding.vpc_uid))
      groups[Membership::internet_group(dpu.spec.zone)].members.push_back(
          {.vtep = dpu.spec.vtep,
           .prefixes = std::move(exposed),
           .name = divided.contains(dpu.spec.zone) ? binding.attachment.namespace_name : ""});
}

// A releasing member stays a holder until it has let go, as it may still be passing packets on.
void add_nat_holders(const World& world, Groups& groups) {
  std::map<std::pair<Ip4, std::string>, std::vector<config::NatHolder>> by_address;
  for (const api::Dpu& dpu : world.dpus)
    for (const api::Binding& binding : dpu.spec.bindings)
      for (const config::NatBlock& block : binding.nat_blocks())
        by_address[{block.address, dpu.spec.zone}].push_back({dpu.spec.vtep, block});
  for (auto& [key, holders] : by_address)
    groups[Membership::nat_group(key.second, key.first)].nat_holders = std::move(holders);
}

void add_shards(MembershipPlan& plan, const std::string& group, Membership::Spec whole,
                const Objects<Membership>& stored) {
  std::vector<config::Member> members = std::exchange(whole.members, {});
  const std::map<Ip4, unsigned> shard_of = shards_by_vtep(group, members, stored);
  std::map<unsigned, std::vector<config::Member>> shards;
  for (config::Member& member : members)
    shards[shard_of.at(member.vtep)].push_back(std::move(member));
  whole.members = std::move(shards[0]);
  shards.erase(0);
  for (auto& [shard, its_members] : shards) {
    whole.other_shards.push_back(shard);
    plan[Membership::name_of(group, shard)] = {.vpc = whole.vpc, .members = std::move(its_members)};
  }
  plan[Membership::name_of(group, 0)] = std::move(whole);
}

}  // namespace

void NewcomerPace::hold_back(MembershipPlan& plan, const Objects<Membership>& stored, Instant now) {
  std::erase_if(next_batch_, [&](const auto& item) { return item.second <= now; });
  std::map<Name, int64_t> sizes;
  std::set<Name> written;
  for (auto& [name, spec] : plan) {
    if (is_of_a_zone(spec)) continue;
    sizes[spec.vpc] += std::ssize(spec.members);
    const Membership* before = stored.find(name);
    if (before != nullptr && before->spec == spec) continue;
    if (before != nullptr && next_batch_.contains(spec.vpc) &&
        only_adds_members(before->spec, spec))
      spec = before->spec;
    else
      written.insert(spec.vpc);
  }
  for (const Name& vpc : written)
    if (sizes[vpc] >= fewest_members_to_pace)
      next_batch_.try_emplace(vpc,
                              now + std::min(sizes[vpc] * interval_for_each_member, max_interval));
}

Instant NewcomerPace::next_batch() const {
  Instant first = Instant::max();
  for (const auto& [vpc, due] : next_batch_) first = std::min(first, due);
  return first;
}

Refusals find_unpublished(const std::string& name, const Membership::Spec& wanted,
                          const Membership* stored, const World& world) {
  const Membership::Spec known = stored != nullptr ? stored->spec : Membership::Spec();
  std::set<Ip4> vteps;
  for (const config::Member& member : wanted.members)
    if (std::ranges::count(known.members, member) == 0) vteps.insert(member.vtep);
  for (const config::NatHolder& holder : wanted.nat_holders)
    if (std::ranges::count(known.nat_holders, holder) == 0) vteps.insert(holder.vtep);
  Refusals refusals;
  for (const auto& [dpu, binding] : world.live_bindings_in_scope())
    if (vteps.contains(dpu.spec.vtep) &&
        (wanted.vpc == Name() || binding.vpc.name == wanted.vpc.text()))
      refusals[binding.attachment] = not_ready("NotPublished",
                                               "other DPUs cannot learn of it, as Membership {} "
                                               "cannot be written; ask the platform team",
                                               name);
  return refusals;
}

MembershipPlan plan_memberships(const World& world, const Objects<Membership>& stored,
                                bool of_zones_too) {
  Groups groups = plan_address_sets(world);
  add_vpc_groups(world, groups);
  if (of_zones_too) {
    add_internet_groups(world, groups);
    add_nat_holders(world, groups);
  }
  MembershipPlan plan;
  for (auto& [group, whole] : groups) add_shards(plan, group, std::move(whole), stored);
  return plan;
}

}  // namespace nimbus::controller
