#include "lab/boxes.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <functional>

#include "base/error.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"
#include "lab/catalogue.h"
#include "lab/mounts.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

// A host may rename a port, but not renumber it.
int index_of(const std::vector<Cable>& cables, const Cable& cable, const Cable::End& end) {
  return 1000 + 2 * static_cast<int>(&cable - cables.data()) + (&end == &cable.far ? 1 : 0);
}

std::string drive_of(const std::string& box) { return box_path("bmc") + drive_path(box); }

std::string firmware_of(const std::string& host) { return box_path("bmc") + firmware_path(host); }

std::string faults_of(const std::string& host) {
  return box_path("bmc") + fault_path("machine-" + split(host, '-').back(), "");
}

Fd open_network(const std::string& box, int flags) {
  return Fd(checked(open((box_path(box) + "/net").c_str(), O_RDONLY | flags),
                    "open the network of {}", box));
}

std::vector<std::string> own_directories(const Box& box) {
  if (box.has_own_var) return {"etc", "var"};
  return {"etc"};
}

void in_child(const std::function<void()>& action) {
  const Fd problem(checked(memfd_create("problem", MFD_CLOEXEC), "make a file in memory"));
  const pid_t child = checked(fork(), "fork");
  if (child == 0) {
    try {
      action();
      _exit(0);
    } catch (const std::exception& failure) {
      write_all(problem.get(), failure.what(), "a failure");
      _exit(1);
    }
  }
  if (wait_for_exit(child) == 0) return;
  lseek(problem.get(), 0, SEEK_SET);
  throw Failure(read_to_end(problem.get(), "a failure"));
}

void write_files(const Box& box) {
  auto files = box.files;
  files["/etc/hosts"] = fmt::format("127.0.0.1 localhost {}\n::1 localhost\n", box.name);
  files.try_emplace("/etc/resolv.conf");
  for (const auto& [path, content] : files) {
    const std::string outside = box_path(box.name) + path;
    make_directories(directory_of(outside));
    replace_file(outside, content);  // Not in place: the machine's own may be a link.
  }
}

void create(const Box& box) {
  const std::string root = box_path(box.name);
  make_directories(root + "/run/disk");
  for (const char* shared : {faults_in_host, firmware_in_host})
    if (box.kind == Box::Kind::host) make_directories(root + shared);
  // Relative, since the options' syntax cannot hold every path.
  std::filesystem::current_path(root);
  for (const std::string& name : own_directories(box)) {
    for (const char* suffix : {"", "-changes", "-work"}) make_directories(name + suffix);
    mount_at(name, "overlay", "overlay", 0,
             fmt::format("lowerdir=/{0},upperdir={0}-changes,workdir={0}-work", name));
  }
  std::filesystem::current_path("/");
  write_files(box);

  write_file(root + "/net", "");
  in_child([&] {
    checked(unshare(CLONE_NEWNET), "make a network namespace");
    mount_at(root + "/net", "/proc/self/ns/net", nullptr, MS_BIND);
    // A new namespace inherits the machine's IPv4 settings, and a switch has no reverse paths.
    for (const char* scope : {"all", "default"})
      write_file(fmt::format("/proc/sys/net/ipv4/conf/{}/rp_filter", scope), "0");
    for (const auto& [name, value] : box.sysctls) write_file("/proc/sys/net/" + name, value);
  });
}

// By a descriptor, which `ip` inherits, since it would split a path with spaces.
std::string placing(const Cable& cable, const Cable::End& at, const Fd& network) {
  return fmt::format("name {} mtu {} netns /proc/self/fd/{} {}", at.port, cable.mtu, network.get(),
                     at.mac.empty() ? "" : "address " + at.mac);
}

void plug(const std::vector<Cable>& cables) {
  std::map<std::string, Fd> networks;
  const auto end = [&](const Cable& cable, const Cable::End& at) {
    Fd& network = networks[at.box];
    if (!network) network = open_network(at.box, 0);
    return fmt::format("index {} {}", index_of(cables, cable, at), placing(cable, at, network));
  };
  std::string commands;
  for (const Cable& cable : cables)
    commands += fmt::format("link add {} type veth peer {}\n", end(cable, cable.near),
                            end(cable, cable.far));
  in_child([&] {
    enter_network_of(cables.front().near.box);
    run_checked({"ip", "-batch", "-"}, commands);
  });
}

// This /proc shows the lab's processes alone.
void end_processes_in(const Fd& network) {
  struct stat wanted{};
  fstat(network.get(), &wanted);
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    struct stat found{};
    const auto pid = parse_number<pid_t>(entry.path().filename().native());
    if (pid && stat((entry.path() / "ns/net").c_str(), &found) == 0 &&
        found.st_ino == wanted.st_ino)
      kill(*pid, SIGKILL);
  }
}

// A new /sys shows the box's own interfaces. A kubelet needs the cgroups too, but only to read.
void mount_sys() {
  constexpr const char* path = "/sys/fs/cgroup";
  const Fd cgroups(open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE));
  mount_at("/sys", "sysfs", "sysfs", MS_RDONLY);
  mount_attr read_only{.attr_set = MOUNT_ATTR_RDONLY};
  if (mount_setattr(cgroups.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &read_only,
                    sizeof read_only) == 0)
    move_mount(cgroups.get(), "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH);
}

void raise_port(const Box& box, const std::string& port) {
  const auto more = box.port_commands.find(port);
  run_checked({"ip", "-batch", "-"},
              fmt::format("link set {} up\n{}\n", port,
                          more != box.port_commands.end() ? more->second : ""));
}

}  // namespace

void set_up(const Box& box) {
  in_child([&] {
    enter_box(box.name);
    run_checked({"ip", "-batch", "-"}, "link set lo up\n" + join(box.ip_commands, "\n") + "\n");
    for (const auto& [port, commands] : box.port_commands) raise_port(box, port);
    for (const Command& command : box.setup) run_checked(command);
  });
}

void wipe(const Box& box, const std::vector<Cable>& cables) {
  const std::string root = box_path(box.name);
  const Fd before = open_network(box.name, O_CLOEXEC);
  end_processes_in(before);
  umount2((root + "/net").c_str(), MNT_DETACH);
  for (const std::string& name : own_directories(box))
    umount2((root + "/" + name).c_str(), MNT_DETACH);
  remove_tree(root);
  create(box);
  in_child([&] {
    const Fd after = open_network(box.name, 0);
    checked(setns(before.get(), CLONE_NEWNET), "enter the old network of {}", box.name);
    std::string commands;
    for (const Cable& cable : cables)
      for (const Cable::End* at : {&cable.near, &cable.far})
        if (std::array<char, IF_NAMESIZE> name{};
            at->box == box.name &&
            if_indextoname(unsigned(index_of(cables, cable, *at)), name.data()))
          commands += fmt::format("link set dev {} {}\n", name.data(), placing(cable, *at, after));
    run_checked({"ip", "-batch", "-"}, commands);
  });
}

void build(const Blueprint& blueprint) {
  make_directories(boxes_path());
  mount_at(boxes_path(), "nimbus-lab", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755");
  for (const Box& box : blueprint.boxes) create(box);
  plug(blueprint.cables);
  make_directories(logs_path());
  for (const Box& box : blueprint.boxes) {
    if (box.kind == Box::Kind::always_on)
      set_up(box);
    else
      make_directories(drive_of(box.name));
    for (const std::string& shared : {faults_of(box.name), firmware_of(box.name)})
      if (box.kind == Box::Kind::host) make_directories(shared);
  }
}

void enter_network_of(const std::string& box) {
  checked(setns(open_network(box, O_CLOEXEC).get(), CLONE_NEWNET), "enter the network of {}", box);
}

void enter_box(const std::string& box, const std::vector<std::string>& scratch) {
  enter_network_of(box);
  checked(unshare(CLONE_NEWNS | CLONE_NEWUTS), "make the namespaces of {}", box);
  checked(sethostname(box.data(), box.size()), "name {}", box);
  for (const std::string& directory : scratch) {
    const std::string own = box_path(box) + "/run/scratch" + directory;
    make_directories(own);
    chmod(own.c_str(), 01777);
    mount_at(directory, own, nullptr, MS_BIND);
  }
  mount_sys();
  const std::string root = box_path(box);
  if (file_exists(drive_of(box))) mount_at(root + "/run/disk", drive_of(box), nullptr, MS_BIND);
  if (box.starts_with("host-")) {
    mount_at(root + faults_in_host, faults_of(box), nullptr, MS_BIND);
    mount_at(root + firmware_in_host, firmware_of(box), nullptr, MS_BIND);
  }
  // By a relative path, since the lab's directory may be under any of these.
  std::filesystem::current_path(root);
  for (const std::string name : {"etc", "var", "run"})
    if (file_exists(name)) mount_at("/" + name, name, nullptr, MS_BIND | MS_REC);
  std::filesystem::current_path("/");
}

void enter_host_of(pid_t first_process) {
  std::vector<Fd> namespaces;
  for (const char* name : {"net", "uts", "ipc", "pid_for_children", "mnt"})
    namespaces.emplace_back(checked(
        open(fmt::format("/proc/{}/ns/{}", first_process, name).c_str(), O_RDONLY | O_CLOEXEC),
        "open a host's namespace"));
  for (const Fd& netns : namespaces) checked(setns(netns.get(), 0), "enter a host");
}

void set_port(const Box& box, const std::string& port, bool up) {
  in_child([&] {
    enter_box(box.name);
    if (up)
      raise_port(box, port);
    else
      run_checked({"ip", "link", "set", port, "down"});
  });
}

}  // namespace nimbus::lab
