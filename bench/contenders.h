// The programs that race. Each gets one CPU for all its threads, and serves two vhost-user sockets
// in its directory, named host and fabric.
#pragma once

#include <functional>
#include <list>

#include "base/process.h"
#include "workload.h"

namespace nimbus::bench {

struct Contender {
  std::string name;
  std::string directory;
  unsigned cpu = 0;
  std::list<Child> processes;
  std::vector<std::function<void()>> tunings;  // Settings to choose the best of.
  std::string dataplane;                       // For start_nimbus(), if not this build's.

  std::string path(const std::string& file) const { return directory + "/" + file; }
  void start(Command command);
  void await(const std::string& file) const;
};

// With `model`, its ports have the lab's embedded switch, with those settings.
void start_nimbus(Contender& contender, const config::Network& network,
                  const std::string& model = "", const std::string& crypto_device = "");
void start_vpp(Contender& contender, const Workload& job);
void start_ovs(Contender& contender, const Workload& job);

// Forwards without looking, so it shows what the ports and the generator allow.
void start_limit(Contender& contender);

}  // namespace nimbus::bench
