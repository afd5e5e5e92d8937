#include "dataplane/gateway/icmp.h"

namespace nimbus::dataplane {
namespace {

struct Dialect {
  uint8_t echo_request;
  uint8_t echo_reply;
  IcmpHeader unreachable;
  IcmpHeader prohibited;
  IcmpHeader time_exceeded;
  IcmpHeader too_big;
  size_t longest_quote;
};

constexpr Dialect v4{8, 0, {3, 0}, {3, 13}, {11, 0}, {3, 4}, 576 - 28};     // RFC 1812 §4.3.2.3
constexpr Dialect v6{128, 129, {1, 0}, {1, 1}, {3, 0}, {2, 0}, 1280 - 48};  // RFC 4443 §2.4(c)

const Dialect& dialect_of(const Ip& address) { return address.is_v4() ? v4 : v6; }

// An error is never answered with another (RFC 1812 §4.3.2.7, RFC 4443 §2.4(e)).
bool may_be_answered(const Datagram& datagram) {
  const bool is_v4 = datagram.addressing.source.is_v4();
  if (datagram.is_later_fragment) return !is_v4;
  if (!datagram.is_icmp()) return true;
  return !datagram.payload.empty() &&
         !is_icmp_error(datagram.addressing.source.family(), datagram.payload.front());
}

}  // namespace

Answer answer_echo(const Datagram& request) {
  const Addressing& asked = request.addressing;
  const Dialect& dialect = dialect_of(asked.source);
  Reader in(request.payload);
  const auto header = in.read<IcmpHeader>();
  if (header.type != dialect.echo_request) return drop(Drop::not_for_gateway);
  return icmp_packet({asked.destination, asked.source},
                     {.type = dialect.echo_reply, .detail = header.detail}, in.rest());
}

Bytes icmp_error(Drop reason, ByteView packet, const Ip& gateway, unsigned mtu) {
  const auto datagram = Datagram::parse(packet);
  if (!datagram || !may_be_answered(*datagram)) return {};
  const Dialect& dialect = dialect_of(gateway);
  IcmpHeader header = reason == Drop::ttl_expired ? dialect.time_exceeded : dialect.unreachable;
  if (reason == Drop::public_access_disabled) header = dialect.prohibited;
  if (reason == Drop::too_big) {
    header = dialect.too_big;
    header.detail = Be32(mtu);  // RFC 1191 §4, RFC 4443 §3.2
  }
  return icmp_packet({gateway, datagram->addressing.source}, header,
                     packet.first(std::min(packet.size(), dialect.longest_quote)));
}

}  // namespace nimbus::dataplane
