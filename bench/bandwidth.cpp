// `bandwidth`: how far from its limit the rate is, under a flood.
#include "race.h"

namespace nimbus::bench {

std::vector<Measurement> bandwidth(const Settings& settings) {
  constexpr size_t frame_size = 1400;
  const Workload job;
  std::vector<Bytes> frames = job.frames(1000, frame_size);
  const double packet_bits = 8.0 * static_cast<double>(frames[0].size() - sizeof(EthernetHeader));
  const Script outbound(frames);
  for (Bytes& frame : frames) frame = job.request_for(frame);
  const Script inbound(frames);

  std::vector<Measurement> results;
  for (const unsigned mbps : {100U, 1000U}) {
    Race race;
    config::Network network = job.network();
    network.vpcs[0].interfaces[0].bandwidth = {mbps, mbps};
    const Entrant& entrant =
        race.enter("nimbus", [&](Contender& one) { start_nimbus(one, network); });
    const Turn turn(entrant);
    turn.await_ports(outbound[0]);
    for (const Direction way : {Direction::host_to_fabric, Direction::fabric_to_host}) {
      const Script& script = way == Direction::host_to_fabric ? outbound : inbound;
      Measurement& error = results.emplace_back(
          Measurement{fmt::format("{}-mbps-{}", mbps, name(way)), "nimbus", "% off"});
      for (int round = 0; round < settings.rounds; ++round) {
        const Rate rate =
            turn.millions_per_second(way, script, settings.sample, is_routed(job, way));
        error.add({100 * std::abs(rate.value * packet_bits / mbps - 1)});
      }
    }
  }
  return results;
}

}  // namespace nimbus::bench
