// The DPUs of `fleet` and `tenants`. Towards the API server each is an operator, with its own user,
// connections, watches and heartbeat. Its data plane and FRR are only values, and take any config
// at once.
#include <sys/resource.h>

#include <list>

#include "api/members.h"
#include "base/command_line.h"
#include "base/text.h"
#include "dpu_operator/management_link.h"
#include "kube/status.h"
#include "management_cluster.h"

namespace nimbus::bench {
namespace {

struct Arguments {
  std::string kubeconfig;
  std::string secret;
  int first = 1;
  int count = 1;
};

// An operator's ClusterRole, which is the last of its rights to be written.
struct Rights {
  static constexpr kube::Kind kind{"rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles"};

  kube::Meta meta;

  static Rights read(const Field& object) { return {kube::Meta::read(object)}; }
};

void put_in_force(const api::Dpu& dpu, const dpu_operator::Groups& groups,
                  dpu_operator::DataplaneState& dataplane) {
  dataplane.nat_holders.emplace();
  for (const auto& [name, group] : groups)
    if (!group.nat_holders.empty())
      (*dataplane.nat_holders)[group.nat_holders.front().block.address.text()] =
          api::nat_digest(group.nat_holders);
  dataplane.version = fmt::format("{}/{}/0", dpu.meta.uid, dpu.meta.generation);
  dataplane.port_vpcs.clear();
  for (const api::Binding& binding : dpu.spec.bindings)
    if (!binding.releasing) dataplane.port_vpcs[binding.interface().port] = binding.vpc.name;
}

[[noreturn]] void operate(const kube::Credentials& credentials, const std::string& name) {
  const kube::Client client(kube::https_transport(credentials), "nimbus-operator");
  const Notifier notifier;
  dpu_operator::ManagementLink link(client, name, dpu_operator::usual_heartbeat_lifetime, notifier);
  dpu_operator::DataplaneState dataplane{.evpn_established = true, .run = "1"};
  for (Duration rest = 1min;; notifier.wait(std::exchange(rest, 1min))) {
    const auto snapshot = link.read();
    if (!snapshot || snapshot->awaits_groups) continue;
    const api::Dpu& dpu = snapshot->dpu;
    if (!snapshot->is_current) rest = 1s;
    if (snapshot->is_current && snapshot->groups) put_in_force(dpu, *snapshot->groups, dataplane);
    const dpu_operator::FabricState fabric{
        true, dpu_operator::identity_for(dpu), {{"p0", true}, {"p1", true}}};
    try {
      if (const auto stored = kube::update_status(client, dpu, status_for(dpu, dataplane, fabric)))
        link.note_write(*stored);
    } catch (const Failure&) {
      rest = 1s;
    }
  }
}

// A real DPU takes minutes to boot, so its rights are there before it is.
[[noreturn]] void switch_on_when_granted(const Arguments& given) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);

  std::list<std::string> off;
  for (int nth = 0; nth < given.count; ++nth) off.push_back(dpu_name(given.first + nth));
  kube::Credentials credentials = kube::find_credentials(given.kubeconfig);
  const kube::Client admin(kube::https_transport(credentials), "nimbus-bench");
  const Notifier notifier;
  std::optional<kube::Cache<Rights>> rights;
  rights.emplace(admin, notifier.as_callback(),
                 kube::Selection{.labels = fmt::format("{} in ({})", api::dpu_label, join(off))});
  for (; !off.empty(); notifier.wait(1s)) {
    off.remove_if([&, all = rights->snapshot()](const std::string& name) {
      if (all.find(api::operator_user(name)) == nullptr) return false;
      credentials.token = token_of(name, given.secret);
      std::thread(operate, credentials, name).detach();
      return true;
    });
  }
  rights.reset();
  while (true) pause();
}

}  // namespace
}  // namespace nimbus::bench

int main(int argc, char** argv) {
  nimbus::bench::Arguments given;
  nimbus::CommandLine command("nimbus-bench-dpus", "Simulates DPUs for `nimbus-bench fleet`.");
  command.option("--kubeconfig", given.kubeconfig, "An admin's credentials").required();
  command.option("--secret", given.secret, "What each DPU's token starts with").required();
  command.number("--first", given.first, 1, 100'000, "The number of the first DPU");
  command.number("--count", given.count, 1, 1000, "How many");
  command.action([&] { nimbus::bench::switch_on_when_granted(given); });
  return command.run(argc, argv);
}
