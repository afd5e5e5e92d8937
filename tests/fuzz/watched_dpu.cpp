#include "watched_dpu.h"

#include "net/checksum.h"

namespace nimbus::fuzz {
namespace {

using dataplane::Attachment;
using dataplane::Sent;

config::File config_in(const TemporaryDirectory& directory, WatchedDpu::Keys keys) {
  config::File file = fuzzed_config();
  file.platform.state_directory = directory.path();
  file.platform.flow_file = directory / "flows";
  config::Vpc& encrypted = file.network->vpcs.back();
  if (keys == WatchedDpu::Keys::all)
    encrypted.members.front().public_keys = {dataplane::public_key_of({1})};
  else
    encrypted.encryption = {};
  return file;
}

Addressing addressing_of(const Sent& sent) {
  Reader in(sent.payload);
  if (sent.ethernet.type == ether_type::ipv4) {
    const auto header = in.read<Ip4Header>();
    return {header.source, header.destination};
  }
  const auto header = in.read<Ip6Header>();
  return {header.source, header.destination};
}

bool is_public_address_of(const Attachment& attachment, const Ip& address) {
  return any_contains(attachment.vpc->config.exposed(*attachment.interface), Prefix::host(address));
}

const Attachment* attachment_on(const dataplane::Tables& tables, PortId port, uint16_t vlan) {
  const auto found = std::ranges::find_if(tables.attachments, [&](const Attachment& one) {
    return one && one.wire == port && one.vlan == vlan;
  });
  return found != tables.attachments.end() ? &*found : nullptr;
}

uint16_t vlan_of(ByteView frame) {
  Reader in(frame);
  return in.read<EthernetHeader>().type == ether_type::vlan ? in.u16() % 4096 : 0;
}

bool is_agreed(const config::Peer* peer, const Ip& near, const Ip& far) {
  return peer != nullptr && any_contains(peer->exports, Prefix::host(near)) &&
         any_contains(peer->imports, Prefix::host(far));
}

void check_what_a_host_sent(const dataplane::Tables& tables, const Attachment& sender,
                            const Sent& sent) {
  const Attachment* receiver = attachment_on(tables, sent.port, sent.vlan);
  require(sent.tunnel || receiver != nullptr, "nothing is sent to a link that is in no VPC");
  if (receiver == &sender || sent.ethernet.type == ether_type::arp) return;
  const config::Vpc& vpc = sender.vpc->config;
  if (vpc.encryption.is_on())
    return require(sent.tunnel && sent.tunnel->udp.destination_port == udp_port::esp,
                   "nothing of an encrypted VPC is in clear");
  const auto [source, destination, ttl] = addressing_of(sent);
  const Vni entered = sent.tunnel ? sent.tunnel->vxlan.vni() : receiver->vpc->config.vni;
  if (entered == vpc.vni || is_agreed(vpc.peer(entered), source, destination)) {
    require(sender.interface->owns(source), "a host sends only from its own addresses");
    return require(!sender.interface->stateful || destination != "10.10.0.2"_ip,
                   "nothing goes out that the firewall denies");
  }
  require(!sent.tunnel || entered == internet_vni, "a host stays in its VPC and its peers");
  require(is_public_address_of(sender, source), "a host leaves its VPC by its public addresses");
}

void check_what_the_fabric_sent(const dataplane::Tables& tables, Vni vni, const Sent& sent) {
  const config::Vpc& vpc = tables.vpc(vni)->config;
  const auto [source, destination, ttl] = addressing_of(sent);
  if (sent.tunnel) {
    const Vni entered = sent.tunnel->vxlan.vni();
    return require(entered == vni || is_agreed(vpc.peer(entered), source, destination),
                   "a reply stays in its VPC and its peers");
  }
  const Attachment* receiver = attachment_on(tables, sent.port, sent.vlan);
  require(receiver != nullptr && (receiver->vpc->config.vni == vni ||
                                  (vni == internet_vni && receiver->interface->stateful)),
          "a tunnel leads only to its own VPC");
  for (const config::Peer& peer : vpc.peers)
    if (sent.ethernet.type != ether_type::arp && any_contains(peer.imports, Prefix::host(source)))
      require(is_agreed(&peer, destination, source), "a peer reaches only what is exported to it");
}

template <Wire Header>
Header* header_at(std::span<uint8_t> bytes, size_t offset) {
  return offset + sizeof(Header) <= bytes.size() ? reinterpret_cast<Header*>(&bytes[offset])
                                                 : nullptr;
}

void mend_frame(std::span<uint8_t> frame, bool lengths_too);

void mend_segment(std::span<uint8_t> packet, bool lengths_too) {
  const auto datagram = Datagram::parse(packet);
  if (!datagram || datagram->is_fragment || datagram->payload.size() < sizeof(UdpHeader)) return;
  const auto segment = packet.subspan(static_cast<size_t>(datagram->payload.data() - packet.data()),
                                      datagram->payload.size());
  size_t checksum_at = offsetof(IcmpHeader, checksum);
  if (datagram->protocol == Protocol::udp) {
    auto& udp = *header_at<UdpHeader>(segment, 0);
    if (lengths_too) udp.length = be16(segment.size());
    if (const size_t inner = sizeof udp + sizeof(VxlanHeader);
        udp.destination_port == udp_port::vxlan && inner < segment.size())
      mend_frame(segment.subspan(inner), lengths_too);
    checksum_at = offsetof(UdpHeader, checksum);
  } else if (!datagram->is_icmp()) {
    checksum_at = offsetof(TcpHeader, checksum);
  }
  Be16* checksum = header_at<Be16>(segment, checksum_at);
  if (checksum == nullptr) return;
  *checksum = Be16();
  Checksum sum;
  if (datagram->protocol != Protocol::icmp)
    sum.add_pseudo_header(datagram->addressing.source, datagram->addressing.destination,
                          datagram->protocol, segment.size());
  *checksum = sum.add(segment).value();
}

void mend_frame(std::span<uint8_t> frame, bool lengths_too) {
  auto* v4 = header_at<Ip4Header>(frame, sizeof(EthernetHeader));
  if (v4 == nullptr) return;
  const auto packet = frame.subspan(sizeof(EthernetHeader));
  if (v4->version() == 4 && v4->length() <= packet.size()) {
    if (lengths_too) v4->total_length = be16(packet.size());
    set_checksum(*v4);
  } else if (auto* v6 = header_at<Ip6Header>(packet, 0); v6 != nullptr && lengths_too) {
    v6->payload_length = be16(packet.size() - sizeof *v6);
  }
  mend_segment(packet, lengths_too);
}

}  // namespace

const config::File& fuzzed_config() {
  static const config::File file =
      config::parse_file("dpu.yaml", source_file("tests/fuzz/seeds/dpu.yaml"));
  return file;
}

WatchedDpu::WatchedDpu(Keys keys) : dpu(config_in(directory_, keys)) {
  for (const Vni vni : {dataplane::blue, dataplane::red, green, yellow})
    for (const Prefix& prefix : {"10.10.0.2/31"_net, "fd00:10::2/127"_net}) {
      evpn::Route route = dataplane::route_to(prefix, dataplane::peer_vtep, vni);
      route.key.ethernet_tag = number(vni);
      dpu.learn(route);
    }
  dpu.learn(dataplane::route_to("10.80.0.0/31"_net, archive_vtep, archive));
  for (const Prefix& shared : {"10.20.9.9/32"_net, "203.0.113.9/32"_net}) {
    evpn::Route route = dataplane::route_to(shared);
    route.path.targets.push_back(evpn::route_target(65000, evpn::active_mark));
    dpu.learn(route);
  }
  reset();
}

Fate WatchedDpu::receive(PortId port, ByteView frame) {
  Fate fate = dpu.receive(port, frame);
  const dataplane::Tables& tables = *dpu.router.tables();
  const auto outer = Datagram::parse(frame.subspan(std::min(frame.size(), sizeof(EthernetHeader))));
  Reader tunnel(outer ? outer->payload : ByteView());
  const bool is_vxlan = tunnel.read<UdpHeader>().destination_port == udp_port::vxlan;
  const Vni vni = tunnel.read<VxlanHeader>().vni();
  for (const Sent& sent : fate.sent) {
    if (const Attachment* sender = attachment_on(tables, port, vlan_of(frame)))
      check_what_a_host_sent(tables, *sender, sent);
    else if (!platform().ports[index(port)].is_uplink())
      require(false, "a tag chooses only among the VPCs of its port");
    else if (is_vxlan)
      check_what_the_fabric_sent(tables, vni, sent);
  }
  return fate;
}

void WatchedDpu::reset() {
  // In steps, since a neighbour is asked several times before it is forgotten.
  for (int probe = 0; probe <= dataplane::Neighbours::max_probes; ++probe) dpu.advance(48h);
  require(dpu.buffers_in_use() == 0, "every buffer is freed");
  for (unsigned worker = 0; worker < platform().workers; ++worker)
    dpu.on_worker()(worker, [](const dataplane::Context& context) {
      require(context.flows.table().is_empty(), "every flow expires");
    });
  dpu.now = Instant() + 1h;
  dpu.restart_workers();
}

void require_only_members_routes(dataplane::Router& router) {
  router.refresh();
  for (const auto& vpc : router.tables()->vpcs) {
    for (const auto& [prefix, hop] : vpc->book->listing()) {
      for (const dataplane::Tunnel& tunnel : hop.tunnels) {
        if (hop.shared && tunnel.vtep == router.network().vtep) continue;
        // Nothing is sent to one that is unconfirmed.
        const bool needs_claim = !hop.shared || tunnel.role != dataplane::Tunnel::Role::unconfirmed;
        const auto is_its_member = [&](const config::Member& member) {
          return member.vtep == tunnel.vtep &&
                 (!needs_claim || any_contains(member.prefixes, prefix));
        };
        const auto is_its_route = [&](const config::StaticRoute& route) {
          return route.vtep == tunnel.vtep && route.prefix.contains(prefix);
        };
        require(std::ranges::any_of(vpc->config.members, is_its_member) ||
                    std::ranges::any_of(vpc->config.routes, is_its_route),
                "only a member's routes are used");
      }
    }
  }
}

void mend(Bytes& frame, bool lengths_too) {
  const bool is_tagged = vlan_of(frame) != 0;
  mend_frame(std::span(frame).subspan(is_tagged ? sizeof(VlanTag) : 0), lengths_too);
}

}  // namespace nimbus::fuzz
