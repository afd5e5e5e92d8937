// The firmware's log of what it has measured (TCG PC Client Platform Firmware Profile §10). The
// TPM vouches only for the digests and their order, and not for an event's type or data.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace nimbus::attestation {

namespace pcr {
inline constexpr uint32_t firmware = 0;
inline constexpr uint32_t settings = 1;
inline constexpr uint32_t option_roms = 2;
inline constexpr uint32_t loaders = 4;
inline constexpr uint32_t secure_boot = 7;
inline constexpr uint32_t files = 9;  // Those that GRUB reads.
}  // namespace pcr

enum class EventType : uint32_t {
  no_action = 3,
  ipl = 0xd,
  variable_driver_config = 0x80000001,
  variable_boot = 0x80000002,
  boot_services_application = 0x80000003,
  boot_services_driver = 0x80000004,
  platform_firmware_blob = 0x80000008,
  variable_boot2 = 0x8000000c,
};

struct Event {
  uint32_t pcr = 0;
  EventType type{};
  std::string digest;  // SHA-256.
  std::string data;

  // For an event that measures a UEFI variable.
  std::string variable_name() const;
};

struct EventLog {
  std::vector<Event> events;     // Those that extended a PCR.
  uint8_t startup_locality = 0;  // It is the first value of PCR 0.

  // Fails with the kind `invalid`.
  static EventLog parse(std::string_view bytes);
  // As firmware with a SHA-256 bank alone would write it.
  std::string encode() const;
  // What the PCR must hold if the log is true.
  std::string replay(uint32_t pcr) const;
};

}  // namespace nimbus::attestation
