// `evpn`: how long one data plane takes to learn a large table through FRR.
//
//   source ── iBGP ──▶ bgpd, as a route reflector ── iBGP ──▶ nimbus-dataplane
#include "bgp_peer.h"
#include "config/control.h"
#include "lab/place.h"
#include "lab_support.h"
#include "net/tcp.h"
#include "race.h"
#include "usage.h"

namespace nimbus::bench {
namespace {

constexpr size_t routes_of_a_member = 100;

Ip4 member_vtep(size_t nth) { return (Ip(Ip4{{100, 64, 0, 1}}) + nth).v4(); }
Prefix member_block(size_t nth) { return {Ip(Ip4{{10, 128, 0, 0}}) + (nth << 12), 20}; }

config::Network network_of_members(size_t count) {
  config::Network network = Workload().network();
  network.evpn = fabric_settings;
  config::Vpc& vpc = network.vpcs.front();
  vpc.routes.clear();
  for (size_t nth = 0; nth < count; ++nth)
    vpc.members.push_back({member_vtep(nth), {member_block(nth)}});
  return network;
}

// An UPDATE for each route, which is the worst case.
Writer announcements_of_members(size_t count) {
  Writer updates;
  for (size_t member = 0; member < count; ++member)
    for (size_t nth = 0; nth < routes_of_a_member; ++nth)
      updates.bytes(evpn::encode_announcement(
          route_by(member_vtep(member), {member_block(member).first() + (nth << 5), 27})));
  return updates;
}

// The source calls it at another loopback address, so that it can tell its two peers apart.
constexpr Ip4 reflector_address{{127, 0, 0, 9}};

Command reflector(const TemporaryDirectory& work) {
  write_file(work / "bgpd.conf",
             fmt::format(R"(router bgp {0}
 bgp router-id 192.0.2.9
 no bgp default ipv4-unicast
 coalesce-time 100
 neighbor clients peer-group
 neighbor clients remote-as internal
 neighbor clients passive
 neighbor {1} peer-group clients
 neighbor {2} peer-group clients
 address-family l2vpn evpn
  neighbor clients activate
  neighbor clients route-reflector-client
 exit-address-family
)",
                         fabric_settings.asn, loopback, fabric_settings.source));
  return {"taskset",         "--cpu-list",   Race::both_cpus(), lab::program("bgpd"),
          "--no_zebra",      "--skip_runas", "--vty_port=0",    "--vty_socket",
          work / "",         "--pid_file",   work / "pid",      "--config_file",
          work / "bgpd.conf"};
}

}  // namespace

std::vector<Measurement> evpn_table(const Settings& settings) {
  const size_t members = settings.flows(100'000) / routes_of_a_member;
  const size_t routes = members * routes_of_a_member;
  const Writer updates = announcements_of_members(members);
  Measurement learning{fmt::format("{}-routes", routes), "nimbus", "s"};
  Measurement own_memory{"memory-per-route", "nimbus", "bytes"};
  Measurement frr_memory{own_memory.name, "frr", own_memory.unit};
  for (int round = 0; round < settings.rounds; ++round) {
    Race race;
    const TemporaryDirectory work;
    const Child frr(reflector(work), work / "log");
    const Entrant& nimbus = race.enter("nimbus", [&](Contender& contender) {
      start_nimbus(contender, network_of_members(members));
    });
    const Turn turn(nimbus);
    const config::DataplaneClient control(nimbus.contender.path("control"));
    await("FRR", [&] { return control.status()["evpn"]["established"].as<bool>(); });
    BgpPeer source(connect_tcp({reflector_address, fabric_settings.port}));

    const std::array before{Usage::of(nimbus.contender.processes.front().id()),
                            Usage::of(frr.id())};
    learning.rounds.push_back(seconds_for([&] {
      source.send(updates);
      await("the routes", [&] {
        source.converse();
        return control.status()["evpn"]["routes"].as<size_t>() > routes;  // Its own comes back.
      });
    }));
    if (control.status()["evpn"]["routesRefused"].as<size_t>() > 0) fail("nimbus refuses routes");
    const auto growth = [&](const Usage& earlier, pid_t process) {
      return (Usage::of(process).resident_bytes - earlier.resident_bytes) /
             static_cast<double>(routes);
    };
    own_memory.rounds.push_back(growth(before[0], nimbus.contender.processes.front().id()));
    frr_memory.rounds.push_back(growth(before[1], frr.id()));
  }
  return {learning, own_memory, frr_memory};
}

}  // namespace nimbus::bench
