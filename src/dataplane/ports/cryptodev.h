// AES-GCM by a DPDK crypto device, such as a BlueField-3's engine.
#pragma once

#include <string>
#include <vector>

#include "dataplane/esp/cipher_engine.h"

namespace nimbus::dataplane {

// An engine for each worker. `device` is in DPDK's syntax, such as "crypto_openssl". It stays open
// until the process ends, since keys hold its sessions.
std::vector<std::unique_ptr<CipherEngine>> open_cryptodev(const std::string& device,
                                                          uint16_t workers);

}  // namespace nimbus::dataplane
