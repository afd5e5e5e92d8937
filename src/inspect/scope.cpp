#include "inspect/scope.h"

#include "kube/workloads.h"

namespace nimbus::inspect {

std::optional<Field> get_if_allowed(const kube::Client& client, const kube::Kind& kind,
                                    const kube::Name& id) try {
  return client.get(kind, id);
} catch (const kube::ApiError& refusal) {
  if (refusal.status != kube::ApiError::forbidden) throw;
  return std::nullopt;
}

void check_namespace(const kube::Client& client, const Scope& scope) try {
  if (!scope.namespace_name.empty() &&
      !client.get(kube::Namespace::kind, {.name = scope.namespace_name}))
    fail("there is no Namespace '{}'", scope.namespace_name);
} catch (const kube::ApiError& refusal) {
  if (refusal.status != kube::ApiError::forbidden) throw;
}

}  // namespace nimbus::inspect
