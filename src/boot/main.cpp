// Serves each host the files in its port's directory.
#include <sys/socket.h>

#include "base/command_line.h"
#include "base/files.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/unix_socket.h"
#include "boot/host_files.h"
#include "boot/sandbox.h"
#include "boot/tftp.h"
#include "config/boot.h"
#include "config/file.h"
#include "http/server.h"

namespace nimbus::boot {
namespace {

namespace agreed = config::boot;

// cloud-init asks eleven times, so a Node has this times eleven to be given a seed.
constexpr Duration seed_wait = 30s;

struct Settings {
  std::string config;
  HostFiles::Places places;
  std::string user = "nobody";
};

class TftpSocket {
 public:
  explicit TftpSocket(const HostFiles& files)
      : socket_(checked(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0), "make a socket")),
        tftp_([&files](const Ip& peer, const std::string& name) {
          return files.open_for_tftp(peer, name);
        }) {
    const SocketAddress own(agreed::server, agreed::tftp_port.value());
    checked(bind(fd(), own.get(), SocketAddress::size), "serve TFTP");
  }

  int fd() const { return socket_.get(); }

  void advance(Instant now) {
    std::array<uint8_t, 1024> request{};
    sockaddr_in peer{};
    socklen_t size = sizeof peer;
    const ssize_t got = recvfrom(fd(), request.data(), request.size(), 0,
                                 reinterpret_cast<sockaddr*>(&peer), &size);
    const IpAndPort client{std::bit_cast<Ip4>(peer.sin_addr), ntohs(peer.sin_port)};
    if (got > 0) send(client, tftp_.answer(client, {request.data(), size_t(got)}, now));
    for (const auto& [late, packet] : tftp_.overdue(now)) send(late, packet);
  }

 private:
  void send(const IpAndPort& client, const Bytes& packet) const {
    if (packet.empty()) return;
    sendto(fd(), packet.data(), packet.size(), 0,
           SocketAddress(client.address.v4(), client.port).get(), SocketAddress::size);
  }

  Fd socket_;
  Tftp tftp_;
};

void run(const Settings& settings) {
  const config::Platform platform =
      config::parse_file(settings.config, read_file(settings.config)).platform;
  const Notifier& notifier = signals::catch_all();
  const Fd listener = listen_unix(platform.boot_socket);
  const Fd device = enter_own_network();
  become_user(settings.user);

  std::vector<std::string> ports;
  for (const config::Port& port : platform.ports) ports.push_back(port.name);
  const HostFiles files(settings.places, ports, seed_wait);
  const http::Server web({.address = {agreed::server, agreed::http_port.value()}, .threads = 8},
                         [&](const http::Call& call) { return files.answer(call); });
  TftpSocket tftp(files);
  Fd dataplane;  // Kept open, so that it can tell when we end.
  log::info("serving {}", settings.places.directory);
  while (!signals::stop_requested()) {
    std::array watched{pollfd{notifier.fd(), POLLIN}, pollfd{listener.get(), POLLIN},
                       pollfd{tftp.fd(), POLLIN}};
    poll(watched.data(), watched.size(), 500);
    notifier.clear();
    tftp.advance(Clock::now());
    if (Fd caller{accept(listener.get(), nullptr, nullptr)}) {
      send_descriptor(caller, device);
      dataplane = std::move(caller);
    }
  }
}

}  // namespace
}  // namespace nimbus::boot

int main(int argc, char** argv) {
  nimbus::boot::Settings settings;
  nimbus::CommandLine command("nimbus-boot",
                              "Serves a DPU's host what it boots, by TFTP and HTTP.");
  command.option("-c,--config", settings.config, "The data plane's config file").required();
  command.option("--directory", settings.places.directory,
                 "Holds a directory of files for each host port");
  command.option("--loaders", settings.places.loaders, "Holds iPXE's loaders");
  command.option("--user", settings.user, "Whom it runs as, once it has its network");
  command.action([&] { nimbus::boot::run(settings); });
  return command.run(argc, argv);
}
