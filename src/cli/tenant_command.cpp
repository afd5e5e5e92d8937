// `nimbus tenant`.
#include <set>

#include "api/tenant.h"
#include "api/zone.h"
#include "base/json.h"
#include "cli/sign_in.h"

namespace nimbus::cli {
namespace {

constexpr int not_given = -1;

struct TenantOptions {
  std::string name;
  std::vector<std::string> admins, admin_groups, viewers, viewer_groups;
  int machines = not_given;
  int clusters = not_given;
  int vpcs = not_given;
  int public_addresses = not_given;
  bool releases_machines = false;
};

std::vector<api::Subject> subjects_of(const std::vector<std::string>& users,
                                      const std::vector<std::string>& groups) {
  std::vector<api::Subject> subjects;
  for (const auto& [kind, names] : {std::pair("User", &users), {"Group", &groups}})
    for (const std::string& name : std::set(names->begin(), names->end()))
      subjects.push_back({kind, name});
  return subjects;
}

api::Tenant::Spec spec_of(const TenantOptions& given) {
  const auto amount = [](int number) {
    return number == not_given ? std::nullopt : std::optional(number);
  };
  api::Tenant::Spec spec{subjects_of(given.admins, given.admin_groups),
                         subjects_of(given.viewers, given.viewer_groups),
                         {amount(given.machines), amount(given.clusters), amount(given.vpcs),
                          amount(given.public_addresses)}};
  if (spec.admins.empty()) spec.admins = {{"Group", "nimbus:tenant:" + given.name}};
  return spec;
}

// Just after Nimbus is installed, Kubernetes takes up to 30 s to begin counting quotas.
void await_ready(const kube::Client& client, const kube::Name& id) {
  kube::Ready ready;
  const auto is_ready = [&] {
    const auto found = client.get(api::Tenant::kind, id);
    ready = found ? api::Tenant::read(*found).status.ready : kube::Ready();
    return ready.ok;
  };
  if (!eventually(is_ready, 90s, 100ms))
    fail("Tenant {} is stored, but not yet Ready: {}", id.name,
         ready.message.empty() ? "no controller has seen it" : ready.message);
}

void create_tenant(const TenantOptions& given) {
  const kube::Client client = connect();
  const kube::Name id{.name = given.name};
  const api::Tenant::Spec spec = spec_of(given);
  client.create(api::Tenant::kind, id, {{"spec", spec.to_json()}});
  await_ready(client, id);
  std::vector<std::string> admins;
  admins.reserve(spec.admins.size());
  for (const api::Subject& admin : spec.admins)
    admins.push_back(fmt::format("{} {}", lower_case(admin.kind), one_line(admin.name)));
  fmt::print("Tenant {} is ready. Its admins: {}\n", id.name, join(admins));
}

void require_tenant(const kube::Client& client, const std::string& name) {
  if (name.empty() || !client.get(api::Tenant::kind, {.name = name}))
    fail("there is no Tenant '{}'", one_line(name));
}

void delete_tenant(const TenantOptions& given) {
  const kube::Client client = connect();
  const kube::Name id{.name = given.name};
  require_tenant(client, id.name);
  if (given.releases_machines)
    client.annotate(api::Tenant::kind, id, api::Tenant::release_machines_annotation, "true");
  client.remove(api::Tenant::kind, {.id = id});
  fmt::print("Tenant {} is being deleted, with all that it has\n", id.name);
}

// It holds no secret, so it can be sent to the tenant by any means.
void print_kubeconfig(const std::string& tenant) {
  const kube::Client client = connect();
  require_tenant(client, tenant);
  const kube::Credentials own = own_credentials();
  for (const api::Zone& zone : client.list_all<api::Zone>()) {
    if (!zone.spec.hosting || !zone.spec.hosting->oidc) continue;
    const api::Oidc& oidc = *zone.spec.hosting->oidc;
    return fmt::print(
        "{}", kube::write_kubeconfig({.server = own.server,
                                      .authority_pem = own.authority_pem,
                                      .default_namespace = tenant,
                                      .server_name = own.server_name,
                                      .plugin = oidc_login(oidc.issuer_url, oidc.client_id)},
                                     tenant));
  }
  fail("no Zone has an OIDC issuer to sign in with; set spec.hosting.oidc");
}

}  // namespace

void add_tenant(CommandLine& root) {
  static TenantOptions given;
  CommandLine tenant = root.subcommand("tenant", "Make or delete a tenant");
  const auto command = [&](const char* name, const char* help) {
    return add_cluster_command(tenant, name, help)
        .option("NAME", given.name, "Also its Namespace's")
        .required();
  };
  command("create", "Make a tenant, or take over the Namespace of that name")
      .option("--admin", given.admins, "Users who manage it")
      .option("--admin-group", given.admin_groups,
              "Groups that do; nimbus:tenant:NAME if there are no admins")
      .option("--viewer", given.viewers, "Users who may only look")
      .option("--viewer-group", given.viewer_groups, "Groups that may only look")
      .number("--machines", given.machines, 0, 100000, "Its quota of Machines")
      .number("--clusters", given.clusters, 0, 1000, "Of Clusters")
      .number("--vpcs", given.vpcs, 0, 100000, "Of VPCs")
      .number("--public-addresses", given.public_addresses, 0, 100000, "Of public addresses")
      .action([] { create_tenant(given); });
  command("kubeconfig", "Print the kubeconfig to give it, which signs in by OIDC").action([] {
    print_kubeconfig(given.name);
  });
  command("delete", "Delete it, with its clusters and all else in its Namespace")
      .flag("--release-machines", given.releases_machines,
            "Even if it holds Machines, which are then erased")
      .action([] { delete_tenant(given); });
}

}  // namespace nimbus::cli
