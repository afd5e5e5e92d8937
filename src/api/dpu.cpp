#include "api/dpu.h"

#include <set>

#include "api/codecs.h"
#include "api/members.h"
#include "base/text.h"

namespace nimbus::api {

const config::Interface& Binding::interface() const { return vpc.interfaces.front(); }

config::Interface& Binding::interface() { return vpc.interfaces.front(); }

std::vector<config::NatBlock> Binding::nat_blocks() const {
  std::vector<config::NatBlock> all = interface().nat_blocks();
  if (pending_nat) all.push_back(pending_nat->block);
  return all;
}

std::string BootOrder::id() const {
  return fmt::format("{:016x}", fingerprint(serialise(to_json())));
}

bool Dpu::Spec::is_edge() const { return machine.empty(); }

std::vector<const Binding*> Dpu::Spec::all_bindings() const {
  std::vector<const Binding*> all;
  for (const auto* list : {&bindings, &direct_connects})
    for (const Binding& binding : *list) all.push_back(&binding);
  return all;
}

std::string Dpu::Spec::role() const { return is_edge() ? "edge" : "host"; }

bool Dpu::has_applied(int64_t generation) const {
  return !status.ahead && status.applied_generation >= generation &&
         status.applied_generation <= meta.generation;
}

bool Dpu::is_told_to_revert() const { return recovery.starts_with(revert_prefix); }

std::string Dpu::annotation_for(const Probes& probes) {
  return probes.empty() ? "" : serialise(json_map(probes, write_json_text));
}

void read_probes(const Field& annotation, Dpu::Probes& probes) try {
  for (const auto& [id, request] : Field::parse_json(annotation.text()).members())
    if (probes.size() < limits::max_probe_answers) probes[id] = serialise(request.json());
} catch (const Failure&) {
  probes.clear();
}

// The operator repeats these in its status, which has limits.
void shorten_annotations(const Field& /*object*/, Dpu& dpu) {
  dpu.upgrade = dpu.upgrade.substr(0, limits::max_upgrade_id);
  dpu.recovery = dpu.recovery.substr(0, 64);
}

void read_members(const Field& field, std::vector<config::Member>& members) {
  members = read_member_lines(field);
}

Json write_members(const std::vector<config::Member>& members) {
  std::string lines;
  for (const config::Member& member : members) lines += line_of(member);
  return lines;
}

std::string Membership::name_of(const std::string& group, unsigned shard) {
  return fmt::format("{}-{}", group, shard);
}

std::string Membership::vpc_group(const std::string& uid) { return "vpc-" + uid; }

std::string Membership::address_set_group(const std::string& name) { return "set-" + name; }

std::string Membership::internet_group(const std::string& zone) { return "internet-" + zone; }

std::string Membership::nat_group(const std::string& zone, Ip4 address) {
  return fmt::format("nat-{}-{}", zone, address);
}

std::vector<std::string> Membership::groups_of(const Dpu::Spec& dpu, bool releasing_too) {
  std::set<std::string> groups;
  if (dpu.is_edge() && dpu.internet) groups.insert(internet_group(dpu.zone));
  for (const Binding* binding : dpu.all_bindings()) {
    if (binding->releasing && !releasing_too) continue;
    groups.insert(vpc_group(binding->vpc_uid));
    for (const config::Peer& peer : binding->vpc.peers) groups.insert(vpc_group(peer.id));
    for (const std::string& set : binding->address_sets) groups.insert(address_set_group(set));
    for (const config::NatBlock& block : binding->nat_blocks())
      groups.insert(nat_group(dpu.zone, block.address));
  }
  return {groups.begin(), groups.end()};
}

}  // namespace nimbus::api
