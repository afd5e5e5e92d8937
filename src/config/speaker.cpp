#include "config/speaker.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::config::speaker {
namespace {

template <class Value, class Writer>
Json write_by_port(const std::map<PortId, Value>& values, Writer write) {
  return json_list(values, [&](const auto& item) {
    Json written = write(item.second);
    written.update(
        {{"port", index(item.first)}, {"identity", std::to_string(item.second.identity)}});
    return written;
  });
}

template <class Value, class Reader>
std::map<PortId, Value> read_by_port(const Field& field, Reader read) {
  std::map<PortId, Value> values;
  for (const Field& item : field.items(max_ports)) {
    Value& value = values[PortId{item["port"].in_range<uint16_t>(0, max_ports - 1)}] = read(item);
    value.identity = parse_number<uint64_t>(item["identity"].text()).value_or(0);
  }
  return values;
}

}  // namespace

Json write_links(const Links& links) {
  return write_by_port(links, [](const Link& link) {
    return Json{{"name", link.name},
                {"bgp", write_bgp(link.bgp)},
                {"gateways", link.gateways},
                {"usable", link.is_usable},
                {"carrier", link.has_carrier}};
  });
}

Links read_links(const Field& field) {
  return read_by_port<Link>(field, [](const Field& item) {
    Link link{.name = item["name"].text()};
    link.bgp = read_bgp(item["bgp"]);
    link.gateways = item["gateways"].list<Ip>(2);
    link.is_usable = item["usable"].as<bool>();
    link.has_carrier = item["carrier"].as<bool>();
    return link;
  });
}

Json write_reports(const Reports& reports) {
  return write_by_port(reports, [](const Report& report) {
    return Json{{"state", report.state},
                {"problem", report.problem},
                {"bfd", report.has_bfd},
                {"completeV4", report.complete.contains(Family::v4)},
                {"completeV6", report.complete.contains(Family::v6)},
                {"refused", report.refused},
                {"routes", report.routes}};
  });
}

Reports read_reports(const Field& field) {
  return read_by_port<Report>(field, [](const Field& item) {
    Report report{.state = excerpt(item["state"].text(), 16)};
    report.problem = excerpt(item["problem"].text(), 200);
    report.has_bfd = item["bfd"].as<bool>();
    if (item["completeV4"].as<bool>()) report.complete.insert(Family::v4);
    if (item["completeV6"].as<bool>()) report.complete.insert(Family::v6);
    report.refused = item["refused"].as<size_t>();
    for (const Field& route : item["routes"].items(limits::max_router_routes))
      report.routes.insert(route.as<Prefix>());
    return report;
  });
}

}  // namespace nimbus::config::speaker
