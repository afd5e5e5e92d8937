#include "dpu_operator/fabric.h"

#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/unix_socket.h"

namespace nimbus::dpu_operator {
namespace {

constexpr const char* config_path = "/etc/frr/frr.conf";
constexpr const char* reload_tool = "/usr/lib/frr/frr-reload.py";
constexpr const char* our_routes = "110";  // A routing protocol number that no one else uses.

// Asks a daemon directly, since starting vtysh each second would cost more than all else we do.
std::string ask(const std::string& daemon, const std::string& command) {
  const Fd socket = connect_unix(fmt::format("/run/frr/{}.vty", daemon), 5s);
  const std::string success(4, '\0');
  std::string reply;
  for (const std::string& line : {std::string("enable"), command}) {
    write_all(socket.get(), line + '\0', daemon);
    reply = receive_until(socket, success, daemon);
  }
  return reply;
}

std::string running_config() {
  return ask("zebra", "show running-config") + ask("bgpd", "show running-config");
}

// FRR refuses routes whose next hop is an address of its own host, so the VTEP is on no interface.
// A blackhole route lets FRR announce it, and swallows the kernel's copy of each VXLAN packet.
void prepare_kernel(const std::optional<FabricIdentity>& identity, bool identity_changed) {
  std::string commands = fmt::format("address replace {}/32 dev lo\n", config::Evpn().peer);
  const std::string listed = run_checked({"ip", "-json", "route", "show", "proto", our_routes});
  for (const Field& route : Field::parse_json(listed).items())
    if (identity_changed && (!identity || route["dst"].text() != identity->vtep.text()))
      commands +=
          fmt::format("route delete blackhole {} proto {}\n", route["dst"].text(), our_routes);
  if (identity)
    commands += fmt::format("route replace blackhole {}/32 proto {}\n", identity->vtep, our_routes);
  run_checked({"ip", "-batch", "-"}, commands);
}

}  // namespace

Fabric::Fabric(std::vector<std::string> uplinks, const Notifier& notifier)
    : uplinks_(std::move(uplinks)),
      changed_(notifier),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Fabric::want(const std::optional<FabricIdentity>& identity) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(desired_, Desired{identity}) != desired_) wake_.notify();
}

FabricState Fabric::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void Fabric::run(const std::stop_token& stop) {
  const std::stop_callback wake_to_stop(stop, [this] { wake_.notify(); });
  for (; !stop.stop_requested(); wake_.wait(1s)) {
    std::unique_lock lock(mutex_);
    const std::optional<Desired> desired = desired_;
    lock.unlock();
    if (!desired) continue;
    FabricState found;
    try {
      found = converge(*desired, Clock::now());
    } catch (const Failure& problem) {
      found = {.problem = fmt::format("FRR: {}", problem.what())};
    }
    lock.lock();
    if (std::exchange(state_, found) != found) changed_.notify();
  }
}

FabricState Fabric::converge(const Desired& desired, Instant now) {
  if (applied_ != desired || now >= next_kernel_check_) {
    prepare_kernel(desired.identity, applied_ != desired);
    next_kernel_check_ = now + 10s;
  }
  if (running_config() != running_config_ || applied_ != desired) {
    log::info("{}", applied_ == desired ? "FRR has drifted; reloading it" : "configuring FRR");
    replace_file(config_path, frr_config(desired.identity, uplinks_));
    run_checked({reload_tool, "--reload", "--stdout", "--log-level", "warning", config_path});
    running_config_ = running_config();
    applied_ = desired;
  }

  FabricState found{.checked = true, .identity = desired.identity};
  if (!desired.identity) return found;
  const Field summary = Field::parse_json(ask("bgpd", "show bgp ipv4 unicast summary json"));
  for (const std::string& uplink : uplinks_)
    found.uplinks[uplink] = summary["peers"][uplink]["state"].text_or_empty() == "Established";
  return found;
}

}  // namespace nimbus::dpu_operator
