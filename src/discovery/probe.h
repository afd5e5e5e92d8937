// Logs in to each BMC, and reads what it is. It changes nothing there.
#pragma once

#include "discovery/addresses.h"
#include "kube/secret.h"
#include "redfish/bmc.h"

namespace nimbus::discovery {

using SecretData = std::map<std::string, std::string>;

struct Access {
  std::map<std::string, SecretData> secrets;  // By name.
  std::vector<std::string> usual;             // Those to try for a Target that names none.
  bool pins = false;                          // Each BMC's present certificate is trusted.
  kube::Objects<kube::Secret> own;            // The passwords that Nimbus has given BMCs.
};

struct Device {
  Target target;
  redfish::Identity identity;
  // The Secret that let us in; or if none has all that it took, the data for a new one.
  std::string secret;
  SecretData new_secret;
};

struct Findings {
  std::vector<Device> devices;
  std::vector<std::string> problems;
};

Findings probe(const std::vector<Target>& targets, const Access& access);

}  // namespace nimbus::discovery
