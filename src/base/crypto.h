// Digests, encodings and randomness, from OpenSSL and zlib.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_md_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's name

namespace nimbus {

class Sha256 {
 public:
  Sha256();

  Sha256& add(std::string_view bytes);
  std::string bytes();
  std::string hex();

 private:
  std::shared_ptr<evp_md_ctx_st> context_;
};

inline std::string sha256(std::string_view bytes) { return Sha256().add(bytes).bytes(); }
inline std::string sha256_hex(std::string_view bytes) { return Sha256().add(bytes).hex(); }

std::string to_hex(std::string_view bytes);
std::string to_base64(std::string_view bytes);
// Passes over white space.
std::optional<std::string> from_base64(std::string text);

// Those of RFC 4648 §5, with no padding.
std::string to_base64url(std::string_view bytes);
std::optional<std::string> from_base64url(std::string text);

// In gzip's format, and always the same for the same bytes.
std::string gzip(std::string_view bytes);

// Lower-case letters and digits, fit for a secret.
std::string random_word(size_t length);

}  // namespace nimbus
