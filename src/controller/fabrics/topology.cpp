#include "controller/fabrics/topology.h"

namespace nimbus::controller {
namespace {

using api::Guid;
using Leaves = std::multiset<Guid>;  // One for each of a Machine's ports.

Leaves leaves_of(const CabledMachine& machine) {
  Leaves leaves;
  for (const CabledPort& port : machine.ports) leaves.insert(port.record.place.switch_guid);
  return leaves;
}

// The cabling that most Machines agree on is taken to be right. Of two that are as common, the
// wrong one is that which overlaps more others.
std::vector<Leaves> find_leafgroups(const Cabling& cabling) {
  std::map<Leaves, int> machines_with;
  for (const CabledMachine& machine : cabling.machines)
    if (!machine.ports.empty()) ++machines_with[leaves_of(machine)];
  std::map<Guid, std::vector<const Leaves*>> using_leaf;
  for (const auto& [leaves, count] : machines_with)
    for (const Guid leaf : leaves) using_leaf[leaf].push_back(&leaves);

  std::set<std::tuple<int, std::ptrdiff_t, size_t, Leaves>> likeliest_first;
  for (const auto& [leaves, count] : machines_with) {
    std::set<const Leaves*> overlapping;
    for (const Guid leaf : leaves)
      overlapping.insert(using_leaf[leaf].begin(), using_leaf[leaf].end());
    const auto distinct = std::ssize(std::set(leaves.begin(), leaves.end()));
    likeliest_first.emplace(-count, -distinct, overlapping.size(), leaves);
  }
  std::vector<Leaves> groups;
  std::set<Guid> taken;
  for (const auto& [count, distinct, overlaps, leaves] : likeliest_first) {
    if (std::ranges::any_of(leaves, [&](Guid leaf) { return taken.contains(leaf); })) continue;
    taken.insert(leaves.begin(), leaves.end());
    groups.push_back(leaves);
  }
  return groups;
}

class Locator {
 public:
  explicit Locator(const Cabling& cabling) : cabling_(cabling), groups_(find_leafgroups(cabling)) {
    for (size_t group = 0; group < groups_.size(); ++group)
      for (const Guid leaf : groups_[group]) group_of_leaf_[leaf] = group;
    for (const auto& [guid, one] : cabling.switches) ++switches_named_[one->name];
    find_superpods();
    for (const CabledMachine& machine : cabling.machines)
      for (const CabledPort& port : machine.ports)
        ++rails_[rail_of(port, machine)][port.record.place.switch_guid];
  }

  Location locate(const CabledMachine& machine) const {
    if (machine.ports.empty()) return {};
    const size_t group = group_of(machine);
    return {label_for(superpods_[group]), label_for(*groups_[group].begin()),
            find_miscabling(machine, group)};
  }

 private:
  // The same adapter of each Machine of one type in one leafgroup.
  using Rail = std::tuple<size_t, std::string, std::string>;

  Rail rail_of(const CabledPort& port, const CabledMachine& machine) const {
    return {group_of(machine), machine.machine->spec.instance_type, port.record.name};
  }

  // That which has most of its ports. Its cabling is a group's or overlaps one, so there is one.
  size_t group_of(const CabledMachine& machine) const {
    std::map<size_t, int> ports_in;
    for (const CabledPort& port : machine.ports)
      if (const auto found = group_of_leaf_.find(port.record.place.switch_guid);
          found != group_of_leaf_.end())
        ++ports_in[found->second];
    return std::ranges::max_element(ports_in, {}, [](auto& one) { return one.second; })->first;
  }

  std::set<Guid> spines_of(const Leaves& leaves) const {
    std::set<Guid> spines;
    for (const Guid leaf : leaves)
      if (cabling_.switches.contains(leaf))
        for (const Guid peer : cabling_.switches.at(leaf)->peers)
          if (!group_of_leaf_.contains(peer)) spines.insert(peer);
    return spines;
  }

  // Each goes by its lowest spine, or by a leaf if it has none.
  void find_superpods() {
    std::map<Guid, Guid> parents;  // A union-find of the spines, whose roots are the lowest.
    const auto root_of = [&](Guid spine) {
      while (parents.contains(spine)) spine = parents.at(spine);
      return spine;
    };
    for (const Leaves& leaves : groups_) {
      std::set<Guid> roots;
      for (const Guid spine : spines_of(leaves)) roots.insert(root_of(spine));
      superpods_.push_back(roots.empty() ? *leaves.begin() : *roots.begin());
      roots.erase(superpods_.back());
      for (const Guid root : roots) parents[root] = superpods_.back();
    }
    std::ranges::transform(superpods_, superpods_.begin(), root_of);
  }

  // Switches often have their model's name, or one that a label cannot hold.
  std::string label_for(Guid of_switch) const {
    const std::string name = cabling_.name_of(of_switch);
    const bool is_usable = name.size() <= 63 && is_word(name, "-_.") &&
                           is_word(std::string{name.front(), name.back()}, "") &&
                           switches_named_.contains(name) && switches_named_.at(name) == 1;
    return is_usable ? name : of_switch.text();
  }

  std::string find_miscabling(const CabledMachine& machine, size_t group) const {
    Leaves free = groups_[group];
    for (const CabledPort& port : machine.ports) {
      const api::FabricPort& record = port.record;
      if (!free.extract(record.place.switch_guid))
        return fmt::format("{} is on {}, where the rest of its leafgroup has no such cable",
                           record.guid, record.where());
      const std::map<Guid, int>& rail = rails_.at(rail_of(port, machine));
      int total = 0;
      for (const auto& [leaf, count] : rail) total += count;
      for (const auto& [leaf, count] : rail)
        if (!record.name.empty() && 2 * count > total && leaf != record.place.switch_guid)
          return fmt::format("{} is on {}, and the rest of its leafgroup has {} on switch {}",
                             record.guid, record.where(), record.name, cabling_.name_of(leaf));
    }
    return {};
  }

  const Cabling& cabling_;
  std::vector<Leaves> groups_;
  std::vector<Guid> superpods_;  // By group.
  std::map<Guid, size_t> group_of_leaf_;
  std::map<std::string, int> switches_named_;
  std::map<Rail, std::map<Guid, int>> rails_;  // How many of each are on each leaf.
};

}  // namespace

std::vector<Location> locate_machines(const Cabling& cabling) {
  const Locator locator(cabling);
  std::vector<Location> locations;
  for (const CabledMachine& machine : cabling.machines)
    locations.push_back(locator.locate(machine));
  return locations;
}

}  // namespace nimbus::controller
