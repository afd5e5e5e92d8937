// What a viewer asks to see, and may.
#pragma once

#include "kube/client.h"
#include "kube/workloads.h"

namespace nimbus::inspect {

struct Scope {
  std::string machine;         // Empty: all of them.
  std::string namespace_name;  // Empty: every tenant.
  std::string own_namespace;   // What is left to a viewer who may not list every tenant.
};

// Nothing if it is absent or forbidden.
inline std::optional<Field> get_if_allowed(const kube::Client& client, const kube::Kind& kind,
                                           const kube::Name& id) {
  return ignoring(ErrorKind::forbidden, [&] { return client.get(kind, id); });
}

// Fails if the scope names a Namespace that the viewer can tell is not there.
inline void check_namespace(const kube::Client& client, const Scope& scope) {
  const auto is_absent = [&] {
    return !client.get(kube::Namespace::kind, {.name = scope.namespace_name});
  };
  if (!scope.namespace_name.empty() && ignoring(ErrorKind::forbidden, is_absent))
    fail("there is no Namespace '{}'", scope.namespace_name);
}

}  // namespace nimbus::inspect
