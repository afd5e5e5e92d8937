#include "dataplane/control/saved_state.h"

#include <fmt/compile.h>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "config/check.h"

namespace nimbus::dataplane {
namespace {

constexpr int state_format = 1;

template <class Id>
Id from_hex(const Field& field) {
  const auto number = parse_number<uint64_t>(field.text(), 16);
  if (!number) field.refuse("must be 16 hexadecimal digits");
  return Id{*number};
}

// Building a document of a whole table would take ten times as long. No part needs escaping, and
// ids are text since not every JSON reader keeps 64 bits.
void print_route(std::string& out, const evpn::Route& route) {
  const auto end = std::back_inserter(out);
  const auto& [key, path] = route;
  fmt::format_to(end,
                 FMT_COMPILE(R"({{"distinguisher":"{:016x}","ethernetTag":{},"prefix":"{}",)"
                             R"("vtep":"{}","vni":{},"overlayIndex":{},)"),
                 static_cast<uint64_t>(key.distinguisher), key.ethernet_tag, key.prefix.text(),
                 path.vtep.text(), number(path.vni), path.has_overlay_index);
  if (path.router_mac)
    fmt::format_to(end, FMT_COMPILE(R"("routerMac":"{}",)"), path.router_mac->text());
  out += R"("targets":[)";
  for (const char* comma = ""; const evpn::RouteTarget target : path.targets)
    fmt::format_to(end, FMT_COMPILE(R"({}"{:016x}")"), std::exchange(comma, ","),
                   static_cast<uint64_t>(target));
  out += "]}";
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

void SavedState::write(const std::string& name, std::string_view object) const {
  if (platform_.state_directory.empty()) return;
  replace_file(
      fmt::format("{}/{}.json", platform_.state_directory, name),
      fmt::format(R"({{"format":{},{})", state_format, object.substr(object.find('{') + 1)), 0600);
}

template <class Reader>
void SavedState::read(const std::string& name, Reader reader) {
  const std::string path = fmt::format("{}/{}.json", platform_.state_directory, name);
  if (platform_.state_directory.empty() || !file_exists(path)) return;
  try {
    const Field saved = Field::parse_json(read_file(path));
    if (saved["format"].as<int>() != state_format)
      saved["format"].refuse("is {}, and this release reads {}", saved["format"].text(),
                             state_format);
    reader(saved[name]);
  } catch (const Failure& problem) {
    losses_.push_back(fmt::format("starting without {}: {}", path, problem.what()));
    log::warning("{}", losses_.back());
  }
}

void SavedState::save_network(std::string_view call) const { write("network", call); }

void SavedState::save(const std::vector<evpn::Route>& routes) const {
  std::string object = R"({"routes":[)";
  for (const char* comma = ""; const evpn::Route& route : routes)
    print_route(object += std::exchange(comma, ","), route);
  write("routes", object += "]}");
}

void SavedState::save_vlan_ids(const std::vector<std::string>& vlans) const {
  write("vlans", serialise({{"vlans", vlans}}));
}

std::vector<std::string> SavedState::vlan_ids() {
  std::vector<std::string> vlans;
  read("vlans", [&](const Field& field) { vlans = field.list<std::string>(max_ports); });
  return vlans;
}

std::optional<config::Network> SavedState::network() {
  std::optional<config::Network> network;
  read("network",
       [&](const Field& field) { network = config::read_checked_network(field, platform_); });
  return network;
}

std::vector<evpn::Route> SavedState::routes() {
  std::vector<evpn::Route> routes;
  read("routes", [&](const Field& field) { routes = field.each(read_route); });
  return routes;
}

}  // namespace nimbus::dataplane
