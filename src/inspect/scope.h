// What a viewer asks to see, and may.
#pragma once

#include "kube/client.h"

namespace nimbus::inspect {

struct Scope {
  std::string machine;         // Empty: all of them.
  std::string namespace_name;  // Empty: every tenant.
  std::string own_namespace;   // What is left to a viewer who may not list every tenant.
};

// Nothing if it is absent or forbidden.
std::optional<Field> get_if_allowed(const kube::Client& client, const kube::Kind& kind,
                                    const kube::Name& id);

// Fails if the scope names a Namespace that the viewer can tell is not there.
void check_namespace(const kube::Client& client, const Scope& scope);

}  // namespace nimbus::inspect
