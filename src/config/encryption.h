// How a VPC's traffic between DPUs is encrypted. docs/encryption.md has the key schedule.
#pragma once

#include <optional>
#include <vector>

#include "net/address.h"
#include "net/hex.h"

namespace nimbus::config {

// X25519.
struct PublicKey {
  std::array<uint8_t, 32> bytes{};

  static Result<PublicKey> parse(std::string_view text) {
    return hex_array<sizeof bytes>(text).map([](const auto& read) { return PublicKey{read}; });
  }
  std::string text() const { return Hex::of(bytes).text(); }
  auto operator<=>(const PublicKey&) const = default;
};

// AES-256, then the salt (RFC 4106 §8.1).
using TrafficKey = std::array<uint8_t, 36>;

struct StaticKey {
  uint32_t spi = 0;
  TrafficKey key{};

  bool operator==(const StaticKey&) const = default;
};

// A VTEP that is not Nimbus.
struct StaticPeer {
  Ip4 vtep;
  StaticKey send;
  StaticKey receive;

  bool operator==(const StaticPeer&) const = default;
};

// Members whose modes are next to each other understand each other, so a live VPC can walk from
// one end to the other.
enum class EncryptionMode : uint8_t {
  none,
  accept,    // Sends in clear, and takes both.
  prefer,    // Sends encrypted, and takes both.
  required,  // Sends and takes only what is encrypted.
};

inline constexpr std::array<std::string_view, 4> encryption_modes{"None", "Accept", "Prefer",
                                                                  "Required"};
constexpr std::string_view name(EncryptionMode mode) {
  return encryption_modes.at(static_cast<size_t>(mode));
}

struct Encryption {
  EncryptionMode mode{};
  std::string id;  // The same on every member. It goes into every derived key.
  std::vector<StaticPeer> static_peers;

  bool is_on() const { return mode != EncryptionMode::none; }
  bool seals() const { return mode >= EncryptionMode::prefer; }
  bool operator==(const Encryption&) const = default;
};

// What a data plane is told about its own key pairs.
struct KeyOrders {
  std::string rotation;              // Any new text makes a new pair.
  std::optional<PublicKey> settled;  // Every peer knows this one, so any older can go.

  bool operator==(const KeyOrders&) const = default;
};

// The most that ESP in UDP adds to VXLAN: headers, IV, padding, trailer and ICV.
inline constexpr unsigned esp_overhead = 45;

}  // namespace nimbus::config
