// Contenders that take turns on one CPU, with the generator on another.
#pragma once

#include <functional>

#include "contenders.h"
#include "scenario.h"
#include "workload.h"

namespace nimbus::bench {

struct Entrant {
  Contender contender;
  uint16_t host_port = 0;
  uint16_t fabric_port = 0;
};

// The first one moves this process into namespaces of its own, for good.
class Race {
 public:
  explicit Race(std::string scenario);

  const Entrant& enter(const std::string& name, const std::function<void(Contender&)>& start);

  // `fault_in` says what is wrong with a frame that arrived, if anything.
  using Check = std::function<std::string(const Bytes& frame)>;
  static double millions_per_second(const Entrant& entrant, Direction direction,
                                    const std::vector<Bytes>& frames, const Settings& settings,
                                    const Check& fault_in);

  // Runs `action` where the contenders run, while they are stopped.
  static void on_contenders_cpu(const std::function<void()>& action);

 private:
  std::string scenario_;
  std::list<Entrant> entrants_;
};

// For the limit, which forwards without looking.
Race::Check is_one_of(const std::vector<Bytes>& frames);

}  // namespace nimbus::bench
