#include "race.h"

#include <sched.h>
#include <sys/mount.h>

#include <csignal>
#include <map>

#include "base/files.h"
#include "dataplane/ports/ethdev.h"

namespace nimbus::bench {
namespace {

constexpr Duration slice = 200ms;

// OVS makes kernel interfaces, DPDK leaves directories in /run, and VPP files in /dev/shm.
std::vector<unsigned> leave_no_trace() {
  std::vector<unsigned> cpus = dataplane::allowed_cpus();
  if (cpus.size() < 2) fail("this needs two CPUs: one for the contender, one for the generator");
  checked(unshare(CLONE_NEWNET | CLONE_NEWNS), "make namespaces");
  checked(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "make mounts private");
  // A kernel without transparent huge pages refuses the option.
  if (mount("bench", "/run", "tmpfs", 0, "huge=advise") != 0)
    checked(mount("bench", "/run", "tmpfs", 0, nullptr), "mount a private /run");
  checked(mount("bench", "/dev/shm", "tmpfs", 0, nullptr), "mount a private /dev/shm");
  run_checked({"ip", "link", "set", "lo", "up"});
  return cpus;
}

// DPDK starts once in a process.
struct Track {
  std::vector<unsigned> cpus = leave_no_trace();
  Generator generator;
  int races = 0;
};

Track& track() {
  static Track only;
  return only;
}

void signal_all(const Contender& contender, int signal) {
  for (const Child& process : contender.processes) process.signal(signal);
}

}  // namespace

Turn::Turn(const Entrant& entrant) : entrant_(entrant) { signal_all(entrant.contender, SIGCONT); }

Turn::~Turn() { signal_all(entrant_.contender, SIGSTOP); }

void Turn::check(const std::vector<Bytes>& sample, const FrameCheck& fault_in) const {
  if (sample.empty()) fail("{} forwards nothing", entrant_.contender.name);
  for (const Bytes& frame : sample)
    if (const std::string fault = fault_in(frame); !fault.empty())
      fail("{} sent a bad packet: {}", entrant_.contender.name, fault);
}

void Turn::await_ports(ByteView frame) const {
  const Script script({Bytes(frame.begin(), frame.end())});
  const auto passes = [&] {
    return track()
               .generator.flood(entrant_.way(Direction::host_to_fabric), script, 10ms)
               .per_second > 0;
  };
  if (!eventually(passes, 60s, 0s)) fail("{} forwards nothing", entrant_.contender.name);
}

Script Turn::establish(const Workload& job, const Script& frames) const {
  constexpr Direction out = Direction::host_to_fabric;
  await_ports(frames[0]);
  if (job.balances) {
    std::vector<Bytes> requests;
    for (size_t nth = 0; nth < frames.size(); ++nth)
      requests.push_back(job.request_for(frames[nth]));
    track().generator.exchange(entrant_.way(Direction::fabric_to_host), Script(requests));
  }
  std::vector<Bytes> arrived = track().generator.exchange(entrant_.way(out), frames);
  check(arrived, is_routed(job, out));
  for (Bytes& frame : arrived) frame = job.reply_to(frame);
  Script replies(arrived);
  track().generator.exchange(entrant_.way(Direction::fabric_to_host), replies);
  return replies;
}

// Until each flow has been seen twice, and any cache has had time to fill.
void Turn::warm_up(Direction direction, const Script& script) const {
  double warmed = 0;
  const auto is_warm = [&] {
    warmed += track().generator.flood(entrant_.way(direction), script, 100ms).per_second / 10;
    return warmed > std::max(2 * static_cast<double>(script.size()), 300'000.0);
  };
  if (!eventually(is_warm, 60s, 0s)) fail("{} forwards next to nothing", entrant_.contender.name);
}

// The processor's caches hold another contender's data.
void Turn::settle(Direction direction, const Script& script) const {
  track().generator.flood(entrant_.way(direction), script, 25ms);
}

void Turn::tune(const std::function<double()>& rate) const {
  const auto& tunings = entrant_.contender.tunings;
  std::vector<double> totals(tunings.size());
  for (size_t trial = 0; trial < 2 * tunings.size(); ++trial) {
    tunings[trial % tunings.size()]();
    totals[trial % tunings.size()] += rate();
  }
  if (!tunings.empty())
    tunings[static_cast<size_t>(std::ranges::max_element(totals) - totals.begin())]();
  rate();
}

void Turn::tune(Direction direction, const Script& script) const {
  tune([&] {
    warm_up(direction, script);
    return track().generator.flood(entrant_.way(direction), script, slice).per_second;
  });
}

Rate Turn::millions_per_second(Direction direction, const Script& script, Duration sample,
                               const FrameCheck& fault_in) const {
  settle(direction, script);
  const Generator::Arrivals arrivals =
      track().generator.flood(entrant_.way(direction), script, sample);
  check(arrivals.sample, fault_in);
  return {arrivals.per_second / 1e6, arrivals.is_generator_bound ? 1.0 : 0.0};
}

Duration Turn::once(Direction direction, const Script& script, const FrameCheck& fault_in) const {
  const Generator::Arrivals arrivals =
      track().generator.flood_once(entrant_.way(direction), script);
  if (fault_in) check(arrivals.sample, fault_in);
  return std::chrono::duration_cast<Duration>(
      std::chrono::duration<double>(static_cast<double>(script.size()) / arrivals.per_second));
}

Rate Turn::thousands_of_connections(const Script& connections, Duration sample,
                                    const FrameCheck& fault_in) const {
  const Generator::Arrivals arrivals =
      track().generator.converse(entrant_.way(Direction::host_to_fabric), connections, sample);
  check(arrivals.sample, fault_in);
  return {arrivals.per_second / 1e3};
}

std::vector<double> Turn::delays(Direction direction, const Script& script, double per_second,
                                 Duration sample) const {
  settle(direction, script);
  return track().generator.time_frames(entrant_.way(direction), script, per_second, sample);
}

Race::Race() : directory_(fmt::format("/run/race-{}", track().races++)) {
  dataplane::pin_to_cpu(track().cpus.front());
}

Race::~Race() {
  for (const Entrant& entrant : entrants_) {
    const Turn turn(entrant);
    for (const uint16_t port : {entrant.host_port, entrant.fabric_port})
      dataplane::close_ethdev(port);
  }
  entrants_.clear();
  remove_tree(directory_);
}

const Entrant& Race::enter(const std::string& name, const std::function<void(Contender&)>& start) {
  std::list<Entrant> entering(1);
  Entrant& entrant = entering.front();
  Contender& contender = entrant.contender = {name, directory_ + "/" + name, track().cpus.back()};
  make_directories(contender.directory);
  start(contender);
  contender.await("host");
  contender.await("fabric");
  entrant.host_port = track().generator.connect(contender.path("host"));
  entrant.fabric_port = track().generator.connect(contender.path("fabric"));
  signal_all(contender, SIGSTOP);
  entrants_.splice(entrants_.end(), entering);
  return entrant;
}

std::vector<const Entrant*> Race::enter_routers(const Workload& job) {
  std::vector routers{
      &enter("nimbus", [&](Contender& nimbus) { start_nimbus(nimbus, job.network()); }),
      &enter("ovs-dpdk", [&](Contender& ovs) { start_ovs(ovs, job); })};
  if (find_program("vpp"))
    routers.push_back(&enter("vpp", [&](Contender& vpp) { start_vpp(vpp, job); }));
  return routers;
}

std::string Race::both_cpus() {
  return fmt::format("{},{}", track().cpus.front(), track().cpus.back());
}

void Race::use_both_cpus() {
  run_checked({"taskset", "--pid", "--cpu-list", both_cpus(), std::to_string(getpid())});
}

void Race::on_contenders_cpu(const std::function<void()>& action) {
  dataplane::pin_to_cpu(track().cpus.back());
  action();
  dataplane::pin_to_cpu(track().cpus.front());
}

int64_t slices_in(Duration round) { return std::max<int64_t>(round / slice, 1); }

void run_rounds(std::vector<Lane> lanes, const Settings& settings,
                std::vector<Measurement>& results) {
  const int64_t slices = slices_in(settings.sample);
  for (int round = 0; round < settings.rounds; ++round) {
    std::vector<Rate> means(lanes.size());
    for (int64_t turn = 0; turn < slices; ++turn) {
      for (size_t nth = 0; nth < lanes.size(); ++nth) {
        const Rate rate = lanes[nth].rate_over(settings.sample / slices);
        means[nth].value += rate.value / static_cast<double>(slices);
        means[nth].generator_bound += rate.generator_bound / static_cast<double>(slices);
      }
    }
    for (size_t nth = 0; nth < lanes.size(); ++nth) lanes[nth].measurement.add(means[nth]);
  }
  for (Lane& lane : lanes) results.push_back(std::move(lane.measurement));
}

FrameCheck is_routed(const Workload& job, Direction direction) {
  return [job, direction](ByteView frame) { return job.fault_in(frame, direction); };
}

FrameCheck is_one_of(const Script& script) {
  const auto hash_of = [](ByteView frame) {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(frame.data()), frame.size()});
  };
  std::vector<size_t> hashes;
  for (size_t nth = 0; nth < script.size(); ++nth) hashes.push_back(hash_of(script[nth]));
  std::ranges::sort(hashes);
  return [=](ByteView frame) {
    return std::ranges::binary_search(hashes, hash_of(frame)) ? "" : "it was changed";
  };
}

}  // namespace nimbus::bench
