#include <thread>

#include "base/log.h"
#include "tunnel/tunnel.h"

namespace nimbus::tunnel {
namespace {

constexpr int idle_connections = 2;
constexpr Duration call_timeout = 5s;

void call(Stream server, const IpAndPort& target) try {
  std::optional<Stream> callee;
  try {
    callee.emplace(connect_tcp(target, call_timeout));
  } catch (const Failure& problem) {
    return server.write(fmt::format("{}\n", problem.what()));
  }
  server.write(fmt::format("{}\n", connected));
  splice(server, *callee);
} catch (const Failure& problem) {
  log::warning("calling {}: {}", target.text(), problem.what());
}

[[noreturn]] void keep_one_idle(const IpAndPort& address, const TlsFiles& files) {
  Backoff backoff(100ms, 5s);
  for (std::string last_problem;;) {
    try {
      Stream server = Stream::to_server(address, files);
      server.write(local_address(server.socket()).address.text() + "\n");
      set_timeout(server.socket(), {});
      const IpAndPort target = must(IpAndPort::parse(server.read_line()));
      std::thread(call, std::move(server), target).detach();
      backoff.reset();
    } catch (const Failure& problem) {
      if (std::exchange(last_problem, problem.what()) != problem.what())
        log::warning("no tunnel to {}: {}", address.text(), problem.what());
      std::this_thread::sleep_for(backoff.next());
    }
  }
}

}  // namespace

void run_agent(const IpAndPort& server, const TlsFiles& files) {
  for (int more = 1; more < idle_connections; ++more)
    std::thread(keep_one_idle, server, files).detach();
  keep_one_idle(server, files);
}

}  // namespace nimbus::tunnel
