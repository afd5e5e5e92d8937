// The control thread: one loop that takes in config, routes and the gateway's packets, and
// publishes new tables to the workers.
#pragma once

#include "base/unix_socket.h"
#include "config/file.h"
#include "dataplane/control/bgp_connection.h"
#include "dataplane/control/capture.h"
#include "dataplane/control/flow_export.h"
#include "dataplane/control/kernel_underlay.h"
#include "dataplane/control/pace.h"
#include "dataplane/control/saved_state.h"
#include "dataplane/control/speaker_link.h"
#include "dataplane/control/traffic_counts.h"
#include "dataplane/esp/keyring.h"
#include "dataplane/gateway/epoch_exchange.h"
#include "dataplane/ports/engine.h"
#include "dataplane/ports/host_links.h"
#include "dataplane/tables/router.h"
#include "dataplane/upgrade/predecessor.h"
#include "dataplane/upgrade/signal_pipe.h"
#include "dataplane/upgrade/successor.h"
#include "metrics/server.h"

namespace nimbus::dataplane {

class Dataplane {
 public:
  enum class Ending : uint8_t { stopped, to_restart, handed_over };

  // With a `predecessor`, it takes over from that.
  Dataplane(std::string config_path, const config::File& file, const SignalPipe& signal_pipe,
            Predecessor* predecessor);

  Ending run();

 private:
  bool is_in_charge() const { return predecessor_ == nullptr || predecessor_->has_handed_over(); }
  void wait(const Notifier& signal_notifier);
  void step(Instant now);
  void serve_gateway(Instant now);
  void export_flows();
  void announce();
  bool follow_carriers(Instant now);
  void follow_keys(Instant now);
  SwitchPorts usable_switch_ports();
  void publish();
  void learn_routes(Instant now);
  void save_routes();
  void follow_network();

  // `call` is what to save; there is none if the config file sets the network.
  void apply(config::Network network, std::string_view call = {});
  std::optional<config::Network> reread_file() const;
  void reload();
  Json answer(std::string_view line, Instant now);
  Json status();
  Json tenant_report(const Field& request);
  void serve_metrics();

  // In upgrading.cpp.
  config::Upgrade begin_upgrade(const std::string& id);
  void check_upgradable() const;
  void hand_over(Instant now);
  void give_up_upgrade(const std::string& problem);
  void take_over();

  std::string config_path_;
  std::string program_ = own_executable();  // By its path, where a newer one may come to be.
  const SignalPipe& signal_pipe_;
  Predecessor* predecessor_;
  std::string run_;
  bool spare_source_;
  bool file_sets_network_;
  LineServer server_;  // First: it refuses a second data plane before that touches any port.
  SavedState saved_;
  Keyring keyring_;
  EpochExchange epochs_;
  Router router_;
  Engine engine_;
  HostLinks host_links_;
  KernelUnderlay underlay_;
  BgpConnection bgp_;
  SandboxLink boot_link_;
  SpeakerLink speaker_;
  FlowExport flow_export_;
  TrafficCounts traffic_;
  Gateway gateway_;
  Capture capture_;
  std::optional<Successor> successor_;  // It takes the metrics' port once this has gone.
  std::optional<metrics::Server> metrics_;
  std::optional<config::Upgrade> upgrade_;

  bool keys_outdated_ = true;
  Instant next_key_check_;
  Instant next_carrier_check_;
  std::optional<Ending> ending_;
  bool underlay_outdated_ = true;
  std::vector<evpn::Route> saved_routes_;
  std::shared_ptr<const Tables> tables_at_last_save_;
  Pace saving_{2s, 30s};
  Pace learning_{0s, 100ms};
};

}  // namespace nimbus::dataplane
