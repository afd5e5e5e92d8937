#include "controller/fabrics/links.h"

namespace nimbus::controller {
namespace {

constexpr int downs_of_a_flapping_link = 3;

template <class... Args>
Check faulty(const char* reason, fmt::format_string<Args...> message, Args&&... args) {
  return {false, reason, fmt::format(message, std::forward<Args>(args)...)};
}

}  // namespace

// The switch's counter also has what happened between two readings. UFM gives none.
void LinkHistory::note(const api::Subnet& subnet, Duration window, WallTime now) {
  std::set<api::SwitchPort> up;
  for (const api::SubnetLink& link : subnet.links) {
    up.insert(link.place);
    Record& record = records_.try_emplace(link.place, true, link.downs).first->second;
    const int already_noted = std::exchange(record.was_up, true) ? 0 : 1;
    const int more = link.downs - std::exchange(record.counter, link.downs) - already_noted;
    record.downs.insert(record.downs.end(), size_t(std::clamp(more, 0, downs_of_a_flapping_link)),
                        now);
  }
  for (auto& [place, record] : records_) {
    if (!up.contains(place) && std::exchange(record.was_up, false)) record.downs.push_back(now);
    std::erase_if(record.downs, [&](WallTime time) { return now >= time + window; });
  }
}

int LinkHistory::downs_since(const api::SwitchPort& place, WallTime since) const {
  const auto found = records_.find(place);
  if (found == records_.end()) return 0;
  return int(std::ranges::count_if(found->second.downs, [&](WallTime at) { return at > since; }));
}

LinkChecker::LinkChecker(const api::Fabric& fabric, const Cabling& cabling,
                         const LinkHistory& history)
    : fabric_(fabric), cabling_(cabling), history_(history) {
  std::map<std::string, std::map<int, int>> ports_at;
  for (const CabledMachine& machine : cabling.machines)
    for (const CabledPort& port : machine.ports)
      if (port.link != nullptr) ++ports_at[machine.machine->spec.instance_type][port.link->gbps];
  for (const auto& [type, rates] : ports_at)
    usual_gbps_[type] = std::ranges::max_element(rates, {}, [](const auto& rate) {
                          return std::pair(rate.second, rate.first);
                        })->first;
}

std::optional<Check> LinkChecker::check_port(const CabledPort& port,
                                             const api::Machine& machine) const {
  const api::FabricPort& record = port.record;
  const std::string where = record.where();
  if (std::ranges::count(cabling_.disabled, record.place, &api::Fabric::DisabledPort::place) > 0)
    return faulty("Impostor", "{} is disabled, as the adapter on it claimed another's GUID", where);
  // A stray beside the true port is the fault of the Machine that shows it.
  if (port.stray != nullptr && (record.lid == 0 || !port.may_have_keys) &&
      std::ranges::count(cabling_.disabled, port.stray->place, &api::Fabric::DisabledPort::place) ==
          0)
    return faulty("Miscabled", "{} belongs on {}, and is on port {} of switch {}", record.guid,
                  where, port.stray->place.number, cabling_.name_of(port.stray->place.switch_guid));
  // Its own restarts take its links down too.
  const int downs = api::is_at_rest(machine.status.state) || machine.status.state == State::seatrial
                        ? history_.downs_since(record.place, machine.status.since)
                        : 0;
  if (downs >= downs_of_a_flapping_link)
    return faulty("Flapping", "the link of {} on {} has gone down {} times or more in {} s",
                  record.guid, where, downs_of_a_flapping_link, fabric_.spec.flap_window / 1s);
  if (port.link == nullptr || !port.link->guid)
    return faulty("LinkDown", "the link of {} on {} is down", record.guid, where);
  if (port.link->guid != record.guid)
    return faulty("Miscabled", "{} has {} in place of {}", where, port.link->guid, record.guid);
  if (!port.link->is_active)
    return faulty("LinkDown", "the link of {} on {} has not been set up", record.guid, where);
  const int wanted = fabric_.spec.port_gbps > 0 ? fabric_.spec.port_gbps
                                                : usual_gbps_.at(machine.spec.instance_type);
  if (port.link->gbps < wanted)
    return faulty("SlowLink", "the link of {} on {} runs at {} Gb/s, not {}", record.guid, where,
                  port.link->gbps, wanted);
  return std::nullopt;
}

Check LinkChecker::check(const CabledMachine& machine, const Location& location) const {
  if (!location.miscabling.empty()) return faulty("Miscabled", "{}", location.miscabling);
  for (const CabledPort& port : machine.ports)
    if (const auto fault = check_port(port, *machine.machine)) return *fault;
  return {true, "Healthy", "its InfiniBand links are up, and cabled as its leafgroup's are"};
}

}  // namespace nimbus::controller
