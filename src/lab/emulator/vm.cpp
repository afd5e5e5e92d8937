// A server in QEMU, by software emulation: OVMF, a TPM, an NVMe drive, a serial console, and an
// on-board NIC that leads nowhere, ahead of the DPU's.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/files.h"
#include "base/process.h"
#include "base/unix_socket.h"
#include "lab/blueprint.h"
#include "lab/catalogue.h"
#include "lab/emulator/commands.h"
#include "lab/guest_shell.h"

namespace nimbus::lab {
namespace {

constexpr const char* drive = "/run/disk/nvme";
constexpr uintmax_t drive_size = uintmax_t{8} << 30;
constexpr const char* variables = "/run/firmware/variables.fd";
constexpr const char* tpm_socket = "/run/tpm.sock";
constexpr const char* monitor_socket = "/run/monitor.sock";

Command qemu_command(int machine) {
  std::vector<std::pair<const char*, std::string>> options{
      {"-machine", "q35,smm=on"},
      {"-cpu", "Westmere"},  // Newer ones have vector instructions, which are slow to emulate.
      {"-m", std::to_string(vm_mebibytes)},
      {"-display", "none"},
      {"-global", "driver=cfi.pflash01,property=secure,value=on"},
      {"-drive", "if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE_4M.ms.fd"},
      {"-drive", fmt::format("if=pflash,format=raw,file={}", variables)},
      {"-chardev", fmt::format("socket,id=tpm,path={}", tpm_socket)},
      {"-tpmdev", "emulator,id=tpm,chardev=tpm"},
      {"-device", "tpm-tis,tpmdev=tpm"},
      {"-drive", fmt::format("if=none,id=drive,format=raw,file={}", drive)},
      {"-device", fmt::format("nvme,drive=drive,serial=NVME{:04}A", machine)},
      {"-device", "virtio-rng-pci"},
      {"-chardev",
       fmt::format("socket,id=console,path={}{},reconnect=1,logfile=/dev/stdout,logappend=on",
                   firmware_in_host, serial_port)},
      {"-serial", "chardev:console"},
      {"-chardev", fmt::format("socket,id=shell,path={},server=on,wait=off", guest_shell_socket)},
      {"-device", fmt::format("isa-serial,chardev=shell,index={}", guest_shell_port)},
      {"-monitor", fmt::format("unix:{},server=on,wait=off", monitor_socket)},
      {"-netdev", "hubport,id=onboard,hubid=0"},
      {"-device", fmt::format("e1000e,netdev=onboard,romfile=,mac={}", host_mac(machine, 0xb0))}};
  for (int port = 0; port < ports_per_vm; ++port) {
    options.emplace_back("-netdev",
                         fmt::format("tap,id=eth{0},ifname=tap{0},script=no,downscript=no", port));
    options.emplace_back("-device",
                         fmt::format("virtio-net-pci,netdev=eth{},romfile=,mac={}{}", port,
                                     host_mac(machine, port), port == 0 ? ",bootindex=1" : ""));
  }
  Command command{"qemu-system-x86_64", "-nodefaults", "-no-shutdown"};
  for (const auto& [option, value] : options) command.insert(command.end(), {option, value});
  return command;
}

// A bridge passes on no carrier, and it is by that that a host learns of a new attachment.
void follow_carriers(const Fd& monitor, std::array<std::string, ports_per_vm>& changes) {
  for (size_t port = 0; port < changes.size(); ++port) {
    const std::string about = fmt::format("/sys/class/net/eth{}/", port);
    const std::string count = read_file(about + "carrier_changes");
    if (std::exchange(changes[port], count) == count) continue;
    const auto set_link = [&](const char* state) {
      write_all(monitor.get(), fmt::format("set_link eth{} {}\n", port, state), "QEMU");
      receive_until(monitor, "(qemu) ", "QEMU");
    };
    set_link("off");
    if (read_file(about + "carrier") == "1\n") set_link("on");
  }
}

}  // namespace

int run_vm(int machine) {
  // They are kept from then on, so what one system writes there is there for the next.
  const bool is_secure = file_exists(firmware_in_host + std::string(secure_boot_flag));
  std::filesystem::copy_file(
      fmt::format("/usr/share/OVMF/OVMF_VARS_4M{}.fd", is_secure ? ".ms" : ""), variables,
      std::filesystem::copy_options::skip_existing);
  if (!file_exists(drive)) write_file(drive, "");
  std::filesystem::resize_file(drive, drive_size);
  const Child tpm(
      {"swtpm", "socket", "--tpm2", "--tpmstate", fmt::format("dir={}", firmware_in_host), "--ctrl",
       fmt::format("type=unixio,path={}", tpm_socket)},
      "/dev/null");
  if (!eventually([] { return file_exists(tpm_socket); }, 30s)) fail("swtpm does not start");

  const pid_t qemu = checked(fork(), "start QEMU");
  if (qemu == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // It takes all that it can, and the others have timers to keep.
    setpriority(PRIO_PROCESS, 0, 5);
    become(qemu_command(machine));
  }
  if (!eventually([] { return file_exists(monitor_socket); }, 30s)) fail("QEMU does not start");
  const Fd monitor = connect_unix(monitor_socket, 60s);
  receive_until(monitor, "(qemu) ", "QEMU");
  int status = 0;
  for (std::array<std::string, ports_per_vm> changes; waitpid(qemu, &status, WNOHANG) == 0;
       std::this_thread::sleep_for(200ms))
    follow_carriers(monitor, changes);
  return exit_status(status);
}

}  // namespace nimbus::lab
