// `workers`: one worker, and two. A generator would need a third CPU, so each worker's queue plays
// its own capture file over and over, and the uplink throws away what it is given.
#include <thread>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "config/control.h"
#include "lab/place.h"
#include "net/pcapng.h"
#include "race.h"

namespace nimbus::bench {
namespace {

constexpr size_t flows_in_a_queue = 512;  // The driver keeps a buffer for each frame.

std::string capture_of(std::span<const Bytes> frames) {
  Writer file;
  file.bytes(pcapng::section_header()).bytes(pcapng::ethernet_interface("host"));
  for (const Bytes& frame : frames) file.bytes(pcapng::enhanced_packet({.bytes = frame}));
  const Bytes bytes = file.take();
  return {bytes.begin(), bytes.end()};
}

double millions_per_second(const Workload& job, size_t workers, Duration sample) {
  Contender nimbus{"nimbus", "/run/workers"};
  remove_tree(nimbus.directory);
  make_directories(nimbus.directory);
  const std::vector<Bytes> frames = job.frames(workers * flows_in_a_queue);
  std::string host = "net_pcap0,infinite_rx=1";
  Json cpus = Json::array();
  for (size_t queue = 0; queue < workers; ++queue) {
    const std::string path = nimbus.path(fmt::format("{}.pcapng", queue));
    write_file(path,
               capture_of(std::span(frames).subspan(queue * flows_in_a_queue, flows_in_a_queue)));
    host += ",rx_pcap=" + path;
    cpus.push_back(std::stoi(split(Race::both_cpus(), ',').at(1 - queue)));
  }
  const Json uplink{
      {"name", "fabric"}, {"device", "net_null0,no-rx=1"}, {"nextHopMac", Workload::switch_mac}};
  const Json platform{{"uplinks", Json::array({uplink})},
                      {"hostPorts", Json::array({{{"name", "host"}, {"device", host}}})},
                      {"workers", workers},
                      {"cpus", cpus},
                      {"controlSocket", nimbus.path("control")},
                      {"metrics", "off"}};
  write_file(nimbus.path("config.json"), serialise({{"platform", platform}}));
  nimbus.processes.emplace_back(
      Command{lab::program("nimbus-dataplane"), "--config", nimbus.path("config.json")},
      nimbus.path("log"));
  nimbus.await("control");
  const config::DataplaneClient control(nimbus.path("control"));
  control.apply(job.network());

  const auto sent = [&] {
    return control.status()["ports"].items().front()["sent"].as<uint64_t>();
  };
  std::this_thread::sleep_for(200ms);
  const uint64_t before = sent();
  const Instant start = Clock::now();
  std::this_thread::sleep_for(sample);
  const auto count = static_cast<double>(sent() - before);
  return count / seconds(Clock::now() - start) / 1e6;
}

}  // namespace

std::vector<Measurement> workers(const Settings& settings) {
  const Race race;
  Race::use_both_cpus();
  std::vector<Measurement> results;
  for (const auto& [name, job] :
       {std::pair("route", Workload()), {"firewall", {.rule_count = 1000}}}) {
    Measurement two{name, "nimbus", "Mpps"};
    Measurement one{name, "one-worker", "Mpps"};
    for (int round = 0; round < settings.rounds; ++round) {
      two.rounds.push_back(millions_per_second(job, 2, settings.sample));
      one.rounds.push_back(millions_per_second(job, 1, settings.sample));
    }
    results.insert(results.end(), {two, one});
  }
  return results;
}

}  // namespace nimbus::bench
