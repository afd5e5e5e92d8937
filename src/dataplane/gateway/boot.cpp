#include "dataplane/gateway/boot.h"

#include "dataplane/gateway/relay.h"

namespace nimbus::dataplane {
namespace {

namespace boot = config::boot;

// From IANA's Processor Architecture Types. RFC 4578 has 7 and 9 swapped, so firmware uses both.
enum Architecture : uint16_t {
  x86_bios = 0,
  x86_64_uefi = 7,
  efi_byte_code = 9,
  arm64_uefi = 11,
  x86_64_http = 16,
  arm64_http = 19,
};

// Firmware differs in whether a class has a length in front.
bool mentions(ByteView bytes, std::string_view word) {
  return !std::ranges::search(bytes, Bytes(word.begin(), word.end())).empty();
}

std::string loader_for(ByteView architectures, Family family) {
  if (architectures.size() < 2)
    return family == Family::v4 ? boot::bios_loader : boot::x86_64_loader;
  for (Reader in(architectures); in.rest().size() >= 2;) {
    const uint16_t type = in.u16();
    if (type == x86_bios && family == Family::v4) return boot::bios_loader;
    if (type == x86_64_uefi || type == efi_byte_code || type == x86_64_http)
      return boot::x86_64_loader;
    if (type == arm64_uefi || type == arm64_http) return boot::arm64_loader;
  }
  return {};
}

bool is_server(const Link& link, const Ip& address) {
  if (address.is_v4()) return address == Ip(boot::server);
  return address == Ip(boot::server_v6) || link.is_gateway(address);
}

}  // namespace

bool BootFirmware::uses_http() const {
  const uint16_t first = Reader(architectures).u16();
  return mentions(vendor_class, "HTTPClient") || first == x86_64_http || first == arm64_http;
}

std::string BootFirmware::boot_file(const Ip& server) const {
  const Family family = server.family();
  if (mentions(user_class, "iPXE")) return boot::url(server, boot::file::ipxe_script(family));
  std::string loader = loader_for(architectures, family);
  if (loader.empty() || (family == Family::v4 && !uses_http())) return loader;
  return boot::url(server, loader, uses_http() ? "http" : "tftp");
}

bool BootRelay::is_for_server(const Link& link, const Datagram& datagram) {
  if (!link.interface.boots || !is_server(link, datagram.addressing.destination)) return false;
  const Be16 port = destination_port_of(datagram);
  return (datagram.protocol == Protocol::tcp && port == boot::http_port) ||
         (datagram.protocol == Protocol::udp && port == boot::tftp_port);
}

Answer BootRelay::to_server(PortId port, const Link& link, const Datagram& datagram) {
  // The host's own address only: what is routed behind it, such as a Pod, has no business there.
  const Ip& source = datagram.addressing.source;
  const bool is_on_link = !source.is_v4() && source.v6().is_link_local();
  if (!is_on_link && !link.interface.is_own_address(source))
    return drop(Drop::wrong_source_address);
  if (!source.is_v4()) last_ipv6_call_[port] = datagram.addressing;
  return readdressed(datagram, {boot::Client{port, source.family()}.address(), boot::server});
}

Answer BootRelay::to_host(const boot::Client& client, const Link& link,
                          const Datagram& datagram) const {
  std::optional<Addressing> reply;
  if (const auto call = last_ipv6_call_.find(client.port);
      client.family == Family::v6 && call != last_ipv6_call_.end())
    reply = {call->second.destination, call->second.source};
  if (const auto* own = link.interface.address(Family::v4); own && client.family == Family::v4)
    reply = {boot::server, own->address};
  if (!link.interface.boots || !reply) return drop(Drop::port_unattached);
  return readdressed(datagram, *reply);
}

}  // namespace nimbus::dataplane
