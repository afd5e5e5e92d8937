#include "management_cluster.h"

#include <sched.h>

#include <mutex>

#include "api/vpc.h"
#include "base/crypto.h"
#include "base/text.h"
#include "lab/blueprint.h"
#include "lab/mounts.h"
#include "lab_support.h"

namespace nimbus::bench {
namespace {

constexpr int dpus_in_a_process = 250;  // Each takes some twenty descriptors.

// As in the lab's box, etcd's files are on a tmpfs.
void become_a_box(const std::string& address) {
  checked(unshare(CLONE_NEWNET | CLONE_NEWNS), "make namespaces");
  lab::mount_at("/", "none", nullptr, MS_REC | MS_SLAVE);
  lab::mount_at("/run", "bench", "tmpfs", 0);
  for (const char* directory : {"/run/etc-changes", "/run/etc-work"}) make_directories(directory);
  lab::mount_at("/etc", "overlay", "overlay", 0,
                "lowerdir=/etc,upperdir=/run/etc-changes,workdir=/run/etc-work");
  run_checked({"ip", "-batch", "-"},
              fmt::format("link set lo up\naddress add {}/32 dev lo\n", address));
}

// A server that is still starting refuses in many ways.
void retry(const std::function<void()>& attempt) {
  std::string problem;
  const auto succeeds = [&] {
    try {
      attempt();
      return true;
    } catch (const Failure& failure) {
      problem = failure.what();
      return false;
    }
  };
  if (!eventually(succeeds, 60s, 200ms)) fail("the management cluster is not ready: {}", problem);
}

}  // namespace

ManagementCluster::ManagementCluster(int dpus)
    : controller_program(lab::program("nimbus-controller")), dpus_(dpus), secret_(random_word(20)) {
  lab::ControlPlane plane = lab::ControlPlane::make(0);
  static std::once_flag once;
  std::call_once(once, become_a_box, plane.oob_address());
  for (int number = 1; number <= dpus; ++number)
    plane.tokens[dpu_name(number)] = token_of(dpu_name(number), secret_);
  plane.tokens[busy_tenant] = random_word(32);
  lab::Box box;
  plane.install_in(box);
  for (const auto& [path, content] : box.files) {
    make_directories(directory_of(path));
    write_file(path, content);
  }
  for (const char* user : {"admin", "controller", busy_tenant, third_tenant})
    write_file(work_ / user,
               plane.kubeconfig(user, fmt::format("https://127.0.0.1:{}", lab::api_port)));
  transport_ = kube::https_transport(kube::find_credentials(work_ / "admin"));
  admin_.emplace(transport_, "nimbus-bench");

  const auto command_of = [&](const char* name) {
    return std::ranges::find(box.processes, name, &lab::Process::name)->command;
  };
  controller_manager_ = command_of("controller-manager");
  remove_tree("/run/etcd");
  etcd_.emplace(command_of("etcd"), work_ / "etcd.log");
  await("etcd", [] { return file_exists("/run/etcd/member/wal"); });
  api_server_.emplace(command_of("apiserver"), work_ / "apiserver.log");
  retry([&] {
    if (const auto health = transport_({.path = "/readyz"}); !health.succeeded())
      throw Failure(health.body);
    kubectl_apply(lab::shared_path("deploy"), {});
  });
}

void ManagementCluster::kubectl_apply(const std::string& path, std::string_view input) const {
  const TemporaryDirectory cache;
  run_checked({lab::program("kubectl"), "--kubeconfig", work_ / "admin", "--cache-dir",
               cache.path(), "apply", "--server-side", "--validate=false", "-R", "-f", path},
              input);
}

void ManagementCluster::apply(std::string_view yaml) const {
  retry([&] { kubectl_apply("-", yaml); });
}

kube::Client ManagementCluster::sign_in(const std::string& tenant) const {
  apply(fmt::format(R"(
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: tenant, namespace: {0}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "nimbus:tenant"}}
subjects: [{{apiGroup: rbac.authorization.k8s.io, kind: User, name: {0}}}]
)",
                    tenant));
  kube::Client client(kube::https_transport(kube::find_credentials(work_ / tenant)),
                      "nimbus-bench");
  retry([&] { client.list_all<api::Vpc>({.namespace_name = tenant}); });
  return client;
}

ApiCounts ManagementCluster::counts() const {
  ApiCounts counts;
  for (const std::string& line : split(transport_({.path = "/metrics"}).body, '\n')) {
    const auto has = [&](std::string_view label) { return line.find(label) != std::string::npos; };
    const auto value = [&] { return std::stod(line.substr(line.rfind(' '))); };
    const bool is_a_read = has(R"(verb="GET")") || has(R"(verb="LIST")") || has(R"(verb="WATCH")");
    if (line.starts_with("apiserver_request_total{") && !is_a_read && !has(R"(resource="leases")"))
      counts.writes += value();
    if (line.starts_with("apiserver_longrunning_requests{") && has(R"(group="nimbus.dev")"))
      counts.watches += value();
    if (line.starts_with("apiserver_storage_size_bytes{")) counts.stored_bytes = value();
  }
  if (counts.writes == 0) fail("the API server's metrics count no writes at all");
  return counts;
}

double ManagementCluster::writes_once_settled(Duration quiet) const {
  double writes = 0;
  await(
      "the writes to end",
      [&] {
        const double earlier = std::exchange(writes, counts().writes);
        return writes == earlier;
      },
      quiet);
  return writes;
}

std::unique_ptr<Child> ManagementCluster::start_controller() const {
  return std::make_unique<Child>(
      Command{controller_program, "--metrics=off", "--kubeconfig", work_ / "controller"},
      work_ / "controller.log");
}

std::unique_ptr<Child> ManagementCluster::start_controller_manager() const {
  return std::make_unique<Child>(controller_manager_, work_ / "controller-manager.log");
}

std::vector<std::unique_ptr<Child>> ManagementCluster::start_dpus() const {
  std::vector<std::unique_ptr<Child>> simulators;
  for (int first = 1; first <= dpus_; first += dpus_in_a_process)
    simulators.push_back(std::make_unique<Child>(
        Command{lab::program("nimbus-bench-dpus"), "--kubeconfig", work_ / "admin", "--secret",
                secret_, fmt::format("--first={}", first),
                fmt::format("--count={}", std::min(dpus_in_a_process, dpus_ + 1 - first))},
        work_ / "dpus.log"));
  return simulators;
}

}  // namespace nimbus::bench
