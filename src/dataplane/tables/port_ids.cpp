#include "dataplane/tables/port_ids.h"

#include <set>

namespace nimbus::dataplane {

PortIds::PortIds(const config::Platform& platform, const std::vector<std::string>& vlans)
    : port_count_(platform.ports.size()) {
  std::ranges::transform(platform.ports, names_.begin(), &config::Port::name);
  std::copy_n(vlans.begin(), std::min(vlans.size(), max_ports - port_count_),
              names_.begin() + port_count_);
}

void PortIds::follow(const config::Network& network) {
  std::set<std::string> unplaced;
  for (const config::Vpc* vpc : network.routed())
    for (const config::Interface& interface : vpc->interfaces)
      if (interface.vlan != 0) unplaced.insert(interface.link_name());

  // Packets may still be on their way to an id that has just been freed, so it is taken last.
  std::vector<std::string*> free;
  std::vector<std::string*> freed;
  for (std::string& name : std::span(names_).subspan(port_count_)) {
    if (unplaced.erase(name) > 0) continue;
    (name.empty() ? free : freed).push_back(&name);
    name.clear();
  }
  free.insert(free.end(), freed.begin(), freed.end());
  for (size_t next = 0; const std::string& name : unplaced) *free.at(next++) = name;
}

PortId PortIds::of(const config::Interface& interface) const {
  return static_cast<PortId>(std::ranges::find(names_, interface.link_name()) - names_.begin());
}

PortId PortIds::read(const Field& field) const {
  std::vector<std::string_view> in_use;
  std::ranges::copy_if(names_, std::back_inserter(in_use), std::not_fn(&std::string::empty));
  const std::string_view chosen = in_use[field.one_of<size_t>(in_use)];
  return static_cast<PortId>(std::ranges::find(names_, chosen) - names_.begin());
}

std::vector<std::string> PortIds::vlans() const {
  std::vector<std::string> all(names_.begin() + port_count_, names_.end());
  while (!all.empty() && all.back().empty()) all.pop_back();
  return all;
}

}  // namespace nimbus::dataplane
