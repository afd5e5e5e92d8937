#include "simulated_dpu.h"

#include "base/files.h"
#include "dataplane/stages/offload.h"
#include "dataplane/stages/pipeline.h"
#include "dataplane/stages/vlan.h"

namespace nimbus::dataplane {
namespace {

const config::File& starting_config() {
  static const config::File file = config::parse_file("simulated", R"(
platform:
  flows: 65536
  uplinks: [{name: p0}, {name: p1}]
  hostPorts: [{name: eth0}, {name: eth1}, {name: eth2}]
network:
  vtep: 192.0.2.1
  evpn: {asn: 65001, routeTargetAsn: 65000}
  vpcs:
    - &blue
      name: blue
      vni: 100100
      dns: {servers: [10.10.0.53, "fd00:10::53"], searchDomains: [blue.example]}
      prefixes: [10.10.0.0/24, 10.20.0.0/16, 10.30.0.0/16, "fd00:10::/56", "fd00:30::/48"]
      members: [{vtep: 192.0.2.2, prefixes: [10.10.0.2/31, "fd00:10::2/127"]}]
      interfaces:
        - &interface
          port: eth0
          mac: 02:00:00:00:01:00
          addresses:
            - {address: 10.10.0.1, subnet: 10.10.0.0/31, gateway: 10.10.0.0}
            - {address: "fd00:10::1", subnet: "fd00:10::/127", gateway: "fd00:10::"}
          routed: [10.20.0.0/28]
          attached:
            - {subnet: 10.30.0.0/24, gateway: 10.30.0.1}
            - {subnet: "fd00:30::/64", gateway: "fd00:30::1"}
    - <<: *blue
      name: red
      vni: 100200
      interfaces: [{<<: *interface, port: eth1, primary: false, attached: []}]
)");
  return file;
}

evpn::Update parsed(const Bytes& message) {
  ByteView stream = message;
  return evpn::parse_update(evpn::take_message(stream).value().value().body).value();
}

}  // namespace

Bytes tunnelled(ByteView packet, Vni vni, Ip4 from, Ip4 to) {
  const Bytes inner = ip_frame(config::default_router_mac(to), peer_mac, packet);
  return ip_frame({}, {},
                  udp_packet({from, to}, Be16(50000), udp_port::vxlan,
                             Writer().put(VxlanHeader::of(vni)).bytes(inner)));
}

Sent take_apart(PortId port, ByteView frame) {
  Reader in(frame);
  Sent sent{.port = port, .frame = copy_of(frame)};
  if (port == p0 || port == p1) sent.tunnel = in.read<TunnelHeaders>();
  sent.ethernet = in.read<EthernetHeader>();
  if (sent.ethernet.type == ether_type::vlan) {
    sent.vlan = in.u16();
    sent.ethernet.type = in.read<Be16>();
  }
  sent.payload = copy_of(in.rest());
  return sent;
}

Sent Fate::only() const {
  if (sent.size() != 1)
    fail("{} frames were sent; the drop was: {}", sent.size(), drop ? name(*drop) : "none");
  return sent.front();
}

SimulatedDpu::SimulatedDpu(const config::File& file, HashSecret secret)
    : router(file.platform), keyring(file.platform), store_(file.platform, secret) {
  configure([&](config::Network& network) { network = file.network.value(); });
  restart_workers();
}

SimulatedDpu::SimulatedDpu() : SimulatedDpu(starting_config()) {
  learn(route_to("10.10.0.2/31"_net));
  learn(route_to("fd00:10::2/127"_net));
  advance(0s);
}

void SimulatedDpu::configure(const std::function<void(config::Network&)>& change) {
  config::Network network = router.network();
  change(network);
  router.set_network(network);
  follow_keys();
  UnderlayRoutes underlay;
  for (uint8_t last = 1; last != 0; ++last)
    underlay[{{192, 0, 2, last}}] = {{p0, "02:00:00:00:a0:00"_mac, "02:00:00:00:b0:00"_mac},
                                     {p1, "02:00:00:00:a1:00"_mac, "02:00:00:00:b1:00"_mac}};
  router.set_underlay(underlay);
}

void SimulatedDpu::learn(const evpn::Route& route) {
  router.rib().apply(parsed(evpn::encode_announcement(route)), now);
}

void SimulatedDpu::withdraw(const evpn::Route& route) {
  router.rib().apply(parsed(evpn::encode_withdrawal(route.key)), now);
}

void SimulatedDpu::restart_workers() {
  workers_.clear();
  for (unsigned worker = 0; worker < router.platform().workers; ++worker)
    workers_.emplace_back(store_, router.platform(), worker);
}

void SimulatedDpu::restart() {
  keyring = Keyring(router.platform());
  epochs_ = {};
  follow_keys();
  restart_workers();
}

void SimulatedDpu::reboot() {
  remove_tree(router.platform().flow_file + ".esp");
  restart();
}

void SimulatedDpu::follow_keys() {
  keyring.follow(router.network(), now, WallTime(now.time_since_epoch()));
  router.set_keys(keyring.table());
}

const Tables& SimulatedDpu::tables() {
  if (keyring.is_due(now, WallTime(now.time_since_epoch()))) follow_keys();
  router.refresh();
  return *router.tables();
}

Context SimulatedDpu::round_of(unsigned worker) {
  const Tables& current = tables();
  WorkerState& state = workers_.at(worker);
  while (true) {
    const Context context = state.begin_round(current, now);
    review_rules(context);
    if (!state.is_behind()) return context;
  }
}

OnWorker SimulatedDpu::on_worker() {
  return [this](unsigned worker, const WorkerTask& task) { task(round_of(worker)); };
}

Fate SimulatedDpu::receive(PortId port, ByteView frame) {
  // Of exactly this size, so that ASan sees any read past the frame.
  const bool may_be_passed_on = std::ranges::any_of(router.network().vpcs, [](const auto& vpc) {
    return !vpc.interfaces.front().shared.empty();
  });
  const bool may_grow =
      !keyring.table()->outbound.empty() && (may_be_passed_on || (port != p0 && port != p1));
  Bytes& buffer = buffers_.emplace_front(headroom + frame.size() + (may_grow ? tailroom : 0));
  std::ranges::copy(frame, buffer.begin() + headroom);
  Packet packet{
      .data = buffer.data() + headroom, .size = frame.size(), .buffer = &buffer, .in_port = port};
  // No NIC spreads packets worse than this.
  const Context context = round_of(static_cast<unsigned>(arrivals_++ % workers_.size()));
  if (port == p0 || port == p1)
    dataplane::from_fabric(Batch({&packet, 1}), context);
  else
    dataplane::from_host(Batch({&packet, 1}), context, port);

  Fate fate;
  finish(packet, fate);
  collect(fate);
  return fate;
}

void SimulatedDpu::finish(Packet packet, Fate& fate) {
  while (packet.verdict == for_worker) resume(packet, round_of(packet.worker));
  if (packet.verdict == waiting) return;
  if (packet.verdict.passed() && router.ports().is_vlan(packet.out_port))
    packet.verdict = add_tag(packet, *router.tables());
  if (packet.verdict.passed()) fate.sent.push_back(take_apart(packet.out_port, packet.frame()));
  if (packet.verdict.dropped()) {
    fate.drop = packet.verdict.reason();
    ++fate.drops;
  }
  if (packet.verdict == for_keyring) {
    if (const Verdict verdict = epochs_.receive(packet.frame(), keyring, now); verdict.dropped())
      fate.drop = verdict.reason();
  } else if (packet.verdict.needs_gateway()) {
    gateway_.handle(
        {packet.frame(), packet.in_port, packet.vpc->config.vni, packet.verdict, packet.mtu},
        *router.tables(), now);
  }
  buffers_.erase(
      std::ranges::find(buffers_, packet.buffer, [](Bytes& one) -> void* { return &one; }));
}

Fate SimulatedDpu::from_host(ByteView packet, PortId port) {
  return receive(port, ip_frame(config::gateway_mac, host_mac, packet));
}

Fate SimulatedDpu::from_fabric(ByteView packet, Vni vni, Ip4 vtep) {
  return receive(p0, tunnelled(packet, vni, vtep, router.tables()->vtep));
}

Fate SimulatedDpu::advance(Duration time) {
  now += time;
  router.refresh();
  router.rib().tick(now);
  gateway_.tick(*router.tables(), now);
  Fate fate;
  for (const auto& [port, frame] : epochs_.messages_due(round_of(0).tables, now))
    fate.sent.push_back(take_apart(port, frame));
  collect(fate);
  return fate;
}

Fate SimulatedDpu::from_boot_server(ByteView packet) {
  Fate fate;
  gateway_.handle_from_boot_server(packet, *router.tables());
  collect(fate);
  return fate;
}

Fate SimulatedDpu::from_speaker(ByteView packet) {
  Fate fate;
  gateway_.handle_from_speaker(packet, *router.tables());
  collect(fate);
  return fate;
}

void SimulatedDpu::collect(Fate& fate) {
  for (unsigned worker = 0, idle = 0; idle < workers_.size();
       worker = (worker + 1) % router.platform().workers) {
    const Context context = round_of(worker);
    auto packet = context.fragments.take_released();
    idle = packet ? 0 : idle + 1;
    if (packet && packet->verdict.passed()) resume(*packet, context);
    if (packet) finish(*packet, fate);
  }
  const GatewayOutput output = gateway_.take_output();
  for (const auto& [port, frame] : output.frames) {
    Bytes buffer = Writer().zeros(headroom).bytes(frame).zeros(tailroom).take();
    Packet packet{.data = &buffer[headroom], .size = frame.size(), .out_port = port};
    if (port == p0 || port == p1) packet.verdict = from_gateway_to_fabric(packet, round_of(0));
    if (router.ports().is_vlan(port)) packet.verdict = add_tag(packet, *router.tables());
    if (packet.verdict.passed())
      fate.sent.push_back(take_apart(packet.out_port, packet.frame()));
    else
      fate.drop = packet.verdict.reason();
  }
  std::ranges::copy(output.for_boot_server, std::back_inserter(fate.for_boot_server));
  std::ranges::copy(output.for_speaker, std::back_inserter(fate.for_speaker));
  for (const auto& [port, reason] : output.drops) fate.drop = reason;
  if (const auto neighbours = gateway_.take_neighbours()) router.set_neighbours(*neighbours);
}

Bytes udp(const Ip& source, const Ip& destination, uint16_t source_port, uint8_t ttl, size_t size) {
  return udp_packet({source, destination, ttl}, Be16(source_port), Be16(2000), Bytes(size, 0x5a));
}

Bytes echo_request(const Ip& source, const Ip& destination) {
  const IcmpHeader header{.type = static_cast<uint8_t>(source.is_v4() ? 8 : 128),
                          .detail = Be32(0x12340001)};
  return icmp_packet({source, destination}, header, Bytes{1, 2, 3});
}

Bytes tagged(ByteView frame, uint16_t vlan) {
  constexpr size_t addresses = offsetof(EthernetHeader, type);
  return Writer()
      .bytes(frame.first(addresses))
      .put(VlanTag{.control = Be16(vlan)})
      .bytes(frame.subspan(addresses))
      .take();
}

Bytes in_tunnel(ByteView packet, Vni vni, Ip4 vtep) {
  return tunnelled(packet, vni, vtep, own_vtep);
}

evpn::Route route_to(const Prefix& prefix, const Ip& vtep, Vni vni, Mac router_mac) {
  return {{evpn::distinguisher(vtep.v4(), vni == blue ? 1 : 2), 0, prefix},
          {vtep, vni, router_mac, {evpn::route_target(65000, vni)}}};
}

}  // namespace nimbus::dataplane
