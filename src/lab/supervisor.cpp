#include "lab/supervisor.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <ranges>
#include <set>

#include "base/files.h"
#include "base/json.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "lab/boxes.h"
#include "lab/catalogue.h"
#include "lab/infiniband.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

struct Service {
  std::string box;
  Process process;
  bool wanted = true;
  pid_t pid = 0;
  Instant started;
  Instant not_before;
  int exits = 0;

  std::string name() const { return box + "/" + process.name; }
  std::string log_path() const { return fmt::format("{}/{}.{}", logs_path(), box, process.name); }
};

// `host` is the first process of the host that it runs in, if it does.
[[noreturn]] void become_service(const Service& service, pid_t host) noexcept {
  const int log = open(service.log_path().c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  setsid();
  if (host == 0) {
    enter_box(service.box, service.process.scratch);
  } else {
    enter_host_of(host);
    if (const pid_t inside = fork(); inside != 0) _exit(inside < 0 ? 1 : wait_for_exit(inside));
  }
  clearenv();  // The user's proxies and kubeconfig mean nothing in a box.
  setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin", 1);
  // Some thirty Go programs share a few cores. Each one's spare threads would only spin.
  setenv("GOMAXPROCS", "1", 1);
  setenv("GOGC", "200", 1);
  become(service.process.command);
}

class Supervisor {
 public:
  explicit Supervisor(const Blueprint& blueprint)
      : blueprint_(blueprint), server_(socket_path()), for_bmcs_(box_path("bmc") + power_socket) {
    for (const Box& box : blueprint.boxes) {
      if (box.kind == Box::Kind::always_on) powered_.insert(box.name);
      for (const Process& process : box.processes)
        services_.push_back({box.name, process, !process.starts_stopped});
    }
  }

  void run() {
    const Notifier& notifier = signals::catch_all();
    while (!signals::stop_requested()) {
      const Instant now = Clock::now();
      reap(now);
      for (LineServer* server : {&server_, &for_bmcs_})
        server->serve([&](std::string_view request) { return answer(request); }, now);
      const bool some_wait = start_due(now);
      std::vector<pollfd> watched{{.fd = notifier.fd(), .events = POLLIN}};
      server_.add_to(watched);
      for_bmcs_.add_to(watched);
      poll(watched.data(), watched.size(), some_wait ? 50 : 5000);
      notifier.clear();
    }
  }

 private:
  void reap(Instant now) {
    for (pid_t pid = 0; (pid = waitpid(-1, nullptr, WNOHANG)) > 0;) {
      const auto service = std::ranges::find(services_, pid, &Service::pid);
      if (service == services_.end()) continue;
      kill(-pid, SIGKILL);  // Its helpers.
      service->pid = 0;
      service->not_before = std::max(now, service->started + 1s);
      ++service->exits;
      if (holds_its_box(*service)) reboot(service->box);
    }
  }

  bool holds_its_box(const Service& service) const {
    const Box& box = blueprint_.box(service.box);
    return box.kind == Box::Kind::host && service.process.name == box.processes.front().name;
  }

  pid_t host_of(const Service& service) const {
    for (const Service& other : services_)
      if (other.box == service.box && holds_its_box(other)) return other.pid;
    return 0;
  }

  void switch_power(const std::string& name, bool on) {
    const Box& box = blueprint_.box(name);
    if (powered_.contains(name) == on) return;
    if (on) {
      set_up(box);
      powered_.insert(name);
      return;
    }
    powered_.erase(name);
    // From the last, since a host's first process cannot end before those inside it are reaped.
    for (Service& service : services_ | std::views::reverse)
      if (service.box == name) end(service);
    wipe(box, blueprint_.cables);
  }

  // Someone may have broken the box, and that must not end the lab.
  void reboot(const std::string& box) {
    try {
      for (const bool on : {false, true}) switch_power(box, on);
    } catch (const Failure& problem) {
      write_file(find_service(box + "/system").log_path(), problem.what());
    }
  }

  // `target` is "MACHINE/FAULT".
  void set_fault(const std::string& target, bool present) const {
    const auto parts = split(target, '/');
    const std::string number = split(parts.front(), '-').back();
    if (parts.front() != "machine-" + number ||
        std::ranges::count(blueprint_.boxes, "host-" + number, &Box::name) == 0)
      fail("the lab has no Machine '{}'", parts.front());
    if (parts.size() != 2 || std::ranges::count(fault::all(), parts.back()) == 0)
      fail("there is no fault '{}'; there are {}", parts.back(), join(fault::all()));
    const std::string path = box_path("bmc") + fault_path(parts.front(), parts.back());
    make_directories(directory_of(path));
    present ? write_file(path, "") : remove_tree(path);
  }

  // Returns whether any has still to start.
  bool start_due(Instant now) {
    bool some_wait = false;
    for (Service& service : services_) {
      if (!service.wanted || service.pid != 0 || !powered_.contains(service.box)) continue;
      if (now < service.not_before ||
          !file_exists(box_path(service.box) + "/run/" + service.process.after)) {
        some_wait = true;
        continue;
      }
      service.started = now;
      const pid_t host = host_of(service);
      service.pid = checked(fork(), "start {}", service.name());
      if (service.pid == 0) become_service(service, host);
    }
    return some_wait;
  }

  Service& find_service(const std::string& name) {
    std::vector<std::string> in_box;
    for (Service& service : services_) {
      if (service.name() == name) return service;
      if (service.box == split(name, '/').front()) in_box.push_back(service.name());
    }
    if (in_box.empty()) blueprint_.box(split(name, '/').front());
    fail("there is no process '{}'; that box has {}", name, join(in_box));
  }

  static void end(Service& service) {
    if (service.pid == 0) return;
    kill(service.pid, SIGKILL);
    kill(-service.pid, SIGKILL);
    wait_for_exit(std::exchange(service.pid, 0));
  }

  void signal_service(const std::string& name, int signal) {
    const Service& service = find_service(name);
    if (service.pid == 0) fail("{} is not running; start it first", name);
    kill(-service.pid, signal);
  }

  // `name` is such as "host-1/ib0". Returns false if it is no host's InfiniBand port.
  bool set_infiniband_link(std::string name, bool up) const {
    const std::string& topology = blueprint_.box("ib").files.at(topology_path);
    std::ranges::replace(name, '/', '-');
    if (!name.starts_with("host-") ||
        topology.find(fmt::format("Hca 1 \"{}\"", name)) == std::string::npos)
      return false;
    call_unix(box_path("ib") + ibsim_socket,
              fmt::format("{} \"{}\"[1]", up ? "ReLink" : "Unlink", name), 10s);
    return true;
  }

  // Both ends lose their carrier. The end that is lowered is one that no Nimbus program manages.
  void set_link(const std::string& name, bool up) const {
    blueprint_.box(split(name, '/').front());
    if (set_infiniband_link(name, up)) return;
    std::vector<std::string> ports;
    for (const Cable& cable : blueprint_.cables) {
      for (const Cable::End& at : {cable.near, cable.far}) {
        if (at.box == split(name, '/').front()) ports.push_back(at.port);
        if (at.box + "/" + at.port != name) continue;
        const Cable::End& lowered = is_operated(cable.near.box) ? cable.far : cable.near;
        set_port(blueprint_.box(lowered.box), lowered.port, up);
        return;
      }
    }
    fail("there is no port '{}'; that box has {}", name, join(ports));
  }

  Json perform(const std::string& action, const std::string& target) {
    if (action == "processes")
      return json_list(services_, [](const Service& service) {
        return Json{
            {"name", service.name()}, {"running", service.pid != 0}, {"exits", service.exits}};
      });
    if (action == "log") {
      const std::string path = find_service(target).log_path();
      return file_exists(path) ? read_file(path) : "";
    }
    if (action == "box") return {{"isVm", blueprint_.box(target).is_vm}};
    if (action == "power-on" || action == "power-off") {
      switch_power(target, action == "power-on");
    } else if (action == "fault" || action == "clear") {
      set_fault(target, action == "fault");
    } else if (action == "down" || action == "up") {
      set_link(target, action == "up");
    } else if (action == "pause" || action == "resume") {
      signal_service(target, action == "pause" ? SIGSTOP : SIGCONT);
    } else {
      Service& service = find_service(target);
      if (action != "start" && holds_its_box(service) && service.pid != 0) reboot(service.box);
      if (action != "start") end(service);
      if (action != "kill") service.wanted = action == "start";
      service.not_before = {};
      start_due(Clock::now());
    }
    return {};
  }

  std::string answer(std::string_view line) {
    try {
      const Field request = Field::parse_json(line);
      return serialise({{"result", perform(request["action"].text(), request["target"].text())}});
    } catch (const Failure& problem) {
      return serialise({{"error", problem.what()}});
    }
  }

  const Blueprint& blueprint_;
  LineServer server_;
  LineServer for_bmcs_;
  std::set<std::string> powered_;
  std::vector<Service> services_;
};

// Whoever started us may be waiting for the end of a pipe that we have inherited.
void detach(const std::vector<int>& keep) {
  std::vector<int> inherited;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    inherited.push_back(parse_number<int>(entry.path().filename().native()).value_or(-1));
  for (const int fd : inherited)
    if (std::ranges::count(keep, fd) == 0) close(fd);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    dup2(open("/dev/null", O_RDWR), stream);
  setsid();
  umask(022);
}

[[noreturn]] void be_init(const Blueprint& blueprint, const std::map<std::string, Fd>& listeners,
                          Fd report) noexcept {
  try {
    checked(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "make mounts private");
    checked(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV, nullptr), "mount /proc");
    build(blueprint);
    for (const auto& [box, listener] : listeners) {
      if (checked(fork(), "start a relay") != 0) continue;
      report.reset();
      enter_network_of(box == proxy_listener || box == console_listener ? "mgmt" : box);
      if (box == proxy_listener) proxy(listener, must(Prefix::parse(endpoint_pool)));
      relay(listener, box == console_listener ? console_port : api_port);
    }
    Supervisor supervisor(blueprint);
    report.reset();
    supervisor.run();
  } catch (const std::exception& problem) {
    if (report) write_all(report.get(), problem.what(), "a failure");
  }
  _exit(0);
}

}  // namespace

void start_supervisor(const Blueprint& blueprint, const std::map<std::string, Fd>& listeners,
                      const Fd& lock) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  const Fd problems(ends[0]);
  Fd report(ends[1]);
  // A process cannot move into a new PID namespace; only its next child is born there.
  const pid_t intermediate = checked(fork(), "fork");
  if (intermediate == 0) {
    std::vector<int> keep{report.get(), lock.get()};
    for (const auto& [box, listener] : listeners) keep.push_back(listener.get());
    detach(keep);
    if (unshare(CLONE_NEWPID | CLONE_NEWNS) != 0)
      write_all(report.get(), "cannot make namespaces here; a container needs --privileged", "it");
    else if (fork() == 0)
      be_init(blueprint, listeners, std::move(report));
    _exit(0);
  }
  report.reset();
  wait_for_exit(intermediate);
  if (const std::string problem = read_to_end(problems.get(), "the supervisor"); !problem.empty())
    throw Failure(problem);
}

}  // namespace nimbus::lab
