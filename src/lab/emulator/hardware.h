// A server or a BlueField, as its BMC knows it. Its power and its drive are a box's. What it does
// is logged, one line for each act, and its state outlives the process.
#pragma once

#include <map>
#include <string>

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
  const Facts& firmware() const { return state_.at("firmware"); }
  const Facts& settings() const { return state_.at("settings"); }
  // Without a platform key, secure boot enforces nothing.
  bool has_keys() const;
  // As they will be at the next power-on.
  const Facts& staged() const { return state_.at("staged"); }
  const std::string& bmc_started() const { return state_.at("bmc").at("started"); }

  void stage(const std::string& setting, const std::string& value);
  void set(const std::string& setting, const std::string& value);
  void power_on();
  void power_off();
  void restart_bmc();

  // These fail with what the task is to say.
  void flash(const std::string& image);
  void erase_drive();

 private:
  void install_bundle(const std::string& version, const std::string& config);
  bool can_boot() const;
  void activate(bool bmc_firmware);
  void switch_box(const char* action) const;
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
