// Network boot: what DHCP names, the way to the boot server, and TFTP.
#include "boot/tftp.h"
#include "dataplane/gateway/dhcp4.h"
#include "dataplane/gateway/dhcp6.h"
#include "simulated_dpu.h"

namespace nimbus::dataplane {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Bytes bytes_in(std::string_view text) { return {text.begin(), text.end()}; }

struct Boot : testing::Test {
  SimulatedDpu dpu;
  const Ip server = config::boot::server;

  Boot() { set_booting(true); }

  void set_booting(bool boots) {
    dpu.configure([&](config::Network& network) {
      for (config::Vpc& vpc : network.vpcs) vpc.interfaces[0].boots = boots;
    });
  }

  dhcp4::Message offer(std::map<uint8_t, Bytes> options) {
    const dhcp4::Message discover{
        {.client_mac = host_mac}, dhcp4::Type::discover, std::move(options)};
    const Fate fate = dpu.from_host(udp_packet({Ip4(), broadcast_ip4}, udp_port::dhcp_client,
                                               udp_port::dhcp_server, discover.encode()));
    return dhcp4::Message::parse(fate.only().transport_body()).value();
  }

  std::string file_v4(std::map<uint8_t, Bytes> options) {
    const auto name = offer(std::move(options)).header.boot_file;
    return {name.begin(), std::ranges::find(name, 0)};
  }

  std::string file_v6(std::vector<dhcp6::Option> options) {
    options.push_back({dhcp6::client_id, {0, 3, 0, 1, 2, 0, 0, 0, 1, 0}});
    const Fate fate = dpu.from_host(udp_packet(
        {"fe80::9"_ip, "ff02::1:2"_ip, 1}, udp_port::dhcp6_client, udp_port::dhcp6_server,
        dhcp6::Message{dhcp6::Type::solicit, 1, std::move(options)}.encode()));
    const auto reply = dhcp6::Message::parse(fate.only().transport_body()).value();
    const Bytes* url = reply.find(dhcp6::boot_file_url);
    return url != nullptr ? std::string(url->begin(), url->end()) : "";
  }

  static Bytes call(const Ip& from, const Ip& to, uint16_t port = 80) {
    return tcp_packet(
        {from, to},
        {.source_port = Be16(4000), .destination_port = Be16(port), .flags = TcpHeader::syn});
  }
};

TEST_F(Boot, FieldCaseB1EachArchitectureGetsItsOwnLoader) {
  for (const auto& [type, loader] :
       {std::pair(7U, "bootx64.efi"), {9, "bootx64.efi"}, {11, "bootaa64.efi"}}) {
    const Bytes architecture = Writer().u16(type).take();
    EXPECT_EQ(file_v4({{dhcp4::architecture, architecture}}), loader);
    EXPECT_EQ(file_v6({{dhcp6::architecture, architecture}}),
              fmt::format("tftp://[fe80::1]/{}", loader));
  }
  EXPECT_EQ(file_v4({}), "undionly.kpxe");
  EXPECT_EQ(offer({}).header.next_server, config::boot::server);
  EXPECT_EQ(file_v6({}), "tftp://[fe80::1]/bootx64.efi");

  EXPECT_EQ(file_v4({{dhcp4::architecture, {0, 0}}}), "undionly.kpxe");
  EXPECT_EQ(file_v6({{dhcp6::architecture, {0, 0}}}), "");
  EXPECT_EQ(file_v6({{dhcp6::architecture, {0, 0, 0, 11}}}), "tftp://[fe80::1]/bootaa64.efi");
  EXPECT_EQ(file_v4({{dhcp4::architecture, {0, 27}}}), "");
}

TEST_F(Boot, UefiHttpGetsAUrlAndIpxeGetsTheScript) {
  EXPECT_EQ(file_v4({{dhcp4::architecture, {0, 19}}}), "http://169.254.69.80/bootaa64.efi");
  EXPECT_EQ(offer({{dhcp4::architecture, {0, 16}}}).options[dhcp4::vendor_class],
            bytes_in("HTTPClient"));
  EXPECT_EQ(file_v6({{dhcp6::architecture, {0, 16}}}), "http://[fe80::1]/bootx64.efi");
  EXPECT_EQ(file_v4({{dhcp4::user_class, bytes_in("iPXE")}}), "http://169.254.69.80/boot.ipxe");
  EXPECT_EQ(file_v6({{dhcp6::user_class, {0, 4, 'i', 'P', 'X', 'E'}}}),
            "http://[fe80::1]/boot6.ipxe");
}

TEST_F(Boot, AClientWithAnIpv6LeaseIsSentToAServerThatGrubCanRouteToAndRead) {
  EXPECT_EQ(file_v6({{dhcp6::ia_na, Bytes(12)}}), "tftp://[fd00:10::0]/bootx64.efi");
  EXPECT_EQ(dpu.from_host(call("fd00:10::1"_ip, "fd00:10::"_ip)).for_boot_server.size(), 1);
}

TEST_F(Boot, ThePortDecidesWhoAHostIs) {
  std::set<Ip> clients;
  for (const auto& [port, from, to] : {std::tuple(eth0, "10.10.0.1"_ip, server),
                                       {eth1, "10.10.0.1"_ip, server},
                                       {eth0, "fe80::9"_ip, "fe80::1"_ip},
                                       {eth1, "fd00:10::1"_ip, Ip(config::boot::server_v6)}}) {
    const Bytes relayed = dpu.from_host(call(from, to), port).for_boot_server.at(0);
    const Datagram seen = Datagram::parse(relayed).value();
    EXPECT_TRUE(seen.is_intact());
    clients.insert(seen.addressing.source);

    const Sent reply = dpu.from_boot_server(call(server, seen.addressing.source)).only();
    EXPECT_EQ(reply.port, port);
    EXPECT_EQ(reply.datagram().addressing.source, to);
    EXPECT_EQ(reply.datagram().addressing.destination, from);
    EXPECT_TRUE(reply.datagram().is_intact());
  }
  EXPECT_EQ(clients.size(), 4);
}

TEST_F(Boot, NothingElseReachesTheServer) {
  dpu.configure([](config::Network& network) {
    network.vpcs[0].interfaces[0].routed = {"10.99.0.0/24"_net};
  });
  EXPECT_EQ(dpu.from_host(call("10.10.0.1"_ip, server, 22)).drop, Drop::not_for_gateway);
  EXPECT_EQ(dpu.from_host(call("10.99.0.5"_ip, server)).drop, Drop::wrong_source_address);
  EXPECT_EQ(dpu.from_fabric(call("10.10.0.3"_ip, server)).drop, Drop::not_for_gateway);
  EXPECT_THAT(dpu.from_boot_server(call(server, "10.10.0.3"_ip)).sent, IsEmpty());
  EXPECT_THAT(dpu.from_boot_server(call(server, "169.254.4.32"_ip)).sent, IsEmpty());

  set_booting(false);
  EXPECT_EQ(file_v4({}), "");
  EXPECT_EQ(dpu.from_host(call("10.10.0.1"_ip, server)).drop, Drop::martian_destination);
  EXPECT_EQ(dpu.from_host(call("fe80::9"_ip, "fe80::1"_ip)).drop, Drop::not_for_gateway);
  EXPECT_THAT(dpu.from_boot_server(call(server, "169.254.4.3"_ip)).sent, IsEmpty());
}

struct Tftp : testing::Test {
  static Bytes read(size_t offset, size_t count) {
    return bytes_in(std::string_view("0123456789abcdef").substr(offset, count));
  }
  boot::Tftp tftp{[](const Ip&, const std::string& name) {
    return name == "f" ? std::optional(boot::Tftp::File{16, read}) : std::nullopt;
  }};
  const IpAndPort client{"169.254.4.3"_ip, 4000};

  Bytes ask(std::string words) {
    std::ranges::replace(words, ' ', '\0');
    return tftp.answer(client, Writer().u16(1).bytes(bytes_in(words)).u8(0), {});
  }
  Bytes acknowledge(unsigned block) { return tftp.answer(client, Writer().u16(4).u16(block), {}); }
  static Bytes block(unsigned number, std::string_view data) {
    return Writer().u16(3).u16(number).bytes(bytes_in(data)).take();
  }
};

TEST_F(Tftp, AgreesOnOptionsAndEndsWithAShortBlock) {
  using namespace std::string_literals;
  EXPECT_EQ(ask("f OCTET tsize 0 BLKSIZE 8 windowsize 4"),
            bytes_in("\0\6blksize\0"s + "8\0tsize\0"s + "16\0"s));
  EXPECT_EQ(acknowledge(0), block(1, "01234567"));
  EXPECT_THAT(acknowledge(0), IsEmpty());
  EXPECT_EQ(acknowledge(1), block(2, "89abcdef"));
  EXPECT_EQ(acknowledge(2), block(3, ""));
  EXPECT_THAT(acknowledge(3), IsEmpty());
  EXPECT_THAT(tftp.overdue(Instant() + 1h), IsEmpty());
}

TEST_F(Tftp, RepeatsALostBlockAndThenGivesUp) {
  const Bytes first = ask("f octet");
  EXPECT_EQ(first, block(1, "0123456789abcdef"));
  for (int second = 1; second <= 5; ++second)
    EXPECT_THAT(tftp.overdue(Instant() + second * 1s), ElementsAre(testing::Pair(client, first)));
  EXPECT_THAT(tftp.overdue(Instant() + 6s), IsEmpty());
}

TEST_F(Tftp, RefusesWhatItDoesNotServe) {
  for (const Bytes& reply :
       {ask("g octet"), ask("f netascii"), ask("f"), tftp.answer(client, Writer().u16(2), {})})
    EXPECT_EQ(Reader(reply).u16(), 5);
  EXPECT_THAT(tftp.answer(client, {}, {}), IsEmpty());
}

}  // namespace
}  // namespace nimbus::dataplane
