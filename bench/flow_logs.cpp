// `flow-logs`: the job of `connect`, with a record of each connection and without.
#include "config/control.h"
#include "connect.h"
#include "net/socket.h"

namespace nimbus::bench {

std::vector<Measurement> flow_logs(const Settings& settings) {
  const Workload job{.rule_count = 1000, .protocol = Protocol::tcp};
  const Script script = connections_of(job);
  Race race;
  // Nothing reads from it. The contender pays for all the rest, as its threads share one CPU.
  const IpAndPort address{Ip4{{127, 0, 0, 1}}, 4739};
  const Fd collector(checked(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  checked(bind(collector.get(), SocketAddress(address.address.v4(), address.port).get(),
               SocketAddress::size),
          "listen for IPFIX");

  config::Network network = job.network();
  const auto start = [&](Contender& one) { start_nimbus(one, network); };
  const Entrant& off = race.enter("off", start);
  network.flow_logs = {address};
  const Entrant& on = race.enter("nimbus", start);
  std::vector<Measurement> results;
  run_rounds({connecting_lane({"connect", "nimbus"}, on, job, script),
              connecting_lane({"connect", "off"}, off, job, script)},
             settings, results);

  const Turn turn(on);
  const Field status =
      config::DataplaneClient(on.contender.path("control")).call({{"call", "status"}});
  const auto count = [&](const char* key) {
    return static_cast<double>(status["flowLogs"][key].as<uint64_t>());
  };
  results.push_back(
      {"records-lost", "nimbus", "%", {100 * count("lost") / (count("lost") + count("sent"))}});
  return results;
}

}  // namespace nimbus::bench
