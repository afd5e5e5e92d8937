// One server: its two BMCs, its DPU's operator, and its host's kubelet and agent. The operator
// decides with the real one's functions. The BMCs have as much of Redfish as a healthy server
// needs; src/lab/emulator has their quirks.
#pragma once

#include "agent.h"
#include "api_server.h"
#include "controller/runtime/jobs/bundles.h"

namespace nimbus::simulation {

// What a server is plugged into.
struct Surroundings {
  SimulatedTime& time;
  ApiServer& management;
  std::map<std::string, ApiServer>& clusters;  // By tenant.
  Bundles& bundles;
  std::function<void()> on_change;  // Of what is in force or running.
};

class Server {
 public:
  // Without BMCs, its DPU is running already and its host is left alone.
  Server(const Surroundings& around, const std::string& machine, bool has_bmcs);

  // With a status of zero if it does not answer.
  http::Response answer(bool of_dpu, const http::Request& request);
  // Some object that its operator watches has changed.
  void wake() const { has_news_.notify_all(); }

  const std::string name;
  const std::string dpu;
  bool are_bmcs_hung = false;
  bool is_operator_down = false;

  std::optional<api::Dpu> in_force;
  bool is_host_on = false;
  std::string booted_for;         // A tenant, while the host runs its image.
  std::set<std::string> data_of;  // The tenants that have used its drive since it was erased.

 private:
  Json resource(bool of_dpu, const std::string& path) const;
  void act(bool of_dpu, const std::string& path, const Json& body);
  void install_bundle(const std::string& url);
  void switch_power(bool on);
  void stop_host();

  void run(const std::stop_token& stop);
  bool may_read(const api::Dpu& object) const;
  void operate(const api::Dpu& object);
  void boot_host();
  void play_agent();

  const Surroundings& around_;
  bool is_dpu_on_;
  bool has_given_up_ = false;  // Its host found no network, from cold.
  std::array<std::string, 2> passwords_{"secret", "secret"};  // The host's BMC's, and the DPU's.
  Agent agent_;
  int dpu_starts_ = 0;
  int host_starts_ = 0;
  std::string enrolment_;
  std::string user_;
  std::optional<kube::Heartbeat> heartbeat_;
  Condition has_news_;
  Task task_;
};

}  // namespace nimbus::simulation
