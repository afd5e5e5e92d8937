// Contenders that take turns on one CPU, with the generator on another.
#pragma once

#include <functional>

#include "contenders.h"
#include "generator.h"
#include "scenario.h"

namespace nimbus::bench {

// Says what is wrong with a frame that arrived, if anything.
using FrameCheck = std::function<std::string(ByteView frame)>;

struct Entrant {
  Contender contender;
  uint16_t host_port = 0;
  uint16_t fabric_port = 0;

  Way way(Direction direction) const {
    return direction == Direction::host_to_fabric ? Way{host_port, fabric_port}
                                                  : Way{fabric_port, host_port};
  }
};

// They all poll one CPU, so a contender runs only during its turn.
class Turn {
 public:
  explicit Turn(const Entrant& entrant);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  // A port drops what it is given until the contender has seen it come up.
  void await_ports(ByteView frame) const;

  // Opens each flow, and answers it. Returns the answers, which differ with a NAT's choice of
  // ports.
  Script establish(const Workload& job, const Script& frames) const;

  void warm_up(Direction direction, const Script& script) const;

  // Gives the contender the settings with which it has the highest rate, and fills its caches.
  void tune(const std::function<double()>& rate) const;
  void tune(Direction direction, const Script& script) const;

  Rate millions_per_second(Direction direction, const Script& script, Duration sample,
                           const FrameCheck& fault_in) const;
  // Sends each frame once, as fast as it can. Returns how long that took.
  Duration once(Direction direction, const Script& script, const FrameCheck& fault_in = {}) const;
  Rate thousands_of_connections(const Script& connections, Duration sample,
                                const FrameCheck& fault_in) const;
  std::vector<double> delays(Direction direction, const Script& script, double per_second,
                             Duration sample) const;

 private:
  void settle(Direction direction, const Script& script) const;
  void check(const std::vector<Bytes>& sample, const FrameCheck& fault_in) const;

  const Entrant& entrant_;
};

// The first one moves this process into namespaces of its own, for good.
class Race {
 public:
  Race();
  Race(const Race&) = delete;
  Race& operator=(const Race&) = delete;
  ~Race();

  const Entrant& enter(const std::string& name, const std::function<void(Contender&)>& start);
  // Nimbus, OVS, and VPP if it is on PATH.
  std::vector<const Entrant*> enter_routers(const Workload& job);

  static std::string both_cpus();
  static void use_both_cpus();  // For this thread, until the next Race.

  // Runs `action` where the contenders run, while they are stopped.
  static void on_contenders_cpu(const std::function<void()>& action);

 private:
  std::string directory_;
  std::list<Entrant> entrants_;
};

struct Lane {
  Measurement measurement;
  std::function<Rate(Duration)> rate_over;
};

// A virtual machine's speed can halve from one second to the next. So a round is made of short
// slices, in which the lanes take turns.
int64_t slices_in(Duration round);
void run_rounds(std::vector<Lane> lanes, const Settings& settings,
                std::vector<Measurement>& results);

FrameCheck is_routed(const Workload& job, Direction direction);
// For the limit, which forwards without looking.
FrameCheck is_one_of(const Script& script);

}  // namespace nimbus::bench
