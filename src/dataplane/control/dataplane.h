// The control thread: one loop that takes in config, routes and the gateway's packets, and
// publishes new tables to the workers.
#pragma once

#include "base/unix_socket.h"
#include "config/file.h"
#include "dataplane/control/bgp_connection.h"
#include "dataplane/control/boot_link.h"
#include "dataplane/control/capture.h"
#include "dataplane/control/kernel_underlay.h"
#include "dataplane/control/pace.h"
#include "dataplane/control/saved_state.h"
#include "dataplane/esp/keyring.h"
#include "dataplane/ports/engine.h"
#include "dataplane/ports/host_links.h"
#include "dataplane/tables/router.h"
#include "metrics/server.h"

namespace nimbus::dataplane {

class Dataplane {
 public:
  Dataplane(std::string config_path, const config::File& file);

  // Until SIGINT or SIGTERM.
  // Returns whether it ended because it was asked to restart.
  bool run();

 private:
  void wait(const Doorbell& signal_bell) const;
  void step(Instant now);
  void follow_keys(Instant now);
  void publish();
  void learn_routes(Instant now);
  void save_routes();
  void follow_network();

  // `call` is what to save; there is none if the config file sets the network.
  void apply(config::Network network, std::string_view call = {});
  void reload();
  Json answer(std::string_view line, Instant now);

  std::string config_path_;
  bool file_sets_network_;
  LineServer server_;  // First: it refuses a second data plane before that touches any port.
  SavedState saved_;
  Keyring keyring_;
  Router router_;
  Engine engine_;
  HostLinks host_links_;
  KernelUnderlay underlay_;
  BgpConnection bgp_;
  BootLink boot_link_;
  Gateway gateway_;
  Capture capture_;
  metrics::Server metrics_;

  bool keys_outdated_ = true;
  Instant next_key_check_;
  bool restart_asked_ = false;
  bool underlay_outdated_ = true;
  std::vector<evpn::Route> saved_routes_;
  std::shared_ptr<const Tables> tables_at_last_save_;
  Pace saving_{2s, 30s};
  Pace learning_{0s, 100ms};
};

}  // namespace nimbus::dataplane
