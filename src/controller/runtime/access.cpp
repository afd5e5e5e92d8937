#include "controller/runtime/access.h"

#include "base/json.h"
#include "kube/lease.h"
#include "kube/secret.h"

namespace nimbus::controller {
namespace {

constexpr std::string_view rbac = OperatorRole::kind.api_version;
constexpr kube::Kind cluster_role_binding{rbac, "ClusterRoleBinding", "clusterrolebindings"};
constexpr kube::Kind role{rbac, "Role", "roles"};
constexpr kube::Kind role_binding{rbac, "RoleBinding", "rolebindings"};

constexpr const char* user_annotation = "nimbus.dev/user";

Json rule(const char* group, const char* resource, const std::vector<std::string>& names,
          const std::vector<std::string>& verbs) {
  return {{"apiGroups", Json::array({group})},
          {"resources", Json::array({resource})},
          {"resourceNames", names},
          {"verbs", verbs}};
}

Json cluster_rules(const std::string& dpu, const std::vector<std::string>& groups) {
  const std::vector<std::string> read{"get", "list", "watch"};
  Json rules{rule("nimbus.dev", "dpus", {dpu}, read),
             rule("nimbus.dev", "dpus/status", {dpu}, {"patch"})};
  // By no name, so that a change of rules waits for no change of rights. It cannot list them.
  rules.push_back(rule("nimbus.dev", "rulesets", {}, {"get"}));
  rules.back().erase("resourceNames");
  rules.push_back(rule("certificates.k8s.io", "certificatesigningrequests", {}, {"create", "get"}));
  rules.back().erase("resourceNames");
  std::vector<std::string> memberships;
  for (const std::string& group : groups)
    for (unsigned shard = 0; shard < limits::max_shards; ++shard)
      memberships.push_back(api::Membership::name_of(group, shard));
  // A rule with no names would cover them all.
  if (!memberships.empty()) rules.push_back(rule("nimbus.dev", "memberships", memberships, read));
  return rules;
}

Json binding_to(const kube::Kind& bound, const std::string& name, const std::string& user) {
  const char* group = "rbac.authorization.k8s.io";
  return {{"roleRef", {{"apiGroup", group}, {"kind", bound.name}, {"name", name}}},
          {"subjects", Json::array({{{"apiGroup", group}, {"kind", "User"}, {"name", user}}})}};
}

// An apply that creates is authorised twice, each time against every DPU's bindings.
Field store_new(const kube::Client& client, const kube::Kind& kind, const kube::Name& id,
                const Json& body) try {
  return client.create(kind, id, body);
} catch (const Failure& refusal) {
  if (!refusal.is(ErrorKind::conflict)) throw;
  return client.apply(kind, id, body);
}

}  // namespace

OperatorRole OperatorRole::read(const Field& object) {
  OperatorRole found{.meta = kube::Meta::read(object)};
  found.dpu = object["metadata"]["labels"][api::dpu_label].text();
  found.user = object["metadata"]["annotations"][user_annotation].value_or(found.meta.id.name);
  const std::vector<Field> rules = object["rules"].items();
  if (rules.empty()) return found;
  const std::string first_shard = api::Membership::name_of("", 0);
  std::vector<std::string> groups;
  for (const std::string& name : rules.back()["resourceNames"].list<std::string>())
    if (name.ends_with(first_shard))
      groups.push_back(name.substr(0, name.size() - first_shard.size()));
  if (object["rules"].json() == cluster_rules(found.dpu, groups)) found.groups = groups;
  return found;
}

Field grant_access(const kube::Client& client, const std::string& dpu, const std::string& user,
                   const std::vector<std::string>& groups, bool only_rules) {
  const kube::Name id{.name = api::operator_user(dpu)};
  const Json metadata{{"labels", {{api::dpu_label, dpu}}},
                      {"annotations", {{user_annotation, user}}}};
  const Json cluster_role{{"metadata", metadata}, {"rules", cluster_rules(dpu, groups)}};
  if (only_rules) return client.apply(OperatorRole::kind, id, cluster_role);

  const Json lease = rule("coordination.k8s.io", "leases", {dpu}, {"create", "patch"});
  const kube::Name in_namespace{api::heartbeat_namespace, id.name};
  store_new(client, role, in_namespace,
            {{"rules", Json::array({lease, rule("", "secrets", {dpu}, {"get"})})}});
  store_new(client, role_binding, in_namespace, binding_to(role, id.name, user));
  store_new(client, cluster_role_binding, id, binding_to(OperatorRole::kind, id.name, user));
  return store_new(client, OperatorRole::kind, id, cluster_role);
}

void revoke_access(const kube::Client& client, const std::string& dpu) {
  const std::string user = api::operator_user(dpu);
  client.remove(role_binding, {.id = {api::heartbeat_namespace, user}});
  client.remove(role, {.id = {api::heartbeat_namespace, user}});
  client.remove(kube::Lease::kind, {.id = {api::heartbeat_namespace, dpu}});
  client.remove(kube::Secret::kind, {.id = {api::heartbeat_namespace, dpu}});
  client.remove(cluster_role_binding, {.id = {.name = user}});
  client.remove(OperatorRole::kind, {.id = {.name = user}});
}

}  // namespace nimbus::controller
