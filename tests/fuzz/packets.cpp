// Frames from hosts and from the fabric, through the real pipeline and gateway. Each message of an
// input is a byte that says where and how it arrives, and then the frame.
#include "packets.h"

#include "net/dns.h"

namespace nimbus::fuzz {
namespace {

using namespace dataplane;

constexpr uint8_t port_mask = 0x07;
constexpr uint8_t keeps_checksums = 0x08;
constexpr uint8_t keeps_lengths = 0x10;
constexpr uint8_t comes_late = 0x20;
constexpr uint8_t is_from_boot_server = 0x40;

Bytes arrival(PortId port, ByteView frame) { return Writer().u8(index(port)).bytes(frame).take(); }

Bytes from_host_at(PortId port, ByteView packet, uint16_t vlan = 0) {
  const Bytes frame = ip_frame(config::gateway_mac, host_mac, packet);
  return arrival(port, vlan == 0 ? frame : tagged(frame, vlan));
}

struct Path {
  PortId port;
  Ip near;
  Ip far;
  Vni vni;
  Ip4 vtep = peer_vtep;
  Ip seen = near;  // What `far` sees of `near`.
  uint16_t vlan = 0;
};

void add_conversations(std::vector<Bytes>& seeds, const Path& path) {
  const IpAndPort near{path.near, 1024};
  const IpAndPort far{path.far, 80};
  const IpAndPort seen{path.seen, 1024};
  const auto out = [&](ByteView packet) { return from_host_at(path.port, packet, path.vlan); };
  const auto in = [&](ByteView packet) {
    return arrival(p0, in_tunnel(packet, path.vni, path.vtep));
  };
  const Bytes question = udp_between(near, far, 40);
  const Bytes answer = udp_between(far, seen, 40);
  const IcmpHeader unreachable{near.address.is_v4() ? uint8_t{3} : uint8_t{1}, 3};
  // It takes the other NAT port, so that the replies find a flow whichever port theirs was given.
  const Bytes rival = out(udp_between({path.near, 1025}, far));
  const auto pieces = [](ByteView packet, size_t piece) { return in_fragments(packet, 24)[piece]; };
  for (const std::vector<Bytes>& conversation : std::vector<std::vector<Bytes>>{
           {out(question), rival, in(answer),
            out(error_about(udp_between(far, near), path.near, unreachable)),
            in(error_about(udp_between(seen, far), path.far, unreachable))},
           {out(tcp_between({path.near, 1025}, far, {syn, 100})),
            out(tcp_between(near, far, {syn, 100, 0, 0, 1000, 7})),
            in(tcp_between(far, seen, {syn | ack, 500, 101, 0, 1000, 7})),
            out(tcp_between(near, far, {fin | ack, 101, 501, 4})),
            in(tcp_between(far, seen, {rst, 501}))},
           {out(pieces(question, 1)), out(pieces(question, 0)), rival, in(pieces(answer, 1)),
            in(pieces(answer, 0))},
           {out(echo(path.near, path.far, 1024)), in(echo(path.far, path.seen, 1024, true)),
            out(udp_between(near, far, 8, 1)), in(udp_between(far, seen, 8, 1))},
           {in(tcp_between(far, seen, {syn})), in(tcp_between(far, seen, {})),
            in(pieces(answer, 1)), in(pieces(answer, 0))},
           {out(udp_between(near, far, 1300))}})
    seeds.push_back(joined(conversation));
}

void add_link_traffic(std::vector<Bytes>& seeds) {
  const ArpMessage arp{.operation = ArpMessage::request,
                       .sender_mac = host_mac,
                       .sender_ip = "10.30.0.9"_ip4,
                       .target_ip = "10.30.0.1"_ip4};
  seeds.push_back(joined(
      {arrival(p0, in_tunnel(udp("10.10.0.3"_ip, "10.30.0.9"_ip))),
       arrival(eth0, ethernet_frame({broadcast_mac, host_mac, ether_type::arp}, bytes_of(arp)))}));
  const Bytes target = Writer().bytes("fd00:30::1"_ip.bytes()).u8(1).u8(1).put(host_mac).take();
  for (const uint8_t type : Bytes{133, 135, 136})
    seeds.push_back(from_host_at(
        eth0, icmp_packet({"fd00:30::9"_ip, "fe80::1"_ip, 255}, {.type = type}, target)));
  seeds.push_back(from_host_at(eth0, echo_request("10.10.0.1"_ip, "10.10.0.0"_ip)));
  seeds.push_back(from_host_at(eth0, udp("10.10.0.1"_ip, "203.0.113.1"_ip)));
  seeds.push_back(from_host_at(eth1, udp("10.10.0.1"_ip, "203.0.113.1"_ip)));
  seeds.push_back(from_host_at(
      eth0, ip_packet({"fd00:10::1"_ip, "fd00:10::3"_ip}, Protocol::hop_by_hop,
                      Writer().put(Protocol::routing).zeros(7).put(Protocol::udp).zeros(15))));

  for (const char* name : {"tape.archive.internal", "1.0.80.10.in-addr.arpa"}) {
    Writer query;
    query.u32(0x100).u16(1).zeros(6).bytes(dns::encode_name(name)).u16(255).u16(1);
    seeds.push_back(from_host_at(
        eth0, udp_packet({"10.10.0.1"_ip, "10.10.0.53"_ip}, Be16(9), dns::port, query)));
  }
  seeds.push_back(
      from_host_at(eth0, tcp_between({"10.10.0.1"_ip, 9}, {"10.10.0.0"_ip, 179}, {syn})));

  const IpAndPort server{config::boot::server, 80};
  const IpAndPort client{config::boot::Client{eth0, Family::v4}.address(), 9};
  seeds.push_back(joined({from_host_at(eth0, tcp_between({"10.10.0.1"_ip, 9}, server, {syn})),
                          Writer()
                              .u8(is_from_boot_server)
                              .bytes(ip_frame({}, {}, tcp_between(server, client, {})))
                              .take()}));
}

}  // namespace

void play_frames(WatchedDpu& watched, const std::vector<Bytes>& messages) {
  for (const Bytes& message : messages) {
    const uint8_t how = message.front();
    Bytes frame(message.begin() + 1, message.end());
    if ((how & keeps_checksums) == 0) mend(frame, (how & keeps_lengths) == 0);
    if ((how & comes_late) != 0) watched.dpu.advance(5s);
    if ((how & is_from_boot_server) != 0 && frame.size() > sizeof(EthernetHeader))
      watched.dpu.from_boot_server(ByteView(frame).subspan(sizeof(EthernetHeader)));
    else
      watched.receive(PortId((how & port_mask) % watched.platform().ports.size()), frame);
  }
}

std::vector<Bytes> packet_seeds() {
  const Ip own4 = "10.10.0.1"_ip;
  const Ip own6 = "fd00:10::1"_ip;
  std::vector<Bytes> seeds;
  for (const Path& path :
       {Path{eth0, own4, "10.10.0.3"_ip, blue}, Path{eth0, own6, "fd00:10::3"_ip, blue},
        Path{eth2, own4, "10.10.0.3"_ip, green},
        Path{eth0, own4, far4, internet_vni, border_vtep, nat_address},
        Path{eth1, own4, far4, internet_vni, border_vtep, public_address},
        Path{eth0, "203.0.113.9"_ip, far4, internet_vni, border_vtep},
        Path{eth0, "10.20.9.9"_ip, "10.10.0.3"_ip, blue},
        Path{eth0, own6, far6, internet_vni, border_vtep},
        Path{eth0, own4, "10.10.0.3"_ip, yellow, peer_vtep, own4, 102},
        Path{eth0, own4, "10.80.0.1"_ip, blue, archive_vtep},
        Path{eth0, own4, "10.70.0.3"_ip, blue, "192.0.2.7"_ip4},
        Path{eth0, own6, "fd00:70::1"_ip, blue},
        Path{eth1, "10.70.0.1"_ip, own4, storage, peer_vtep, "10.70.0.1"_ip, 101},
        Path{eth1, "10.70.0.1"_ip, "10.80.0.1"_ip, storage, archive_vtep, "10.70.0.1"_ip, 101}})
    add_conversations(seeds, path);
  add_link_traffic(seeds);
  return seeds;
}

Target packets_target() {
  const auto run = [](ByteView input) {
    static WatchedDpu watched(WatchedDpu::Keys::none);
    play_frames(watched, messages_in(input));
    watched.reset();
  };
  return {{run, packet_seeds}};
}

}  // namespace nimbus::fuzz
