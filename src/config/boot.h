// What the data plane, the boot server and the operator agree on for network boot.
#pragma once

#include "config/platform.h"
#include "net/headers.h"

namespace nimbus::config::boot {

// Where a host finds the boot server. Over IPv6, that is its gateway's link-local address.
inline constexpr Ip4 server{{169, 254, 69, 80}};
inline constexpr Be16 tftp_port{69};
inline constexpr Be16 http_port{80};

inline constexpr const char* default_socket = "/run/nimbus/boot.sock";
inline constexpr const char* default_directory = "/run/nimbus/boot";

// The server knows a host only by its port, for which the data plane has one address of each
// family.
struct Client {
  PortId port{};
  Family family{};

  Ip4 address() const {
    return {{169, 254, uint8_t(family == Family::v4 ? 4 : 6), uint8_t(index(port) + 1)}};
  }

  static std::optional<Client> at(const Ip& address) {
    const auto bytes = address.v4().bytes;
    const Client client{PortId(bytes[3] - 1), bytes[2] == 4 ? Family::v4 : Family::v6};
    const bool fits = index(client.port) < most_ports && Ip(client.address()) == address;
    return fits ? std::optional(client) : std::nullopt;
  }
};

inline std::string url(Family family, std::string_view file, std::string_view scheme = "http") {
  return fmt::format("{}://{}/{}", scheme, family == Family::v4 ? server.text() : "[fe80::1]",
                     file);
}

inline const char* script(Family family) {
  return family == Family::v4 ? "boot.ipxe" : "boot6.ipxe";
}

inline constexpr const char* bios_loader = "undionly.kpxe";
inline constexpr const char* x86_64_loader = "ipxe.efi";
inline constexpr const char* arm64_loader = "ipxe-arm64.efi";

}  // namespace nimbus::config::boot
