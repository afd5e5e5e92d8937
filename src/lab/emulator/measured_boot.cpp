#include "lab/emulator/measured_boot.h"

#include <filesystem>
#include <set>

#include "attestation/tpm.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/time.h"
#include "lab/catalogue.h"

namespace nimbus::lab {
namespace {

namespace pcr = attestation::pcr;
using attestation::Event;
using attestation::EventType;

// A UEFI_VARIABLE_DATA, with no GUID.
Event variable_event(const std::string& name, const std::string& value) {
  std::string data(32, '\0');
  data[16] = static_cast<char>(name.size());
  for (const char letter : name) data += {letter, '\0'};
  if (name.starts_with("Boot"))
    return {pcr::settings, EventType::variable_boot, sha256(value), data};
  return {pcr::secure_boot, EventType::variable_driver_config, sha256(data + value), data};
}

std::vector<Event> firmware_events() {
  const std::string firmware = firmware_in_host;
  const std::string variables = firmware + uefi_variables;
  if (!file_exists(variables)) {
    make_directories(variables);
    for (const std::string name : {"PK", "KEK", "db", "dbx", "Boot0001"})
      write_file(variables + "/" + name, "the factory's " + name);
  }
  // The data says where the code was in memory.
  std::vector<Event> events{
      {pcr::firmware, EventType::platform_firmware_blob,
       sha256(read_file(firmware + running_firmware + ".host")), std::string(16, '\0')},
      {pcr::option_roms, EventType::boot_services_driver,
       sha256(read_file(firmware + running_firmware + ".dpu")), std::string(32, '\0')},
      variable_event("SecureBoot", file_exists(firmware + secure_boot_flag) ? "1" : "0")};
  for (const auto& path :
       std::set<std::filesystem::path>(std::filesystem::directory_iterator(variables), {}))
    events.push_back(variable_event(path.filename(), read_file(path)));
  return events;
}

}  // namespace

Command software_tpm_command() {
  return {"swtpm",
          "socket",
          "--tpm2",
          fmt::format("--tpmstate=dir={}", firmware_in_host),
          "--server=port=2321",
          "--ctrl=type=tcp,port=2322",
          "--flags=not-need-init,startup-clear",
          "--pid=file=/run/swtpm.pid"};
}

void measure_boot(const Loaded& loaded) {
  attestation::EventLog log{firmware_events()};
  std::ranges::copy(loaded.measured, std::back_inserter(log.events));
  if (!eventually([] { return file_exists("/run/swtpm.pid"); }, 30s)) fail("swtpm does not start");
  attestation::Tpm tpm(tpm_in_host);
  for (const Event& event : log.events) tpm.extend(event);
  const std::string path =
      hardware_in_host + std::string("/sys/kernel/security/tpm0/binary_bios_measurements");
  make_directories(directory_of(path));
  write_file(path, log.encode());
}

}  // namespace nimbus::lab
