// Stands in for a host's kernel: gives it processes and a /proc of its own, and starts its image.
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include <csignal>

#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "lab/catalogue.h"
#include "lab/emulator/commands.h"
#include "lab/emulator/firmware.h"
#include "lab/emulator/host_parts.h"
#include "lab/emulator/measured_boot.h"
#include "lab/emulator/serial.h"
#include "lab/mounts.h"

namespace nimbus::lab {
namespace {

void show_instead(const std::string& path, const std::string& content) {
  const std::string own = "/run/kernel" + path;
  make_directories(directory_of(own));
  write_file(own, content);
  mount_at(path, own, nullptr, MS_BIND);
}

// Only the network's settings are the host's own. A kubelet insists on writing some of the others,
// which are the whole machine's, so it gets copies.
void shield_kernel_settings() {
  mount_at("/proc/sys/net", "/proc/sys/net", nullptr, MS_BIND);
  mount_at("/proc/sys", "/proc/sys", nullptr, MS_BIND | MS_REC);
  mount_at("/proc/sys", "none", nullptr, MS_BIND | MS_REMOUNT | MS_RDONLY);
  for (const char* name :
       {"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
        "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes"})
    if (const auto path = fmt::format("/proc/sys/{}", name); file_exists(path))
      show_instead(path, read_file(path));
  show_instead("/proc/sys/kernel/random/boot_id", read_file("/proc/sys/kernel/random/uuid"));
}

// `be_first_process` does not return.
int run_system(const std::function<void()>& be_first_process) {
  checked(unshare(CLONE_NEWPID | CLONE_NEWIPC), "make the host's namespaces");
  const pid_t first = checked(fork(), "start the host");
  if (first != 0) return wait_for_exit(first);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  mount_at("/proc", "proc", "proc", MS_NOSUID | MS_NODEV);
  shield_kernel_settings();
  be_first_process();
  return 1;
}

void unpack_image(const std::string& archive) {
  make_directories("/run/image");
  run_checked({"tar", "--extract", "--directory", "/run/image"}, archive);
}

[[noreturn]] void boot_from_network(int machine, const std::string& keys) {
  const Fd port = copy_output_to_serial_port();
  // A root shell stands for a login.
  const Child shell(
      {"socat", fmt::format("FD:{}", port.get()), "EXEC:sh -i,pty,stderr,setsid,ctty"},
      "/dev/null");
  const Child tpm(software_tpm_command(), "/dev/null");
  show_parts(machine);
  const Loaded loaded = load_from_network(keys);
  measure_boot(loaded);
  show_instead("/proc/cmdline", loaded.command_line + "\n");
  constexpr size_t magic_of_tar = 257;
  const bool is_a_tar = loaded.image.find("ustar", magic_of_tar) == magic_of_tar;
  unpack_image(is_a_tar ? loaded.image : read_file(stand_in_system));
  log::info("booting with {}", loaded.command_line);
  become({"/run/image/init"});
}

}  // namespace

int boot_host(int machine, const std::string& keys) {
  return run_system([&] { boot_from_network(machine, keys); });
}

int boot_worker() {
  return run_system([] {
    unpack_image(read_file(stand_in_system));
    become({"/run/image/worker"});
  });
}

}  // namespace nimbus::lab
