#include "offloading_dpu.h"

#include <rte_ethdev.h>

#include "base/json.h"
#include "dataplane/control/flow_reports.h"
#include "net/checksum.h"

// There are no ethdevs here. The model has all the rest of what the production code calls.
int rte_eth_dev_info_get(uint16_t port_id, rte_eth_dev_info* dev_info) {
  dev_info->driver_name = "mlx5_pci";
  dev_info->switch_info.domain_id = nimbus::lab::eswitch::Model::in_use->switch_of(port_id);
  return 0;
}

namespace nimbus::dataplane {
namespace {

OffloadingDpu::Model::Settings with_clock(OffloadingDpu::Model::Settings settings,
                                          const Instant& now) {
  settings.clock = [&now] { return now; };
  return settings;
}

}  // namespace

config::File offload_config(unsigned workers) {
  return config::parse_file("offloading", fmt::format("platform:\n  workers: {}", workers) + R"(
  flows: 4096
  uplinks: [{name: p0}, {name: p1}]
  hostPorts: [{name: eth0}, {name: eth1}]
network:
  vtep: 192.0.2.1
  internet:
    vni: 99
    routes: [{prefix: 0.0.0.0/0, vtep: 192.0.2.9}]
    natHolders: [{vtep: 192.0.2.2, address: 203.0.113.128, ports: 40000-41000}]
  vpcs:
    - &blue
      name: blue
      vni: 100100
      routes:
        - {prefix: 10.0.2.0/24, vtep: 192.0.2.2}
        - {prefix: "2001:db8:2::/64", vtep: 192.0.2.2}
      interfaces:
        - port: eth0
          mac: 02:00:00:00:01:00
          addresses: &addresses
            - {address: 10.0.1.1, subnet: 10.0.1.0/31, gateway: 10.0.1.0}
            - {address: "2001:db8:1::1", subnet: "2001:db8:1::/127", gateway: "2001:db8:1::"}
          nat: {address: 203.0.113.128, ports: 1024-32767}
          shared: [{address: 203.0.113.9, public: true}]
    - <<: *blue
      name: red
      vni: 100200
      mtu: 9000
      interfaces:
        - port: eth1
          mac: 02:00:00:00:01:00
          primary: false
          addresses: *addresses
          publicAddress: 203.0.113.1
)");
}

OffloadingDpu::OffloadingDpu(Model::Settings settings, unsigned workers)
    : dpu(offload_config(workers), fixed_secret), model(with_clock(std::move(settings), dpu.now)) {
  Model::in_use = &model;
  start();
}

void OffloadingDpu::start() {
  embedded_.emplace(std::vector<EmbeddedSwitch::Port>{{0, true}, {1, true}, {2}, {3}});
  joined_ = embedded_->start();
  std::vector<RuleTable*> tables;
  for (unsigned worker = 0; worker < dpu.router.platform().workers; ++worker)
    dpu.on_worker()(worker, [&](const Context& context) { tables.push_back(&context.rules); });
  installer_.emplace(*embedded_, tables, counters);
  bar_ports(0);
}

void OffloadingDpu::restart() {
  installer_.reset();
  embedded_.reset();
  dpu.restart_workers();
  start();
}

void OffloadingDpu::bar_ports(uint32_t ports) {
  dpu.router.set_switch_ports(joined_.without(ports));
  settle();
}

void OffloadingDpu::settle() {
  for (unsigned worker = 0; worker < dpu.router.platform().workers; ++worker)
    dpu.on_worker()(worker, [](const Context&) {});
  installer_->catch_up(dpu.now);
}

void OffloadingDpu::advance(std::chrono::seconds time) {
  for (; time > 0s; time -= 1s) {
    dpu.now += 1s;
    installer_->advance(dpu.now);
    settle();
  }
}

Fate OffloadingDpu::receive(PortId port, ByteView frame) {
  Bytes buffer = Writer().zeros(headroom).bytes(frame).take();
  std::span in_switch = std::span(buffer).subspan(headroom);
  if (const auto out = model.carry(static_cast<uint16_t>(port), in_switch)) {
    ++carried;
    return {.sent = {take_apart(PortId{*out}, in_switch)}};
  }
  Fate fate = dpu.receive(port, in_switch);
  if (installs_at_once) installer_->catch_up(dpu.now);
  return fate;
}

Bytes from_own_host(ByteView packet) { return ip_frame(config::gateway_mac, host_mac, packet); }

Bytes from_vtep(ByteView packet, Vni vni, Ip4 vtep, uint8_t ecn, uint8_t relay_reason) {
  Bytes frame = in_tunnel(packet, vni, vtep);
  auto& tunnel = *reinterpret_cast<TunnelHeaders*>(frame.data());
  tunnel.ip.traffic_class = ecn;
  tunnel.udp.checksum = {};
  tunnel.vxlan.relay_reason = relay_reason;
  set_checksum(tunnel.ip);
  return frame;
}

std::vector<Field> flows_of(SimulatedDpu& dpu) {
  std::vector<Field> flows;
  for (Json request = Json::object();;) {
    const Field page = Field::parse_json(
        serialise(flows_report(Field::parse_json(serialise(request)), dpu.router.platform(),
                               dpu.tables(), dpu.on_worker())));
    std::ranges::copy(page["flows"].items(), std::back_inserter(flows));
    if (!page["cursor"]) return flows;
    request["cursor"] = page["cursor"].as<uint64_t>();
  }
}

}  // namespace nimbus::dataplane
