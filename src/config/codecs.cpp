#include "config/codecs.h"

#include "base/text.h"
#include "net/dns.h"
#include "net/hex.h"

namespace nimbus::config {
namespace {

void check_in_subnet(const Field& field, const Ip& address, const Prefix& subnet) {
  if (!subnet.contains(address)) field.refuse("{} is outside the subnet {}", address, subnet);
}

}  // namespace

void read_traffic_key(const Field& field, TrafficKey& key) {
  const auto read = hex_array<sizeof key>(field.text());
  if (!read) field.refuse("{}: the key, then the salt", read.error());
  key = *read;
}

Json write_traffic_key(const TrafficKey& key) { return Hex::of(key); }

void read_internet_edge(const Field& field, Vpc& internet) {
  internet.name = "internet";
  if (field["edge"]) internet.interfaces = {read_edge_link(field["edge"])};
}

Json write_internet_edge(const Vpc& internet) {
  return internet.interfaces.empty() ? Json() : write_edge_link(internet.interfaces.front());
}

void check_unicast(const Field& field, Mac mac) {
  if (!mac.is_unicast()) field.refuse("{} is not a unicast MAC address", mac);
}

void check_unicast(const Field& field, const Ip& address) {
  if (address.is_v4() && (address.v4() == Ip4{} || address.v4().is_multicast_or_broadcast()))
    field.refuse("{} is not a unicast address", address);
}

void check_addresses(const Field& field, const HostAddress& host) {
  check_in_subnet(field["address"], host.address, host.subnet);
  check_in_subnet(field["gateway"], host.gateway, host.subnet);
  if (host.address == host.gateway) field["gateway"].refuse("must differ from the host's address");
}

void check_addresses(const Field& field, const Segment& segment) {
  check_in_subnet(field["gateway"], segment.gateway, segment.subnet);
}

void trim_domains(const Field& /*field*/, Dns& dns) {
  for (std::string& domain : dns.search_domains)
    if (domain.ends_with('.')) domain.pop_back();
}

void check_domains(const Field& field, Dns& dns) {
  trim_domains(field, dns);
  for (auto domain = dns.search_domains.begin(); const Field& item : field["searchDomains"].items())
    if (!dns::is_name(*domain++))
      item.refuse("'{}' is not a domain name such as example.com", item.text());
  if (join(dns.search_domains, "").size() > limits::max_search_bytes)
    field["searchDomains"].refuse("the limit is {} characters in all", limits::max_search_bytes);
}

void check_ports(const Field& field, const Rule& rule) {
  if (!rule.ports.empty() && !(rule.protocol && has_ports(*rule.protocol)))
    field["ports"].refuse("needs the protocol TCP, UDP or SCTP");
}

void check_cpus(const Field& field, const Tuning& tuning) {
  if (!tuning.cpus.empty() && tuning.cpus.size() != tuning.workers.value_or(1))
    field["cpus"].refuse("list one CPU for each of the {} workers", tuning.workers.value_or(1));
}

void check_id(const Field& field, const Encryption& encryption) {
  if (encryption.id.size() > 255) field["id"].refuse("the limit is 255 characters");
}

void check_format(const Field& /*field*/, int format) {
  if (const int own = HandoverTerms().format; format != own)
    fail("the running data plane's state is in format {}, and this release reads {}", format, own);
}

}  // namespace nimbus::config
