#include "config/load_balancer.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::config {

Result<ServicePort> ServicePort::parse(std::string_view text) {
  const auto parts = split(text, '/');
  const uint16_t port = parse_number<uint16_t>(parts.back()).value_or(0);
  for (const Protocol protocol : {Protocol::tcp, Protocol::udp, Protocol::sctp})
    if (parts.size() == 2 && parts.front() == protocol_name(protocol) && port > 0)
      return ServicePort{protocol, port};
  return error("'{}' is not a TCP, UDP or SCTP port, such as TCP/443", text);
}

std::string ServicePort::text() const {
  return fmt::format("{}/{}", protocol_name(protocol), port);
}

std::vector<ServicePort> read_service_ports(const Field& field) {
  auto ports = field.list<ServicePort>(limits::max_balancer_ports);
  std::ranges::sort(ports);
  return ports;
}

SharedAddress read_shared_address(const Field& field) {
  field.allow_only({"address", "public", "ports", "sources", "clientAffinity", "draining"});
  SharedAddress shared{field["address"].as<Ip>()};
  if (const Ip4 v4 = shared.address.v4();
      shared.address.is_v4() && (v4 == Ip4{} || v4.is_multicast_or_broadcast()))
    field["address"].refuse("{} is not a unicast address", v4);
  shared.is_public = field["public"].value_or(false);
  shared.ports = read_service_ports(field["ports"]);
  shared.sources = field["sources"].list<Prefix>(limits::max_balancer_sources);
  shared.has_client_affinity = field["clientAffinity"].value_or(false);
  shared.is_draining = field["draining"].value_or(false);
  return shared;
}

Backends read_backends(const Field& field) {
  field.allow_only({"pods", "ports"});
  Backends backends{field["pods"].list<Prefix>(2)};
  backends.ports = read_service_ports(field["ports"]);
  return backends;
}

Json to_json(const SharedAddress& shared) {
  Json json{{"address", shared.address}, {"public", shared.is_public}};
  if (!shared.ports.empty()) json["ports"] = shared.ports;
  if (!shared.sources.empty()) json["sources"] = shared.sources;
  if (shared.has_client_affinity) json["clientAffinity"] = true;
  if (shared.is_draining) json["draining"] = true;
  return json;
}

Json to_json(const Backends& backends) {
  return {{"pods", backends.pods}, {"ports", backends.ports}};
}

}  // namespace nimbus::config
