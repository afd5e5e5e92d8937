#include "inspect/scope.h"

#include "kube/workloads.h"

namespace nimbus::inspect {

std::optional<Field> get_if_allowed(const kube::Client& client, const kube::Kind& kind,
                                    const kube::Name& id) try {
  return client.get(kind, id);
} catch (const Failure& refusal) {
  if (!refusal.is(ErrorKind::forbidden)) throw;
  return std::nullopt;
}

void check_namespace(const kube::Client& client, const Scope& scope) try {
  if (!scope.namespace_name.empty() &&
      !client.get(kube::Namespace::kind, {.name = scope.namespace_name}))
    fail("there is no Namespace '{}'", scope.namespace_name);
} catch (const Failure& refusal) {
  if (!refusal.is(ErrorKind::forbidden)) throw;
}

}  // namespace nimbus::inspect
