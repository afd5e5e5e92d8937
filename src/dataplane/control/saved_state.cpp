#include "dataplane/control/saved_state.h"

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "config/check.h"

namespace nimbus::dataplane {
namespace {

constexpr int format = 1;

// As text, since not every JSON reader keeps 64 bits.
template <class Id>
std::string to_hex(Id id) {
  return fmt::format("{:016x}", static_cast<uint64_t>(id));
}

template <class Id>
Id from_hex(const Field& field) {
  const auto number = parse_number<uint64_t>(field.text(), 16);
  if (!number) field.refuse("must be 16 hexadecimal digits");
  return Id{*number};
}

Json to_json(const evpn::Route& route) {
  return {{"distinguisher", to_hex(route.key.distinguisher)},
          {"ethernetTag", route.key.ethernet_tag},
          {"prefix", route.key.prefix},
          {"vtep", route.path.vtep},
          {"vni", number(route.path.vni)},
          {"routerMac", route.path.router_mac},
          {"targets", json_list(route.path.targets, to_hex<evpn::RouteTarget>)},
          {"overlayIndex", route.path.has_overlay_index}};
}

evpn::Route read_route(const Field& field) {
  evpn::Route route;
  route.key = {from_hex<evpn::Distinguisher>(field["distinguisher"]),
               field["ethernetTag"].as<uint32_t>(), field["prefix"].as<Prefix>()};
  route.path.vtep = field["vtep"].as<Ip>();
  route.path.vni = Vni{field["vni"].in_range(0U, largest_vni)};
  route.path.router_mac = field["routerMac"].maybe<Mac>();
  route.path.targets = field["targets"].each(from_hex<evpn::RouteTarget>);
  route.path.has_overlay_index = field["overlayIndex"].as<bool>();
  return route;
}

}  // namespace

SavedState::SavedState(config::Platform platform) : platform_(std::move(platform)) {
  if (!platform_.state_directory.empty()) make_directories(platform_.state_directory);
}

void SavedState::write(const std::string& name, Json content) const {
  if (platform_.state_directory.empty()) return;
  replace_file(fmt::format("{}/{}.json", platform_.state_directory, name),
               serialise({{"format", format}, {name, std::move(content)}}), 0600);
}

template <class Reader>
void SavedState::read(const std::string& name, Reader reader) const {
  const std::string path = fmt::format("{}/{}.json", platform_.state_directory, name);
  if (platform_.state_directory.empty() || !file_exists(path)) return;
  try {
    const Field saved = Field::parse_json(read_file(path));
    if (saved["format"].as<int>() != format)
      saved["format"].refuse("is {}, and this release reads {}", saved["format"].text(), format);
    reader(saved[name]);
  } catch (const Failure& problem) {
    log::warning("starting without {}: {}", path, problem.what());
  }
}

void SavedState::save(const config::Network& network) const {
  write("network", config::to_json(network));
}

void SavedState::save(const std::vector<evpn::Route>& routes) const {
  write("routes", json_list(routes, to_json));
}

std::optional<config::Network> SavedState::network() const {
  std::optional<config::Network> network;
  read("network",
       [&](const Field& field) { network = config::read_checked_network(field, platform_); });
  return network;
}

std::vector<evpn::Route> SavedState::routes() const {
  std::vector<evpn::Route> routes;
  read("routes", [&](const Field& field) { routes = field.each(read_route); });
  return routes;
}

}  // namespace nimbus::dataplane
