// The lab's OIDC issuer. API servers fetch its keys over HTTPS, as they would any issuer's. It has
// no page to sign in at: whoever owns the lab has its key, and makes tokens with that.
#pragma once

#include <vector>

#include "lab/control_plane.h"

namespace nimbus::lab {

inline constexpr const char* issuer_address = "192.168.0.1:8444";
inline constexpr const char* issuer_url = "https://192.168.0.1:8444";
inline constexpr const char* issuer_audience = "nimbus";
inline constexpr const char* issuer_files = "/etc/issuer";

struct Issuer {
  Certificate tls;
  std::string signing_key;

  static Issuer make();
  void install_in(Box& box) const;
};

struct Person {
  std::string name;
  std::vector<std::string> groups;
};

// It is good for 30 days.
std::string id_token(const Person& person, const std::string& signing_key_path);

}  // namespace nimbus::lab
