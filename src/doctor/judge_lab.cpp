#include "base/text.h"
#include "doctor/lab_machine.h"
#include "lab/lab.h"
#include "lab/size.h"

namespace nimbus::doctor {
namespace {

Finding judge_memory(const LabFacts& facts) {
  if (facts.lab_is_up) return {"memory", "a lab is up already"};
  const long free = facts.available_mebibytes;
  int machines = 0;
  while (machines < lab::max_machines && lab::Size{machines + 1}.mebibytes() <= free) ++machines;
  if (machines >= lab::usual_machines)
    return {"memory", fmt::format("{} MiB are free, enough for {} Machines", free, machines)};
  return {"memory",
          fmt::format("{} MiB are free, and {} Machines need {}", free, lab::usual_machines,
                      lab::Size().mebibytes()),
          machines == 0 ? "Free some memory"
                        : fmt::format("Free some, or run `nimbus lab up --machines {}`", machines)};
}

Finding judge_programs(const std::vector<std::string>& missing) {
  if (missing.empty()) return {"programs", "all are there"};
  return {"programs", "it lacks " + join(missing),
          "In a checkout, run `make`. The package nimbus-lab fetches them at its first start"};
}

Findings judge_kernel(const std::map<std::string, std::string>& refused) {
  if (refused.empty()) return {{"kernel", "it has all that the lab uses"}};
  // Each other feature was tried in namespaces, so its refusal would only repeat this one.
  if (refused.contains(namespaces_feature))
    return {{"kernel", "no namespaces: " + refused.at(namespaces_feature),
             "Use a virtual machine, or a privileged container"}};
  Findings findings;
  for (const auto& [module, cause] : refused)
    findings.push_back({"kernel", fmt::format("no {}: {}", module, cause),
                        fmt::format("Run `modprobe {}`, or boot Debian's own kernel", module)});
  return findings;
}

}  // namespace

Findings judge(const LabFacts& facts) {
  Findings findings{judge_memory(facts), judge_programs(facts.missing_programs)};
  if (facts.is_root)
    std::ranges::move(judge_kernel(facts.refused_features), std::back_inserter(findings));
  else
    findings.push_back({"root", "this is not root, and there is no sudo",
                        "Run it as root, which can try the kernel too"});
  return findings;
}

}  // namespace nimbus::doctor
