// What the data plane, the boot server and the operator agree on for network boot.
#pragma once

#include "config/platform.h"
#include "net/headers.h"

namespace nimbus::config::boot {

// Where a host finds the boot server. Over IPv6 it is at the gateway's addresses too, for loaders.
// A system could use the link-local one only with the name of its interface, which we do not know.
inline constexpr Ip4 server{{169, 254, 69, 80}};
inline constexpr Ip6 server_v6{
    {0xfd, 0x6e, 0x69, 0x6d, 0x62, 0x75, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80}};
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
    const bool fits = index(client.port) < max_ports && Ip(client.address()) == address;
    return fits ? std::optional(client) : std::nullopt;
  }
};

// GRUB misreads an address that ends in "::".
inline std::string url(const Ip& at, std::string_view file, std::string_view scheme = "http") {
  const std::string host = at.text();
  if (at.is_v4()) return fmt::format("{}://{}/{}", scheme, host, file);
  return fmt::format("{}://[{}{}]/{}", scheme, host, host.ends_with("::") ? "0" : "", file);
}

// For cloud-init, and whatever else the booted system asks for.
inline std::string seed_url(Family family) {
  return url(family == Family::v4 ? Ip(server) : Ip(server_v6), "");
}

// What DHCP names. The UEFI loaders are the image's shim if it has one, and otherwise iPXE.
inline constexpr const char* bios_loader = "undionly.kpxe";
inline constexpr const char* x86_64_loader = "bootx64.efi";
inline constexpr const char* arm64_loader = "bootaa64.efi";

// What the operator keeps in a port's directory.
namespace file {
inline constexpr const char* shim = "shim.efi";
inline constexpr const char* grub = "grub.efi";
inline constexpr const char* kernel = "kernel";
inline constexpr const char* initrd = "image";
inline constexpr const char* root = "root.squashfs";
inline constexpr const char* meta_data = "meta-data";
inline constexpr const char* user_data = "user-data";
inline constexpr const char* vendor_data = "vendor-data";
inline constexpr const char* vlans = "vlans";

inline const char* ipxe_script(Family family) {
  return family == Family::v4 ? "boot.ipxe" : "boot6.ipxe";
}
inline const char* grub_config(Family family) {
  return family == Family::v4 ? "grub.cfg" : "grub6.cfg";
}

// A directory, in which the boot server makes a file for each Stage that the host reaches.
inline constexpr const char* progress = "progress";
// In that, touched whenever cloud-init asks for a seed that is not there.
inline constexpr const char* awaits_seed = "AwaitsSeed";
}  // namespace file

// How far a host has got, in order. A host reports the two failures itself, at report/NAME.
enum class Stage : uint8_t {
  unknown,
  no_dhcp,
  dhcp_answered,
  loader_fetched,
  kernel_fetched,
  kernel_refused,
  root_fetched,
  seed_fetched,
  no_kubelet,
};
inline constexpr std::array<std::string_view, 9> stage_names{"",
                                                             "NoDHCP",
                                                             "DHCPAnswered",
                                                             "LoaderFetched",
                                                             "KernelFetched",
                                                             "KernelRefused",
                                                             "RootFetched",
                                                             "SeedFetched",
                                                             "NoKubelet"};

constexpr std::string_view name(Stage stage) { return stage_names[size_t(stage)]; }
inline std::string report_path(Stage stage) { return fmt::format("report/{}", name(stage)); }

// For people.
constexpr std::string_view describe(Stage stage) {
  constexpr std::array<std::string_view, stage_names.size()> words{"",
                                                                   "no DHCP",
                                                                   "DHCP answered",
                                                                   "loader fetched",
                                                                   "kernel fetched",
                                                                   "kernel fetched and refused",
                                                                   "root fetched",
                                                                   "seed fetched",
                                                                   "seed fetched, but no kubelet"};
  return words[size_t(stage)];
}

}  // namespace nimbus::config::boot
