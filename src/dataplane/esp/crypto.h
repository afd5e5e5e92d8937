// What keys are made with, all of it OpenSSL's.
#pragma once

#include "config/encryption.h"

namespace nimbus::dataplane {

using Secret = std::array<uint8_t, 32>;

Secret random_secret();
uint64_t random_number();
Secret sha256(ByteView bytes);

config::PublicKey public_key_of(const Secret& private_key);
// X25519. Nothing for a public key of low order, which would make the result guessable.
std::optional<Secret> agree(const Secret& private_key, const config::PublicKey& peer);
// HKDF with SHA-256 and no salt (RFC 5869).
config::TrafficKey derive(const Secret& shared, ByteView context);

}  // namespace nimbus::dataplane
