#include "controller/machines/measurements.h"

#include "base/crypto.h"
#include "base/text.h"

namespace nimbus::controller {
namespace {

namespace pcr = attestation::pcr;
using attestation::Event;
using attestation::EventType;

// How often the firmware says these depends on how many boot entries it had to try.
bool is_a_remark(const Event& event) {
  return event.digest == sha256("Calling EFI Application from Boot Option") ||
         event.digest == sha256("Returning from EFI Application from Boot Option");
}

// Empty for an event that does not count. A log can lie about an event's type, so in the PCRs of
// code every event counts. If those pass, the system that gave us the log is our own, and so the
// types in the others can be believed. Nimbus sets the order of boot entries itself.
std::string component_of(const Event& event) {
  const bool is_a_boot_variable =
      event.type == EventType::variable_boot || event.type == EventType::variable_boot2;
  switch (event.pcr) {
    case pcr::firmware:
      return "the firmware";
    case pcr::option_roms:
      return "an option ROM";
    case pcr::loaders:
      return is_a_remark(event) ? "" : "a boot loader or kernel";
    case pcr::files:
      return "the file " + excerpt(split(event.data, '\0').front(), 100);
    case pcr::settings:
      if (!is_a_boot_variable || event.variable_name() == "BootOrder") return {};
      return "the boot entry " + excerpt(event.variable_name(), 40);
    case pcr::secure_boot:
      if (event.type != EventType::variable_driver_config) return {};
      return "the secure-boot variable " + excerpt(event.variable_name(), 40);
    default:
      return {};
  }
}

}  // namespace

// GRUB reads its config first and the initrd last. What the kernel then adds follows from those.
Measurements measurements_in(const attestation::EventLog& log, const api::Bootable& image) {
  Measurements measured;
  bool counts_files = image.grub.has_value();
  for (const Event& event : log.events) {
    const api::Measurement one{int(event.pcr), to_hex(event.digest), component_of(event)};
    if (one.component.empty() || (event.pcr == pcr::files && !counts_files)) continue;
    if (event.pcr == pcr::files && one.sha256 == image.image.sha256) counts_files = false;
    if (std::ranges::count(measured, one) == 0) measured.push_back(one);
  }
  if (counts_files) measured.push_back({pcr::files, "", "the initrd"});
  return measured;
}

Measurements without(Measurements measured, const Measurements& known) {
  std::erase_if(measured, [&](const api::Measurement& one) {
    return std::ranges::any_of(known, [&](const api::Measurement& other) {
      return other.pcr == one.pcr && other.sha256 == one.sha256;
    });
  });
  return measured;
}

bool is_of_firmware(const api::Measurement& measurement) {
  return measurement.pcr == pcr::firmware || measurement.pcr == pcr::option_roms;
}

std::string describe_unknown(const Measurements& unknown) {
  std::vector<std::string> names;
  for (const api::Measurement& one : unknown)
    if (const auto name = fmt::format("{} (PCR {})", one.component, one.pcr);
        std::ranges::count(names, name) == 0)
      names.push_back(name);
  return "it booted with what its baseline does not have: " + excerpt(join(names), 400);
}

std::string firmware_digest(const api::Profile& profile) {
  Sha256 digest;
  for (const api::Component& component : profile.firmware.value_or(std::vector<api::Component>()))
    if (component.activation == api::Component::Activation::power_cycle)
      digest.add(component.image.sha256);
  return digest.hex().substr(0, 16);
}

}  // namespace nimbus::controller
