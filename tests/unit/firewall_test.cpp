#include <random>

#include "base/files.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Firewalls : testing::Test {
  SimulatedZone zone;
  Connection web{zone, Host::a, {a4, 40000}, Host::b, {b4, 80}};

  std::string state_at(Host host) { return zone.flows(host).at(0)["state"].text(); }
  std::optional<Drop> fate_of_udp(uint16_t port) {
    return zone.send(Host::a, udp_between({a4, 9}, {b4, port})).drop;
  }
};

TEST_F(Firewalls, WithNoPolicyOnlyTheInternetCannotCallIn) {
  for (const auto& [a, b, far, outside] :
       {std::tuple(a4, b4, far4, public_address), std::tuple(a6, b6, far6, b6)}) {
    EXPECT_TRUE((Connection{zone, Host::a, {a, 1}, Host::b, {b, 22}}.open()));
    EXPECT_TRUE((Connection{zone, Host::a, {a, 1}, Host::internet, {far, 22}}.open()));
    EXPECT_EQ(zone.send(Host::internet, tcp_between({far, 1}, {outside, 22}, {syn})).drop,
              Drop::firewall_denied);
  }
}

TEST_F(Firewalls, TheFirstRuleDecidesAndAListedDirectionIsClosed) {
  zone.set_policies(
      Host::b, {"ingress: [{action: Deny, protocol: UDP, ports: [53]}]",
                "ingress: [{action: Allow, from: [10.0.1.0/31], protocol: UDP, ports: [50-60]}]"});
  EXPECT_EQ(fate_of_udp(52), std::nullopt);
  EXPECT_EQ(fate_of_udp(53), Drop::firewall_denied);
  EXPECT_EQ(fate_of_udp(61), Drop::firewall_denied);
  EXPECT_EQ(zone.send(Host::a, udp_between({a6, 9}, {b6, 52})).drop, Drop::firewall_denied);
  EXPECT_TRUE((Connection{zone, Host::b, {b4, 1}, Host::a, {a4, 22}}.open()))
      << "egress is not listed";
}

TEST_F(Firewalls, RepliesPassEvenAnEmptyList) {
  zone.set_policies(Host::a, {"ingress: []"});
  zone.set_policies(Host::b, {"egress: []"});
  EXPECT_TRUE(web.open());
  for (const auto& [a, b] : {std::pair(a4, b4), std::pair(a6, b6)}) {
    EXPECT_EQ(zone.send(Host::b, echo(b, a, 7, true)).drop, Drop::out_of_state);
    EXPECT_TRUE(zone.send(Host::a, echo(a, b, 7)).reached(Host::b));
    EXPECT_TRUE(zone.send(Host::b, echo(b, a, 7, true)).reached(Host::a));
    EXPECT_EQ(zone.send(Host::b, echo(b, a, 7)).drop, Drop::firewall_denied)
        << "a request is no reply";
    EXPECT_TRUE(zone.send(Host::a, ip_packet({a, b}, Protocol{47}, Bytes(4))).reached(Host::b));
    EXPECT_TRUE(zone.send(Host::b, ip_packet({b, a}, Protocol{47}, Bytes(4))).reached(Host::a));
  }
}

TEST_F(Firewalls, ServiceEndpointsAreReachedWhateverThePolicy) {
  zone.set_policies(Host::a, {"{egress: [{action: Deny}], ingress: []}"});
  zone.change(Host::a, [](config::Vpc& vpc, auto&) {
    vpc.public_access = false;
    vpc.services = {
        {"dns", {.peers = {"192.168.9.9/32"_net}, .protocol = Protocol::tcp, .ports = {{53, 53}}}}};
  });
  EXPECT_TRUE((Connection{zone, Host::a, {a4, 1}, Host::internet, {"192.168.9.9"_ip, 53}}.open()));
  EXPECT_FALSE((Connection{zone, Host::a, {a4, 1}, Host::internet, {"192.168.9.9"_ip, 54}}.open()));
}

TEST_F(Firewalls, S2OnlyTheStatedPortsOfAServiceEndpointAnswer) {
  const Ip server = "100.127.0.1"_ip;
  zone.change(Host::a, [&](config::Vpc& vpc, auto&) {
    vpc.services = {
        {"api-server",
         {.peers = {Prefix::host(server)}, .protocol = Protocol::tcp, .ports = {{6443, 6443}}}}};
  });
  for (const char* policy : {"ingress: []", "egress: [{action: Allow}]"}) {
    zone.set_policies(Host::a, {policy});
    EXPECT_TRUE(
        zone.send(Host::a, tcp_between({a4, 1}, {server, 6443}, {syn})).reached(Host::internet));
    EXPECT_TRUE(zone.send(Host::a, tcp_between({a4, 1}, {server, 9999}, {syn})).drop);
    EXPECT_TRUE(zone.send(Host::a, udp_between({a4, 1}, {server, 6443})).drop);
  }
}

TEST_F(Firewalls, S12APortThatRefusesNewConnectionsKeepsThoseThatAreOpen) {
  ASSERT_TRUE(web.open());
  zone.change(Host::b, [](auto&, config::Interface& interface) {
    interface.refuses_new = {Direction::ingress};
  });
  EXPECT_TRUE(web.carries());
  EXPECT_EQ(fate_of_udp(53), Drop::firewall_denied);
  EXPECT_TRUE((Connection{zone, Host::b, {b4, 1}, Host::a, {a4, 22}}.open()));
}

TEST_F(Firewalls, AChangeCutsWhatItForbidsAndNothingElse) {
  Connection ssh{zone, Host::a, {a4, 40001}, Host::b, {b4, 22}};
  ASSERT_TRUE(web.open() && ssh.open());
  zone.set_policies(Host::b, {"ingress: [{action: Allow, protocol: TCP, ports: [22]}]"});
  EXPECT_EQ(web.back({ack, 5001, 101, 10}).drop, Drop::firewall_denied);
  EXPECT_EQ(web.forth({ack, 101, 5001, 10}).drop, Drop::firewall_denied);
  EXPECT_TRUE(ssh.carries());
  zone.advance(11s);
  EXPECT_EQ(zone.flows(Host::b).size(), 1);
}

TEST_F(Firewalls, AReplyInFlightDoesNotReopenAFlowThatWasCut) {
  ASSERT_EQ(fate_of_udp(53), std::nullopt);
  zone.set_policies(Host::b, {"ingress: []"});
  EXPECT_EQ(zone.send(Host::b, udp_between({b4, 53}, {a4, 9})).drop, Drop::firewall_denied);
  EXPECT_EQ(fate_of_udp(53), Drop::firewall_denied);
}

TEST_F(Firewalls, HitsAreCountedByRuleAndOutliveOtherChanges) {
  const std::string rules =
      "{action: Allow, protocol: UDP, ports: [1]}, {action: Deny, protocol: UDP}]";
  zone.set_policies(Host::b, {"ingress: [" + rules});
  for (const int port : {1, 1, 2, 2, 2}) fate_of_udp(static_cast<uint16_t>(port));
  EXPECT_THAT(zone.hits(Host::b), ElementsAre(1, 3));
  zone.set_policies(Host::b, {"ingress: [{action: Allow, protocol: ICMP}, " + rules});
  EXPECT_THAT(zone.hits(Host::b), ElementsAre(0, 1, 3));
}

TEST(Firewall, AFlowThatIsSparedAReviewWouldHaveGotTheSameVerdict) {
  std::mt19937 random(1);
  const auto peer = [&] { return Ip(Family::v4, 0x0a000000 + random() % 64); };
  Firewall::Source source{.policies = {{.name = "changing"}}};
  auto& rules = source.policies[0].rules[index(Direction::ingress)];
  auto before = std::make_unique<Firewall>(source, 1, nullptr);
  int spared = 0;
  for (uint32_t revision = 2; revision < 400; ++revision) {
    if (!rules) rules.emplace();
    const auto place = rules->begin() + static_cast<ptrdiff_t>(random() % (rules->size() + 1));
    if (place != rules->end() && random() % 3 == 0)
      rules->erase(place);
    else
      rules->insert(place, {.allows = random() % 2 == 0,
                            .peers = std::vector(random() % 8 == 0 ? 0 : 1, Prefix(peer(), 30))});
    if (revision % 20 == 0) rules.reset();
    auto after = std::make_unique<Firewall>(source, revision, before.get());
    for (int flow = 0; flow < 40; ++flow) {
      const Opening opening{.direction = Direction::ingress, .peer = peer(), .local = b4};
      EXPECT_FALSE(after->agrees_with(revision - 2, mapped(opening.peer.v4())));
      if (!after->agrees_with(revision - 1, mapped(opening.peer.v4()))) continue;
      ++spared;
      ASSERT_EQ(after->judge(opening).verdict, before->judge(opening).verdict) << revision;
    }
    before = std::move(after);
  }
  EXPECT_GT(spared, 8000);
}

TEST_F(Firewalls, FlowsEndWithTheirAttachmentOrAddress) {
  Connection pod{zone, Host::a, {"10.0.8.1"_ip, 1}, Host::b, {b4, 80}};
  ASSERT_TRUE(web.open() && pod.open());
  zone.change(Host::a, [](auto&, config::Interface& interface) { interface.routed = {}; });
  zone.change(Host::a,
              [](auto&, config::Interface& interface) { interface.routed = {"10.0.8.0/28"_net}; });
  EXPECT_EQ(pod.back({ack, 5001, 101}).drop, Drop::out_of_state);
  EXPECT_TRUE(web.carries());
  zone.change(Host::a, [](auto&, config::Interface& interface) { interface.id = "another"; });
  EXPECT_THAT(zone.flows(Host::a), IsEmpty());
}

TEST_F(Firewalls, OnlyASynOpensAConnection) {
  for (const int flags : {0, 0 + ack, 0 + fin, 0 + rst, syn | ack, syn | fin, syn | rst})
    EXPECT_EQ(web.forth({static_cast<uint8_t>(flags), 100}).drop, Drop::out_of_state) << flags;
  EXPECT_THAT(zone.flows(Host::a), IsEmpty());
  web.forth({syn, 100});
  EXPECT_EQ(web.back({syn | ack, 5000, 999}).drop, Drop::out_of_state);
  EXPECT_EQ(web.back({ack, 5000, 101, 10}).drop, Drop::out_of_state);
  EXPECT_EQ(web.back({rst | ack, 0, 999}).drop, Drop::out_of_window);
  EXPECT_TRUE(web.back({rst | ack, 0, 101}).reached(Host::a));
  EXPECT_EQ(state_at(Host::a), "reset");
}

TEST_F(Firewalls, SegmentsMustLieInTheWindow) {
  ASSERT_TRUE(web.open());
  EXPECT_EQ(web.forth({ack, 101 + 1002, 5001, 1}).drop, Drop::out_of_window);
  EXPECT_EQ(web.forth({ack, 101U - 5000, 5001, 1}).drop, Drop::out_of_window);
  EXPECT_EQ(web.forth({ack, 101, 5002}).drop, Drop::out_of_window)
      << "it acknowledges what was not sent";
  EXPECT_EQ(web.forth({rst, 9999}).drop, Drop::out_of_window);
  EXPECT_TRUE(web.forth({ack, 100, 5001}).reached(Host::b)) << "a keep-alive";
  EXPECT_TRUE(web.forth({rst, 150}).reached(Host::b));
  EXPECT_EQ(state_at(Host::b), "established") << "an inexact reset only draws a challenge";
  EXPECT_TRUE(web.forth({ack, 101, 5001, 1000}).reached(Host::b));
  EXPECT_TRUE(web.back({ack, 5001, 1101, 0, 0}).reached(Host::a));
  EXPECT_TRUE(web.forth({ack, 1101, 5001, 1}).reached(Host::b)) << "a probe of the closed window";
  EXPECT_TRUE(web.forth({rst, 1102}).reached(Host::b));
  EXPECT_EQ(state_at(Host::b), "reset");
}

TEST_F(Firewalls, WindowsAreScaledOnlyIfBothEndsOfferAndNumbersWrap) {
  for (const bool both : {true, false}) {
    ++web.source.port;
    const uint32_t first = UINT32_MAX - 10;
    web.forth({syn, first, 0, 0, 1000, 7});
    web.back(
        {syn | ack, 5000, first + 1, 0, 1000, both ? std::optional<uint8_t>(7) : std::nullopt});
    web.forth({ack, first + 1, 5001});
    EXPECT_EQ(web.back({ack, 5001 + 100'000, first + 1, 10}).reached(Host::a), both);
    EXPECT_TRUE(web.forth({ack, first + 500, 5001, 10}).reached(Host::b));
  }
}

TEST_F(Firewalls, AConnectionGoesThroughItsStatesAndItsPortsCanBeUsedAgain) {
  web.forth({syn, 100});
  web.back({syn | ack, 5000, 101});
  web.forth({syn, 100});
  EXPECT_EQ(state_at(Host::b), "halfOpen");
  web.forth({ack, 101, 5001});
  EXPECT_EQ(state_at(Host::b), "established");
  web.forth({fin | ack, 101, 5001});
  EXPECT_EQ(state_at(Host::b), "halfClosed");
  web.back({fin | ack, 5001, 102});
  EXPECT_EQ(state_at(Host::b), "closing");
  web.forth({ack, 102, 5002});
  EXPECT_EQ(state_at(Host::b), "timeWait");
  EXPECT_TRUE(web.open());
  EXPECT_EQ(state_at(Host::b), "established");
}

TEST_F(Firewalls, AClientThatHasRestartedGetsThroughAgain) {
  ASSERT_TRUE(web.open());
  EXPECT_TRUE(web.forth({syn, 777'777}).reached(Host::b));
  EXPECT_TRUE(web.back({ack, 5001, 101}).reached(Host::a));
  EXPECT_TRUE(web.forth({rst, 101}).reached(Host::b));
  EXPECT_TRUE(web.forth({syn, 777'777}).reached(Host::b));
  EXPECT_TRUE(web.back({syn | ack, 1, 777'778}).reached(Host::a));
}

TEST_F(Firewalls, IcmpErrorsPassOnlyForTheirOwnFlow) {
  zone.set_policies(Host::a, {"ingress: []"});
  zone.set_policies(Host::b, {"egress: []"});
  for (const auto& [a, b, header] :
       {std::tuple(a4, b4, IcmpHeader{3, 3}), std::tuple(a6, b6, IcmpHeader{1, 4})}) {
    const Bytes sent = zone.send(Host::a, udp_between({a, 9}, {b, 53})).only().packet;
    EXPECT_TRUE(zone.send(Host::b, error_about(sent, b, header)).reached(Host::a));
    EXPECT_EQ(zone.send(Host::b, error_about(udp_between({a, 9}, {b, 54}), b, header)).drop,
              Drop::out_of_state);
    EXPECT_EQ(zone.send(Host::b, error_about(sent, b, header, sent.size() - 9)).drop,
              Drop::malformed);
  }
  const Bytes sent = udp_between({a4, 9}, {b4, 53});
  EXPECT_EQ(zone.send(Host::b, icmp_packet({b4, "10.0.8.1"_ip}, {3, 3}, sent)).drop,
            Drop::out_of_state);
  EXPECT_EQ(zone.send(Host::b, error_about(sent, b4, {5, 1})).drop, Drop::out_of_state);
}

TEST_F(Firewalls, ExtensionHeadersHideNothing) {
  zone.set_policies(Host::b,
                    {"ingress: [{action: Deny, protocol: UDP, ports: [53]}, {action: Allow}]"});
  const auto behind = [&](const std::vector<Protocol>& chain, uint16_t port,
                          uint8_t segments_left = 0) {
    Writer payload;
    for (size_t i = 0; i < chain.size(); ++i)
      payload.put(i + 1 < chain.size() ? chain[i + 1] : Protocol::udp)
          .u16(0)
          .u8(segments_left)
          .zeros(4);
    payload.bytes(ByteView(udp_between({a6, 9}, {b6, port})).subspan(sizeof(Ip6Header)));
    return zone.send(Host::a, ip_packet({a6, b6}, chain.front(), payload)).drop;
  };
  const std::vector chain{Protocol::hop_by_hop, Protocol::routing, Protocol::fragment,
                          Protocol::destination_options};
  EXPECT_EQ(behind(chain, 54), std::nullopt);
  EXPECT_EQ(behind(chain, 53), Drop::firewall_denied);
  EXPECT_EQ(behind({Protocol::routing}, 54, 1), Drop::source_route);
  EXPECT_EQ(behind({Protocol::routing, Protocol::hop_by_hop}, 54), Drop::malformed);
  EXPECT_EQ(behind(std::vector(9, Protocol::destination_options), 54), Drop::malformed);
}

TEST(FlowTable, AFloodTakesNoOtherPortsShareAndEvictsNothing) {
  SimulatedZone zone(1024, 1);
  Connection web{zone, Host::a, {a4, 1}, Host::internet, {far4, 80}};
  ASSERT_TRUE(web.open());
  const auto flood = [&](Host host) {
    size_t admitted = 0;
    for (uint16_t port = 1; port <= 1100; ++port) {
      const Journey journey = zone.send(host, udp_between({a4, 9}, {far4, port}));
      admitted += journey.reached(Host::internet) ? 1 : 0;
      EXPECT_EQ(journey.drop.value_or(Drop::flow_table_full), Drop::flow_table_full);
    }
    return admitted;
  };
  EXPECT_EQ(flood(Host::a), 256 + 512 - 1);
  EXPECT_EQ(flood(Host::red), 256);
  EXPECT_TRUE(web.carries());
  zone.advance(181s);
  EXPECT_EQ(flood(Host::red), 256 + 512);
}

TEST(FlowTable, HoldsAMillionFlows) {
  const config::Platform platform{.ports = {{.role = config::Port::Role::host}}};
  const FlowStore store(platform);
  FlowTable table(store.shard(0), platform);
  const auto key = [](uint32_t n) { return FlowKey{.remote = mapped(Ip4::from_number(n))}; };
  uint32_t count = 0;
  for (; table.has_room({}); ++count) table.insert({.key = key(count)});
  EXPECT_EQ(count, 1U << 20);
  for (uint32_t n = 0; n < count; n += 14) table.erase(*table.find(key(n), table.hash(key(n))));
  for (uint32_t n = 0; n < count; n += 7)
    ASSERT_EQ(table.find(key(n), table.hash(key(n))) != nullptr, n % 14 != 0);
}

TEST_F(Firewalls, FlowsAndNatPortsOutliveTheWorkers) {
  Connection out{zone, Host::a, {a4, 1}, Host::internet, {far4, 80}};
  ASSERT_TRUE(web.open() && out.open());
  zone[Box::a].restart_workers();
  EXPECT_TRUE(out.back({ack, 5001, 101}).reached(Host::a));
  EXPECT_TRUE(web.carries());
}

TEST(FlowStore, AFileOfAnotherFormatIsGivenUpWithAWord) {
  const TemporaryDirectory directory;
  config::Platform platform{.ports = {{.role = config::Port::Role::host}},
                            .flows = 1024,
                            .flow_file = directory / "flows"};
  const auto add_one = [&] {
    const FlowStore store(platform);
    FlowTable table(store.shard(0), platform);
    table.insert({.key = {.local_port = be16(table.count({}))}});
    return table.count({});
  };
  EXPECT_EQ(add_one(), 1);
  EXPECT_EQ(add_one(), 2);
  std::string content = read_file(platform.flow_file);
  content[8] = 99;  // The format.
  write_file(platform.flow_file, content);
  EXPECT_THAT(FlowStore(platform).loss(), HasSubstr("format"));
  EXPECT_EQ(add_one(), 1);
  write_file(platform.flow_file, "someone's notes");
  EXPECT_THAT(failure_of(add_one), HasSubstr("holds something else"));
  EXPECT_EQ(read_file(platform.flow_file), "someone's notes");
}

TEST(FieldCase, F1OnlyTheFinalAckEarnsTheLongTimeout) {
  SimulatedZone zone;
  for (uint16_t port = 1; port <= 10'000; ++port) {
    Connection half{zone, Host::a, {a4, port}, Host::b, {b4, 80}};
    for (int round = 0; round < 2; ++round)
      ASSERT_TRUE(half.forth({syn, 100}).reached(Host::b) &&
                  half.back({syn | ack, 5000, 101}).reached(Host::a));
  }
  Connection whole{zone, Host::a, {a4, 10'001}, Host::b, {b4, 80}};
  ASSERT_TRUE(whole.open());
  zone.advance(60s);
  const auto is_half_open = [](const Field& flow) { return flow["state"].text() == "halfOpen"; };
  EXPECT_EQ(std::ranges::count_if(zone.flows(Host::b), is_half_open), 10'000);
  zone.advance(4s);
  EXPECT_EQ(zone.flows(Host::a).size(), 1);
  EXPECT_EQ(zone.flows(Host::b).size(), 1);
  zone.advance(96h);
  EXPECT_TRUE(whole.carries());
}

}  // namespace
}  // namespace nimbus::dataplane
