// The config file, as YAML and as JSON, and the calls on the control socket that only read.
#include "base/json.h"
#include "base/yaml.h"
#include "config/check.h"
#include "dataplane/control/flow_reports.h"
#include "dataplane/control/trace.h"
#include "net/hex.h"
#include "packets.h"

namespace nimbus::fuzz {
namespace {

using namespace dataplane;

// As parse_file does, which would also open the tuning file that the input names.
config::File read_config(const Field& root) {
  config::File file{config::read_platform(root["platform"])};
  file.network = config::read_checked_network(root["network"], file.platform);
  return file;
}

// What has passed the checks must not be refused, or misread, later on.
void put_in_force(const config::File& file) {
  const Field written = Field::owning(config::write_network(*file.network));
  require(config::read_checked_network(written, file.platform) == file.network,
          "a network reads back as it was written");
  Router router(file.platform);
  router.set_network(*file.network);
  router.refresh();
  router.own_routes();
  Gateway().tick(*router.tables(), {});
}

void run_yaml(ByteView input) {
  std::optional<config::File> file;
  const auto read = [&](const Field& root) { file = read_config(root); };
  if (is_accepted([&] { read_yaml("input", as_text(input), read); })) put_in_force(*file);
}

void run_json(ByteView input) {
  std::optional<config::File> file;
  if (is_accepted([&] { file = read_config(Field::parse_json(as_text(input))); }))
    put_in_force(*file);
}

void run_call(ByteView input) {
  static WatchedDpu watched(WatchedDpu::Keys::all);
  SimulatedDpu& dpu = watched.dpu;
  const auto tables = dpu.router.tables();
  const auto request = [&] { return Field::parse_json(as_text(input)); };
  is_accepted([&] { trace(request(), watched.platform(), *tables, dpu.on_worker()); });
  is_accepted([&] { flows_report(request(), watched.platform(), *tables, dpu.on_worker()); });
  is_accepted([&] { attachment_report(request(), watched.platform(), *tables, dpu.on_worker()); });
  is_accepted([&] { rules_report(request(), *tables); });
  for (const FlowUsage& usage : flow_usage(watched.platform(), dpu.on_worker()))
    require(usage.flows == 0, "a trace opens no flow");
}

std::vector<Bytes> yaml_seeds() {
  return {as_bytes(source_file("tests/fuzz/seeds/dpu.yaml")),
          as_bytes(source_file("examples/dataplane.yaml"))};
}

std::vector<Bytes> json_seeds() {
  std::vector<Bytes> seeds;
  for (const Bytes& yaml : yaml_seeds()) seeds.push_back(json_bytes(yaml_as_json(as_text(yaml))));
  Json edge = yaml_as_json(as_text(yaml_seeds().back()));
  const Json link = edge["network"]["vpcs"][0]["interfaces"][0];
  edge["network"]["internet"] = {{"vni", 9}, {"prefixes", {"203.0.113.0/24"}}, {"edge", link}};
  edge["network"].erase("vpcs");
  seeds.push_back(json_bytes(edge));
  return seeds;
}

std::vector<Bytes> call_seeds() {
  const Hex frame{in_tunnel(udp("10.10.0.3"_ip, "10.10.0.1"_ip), green)};
  return {
      as_bytes(R"({"port": "eth0", "to": "10.10.0.3", "protocol": "TCP", "destinationPort": 80})"),
      as_bytes(R"({"port": "eth0", "to": "198.51.100.1", "cursor": 0, "onlyHit": true})"),
      as_bytes(R"({"port": "eth1", "fromInternet": true, "from": "198.51.100.1",
                   "to": "203.0.113.1", "protocol": "UDP", "destinationPort": 22})"),
      json_bytes({{"frame", frame}, {"encrypted", true}})};
}

}  // namespace

Target config_target() {
  return {{run_yaml, yaml_seeds}, {run_json, json_seeds, true}, {run_call, call_seeds, true}};
}

}  // namespace nimbus::fuzz
