// Speaks BGP and BFD with hosts and tenants' routers, for the data plane. It is a process of its
// own so that it can run with no privileges, and so that its sessions outlast the data plane's
// restarts.
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <list>

#include "base/command_line.h"
#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/stream.h"
#include "base/unix_socket.h"
#include "boot/sandbox.h"
#include "config/boot.h"
#include "config/file.h"
#include "speaker/neighbour.h"

namespace nimbus::speaker {
namespace {

namespace agreed = config::speaker;

constexpr Duration tick = 250ms;
constexpr Duration report_interval = 20ms;
constexpr Duration interval_for_counts = 5s;  // Which a peer can change as fast as it likes.
constexpr uint16_t bfd_source_port = 49'152;  // RFC 5881 §4

// Peers may check that nothing has forwarded our packets (RFC 5082).
Fd bound_socket(int type, uint16_t port) {
  Fd made(checked(socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a socket"));
  const int ttl = 255;
  checked(setsockopt(made.get(), IPPROTO_IP, IP_TTL, &ttl, sizeof ttl), "set a socket's TTL");
  checked(bind(made.get(), SocketAddress(config::boot::server, port).get(), SocketAddress::size),
          "listen on port {}", port);
  return made;
}

agreed::Reports without_counts(agreed::Reports reports) {
  for (auto& [port, report] : reports) {
    report.refused = 0;
    report.problem.clear();
  }
  return reports;
}

class Speaker {
 public:
  Speaker(Fd control, Fd device) : control_(std::move(control)), device_(std::move(device)) {
    const int on = 1;
    setsockopt(bgp_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    checked(listen(bgp_.get(), SOMAXCONN), "listen for BGP");
  }

  void wait(const Notifier& notifier) const {
    std::vector<pollfd> watched;
    for (const int fd : {notifier.fd(), control_.get(), bgp_.get(), bfd_in_.get()})
      watched.push_back({.fd = fd, .events = POLLIN});
    for (const Stream& dataplane : dataplanes_) watched.push_back(dataplane.to_watch());
    for (const Connection& one : connections_) watched.push_back(one.stream.to_watch());
    const Instant now = Clock::now();
    Instant due = now + (has_news_ ? report_interval : tick);
    for (const auto& [port, neighbour] : neighbours_) due = std::min(due, neighbour.next_due());
    const bool is_idle = connections_.empty() && !has_news_ && due == now + tick;
    poll(watched.data(), watched.size(),
         is_idle ? 2000 : static_cast<int>(std::max<int64_t>((due - now) / 1ms + 1, 0)));
    notifier.clear();
  }

  void step(Instant now) {
    serve_dataplanes();
    accept_peer(now);
    receive_bfd(now);
    for (Connection& connection : connections_) connection.receive(now);
    for (auto& [port, neighbour] : neighbours_) advance(neighbour, now);
    std::erase_if(connections_, [](Connection& one) { return !one.send(); });
    report(now);
  }

 private:
  struct Connection {
    Stream stream;
    std::shared_ptr<UnicastSession> session;

    void receive(Instant now) {
      const std::string got = stream.receive();
      session->receive({reinterpret_cast<const uint8_t*>(got.data()), got.size()}, now);
      if (!stream) session->end("the connection was lost");
    }

    // Returns whether it is still needed.
    bool send() {
      const Bytes output = session->take_output();
      stream.send({reinterpret_cast<const char*>(output.data()), output.size()});
      return !session->ended();
    }
  };

  // There are two during an upgrade.
  void serve_dataplanes() {
    try {
      if (Fd caller{accept(control_.get(), nullptr, nullptr)}) {
        send_descriptor(caller, device_);
        dataplanes_.emplace_back(std::move(caller)).send(reports_line());
      }
      for (Stream& dataplane : dataplanes_)
        if (const auto line = dataplane.receive_last_line())
          follow(agreed::read_links(Field::parse_json(*line)));
    } catch (const Failure& problem) {
      log::warning("cannot follow the data plane: {}", problem.what());
    }
    for (Stream& dataplane : dataplanes_) dataplane.send();
    std::erase_if(dataplanes_, [](const Stream& one) { return !one; });
  }

  void follow(const agreed::Links& links) {
    for (auto item = neighbours_.begin(); item != neighbours_.end();) {
      auto& [port, neighbour] = *item;
      const bool stays = links.contains(port) && neighbour.follow(links.at(port));
      if (!stays) neighbour.close_all("its settings changed");
      item = stays ? std::next(item) : neighbours_.erase(item);
    }
    for (const auto& [port, link] : links) neighbours_.try_emplace(port, link);
  }

  std::optional<Caller> caller_at(const sockaddr_in& address) const {
    const auto caller = Caller::at(std::bit_cast<Ip4>(address.sin_addr));
    return caller && neighbours_.contains(caller->port) ? caller : std::nullopt;
  }

  void accept_peer(Instant now) {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    Fd socket(accept(bgp_.get(), reinterpret_cast<sockaddr*>(&address), &size));
    const auto caller = socket ? caller_at(address) : std::nullopt;
    if (auto session = caller ? neighbours_.at(caller->port).open(*caller, now) : nullptr)
      connections_.push_back({Stream(std::move(socket)), std::move(session)});
  }

  void receive_bfd(Instant now) {
    for (int taken = 0; taken < 1024; ++taken) {
      std::array<uint8_t, 256> datagram{};
      sockaddr_in address{};
      socklen_t size = sizeof address;
      const ssize_t got = recvfrom(bfd_in_.get(), datagram.data(), datagram.size(), 0,
                                   reinterpret_cast<sockaddr*>(&address), &size);
      if (got < 0) return;
      if (const auto caller = caller_at(address))
        neighbours_.at(caller->port).receive_bfd(*caller, {datagram.data(), size_t(got)}, now);
    }
  }

  void advance(Neighbour& neighbour, Instant now) const {
    for (const auto& [caller, packet] : neighbour.advance(now))
      sendto(bfd_out_.get(), &packet, sizeof packet, 0,
             SocketAddress(caller.address(), agreed::bfd_port.value()).get(), SocketAddress::size);
  }

  std::string reports_line() const { return serialise(agreed::write_reports(reported_)) + "\n"; }

  void report(Instant now) {
    has_news_ = now < reported_at_ + report_interval;
    if (has_news_) return;
    agreed::Reports reports;
    for (const auto& [port, neighbour] : neighbours_) reports[port] = neighbour.report();
    if (reports == reported_ || (now < reported_at_ + interval_for_counts &&
                                 without_counts(reports) == without_counts(reported_)))
      return;
    for (const auto& [port, report] : reports)
      if (reported_.contains(port) && reported_[port].state != report.state)
        log::info("{}: {}{}", neighbours_.at(port).name(), report.state,
                  report.state == "Established" ? "" : ", as " + report.problem);
    reported_ = std::move(reports);
    reported_at_ = now;
    for (const std::string line = reports_line(); Stream& dataplane : dataplanes_)
      dataplane.send(line);
  }

  Fd control_;
  Fd device_;
  Fd bgp_ = bound_socket(SOCK_STREAM, agreed::bgp_port.value());
  Fd bfd_in_ = bound_socket(SOCK_DGRAM, agreed::bfd_port.value());
  Fd bfd_out_ = bound_socket(SOCK_DGRAM, bfd_source_port);
  std::list<Stream> dataplanes_;
  std::map<PortId, Neighbour> neighbours_;
  std::list<Connection> connections_;
  agreed::Reports reported_;
  Instant reported_at_;
  bool has_news_ = false;  // Or may have, and it is too soon to report.
};

void run(const std::string& config_path, const std::string& user) {
  const config::Platform platform =
      config::parse_file(config_path, read_file(config_path)).platform;
  const Notifier& notifier = signals::catch_all();
  Fd control = listen_unix(platform.speaker_socket);
  Fd device = boot::enter_own_network();
  boot::become_user(user);
  Speaker speaker(std::move(control), std::move(device));
  log::info("listening on {}", platform.speaker_socket);
  for (; !signals::stop_requested(); speaker.wait(notifier)) speaker.step(Clock::now());
}

}  // namespace
}  // namespace nimbus::speaker

int main(int argc, char** argv) {
  std::string config;
  std::string user = "nobody";
  nimbus::CommandLine command("nimbus-speaker",
                              "Speaks BGP and BFD with a DPU's host, or with an edge's routers.");
  command.option("-c,--config", config, "The data plane's config file").required();
  command.option("--user", user, "Whom it runs as, once it has its network");
  command.action([&] { nimbus::speaker::run(config, user); });
  return command.run(argc, argv);
}
