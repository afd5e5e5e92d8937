#include "agent/rdma_ports.h"

namespace nimbus::agent {
namespace {

// A virtual function shares its physical one's cable.
std::set<Path> adapters_under(const Path& root) {
  std::set<Path> adapters = entries_of(root / "sys/class/infiniband");
  std::erase_if(adapters, [](const Path& one) { return file_exists(one / "device/physfn"); });
  return adapters;
}

}  // namespace

// A port's GUID is the second half of its first GID.
std::map<std::string, api::Guid> find_infiniband_ports(const Path& root) {
  std::map<std::string, api::Guid> ports;
  for (const Path& adapter : adapters_under(root))
    for (const Path& port : entries_of(adapter / "ports"))
      if (attribute(port / "link_layer") == "InfiniBand")
        ports[adapter.filename() / port.filename()] =
            must(api::Guid::parse(attribute(port / "gids/0").substr(20)));
  return ports;
}

std::vector<Mac> find_roce_ports(const Path& root) {
  std::vector<Mac> ports;
  for (const Path& adapter : adapters_under(root))
    for (const Path& interface : entries_of(adapter / "device/net"))
      if (const auto mac = Mac::parse(attribute(interface / "address")))  // IPoIB's is longer.
        ports.push_back(*mac);
  return ports;
}

}  // namespace nimbus::agent
