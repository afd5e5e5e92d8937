#include "lab/emulator/serial.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/files.h"
#include "base/unix_socket.h"
#include "lab/catalogue.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

constexpr const char* lan_config = R"(name "host"
set_working_mc 0x20
startlan 1
  addr {} 623
  priv_limit admin
  allowed_auths_admin md5
  guid 00000000000000000000000000000001
endlan
sol "tcp:{}" 115200
user 2 true "admin" "{}" admin 16 md5
)";
constexpr const char* controller_config = R"(mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 1 1 0 0x80 0 0
mc_enable 0x20
)";

// Returns false at the end of `from`.
bool pass_on(int from, int socket, int file = -1) {
  std::array<char, 4096> buffer{};
  const ssize_t got = read(from, buffer.data(), buffer.size());
  if (got <= 0) return false;
  send(socket, buffer.data(), size_t(got), MSG_DONTWAIT | MSG_NOSIGNAL);
  return file < 0 || write(file, buffer.data(), size_t(got)) == got;
}

}  // namespace

SerialPort::SerialPort(int machine, std::string address)
    : address_(std::move(address)),
      directory_(fmt::format("/run/ipmi/host-{}", machine)),
      for_host_(listen_unix(firmware_path(fmt::format("host-{}", machine)) + serial_port)),
      thread_([this](const std::stop_token& stop) { carry(stop); }) {}

void SerialPort::serve_with(const std::string& password) {
  if (std::exchange(password_, password) == password) return;
  simulator_.reset();
  make_directories(directory_);
  write_file(directory_ + "/lan",
             fmt::format(lan_config, address_, local_address(for_simulator_).text(), password));
  write_file(directory_ + "/controller", controller_config);
  simulator_ = std::make_unique<Child>(
      Command{tool("ipmi/usr/bin/ipmi_sim"), "--nostdio", "--nopersist", "--config-file",
              directory_ + "/lan", "--command-file", directory_ + "/controller"},
      directory_ + "/log");
}

void SerialPort::carry(const std::stop_token& stop) const {
  std::array<Fd, 2> ends;  // The host's, and the simulator's.
  while (!stop.stop_requested()) {
    std::array watched{pollfd{ends[0].get(), POLLIN}, pollfd{ends[1].get(), POLLIN},
                       pollfd{for_host_.get(), POLLIN}, pollfd{for_simulator_.get(), POLLIN}};
    poll(watched.data(), watched.size(), 1000);
    for (const size_t side : {0U, 1U}) {
      if (watched[side].revents != 0 && !pass_on(ends[side].get(), ends[1 - side].get()))
        ends[side].reset();
      if (watched[side + 2].revents != 0)
        ends[side] = Fd(accept4(watched[side + 2].fd, nullptr, nullptr, SOCK_CLOEXEC));
    }
  }
}

Fd copy_output_to_serial_port() try {
  Fd port = connect_unix(firmware_in_host + std::string(serial_port), {});
  auto [ours, copiers] = socket_pair();
  if (checked(fork(), "copy the output") == 0) {
    ours.reset();
    while (pass_on(copiers.get(), port.get(), STDOUT_FILENO)) {
    }
    _exit(0);
  }
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(ours.get(), stream);
  fcntl(port.get(), F_SETFD, 0);  // For its shell.
  return port;
} catch (const Failure&) {
  return {};
}

}  // namespace nimbus::lab
