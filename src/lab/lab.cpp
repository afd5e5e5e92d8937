#include "lab/lab.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>

#include "api/tenant.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "kube/client.h"
#include "lab/boxes.h"
#include "lab/guest_shell.h"
#include "lab/infiniband.h"
#include "lab/place.h"
#include "lab/start.h"
#include "lab/supervisor.h"

namespace nimbus::lab {
namespace {

// The supervisor holds the lock for as long as it lives. Empty if it does now.
Fd take_lock() {
  Fd lock(checked(open(lock_path().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644), "open {}",
                  lock_path()));
  return flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Fd();
}

void require_lab() {
  const Fd lock(open(lock_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!lock || flock(lock.get(), LOCK_SH | LOCK_NB) == 0)
    fail("the lab is not up; start it with `nimbus lab up`");
}

Fd supervisor_pidfd() {
  const Fd connection = connect_unix(socket_path(), 10s);
  ucred peer{};
  socklen_t size = sizeof peer;
  checked(getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "find the lab");
  return Fd(static_cast<int>(checked(syscall(SYS_pidfd_open, peer.pid, 0), "find the lab")));
}

// Only what the lab itself makes, since the directory may be one that the user chose.
void remove_files() {
  std::error_code ignored;
  for (const std::string& path :
       {socket_path(), boxes_path(), kubeconfig_path("admin"), lock_path()})
    std::filesystem::remove(path, ignored);
  std::filesystem::remove_all(people_path(), ignored);
  for (const char* cluster : cluster_names)
    std::filesystem::remove(kubeconfig_path(ControlPlane::box_of(cluster)), ignored);
  std::filesystem::remove(directory(), ignored);
}

void check_size(const Size& size) {
  if (size.vms > size.machines)
    fail("--vms: there are only {} Machines; ask for more with --machines", size.machines);
  if (const long available = available_mebibytes(); available < size.mebibytes())
    fail("{} Machines need {} MiB of memory and {} are free; ask for fewer with --machines{}",
         size.machines, size.mebibytes(), available, size.vms > 0 ? " or --vms" : "");
}

void hand_over(const std::string& path) {
  const uid_t owner = parse_number<uid_t>(environment("SUDO_UID").value_or("0")).value_or(0);
  if (geteuid() == 0) checked(lchown(path.c_str(), owner, gid_t(-1)), "hand over {}", path);
}

void write_for_user(const std::string& path, const std::string& content) {
  replace_file(path, content, 0600);
  hand_over(path);
}

void write_admin_kubeconfig(const ControlPlane& plane, uint16_t port) {
  write_for_user(
      kubeconfig_path(plane.is_management() ? "admin" : ControlPlane::box_of(plane.name)),
      plane.kubeconfig("admin", fmt::format("https://127.0.0.1:{}", port)));
}

// The lab's own tenants are known without its API server, which may be down.
Person admin_of(const std::string& tenant, const kube::Credentials& admin) {
  if (std::ranges::count(tenants, tenant) > 0) return {tenant};
  const auto all = kube::Client(kube::https_transport(admin), "nimbus-lab").list_all<api::Tenant>();
  const api::Tenant* found = all.find(tenant);
  if (found == nullptr) {
    std::vector<std::string> names;
    for (const api::Tenant& one : all) names.push_back(one.meta.id.name);
    fail("there is no tenant '{}'; the lab has {}", tenant, join(names));
  }
  if (found->spec.admins.empty()) fail("the tenant {} has no admins", tenant);
  const api::Subject& first = found->spec.admins.front();
  return first.kind == "User" ? Person{first.name} : Person{"admin-of-" + tenant, {first.name}};
}

}  // namespace

void up(const Size& size) {
  check_size(size);
  umask(022);
  fetch_tools(size.vms > 0);
  program("kubectl");
  Supplies supplies = Supplies::make(size);
  std::map<std::string, Fd> listeners;
  const auto listen_for = [&](const std::string& name) {
    return local_address(listeners[name] = listen_tcp({loopback, 0})).port;
  };
  supplies.proxy_port = listen_for(proxy_listener);
  supplies.console_port = listen_for(console_listener);
  const Blueprint blueprint = Blueprint::make(supplies);
  make_directories(directory());
  Fd lock = take_lock();
  if (!lock) fail("a lab is already up; `nimbus lab down` ends it");
  try {
    for (const ControlPlane& plane : supplies.planes)
      write_admin_kubeconfig(plane, listen_for(ControlPlane::box_of(plane.name)));
    remove_tree(people_path());
    make_directories(people_path());
    write_for_user(signing_key_path(), supplies.issuer.signing_key);
    hand_over(people_path());
    start_supervisor(blueprint, listeners, std::exchange(lock, {}));
    listeners.clear();
    signals::catch_all();
    install(supplies);
  } catch (const Failure&) {
    fmt::print("\n");
    lock.reset();
    down();
    throw;
  }
}

void down() {
  if (!file_exists(lock_path())) return;
  const bool ended = eventually(
      [] {
        if (take_lock()) return true;
        try {
          const Fd supervisor = supervisor_pidfd();
          syscall(SYS_pidfd_send_signal, supervisor.get(), SIGKILL, nullptr, 0);
          pollfd exit{.fd = supervisor.get(), .events = POLLIN};
          poll(&exit, 1, 10'000);  // Process 1 ends last.
        } catch (const Failure&) {
          return false;  // It is still starting, or already ending.
        }
        return static_cast<bool>(take_lock());
      },
      30s);
  if (!ended) fail("the lab's supervisor, which holds {}, does not end", lock_path());
  remove_files();
}

std::string kubeconfig(const std::string& cluster) {
  require_lab();
  return kubeconfig_path(cluster == "mgmt" ? "admin" : ControlPlane::box_of(cluster));
}

std::string kubeconfig(const std::string& tenant, Person person) {
  kube::Credentials credentials = kube::find_credentials(kubeconfig("mgmt"));
  if (person.name.empty()) person = admin_of(tenant, credentials);
  credentials.token = id_token(person, signing_key_path());
  credentials.default_namespace = tenant;
  const std::string identity = serialise(Json::array({tenant, person.name, person.groups}));
  std::string path =
      fmt::format("{}/{}.kubeconfig", people_path(), sha256_hex(identity).substr(0, 12));
  write_for_user(path, kube::write_kubeconfig(credentials, person.name + "@mgmt"));
  return path;
}

Field tell_supervisor(const std::string& action, const std::string& target) {
  require_lab();
  const Field reply = Field::parse_json(
      call_unix(socket_path(), serialise({{"action", action}, {"target", target}}), 30s));
  if (reply["error"]) throw Failure(reply["error"].text());
  return reply["result"];
}

int execute(const std::string& box, const Command& command) {
  const bool is_a_vm = tell_supervisor("box", box)["isVm"].as<bool>();
  std::error_code ignored;
  const auto working_directory = std::filesystem::current_path(ignored);
  checked(setns(supervisor_pidfd().get(), CLONE_NEWPID | CLONE_NEWNS), "enter the lab");
  enter_box(box);
  if (is_a_vm) return run_in_guest(command);
  // There, a program that asks for an adapter gets ibsim, and leaves a directory where it runs.
  if (box == "ib") setenv("LD_PRELOAD", ibsim_library().c_str(), 1);
  std::filesystem::current_path(box == "ib" ? "/run" : working_directory, ignored);

  static pid_t child = 0;
  child = checked(fork(), "start {}", command.front());
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    become(command);
  }
  // The terminal's signals reach the command by themselves; any others are passed on.
  struct sigaction pass_on{};
  pass_on.sa_flags = SA_SIGINFO;
  pass_on.sa_sigaction = [](int signal, siginfo_t* origin, void*) {
    if (origin->si_code != SI_KERNEL) kill(child, signal);
  };
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) sigaction(signal, &pass_on, nullptr);
  return wait_for_exit(child);
}

}  // namespace nimbus::lab
