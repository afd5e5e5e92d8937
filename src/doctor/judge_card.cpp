// What mlx5 and a hostile host ask of NVIDIA's cards. Others' are not judged.
#include "base/text.h"
#include "doctor/ports.h"

namespace nimbus::doctor {
namespace {

Finding judge_driver(const std::string& address, const PciFunction& function) {
  const std::string check = "driver " + address;
  if (function.driver != "mlx5_core")
    return {check, "it is bound to " + (function.driver.empty() ? "nothing" : function.driver),
            fmt::format("DPDK works through the kernel's driver. Run `modprobe mlx5_core` and "
                        "`dpdk-devbind.py --bind mlx5_core {}`",
                        address)};
  if (!function.has_verbs)
    return {check, "it has no Verbs device", "Run `modprobe -a mlx5_ib ib_uverbs`"};
  return {check, "mlx5_core, with Verbs"};
}

Finding judge_switch(const std::string& address, const Result<std::string>& mode) {
  const std::string check = "switch " + address;
  if (!mode)
    return {check, mode.error().what(),
            fmt::format("If it is not in DPU mode, run `mlxconfig -d {} set INTERNAL_CPU_MODEL=1` "
                        "and cycle the server's power",
                        address)};
  if (*mode != "switchdev")
    return {check, fmt::format("it is in {} mode", *mode),
            fmt::format("Run `devlink dev eswitch set pci/{} mode switchdev`", address)};
  return {check, "switchdev mode"};
}

// Of the lines "KEY : VALUE".
std::map<std::string, std::string> settings_in(const std::string& report) {
  std::map<std::string, std::string> settings;
  for (const std::string& line : split(report, '\n'))
    if (const auto parts = split(line, ':'); parts.size() == 2)
      settings.emplace(trim(parts[0]), trim(parts[1]));
  return settings;
}

Finding judge_host(const std::string& address, const Result<std::string>& privileges) {
  const std::string check = "host " + address;
  if (!privileges)
    return {check, privileges.error().what(), "Install NVIDIA's firmware tools, the package mft"};
  const std::string restrict = fmt::format(
      "Run `mlxprivhost -d {} r --disable_rshim --disable_tracer --disable_counter_rd "
      "--disable_port_owner`, and cycle the server's power",
      address);
  const auto settings = settings_in(*privileges);
  if (value_in(settings, "level") != "RESTRICTED")
    return {check, "the host is not restricted, so it can reconfigure the card", restrict};
  if (value_in(settings, "disable_rshim") != "TRUE")
    return {check, "the host has RShim, so it can replace this system", restrict};
  return {check, "restricted, with no RShim"};
}

}  // namespace

Findings judge_card(const PortFacts& facts) {
  Findings findings;
  for (const auto& [address, function] : facts.functions) {
    if (function.needs_mlx5) findings.push_back(judge_driver(address, function));
    if (function.is_bluefield) findings.push_back(judge_switch(address, function.switch_mode));
  }
  for (const auto& [address, privileges] : facts.privileges)
    findings.push_back(judge_host(address, privileges));
  return findings;
}

}  // namespace nimbus::doctor
