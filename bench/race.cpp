#include "race.h"

#include <sched.h>
#include <sys/mount.h>

#include <csignal>

#include "base/files.h"
#include "dataplane/ports/ethdev.h"
#include "generator.h"

namespace nimbus::bench {
namespace {

// OVS makes kernel interfaces, and DPDK leaves directories in /run.
std::vector<unsigned> leave_no_trace() {
  std::vector<unsigned> cpus = dataplane::allowed_cpus();
  if (cpus.size() < 2) fail("this needs two CPUs: one for the contender, one for the generator");
  checked(unshare(CLONE_NEWNET | CLONE_NEWNS), "make namespaces");
  checked(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "make mounts private");
  checked(mount("bench", "/run", "tmpfs", 0, nullptr), "mount a private /run");
  return cpus;
}

// DPDK starts once in a process.
struct Track {
  std::vector<unsigned> cpus = leave_no_trace();
  Generator generator;
};

Track& track() {
  static Track only;
  return only;
}

// They all poll one CPU, so only the one being measured may run.
void set_running(const Entrant& entrant, bool running) {
  for (const Child& process : entrant.contender.processes)
    process.signal(running ? SIGCONT : SIGSTOP);
}

}  // namespace

Race::Race(std::string scenario) : scenario_(std::move(scenario)) {
  dataplane::pin_to_cpu(track().cpus.front());
}

const Entrant& Race::enter(const std::string& name, const std::function<void(Contender&)>& start) {
  Entrant& entrant = entrants_.emplace_back();
  Contender& contender =
      entrant.contender = {name, fmt::format("/run/{}/{}", scenario_, name), track().cpus.back()};
  make_directories(contender.directory);
  start(contender);
  contender.await("host");
  contender.await("fabric");
  entrant.host_port = track().generator.connect(contender.path("host"));
  entrant.fabric_port = track().generator.connect(contender.path("fabric"));
  set_running(entrant, false);
  return entrant;
}

double Race::millions_per_second(const Entrant& entrant, Direction direction,
                                 const std::vector<Bytes>& frames, const Settings& settings,
                                 const Check& fault_in) {
  const std::string& name = entrant.contender.name;
  Generator& generator = track().generator;
  const auto send = [&](Duration duration) {
    return direction == Direction::host_to_fabric
               ? generator.run(entrant.host_port, entrant.fabric_port, frames, duration)
               : generator.run(entrant.fabric_port, entrant.host_port, frames, duration);
  };
  set_running(entrant, true);
  // Every flow must have been seen, since OVS is slow until it has cached them.
  double warmed = 0;
  const auto is_warm = [&] {
    warmed += send(250ms).per_second / 4;
    return warmed > 50 * static_cast<double>(frames.size());
  };
  if (!eventually(is_warm, 60s, 0s)) fail("{} forwards next to nothing", name);
  const Generator::Arrivals arrivals = send(settings.sample);
  set_running(entrant, false);

  for (const Bytes& frame : arrivals.sample)
    if (const std::string fault = fault_in(frame); !fault.empty())
      fail("{} sent a bad packet: {}", name, fault);
  return arrivals.per_second / 1e6;
}

void Race::on_contenders_cpu(const std::function<void()>& action) {
  dataplane::pin_to_cpu(track().cpus.back());
  action();
  dataplane::pin_to_cpu(track().cpus.front());
}

Race::Check is_one_of(const std::vector<Bytes>& frames) {
  return [&frames](const Bytes& frame) {
    return std::ranges::count(frames, frame) == 1 ? "" : "it was changed";
  };
}

}  // namespace nimbus::bench
