#include <set>

#include "net/segmentation.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

using testing::IsEmpty;

constexpr IcmpHeader needs_fragmenting{3, 4, {}, Be32(1400)};

struct Nat : testing::Test {
  SimulatedZone zone;

  IpAndPort mapping_of(Host host, const IpAndPort& from, const IpAndPort& to = {far4, 53}) {
    return zone.send(host, udp_between(from, to)).only().source();
  }
  Journey call_in(const IpAndPort& to, const IpAndPort& from = {far4, 53}) {
    return zone.send(Host::internet, udp_between(from, to));
  }
};

TEST_F(Nat, AnEndpointHasOnePortOfItsBlockForAllItsPeers) {
  const IpAndPort outer = mapping_of(Host::a, {a4, 40000});
  EXPECT_EQ(outer.address, nat_address);
  EXPECT_TRUE((config::PortRange{1024, 2023}.contains(outer.port)));
  EXPECT_EQ(mapping_of(Host::a, {a4, 40000}, {"198.18.0.1"_ip, 9}), outer);
  EXPECT_NE(mapping_of(Host::a, {"10.0.8.1"_ip, 40000}), outer);
  EXPECT_EQ(call_in(outer).only().destination(), (IpAndPort{a4, 40000}));
  EXPECT_EQ(call_in(outer, {far4, 54}).drop, Drop::firewall_denied);
  zone.set_policies(Host::a, {"ingress: [{action: Allow, protocol: UDP}]"});
  EXPECT_TRUE(call_in(outer, {far4, 54}).reached(Host::a));
}

TEST_F(Nat, ASharedAddressIsServedByEachHostThatHasItAndIsNotTranslated) {
  const Ip shared = "203.0.113.9"_ip;
  const auto share = [&](Host host, bool is_public) {
    zone.change(host, [&](config::Vpc&, config::Interface& interface) {
      interface.shared = {{shared, is_public}};
    });
  };
  EXPECT_EQ(zone.send(Host::a, udp_between({shared, 80}, {far4, 53})).drop,
            Drop::wrong_source_address);
  share(Host::a, false);
  EXPECT_TRUE(zone.send(Host::b, udp_between({b4, 9}, {shared, 80})).reached(Host::a));
  EXPECT_EQ(call_in({shared, 80}).drop, Drop::no_route);

  share(Host::a, true);
  share(Host::b, true);
  std::set<Host> servers;
  for (uint16_t port = 1; port < 20; ++port) {
    const Arrival call = call_in({shared, 80}, {far4, port}).only();
    servers.insert(call.host);
    EXPECT_EQ(mapping_of(call.host, call.destination(), call.source()), (IpAndPort{shared, 80}));
  }
  EXPECT_EQ(servers, (std::set{Host::a, Host::b}));
  for (const Host host : servers) zone.set_policies(host, {"ingress: []"});
  EXPECT_EQ(call_in({shared, 80}).drop, Drop::firewall_denied);
}

TEST_F(Nat, AMappingLastsAsLongAsItsFlows) {
  const IpAndPort outer = mapping_of(Host::a, {a4, 40000});
  zone.advance(179s);
  EXPECT_TRUE(call_in(outer).reached(Host::a));
  zone.advance(181s);
  EXPECT_EQ(call_in(outer).drop, Drop::no_translation);
}

TEST_F(Nat, AReplyIsHandedOnFromAnyHolderAtNoCostInHops) {
  const IpAndPort outer = mapping_of(Host::c, {a4, 40000});
  const Arrival request = zone.send(Host::c, echo(a4, far4, 7)).only();
  for (const Box box : {Box::a, Box::b, Box::c}) {
    zone.landing = box;
    const Journey journey = call_in(outer);
    EXPECT_EQ(journey.frames.size(), box == Box::c ? 1 : 2);
    EXPECT_EQ(journey.only().packet, udp_between({far4, 53}, {a4, 40000}, 8, 62));
    EXPECT_EQ(zone.send(Host::internet, echo(far4, nat_address, request.source().port, true))
                  .only()
                  .destination()
                  .port,
              7);
    EXPECT_TRUE(zone.send(Host::internet, error_about(request.packet, "10.9.9.9"_ip, {11, 0}))
                    .reached(Host::c));
    EXPECT_EQ(call_in({nat_address, 9999}).drop, Drop::no_translation);
    EXPECT_EQ(zone.send(Host::internet, echo(far4, nat_address, outer.port)).drop,
              Drop::no_translation);
  }
}

TEST_F(Nat, HoldersThatDisagreeDoNotPassAPacketRound) {
  for (const Box box : {Box::a, Box::c})
    zone[box].configure([&](config::Network& network) {
      network.internet->nat_holders.push_back(
          {box == Box::a ? "192.0.2.3"_ip4 : own_vtep, {nat_address.v4(), {9000, 9999}}});
    });
  zone.landing = Box::a;
  const Journey journey = call_in({nat_address, 9000});
  EXPECT_EQ(journey.drop, Drop::not_local);
  EXPECT_EQ(journey.frames.size(), 2);
}

TEST_F(Nat, OnlyABorderOrAnotherHolderMaySendToANatAddress) {
  const Bytes reply = udp_between({far4, 53}, mapping_of(Host::a, {a4, 40000}));
  const auto from = [&](Ip4 vtep, RelayReason relay_reason) {
    Bytes frame = in_tunnel(reply, Vni{9}, vtep);
    reinterpret_cast<TunnelHeaders*>(frame.data())->vxlan.relay_reason =
        static_cast<uint8_t>(relay_reason);
    return zone[Box::a].receive(p0, frame).drop;
  };
  EXPECT_EQ(from(peer_vtep, RelayReason::to_owner), std::nullopt);
  EXPECT_EQ(from(peer_vtep, RelayReason::none), Drop::not_a_member);
  EXPECT_EQ(from("192.0.2.77"_ip4, RelayReason::to_owner), Drop::not_a_member);
}

TEST_F(Nat, TwoHostsBehindItCanOpenToEachOtherAtOnce) {
  const auto outer_of = [&](Host host) {
    return zone.send(host, tcp_between({a4, 7}, {far4, 80}, {syn})).only().source();
  };
  const IpAndPort a = outer_of(Host::a);
  const IpAndPort c = outer_of(Host::c);
  EXPECT_EQ(zone.send(Host::a, tcp_between({a4, 7}, c, {syn, 100})).drop, Drop::firewall_denied);
  EXPECT_EQ(zone.send(Host::c, tcp_between({a4, 7}, a, {syn, 5000})).only().source(), c);
  EXPECT_TRUE(zone.send(Host::a, tcp_between({a4, 7}, c, {syn | ack, 100, 5001})).reached(Host::c));
  EXPECT_TRUE(zone.send(Host::c, tcp_between({a4, 7}, a, {ack, 5001, 101, 10})).reached(Host::a));
}

TEST_F(Nat, WhatCannotBeTranslatedStaysIn) {
  EXPECT_EQ(zone.send(Host::a, ip_packet({a4, far4}, Protocol{47}, Bytes(8))).drop,
            Drop::untranslatable);
  EXPECT_EQ(zone.send(Host::a, udp_between({a4, 1}, {"192.168.0.1"_ip, 1})).drop, Drop::no_route);
  zone.change(Host::a, [](auto&, config::Interface& interface) {
    interface.nat.reset();
    interface.public_prefixes.clear();
  });
  for (const auto& [own, far] : {std::pair(a4, far4), std::pair(a6, far6)}) {
    const Journey journey = zone.send(Host::a, udp_between({own, 1}, {far, 1}));
    EXPECT_EQ(journey.drop, Drop::no_public_address);
    EXPECT_EQ(journey.only().icmp().type, own.is_v4() ? 3 : 1);
  }
}

TEST_F(Nat, PublicIpv6IsNotTranslated) {
  EXPECT_EQ(mapping_of(Host::a, {a6, 40000}, {far6, 53}), (IpAndPort{a6, 40000}));
  EXPECT_TRUE(call_in({a6, 40000}, {far6, 53}).reached(Host::a));
}

TEST_F(Nat, APublicAddressIsOneToOneFromOutsideInsideAndItself) {
  EXPECT_EQ(mapping_of(Host::b, {b4, 40000}), (IpAndPort{public_address, 40000}));
  EXPECT_TRUE(
      zone.send(Host::b, ip_packet({b4, far4}, Protocol{47}, Bytes(8))).reached(Host::internet));
  const auto seen_by_b = [&](Host client, const Ip& address) {
    Connection web{zone, client, {address, 40000}, Host::b, {public_address, 443}};
    return web.open() && web.seen_destination == IpAndPort{b4, 443} ? web.seen_source.address
                                                                    : Ip();
  };
  EXPECT_EQ(seen_by_b(Host::a, a4), a4);
  EXPECT_EQ(seen_by_b(Host::b, b4), public_address);
  EXPECT_EQ(seen_by_b(Host::c, a4), Ip()) << "another VPC is the Internet";
  zone.set_policies(Host::b, {"ingress: [{action: Allow, protocol: TCP, ports: [443]}]"});
  EXPECT_EQ(seen_by_b(Host::c, a4), nat_address);
  EXPECT_EQ(seen_by_b(Host::internet, far4), far4);
  EXPECT_EQ(zone.send(Host::a, tcp_between({a4, 40000}, {b4, 443}, {syn})).drop,
            Drop::flow_conflict);
}

TEST_F(Nat, TheInternetCannotPassForTheVpcOrThePools) {
  zone.set_policies(Host::b, {"ingress: [{action: Allow}]"});
  ASSERT_TRUE(zone.send(Host::b, udp_between({b4, 53}, {a4, 9})).reached(Host::a));
  EXPECT_EQ(call_in({public_address, 53}, {a4, 9}).drop, Drop::forged_source);
  EXPECT_EQ(call_in({public_address, 53}, {nat_address, 9}).drop, Drop::wrong_source_address);
  EXPECT_EQ(call_in({b6, 53}, {a6, 9}).drop, Drop::wrong_source_address);
  EXPECT_EQ(call_in({b4, 53}).drop, Drop::not_local);
}

TEST_F(Nat, WithoutPublicAccessOnlyRepliesGoOut) {
  zone.set_policies(Host::b, {"{ingress: [{action: Allow}], egress: [{action: Allow}]}"});
  Connection out{zone, Host::b, {b4, 1}, Host::internet, {far4, 80}};
  ASSERT_TRUE(out.open());
  zone.change(Host::b, [](config::Vpc& vpc, auto&) { vpc.public_access = false; });
  EXPECT_EQ(out.back({ack, 5001, 101}).drop, Drop::public_access_disabled);
  const Journey refused = zone.send(Host::b, udp_between({b4, 1}, {far4, 1}));
  EXPECT_EQ(refused.drop, Drop::public_access_disabled);
  EXPECT_EQ(refused.only().icmp().code, 13);
  EXPECT_TRUE((Connection{zone, Host::internet, {far4, 1}, Host::b, {public_address, 80}}.open()));
}

TEST_F(Nat, WithoutPublicServicesAPublicAddressIsOnlyTheVpcs) {
  zone.set_policies(Host::b, {"ingress: [{action: Allow}]"});
  zone.change(Host::b, [](config::Vpc& vpc, auto&) { vpc.public_services = false; });
  EXPECT_EQ(call_in({public_address, 53}).drop, Drop::no_route);
  EXPECT_EQ(call_in({b6, 53}, {far6, 53}).drop, Drop::no_route);
  const IpAndPort outer = mapping_of(Host::b, {b4, 1});
  EXPECT_EQ(outer.address, nat_address);
  EXPECT_EQ(call_in(outer, {far4, 54}).drop, Drop::public_services_disabled);
  EXPECT_TRUE((Connection{zone, Host::a, {a4, 1}, Host::b, {public_address, 80}}.open()));
}

TEST_F(Nat, EachRouterOnTheWayQuotesWhatTheHostSent) {
  for (const auto& [ttl, router] : {std::pair(1, "10.0.1.0"_ip), std::pair(2, "198.51.100.0"_ip)}) {
    const Arrival error =
        zone.send(Host::a, udp_between({a4, 7}, {far4, 33434}, 8, static_cast<uint8_t>(ttl)))
            .only();
    EXPECT_EQ(error.datagram().addressing.source, router);
    EXPECT_EQ(copy_of(error.quote()), udp_between({a4, 7}, {far4, 33434}, 8, 1));
  }
  const Arrival too_big = zone.send(Host::a, udp_between({a4, 7}, {far4, 1}, 1500)).only();
  EXPECT_EQ(too_big.icmp().detail.value(), 1500);
}

TEST_F(Nat, ErrorsThatGoOutShowNoPrivateAddress) {
  zone.set_policies(Host::b, {"ingress: [{action: Allow}]"});
  for (const IpAndPort& outer : {mapping_of(Host::a, {a4, 7}), IpAndPort{public_address, 7}}) {
    const Arrival received = call_in(outer).only();
    const Arrival error =
        zone.send(received.host,
                  error_about(received.packet, received.destination().address, {3, 3}))
            .only();
    EXPECT_EQ(error.datagram().addressing.source, outer.address);
    EXPECT_EQ(copy_of(error.quote()), udp_between({far4, 53}, outer, 8, 62));

    const Arrival expired = zone.send(Host::internet, udp_between({far4, 53}, outer, 8, 2)).only();
    EXPECT_EQ(expired.datagram().addressing.source, outer.address);
    EXPECT_EQ(copy_of(expired.quote()), udp_between({far4, 53}, outer, 8, 1));
  }
}

TEST(FieldCase, P1AnErrorIsTranslatedBackHoweverLittleItQuotes) {
  SimulatedZone zone;
  zone.landing = Box::c;
  Connection web{zone, Host::a, {a4, 40000}, Host::internet, {far4, 80}};
  ASSERT_TRUE(web.open());
  const Segment data{ack, 101, 5001, 1000};
  const Bytes outside = web.forth(data).only().packet;
  Bytes inside = tcp_between(web.source, web.destination, data);
  for (int hop = 0; hop < 2; ++hop) decrement_ttl(*reinterpret_cast<Ip4Header*>(inside.data()));
  for (const size_t quoted : {28U, 37U, 38U, 548U}) {
    const Arrival error =
        zone.send(Host::internet, error_about(outside, "198.18.0.1"_ip, needs_fragmenting, quoted))
            .only();
    EXPECT_EQ(error.host, Host::a);
    EXPECT_EQ(error.datagram().addressing.destination, a4);
    EXPECT_EQ(error.icmp().detail.value(), 1400);
    ASSERT_EQ(error.quote().size(), quoted);
    const size_t whole_fields = quoted == 37 ? 36 : quoted;
    EXPECT_EQ(copy_of(error.quote().first(whole_fields)),
              copy_of(ByteView(inside).first(whole_fields)));
  }
  Bytes damaged = error_about(outside, far4, needs_fragmenting);
  damaged.back() ^= 1;
  EXPECT_EQ(zone.send(Host::internet, damaged).drop, Drop::bad_checksum);
}

TEST(FieldCase, P3ChecksumsAreValidWhetherOrNotTheHostFinishedThem) {
  SimulatedZone zone;
  for (const auto& [own, far] : {std::pair(a4, far4), std::pair(a6, far6)}) {
    for (const bool is_tcp : {true, false}) {
      Bytes packet =
          is_tcp ? tcp_between({own, 1}, {far, 2}, {syn}) : udp_between({own, 1}, {far, 2}, 9);
      const Bytes finished = zone.send(Host::a, packet).only().packet;
      const size_t header = own.is_v4() ? 20 : 40;
      const Be16 sum = Checksum()
                           .add_pseudo_header(own, far, is_tcp ? Protocol::tcp : Protocol::udp,
                                              packet.size() - header)
                           .value();
      *reinterpret_cast<Be16*>(&packet[header + (is_tcp ? 16 : 6)]) = be16(sum.value() ^ 0xffffU);
      const OffloadHeader unfinished{.flags = OffloadHeader::needs_checksum,
                                     .checksum_start = static_cast<uint16_t>(header),
                                     .checksum_offset = static_cast<uint16_t>(is_tcp ? 16 : 6)};
      Bytes from_port(packet.size());
      Segmenter(unfinished, packet, false).write_next(from_port);
      EXPECT_EQ(zone.send(Host::a, from_port).only().packet, finished);
    }
  }
  Bytes unsummed = udp_between({a4, 1}, {far4, 2});
  unsummed[26] = unsummed[27] = 0;
  EXPECT_EQ(
      Reader(zone.send(Host::a, unsummed).only().datagram().payload).read<UdpHeader>().checksum,
      Be16());
}

TEST_F(Nat, FieldCaseF2AMappingEndsWithItsAddress) {
  const Ip4 other = "203.0.113.129"_ip4;
  for (const config::NatBlock block :
       {config::NatBlock{other, {1024, 2023}}, {other, {6000, 6999}}, {other, {6000, 6999}}}) {
    const IpAndPort old = mapping_of(Host::a, {a4, 40000});
    zone.change(Host::a, [](auto&, config::Interface& interface) { interface.nat.reset(); });
    zone.change(Host::a, [&](auto&, config::Interface& interface) { interface.nat = block; });
    EXPECT_EQ(call_in(old).drop, Drop::no_translation);
    const IpAndPort now = mapping_of(Host::a, {a4, 40000});
    EXPECT_TRUE(now.address == other && block.ports.contains(now.port));
    EXPECT_TRUE(call_in(now).reached(Host::a));
  }

  ASSERT_EQ(mapping_of(Host::b, {b4, 40000}).address, public_address);
  zone.change(Host::b,
              [](auto&, config::Interface& interface) { interface.public_address.reset(); });
  EXPECT_THAT(zone.flows(Host::b), IsEmpty());
  const IpAndPort shared = mapping_of(Host::b, {b4, 40000});
  zone.change(Host::b, [](auto&, config::Interface& interface) {
    interface.public_address = "203.0.113.2"_ip4;
  });
  EXPECT_EQ(mapping_of(Host::b, {b4, 40000}).address, "203.0.113.2"_ip);
  EXPECT_EQ(call_in(shared).drop, Drop::no_translation);
  EXPECT_EQ(call_in({public_address, 40000}).drop, Drop::no_route);
}

TEST(FieldCase, F4EveryPortIsUsedOnceAndComesBack) {
  SimulatedZone zone(65'536, 1);  // Several workers have a part of the block each.
  for (int round = 0; round < 3; ++round) {
    std::vector<Connection> opened;
    std::set<uint16_t> ports;
    const auto source = [&](int nth) {
      return IpAndPort{a4, static_cast<uint16_t>(10'000 + 1001 * round + nth)};
    };
    for (int nth = 0; nth < 1000; ++nth) {
      opened.push_back({zone, Host::a, source(nth), Host::internet, {far4, 80}});
      ASSERT_TRUE(opened.back().open());
      ports.insert(opened.back().seen_source.port);
    }
    EXPECT_EQ(ports.size(), 1000);
    EXPECT_EQ(zone.send(Host::a, tcp_between(source(1000), {far4, 80}, {syn})).drop,
              Drop::nat_ports_exhausted);
    for (Connection& connection : opened) ASSERT_TRUE(connection.close());
    zone.advance(31s);
  }
}

TEST_F(Nat, FieldCaseF5TheSameTupleInTwoVpcsSurvivesAHundredChanges) {
  Connection in_blue{zone, Host::a, {a4, 40000}, Host::internet, {far4, 80}};
  Connection in_red{zone, Host::red, {a4, 40000}, Host::internet, {far4, 80}};
  ASSERT_TRUE(in_blue.open() && in_red.open());
  for (int change = 1; change <= 100; ++change) {
    zone.set_policies(
        change % 2 == 0 ? Host::a : Host::red,
        {fmt::format("egress: [{{action: Deny, protocol: TCP, ports: [{}]}}, {{action: Allow}}]",
                     1000 + change)});
    zone.advance(1s);
    ASSERT_TRUE(in_blue.carries() && in_red.carries());
  }
}

}  // namespace
}  // namespace nimbus::dataplane
