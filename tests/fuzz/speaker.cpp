// What a host or a tenant's router sends to the BGP speaker. Each message of an input is a byte
// that says what it is, and then a BFD packet, an UPDATE's body or any part of the stream.
#include "../unit/literals.h"
#include "speaker/neighbour.h"
#include "target.h"

namespace nimbus::fuzz {
namespace {

enum Heard : uint8_t { of_stream, of_update, of_bfd, new_connection };

const config::speaker::Link& router_link() {
  static const config::speaker::Link link{"dc0",
                                          1,
                                          {.imports = {"10.9.0.0/16"_net, "fd00:9::/48"_net},
                                           .exports = {"10.0.0.0/16"_net, "fd00::/48"_net},
                                           .max_routes = 4},
                                          {"172.31.0.0"_ip, "fd00:31::"_ip}};
  return link;
}

void run_speaker(ByteView input) {
  const speaker::Caller caller{PortId{2}, Family::v4};
  const config::Bgp& allowed = router_link().bgp;
  speaker::Neighbour neighbour(router_link());
  Instant now = Instant() + 1h;
  auto session = neighbour.open(caller, now);
  for (const Bytes& message : messages_in(input)) {
    const ByteView body = ByteView(message).subspan(1);
    const int kind = message[0] % 4;
    if (kind == of_bfd) neighbour.receive_bfd(caller, body, now);
    if (kind == new_connection) session = neighbour.open(caller, now);
    if (kind == of_stream && session) session->receive(body, now);
    if (kind == of_update && session)
      session->receive(evpn::encode(evpn::MessageType::update, body), now);
    neighbour.advance(now += 300ms * (1 + message[0] / 4));
    require(neighbour.report().routes.size() <= allowed.max_routes, "the limit holds");
    for (const Prefix& route : neighbour.report().routes)
      require(any_contains(allowed.imports, route), "only what is allowed is accepted");
  }
}

std::vector<Bytes> speaker_seeds() {
  const auto heard = [](Heard kind, ByteView bytes) {
    return Writer().u8(kind).bytes(bytes).take();
  };
  // What a speaker of our own would say, if it had the routes that this one imports.
  config::speaker::Link theirs = router_link();
  theirs.bgp = {.asn = 64512, .exports = theirs.bgp.imports};
  speaker::UnicastSession peer(theirs, {});
  peer.receive(speaker::UnicastSession(router_link(), {}).take_output(), {});
  peer.receive(evpn::encode(evpn::MessageType::keepalive), {});

  const Bytes said = peer.take_output();
  std::vector<Bytes> messages;
  for (ByteView rest = said; !rest.empty();) {
    const evpn::Message one = evpn::take_message(rest).value().value();
    messages.push_back(one.type == evpn::MessageType::update
                           ? heard(of_update, one.body)
                           : heard(of_stream, evpn::encode(one.type, one.body)));
  }
  const speaker::BfdPacket down{.state_and_flags = 1 << 6, .own_discriminator = Be32(1)};
  messages.push_back(heard(of_bfd, bytes_of(down)));
  messages.push_back(heard(new_connection, {}));
  return {joined(messages)};
}

}  // namespace

Target speaker_target() { return {{run_speaker, speaker_seeds}}; }

}  // namespace nimbus::fuzz
