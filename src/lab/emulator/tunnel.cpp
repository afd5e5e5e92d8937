// An agent keeps one spare connection to the server. To use it, the server sends "IP:PORT"; the
// agent calls that, joins the two, and opens another spare.
#include <netinet/tcp.h>
#include <poll.h>

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "base/files.h"
#include "base/log.h"
#include "base/unix_socket.h"
#include "kube/credentials.h"
#include "lab/control_plane.h"
#include "lab/emulator/commands.h"
#include "lab/relay.h"

namespace nimbus::lab {
namespace {

class Spares {
 public:
  // A newer one of a Node means that the older is dead.
  void add(Fd connection) {
    const std::string node = receive_until(connection, "\n", "an agent");
    const std::scoped_lock lock(mutex_);
    by_node_[node] = std::move(connection);
    came_.notify_all();
  }

  Fd take(const std::string& node) {
    std::unique_lock lock(mutex_);
    if (!came_.wait_for(lock, 10s, [&] { return by_node_.contains(node); }))
      fail("{} has no agent", node);
    return std::move(by_node_.extract(node).mapped());
  }

 private:
  std::mutex mutex_;
  std::condition_variable came_;
  std::map<std::string, Fd> by_node_;
};

void connect_through(Spares& spares, const Fd& caller) {
  const auto words = split(receive_until(caller, "\r\n\r\n", "the API server"), ' ');
  const IpAndPort target = must(IpAndPort::parse(words.size() > 1 ? words[1] : ""));
  const Fd agent = spares.take(target.address.text());
  write_all(agent.get(), target.text() + "\n", "an agent");
  receive_until(agent, "\n", "an agent");
  write_all(caller.get(), "HTTP/1.1 200 OK\r\n\r\n", "the API server");
  splice(caller, agent);
}

template <class Work>
void in_background(Work work) {
  std::thread([work = std::move(work)]() mutable {
    try {
      work();
    } catch (const Failure& problem) {
      log::warning("{}", problem.what());
    }
  }).detach();
}

void offer_spare(Ip4 server) {
  Fd spare = connect_tcp(server, tunnel_port);
  const int on = 1;
  const int seconds = 3;
  setsockopt(spare.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL})
    setsockopt(spare.get(), IPPROTO_TCP, option, &seconds, sizeof seconds);
  write_all(spare.get(), own_end_of(spare).address.text() + "\n", "the server");
  const IpAndPort target = must(IpAndPort::parse(receive_until(spare, "\n", "the server")));
  in_background([spare = std::move(spare), target] {
    const Fd callee = connect_tcp(target.address.v4(), target.port);
    write_all(spare.get(), "\n", "the server");
    splice(spare, callee);
  });
}

}  // namespace

void serve_tunnel() {
  const Fd callers = listen_unix("/run/tunnel.sock");
  const Listener agents = listen_on({}, tunnel_port);
  Spares spares;
  while (true) {
    std::array watched{pollfd{callers.get(), POLLIN}, pollfd{agents.socket.get(), POLLIN}};
    poll(watched.data(), watched.size(), -1);
    if (Fd caller{accept(callers.get(), nullptr, nullptr)})
      in_background([&, caller = std::move(caller)] { connect_through(spares, caller); });
    if (watched[1].revents == 0) continue;
    if (Fd agent{accept(agents.socket.get(), nullptr, nullptr)})
      in_background([&, agent = std::move(agent)]() mutable { spares.add(std::move(agent)); });
  }
}

void be_tunnel_agent(const std::string& kubeconfig) {
  const std::string server = split(kube::find_credentials(kubeconfig).server, '/').back();
  const Ip4 address = must(IpAndPort::parse(server)).address.v4();
  while (true) {
    try {
      offer_spare(address);
    } catch (const Failure&) {
      std::this_thread::sleep_for(1s);
    }
  }
}

}  // namespace nimbus::lab
