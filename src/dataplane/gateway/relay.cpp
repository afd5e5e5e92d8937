#include "dataplane/gateway/relay.h"

#include "config/boot.h"

namespace nimbus::dataplane {
namespace {

constexpr uint8_t unforwarded_ttl = 255;

Ip common_address(Family family) {
  return family == Family::v4 ? Ip(config::boot::server) : Ip(config::boot::server_v6);
}

}  // namespace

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

Answer to_speaker(PortId port, const Link& link, const Datagram& datagram) {
  const auto& [source, destination, ttl] = datagram.addressing;
  if (!link.interface.is_own_address(source)) return drop(Drop::wrong_source_address);
  const bool is_common = destination == common_address(source.family());
  const bool is_one_hop = datagram.protocol != Protocol::udp || ttl == unforwarded_ttl;  // RFC 5881
  if (!is_one_hop ||
      (!is_common && destination != link.interface.address(source.family())->gateway))
    return drop(Drop::not_for_gateway);
  const config::speaker::Caller caller{port, source.family(), is_common};
  return readdressed(datagram, {caller.address(), config::boot::server});
}

Answer from_speaker(const config::speaker::Caller& caller, const Link& link,
                    const Datagram& datagram) {
  const config::HostAddress* host = link.interface.address(caller.family);
  if (!link.interface.bgp || host == nullptr) return drop(Drop::port_unattached);
  const Ip source = caller.calls_common_address ? common_address(caller.family) : host->gateway;
  return readdressed(datagram, {source, host->address, unforwarded_ttl});
}

}  // namespace nimbus::dataplane
