#include "controller/pools/placement.h"

namespace nimbus::controller {
namespace {

constexpr std::array levels{"fabric", "superpod", "leafgroup", "rack"};

std::map<std::string, Machines> groups_of(const Machines& machines, const char* level) {
  std::map<std::string, Machines> groups;
  for (const api::Machine* machine : machines) groups[machine->location(level)].push_back(machine);
  return groups;
}

// How many leafgroups, beyond those of `members`, it takes to find `count` of them.
int leafgroups_needed(const Machines& spares, const Machines& members, size_t count) {
  const auto own = groups_of(members, "leafgroup");
  std::vector<size_t> sizes;
  size_t found = 0;
  for (const auto& [name, group] : groups_of(spares, "leafgroup")) {
    if (own.contains(name))
      found += group.size();
    else
      sizes.push_back(group.size());
  }
  std::ranges::sort(sizes, std::greater());
  int needed = 0;
  for (; found < count && needed < std::ssize(sizes); ++needed) found += sizes[size_t(needed)];
  return needed;
}

// The group with most of the pool's members goes first. Then one that has enough, in the fewest
// leafgroups and with the most neighbours. Then the smallest of those, which leaves the large ones
// whole; or else the largest.
void pack(const Machines& spares, const Machines& neighbours, const Machines& members, size_t level,
          size_t count, Machines& chosen) {
  if (level == levels.size()) {
    std::copy_n(spares.begin(), std::min(spares.size(), count - chosen.size()),
                std::back_inserter(chosen));
    return;
  }
  auto groups = groups_of(spares, levels.at(level));
  auto near = groups_of(neighbours, levels.at(level));
  auto own = groups_of(members, levels.at(level));
  while (chosen.size() < count && !groups.empty()) {
    const size_t wanted = count - chosen.size();
    const auto best = std::ranges::max_element(groups, {}, [&](const auto& group) {
      const auto& [name, machines] = group;
      if (machines.size() < wanted)
        return std::tuple(own[name].size(), false, 0, machines.size(), std::ssize(near[name]));
      return std::tuple(own[name].size(), true, -leafgroups_needed(machines, own[name], wanted),
                        near[name].size(), -std::ssize(machines));
    });
    pack(best->second, near[best->first], own[best->first], level + 1, count, chosen);
    if (level == 0) return;
    groups.erase(best);
  }
}

}  // namespace

std::string rack_of(const api::Machine& machine) {
  const std::string domain = value_in(machine.spec.topology, "nvlinkDomain");
  return domain.empty() ? value_in(machine.spec.topology, "rack") : domain;
}

Machines on_fabric_of(const Machines& neighbours, const Machines& spares) {
  if (neighbours.empty()) return spares;
  const auto fabrics = groups_of(neighbours, levels.front());
  return groups_of(spares,
                   levels.front())[std::ranges::max_element(fabrics, {}, [](const auto& fabric) {
                                     return fabric.second.size();
                                   })->first];
}

Machines place(const Machines& spares, const Machines& neighbours, const Machines& members,
               int count) {
  Machines chosen;
  if (count > 0)
    pack(on_fabric_of(neighbours, spares), neighbours, members, 0, static_cast<size_t>(count),
         chosen);
  return chosen;
}

Machines place_rack(const Machines& spares, const Machines& neighbours, int rack_size,
                    int racks_wanted) {
  std::map<std::string, Machines> racks;
  for (const api::Machine* machine : spares) racks[rack_of(*machine)].push_back(machine);
  racks.erase("");
  // A rack that the cluster has some of is not whole, however many spares it has.
  for (const api::Machine* machine : neighbours) racks.erase(rack_of(*machine));
  Machines firsts;
  for (const auto& [name, machines] : racks)
    if (std::ssize(machines) >= rack_size) firsts.push_back(machines.front());
  const Machines best = place(firsts, neighbours, neighbours, racks_wanted);
  if (best.empty()) return {};
  Machines rack = racks.at(rack_of(*best.front()));
  rack.resize(static_cast<size_t>(rack_size));
  return rack;
}

}  // namespace nimbus::controller
