#include "dataplane/stages/translate.h"

#include "dataplane/stages/dissect.h"
#include "net/checksum.h"

namespace nimbus::dataplane {
namespace {

enum class Side : uint8_t { source, destination };

Be16& word_at(std::span<uint8_t> segment, size_t offset) {
  return *reinterpret_cast<Be16*>(&segment[offset]);
}

void set_address(Ip4Header& ip, Side side, Ip4 address) {
  Ip4& field = side == Side::source ? ip.source : ip.destination;
  ip.checksum = adjusted(ip.checksum, field, address);
  field = address;
}

// `packet` may be a quote, which can end before TCP's checksum.
void set_endpoint(std::span<uint8_t> packet, const Transport& transport, Side side, Endpoint to) {
  auto& ip = *reinterpret_cast<Ip4Header*>(packet.data());
  const Ip4 address = side == Side::source ? ip.source : ip.destination;
  set_address(ip, side, to.address);
  if (transport.piece == Transport::Piece::later) return;

  const std::span<uint8_t> segment = packet.subspan(transport.offset);
  if (transport.shape == Transport::Shape::ports) {
    Be16& port = word_at(segment, side == Side::source ? 0 : sizeof(Be16));
    const auto moved = [&, from = std::exchange(port, to.port)](Be16 checksum) {
      return adjusted(adjusted(checksum, address, to.address), from, to.port);
    };
    if (transport.protocol == Protocol::udp) {
      Be16& checksum = word_at(segment, offsetof(UdpHeader, checksum));
      if (checksum != Be16()) checksum = never_zero(moved(checksum));
    } else if (transport.protocol == Protocol::tcp &&
               segment.size() >= offsetof(TcpHeader, urgent)) {
      Be16& checksum = word_at(segment, offsetof(TcpHeader, checksum));
      checksum = moved(checksum);
    }
  } else if (transport.shape ==
             (side == Side::source ? Transport::Shape::question : Transport::Shape::answer)) {
    Be16& checksum = word_at(segment, offsetof(IcmpHeader, checksum));
    Be16& identifier = word_at(segment, offsetof(IcmpHeader, detail));
    checksum = adjusted(checksum, std::exchange(identifier, to.port), to.port);
  }
}

// RFC 5508 §4: the quote travelled the other way, so it is the other end that is ours.
[[gnu::noinline]] Verdict translate_error(const Packet& packet, Side side) {
  const std::span<uint8_t> message = packet.segment();
  const std::span<uint8_t> quote = message.subspan(sizeof(IcmpHeader));
  const Transport quoted = dissect_quote(quote, Family::v4);
  if (!Checksum().add(message).verifies() || !Checksum().add(quote.first(quoted.offset)).verifies())
    return Drop::bad_checksum;
  set_address(packet.ip4(), side, packet.translated.address);
  set_endpoint(quote, quoted, side == Side::source ? Side::destination : Side::source,
               packet.translated);
  Be16& checksum = word_at(message, offsetof(IcmpHeader, checksum));
  checksum = Be16();
  checksum = Checksum().add(message).value();
  return pass;
}

// Two hosts that share an address must not give their fragments one id (RFC 6864 §5.3.1), so each
// keeps to the numbers of its ports.
void keep_id_in_block(Ip4Header& ip, const config::Interface& interface, const Endpoint& outer) {
  if (!ip.may_fragment() && !ip.is_fragment()) return;
  const config::PortRange& block =
      interface.extra_nat.empty()
          ? interface.nat->ports
          : interface.find_nat_block(outer.address, outer.port.value())->ports;
  const Be16 id = be16(block.first + ip.id.value() % block.size());
  ip.checksum = adjusted(ip.checksum, std::exchange(ip.id, id), id);
}

}  // namespace

[[gnu::flatten]] Verdict translate(Packet& packet) {
  const Side side = packet.direction == Direction::egress ? Side::source : Side::destination;
  if (side == Side::source && packet.translation == Translation::shared)
    keep_id_in_block(packet.ip4(), *packet.guard->interface, packet.translated);
  if (packet.transport.is_error) return translate_error(packet, side);
  set_endpoint(packet.ip_packet(), packet.transport, side, packet.translated);
  return pass;
}

}  // namespace nimbus::dataplane
