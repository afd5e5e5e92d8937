#include "dataplane/control/observe.h"

#include "base/json.h"

namespace nimbus::dataplane {
namespace {

class Observer {
 public:
  void add(const char* name, const char* help, const metrics::Labels& labels, const Field& value) {
    seen.add(fmt::format("nimbus_dataplane_{}", name), help, labels,
             value.json().is_boolean() ? uint64_t{value.as<bool>()} : value.as<uint64_t>());
  }

  void add_port(const Field& port) {
    const std::string name = port["name"].text();
    const metrics::Labels labels{{"port", name}};
    add("received_packets_total", "Packets that came in by a port.", labels, port["received"]);
    add("sent_packets_total", "Packets that left by a port.", labels, port["sent"]);
    add("received_bytes_total", "Bytes that came in by a port, but not by a VLAN on it.", labels,
        port["receivedBytes"]);
    add("sent_bytes_total", "Bytes that left by a port, but not by a VLAN on it.", labels,
        port["sentBytes"]);
    add("gateway_packets_total", "Packets that the gateway was given.", labels, port["toGateway"]);
    add("offloaded_packets_total", "Packets that came in by a port and that the card forwarded.",
        labels, port["offloaded"]);
    for (const auto& [reason, count] : port["drops"].members())
      add("dropped_packets_total", "Packets dropped.", {{"port", name}, {"reason", reason}}, count);
    if (port["role"].text() == "uplink") return;
    add("flows", "Flows that a host port has.", labels, port["flows"]);
    add("flows_full", "Whether new flows are being refused.", labels, port["flowsFull"]);
    if (const Field bgp = port["bgp"]) {
      seen.add("nimbus_dataplane_bgp_up", "Whether the host or router on a port has a BGP session.",
               labels, bgp["state"].text() == "Established");
      add("bgp_routes", "The routes that are accepted from it.", labels, bgp["routes"]);
    }
    if (!port["nat"]) return;
    add("nat_ports", "The ports in a host port's NAT blocks.", labels, port["nat"]["size"]);
    for (const auto& [protocol, count] : port["nat"]["inUse"].members())
      add("nat_ports_in_use", "Those of them that have flows.",
          {{"port", name}, {"protocol", protocol}}, count);
  }

  void add_evpn(const Field& evpn) {
    add("evpn_up", "Whether the BGP session with FRR is established.", {}, evpn["established"]);
    add("evpn_routes", "EVPN routes learnt.", {}, evpn["routes"]);
    add("evpn_routes_refused", "Those of them that cannot be used.", {}, evpn["routesRefused"]);
    add("evpn_sessions_lost_total", "BGP sessions that ended.", {}, evpn["sessionsLost"]);
    add("evpn_malformed_messages_total", "Malformed BGP messages.", {}, evpn["malformedMessages"]);
    if (!evpn["established"].as<bool>()) seen.unready = "it has no EVPN session";
  }

  metrics::Observation seen;
};

}  // namespace

metrics::Observation observe(const config::DataplaneClient& dataplane) {
  Observer observer;
  const Field status = dataplane.status();
  observer.add("buffers_in_use", "Packet buffers in use.", {}, status["buffersInUse"]);
  observer.add("flow_capacity", "Flows that there is room for.", {}, status["flowCapacity"]);
  observer.seen.add("nimbus_dataplane_state_lost",
                    "Whether it started without some of what it had saved.", {},
                    !status["lostState"].items().empty());
  for (const Field& port : status["ports"].items()) observer.add_port(port);
  observer.add("offload_rules", "Rules that flows have in the card.", {},
               status["offload"]["rules"]);
  observer.add("offload_refusals_total", "Rules that the card refused.", {},
               status["offload"]["refused"]);
  observer.add("key_epochs_total", "Times that traffic keys for a peer were made.", {},
               status["encryption"]["epochsBegun"]);
  if (const Field logs = status["flowLogs"]) {
    observer.add("flow_records_sent_total", "Flow log records sent.", {}, logs["sent"]);
    observer.add("flow_records_lost_total", "Those that could not be.", {}, logs["lost"]);
  }
  if (status["evpn"]) observer.add_evpn(status["evpn"]);
  if (!status["configured"].as<bool>()) observer.seen.unready = "it has no network yet";

  for (const Field& rule :
       dataplane.call({{"call", "rules"}, {"onlyHit", true}})["rules"].items()) {
    metrics::Labels labels;
    for (const char* key : {"port", "policy", "direction", "index", "action"})
      labels[key] = rule[key].text();
    observer.add("rule_hits_total", "Flows that a rule let open, or packets that it refused.",
                 labels, rule["hits"]);
  }
  return observer.seen;
}

}  // namespace nimbus::dataplane
