// Converts between bytes and the structures of tpm2-tss.
#pragma once

#include <tss2/tss2_mu.h>

#include <algorithm>
#include <string>

#include "base/error.h"

namespace nimbus::attestation {

inline const uint8_t* data_of(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(
      bytes.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
}
inline uint8_t* data_of(std::string& bytes) { return reinterpret_cast<uint8_t*>(bytes.data()); }

template <class T>
std::string marshal(TSS2_RC (*write)(const T*, uint8_t*, size_t, size_t*), const T& value) {
  std::string bytes(sizeof value, '\0');
  size_t size = 0;
  if (write(&value, data_of(bytes), bytes.size(), &size) != TSS2_RC_SUCCESS)
    fail("cannot encode a TPM structure");
  bytes.resize(size);
  return bytes;
}

template <class T>
T unmarshal(TSS2_RC (*read)(const uint8_t*, size_t, size_t*, T*), std::string_view bytes,
            const char* what) {
  T value{};
  size_t size = 0;
  if (bytes.empty() || read(data_of(bytes), bytes.size(), &size, &value) != TSS2_RC_SUCCESS ||
      size != bytes.size())
    fail(ErrorKind::invalid, "{} is malformed", what);
  return value;
}

// A TPM2B is a size and a buffer, whose name varies.
template <class Tpm2b>
std::string content_of(const Tpm2b& sized) {
  const auto& [size, buffer] = sized;
  return {buffer, buffer + size};
}

template <class Tpm2b>
Tpm2b holding(std::string_view content) {
  Tpm2b sized{};
  auto& [size, buffer] = sized;
  if (content.size() > sizeof buffer) fail(ErrorKind::invalid, "a value is too long for a TPM");
  size = static_cast<uint16_t>(content.size());
  std::ranges::copy(content, buffer);
  return sized;
}

}  // namespace nimbus::attestation
