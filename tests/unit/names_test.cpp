#include "net/dns.h"
#include "simulated_dpu.h"

namespace nimbus::dataplane {
namespace {

using dns::Type;

const Ip own = "10.10.0.1"_ip;
const Ip resolver = "10.10.0.3"_ip;

struct Naming : testing::Test {
  SimulatedDpu dpu;

  Naming() {
    dpu.configure([](config::Network& network) {
      config::Vpc& vpc = network.vpcs[0];
      vpc.dns.servers = {resolver, "fd00:10::3"_ip};
      vpc.domains = {"blue.internal", "blue.acme.internal"};
      vpc.members[0].name = "web";
      vpc.members[0].addresses = {resolver, "fd00:10::3"_ip};
      const auto member = [](const char* name, const Ip& address) {
        return config::Member{"192.0.2.5"_ip4, {Prefix::host(address)}, {}, name, {address}};
      };
      vpc.peers = {{.name = "storage",
                    .vni = Vni{7},
                    .imports = {"10.70.0.0/24"_net},
                    .exports = {"10.10.0.0/24"_net},
                    .domain = "storage.globex.internal",
                    .members = {member("nfs", "10.70.0.1"_ip), member("hidden", "10.71.0.1"_ip)}}};
      network.vpcs[1].dns = vpc.dns;
      network.vpcs[1].domains = {"red.internal"};
      network.vpcs[1].routes = {{"10.10.0.2/31"_net, peer_vtep, peer_mac}};
    });
  }

  Sent ask(const std::string& name, Type type, const Ip& server = resolver, PortId port = eth0) {
    Writer query;
    query.u16(0x1234).u16(0x0100).u16(1).zeros(6).bytes(dns::encode_name(name));
    query.u16(static_cast<uint16_t>(type)).u16(1);
    const Ip from = server.is_v4() ? own : "fd00:10::1"_ip;
    return dpu.from_host(udp_packet({from, server}, Be16(5000), dns::port, query), port).only();
  }

  static bool answers_with(const Sent& reply, ByteView data) {
    const ByteView body = reply.transport_body();
    return !reply.tunnel && body[3] % 16 == 0 && body[7] == 1 &&
           std::ranges::equal(body.last(data.size()), data);
  }
};

TEST_F(Naming, AMembersNameAndAddressAreAnsweredAsIfByTheResolver) {
  const Sent reply = ask("WEB.Blue.internal", Type::a);
  EXPECT_TRUE(answers_with(reply, resolver.bytes()));
  EXPECT_EQ(reply.datagram().addressing.source, resolver);
  EXPECT_TRUE(answers_with(ask("web.blue.acme.internal", Type::aaaa, "fd00:10::3"_ip),
                           "fd00:10::3"_ip.bytes()));
  EXPECT_TRUE(answers_with(ask("3.0.10.10.in-addr.arpa", Type::ptr),
                           dns::encode_name("web.blue.internal")));
}

TEST_F(Naming, APeersMembersAreKnownAsFarAsTheyAreExported) {
  EXPECT_TRUE(answers_with(ask("nfs.storage.globex.internal", Type::a), "10.70.0.1"_ip.bytes()));
  EXPECT_TRUE(answers_with(ask("1.0.70.10.in-addr.arpa", Type::ptr),
                           dns::encode_name("nfs.storage.globex.internal")));
  for (const char* name :
       {"hidden.storage.globex.internal", "1.0.71.10.in-addr.arpa", "nfs.storage.internal"})
    EXPECT_TRUE(ask(name, Type::any).tunnel) << name;
}

TEST_F(Naming, OtherNamesGoToTheResolverAsDoThoseOfAnotherVpc) {
  EXPECT_TRUE(ask("example.com", Type::a).tunnel);
  EXPECT_TRUE(ask("xweb.blue.internal", Type::a).tunnel);
  EXPECT_TRUE(ask("web.blue.internal", Type::a, resolver, eth1).tunnel);
}

TEST_F(Naming, TheGatewayKnowsTheSameNamesAndNoOthers) {
  const Ip gateway = "10.10.0.0"_ip;
  const auto code_of = [](const Sent& reply) { return dns::Code(reply.transport_body()[3] % 16); };
  EXPECT_TRUE(answers_with(ask("web.blue.internal", Type::a, gateway), resolver.bytes()));
  EXPECT_EQ(code_of(ask("web.blue.internal", Type::a, gateway, eth1)), dns::Code::no_such_name);
  EXPECT_EQ(code_of(ask("example.com", Type::a, gateway)), dns::Code::refused);
}

TEST_F(Naming, ANameWithNoAddressOfThatFamilyStillExists) {
  const Sent reply = ask("nfs.storage.globex.internal", Type::aaaa);
  ASSERT_FALSE(reply.tunnel);
  EXPECT_EQ(reply.transport_body()[3] % 16, 0);
  EXPECT_EQ(reply.transport_body()[7], 0);
}

}  // namespace
}  // namespace nimbus::dataplane
