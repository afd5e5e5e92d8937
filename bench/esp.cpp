// `esp`: the job of `route` from host to fabric, encrypted with derived keys.
#include "config/control.h"
#include "dataplane/esp/associations.h"
#include "dataplane/esp/keyring.h"
#include "net/checksum.h"
#include "race.h"

namespace nimbus::bench {
namespace {

constexpr size_t flows = 1024;
constexpr config::EncryptionMode required = config::EncryptionMode::required;

// The other VTEPs, each with keys of its own.
class Peers {
 public:
  Peers() {
    for (size_t nth = 0; nth < Workload::vtep_count; ++nth)
      keyrings_.emplace(Workload::far_vtep(nth), config::Platform())
          .first->second.follow({}, {}, {});
  }

  config::Network network_of_nimbus() const {
    config::Network network = Workload().network();
    network.vpcs[0].encryption = {required};
    for (const auto& [vtep, keyring] : keyrings_)
      network.vpcs[0].members.push_back({vtep, {}, keyring.public_keys()});
    return network;
  }

  void learn(const std::vector<config::PublicKey>& keys) {
    const config::Vpc vpc{
        .vni = Workload::vni, .members = {{Workload::vtep, {}, keys}}, .encryption = {required}};
    for (auto& [vtep, keyring] : keyrings_) keyring.follow({.vtep = vtep, .vpcs = {vpc}}, {}, {});
  }

  std::string fault_in(ByteView arrived) const {
    Bytes frame(arrived.begin(), arrived.end());
    auto outer = Reader(frame).read<TunnelHeaders>();
    if (outer.udp.destination_port != udp_port::esp || !keyrings_.contains(outer.ip.destination) ||
        !Checksum().add(bytes_of(outer.ip)).verifies())
      return "it is not ESP for a peer";
    const std::span esp = std::span(frame).subspan(offsetof(TunnelHeaders, vxlan));
    if (!dataplane::Associations().open(*keyrings_.at(outer.ip.destination).table(),
                                        outer.ip.source, esp, 0))
      return "its peer cannot decrypt it";
    return Workload().fault_in(
        Writer().put(outer.ethernet).put(outer.ip).bytes(esp.subspan(sizeof(EspHeader))),
        Direction::host_to_fabric);
  }

 private:
  std::map<Ip4, dataplane::Keyring> keyrings_;
};

// The same library, on as many bytes as ESP would encrypt for such a frame.
double cipher_millions_per_second(size_t frame_size, Duration sample) {
  dataplane::Gcm cipher({});
  Bytes text(sizeof(UdpHeader) + sizeof(VxlanHeader) + frame_size + 4 + dataplane::Gcm::tag_size);
  const std::array<uint8_t, 8> associated{};
  uint64_t count = 0;
  const Instant start = Clock::now();
  while (count % 1024 != 0 || Clock::now() < start + sample)
    cipher.seal(Be64(++count), associated, text);
  return static_cast<double>(count) / seconds(Clock::now() - start) / 1e6;
}

}  // namespace

std::vector<Measurement> esp(const Settings& settings) {
  Race race;
  Peers peers;
  const Entrant& nimbus = race.enter("nimbus", [&](Contender& contender) {
    start_nimbus(contender, peers.network_of_nimbus());
    const Field status = config::DataplaneClient(contender.path("control")).status();
    peers.learn(status["encryption"]["publicKeys"].list<config::PublicKey>());
  });
  const Entrant& limit = race.enter("limit", start_limit);

  std::vector<Measurement> results;
  for (const size_t size : {1400U, 64U}) {
    const Script frames(Workload().frames(flows, size));
    constexpr Direction out = Direction::host_to_fabric;
    const auto sealed = [&](Duration sample) {
      return Turn(nimbus).millions_per_second(
          out, frames, sample, [&](ByteView frame) { return peers.fault_in(frame); });
    };
    const auto at_best = [&](Duration sample) {
      Rate rate = Turn(limit).millions_per_second(out, frames, sample / 2, is_one_of(frames));
      Race::on_contenders_cpu([&] {
        rate.value =
            1 / (1 / rate.value + 1 / cipher_millions_per_second(frames[0].size(), sample / 2));
      });
      return rate;
    };
    for (const Entrant* entrant : {&nimbus, &limit}) Turn(*entrant).tune(out, frames);
    const std::string label = fmt::format("{}-bytes", size);
    run_rounds({{{label, "nimbus", "Mpps"}, sealed}, {{label, "limit", "Mpps"}, at_best}}, settings,
               results);
  }
  return results;
}

}  // namespace nimbus::bench
