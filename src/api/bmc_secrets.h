// The Secrets in which the controller keeps the passwords that it has given BMCs. None is ever
// deleted, so that a server can be registered again.
#pragma once

#include "api/machine.h"
#include "kube/secret.h"

namespace nimbus::api::bmc_secret {

inline constexpr const char* label = "nimbus.dev/bmc-password";

namespace key {
inline constexpr const char* url = "url";
inline constexpr const char* username = "username";
inline constexpr const char* password = "password";
// Stored before the BMC is told it. Until it has become `password`, the BMC may have either.
inline constexpr const char* next_password = "nextPassword";
inline constexpr const char* rotation = "rotation";
inline constexpr const char* uefi_password = "uefiPassword";
}  // namespace key

Name name_of(const Machine& machine, const std::string& part);

// The last few that were made for the BMC at that URL, the newest first.
std::vector<const kube::Secret*> made_for(const std::string& url,
                                          const Objects<kube::Secret>& secrets);

// In the order in which to try them.
std::vector<std::string> passwords_in(const std::vector<const kube::Secret*>& secrets);

// A part's key in a Machine's status.bmcPasswords.
inline std::string status_key(const std::string& part) { return part == the_host ? "HOST" : part; }

}  // namespace nimbus::api::bmc_secret
