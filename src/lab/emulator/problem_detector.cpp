// Stands in for node-problem-detector, and for the GPUs and InfiniBand adapters that it watches.
#include <thread>

#include "base/files.h"
#include "base/json.h"
#include "kube/client.h"
#include "kube/workloads.h"
#include "lab/catalogue.h"
#include "lab/emulator/commands.h"

namespace nimbus::lab {

void detect_problems(const std::string& kubeconfig) {
  const kube::Client client(kube::https_transport(kube::find_credentials(kubeconfig)),
                            "problem-detector");
  const kube::Name node{.name = std::string(trim(read_file("/proc/sys/kernel/hostname")))};
  kube::Conditions known;
  // Like the real one, it says a problem again from time to time, in case that has been undone.
  for (int round = 0;; ++round) {
    for (const std::string fault : fault::of_nodes) {
      const bool is_present = file_exists(fmt::format("{}/{}", faults_in_host, fault));
      if (!is_present && !known.contains(fault)) continue;
      const bool is_news = kube::set_condition(
          known, fault, {is_present, is_present ? fault : "Cleared", "by nimbus lab fault"},
          WallClock::now());
      try {
        if (is_news || (is_present && round % 10 == 0))
          client.set_condition(kube::Node::kind, node, known[fault].to_json(fault));
      } catch (const Failure&) {
        known[fault] = {};
      }
    }
    std::this_thread::sleep_for(200ms);
  }
}

}  // namespace nimbus::lab
