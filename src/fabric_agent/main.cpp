// The agent that runs beside OpenSM. The controller calls it by HTTPS, with a token.
#include <mutex>

#include "base/command_line.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/x509.h"
#include "fabric_agent/agent.h"
#include "http/server.h"
#include "tunnel/tls_proxy.h"

namespace nimbus::fabric_agent {
namespace {

constexpr size_t max_change_bytes = size_t{32} << 20;

struct Arguments {
  std::string address;
  std::string opensm_config = "/etc/opensm/opensm.conf";
  std::string state_directory = "/var/lib/nimbus-fabric-agent";
  std::string adapter;
  int port = 0;
};

// Makes it at the first start.
std::string kept_in(const std::string& path, const std::function<std::string()>& make) {
  make_directories(directory_of(path));
  if (!file_exists(path)) replace_file(path, make(), 0600);
  return read_file(path);
}

http::Reply answer(const http::Call& call, Agent& agent) try {
  if (call.path != "/v1/subnet") return http::text_reply(404, "not found\n");
  if (call.method == "GET")
    return {{200, serialise(agent.read().to_json()), {{"Content-Type", "application/json"}}}};
  if (call.method != "POST") return http::text_reply(405, "use GET or POST\n");
  agent.change(Field::parse_json(call.body).as<api::SubnetChange>());
  return http::text_reply(200, "");
} catch (const Failure& problem) {
  if (problem.is(ErrorKind::conflict)) return http::text_reply(409, problem.what());
  return http::text_reply(problem.is(ErrorKind::bad_field) ? 400 : 503, problem.what());
}

void run(const Arguments& given) {
  const IpAndPort address = must(IpAndPort::parse(given.address));
  // The directory `secret` has just what the Fabric's Secret needs.
  const std::string& state = given.state_directory;
  const std::string key = kept_in(state + "/tls.key", x509::new_key);
  const std::string certificate = kept_in(state + "/secret/pinned.crt", [&] {
    return x509::self_signed(key, "nimbus-fabric-agent", address.address.text());
  });
  const std::string token(trim(kept_in(state + "/secret/token", [] { return random_word(40); })));
  if (token.empty()) fail("{}/secret/token is empty; delete it, and another is made", state);

  MadPort port(given.adapter, given.port);
  Agent agent(port, given.opensm_config, state + "/partitions.conf");
  std::mutex mutex;
  const Notifier& notifier = signals::catch_all();
  const http::Server server(
      {.address = {loopback, 0}, .threads = 8, .largest_body = max_change_bytes},
      [&](const http::Call& call) {
        // By digests, so that the time taken tells nothing of the token.
        if (sha256(value_in(call.headers, "authorization")) != sha256("Bearer " + token))
          return http::text_reply(401, "the token is wrong\n");
        const std::scoped_lock lock(mutex);
        return answer(call, agent);
      });
  const tunnel::TlsProxy proxy(address, {loopback, server.port()}, {certificate, key});

  for (std::string last_problem; !signals::stop_requested(); notifier.wait(1s)) {
    try {
      const std::scoped_lock lock(mutex);
      agent.settle();
      last_problem.clear();
    } catch (const Failure& problem) {
      if (std::exchange(last_problem, problem.what()) != problem.what())
        log::warning("{}", problem);
    }
  }
}

}  // namespace
}  // namespace nimbus::fabric_agent

int main(int argc, char** argv) {
  nimbus::fabric_agent::Arguments given;
  nimbus::CommandLine command(
      "nimbus-fabric-agent",
      "Keeps Nimbus's InfiniBand partitions in the OpenSM on this machine, and reads them back.");
  command.option("--address", given.address, "The IP:PORT at which the controller calls it")
      .required()
      .option("--opensm-config", given.opensm_config, "OpenSM's options file")
      .option("--state-directory", given.state_directory,
              "Where it keeps its partitions, and the files for the Fabric's Secret")
      .option("--adapter", given.adapter, "That of OpenSM's port, such as mlx5_0")
      .number("--port", given.port, 0, 254, "That port's number; 0 is the first that is up")
      .action([&] { nimbus::fabric_agent::run(given); });
  return command.run(argc, argv);
}
