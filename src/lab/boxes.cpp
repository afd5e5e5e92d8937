#include "lab/boxes.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <filesystem>
#include <functional>

#include "base/error.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

void mount_at(const std::string& target, const std::string& source, const char* type,
              unsigned long flags, const std::string& options = {}) {
  checked(mount(source.c_str(), target.c_str(), type, flags, options.c_str()), "mount {} at {}",
          source, target);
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
  files["/etc/resolv.conf"] = "";
  for (const auto& [path, content] : files) {
    const std::string outside = box_path(box.name) + path;
    make_directories(directory_of(outside));
    replace_file(outside, content);  // Not in place: the machine's own may be a link.
  }
}

void create(const Box& box) {
  const std::string root = box_path(box.name);
  for (const char* part : {"/run/log", "/etc", "/etc-changes", "/etc-work"})
    make_directories(root + part);
  // Relative, since the options' syntax cannot hold every path.
  std::filesystem::current_path(root);
  mount_at(root + "/etc", "overlay", "overlay", 0,
           "lowerdir=/etc,upperdir=etc-changes,workdir=etc-work");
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

void plug(const std::vector<Cable>& cables) {
  // By a descriptor, since `ip` would split a path with spaces. Its child inherits them.
  std::map<std::string, Fd> networks;
  const auto end = [&](const Cable::End& at, int mtu) {
    Fd& network = networks[at.box];
    if (!network)
      network = Fd(checked(open((box_path(at.box) + "/net").c_str(), O_RDONLY), "open {}", at.box));
    return fmt::format("name {} mtu {} netns /proc/self/fd/{} {}", at.port, mtu, network.get(),
                       at.mac.empty() ? "" : "address " + at.mac);
  };
  std::string commands;
  for (const Cable& cable : cables)
    commands += fmt::format("link add {} type veth peer {}\n", end(cable.near, cable.mtu),
                            end(cable.far, cable.mtu));
  in_child([&] {
    enter_network_of(cables.front().near.box);
    run_checked({"ip", "-batch", "-"}, commands);
  });
}

void set_up(const Box& box) {
  in_child([&] {
    enter_box(box.name);
    run_checked({"ip", "-batch", "-"}, "link set lo up\n" + join(box.ip_commands, "\n") + "\n");
    for (const Command& command : box.setup) run_checked(command);
  });
}

}  // namespace

void build(const Blueprint& blueprint) {
  make_directories(boxes_path());
  mount_at(boxes_path(), "nimbus-lab", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755");
  for (const Box& box : blueprint.boxes) create(box);
  plug(blueprint.cables);
  for (const Box& box : blueprint.boxes) set_up(box);
}

void enter_network_of(const std::string& box) {
  const Fd network(checked(open((box_path(box) + "/net").c_str(), O_RDONLY | O_CLOEXEC),
                           "open the network of {}", box));
  checked(setns(network.get(), CLONE_NEWNET), "enter the network of {}", box);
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
  mount_at("/sys", "sysfs", "sysfs", MS_RDONLY);  // It shows the interfaces of whoever mounts it.
  mount_at("/etc", box_path(box) + "/etc", nullptr, MS_BIND);
  mount_at("/run", box_path(box) + "/run", nullptr, MS_BIND);
}

void run_in_box(const std::string& box, const Command& command) {
  in_child([&] {
    enter_box(box);
    run_checked(command);
  });
}

}  // namespace nimbus::lab
