// Serves each host the files in its port's directory, and everyone the loaders.
#include <sys/socket.h>

#include <list>

#include "base/command_line.h"
#include "base/files.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/unix_socket.h"
#include "boot/sandbox.h"
#include "boot/tftp.h"
#include "config/boot.h"
#include "config/file.h"
#include "http/server.h"

namespace nimbus::boot {
namespace {

namespace agreed = config::boot;

struct Settings {
  std::string config;
  std::string directory = agreed::default_directory;
  std::string loaders = "/usr/lib/ipxe";
  std::string user = "nobody";
};

class Files {
 public:
  Files(const Settings& settings, const config::Platform& platform)
      : settings_(settings), platform_(platform) {}

  std::string loader(std::string_view name) const {
    if (name.starts_with('/')) name.remove_prefix(1);
    for (const char* known : {agreed::bios_loader, agreed::x86_64_loader, agreed::arm64_loader})
      if (name == known) return settings_.loaders + "/" + known;
    return {};
  }

  http::Reply answer(const http::Call& call) const {
    if (call.method != "GET" && call.method != "HEAD") return http::text_reply(405, "only GET\n");
    if (const std::string path = loader(call.path); !path.empty()) return http::file_reply(path);
    const auto client = agreed::Client::at(call.peer);
    const std::string name = call.path.substr(call.path.starts_with('/') ? 1 : 0);
    if (!client || index(client->port) >= platform_.ports.size() || !is_word(name, "-_."))
      return http::text_reply(404, "not found\n");
    return http::file_reply(fmt::format("{}/{}/{}", settings_.directory,
                                        platform_.ports[index(client->port)].name, name));
  }

 private:
  const Settings& settings_;
  const config::Platform& platform_;
};

class TftpSocket {
 public:
  explicit TftpSocket(const Files& files)
      : socket_(checked(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0), "make a socket")),
        tftp_([&files](const std::string& name) -> std::optional<std::string> {
          const std::string path = files.loader(name);
          return file_exists(path) ? std::optional(read_file(path)) : std::nullopt;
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

int run(const Settings& settings) {
  const config::Platform platform =
      config::parse_file(settings.config, read_file(settings.config)).platform;
  const Doorbell& bell = signals::catch_all();
  const Fd listener = listen_unix(platform.boot_socket);
  const Fd device = enter_own_network();
  become_user(settings.user);

  const Files files(settings, platform);
  const http::Server web({.address = {agreed::server, agreed::http_port.value()}, .threads = 4},
                         [&](const http::Call& call) { return files.answer(call); });
  TftpSocket tftp(files);
  Fd dataplane;  // Kept open, so that it can tell when we end.
  log::info("serving {}", settings.directory);
  while (!signals::stop_requested()) {
    std::array watched{pollfd{bell.fd(), POLLIN}, pollfd{listener.get(), POLLIN},
                       pollfd{tftp.fd(), POLLIN}};
    poll(watched.data(), watched.size(), 500);
    bell.clear();
    tftp.advance(Clock::now());
    if (Fd caller{accept(listener.get(), nullptr, nullptr)}) {
      send_descriptor(caller, device);
      dataplane = std::move(caller);
    }
  }
  return 0;
}

}  // namespace
}  // namespace nimbus::boot

int main(int argc, char** argv) {
  nimbus::boot::Settings settings;
  nimbus::CommandLine command("nimbus-boot",
                              "Serves a DPU's host what it boots, by TFTP and HTTP.");
  command.option("-c,--config", settings.config, "The data plane's config file").required();
  command.option("--directory", settings.directory,
                 "Holds a directory of files for each host port");
  command.option("--loaders", settings.loaders, "Holds iPXE's loaders");
  command.option("--user", settings.user, "Whom it runs as, once it has its network");
  command.action([&] { return nimbus::boot::run(settings); });
  return command.run(argc, argv);
}
