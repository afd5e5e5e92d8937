#include "dataplane/gateway/dhcp4.h"
#include "dataplane/gateway/dhcp6.h"
#include "simulated_dpu.h"

namespace nimbus::dataplane {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

const Bytes search_list{4, 'b', 'l', 'u', 'e', 7, 'e', 'x', 'a', 'm', 'p', 'l', 'e', 0};

struct Dhcp4 : testing::Test {
  using Type = dhcp4::Type;

  SimulatedDpu dpu;
  dhcp4::Message request{.header = {.transaction = Be32(77), .client_mac = host_mac}};

  Fate send(Type type, PortId port = eth0, Ip4 to = broadcast_ip4) {
    request.type = type;
    return dpu.from_host(udp_packet({request.header.client_address, to}, udp_port::dhcp_client,
                                    udp_port::dhcp_server, request.encode()),
                         port);
  }

  static dhcp4::Message reply_in(const Fate& fate) {
    const Sent sent = fate.only();
    EXPECT_TRUE(sent.datagram().is_intact());
    return dhcp4::Message::parse(sent.transport_body()).value();
  }
};

TEST_F(Dhcp4, OffersTheAddressWithItsSettings) {
  request.options[dhcp4::client_id] = {1, 2, 3};
  auto offer = reply_in(send(Type::discover));
  EXPECT_EQ(offer.type, Type::offer);
  EXPECT_EQ(offer.header.transaction, Be32(77));
  EXPECT_EQ(offer.header.your_address, "10.10.0.1"_ip4);
  EXPECT_EQ(offer.address_in(dhcp4::subnet_mask), "255.255.255.254"_ip4);
  EXPECT_EQ(offer.address_in(dhcp4::router), "10.10.0.0"_ip4);
  EXPECT_EQ(offer.address_in(dhcp4::dns_servers), "10.10.0.53"_ip4);
  EXPECT_EQ(offer.options[dhcp4::domain_search], search_list);
  EXPECT_EQ(offer.options[dhcp4::interface_mtu], Writer().u16(1500).take());
  EXPECT_EQ(offer.options[dhcp4::lease_time], Writer().u32(3600).take());
  EXPECT_EQ(offer.options[dhcp4::renewal_time], Writer().u32(1800).take());
  EXPECT_EQ(offer.options[dhcp4::rebinding_time], Writer().u32(3150).take());
  EXPECT_THAT(offer.options[dhcp4::client_id], ElementsAre(1, 2, 3));
}

TEST_F(Dhcp4, ASecondInterfaceGetsOnlyItsVpcsRoutes) {
  dpu.configure([](config::Network& network) {
    network.vpcs[1].prefixes = {"10.8.0.0/13"_net, "172.16.1.0/24"_net, "fd00::/48"_net};
  });
  auto offer = reply_in(send(Type::discover, eth1));
  EXPECT_FALSE(offer.options.contains(dhcp4::router));
  EXPECT_FALSE(offer.options.contains(dhcp4::dns_servers));
  EXPECT_EQ(offer.options[dhcp4::classless_routes],
            (Bytes{13, 10, 8, 10, 10, 0, 0, 24, 172, 16, 1, 10, 10, 0, 0}));
}

TEST_F(Dhcp4, NoRouteStartsAtItsOwnGateway) {
  dpu.configure([](config::Network& network) { network.vpcs[1].prefixes = {"10.10.0.0/29"_net}; });
  EXPECT_EQ(reply_in(send(Type::discover, eth1)).options[dhcp4::classless_routes],
            (Bytes{31, 10, 10, 0, 2, 10, 10, 0, 0, 30, 10, 10, 0, 4, 10, 10, 0, 0}));
}

TEST_F(Dhcp4, TheMostRoutesThatAVpcMayHaveFitOneReply) {
  dpu.configure([](config::Network& network) {
    network.vpcs[1].prefixes.clear();
    for (Uint128 n = 0; n < 128; ++n)
      network.vpcs[1].prefixes.emplace_back("10.99.0.0"_ip + n * 4, 30);
  });
  const Fate fate = send(Type::discover, eth1);
  EXPECT_LE(fate.only().payload.size(), 1500);
  EXPECT_EQ(reply_in(fate).options[dhcp4::classless_routes].size(), 128 * 9);
}

TEST_F(Dhcp4, ConfirmsItsOwnAddressAndRefusesAnother) {
  request.options[dhcp4::requested_address] = "10.10.0.1"_ip.bytes();
  EXPECT_EQ(reply_in(send(Type::request)).type, Type::ack);
  request.options[dhcp4::requested_address] = "10.10.0.3"_ip.bytes();
  const Fate refusal = send(Type::request);
  EXPECT_EQ(reply_in(refusal).type, Type::nak);
  EXPECT_EQ(refusal.only().ethernet.destination, broadcast_mac);
}

TEST_F(Dhcp4, RenewsAndRebinds) {
  request.header.client_address = "10.10.0.1"_ip4;
  for (const Ip4 to : {"10.10.0.0"_ip4, broadcast_ip4}) {
    const Fate fate = send(Type::request, eth0, to);
    EXPECT_EQ(reply_in(fate).type, Type::ack);
    EXPECT_EQ(fate.only().datagram().addressing.destination, "10.10.0.1"_ip);
  }
  request.header.client_address = "172.16.0.1"_ip4;
  EXPECT_EQ(reply_in(send(Type::request)).type, Type::nak) << "a lease from an earlier VPC";
}

TEST_F(Dhcp4, InformGetsSettingsAndNoLease) {
  request.header.client_address = "10.10.0.1"_ip4;
  const auto ack = reply_in(send(Type::inform));
  EXPECT_EQ(ack.header.your_address, Ip4{});
  EXPECT_FALSE(ack.options.contains(dhcp4::lease_time));
  EXPECT_TRUE(ack.options.contains(dhcp4::dns_servers));
}

TEST_F(Dhcp4, TheAddressOutlivesAReleaseOrADecline) {
  for (const Type type : {Type::release, Type::decline}) {
    EXPECT_THAT(send(type).sent, IsEmpty());
    EXPECT_EQ(reply_in(send(Type::discover)).header.your_address, "10.10.0.1"_ip4);
  }
}

TEST_F(Dhcp4, BroadcastsOnlyWhenAsked) {
  EXPECT_EQ(send(Type::discover).only().ethernet.destination, host_mac);
  request.header.flags = Be16(dhcp4::Header::wants_broadcast);
  EXPECT_EQ(send(Type::discover).only().ethernet.destination, broadcast_mac);
}

TEST_F(Dhcp4, IgnoresOtherClientsAndOtherServers) {
  request.options[dhcp4::server_id] = "10.10.0.2"_ip.bytes();
  EXPECT_EQ(send(Type::request).drop, Drop::not_for_gateway);
  request.header.client_mac = peer_mac;
  EXPECT_EQ(send(Type::discover).drop, Drop::wrong_source_mac);
}

struct Dhcp6 : testing::Test {
  using Type = dhcp6::Type;

  SimulatedDpu dpu;

  static dhcp6::Option holding(const Ip& address) {
    return {
        dhcp6::ia_na,
        Writer().u32(9).zeros(8).u16(dhcp6::ia_address).u16(24).put(address.v6()).zeros(8).take()};
  }

  static Bytes lease(const Ip& address, uint32_t seconds) {
    return Writer()
        .u16(dhcp6::ia_address)
        .u16(24)
        .put(address.v6())
        .u32(seconds)
        .u32(seconds)
        .take();
  }

  static Writer granted() {
    return Writer().u32(9).u32(1800).u32(2880).bytes(lease("fd00:10::1"_ip, 3600));
  }

  Fate send(Type type, std::vector<dhcp6::Option> options) {
    options.push_back({dhcp6::client_id, {0, 3, 0, 1, 2, 0, 0, 0, 1, 0}});
    return dpu.from_host(udp_packet({"fe80::9"_ip, "ff02::1:2"_ip, 1}, udp_port::dhcp6_client,
                                    udp_port::dhcp6_server,
                                    dhcp6::Message{type, 77, options}.encode()));
  }

  dhcp6::Message ask(Type type, const std::vector<dhcp6::Option>& options) {
    const Sent sent = send(type, options).only();
    EXPECT_TRUE(sent.datagram().is_intact());
    return dhcp6::Message::parse(sent.transport_body()).value();
  }

  dhcp6::Option server() {
    return {dhcp6::server_id, *ask(Type::solicit, {}).find(dhcp6::server_id)};
  }

  static uint16_t status_of(const dhcp6::Message& reply) {
    return Reader(*reply.find(dhcp6::status_code)).u16();
  }
};

TEST_F(Dhcp6, AdvertisesAndThenGrantsTheAddress) {
  const auto advertised = ask(Type::solicit, {holding("::"_ip)});
  EXPECT_EQ(advertised.type, Type::advertise);
  EXPECT_EQ(advertised.transaction, 77);

  const auto reply = ask(Type::request, {server(), holding("fd00:10::1"_ip)});
  EXPECT_EQ(reply.type, Type::reply);
  EXPECT_EQ(*reply.find(dhcp6::ia_na), granted().take());
  EXPECT_EQ(*reply.find(dhcp6::dns_servers), "fd00:10::53"_ip.bytes());
  EXPECT_EQ(*reply.find(dhcp6::domain_list), search_list);
}

TEST_F(Dhcp6, CommitsAtOnceWhenAsked) {
  const auto reply = ask(Type::solicit, {{dhcp6::rapid_commit}, holding("::"_ip)});
  EXPECT_EQ(reply.type, Type::reply);
  EXPECT_NE(reply.find(dhcp6::rapid_commit), nullptr);
}

TEST_F(Dhcp6, RenewingEndsALeaseFromAnEarlierVpc) {
  EXPECT_EQ(*ask(Type::renew, {server(), holding("fd00:10::1"_ip)}).find(dhcp6::ia_na),
            granted().take());
  EXPECT_EQ(*ask(Type::rebind, {holding("fd99::1"_ip)}).find(dhcp6::ia_na),
            granted().bytes(lease("fd99::1"_ip, 0)).take());
}

TEST_F(Dhcp6, ConfirmsOnlyItsOwnAddress) {
  EXPECT_EQ(status_of(ask(Type::confirm, {holding("fd00:10::1"_ip)})), dhcp6::success);
  EXPECT_EQ(status_of(ask(Type::confirm, {holding("fd99::1"_ip)})), dhcp6::not_on_link);
  EXPECT_THAT(send(Type::confirm, {}).sent, IsEmpty());
}

TEST_F(Dhcp6, AcknowledgesAReleaseOrADecline) {
  for (const Type type : {Type::release, Type::decline})
    EXPECT_EQ(status_of(ask(type, {server(), holding("fd00:10::1"_ip)})), dhcp6::success);
}

TEST_F(Dhcp6, InformationComesWithNoLease) {
  const auto reply = ask(Type::information_request, {});
  EXPECT_NE(reply.find(dhcp6::dns_servers), nullptr);
  EXPECT_EQ(reply.find(dhcp6::ia_na), nullptr);
}

TEST_F(Dhcp6, SaysSoWhenItHasNothingToGive) {
  const auto refusal = [](dhcp6::Status why) {
    return Writer().u32(9).zeros(8).u16(dhcp6::status_code).u16(2).u16(why).take();
  };
  EXPECT_EQ(
      *ask(Type::solicit, {{dhcp6::ia_pd, Writer().u32(9).zeros(8).take()}}).find(dhcp6::ia_pd),
      refusal(dhcp6::no_prefixes));
  dpu.configure(
      [](config::Network& network) { network.vpcs[0].interfaces[0].addresses.pop_back(); });
  EXPECT_EQ(*ask(Type::solicit, {holding("::"_ip)}).find(dhcp6::ia_na),
            refusal(dhcp6::no_addresses));
}

TEST_F(Dhcp6, IgnoresWhatIsForAnotherServer) {
  EXPECT_EQ(send(Type::request, {{dhcp6::server_id, {1, 2}}}).drop, Drop::not_for_gateway);
  EXPECT_EQ(send(Type::request, {}).drop, Drop::not_for_gateway);
}

}  // namespace
}  // namespace nimbus::dataplane
