// What Nimbus aims for, and how a run's figures stand against that.
#pragma once

#include "scenario.h"

namespace nimbus::bench {

struct Standing {
  std::string name;      // Of the case.
  std::string compared;  // What the figure is a multiple of, or else its unit.
  double figure = 0;
  double bound = 0;
  bool is_ceiling = false;

  bool is_met() const { return is_ceiling ? figure <= bound : figure >= bound; }
};

struct Outcome {
  std::string scenario;
  std::vector<Measurement> measurements;

  std::vector<Standing> standings() const;
};

}  // namespace nimbus::bench
