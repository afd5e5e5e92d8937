// `route`: 64-byte UDP through a source check, 10,000 routes and VXLAN, on one core.
#include <sched.h>
#include <sys/mount.h>

#include <csignal>

#include "base/files.h"
#include "contenders.h"
#include "dataplane/ports/ethdev.h"
#include "generator.h"
#include "scenario.h"
#include "workload.h"

namespace nimbus::bench {
namespace {

struct Entrant {
  Contender contender;
  uint16_t host_port = 0;
  uint16_t fabric_port = 0;

  // They all poll one CPU, so only the one being measured may run.
  void set_running(bool running) const {
    for (const Child& process : contender.processes) process.signal(running ? SIGCONT : SIGSTOP);
  }
};

// OVS makes kernel interfaces, and DPDK leaves directories in /run.
void leave_no_trace() {
  checked(unshare(CLONE_NEWNET | CLONE_NEWNS), "make namespaces");
  checked(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "make mounts private");
  checked(mount("bench", "/run", "tmpfs", 0, nullptr), "mount a private /run");
}

double millions_per_second(Generator& generator, const Entrant& entrant, Direction direction,
                           const std::vector<Bytes>& frames, const Settings& settings) {
  const std::string& name = entrant.contender.name;
  const auto send = [&](Duration duration) {
    return direction == Direction::host_to_fabric
               ? generator.run(entrant.host_port, entrant.fabric_port, frames, duration)
               : generator.run(entrant.fabric_port, entrant.host_port, frames, duration);
  };
  entrant.set_running(true);
  // Every flow must have been seen, since OVS is slow until it has cached them.
  double warmed = 0;
  const auto is_warm = [&] {
    warmed += send(250ms).per_second / 4;
    return warmed > 50 * Workload::route_count;
  };
  if (!eventually(is_warm, 60s, 0s)) fail("{} forwards next to nothing", name);
  const Generator::Arrivals arrivals = send(settings.sample);
  entrant.set_running(false);

  for (const Bytes& frame : arrivals.sample) {
    if (name == "limit" && std::ranges::count(frames, frame) == 1) continue;
    if (const std::string fault = Workload::fault_in(frame, direction); !fault.empty())
      fail("{} sent a bad packet: {}", name, fault);
  }
  return arrivals.per_second / 1e6;
}

}  // namespace

std::vector<Measurement> route(const Settings& settings) {
  const auto cpus = dataplane::allowed_cpus();
  if (cpus.size() < 2) fail("route needs two CPUs: one for the contender, one for the generator");
  leave_no_trace();
  Generator generator;

  std::list<Entrant> entrants;
  for (const auto& [name, start] :
       {std::pair("nimbus", &start_nimbus), std::pair("ovs-dpdk", &start_ovs),
        std::pair("limit", &start_limit)}) {
    Entrant& entrant = entrants.emplace_back();
    Contender& contender = entrant.contender = {name, fmt::format("/run/{}", name), cpus.back()};
    make_directories(contender.directory);
    start(contender);
    contender.await("host");
    contender.await("fabric");
    entrant.host_port = generator.connect(contender.path("host"));
    entrant.fabric_port = generator.connect(contender.path("fabric"));
    entrant.set_running(false);
  }
  dataplane::pin_to_cpu(cpus.front());

  std::vector<Measurement> results;
  for (const auto& [name, direction] : {std::pair("host-to-fabric", Direction::host_to_fabric),
                                        std::pair("fabric-to-host", Direction::fabric_to_host)}) {
    const auto frames = Workload::frames(direction);
    const size_t first = results.size();
    for (const Entrant& entrant : entrants)
      results.push_back({name, entrant.contender.name, "Mpps"});
    for (int round = 0; round < settings.rounds; ++round)
      for (size_t nth = first; const Entrant& entrant : entrants)
        results[nth++].rounds.push_back(
            millions_per_second(generator, entrant, direction, frames, settings));
  }
  return results;
}

}  // namespace nimbus::bench
