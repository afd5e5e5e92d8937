#include <poll.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <semaphore>
#include <thread>

#include "base/crypto.h"
#include "base/log.h"
#include "base/unix_socket.h"
#include "tunnel/tunnel.h"

namespace nimbus::tunnel {
namespace {

constexpr Duration dial_timeout = 10s;
constexpr ptrdiff_t max_handshakes = 256;
constexpr ptrdiff_t max_idle_per_node = 8;

class IdleConnections {
 public:
  void add(Stream stream, const Ip& address) {
    const std::string node = stream.peer_name();
    const std::scoped_lock lock(mutex_);
    std::erase_if(idle_, [&](const Idle& one) { return one.node == node && has_ended(one); });
    if (std::ranges::count(idle_, node, &Idle::node) >= max_idle_per_node)
      idle_.erase(std::ranges::find(idle_, node, &Idle::node));
    idle_.push_back({node, address, std::move(stream)});
    addresses_[node] = address;
    added_.notify_all();
  }

  // A Node is called by its own agent, which no firewall stands in front of. Anything else is
  // called by the agent that has been idle longest, which spreads the calls over the Nodes. A
  // target with no address has a name, which that agent looks up.
  Stream take_for(const Ip* target, Instant deadline) {
    std::unique_lock lock(mutex_);
    do {
      std::erase_if(idle_, has_ended);
      const bool is_a_node = std::ranges::any_of(
          addresses_, [&](const auto& one) { return target != nullptr && one.second == *target; });
      const auto found = std::ranges::find_if(idle_, [&](const Idle& one) {
        return is_a_node ? one.address == *target : target != nullptr || one.stream.is_version_2();
      });
      if (found == idle_.end()) continue;
      Stream taken = std::move(found->stream);
      idle_.erase(found);
      return taken;
    } while (added_.wait_until(lock, deadline) == std::cv_status::no_timeout);
    fail("no Node that could call it has a tunnel open");
  }

 private:
  struct Idle {
    std::string node;
    Ip address;
    Stream stream;
  };

  // An idle agent sends nothing.
  static bool has_ended(const Idle& idle) {
    pollfd watched{idle.stream.socket().get(), POLLIN};
    return poll(&watched, 1, 0) != 0;
  }

  std::mutex mutex_;
  std::condition_variable added_;
  std::list<Idle> idle_;
  std::map<std::string, Ip> addresses_;  // By Node, even while all its connections are in use.
};

std::string read_connect_request(Stream& caller) {
  const auto words = split(caller.read_line(), ' ');
  while (!caller.read_line().empty()) {
  }
  if (words.size() != 3 || words[0] != "CONNECT") fail("only CONNECT is served");
  if (!is_word(words[1], "-._:[]")) fail("that is not a host and port");
  return words[1];
}

// An agent that has gone since it connected is passed over for another.
Stream dial(IdleConnections& idle, const std::string& target) {
  const Result<IpAndPort> address = IpAndPort::parse(target);
  for (const Instant deadline = Clock::now() + 3 * dial_timeout; Clock::now() < deadline;) {
    Stream agent =
        idle.take_for(address ? &address->address : nullptr, Clock::now() + dial_timeout);
    std::string answer;
    try {
      agent.write(target + "\n");
      answer = agent.read_line();
    } catch (const Failure&) {
      continue;
    }
    if (answer != connected) fail("{}", excerpt(answer, 200));
    return agent;
  }
  fail("no Node answers for it");
}

void serve_caller(IdleConnections& idle, Stream caller) try {
  set_timeout(caller.socket(), dial_timeout);
  Stream agent = dial(idle, read_connect_request(caller));
  caller.write("HTTP/1.1 200 OK\r\n\r\n");
  splice(caller, agent);
} catch (const Failure& problem) {
  // The API server shows its user the status line.
  const std::string reply = fmt::format("HTTP/1.1 502 {}\r\n\r\n", one_line(problem.what()));
  send(caller.socket().get(), reply.data(), reply.size(), MSG_NOSIGNAL);
}

void admit_agent(IdleConnections& idle, Fd socket, const TlsFiles& files,
                 const std::string& greeting) try {
  Stream agent = Stream::from_agent(std::move(socket), files);
  const Ip address = must(Ip::parse(agent.read_line()));
  if (agent.is_version_2()) agent.write(greeting);
  idle.add(std::move(agent), address);
} catch (const Failure& problem) {
  log::warning("refused an agent: {}", one_line(problem.what()));
}

}  // namespace

void run_server(const IpAndPort& address, const std::string& socket_path, const TlsFiles& files,
                int servers) {
  const std::string greeting = fmt::format("{} {}\n", random_word(12), servers);
  const Fd agents = listen_tcp(address);
  const Fd callers = listen_unix(socket_path);
  IdleConnections idle;
  std::counting_semaphore<max_handshakes> handshakes(max_handshakes);
  log::info("taking agents at {}, and calls at {}", address.text(), socket_path);
  while (true) {
    std::array watched{pollfd{callers.get(), POLLIN}, pollfd{agents.get(), POLLIN}};
    poll(watched.data(), watched.size(), -1);
    if (Fd caller{accept(callers.get(), nullptr, nullptr)})
      std::thread(serve_caller, std::ref(idle), Stream(std::move(caller))).detach();
    if (watched[1].revents == 0) continue;
    if (Fd agent{accept(agents.get(), nullptr, nullptr)}; agent && handshakes.try_acquire())
      std::thread([&, agent = std::move(agent)]() mutable {
        admit_agent(idle, std::move(agent), files, greeting);
        handshakes.release();
      }).detach();
  }
}

}  // namespace nimbus::tunnel
