#include "simulated_zone.h"

#include "base/json.h"
#include "base/yaml.h"
#include "config/check.h"
#include "dataplane/control/flow_reports.h"
#include "dataplane/control/trace.h"
#include "net/checksum.h"

namespace nimbus::dataplane {
namespace {

struct Place {
  Box box;
  PortId port;
  const char* port_name = port == eth0 ? "eth0" : "eth1";
};

const std::array places{Place{Box::a, eth0}, Place{Box::a, eth1}, Place{Box::b, eth0},
                        Place{Box::c, eth0}, Place{Box::edge, eth0}};

Place place_of(Host host) { return places.at(static_cast<size_t>(host)); }
Ip4 vtep_of(Box box) { return {{192, 0, 2, static_cast<uint8_t>(1 + static_cast<int>(box))}}; }
Box box_at(Ip4 vtep) { return static_cast<Box>(vtep.bytes[3] - 1); }

std::string vpc_yaml(const char* name, int vni, const char* port, int host, const char* ports,
                     const char* more) {
  const std::string v6 =
      vni != 1
          ? ""
          : fmt::format(
                R"(, {{address: "2001:db8:1::{0}", subnet: "2001:db8:1::{1}/127", gateway: "2001:db8:1::{1}"}}],
         publicPrefixes: ["2001:db8:1::{1}/127")",
                host, host - 1);
  return fmt::format(
      R"({{name: {0}, vni: {1}, mtu: 9000, prefixes: [10.0.0.0/16, "2001:db8:1::/48"], interfaces: [{{
         port: {2}, mac: "{7}", nat: {{address: 203.0.113.128, ports: {5}}}, {6}
         addresses: [{{address: 10.0.1.{3}, subnet: 10.0.1.{4}/31, gateway: 10.0.1.{4}}}{8}]}}]}})",
      name, vni, port, host, host - 1, ports, more, host_mac, v6);
}

config::File config_of(Box box, uint32_t flows, unsigned workers) {
  const std::array<std::string, 4> vpcs{
      vpc_yaml("blue", 1, "eth0", 1, "1024-2023", "routed: [10.0.8.0/28],") + ", " +
          vpc_yaml("red", 2, "eth1", 1, "2024-3023", ""),
      vpc_yaml("blue", 1, "eth0", 3, "3024-4023", "publicAddress: 203.0.113.1,"),
      vpc_yaml("green", 3, "eth0", 1, "4024-5023", ""), ""};
  const char* edge =
      R"(prefixes: [203.0.113.0/24, "2001:db8::/33"], edge: {port: eth0, mac: "02:00:00:00:01:00",
      addresses: [{address: 198.51.100.1, subnet: 198.51.100.0/31, gateway: 198.51.100.0},
      {address: "2001:db8:ffff::1", subnet: "2001:db8:ffff::/127", gateway: "2001:db8:ffff::"}]})";
  return config::parse_file(
      "zone",
      fmt::format(
          R"({{platform: {{uplinks: [{{name: p0}}, {{name: p1}}], hostPorts: [{{name: eth0}}, {{name: eth1}}], flows: {}, workers: {}}},
          network: {{vtep: {}, evpn: {{asn: 1, routeTargetAsn: 1}}, vpcs: [{}], internet: {{vni: 9, {}}}}}}})",
          flows, workers, vtep_of(box), vpcs.at(static_cast<size_t>(box)),
          box == Box::edge ? edge : ""));
}

// From scratch and a word at a time, with none of the product's code.
bool sums_up(ByteView bytes, uint32_t sum = 0) {
  for (size_t i = 0; i < bytes.size(); ++i) sum += i % 2 == 0 ? uint32_t{bytes[i]} << 8 : bytes[i];
  return sum % 0xffff == 0;
}

void check_sums(ByteView packet) {
  const bool is_v4 = packet[0] >> 4 == 4;
  if (is_v4 && !sums_up(packet.first(size_t{packet[0] & 15U} * 4))) fail("a bad IP checksum");
  const auto datagram = Datagram::parse(packet);
  if (!datagram || datagram->is_fragment) return;  // A quote may be cut short.
  const auto& [addressing, protocol, payload, is_fragment, is_later] = *datagram;
  if (protocol != Protocol::tcp && protocol != Protocol::udp && !datagram->is_icmp()) return;
  Writer covered;
  if (protocol != Protocol::icmp)
    covered.bytes(addressing.source.bytes())
        .bytes(addressing.destination.bytes())
        .u16(static_cast<size_t>(protocol))
        .u16(payload.size());
  const bool has_none = is_v4 && protocol == Protocol::udp && payload[6] == 0 && payload[7] == 0;
  if (!has_none && !sums_up(covered.bytes(payload))) fail("a bad transport checksum");
  if (datagram->is_icmp() && is_icmp_error(addressing.source.family(), payload[0]))
    check_sums(payload.subspan(8));
}

uint16_t port_in(const Datagram& datagram, size_t offset) {
  return Reader(datagram.payload.subspan(datagram.is_icmp() ? 4 : offset)).u16();
}

config::Member member_of(const SimulatedDpu& dpu, const config::Interface& interface) {
  config::Member member{dpu.router.network().vtep, interface.announced(), dpu.keyring.public_keys(),
                        interface.name};
  for (const config::HostAddress& host : interface.addresses)
    if (!member.name.empty()) member.addresses.push_back(host.address);
  return member;
}

void add_members_of_peer(config::Peer& peer, const SimulatedDpu& dpu) {
  for (const config::Vpc& vpc : dpu.router.network().vpcs)
    if (vpc.vni == peer.vni) peer.members.push_back(member_of(dpu, vpc.interfaces.front()));
}

void add_members(config::Network& own, const SimulatedDpu& peer) {
  const config::Network& other = peer.router.network();
  for (const config::Vpc& theirs : other.vpcs) {
    const config::Interface& interface = theirs.interfaces.front();
    for (config::Vpc& vpc : own.vpcs)
      if (vpc.vni == theirs.vni) vpc.members.push_back(member_of(peer, interface));
    if (own.internet->is_edge())
      own.internet->vpc.members.push_back({other.vtep, theirs.exposed(interface)});
    for (const config::NatBlock& block : interface.nat_blocks())
      own.internet->nat_holders.push_back({other.vtep, block});
  }
  if (other.internet->is_edge())
    own.internet->vpc.members.push_back({other.vtep, {"0.0.0.0/0"_net, "::/0"_net}});
}

void reconfigure(SimulatedDpu& dpu, const std::function<void(config::Network&)>& edit) {
  dpu.configure([&](config::Network& network) {
    edit(network);
    network = config::read_checked_network(Field::owning(config::write_network(network)),
                                           dpu.router.platform());
  });
}

void list_members_of_peers(config::Network& network, const auto& dpus) {
  for (config::Vpc& vpc : network.vpcs) {
    for (config::Peer& peer : vpc.peers) {
      peer.members.clear();
      for (const auto& dpu : dpus) add_members_of_peer(peer, *dpu);
    }
  }
}

}  // namespace

IpAndPort Arrival::source() const { return {datagram().addressing.source, port_in(datagram(), 0)}; }
IpAndPort Arrival::destination() const {
  return {datagram().addressing.destination, port_in(datagram(), 2)};
}

Arrival Journey::only() const {
  if (arrivals.size() != 1)
    fail("{} packets arrived; the drop was: {}", arrivals.size(), drop ? name(*drop) : "none");
  return arrivals.front();
}

SimulatedZone::SimulatedZone(uint32_t flows, unsigned workers) {
  for (const Box box : {Box::a, Box::b, Box::c, Box::edge}) {
    config::File file = config_of(box, flows, workers);
    file.platform.state_directory = directory_ / vtep_of(box).text();
    file.platform.flow_file = file.platform.state_directory + "/flows";
    make_directories(file.platform.state_directory);
    dpus_.push_back(std::make_unique<SimulatedDpu>(file));
  }
  converge();
  advance(1s);
}

void SimulatedZone::converge() {
  std::vector<evpn::Route> routes;
  for (const auto& dpu : dpus_) {
    dpu->router.refresh();
    std::ranges::copy(dpu->router.own_routes(), std::back_inserter(routes));
    dpu->configure([&](config::Network& network) {
      for (config::Vpc& vpc : network.vpcs) vpc.members.clear();
      network.internet->vpc.members.clear();
      network.internet->nat_holders.clear();
      for (const auto& other : dpus_)
        if (other != dpu) add_members(network, *other);
      list_members_of_peers(network, dpus_);
    });
  }
  for (const auto& dpu : dpus_) {
    for (const evpn::Route& route : routes_) dpu->withdraw(route);
    for (const evpn::Route& route : routes) dpu->learn(route);
    for (unsigned worker = 0; worker < dpu->router.platform().workers; ++worker)
      dpu->on_worker()(worker, [](const Context&) {});
  }
  routes_ = routes;
}

void SimulatedZone::set_workers(Box box, unsigned workers) {
  std::unique_ptr<SimulatedDpu>& dpu = dpus_.at(static_cast<size_t>(box));
  config::File file{dpu->router.platform(), dpu->router.network()};
  file.platform.workers = workers;
  const Instant now = dpu->now;
  dpu.reset();
  dpu = std::make_unique<SimulatedDpu>(file);
  dpu->now = now;
  converge();
}

void SimulatedZone::change(Host host,
                           const std::function<void(config::Vpc&, config::Interface&)>& edit) {
  const Place place = place_of(host);
  reconfigure((*this)[place.box], [&](config::Network& network) {
    config::Vpc& vpc = network.vpcs.at(place.port == eth0 ? 0 : 1);
    edit(vpc, vpc.interfaces.front());
  });
  converge();
}

void SimulatedZone::set_policies_to(Host host, std::vector<config::Policy> policies) {
  const Place place = place_of(host);
  reconfigure((*this)[place.box], [&](config::Network& network) {
    config::Vpc& vpc = network.vpcs.at(place.port == eth0 ? 0 : 1);
    std::vector<std::string>& ids = vpc.interfaces.front().policies;
    std::erase_if(network.policies,
                  [&](const config::Policy& old) { return std::ranges::count(ids, old.id) > 0; });
    ids.clear();
    for (config::Policy& policy : policies) {
      policy.id = policy.name = ids.emplace_back(fmt::format("{}-{}", vpc.name, ids.size()));
      network.policies.push_back(std::move(policy));
    }
  });
}

void SimulatedZone::set_policies(Host host, const std::vector<std::string>& policies) {
  std::vector<config::Policy> parsed;
  for (const std::string& yaml : policies)
    read_yaml("policy", yaml, [&](const Field& field) {
      Json named = field ? field.json() : Json::object();
      named["name"] = "";
      parsed.push_back(config::read_policy(Field(named)));
    });
  set_policies_to(host, parsed);
}

void SimulatedZone::carry(Box from, const Fate& fate, Journey& journey) {
  if (fate.drop) journey.drop = fate.drop;
  journey.drops += fate.drops;
  for (Sent sent : fate.sent) {
    if (!sent.tunnel && sent.ethernet.destination.is_group()) continue;  // Router advertisements.
    if (!sent.tunnel) {
      const auto here = [&](const Place& place) {
        return place.box == from && place.port == sent.port;
      };
      check_sums(sent.payload);
      journey.arrivals.push_back(
          {static_cast<Host>(std::ranges::find_if(places, here) - places.begin()), sent.payload});
      continue;
    }
    auto& outer = *reinterpret_cast<TunnelHeaders*>(sent.frame.data());
    if (!sums_up(bytes_of(outer.ip)) || outer.udp.checksum != Be16()) fail("a bad outer checksum");
    if (from == Box::edge && landing && sent.datagram().addressing.destination == landing_address) {
      outer.ip.destination = vtep_of(*landing);
      set_checksum(outer.ip);
      std::ranges::copy(config::default_router_mac(outer.ip.destination).bytes,
                        &sent.frame[sizeof outer]);
    }
    journey.frames.push_back(sent.frame);
    if (journey.frames.size() > 1000) fail("a packet goes round for ever");
    const Box to = box_at(outer.ip.destination);
    carry(to, (*this)[to].receive(p0, sent.frame), journey);
  }
}

Journey SimulatedZone::send(Host from, ByteView packet) {
  const Place place = place_of(from);
  Journey journey;
  carry(place.box, (*this)[place.box].from_host(packet, place.port), journey);
  return journey;
}

Journey SimulatedZone::advance(Duration time) {
  Journey journey;
  for (const Box box : {Box::a, Box::b, Box::c, Box::edge})
    carry(box, (*this)[box].advance(time), journey);
  return journey;
}

Json SimulatedZone::trace(Host from, Json request) {
  Json steps = Json::array();
  request["port"] = place_of(from).port_name;
  for (Box box = place_of(from).box;;) {
    SimulatedDpu& dpu = (*this)[box];
    Json answer =
        dataplane::trace(Field(request), dpu.router.platform(), dpu.tables(), dpu.on_worker());
    steps.insert(steps.end(), answer["steps"].begin(), answer["steps"].end());
    if (answer.contains("verdict")) return {{"steps", steps}, {"verdict", answer["verdict"]}};
    request = answer["next"];
    box = box_at(Field(request)["vtep"].as<Ip4>());
  }
}

std::vector<Field> SimulatedZone::flows(Host host) {
  const Place place = place_of(host);
  SimulatedDpu& dpu = (*this)[place.box];
  std::vector<Field> all;
  for (std::optional<uint64_t> cursor = 0; cursor;) {
    const Json request{{"port", place.port_name}, {"cursor", cursor}};
    const Field page = Field::owning(
        flows_report(Field(request), dpu.router.platform(), dpu.tables(), dpu.on_worker()));
    std::ranges::move(page["flows"].items(), std::back_inserter(all));
    cursor = page["cursor"].maybe<uint64_t>();
  }
  return all;
}

std::vector<uint64_t> SimulatedZone::hits(Host host) {
  Router& router = (*this)[place_of(host).box].router;
  router.refresh();
  const Json request{{"port", place_of(host).port_name}};
  return Field::owning(rules_report(Field(request), *router.tables()))["rules"].each(
      [](const Field& rule) { return rule["hits"].as<uint64_t>(); });
}

Bytes udp_between(const IpAndPort& from, const IpAndPort& to, size_t size, uint8_t ttl) {
  Bytes data(size);
  for (size_t i = 0; i < size; ++i) data[i] = static_cast<uint8_t>(i * 7 + i / 256);
  return udp_packet({from.address, to.address, ttl}, Be16(from.port), Be16(to.port), data);
}

Bytes echo(const Ip& from, const Ip& to, uint16_t identifier, bool is_reply) {
  const int type = from.is_v4() ? (is_reply ? 0 : 8) : (is_reply ? 129 : 128);
  return icmp_packet(
      {from, to}, {.type = static_cast<uint8_t>(type), .detail = Be32(uint32_t{identifier} << 16)},
      {});
}

Bytes error_about(ByteView packet, const Ip& from, IcmpHeader header, size_t quoted) {
  return icmp_packet({from, Datagram::parse(packet)->addressing.source}, header,
                     packet.first(std::min(quoted, packet.size())));
}

std::vector<Bytes> in_fragments(ByteView packet, size_t each, uint16_t id) {
  if (packet[0] >> 4 == 4) {
    Bytes whole = copy_of(packet);
    auto& header = *reinterpret_cast<Ip4Header*>(whole.data());
    header.id = Be16(id);
    header.fragment = Be16();
    return fragment(whole, sizeof header + each);
  }
  Reader in(packet);
  const auto whole = in.read<Ip6Header>();
  std::vector<Bytes> pieces;
  for (size_t offset = 0; !in.done(); offset += each) {
    const ByteView part = in.take(std::min(each, in.rest().size()));
    const Ip6FragmentHeader header{whole.next_header, 0, be16(offset | (in.done() ? 0 : 1)),
                                   Be32(id)};
    pieces.push_back(ip_packet({whole.source, whole.destination}, Protocol::fragment,
                               Writer().put(header).bytes(part)));
  }
  return pieces;
}

Bytes tcp_between(const IpAndPort& from, const IpAndPort& to, const Segment& segment) {
  Writer rest;
  if (segment.scale) rest.u8(1).u8(3).u8(3).u8(*segment.scale);
  const TcpHeader header{Be16(from.port),
                         Be16(to.port),
                         Be32(segment.sequence),
                         Be32(segment.acknowledgement),
                         static_cast<uint8_t>(segment.scale ? 0x60 : 0x50),
                         segment.flags,
                         Be16(segment.window)};
  return tcp_packet({from.address, to.address}, header, rest.bytes(Bytes(segment.size, 0x5a)));
}

Journey Connection::forth(const Segment& segment) {
  Journey journey = zone.send(client, tcp_between(source, destination, segment));
  if (journey.reached(server)) {
    seen_source = journey.only().source();
    seen_destination = journey.only().destination();
  }
  return journey;
}

Journey Connection::back(const Segment& segment) const {
  Journey journey = zone.send(server, tcp_between(seen_destination, seen_source, segment));
  if (journey.reached(client) &&
      (journey.only().source() != destination || journey.only().destination() != source))
    fail("a reply came from {} to {}", journey.only().source().text(),
         journey.only().destination().text());
  return journey;
}

bool Connection::open() {
  return forth({syn, 100}).reached(server) && back({syn | ack, 5000, 101}).reached(client) &&
         forth({ack, 101, 5001}).reached(server);
}

bool Connection::close() {
  return forth({fin | ack, 101, 5001}).reached(server) &&
         back({fin | ack, 5001, 102}).reached(client) && forth({ack, 102, 5002}).reached(server);
}

}  // namespace nimbus::dataplane
