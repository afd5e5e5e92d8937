#include "base/json.h"
#include "net/checksum.h"
#include "offloading_dpu.h"

namespace nimbus::dataplane {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

const IpAndPort own_end{a4, 40000};
const IpAndPort peer_end{"10.0.2.5"_ip, 80};
const IpAndPort far_end{far4, 443};

Bytes forbidding_fragments(Bytes packet) {
  auto& ip = *reinterpret_cast<Ip4Header*>(packet.data());
  ip.fragment = Be16(Ip4Header::dont_fragment);
  set_checksum(ip);
  return packet;
}

Bytes syn_with_mss(const IpAndPort& from, const IpAndPort& to, uint8_t flags, uint16_t mss) {
  const bool answers = (flags & ack) != 0;
  return tcp_packet({from.address, to.address},
                    {Be16(from.port), Be16(to.port), Be32(answers ? 5000 : 100),
                     Be32(answers ? 101 : 0), 0x60, flags, Be16(1000)},
                    Writer().u8(2).u8(4).u16(mss));
}

struct Offloading : testing::Test {
  std::optional<OffloadingDpu> card{std::in_place};
  PortId host_port = eth0;
  Vni vni = blue;
  Ip4 vtep = peer_vtep;
  IpAndPort remote = peer_end;
  IpAndPort seen = own_end;

  void go_to_internet() {
    std::tie(vni, vtep, remote) = std::tuple(internet_vni, border_vtep, far_end);
  }
  Fate out(const Bytes& packet) {
    return card->receive(host_port, from_own_host(forbidding_fragments(packet)));
  }
  Fate in(const Bytes& packet) { return card->receive(p0, from_vtep(packet, vni, vtep)); }
  Fate out_tcp(const Segment& segment) { return out(tcp_between(own_end, remote, segment)); }
  Fate in_tcp(const Segment& segment) { return in(tcp_between(remote, seen, segment)); }

  void note_source(const Fate& fate) { seen = Arrival{{}, fate.only().payload}.source(); }
  void chat_by_udp(int turns = 20) {
    for (; turns > 0; --turns) {
      note_source(out(udp_between(own_end, remote)));
      in(udp_between(remote, seen)).only();
    }
  }
  void chat_by_tcp(uint16_t mss = 1460) {
    note_source(out(syn_with_mss(own_end, remote, syn, 8960)));
    in(syn_with_mss(remote, seen, syn | ack, mss)).only();
    for (int turn = 0; turn < 20; ++turn) {
      out_tcp({ack, 101, 5001}).only();
      in_tcp({ack, 5001, 101}).only();
    }
  }
  bool is_carried(const std::function<Fate()>& send) {
    const size_t before = card->carried;
    send();
    return card->carried > before;
  }
  Field flow() { return flows_of(card->dpu).at(0); }
};

TEST_F(Offloading, AFlowMovesToTheSwitchOnceItIsAnsweredAndHasLasted) {
  for (int nth = 0; nth < 40; ++nth) out(udp_between(own_end, remote));
  EXPECT_EQ(card->flow_rules(), 0U);
  card.emplace();
  chat_by_udp(8);
  EXPECT_EQ(card->flow_rules(), 0U);
  EXPECT_FALSE(flow()["offloaded"].as<bool>());
  chat_by_udp(1001);
  EXPECT_EQ(card->flow_rules(), 2U);
  EXPECT_EQ(card->carried, 2000U);
  EXPECT_TRUE(flow()["offloaded"].as<bool>());
}

TEST_F(Offloading, AFlowThroughAPeeringIsCarriedUntilEitherHalfGoes) {
  const auto set_half = [&](size_t own, std::vector<config::Peer> peers) {
    card->dpu.configure([&](config::Network& network) { network.vpcs[own].peers = peers; });
    card->settle();
  };
  remote = {"10.7.0.5"_ip, 80};
  const std::vector near{"10.0.1.0/24"_net};
  const std::vector far{"10.7.0.0/24"_net};
  card->dpu.configure([&](config::Network& network) {
    network.vpcs[1].routes = {{far[0], peer_vtep, peer_mac}};
    network.vpcs[1].interfaces[0].addresses = {{"10.8.0.1"_ip, "10.8.0.0/31"_net, "10.8.0.0"_ip}};
  });
  for (const size_t leaving : {0U, 1U}) {
    set_half(0, {{.name = "red", .vni = red, .imports = far, .exports = near}});
    set_half(1, {{.name = "blue", .vni = blue, .imports = near, .exports = far}});
    chat_by_udp();
    ASSERT_EQ(card->flow_rules(), 2U);
    EXPECT_EQ(out(udp_between(own_end, remote)).only().tunnel->vxlan.vni(), red);
    set_half(leaving, {});
    EXPECT_EQ(card->flow_rules(), 0U);
    EXPECT_TRUE(in(udp_between(remote, seen)).drop);
  }
}

TEST_F(Offloading, AWayThatGetsALimitReturnsToTheWorkers) {
  chat_by_udp();
  card->dpu.configure(
      [](auto& network) { network.vpcs[0].interfaces[0].bandwidth.egress_mbps = 9; });
  card->settle();
  chat_by_udp();
  EXPECT_FALSE(is_carried([&] { return out(udp_between(own_end, remote)); }));
  EXPECT_TRUE(is_carried([&] { return in(udp_between(remote, seen)); }));
}

TEST_F(Offloading, ARuleOfAPortTakesNoFrameOfItsVlans) {
  card->dpu.configure([](config::Network& network) {
    network.vpcs[1].interfaces[0].port = "eth0";
    network.vpcs[1].interfaces[0].vlan = 101;
  });
  chat_by_udp();
  const Bytes frame = from_own_host(forbidding_fragments(udp_between(own_end, remote)));
  for (int turn = 0; turn < 20; ++turn) {
    EXPECT_EQ(card->receive(eth0, tagged(frame, 101)).only().tunnel->vxlan.vni(), red);
    EXPECT_EQ(card->receive(p0, from_vtep(udp_between(remote, seen), red, vtep)).only().vlan, 101);
  }
  EXPECT_EQ(card->flow_rules(), 2U);
}

TEST_F(Offloading, CountsIncludeWhatTheSwitchCarriedUpToARulesLastMoment) {
  chat_by_udp(100);
  card->bar_ports(~0U);
  card->advance(4s);
  EXPECT_EQ(flow()["packets"].as<size_t>(), 200U);
  EXPECT_EQ(flow()["bytes"].as<size_t>(), 200 * udp_between(own_end, remote).size());
  EXPECT_EQ(card->counters[index(eth0)].offloaded.value(), 91U);
  EXPECT_EQ(card->counters[index(eth0)].sent.value(), 91U);
  EXPECT_EQ(card->model.counter_count(), 0U);
}

TEST_F(Offloading, AFlowLivesWhileTheSwitchCarriesItAndThenExpires) {
  for (int turn = 0; turn < 20; ++turn) {
    chat_by_udp();
    card->advance(20s);
  }
  EXPECT_EQ(card->totals().installed, 2U);
  card->advance(155s);
  EXPECT_EQ(card->flow_rules(), 0U);
  EXPECT_EQ(flows_of(card->dpu).size(), 1U);
  card->advance(10s);
  EXPECT_THAT(flows_of(card->dpu), IsEmpty());
}

TEST_F(Offloading, AChangeRemovesTheRulesThatItTouchesAndNoOthers) {
  chat_by_udp();
  remote = {"10.0.2.200"_ip, 80};
  chat_by_udp();
  card->dpu.configure([](config::Network& network) {
    network.vpcs[0].routes.push_back({"10.0.2.128/25"_net, {{192, 0, 2, 3}}, peer_mac});
    network.vpcs[0].routes[0].prefix = "10.0.2.0/25"_net;
  });
  card->settle();
  EXPECT_EQ(card->totals().removed, 2U);
  EXPECT_EQ(in(udp_between(remote, seen)).drop, Drop::not_a_member);
  EXPECT_EQ(out(udp_between(own_end, remote)).only().tunnel->ip.destination, (Ip4{{192, 0, 2, 3}}));

  card->dpu.configure([](config::Network& network) {
    network.policies = {
        {"closed", "closed", {std::vector<config::Rule>(), std::vector<config::Rule>()}}};
    network.vpcs[0].interfaces[0].policies = {"closed"};
  });
  card->settle();
  EXPECT_EQ(card->flow_rules(), 0U);
  EXPECT_EQ(out(udp_between(own_end, peer_end)).drop, Drop::firewall_denied);
}

TEST_F(Offloading, WhatAWorkerMustJudgeStillReachesIt) {
  chat_by_udp();
  EXPECT_EQ(out(udp_between(own_end, remote, 8, 1)).drop, Drop::ttl_expired);
  EXPECT_EQ(
      card->receive(eth0, ip_frame(config::gateway_mac, peer_mac, udp_between(own_end, remote)))
          .drop,
      Drop::wrong_source_mac);
  Bytes damaged = from_own_host(udp_between(own_end, remote));
  damaged[sizeof(EthernetHeader) + offsetof(Ip4Header, checksum)] ^= 1;
  EXPECT_EQ(card->receive(eth0, damaged).drop, Drop::bad_checksum);
  const Bytes reply = udp_between(remote, seen);
  EXPECT_EQ(card->receive(p0, from_vtep(reply, blue, {{192, 0, 2, 3}})).drop, Drop::not_a_member);
  EXPECT_EQ(card->receive(p0, from_vtep(reply, blue, vtep, 3)).drop, Drop::congested);
  EXPECT_EQ(card->receive(p0, from_vtep(reply, red, vtep)).only().port, eth1);
}

TEST_F(Offloading, AConnectionClosesFarFromWhereTheWorkerLastSawIt) {
  chat_by_tcp();
  EXPECT_TRUE(is_carried([&] { return out_tcp({ack, 2'000'000'000, 5001}); }));
  out_tcp({fin | ack, 2'000'000'000, 5001}).only();
  in_tcp({fin | ack, 5001, 2'000'000'001}).only();
  EXPECT_EQ(card->flow_rules(), 0U);
  out_tcp({ack, 2'000'000'001, 5002}).only();
  EXPECT_EQ(flow()["state"].text(), "timeWait");
}

TEST_F(Offloading, AForgedResetDoesNotEndAConnectionThatGoesOn) {
  chat_by_tcp();
  in_tcp({rst, 123'456}).only();
  card->advance(200s);
  out_tcp({ack, 101, 5001}).only();
  EXPECT_EQ(flow()["state"].text(), "established");
  in_tcp({rst, 5001}).only();
  card->advance(250s);
  EXPECT_THAT(flows_of(card->dpu), IsEmpty());
}

TEST_F(Offloading, AConnectionOutlivesTheProcessThatOffloadedIt) {
  chat_by_tcp();
  card->restart();
  EXPECT_EQ(card->flow_rules(), 0U);
  EXPECT_FALSE(out_tcp({ack, 2'000'000'000, 900'000'000}).drop);
  EXPECT_EQ(card->flow_rules(), 1U);
}

TEST_F(Offloading, NoRuleTakesAPacketThatMayBeOwedPacketTooBig) {
  host_port = eth1;
  go_to_internet();
  chat_by_udp();
  EXPECT_EQ(card->flow_rules(), 1U) << "only replies, which come from the smaller MTU";
  EXPECT_EQ(out(udp_between(own_end, remote, 3000)).drop, Drop::too_big);

  chat_by_tcp(1461);
  EXPECT_FALSE(is_carried([&] { return out_tcp({ack, 101, 5001}); }));
  ++remote.port;
  chat_by_tcp(1460);
  EXPECT_TRUE(is_carried([&] { return out_tcp({ack, 101, 5001}); }));
}

TEST_F(Offloading, DatagramsFromASharedAddressStayWithTheWorkersThatNumberThem) {
  go_to_internet();
  chat_by_udp();
  EXPECT_FALSE(is_carried([&] { return out(udp_between(own_end, remote)); }));
  EXPECT_TRUE(is_carried([&] { return in(udp_between(remote, seen)); }));
  chat_by_tcp();
  EXPECT_TRUE(is_carried([&] { return out_tcp({ack, 101, 5001}); }));
}

TEST_F(Offloading, APeerCannotFillTheSwitchByVaryingItsHeaders) {
  chat_by_udp();
  for (uint8_t ttl = 2; ttl < 200; ++ttl) in(udp_between(remote, seen, 8, ttl)).only();
  EXPECT_EQ(card->flow_rules(), 5U);
}

TEST_F(Offloading, AFullSwitchCostsOnlySpeedAndIsTriedAgain) {
  card.emplace(OffloadingDpu::Model::Settings{.capacity = 6});  // Four are the root's.
  chat_by_udp();
  ++remote.port;
  chat_by_udp();
  EXPECT_EQ(card->totals().refused, 2U);
  EXPECT_EQ(card->totals().last_refusal, "the switch is full");
  for (int turn = 0; turn < 80; ++turn) {
    card->advance(1s);
    chat_by_udp(1);
  }
  EXPECT_TRUE(is_carried([&] { return out(udp_between(own_end, remote)); }));
}

TEST_F(Offloading, RequiringEncryptionRemovesAVpcsRules) {
  chat_by_udp();
  card->dpu.configure([](config::Network& network) {
    network.vpcs[0].encryption = {config::EncryptionMode::required};
  });
  card->settle();
  EXPECT_EQ(card->flow_rules(), 0U);
  EXPECT_EQ(in(udp_between(remote, seen)).drop, Drop::unencrypted);
}

TEST_F(Offloading, ARuleThatCannotBeRemovedEndsTheProcess) {
  rte_flow unknown;
  EXPECT_EXIT(card->embedded().remove(eth0, &unknown), testing::ExitedWithCode(75), "");
}

TEST_F(Offloading, EachShapeIsTakenExceptIpv6InMultiportMode) {
  for (const bool is_multiport : {true, false}) {
    card.emplace(OffloadingDpu::Model::Settings{.is_multiport = is_multiport});
    EXPECT_EQ(card->embedded().peers_of(eth1),
              is_multiport ? std::vector({p0, p1}) : std::vector({p1}));
    for (const PortId port : {p0, p1, eth0, eth1}) {
      const auto trials = card->embedded().try_shapes(port);
      EXPECT_EQ(trials.size(), 7U);
      for (const EmbeddedSwitch::Trial& trial : trials)
        if (is_multiport && trial.family == Family::v6)
          EXPECT_THAT(trial.refusal, HasSubstr("IPv6 five-tuple"));
        else
          EXPECT_EQ(trial.refusal, "") << trial.shape;
    }
    EXPECT_EQ(card->model.rule_count(), 4U);
  }
}

}  // namespace
}  // namespace nimbus::dataplane
