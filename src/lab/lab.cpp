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

#include "api/dpu.h"
#include "api/inventory.h"
#include "base/files.h"
#include "base/json.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "kube/client.h"
#include "lab/boxes.h"
#include "lab/place.h"
#include "lab/supervisor.h"

namespace nimbus::lab {
namespace {

constexpr Duration patience = 3min;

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
  std::filesystem::remove(directory(), ignored);
}

void check_memory(int machines) {
  const long needed = 900 + 200L * machines;
  for (const std::string& line : split(read_file("/proc/meminfo"), '\n'))
    if (line.starts_with("MemAvailable:"))
      if (const long available = std::stol(split(line, ':').back()) / 1024; available < needed)
        fail("{} Machines need {} MiB of memory and {} are free; ask for fewer with --machines",
             machines, needed, available);
}

void write_kubeconfigs(const Secrets& secrets, uint16_t port) {
  const std::string server = fmt::format("https://127.0.0.1:{}", port);
  const uid_t owner = parse_number<uid_t>(environment("SUDO_UID").value_or("0")).value_or(0);
  const auto write = [&](const std::string& user, const std::string& space) {
    replace_file(kubeconfig_path(user), secrets.kubeconfig(user, server, space), 0600);
    checked(chown(kubeconfig_path(user).c_str(), owner, gid_t(-1)), "hand over the kubeconfig");
  };
  write("admin", "default");
  for (const char* tenant : tenants) write(tenant, tenant);
}

void kubectl(Command arguments, std::string_view input = {}) {
  const TemporaryDirectory cache;
  arguments.insert(arguments.begin(), {program("kubectl"), "--kubeconfig", kubeconfig_path("admin"),
                                       "--cache-dir", cache.path()});
  run_checked(arguments, input);
}

void fail_if_a_process_crashes() {
  for (const Field& process : tell_supervisor("processes", "").items()) {
    if (process["exits"].as<int>() < 3) continue;
    const std::string log = tell_supervisor("log", process["name"].text()).text();
    fail("{} keeps exiting: {}", process["name"].text(), split(trim(log), '\n').back());
  }
}

// `attempt` fails until it is done.
void step(std::string_view what, const std::function<void()>& attempt) {
  fmt::print("{:<46}", fmt::format("{} ...", what));
  std::fflush(stdout);
  const Instant start = Clock::now();
  for (bool done = false; !done; std::this_thread::sleep_for(done ? 0ms : 100ms)) {
    try {
      attempt();
      done = true;
    } catch (const Failure& problem) {
      if (signals::stop_requested()) fail("interrupted");
      fail_if_a_process_crashes();
      if (Clock::now() > start + patience) fail("gave up after 3 minutes: {}", problem.what());
    }
  }
  fmt::print("{:5.1f} s\n", seconds(Clock::now() - start));
}

void require_ready(const kube::Client& client, int machines) {
  const auto all = client.list_all<api::Machine>();
  for (int n = 1; n <= machines; ++n) {
    const api::Machine* machine = all.find(fmt::format("machine-{}", n));
    if (machine == nullptr || !machine->status.ready.ok)
      fail("machine-{} is not Ready: {}", n, machine ? machine->status.ready.message : "missing");
  }
  const auto dpus = client.list_all<api::Dpu>();
  if (dpus.find("edge") == nullptr) fail("the edge has no DPU object");
  for (const api::Dpu& dpu : dpus)
    if (dpu.status.ready.reason != api::dpu_reason::in_force)
      fail("{}: {}", dpu.meta.id.name, dpu.status.ready.message);
}

void install(int machines) {
  const auto transport = kube::https_transport(kube::find_credentials(kubeconfig_path("admin")));
  const kube::Client client(transport, "nimbus-lab");
  step("Starting etcd and the API server", [&] {
    if (const auto health = transport({.path = "/readyz"}); health.status != 200)
      fail("the API server is not ready: {}", health.body);
  });
  step("Installing the Nimbus API",
       [&] { kubectl({"apply", "--server-side", "--recursive", "--filename", manifests_path()}); });
  step("Declaring the Zone, Machines and tenants",
       [&] { kubectl({"apply", "--server-side", "--filename", "-"}, inventory(machines)); });
  step("Waiting for the DPUs to join the fabric", [&] { require_ready(client, machines); });
}

}  // namespace

void up(int machines) {
  check_memory(machines);
  program("kubectl");
  const Secrets secrets = Secrets::make(machines);
  const Blueprint blueprint = Blueprint::make(machines, secrets);
  umask(022);
  make_directories(directory());
  Fd lock = take_lock();
  if (!lock) fail("a lab is already up; `nimbus lab down` ends it");
  try {
    const Listener listener = listen_on_loopback();
    write_kubeconfigs(secrets, listener.port);
    start_supervisor(blueprint, listener, std::exchange(lock, {}));
    signals::catch_all();
    install(machines);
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

std::string kubeconfig(const std::string& tenant) {
  require_lab();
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
  tell_supervisor("box", box);
  std::error_code ignored;
  const auto working_directory = std::filesystem::current_path(ignored);
  checked(setns(supervisor_pidfd().get(), CLONE_NEWPID | CLONE_NEWNS), "enter the lab");
  enter_box(box);
  std::filesystem::current_path(working_directory, ignored);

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
