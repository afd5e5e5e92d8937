#include "controller/fabrics/cabling.h"

#include "controller/model/backend.h"

namespace nimbus::controller {
namespace {

using api::Guid, api::SubnetLink, api::SwitchPort;

bool is_a_tenants(const api::Machine& machine) {
  return !tenant_of(machine).empty() && tenant_of(machine) != api::system_namespace;
}

bool is_untrusted(const api::Machine& machine) {
  return is_a_tenants(machine) || (machine.is_managed() && !machine.status.host.is_clean());
}

bool are_of_one_tenant(const api::Machine& one, const api::Machine& other) {
  return &one == &other || (is_a_tenants(one) && tenant_of(one) == tenant_of(other));
}

class Matcher {
 public:
  Matcher(const api::Fabric& fabric, const api::Subnet& subnet, const World& world)
      : fabric_(fabric),
        name_(fabric.meta.id.name),
        world_(world),
        disabled_(subnet.disabled.begin(), subnet.disabled.end()) {
    for (const api::SubnetSwitch& one : subnet.switches) cabling_.switches[one.guid] = &one;
    for (const SubnetLink& link : subnet.links) {
      links_[link.place] = &link;
      if (link.guid) sightings_[link.guid].push_back(&link);
    }
  }

  // An adapter may have been moved out of a Machine that is out of service, so those go last.
  Cabling run() {
    std::vector<const api::Machine*> in_service;
    std::vector<const api::Machine*> parked;
    for (const api::Machine& machine : world_.machines)
      (api::is_parked(machine.status.state) ? parked : in_service).push_back(&machine);
    for (const api::Machine& machine : world_.machines) note_pins(machine);
    for (const auto* machines : {&in_service, &parked})
      for (const api::Machine* machine : *machines) add(*machine);
    find_impostors();
    return std::move(cabling_);
  }

 private:
  struct Pin {
    const api::Machine* machine;
    Guid guid;
  };

  void note_pins(const api::Machine& machine) {
    for (const api::FabricPort& port : machine.status.fabric_ports) {
      if (port.fabric != name_) continue;
      if (!api::is_parked(machine.status.state)) owners_.try_emplace(port.guid, &machine);
      if (is_untrusted(machine)) untrusted_.try_emplace(port.place, &machine, port.guid);
    }
  }

  std::span<const SubnetLink* const> sightings_of(Guid guid) const {
    const auto found = sightings_.find(guid);
    return found != sightings_.end() ? found->second : std::span<const SubnetLink* const>();
  }

  const SubnetLink* link_at(const SwitchPort& place) const {
    const auto found = links_.find(place);
    return found != links_.end() ? found->second : nullptr;
  }

  // Where it is to be pinned from now on, if the subnet shows that beyond doubt.
  std::optional<SwitchPort> new_place_of(Guid guid) const {
    const auto seen = sightings_of(guid);
    if (seen.size() != 1 || untrusted_.contains(seen.front()->place)) return std::nullopt;
    return seen.front()->place;
  }

  void add(const api::Machine& machine) {
    CabledMachine cabled{&machine};
    for (const api::FabricPort& stored : machine.status.fabric_ports) {
      const bool is_pinned = stored.fabric == name_;
      const bool may_come_here =
          managed_fabric_of(stored, world_) == nullptr || !is_untrusted(machine);
      if (!is_pinned && !(may_come_here && new_place_of(stored.guid))) continue;
      if (owners_.try_emplace(stored.guid, &machine).first->second == &machine)
        cabled.ports.push_back(cable(stored, machine));
      else if (is_pinned)
        cabled.unpinned.push_back({stored.guid, stored.name});
    }
    if (!cabled.ports.empty() || !cabled.unpinned.empty())
      cabling_.machines.push_back(std::move(cabled));
  }

  CabledPort cable(const api::FabricPort& stored, const api::Machine& machine) const {
    CabledPort port{{stored.guid, stored.name, name_, stored.switch_name,
                     new_place_of(stored.guid).value_or(stored.place)}};
    api::FabricPort& record = port.record;
    if (cabling_.switches.contains(record.place.switch_guid))
      record.switch_name = cabling_.name_of(record.place.switch_guid);
    port.link = link_at(record.place);
    const bool is_at_home = port.link != nullptr && port.link->guid == record.guid;
    if (is_at_home) {
      record.lid = port.link->lid;
      record.pkeys = port.link->pkeys;
    }
    port.may_have_keys = stored.fabric == name_;
    for (const SubnetLink* seen : sightings_of(record.guid)) {
      if (seen == port.link) continue;
      port.stray = seen;
      port.may_have_keys &= is_harmless(*seen, machine, is_at_home);
    }
    return port;
  }

  // The manager gives keys by GUID, so a stray gets the true port's. But to take those away would
  // let one tenant cut off another, so they stay while the stray's link is about to be disabled.
  bool is_harmless(const SubnetLink& stray, const api::Machine& owner, bool is_at_home) const {
    const auto pin = untrusted_.find(stray.place);
    if (pin == untrusted_.end()) return false;
    return are_of_one_tenant(*pin->second.machine, owner) ||
           (is_at_home && !disabled_.contains(stray.place));
  }

  // A manager finishes no sweep while two ports have one GUID, so even a tenant's own is not let
  // be.
  bool is_an_impostor(const SubnetLink& link, const Pin& pin) const {
    if (!link.guid || link.guid == pin.guid) return false;
    if (sightings_of(link.guid).size() > 1) return true;
    const auto owner = owners_.find(link.guid);
    if (owner == owners_.end()) return is_a_tenants(*pin.machine);
    return !are_of_one_tenant(*pin.machine, *owner->second);
  }

  // A port is disabled only once that is stored, and stays on record until it is seen enabled.
  void find_impostors() {
    std::map<SwitchPort, api::Fabric::DisabledPort> records;
    std::set<SwitchPort> stored;
    for (const api::Fabric::DisabledPort& record : fabric_.status.disabled_ports) {
      stored.insert(record.place);
      if (!disabled_.contains(record.place) && cabling_.switches.contains(record.place.switch_guid))
        continue;
      records[record.place] = record;
      const auto pin = untrusted_.find(record.place);
      if (pin == untrusted_.end() || pin->second.machine->meta.id.name != record.machine ||
          tenant_of(*pin->second.machine) != record.tenant)
        cabling_.to_enable.push_back(record.place);
    }
    for (const auto& [place, pin] : untrusted_) {
      const SubnetLink* link = link_at(place);
      if (link == nullptr || !is_an_impostor(*link, pin) || records.contains(place)) continue;
      records[place] = {place, pin.machine->meta.id.name, tenant_of(*pin.machine), link->guid};
      if (stored.contains(place)) cabling_.to_disable.push_back(place);
    }
    for (const auto& [place, record] : records) cabling_.disabled.push_back(record);
  }

  const api::Fabric& fabric_;
  const std::string& name_;
  const World& world_;
  const std::set<SwitchPort> disabled_;
  std::map<SwitchPort, const SubnetLink*> links_;
  std::map<Guid, std::vector<const SubnetLink*>> sightings_;
  std::map<Guid, const api::Machine*> owners_;
  std::map<SwitchPort, Pin> untrusted_;
  Cabling cabling_;
};

}  // namespace

Cabling Cabling::of(const api::Fabric& fabric, const api::Subnet& subnet, const World& world) {
  return Matcher(fabric, subnet, world).run();
}

std::string Cabling::name_of(Guid of_switch) const {
  const auto found = switches.find(of_switch);
  return found == switches.end() || found->second->name.empty() ? of_switch.text()
                                                                : found->second->name;
}

}  // namespace nimbus::controller
