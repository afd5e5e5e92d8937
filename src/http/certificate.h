// Looks at a TLS server without trusting it.
#pragma once

#include <optional>
#include <string>

#include "base/time.h"

namespace nimbus::http {

// In PEM. Nothing if no handshake is completed in time. No request is sent.
std::optional<std::string> certificate_at(const std::string& url, Duration timeout);

}  // namespace nimbus::http
