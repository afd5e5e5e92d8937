// What a data plane finds when it starts: its network, routes, keys and flows. Whatever the damage,
// it must start, and then keep to its config.
#include "base/json.h"
#include "dataplane/control/flow_reports.h"
#include "dataplane/control/saved_state.h"
#include "packets.h"

namespace nimbus::fuzz {
namespace {

using namespace dataplane;

const config::Platform& saving_platform() {
  static const TemporaryDirectory directory;
  static const config::Platform platform = [] {
    config::Platform made = fuzzed_config().platform;
    made.state_directory = directory.path();
    made.flow_file = directory / "flows";
    return made;
  }();
  return platform;
}

std::string saved_path(const char* name) { return saving_platform().state_directory + "/" + name; }
Bytes saved_bytes(const char* name) { return as_bytes(read_file(saved_path(name))); }

void run_network(ByteView input) {
  write_file(saved_path("network.json"), as_text(input));
  const auto network = SavedState(saving_platform()).network();
  if (!network) return;
  Router router(saving_platform());
  router.set_network(*network);
  require_only_members_routes(router);
}

std::vector<Bytes> network_seeds() {
  SavedState(saving_platform())
      .save_network(serialise({{"network", config::write_network(*fuzzed_config().network)}}));
  return {saved_bytes("network.json")};
}

void run_routes(ByteView input) {
  write_file(saved_path("routes.json"), as_text(input));
  SavedState saved(saving_platform());
  const std::vector<evpn::Route> routes = saved.routes();
  if (routes.empty()) return;
  Router router(saving_platform());
  router.set_network(*fuzzed_config().network);
  router.rib().restore(routes);
  require_only_members_routes(router);
  saved.save(routes);
  require(saved.routes() == routes, "routes read back as they were saved");
}

std::vector<Bytes> routes_seeds() {
  SavedState(saving_platform())
      .save({route_to("10.10.0.2/31"_net), route_to("fd00:10::2/127"_net)});
  return {saved_bytes("routes.json")};
}

Keyring started_keyring(const config::Network& network) {
  Keyring keyring(saving_platform());
  keyring.follow(network, {}, WallTime() + 500'000h);
  return keyring;
}

void run_keys(ByteView input) {
  write_file(saved_path("keys.json"), as_text(input));
  const Keyring keyring = started_keyring(*fuzzed_config().network);
  require(Keyring(saving_platform()).public_keys() == keyring.public_keys(),
          "the keys in use are those that the next start finds");
}

std::vector<Bytes> keys_seeds() {
  config::Network network = *fuzzed_config().network;
  std::vector<Bytes> seeds;
  for (const char* rotation : {"", "now"}) {
    network.keys.rotation = rotation;
    started_keyring(network);
    Json saved = Field::parse_json(read_file(saved_path("keys.json"))).json();
    seeds.push_back(json_bytes(saved));
    saved.erase("digest");  // So that damage gets further.
    seeds.push_back(json_bytes(saved));
  }
  return seeds;
}

// The start of the file, which is all that a crash may have left of it.
void run_flow_header(ByteView input) {
  write_file(saved_path("flows"), as_text(input));
  std::optional<FlowStore> store;
  if (!is_accepted([&] { store.emplace(saving_platform()); })) return;
  static const WatchedDpu watched(WatchedDpu::Keys::none);
  for (unsigned worker = 0; worker < saving_platform().workers; ++worker)
    WorkerState(*store, saving_platform(), worker)
        .begin_round(*watched.dpu.router.tables(), Instant() + 1h);
}

std::vector<Bytes> flow_header_seeds() {
  const FlowStore store(saving_platform());
  Bytes start = saved_bytes("flows");
  start.resize(512);
  return {start};
}

// The first packets that `key` would match, from each end.
void send_as(WatchedDpu& watched, const FlowKey& key, const Endpoint& outer) {
  if (index(key.port) >= watched.platform().ports.size()) return;
  const Attachment& attachment = watched.dpu.router.tables()->attachment(key.port);
  const IpAndPort local{unmapped(key.local), key.local_port.value()};
  const IpAndPort remote{unmapped(key.remote), key.remote_port.value()};
  if (!attachment || local.address.family() != remote.address.family()) return;
  const Vni vni = attachment.vpc->config.vni;
  const auto packet = [&](const IpAndPort& from, const IpAndPort& to) {
    return key.protocol == Protocol::tcp ? tcp_between(from, to, {ack, 101, 501})
                                         : udp_between(from, to);
  };
  watched.receive(key.port, ip_frame(config::gateway_mac, host_mac, packet(local, remote)));
  watched.receive(p0, in_tunnel(packet(remote, local), vni));
  if (remote.address.is_v4())
    watched.receive(p0, in_tunnel(packet(remote, {outer.address, outer.port.value()}), internet_vni,
                                  border_vtep));
}

// Each message is a record. Both workers get it, since its key decides which one looks for it.
void run_flow_records(ByteView input) {
  static WatchedDpu watched(WatchedDpu::Keys::none);
  static const FlowStore store(watched.platform());
  std::vector<Bytes> records = messages_in(input);
  records.resize(std::min<size_t>(records.size(), 8));
  for (unsigned worker = 0; worker < watched.platform().workers; ++worker) {
    watched.dpu.on_worker()(worker, [](const Context&) {});  // It notes whose flows each port has.
    const FlowStore::Shard shard = store.shard(worker);
    shard.header.used = 0;
    for (Bytes& record : records) {
      record.resize(sizeof(Flow));
      std::memcpy(static_cast<void*>(&shard.records[shard.header.used++]), record.data(),
                  sizeof(Flow));
    }
  }
  watched.dpu.restart_workers();
  for (const Bytes& record : records)
    send_as(watched,
            std::bit_cast<FlowKey>(Reader(record).read<std::array<uint8_t, sizeof(FlowKey)>>()),
            Reader(ByteView(record).subspan(offsetof(Flow, outer))).read<Endpoint>());
  flows_report(Field::owning(Json::object()), watched.platform(), watched.dpu.tables(),
               watched.dpu.on_worker());
  watched.reset();
}

std::vector<Bytes> flow_record_seeds() {
  WatchedDpu watched(WatchedDpu::Keys::none);
  const FlowStore store(watched.platform());
  std::vector<Bytes> seeds;
  for (const Bytes& conversation : packet_seeds()) {
    std::vector<Bytes> frames = messages_in(conversation);
    frames.resize(std::min<size_t>(frames.size(), 4));  // A connection is then still open.
    play_frames(watched, frames);
    for (unsigned worker = 0; worker < watched.platform().workers; ++worker)
      for (const FlowStore::Shard shard = store.shard(worker);
           const Flow& flow : shard.records.first(shard.header.used))
        if (flow.live)
          seeds.push_back(copy_of({reinterpret_cast<const uint8_t*>(&flow), sizeof flow}));
    watched.reset();
  }
  return seeds;
}

}  // namespace

Target state_target() {
  return {{run_network, network_seeds, true},
          {run_routes, routes_seeds, true},
          {run_keys, keys_seeds, true},
          {run_flow_header, flow_header_seeds},
          {run_flow_records, flow_record_seeds}};
}

}  // namespace nimbus::fuzz
