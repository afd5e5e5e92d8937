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

#include "base/files.h"
#include "base/json.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/unix_socket.h"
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
  for (const char* tenant : tenants) std::filesystem::remove(kubeconfig_path(tenant), ignored);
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

void write_kubeconfigs(const ControlPlane& plane, uint16_t port) {
  const std::string server = fmt::format("https://127.0.0.1:{}", port);
  const uid_t owner = parse_number<uid_t>(environment("SUDO_UID").value_or("0")).value_or(0);
  const auto write = [&](const std::string& name, const std::string& user,
                         const std::string& namespace_name) {
    replace_file(kubeconfig_path(name), plane.kubeconfig(user, server, namespace_name), 0600);
    checked(chown(kubeconfig_path(name).c_str(), owner, gid_t(-1)), "hand over the kubeconfig");
  };
  if (!plane.is_management()) return write(ControlPlane::box_of(plane.name), "admin", "default");
  write("admin", "admin", "default");
  for (const char* tenant : tenants) write(tenant, tenant, tenant);
}

}  // namespace

void up(const Size& size) {
  check_size(size);
  umask(022);
  fetch_tools(size.vms > 0);
  program("kubectl");
  const Supplies supplies = Supplies::make(size);
  const Blueprint blueprint = Blueprint::make(supplies);
  make_directories(directory());
  Fd lock = take_lock();
  if (!lock) fail("a lab is already up; `nimbus lab down` ends it");
  try {
    std::map<std::string, Fd> listeners;
    for (const ControlPlane& plane : supplies.planes) {
      const Fd& made = listeners[ControlPlane::box_of(plane.name)] = listen_tcp({loopback, 0});
      write_kubeconfigs(plane, local_address(made).port);
    }
    start_supervisor(blueprint, listeners, std::exchange(lock, {}));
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

std::string kubeconfig(const std::string& cluster, const std::string& tenant) {
  require_lab();
  if (cluster != "mgmt" && !tenant.empty())
    fail("--tenant is for the management cluster; a tenant is admin of its own");
  if (cluster != "mgmt") return kubeconfig_path(ControlPlane::box_of(cluster));
  if (!tenant.empty() && std::ranges::count(tenants, tenant) == 0)
    fail("there is no tenant '{}'; the lab has {}", tenant, join(tenants));
  return kubeconfig_path(tenant.empty() ? "admin" : tenant);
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
