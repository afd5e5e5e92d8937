// A server or a BlueField, as its BMC knows it. Its power and its drive are a box's. What it does
// is logged, one line for each act, and its state outlives the process.
#pragma once

#include <map>
#include <string>

#include "base/text.h"
#include "lab/vendors.h"

namespace nimbus::lab {

class Hardware {
 public:
  using Facts = std::map<std::string, std::string>;

  Hardware(const Vendor& vendor, int machine);

  const Vendor& vendor() const { return vendor_; }
  bool is_dpu() const { return is_dpu_; }
  int machine() const { return machine_; }
  bool has_fault(const std::string& fault) const;

  bool is_on() const { return state_.at("bmc").at("power") == "On"; }
  // It has been switched on, and its firmware has found nothing to boot since.
  bool is_in_firmware() const { return is_on() && value_in(state_.at("bmc"), "booted") != "true"; }
  const Facts& firmware() const { return state_.at("firmware"); }
  const Facts& settings() const { return state_.at("settings"); }
  // Without a platform key, secure boot enforces nothing.
  bool has_keys() const;
  // As they will be at the next start.
  const Facts& staged() const { return state_.at("staged"); }
  const std::string& bmc_started() const { return state_.at("bmc").at("started"); }
  std::string last_start() const { return value_in(state_.at("bmc"), "lastStart"); }

  void stage(const std::string& setting, const std::string& value);
  void set(const std::string& setting, const std::string& value);
  // These two are for a host. Its DPU has no switch of its own.
  void power_on();
  void power_off();
  // A DPU's BMC is another process, which calls this often to learn of those.
  void follow_host_power();
  void restart();
  void restart_bmc();

  // These fail with what the task is to say.
  void flash(const std::string& image);
  void erase_drive();

 private:
  void install_bundle(const std::string& version, const std::string& config);
  void start(bool is_cold);
  void apply_settings(bool is_cold);
  bool can_boot() const;
  void activate(bool bmc_firmware);
  void empty_drive() const;
  void save() const;

  const Vendor& vendor_;
  bool is_dpu_;
  int machine_;
  std::string box_;
  std::string state_path_;
  std::map<std::string, Facts> state_;
};

}  // namespace nimbus::lab
