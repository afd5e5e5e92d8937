// The parsers on other implementations' packets: the captures from tcpdump's test suite, where they
// are found in ../shared/samples/packets. The expected values are tshark's.
#include "base/files.h"
#include "dataplane/gateway/dhcp4.h"
#include "dataplane/gateway/dhcp6.h"
#include "evpn/session.h"
#include "simulated_dpu.h"

namespace nimbus::dataplane {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Samples : testing::Test {
  const std::string directory = NIMBUS_SOURCE_DIR "/../shared/samples/packets/";
  SimulatedDpu dpu;

  void SetUp() override {
    if (!file_exists(directory)) GTEST_SKIP() << "the sample captures are not in " << directory;
  }

  std::vector<Bytes> frames(const std::string& name) const {
    const std::string file = read_file(directory + name);
    const Bytes bytes(file.begin(), file.end());
    Reader in(bytes);
    in.take(24);
    std::vector<Bytes> all;
    while (!in.done()) {
      const auto header =
          std::bit_cast<std::array<uint32_t, 4>>(in.read<std::array<uint8_t, 16>>());
      all.push_back(copy_of(in.take(header[2])));
    }
    return all;
  }

  static ByteView transport_of(const Bytes& frame) {
    const bool tagged = Reader(frame).read<EthernetHeader>().type == ether_type::vlan;
    return Datagram::parse(ByteView(frame).subspan(tagged ? 18 : 14)).value().payload;
  }

  Bytes bgp_message(const std::string& name) const {
    const Bytes frame = frames(name).at(0);
    const ByteView segment = transport_of(frame);
    return copy_of(segment.subspan(size_t{segment[12]} / 16 * 4));
  }

  void expect_host(Mac mac) {
    dpu.configure([&](config::Network& network) { network.vpcs[0].interfaces[0].mac = mac; });
  }
};

TEST_F(Samples, Dhcp4) {
  const auto capture = frames("dhcp-rfc3004.pcap");
  std::vector<dhcp4::Message> messages;
  for (const Bytes& frame : capture) {
    messages.push_back(dhcp4::Message::parse(transport_of(frame).subspan(8)).value());
    EXPECT_EQ(messages.back().header.transaction.value(), 0x06e32864);
    EXPECT_EQ(messages.back().header.client_mac, "00:0c:29:1f:74:06"_mac);
  }
  ASSERT_EQ(messages.size(), 4);
  EXPECT_EQ(messages[0].type, dhcp4::Type::discover);
  EXPECT_EQ(messages[1].header.your_address, "192.168.1.4"_ip4);
  EXPECT_EQ(messages[2].address_in(dhcp4::server_id), "192.168.1.1"_ip4);
  EXPECT_EQ(messages[3].type, dhcp4::Type::ack);

  expect_host("00:0c:29:1f:74:06"_mac);
  const Sent offer = dpu.receive(eth0, capture[0]).only();
  EXPECT_EQ(dhcp4::Message::parse(offer.transport_body())->header.your_address, "10.10.0.1"_ip4);
}

TEST_F(Samples, Dhcp6) {
  const auto capture = frames("dhcpv6-ia-na.pcap");
  const auto message = [&](size_t n) {
    return dhcp6::Message::parse(transport_of(capture.at(n)).subspan(8)).value();
  };
  EXPECT_EQ(message(0).type, dhcp6::Type::solicit);
  EXPECT_EQ(message(0).transaction, 0x90b45c);
  EXPECT_EQ(message(3).type, dhcp6::Type::reply);
  for (size_t n = 1; n < 4; ++n) {
    const dhcp6::Association association = message(n).associations().value().at(0);
    EXPECT_EQ(association.id, 0x02030405);
    EXPECT_THAT(association.addresses, ElementsAre("2a00:1:1:200:38e6:b22e:c440:acdf"_ip));
  }

  expect_host("00:01:02:03:04:05"_mac);
  const Sent advertised = dpu.receive(eth0, capture[0]).only();
  EXPECT_THAT(dhcp6::Message::parse(advertised.transport_body())->associations()->at(0).addresses,
              ElementsAre("fd00:10::1"_ip));
}

TEST_F(Samples, Vxlan) {
  dpu.configure([](config::Network& network) {
    network.vtep = "192.168.202.1"_ip4;
    network.router_mac = "00:30:88:01:00:02"_mac;
    network.vpcs[0].vni = Vni{100};
    network.vpcs[0].members = {{"192.168.203.1"_ip4, {"192.168.203.3/32"_net}}};
    network.vpcs[0].interfaces[0].routed = {"192.168.203.5/32"_net};
  });
  const auto capture = frames("vxlan.pcap");
  const Sent echo = dpu.receive(p0, capture.at(0)).only();
  EXPECT_EQ(echo.port, eth0);
  EXPECT_EQ(echo.datagram().addressing.source, "192.168.203.3"_ip);
  EXPECT_TRUE(echo.datagram().is_intact());
  EXPECT_EQ(dpu.receive(p0, capture.at(1)).drop, Drop::not_for_vtep);
  EXPECT_EQ(dpu.receive(p0, capture.at(2)).drop, Drop::unknown_ether_type) << "ARP is not routed";
}

TEST_F(Samples, BgpOpenAndAType2Route) {
  const Bytes open = bgp_message("bgp-evpn.pcap");
  const evpn::Open parsed = evpn::parse_open(ByteView(open).subspan(19)).value();
  EXPECT_EQ(parsed.asn, 65000);
  EXPECT_EQ(parsed.hold_seconds, 90);
  EXPECT_EQ(parsed.router_id, "2.2.2.2"_ip4);

  evpn::Rib rib;
  evpn::Counters counters;
  evpn::Session session(65000, own_vtep, rib, counters, {});
  for (const Bytes& message :
       {open, evpn::encode(evpn::MessageType::keepalive), bgp_message("bgp-encap.pcap")})
    session.receive(message, {});
  EXPECT_TRUE(session.established());
  EXPECT_EQ(counters.other_routes, 1);
  EXPECT_EQ(counters.malformed_messages, 0);
  EXPECT_THAT(rib.entries(), IsEmpty());
}

}  // namespace
}  // namespace nimbus::dataplane
