#include "doctor/bmc.h"

#include "base/json.h"
#include "base/text.h"
#include "base/x509.h"
#include "redfish/bmc.h"

namespace nimbus::doctor {
namespace {

// Lets through reads, and our own login and logout. The rest is noted, and answered as if done.
class DryRun {
 public:
  explicit DryRun(http::Transport transport) : send_(std::move(transport)) {}

  std::vector<std::string> withheld;
  // So that the opposite change of power is tried too.
  std::optional<std::string> pretended_power;

  http::Response operator()(const http::Request& request) {
    const std::string path = request.url.substr(request.url.find('/', std::size("https://")));
    if (request.method == "GET") return pretend(send_(request));
    const bool logs_in = request.method == "POST" &&
                         request.body.find("\"UserName\"") != std::string::npos &&
                         path.find("/Sessions") != std::string::npos;
    const bool logs_out =
        request.method == "DELETE" && !session_.empty() && session_.ends_with(path);
    if (!logs_in && !logs_out) {
      withheld.push_back(fmt::format("{} {}", request.method, excerpt(path, 200)));
      return {204};
    }
    http::Response response = send_(request);
    if (logs_in) session_ = value_in(response.headers, "location");
    return response;
  }

 private:
  http::Response pretend(http::Response response) const {
    if (!pretended_power) return response;
    Json body = Json::parse(response.body, nullptr, false);
    if (!body.is_object() || !body.contains("PowerState")) return response;
    body["PowerState"] = *pretended_power;
    response.body = serialise(body);
    return response;
  }

  http::Transport send_;
  std::string session_;
};

class BmcExamination {
 public:
  BmcExamination(const redfish::Address& address, const redfish::Login& login,
                 const http::Transport& transport)
      : dry_run_(transport), bmc_(address, login, std::ref(dry_run_)) {}

  Findings run() {
    const redfish::Identity identity = bmc_.identity();
    findings_.push_back(
        {"Identity", fmt::format("{} {} {}", identity.is_dpu ? "the DPU" : "the host",
                                 identity.model, identity.serial)});
    redfish::Inventory inventory;
    attempt("Inventory", "Update the BMC's firmware", [&] {
      inventory = bmc_.inventory();
      return fmt::format("{} parts, and {} firmware components", inventory.parts.size(),
                         inventory.firmware.size());
    });
    attempt("Power", "Update the BMC's firmware", [&] { return try_power(identity.is_dpu); });
    attempt("Password", "Log in as a local account that may change its own password", [&] {
      bmc_.set_password("");
      return std::string();
    });
    attempt("Secure boot", "Enrol keys in the firmware's setup, or turn off the Zone's secureBoot",
            [&] { return try_settings({{redfish::setting::secure_boot, "Enabled"}}); });
    attempt("Firmware update", "Leave this part out of the FirmwareBaseline, and update it by hand",
            [&] { return try_update(inventory); });
    attempt("BMC restart", "Leave the BMC's own firmware out of the FirmwareBaseline", [&] {
      bmc_.restart();
      return std::string();
    });
    identity.is_dpu ? examine_dpu() : examine_host(identity);
    return findings_;
  }

 private:
  // `step` returns what there is to say besides the requests that it would send.
  void attempt(const char* name, const char* remedy, const std::function<std::string()>& step) {
    dry_run_.withheld.clear();
    try {
      std::string found = step();
      auto& requests = dry_run_.withheld;
      requests.erase(std::ranges::unique(requests).begin(), requests.end());
      if (!requests.empty())
        found += fmt::format(
            "{}by {}{}", found.empty() ? "" : ", ", requests.front(),
            requests.size() > 1 ? fmt::format(" and {} more", requests.size() - 1) : "");
      findings_.push_back({name, found.empty() ? "it is so already" : found});
    } catch (const Failure& problem) {
      findings_.push_back({name, problem.what(), remedy});
    }
    dry_run_.pretended_power.reset();
  }

  // A DPU has its host's power, and is only ever restarted.
  std::string try_power(bool is_dpu) {
    bmc_.restart_system();
    if (is_dpu) return {};
    for (const bool on : {false, true}) {
      dry_run_.pretended_power = on ? "Off" : "On";
      bmc_.ensure_power(on);
    }
    // The restart, and both changes of power.
    if (dry_run_.withheld.size() != 3) fail("the BMC does not say whether the power is on");
    return {};
  }

  std::string try_settings(const redfish::Facts& settings) {
    bmc_.configure(settings);
    return {};
  }

  std::string try_update(const redfish::Inventory& inventory) {
    if (inventory.firmware.empty()) fail("the BMC lists no firmware");
    const bool uploads = bmc_.takes_uploads();
    if (uploads)
      bmc_.push_firmware(inventory.firmware.begin()->first, "");
    else
      bmc_.pull_firmware("https://controller/image");
    bmc_.task_paths();
    return uploads ? "uploaded" : "fetched from the controller";
  }

  void examine_host(const redfish::Identity& identity) {
    attempt("Boot order", "Put the DPU's port first among the NICs, in the firmware's setup", [&] {
      if (!bmc_.boot_from_network(identity.macs))
        fail("it can be told to boot from the network, but no boot entry names a NIC");
      return std::string();
    });
    attempt("Lockdown",
            "Set acceptPartialLockdown for its instance type, if tenants may have it so", [&] {
              bmc_.lock();
              if (const auto gaps = bmc_.lockdown().gaps; !gaps.empty())
                fail("the BMC cannot lock {}", join(gaps));
              bmc_.set_uefi_password("");
              return std::string();
            });
    attempt("Erase", "Update the BMC's firmware", [&] {
      const std::vector<redfish::Drive> drives = bmc_.drives();
      return fmt::format(
          "by the host's agent; the BMC lists {} drives, and could erase {} of them", drives.size(),
          std::ssize(drives) - std::ranges::count(drives, "", &redfish::Drive::erase_target));
    });
  }

  void examine_dpu() {
    attempt("DPU settings", "Update the BMC's firmware",
            [&] { return try_settings(redfish::settings_of_every_dpu()); });
    attempt("Bundle", "Update the BMC's firmware", [&] {
      bmc_.pull_bundle("https://controller/bundle",
                       x509::self_signed(x509::new_key(), "nimbus-doctor", "192.0.2.1"));
      return std::string();
    });
    attempt("Erase", "Update the BMC's firmware", [&] {
      bmc_.stage_dpu_wipe();
      return std::string();
    });
  }

  DryRun dry_run_;
  redfish::Bmc bmc_;
  Findings findings_;
};

}  // namespace

Findings examine_bmc(const redfish::Address& address, const redfish::Login& login,
                     const http::Transport& transport) {
  return BmcExamination(address, login, transport).run();
}

}  // namespace nimbus::doctor
