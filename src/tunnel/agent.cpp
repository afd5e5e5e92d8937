#include <map>
#include <mutex>
#include <thread>

#include "base/log.h"
#include "tunnel/tunnel.h"

namespace nimbus::tunnel {
namespace {

constexpr int idle_connections = 2;  // To each server.
constexpr Duration call_timeout = 5s;

void call(Stream server, const std::string& target) try {
  std::optional<Stream> callee;
  try {
    callee.emplace(connect_tcp_by_name(target, call_timeout));
  } catch (const Failure& problem) {
    return server.write(fmt::format("{}\n", problem.what()));
  }
  server.write(fmt::format("{}\n", connected));
  splice(server, *callee);
} catch (const Failure& problem) {
  log::warning("calling {}: {}", one_line(target), problem.what());
}

// Several servers may share the address, and a load balancer chooses among them. So the agent calls
// again and again, until each has its share of idle connections.
class Agent {
 public:
  Agent(const IpAndPort& address, TlsFiles files) : address_(address), files_(std::move(files)) {}

  [[noreturn]] void keep_one_idle() {
    Backoff backoff(100ms, 5s);
    int misses = 0;
    for (std::string last_problem;;) {
      try {
        if (await_call()) {
          backoff.reset();
          misses = 0;
        } else if (++misses > max_quick_misses) {
          std::this_thread::sleep_for(backoff.next());
        }
      } catch (const Failure& problem) {
        misses = 0;
        if (std::exchange(last_problem, problem.what()) != problem.what())
          log::warning("no tunnel to {}: {}", address_.text(), problem.what());
        std::this_thread::sleep_for(backoff.next());
      }
    }
  }

  void prepare_for(int servers) {
    const std::scoped_lock lock(mutex_);
    for (; threads_ < servers * idle_connections; ++threads_)
      std::thread([this] { keep_one_idle(); }).detach();
  }

 private:
  // With five servers, one that is running is then found 99 times in 100.
  static constexpr int max_quick_misses = 20;

  // Returns false at once if the server that answers has its share already.
  bool await_call() {
    Stream server = Stream::to_server(address_, files_);
    server.write(local_address(server.socket()).address.text() + "\n");
    const auto words = split(server.is_version_2() ? server.read_line() : "only 1", ' ');
    prepare_for(std::min(parse_number<int>(words.back()).value_or(1), max_servers));
    const bool has_room = count_idle(words.front(), 1) <= idle_connections;
    const std::shared_ptr<void> on_exit(nullptr, [&](void*) { count_idle(words.front(), -1); });
    if (!has_room) return false;
    set_timeout(server.socket(), {});
    std::string target = server.read_line();
    std::thread(call, std::move(server), std::move(target)).detach();
    return true;
  }

  int count_idle(const std::string& server, int change) {
    const std::scoped_lock lock(mutex_);
    const int count = idle_[server] += change;
    if (count == 0) idle_.erase(server);
    return count;
  }

  IpAndPort address_;
  TlsFiles files_;
  std::mutex mutex_;
  std::map<std::string, int> idle_;  // By server.
  int threads_ = 1;
};

}  // namespace

void run_agent(const IpAndPort& server, const TlsFiles& files) {
  Agent agent(server, files);
  agent.prepare_for(1);
  agent.keep_one_idle();
}

}  // namespace nimbus::tunnel
