// Load balancers in the data plane. Hosts a, b and c are in one VPC, and may share two addresses.
#include <set>

#include "base/json.h"
#include "dataplane/tables/rendezvous.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

using testing::HasSubstr;

const Ip balancer = "203.0.113.9"_ip;
const Ip private_balancer = "2001:db8:1:9::9"_ip;
const Ip c4 = "10.0.1.5"_ip;
const Ip c6 = "2001:db8:1::5"_ip;
constexpr std::array all_hosts{Host::a, Host::b, Host::c};
constexpr std::array all_boxes{Box::a, Box::b, Box::c};

struct Balancer : testing::Test {
  SimulatedZone zone;
  config::SharedAddress service{balancer, true, {{Protocol::tcp, 80}, {Protocol::udp, 53}}};
  uint16_t next_port = 20'000;

  void SetUp() override {
    zone.change(Host::c, [](config::Vpc& vpc, config::Interface& interface) {
      vpc.vni = Vni{1};
      interface.addresses = {{c4, {c4, 31}, "10.0.1.4"_ip}, {c6, {c6, 127}, "2001:db8:1::4"_ip}};
    });
    zone.landing_address = balancer;
  }

  void join(Host host, bool is_draining = false) {
    zone.change(host, [&](auto&, config::Interface& interface) {
      interface.shared = {service};
      interface.shared[0].is_draining = is_draining;
    });
  }
  void leave(Host host) {
    zone.change(host, [](auto&, config::Interface& interface) { interface.shared.clear(); });
  }

  Connection connect(Host client = Host::internet, const Ip& from = far4) {
    const IpAndPort source{from, next_port++};
    const IpAndPort to{service.address, 80};
    const Host server = zone.send(client, tcp_between(source, to, {syn, 100})).only().host;
    Connection connection{zone, client, source, server, to};
    if (!connection.open()) fail("the handshake failed");
    return connection;
  }
  std::vector<Connection> connect_many(size_t count = 30) {
    std::vector<Connection> all;
    while (all.size() < count) all.push_back(connect());
    return all;
  }
  static std::set<Host> servers_of(const std::vector<Connection>& connections) {
    std::set<Host> servers;
    for (const Connection& connection : connections) servers.insert(connection.server);
    return servers;
  }

  // By Nimbus's own edge, and then by a border that picks each of `boxes` in turn.
  void by_any_border(std::span<const Box> boxes, const std::function<void()>& check) {
    zone.landing.reset();
    check();
    for (const Box box : boxes) {
      zone.landing = box;
      check();
    }
    zone.landing.reset();
  }
  void expect_all_carry(std::vector<Connection>& connections, std::span<const Box> boxes) {
    by_any_border(boxes, [&] {
      for (Connection& connection : connections) ASSERT_TRUE(connection.carries());
    });
  }
  Journey send_datagram(uint16_t port, size_t size = 8) {
    return zone.send(Host::internet, udp_between({far4, port}, {balancer, 53}, size));
  }
};

TEST(Rendezvous, SixtyFourHostsShareEvenlyAndOneMoreMovesFewFlows) {
  std::vector<Tunnel> hosts;
  for (uint8_t n = 1; n <= 65; ++n) hosts.push_back({{{100, 64, 0, n}}, {}, Tunnel::Role::active});
  constexpr uint32_t flows = 128'000;
  std::map<Ip4, double> shares;
  uint32_t moved = 0;
  const auto any = [](const Tunnel&) { return true; };
  for (uint32_t flow = 0; flow < flows; ++flow) {
    const uint64_t hash =
        rendezvous::hash(mapped((far4 + flow / 16'000).v4()), mapped(balancer.v4()),
                         (32'768 + flow % 16'000 * 2) << 16 | 80);
    const Ip4 before = rendezvous::first_choice(std::span(hosts).first(64), hash, any)->vtep;
    ++shares[before];
    const std::array rivals{Tunnel{before, {}, Tunnel::Role::active}, hosts.back()};
    if (flow % 16 == 0) {
      ASSERT_EQ(rendezvous::first_choice(hosts, hash, any)->vtep,
                rendezvous::first_choice(rivals, hash, any)->vtep);
    }
    moved += rendezvous::first_choice(rivals, hash, any)->vtep != before ? 1 : 0;
  }
  ASSERT_EQ(shares.size(), 64);
  for (const auto& [vtep, share] : shares) EXPECT_NEAR(share / (flows / 64.0), 1, 0.1);
  EXPECT_GT(moved, flows / 100);
  EXPECT_LE(moved, flows * 3 / 100);
}

TEST(Rendezvous, TheOrderNeverChangesAsReleasesMix) {
  const uint64_t hash = rendezvous::hash(mapped(far4.v4()), mapped(balancer.v4()), 0x80000050);
  EXPECT_EQ(rendezvous::weight(hash, own_vtep), 0x855f2420e75d17b9U);
}

TEST_F(Balancer, Lb2ConnectionsSurviveNewHostsWhereverTheirPacketsLand) {
  join(Host::a);
  auto first = connect_many();
  join(Host::b);
  auto second = connect_many();
  join(Host::c);
  expect_all_carry(first, all_boxes);
  expect_all_carry(second, all_boxes);
  by_any_border(all_boxes, [&] { EXPECT_EQ(servers_of(connect_many()).size(), 3); });
  for (const Box box : all_boxes) zone[box].restart();
  expect_all_carry(second, all_boxes);
}

TEST_F(Balancer, AnEdgeSendsStraightToTheHostAndPassingOnCostsNoHop) {
  for (const Host host : all_hosts) join(host);
  for (Connection& connection : connect_many()) {
    const Journey direct = connection.forth({ack, 101, 5001});
    EXPECT_EQ(direct.frames.size(), 1);
    by_any_border(all_boxes, [&] {
      EXPECT_EQ(connection.forth({ack, 101, 5001}).only().packet, direct.only().packet);
    });
  }
}

TEST_F(Balancer, Lb1AnErrorReachesTheHostOfItsConnection) {
  for (const Host host : all_hosts) join(host);
  for (const Connection& connection : connect_many()) {
    const Bytes sent = connection.back({ack, 5001, 101, 900}).only().packet;
    const Bytes too_big = error_about(sent, "198.18.0.1"_ip, {3, 4, {}, Be32(1300)});
    by_any_border(all_boxes, [&] {
      EXPECT_TRUE(zone.send(Host::internet, too_big).reached(connection.server));
    });
  }
  const Bytes stray = tcp_between({balancer, 80}, {far4, 1}, {});
  EXPECT_EQ(zone.send(Host::internet, error_about(stray, far4, {3, 4})).drop, Drop::out_of_state);
}

TEST_F(Balancer, Lb3ADrainingHostKeepsItsConnectionsAndGetsNoMoreUnlessAllDrain) {
  for (const Host host : all_hosts) join(host);
  auto before = connect_many();
  join(Host::b, true);
  expect_all_carry(before, all_boxes);
  by_any_border(all_boxes,
                [&] { EXPECT_EQ(servers_of(connect_many()), (std::set{Host::a, Host::c})); });
  for (const Host host : all_hosts) join(host, true);
  EXPECT_EQ(servers_of(connect_many()).size(), 3);
}

TEST_F(Balancer, Lb3OnlyTheConnectionsOfAHostThatLeavesAreReset) {
  for (const Host host : all_hosts) join(host);
  auto connections = connect_many();
  leave(Host::c);
  for (Connection& connection : connections) {
    const Journey journey = connection.forth({ack, 101, 5001});
    if (connection.server != Host::c) {
      EXPECT_TRUE(journey.reached(connection.server));
      continue;
    }
    EXPECT_EQ(journey.drop, Drop::connection_lost);
    const Arrival reset = journey.only();
    const auto header = Reader(reset.datagram().payload).read<TcpHeader>();
    EXPECT_EQ(reset.source(), connection.destination);
    EXPECT_EQ(reset.destination(), connection.source);
    EXPECT_TRUE(header.flags == rst && header.sequence.value() == 5001);
    EXPECT_TRUE(connection.forth({rst | ack, 101, 5001}).arrivals.empty());
  }
}

TEST_F(Balancer, NothingIsResetWhileAHostThatMayHaveItIsRestarting) {
  join(Host::c);
  Connection connection = connect();
  join(Host::a);
  for (const evpn::Route& route : zone[Box::c].router.own_routes())
    for (const Box box : {Box::a, Box::edge}) zone[box].withdraw(route);
  const Journey meanwhile = connection.forth({ack, 101, 5001});
  EXPECT_EQ(meanwhile.drop, Drop::out_of_state);
  EXPECT_TRUE(meanwhile.arrivals.empty());
  zone.converge();
  EXPECT_TRUE(connection.carries());
}

TEST_F(Balancer, AHostWhoseOperatorHasMissedANewcomerStillTakesWhatThatPassesOn) {
  join(Host::a);
  auto connections = connect_many();
  const config::Network stale = zone[Box::a].router.network();
  join(Host::b);
  zone[Box::a].configure([&](config::Network& network) { network = stale; });
  expect_all_carry(connections, std::span(all_boxes).first(2));
}

TEST_F(Balancer, OnlyAnotherHostOfTheAddressMayPassAPacketOn) {
  join(Host::a);
  join(Host::b);
  const auto from = [&](Ip4 vtep, RelayReason relay_reason) {
    Bytes frame = in_tunnel(tcp_between({far4, 9}, {balancer, 80}, {syn}), Vni{9}, vtep);
    reinterpret_cast<TunnelHeaders*>(frame.data())->vxlan.relay_reason =
        static_cast<uint8_t>(relay_reason);
    return zone[Box::a].receive(p0, frame).drop;
  };
  EXPECT_EQ(from(peer_vtep, RelayReason::to_open), std::nullopt);
  EXPECT_EQ(from(peer_vtep, RelayReason::none), Drop::not_a_member);
  EXPECT_EQ(from("192.0.2.3"_ip4, RelayReason::to_open), Drop::not_a_member);

  const Ip4 outsider = "192.0.2.77"_ip4;
  zone[Box::a].learn({{evpn::distinguisher(outsider, 1), 0, Prefix::host(balancer)},
                      {outsider, Vni{1}, peer_mac, {evpn::route_target(1, Vni{1})}}});
  EXPECT_EQ(from(outsider, RelayReason::to_open), Drop::not_a_member);
}

TEST_F(Balancer, NothingIsPassedOnWhileAHostRunsThePreviousRelease) {
  join(Host::a);
  join(Host::b);
  for (evpn::Route route : zone[Box::b].router.own_routes()) {
    route.path.targets.resize(1);
    for (const Box box : {Box::a, Box::edge}) zone[box].learn(route);
  }
  zone.landing = Box::a;
  EXPECT_EQ(servers_of(connect_many()), std::set{Host::a});
}

TEST_F(Balancer, ThePortsOfAClosedConnectionCanServeANewOneOnAnotherHost) {
  join(Host::a);
  Connection closed = connect();
  ASSERT_TRUE(closed.close());
  join(Host::b);
  join(Host::a, true);
  zone.landing = Box::a;
  Connection next{zone, Host::internet, closed.source, Host::b, closed.destination};
  ASSERT_TRUE(next.forth({syn, 900'000}).reached(Host::b));
  ASSERT_TRUE(next.back({syn | ack, 700'000, 900'001}).reached(Host::internet));
  EXPECT_TRUE(next.forth({ack, 900'001, 700'001}).reached(Host::b));
}

TEST_F(Balancer, DatagramsKeepTheirHostAndTheirFragmentsFollowThem) {
  join(Host::a);
  for (uint16_t port = 1; port <= 20; ++port) ASSERT_TRUE(send_datagram(port).reached(Host::a));
  join(Host::b);
  join(Host::c);
  by_any_border(all_boxes, [&] {
    for (uint16_t port = 1; port <= 20; ++port) EXPECT_TRUE(send_datagram(port).reached(Host::a));
  });

  std::set<Host> servers;
  for (uint16_t port = 100; port < 130; ++port) {
    auto pieces = in_fragments(udp_between({far4, port}, {balancer, 53}, 1200), 512, port);
    std::ranges::rotate(pieces, pieces.begin() + port % 3);
    std::vector<Host> reached;
    for (const Bytes& piece : pieces) {
      zone.landing = all_boxes.at(next_port++ % 3);
      for (const Arrival& one : zone.send(Host::internet, piece).arrivals)
        reached.push_back(one.host);
    }
    const Host server = send_datagram(port).only().host;
    EXPECT_EQ(reached, std::vector(3, server));
    servers.insert(server);
  }
  EXPECT_EQ(servers.size(), 3);
}

TEST_F(Balancer, Lb5WithAffinityAClientKeepsToOneHost) {
  service.has_client_affinity = true;
  for (const Host host : all_hosts) join(host);
  auto of_one = connect_many(20);
  EXPECT_EQ(servers_of(of_one).size(), 1);
  expect_all_carry(of_one, all_boxes);
  std::set<Host> servers;
  for (unsigned n = 0; n < 30; ++n)
    servers.insert(connect(Host::internet, "198.18.0.1"_ip + n).server);
  EXPECT_EQ(servers.size(), 3);
}

TEST_F(Balancer, APrivateAddressIsPassedOnWithinItsVpcAndEncrypted) {
  for (const Host host : all_hosts)
    zone.change(host, [](config::Vpc& vpc, auto&) {
      vpc.encryption = {config::EncryptionMode::required, "blue"};
    });
  zone.converge();
  service = {private_balancer, false, service.ports};
  join(Host::a);
  std::vector<Connection> connections;
  while (connections.size() < 20) connections.push_back(connect(Host::c, c6));
  join(Host::b);
  size_t passed_on = 0;
  for (Connection& connection : connections) {
    const Journey journey = connection.forth({ack, 101, 5001});
    EXPECT_TRUE(journey.reached(Host::a));
    passed_on += journey.frames.size() - 1;
    for (const Bytes& frame : journey.frames)
      EXPECT_EQ(Reader(frame).read<TunnelHeaders>().udp.destination_port, udp_port::esp);
  }
  EXPECT_GT(passed_on, 0);
}

TEST_F(Balancer, Lb7WhatAHostSendsToItsOwnAddressDoesNotComeBack) {
  join(Host::a);
  const Bytes datagram = udp_between({"10.0.8.1"_ip, 9}, {balancer, 81});
  EXPECT_EQ(zone.send(Host::a, datagram).drop, Drop::not_local);
  EXPECT_EQ(zone.send(Host::b, udp_between({b4, 9}, {balancer, 81})).drop, Drop::firewall_denied);
  EXPECT_TRUE(zone.send(Host::b, udp_between({b4, 9}, {balancer, 53})).reached(Host::a));
}

TEST_F(Balancer, Lb8OnlyTheServicesPortsAndSourcesAreLetInWhateverThePolicies) {
  join(Host::a);
  Connection outside = connect(Host::internet, "198.18.0.1"_ip);
  service.sources = {"198.51.100.0/24"_net};
  join(Host::a);
  zone.set_policies(Host::a, {"ingress: [{action: Allow}]"});
  EXPECT_EQ(outside.forth({ack, 101, 5001}).drop, Drop::firewall_denied);
  const auto trace = [&](const Ip& from, const char* protocol, int port) {
    return serialise(zone.trace(Host::a, {{"fromInternet", true},
                                          {"from", from},
                                          {"to", balancer},
                                          {"protocol", protocol},
                                          {"destinationPort", port}}));
  };
  EXPECT_THAT(trace(far4, "TCP", 80), HasSubstr("delivered"));
  EXPECT_THAT(trace(far4, "TCP", 22), HasSubstr("not one of the load balancer's ports"));
  EXPECT_THAT(trace(far4, "UDP", 80), HasSubstr("firewall_denied"));
  EXPECT_THAT(trace("198.18.0.1"_ip, "TCP", 80), HasSubstr("source ranges"));
  EXPECT_EQ(zone.send(Host::internet, echo(far4, balancer, 1)).drop, Drop::firewall_denied);

  join(Host::b);
  join(Host::a, true);
  EXPECT_THAT(trace(far4, "TCP", 80),
              testing::AllOf(HasSubstr("passed on"), HasSubstr("delivered")));
}

TEST_F(Balancer, Lb9PoliciesDoNotJudgeTheHopBetweenTwoNodes) {
  const Ip pod_of_a = "10.0.8.1"_ip;
  const Ip pod_of_b = "10.0.8.17"_ip;
  zone.change(Host::b, [&](auto&, auto& interface) { interface.routed = {{pod_of_b, 28}}; });
  for (const Host host : {Host::a, Host::b}) {
    zone.change(host, [](auto&, config::Interface& interface) {
      interface.backends = {{"10.0.8.0/24"_net}, {{Protocol::tcp, 8080}}};
    });
    zone.set_policies(host, {"{ingress: [{action: Deny}], egress: []}"});
  }
  const auto opens = [&](Host host, const Ip& from, uint16_t port) {
    return Connection{zone, host, {from, next_port++}, Host::a, {pod_of_a, port}}.open();
  };
  EXPECT_TRUE(opens(Host::b, b4, 8080));
  EXPECT_FALSE(opens(Host::b, b4, 8081));
  zone.set_policies(Host::b, {});
  EXPECT_FALSE(opens(Host::b, pod_of_b, 8080));
  EXPECT_FALSE(opens(Host::c, c4, 8080)) << "it is in the VPC, but is no Node";
}

TEST_F(Balancer, AHealthyOneHasNoRouteRefused) {
  for (const Host host : all_hosts) join(host);
  for (const Box box : {Box::a, Box::b, Box::c, Box::edge})
    for (const auto& vpc : zone[box].router.tables()->vpcs)
      EXPECT_TRUE(vpc->book->refused().empty()) << vpc->config.name;
}

TEST_F(Balancer, N2ATraceExplainsASourceThatIsNotOfTheVpc) {
  const Json trace = zone.trace(Host::red, {{"from", "10.0.8.1"}, {"to", "10.0.1.3"}});
  EXPECT_THAT(serialise(trace), HasSubstr("10.0.8.1 is not an address of eth1 in red"));
}

}  // namespace
}  // namespace nimbus::dataplane
