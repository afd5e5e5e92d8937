// BGP and BFD with what is behind an interface. The system tests run them against BIRD.
#include "dataplane/tables/local_routes.h"
#include "evpn/attributes.h"
#include "simulated_zone.h"
#include "speaker/neighbour.h"

namespace nimbus::speaker {
namespace {

using namespace dataplane;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Routes = std::vector<Prefix>;

Bytes announcement(const Routes& routes) {
  using namespace evpn;
  Writer attributes;
  attributes.bytes(attribute(transitive, origin, Writer().u8(0)));
  attributes.bytes(attribute(transitive, as_path, Writer().u8(2).u8(1).u32(64512)));
  attributes.bytes(attribute(transitive, next_hop, a4.bytes()));
  Writer listed;
  for (const Prefix& route : routes) listed.u8(route.length()).bytes(route.significant_bytes());
  return update_with(attributes, listed);
}

Routes hosts_from(size_t first, size_t count) {
  Routes routes;
  while (routes.size() < count) routes.push_back(Prefix::host("10.9.0.0"_ip + first++));
  return routes;
}

struct Speaking : testing::Test {
  const Caller caller{eth0, Family::v4};
  const config::speaker::Link link{"eth0", 1, {.imports = {"10.9.0.0/16"_net}, .max_routes = 10}};
  Neighbour neighbour{link};
  std::shared_ptr<UnicastSession> session;
  Instant now = Instant() + 1h;

  void connect(uint32_t asn = 64512, uint16_t restart_seconds = 0) {
    session = neighbour.open(caller, now);
    ASSERT_TRUE(session);
    Writer capabilities;
    capabilities.u8(65).u8(4).u32(asn).u8(64).u8(6).u16(restart_seconds).u16(1).u8(1).u8(0);
    Writer open;
    open.u8(4).u16(asn).u16(0).u32(9).u8(capabilities.size() + 2).u8(2).u8(capabilities.size());
    hear(evpn::encode(evpn::MessageType::open, open.bytes(capabilities)));
    hear(evpn::encode(evpn::MessageType::keepalive));
  }
  void hear(ByteView message) {
    session->receive(message, now);
    wait(300ms);
  }
  void wait(Duration time) { neighbour.advance(now += time); }
  const std::set<Prefix>& routes() const { return neighbour.report().routes; }

  void hear_bfd(BfdPacket::State state) {
    const BfdPacket packet{.state_and_flags = static_cast<uint8_t>(static_cast<int>(state) << 6),
                           .own_discriminator = Be32(7),
                           .peer_discriminator = Be32(caller.address().number()),
                           .send_interval = Be32(300'000),
                           .receive_interval = Be32(300'000)};
    neighbour.receive_bfd(caller, bytes_of(packet), now);
    wait(1ms);
  }
};

TEST_F(Speaking, OnlyRoutesWithinItsImportsAreAccepted) {
  connect();
  hear(announcement({"10.9.1.0/24"_net, "10.8.0.0/15"_net, "0.0.0.0/0"_net, "10.0.1.3/32"_net}));
  EXPECT_THAT(routes(), ElementsAre("10.9.1.0/24"_net));
  EXPECT_EQ(neighbour.report().refused, 3U);
}

TEST_F(Speaking, APeerInOurOwnAsIsRefused) {
  connect(config::gateway_asn);
  EXPECT_THAT(neighbour.report().problem, HasSubstr("the peer's AS must be neither 0 nor 65534"));
}

TEST_F(Speaking, TooManyRoutesEndTheSessionAndKeepItAwayForAWhile) {
  connect();
  hear(announcement(hosts_from(0, 10)));
  EXPECT_THAT(routes(), SizeIs(10));
  hear(announcement(hosts_from(10, 1)));
  EXPECT_THAT(routes(), IsEmpty());
  EXPECT_THAT(neighbour.report().problem, HasSubstr("more than 10 routes"));
  EXPECT_FALSE(neighbour.open(caller, now));
  wait(Neighbour::hold_down);
  EXPECT_TRUE(neighbour.open(caller, now));
}

TEST_F(Speaking, APeerThatChangesAllTheTimeIsPassedOnAtABoundedRate) {
  const Instant start = now;
  std::set<Prefix> passed_on;
  for (size_t round = 0; round < 100; ++round) {
    connect();
    hear(announcement(hosts_from(10 * round, 10)));
    passed_on.insert(routes().begin(), routes().end());
  }
  EXPECT_LE(std::ssize(passed_on), 21 + (now - start) / Neighbour::time_for_each_route);
  EXPECT_LT(passed_on.size(), 1000U);
  wait(2s);
  EXPECT_THAT(routes(), SizeIs(10));
}

TEST_F(Speaking, RoutesOutlastAGracefulRestartAndNoOther) {
  for (const uint16_t seconds : {uint16_t{0}, uint16_t{60}}) {
    connect(64512, seconds);
    hear(announcement(hosts_from(0, 1)));
    hear(evpn::update_with({}));
    session->end("the connection was lost");
    wait(1s);
    EXPECT_EQ(routes().size(), seconds == 0 ? 0U : 1U);
    wait(60s);
    EXPECT_THAT(routes(), IsEmpty());
  }
}

TEST_F(Speaking, RoutesGoWithTheCarrierEvenAfterAGracefulRestart) {
  for (const bool is_restarting : {false, true}) {
    connect(64512, 60);
    hear(announcement(hosts_from(0, 1)));
    hear(evpn::update_with({}));
    if (is_restarting) session->end("the connection was lost");
    wait(1s);
    ASSERT_THAT(routes(), SizeIs(1));
    config::speaker::Link unplugged = link;
    unplugged.has_carrier = false;
    ASSERT_TRUE(neighbour.follow(unplugged));
    wait(1ms);
    EXPECT_THAT(routes(), IsEmpty());
    ASSERT_TRUE(neighbour.follow(link));
  }
}

TEST_F(Speaking, ThreeMissedBfdPacketsEndTheSessionButTurningBfdOffDoesNot) {
  connect(64512, 60);
  hear(announcement(hosts_from(0, 1)));
  hear_bfd(BfdPacket::State::init);
  EXPECT_TRUE(neighbour.report().has_bfd);
  hear_bfd(BfdPacket::State::admin_down);
  wait(5s);
  EXPECT_THAT(routes(), SizeIs(1));

  hear_bfd(BfdPacket::State::init);
  wait(890ms);
  EXPECT_THAT(routes(), SizeIs(1));
  wait(20ms);
  EXPECT_THAT(routes(), IsEmpty());
  EXPECT_THAT(neighbour.report().problem, HasSubstr("BFD went down"));
}

// Hosts a and b may both announce within 10.0.9.0/24.
struct HostRoutes : testing::Test {
  SimulatedZone zone;
  const Ip pod = "10.0.9.5"_ip;

  HostRoutes() {
    for (const Host host : {Host::a, Host::b})
      zone.change(host, [](config::Vpc& vpc, config::Interface& interface) {
        vpc.host_announced = {"10.0.9.0/24"_net};
        interface.name = "host";
        interface.bgp = {.imports = vpc.host_announced};
      });
  }

  void announce(Box box, std::set<Prefix> routes) {
    zone[box].router.set_local_routes({{eth0, std::move(routes)}});
    zone.converge();
  }
};

TEST_F(HostRoutes, AHostIsReachedAtAndMaySendFromWhatItHasAnnounced) {
  EXPECT_EQ(zone.send(Host::a, udp(pod, b4)).drop, Drop::wrong_source_address);
  announce(Box::a, {"10.0.9.0/28"_net});
  EXPECT_TRUE((Connection{zone, Host::b, {b4, 1}, Host::a, {pod, 80}}.open()));
  EXPECT_EQ(zone.send(Host::a, udp("10.0.9.16"_ip, b4)).drop, Drop::wrong_source_address);
  EXPECT_EQ(zone.send(Host::b, udp(pod, a4)).drop, Drop::wrong_source_address);
  announce(Box::a, {});
  EXPECT_EQ(zone.send(Host::b, udp(b4, pod)).drop, Drop::no_route);
}

TEST_F(HostRoutes, EvenASpeakerThatIsTakenOverCannotTakeWhatIsAnothers) {
  zone.change(Host::b, [](auto&, config::Interface& one) { one.routed = {"10.0.9.0/28"_net}; });
  announce(Box::a, {"10.0.9.0/24"_net, "10.0.9.5/32"_net, "10.0.1.3/32"_net, "0.0.0.0/0"_net});
  EXPECT_THAT(zone[Box::a].router.accepted_routes(eth0), ElementsAre("10.0.9.0/24"_net));
  EXPECT_TRUE(zone.send(Host::a, udp(a4, pod)).reached(Host::b));
  EXPECT_EQ(zone.send(Host::a, udp(pod, b4)).drop, Drop::wrong_source_address);
}

TEST(Edge, AnnouncesTheInternetOnlyWhileItsLinkHasCarrier) {
  SimulatedZone zone;
  Router& edge = zone[Box::edge].router;
  const PortId link = edge.ports().of(edge.network().internet->vpc.interfaces.at(0));
  EXPECT_THAT(edge.own_routes(), SizeIs(2));
  edge.set_ports_without_carrier({link});
  EXPECT_THAT(edge.own_routes(), IsEmpty());
}

TEST_F(HostRoutes, TheyDoNotPassToThePortsNextAttachment) {
  announce(Box::a, {"10.0.9.0/28"_net});
  zone.change(Host::a, [](auto&, config::Interface& interface) { interface.id = "next"; });
  EXPECT_EQ(zone.send(Host::b, udp(b4, pod)).drop, Drop::no_route);
}

TEST_F(HostRoutes, TheyAreKeptForAWhileWithoutTheSpeaker) {
  const Tables& tables = *zone[Box::a].router.tables();
  const uint64_t identity = tables.attachment(eth0).identity;
  const Instant now;
  LocalRoutes routes;
  routes.take({{eth0, {.identity = identity, .routes = {"10.0.9.0/28"_net}}}});
  routes.lose_speaker(now);
  routes.take({{eth0, {.identity = identity}}});
  EXPECT_THAT(routes.current(tables, now + 1s), SizeIs(1));
  EXPECT_THAT(routes.current(tables, now + LocalRoutes::kept_for), IsEmpty());

  routes.take({{eth0, {.identity = identity, .routes = {"10.0.9.0/28"_net, "fd00:9::/64"_net}}}});
  routes.lose_speaker(now);
  routes.take({{eth0, {.identity = identity, .complete = {Family::v6}}}});
  EXPECT_THAT(routes.current(tables, now + 1s).at(eth0), ElementsAre("10.0.9.0/28"_net));
}

TEST_F(HostRoutes, TheSpeakerKnowsAHostByItsPortAndPoliciesDoNotCutItOff) {
  zone.set_policies(Host::a, {"{egress: [], ingress: []}"});
  SimulatedDpu& dpu = zone[Box::a];
  const IpAndPort gateway{"2001:db8:1::"_ip, 179};
  const Arrival relayed{{}, dpu.from_host(tcp_between({a6, 5}, gateway, {syn})).for_speaker.at(0)};
  EXPECT_EQ(Caller::at(relayed.source().address), (Caller{eth0, Family::v6}));
  const Sent reply =
      dpu.from_speaker(tcp_between(relayed.destination(), relayed.source(), {syn | ack})).only();
  EXPECT_EQ(reply.port, eth0);
  EXPECT_EQ((Arrival{{}, reply.payload}.source()), gateway);
  // Red has no BGP.
  EXPECT_THAT(dpu.from_host(tcp_between({a4, 5}, {"10.0.1.0"_ip, 179}, {syn}), eth1).for_speaker,
              IsEmpty());
}

}  // namespace
}  // namespace nimbus::speaker
