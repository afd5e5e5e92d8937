#include <set>

#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

using testing::IsEmpty;

// Empty unless the pieces are those of one whole datagram.
Bytes reassembled(const std::vector<Arrival>& pieces) {
  std::map<size_t, ByteView> parts;
  std::set<uint32_t> ids;
  for (const Arrival& piece : pieces) {
    Reader in(piece.packet);
    if (piece.packet[0] >> 4 == 4) {
      const auto header = in.read<Ip4Header>();
      parts[(size_t{header.fragment.value()} & Ip4Header::offset_mask) * 8] = in.rest();
      ids.insert(header.id.value());
    } else {
      in.read<Ip6Header>();
      const auto header = in.read<Ip6FragmentHeader>();
      parts[header.offset()] = in.rest();
      ids.insert(header.id.value());
    }
  }
  Writer whole;
  for (const auto& [offset, part] : parts)
    if (offset == whole.size()) whole.bytes(part);
  return ids.size() == 1 ? whole.take() : Bytes();
}

struct Fragmented : testing::Test {
  SimulatedZone zone;

  std::vector<Arrival> send(Host from, const std::vector<Bytes>& pieces,
                            const std::array<size_t, 3>& order) {
    std::vector<Arrival> arrivals;
    for (const size_t nth : order) {
      zone.landing = static_cast<Box>(nth);
      std::ranges::move(zone.send(from, pieces.at(nth)).arrivals, std::back_inserter(arrivals));
    }
    return arrivals;
  }

  size_t buffers_in_use() {
    return zone[Box::a].buffers_in_use() + zone[Box::b].buffers_in_use() +
           zone[Box::c].buffers_in_use();
  }
};

TEST_F(Fragmented, FieldCaseP2ADatagramArrivesWholeOrNotAtAllInEveryOrder) {
  zone.set_policies(Host::a,
                    {"egress: [{action: Deny, protocol: UDP, ports: [2]}, {action: Allow}]"});
  zone.set_policies(Host::b, {"ingress: [{action: Allow, protocol: UDP, ports: [1]}]"});
  const IpAndPort outer = zone.send(Host::a, udp_between({a4, 9}, {far4, 1})).only().source();
  struct Way {
    Host from;
    IpAndPort source, destination, denied, seen_source, seen_destination;
  };
  const std::vector<Way> ways{
      {Host::a, {a4, 9}, {b4, 1}, {b4, 3}, {a4, 9}, {b4, 1}},
      {Host::a, {a6, 9}, {b6, 1}, {b6, 2}, {a6, 9}, {b6, 1}},
      {Host::a, {a4, 9}, {far4, 1}, {far4, 2}, outer, {far4, 1}},
      {Host::internet, {far4, 1}, outer, {nat_address, 3024}, {far4, 1}, {a4, 9}},
      {Host::internet, {far4, 1}, {public_address, 1}, {public_address, 2}, {far4, 1}, {b4, 1}}};
  uint16_t id = 0;
  for (const Way& way : ways) {
    const Bytes expected =
        copy_of(Datagram::parse(udp_between(way.seen_source, way.seen_destination, 4000))->payload);
    std::array<size_t, 3> order{0, 1, 2};
    do {
      // One id for both, so that nothing of the first may be lent to the second.
      ++id;
      const auto allowed = send(
          way.from, in_fragments(udp_between(way.source, way.destination, 4000), 1400, id), order);
      EXPECT_EQ(allowed.size(), 3);
      EXPECT_EQ(reassembled(allowed), expected) << way.destination.text();
      EXPECT_THAT(
          send(way.from, in_fragments(udp_between(way.source, way.denied, 4000), 1400, id), order),
          IsEmpty());
      EXPECT_EQ(buffers_in_use(), 0);
    } while (std::ranges::next_permutation(order).found);
  }
}

TEST(FieldCase, P2WaitingFragmentsHaveALimitAndATimeout) {
  SimulatedZone zone(1024, 1);
  const auto pieces = [](uint16_t id) {
    return in_fragments(udp_between({a4, 9}, {far4, 1}, 2000), 1400, id);
  };
  zone.send(Host::red, pieces(0)[1]);
  for (uint16_t id = 0; id < 100; ++id)
    EXPECT_EQ(zone.send(Host::a, pieces(id)[1]).drop,
              id < Fragments::max_waiting ? std::nullopt : std::optional(Drop::fragment_limit));
  EXPECT_EQ(zone[Box::a].buffers_in_use(), Fragments::max_waiting + 1);
  EXPECT_EQ(zone.send(Host::red, pieces(0)[0]).arrivals.size(), 2)
      << "another port's flood took nothing";

  const Journey later = zone.advance(4s);
  EXPECT_EQ(later.drop, Drop::fragment_timeout);
  EXPECT_EQ(later.drops, Fragments::max_waiting);
  EXPECT_EQ(zone[Box::a].buffers_in_use(), 0);
}

TEST_F(Fragmented, NoneMayHideOrOverwriteTheHeaders) {
  for (const auto& [a, b] : {std::pair(a4, b4), std::pair(a6, b6)}) {
    const Bytes packet = tcp_between({a, 9}, {b, 1}, {syn, 100, 0, 100});
    const auto tiny = in_fragments(packet, 8);
    EXPECT_EQ(zone.send(Host::a, tiny[0]).drop, Drop::bad_fragment);
    EXPECT_TRUE(zone.send(Host::a, in_fragments(packet, 64)[0]).reached(Host::b));
    EXPECT_EQ(zone.send(Host::a, tiny[1]).drop, Drop::bad_fragment);
  }
}

TEST_F(Fragmented, TcpInFragmentsIsStillAcknowledged) {
  Connection web{zone, Host::a, {a4, 9}, Host::b, {b4, 80}};
  ASSERT_TRUE(web.open());
  EXPECT_EQ(send(Host::a,
                 in_fragments(tcp_between(web.source, web.destination, {ack, 101, 5001, 900}), 400),
                 {2, 0, 1})
                .size(),
            3);
  EXPECT_TRUE(web.back({ack, 5001, 1001}).reached(Host::a));
}

TEST_F(Fragmented, WhatIsTooBigForTheInternetIsJudgedAndTranslatedBeforeItIsSplit) {
  const auto whole = [](uint16_t port) {
    return in_fragments(udp_between({a4, 9}, {far4, port}, 4000), 8000).front();
  };
  zone.set_policies(Host::a, {"egress: [{action: Allow, protocol: UDP, ports: [1]}]"});
  EXPECT_THAT(zone.send(Host::a, whole(2)).arrivals, IsEmpty());
  const auto pieces = zone.send(Host::a, whole(1)).arrivals;
  ASSERT_EQ(pieces.size(), 3);
  EXPECT_EQ(reassembled(pieces),
            copy_of(Datagram::parse(udp_between(pieces[0].source(), {far4, 1}, 4000))->payload));
  EXPECT_EQ(pieces[0].source().address, nat_address);
}

TEST_F(Fragmented, HostsThatShareAnAddressShareNoId) {
  const Bytes first = in_fragments(udp_between({a4, 9}, {far4, 1}, 2000), 1400)[0];
  const auto id_from = [&](Host host) {
    return Reader(zone.send(host, first).only().packet).read<Ip4Header>().id;
  };
  EXPECT_NE(id_from(Host::a), id_from(Host::c));
}

}  // namespace
}  // namespace nimbus::dataplane
