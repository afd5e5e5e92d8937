#include "dataplane/gateway/boot.h"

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

Ip server_in(Family family) {
  return family == Family::v4 ? Ip(boot::server) : Ip(config::gateway_link_local);
}

Answer readdressed(const Datagram& datagram, const Addressing& addressing) {
  if (datagram.is_fragment || datagram.is_icmp()) return drop(Drop::not_for_gateway);
  if (!datagram.is_intact()) return drop(Drop::bad_checksum);
  Reader in(datagram.payload);
  if (datagram.protocol == Protocol::tcp) {
    const auto tcp = in.read<TcpHeader>();
    return tcp_packet(addressing, tcp, in.rest());
  }
  const auto udp = in.read<UdpHeader>();
  return udp_packet(addressing, udp.source_port, udp.destination_port, in.rest());
}

}  // namespace

bool BootFirmware::uses_http() const {
  const uint16_t first = Reader(architectures).u16();
  return mentions(vendor_class, "HTTPClient") || first == x86_64_http || first == arm64_http;
}

std::string BootFirmware::boot_file(Family family) const {
  if (mentions(user_class, "iPXE")) return boot::url(family, boot::script(family));
  std::string loader = loader_for(architectures, family);
  if (loader.empty() || (family == Family::v4 && !uses_http())) return loader;
  return boot::url(family, loader, uses_http() ? "http" : "tftp");
}

bool BootRelay::is_for_server(const Link& link, const Datagram& datagram) {
  const Ip& destination = datagram.addressing.destination;
  if (!link.interface.boots || destination != server_in(destination.family())) return false;
  // TCP has its ports where UDP does.
  const Be16 port = Reader(datagram.payload).read<UdpHeader>().destination_port;
  return (datagram.protocol == Protocol::tcp && port == boot::http_port) ||
         (datagram.protocol == Protocol::udp && port == boot::tftp_port);
}

Answer BootRelay::to_server(PortId port, const Link& link, const Datagram& datagram) {
  // The host's own address only: what is routed behind it, such as a Pod, has no business there.
  const Ip& source = datagram.addressing.source;
  const bool is_on_link = !source.is_v4() && source.v6().is_link_local();
  if (!is_on_link && !link.interface.is_own_address(source))
    return drop(Drop::wrong_source_address);
  if (!source.is_v4()) last_ipv6_source_[port] = source;
  return readdressed(datagram, {boot::Client{port, source.family()}.address(), boot::server});
}

Answer BootRelay::to_host(const boot::Client& client, const Link& link,
                          const Datagram& datagram) const {
  std::optional<Ip> host;
  if (client.family == Family::v6 && last_ipv6_source_.contains(client.port))
    host = last_ipv6_source_.at(client.port);
  if (const auto* own = link.interface.address(Family::v4); own && client.family == Family::v4)
    host = own->address;
  if (!link.interface.boots || !host) return drop(Drop::port_unattached);
  return readdressed(datagram, {server_in(client.family), *host});
}

}  // namespace nimbus::dataplane
