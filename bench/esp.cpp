// `esp`: the job of `route`, encrypted with derived keys.
#include "config/control.h"
#include "dataplane/esp/associations.h"
#include "dataplane/esp/keyring.h"
#include "net/checksum.h"
#include "race.h"

namespace nimbus::bench {
namespace {

#ifdef __x86_64__
constexpr const char* software_cryptodev = "crypto_aesni_gcm";
#else
constexpr const char* software_cryptodev = "crypto_openssl";
#endif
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

  // What its VTEP would make of a tunnelled frame, with the next number on one of its lanes.
  void seal(ByteView plain, std::span<uint8_t> sealed) const {
    auto outer = Reader(plain).read<TunnelHeaders>();
    const ByteView text = plain.subspan(offsetof(TunnelHeaders, udp));
    const std::span esp = sealed.subspan(offsetof(TunnelHeaders, vxlan));
    const unsigned lane = outer.udp.source_port.value() % 8;
    outer.ip.total_length = be16(sealed.size() - offsetof(TunnelHeaders, ip));
    set_checksum(outer.ip);
    outer.udp = {be16(0xc000 + lane), udp_port::esp, be16(sizeof(UdpHeader) + esp.size())};
    std::ranges::copy(bytes_of(outer), sealed.begin());
    uint8_t* end = std::copy_n(text.data(), text.size(), &esp[sizeof(EspHeader)]);
    const auto padding = static_cast<uint8_t>(padding_for(plain.size()));
    for (uint8_t nth = 1; nth <= padding; ++nth) *end++ = nth;
    std::ranges::copy(std::array{padding, static_cast<uint8_t>(Protocol::udp)}, end);
    dataplane::Outbound& key =
        *keyrings_.at(outer.ip.source).table()->to(Workload::vni, Workload::vtep);
    dataplane::begin_sealing(key, lane, 0, esp).value().seal_here();
  }

  static size_t sealed_size(size_t plain) {
    return plain + sizeof(UdpHeader) + sizeof(EspHeader) + padding_for(plain) + 2 +
           dataplane::Gcm::tag_size;
  }

 private:
  static size_t padding_for(size_t plain) {
    return -(plain - offsetof(TunnelHeaders, udp) + 2) % 4;
  }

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

// A packet's time through the limit, and then through the cipher.
Rate with_cipher(Rate rate, size_t frame_size, Duration sample) {
  Race::on_contenders_cpu([&] {
    rate.value = 1 / (1 / rate.value + 1 / cipher_millions_per_second(frame_size, sample));
  });
  return rate;
}

// A Nimbus, and the peers that have its public key.
class Sealer {
 public:
  Sealer(Race& race, const char* name, const std::string& crypto_device)
      : entrant(race.enter(name, [&](Contender& contender) {
          start_nimbus(contender, peers.network_of_nimbus(), "", crypto_device);
          const Field status = config::DataplaneClient(contender.path("control")).status();
          peers.learn(status["encryption"]["publicKeys"].list<config::PublicKey>());
        })) {}

  Peers peers;
  const Entrant& entrant;
};

void race_sending(const std::list<Sealer>& sealers, const Entrant& limit, size_t size,
                  const Settings& settings, std::vector<Measurement>& results) {
  constexpr Direction out = Direction::host_to_fabric;
  const Script frames(Workload().frames(flows, size));
  const std::string label = fmt::format("{}-bytes", size);
  std::vector<Lane> lanes;
  for (const Sealer& one : sealers) {
    Turn(one.entrant).tune(out, frames);
    lanes.push_back(
        {{label, one.entrant.contender.name, "Mpps"}, [&](Duration sample) {
           return Turn(one.entrant).millions_per_second(out, frames, sample, [&](ByteView frame) {
             return one.peers.fault_in(frame);
           });
         }});
  }
  Turn(limit).tune(out, frames);
  lanes.push_back({{label, "limit", "Mpps"}, [&](Duration sample) {
                     const Rate rate = Turn(limit).millions_per_second(out, frames, sample / 2,
                                                                       is_one_of(frames));
                     return with_cipher(rate, frames[0].size(), sample / 2);
                   }});
  run_rounds(std::move(lanes), settings, results);
}

// A packet that comes twice is a replay, so each is sealed afresh, while the clock is stopped.
void race_receiving(const std::list<Sealer>& sealers, const Entrant& limit, size_t size,
                    const Settings& settings, std::vector<Measurement>& results) {
  constexpr Direction in = Direction::fabric_to_host;
  constexpr size_t frames_in_a_pass = 16 * flows;
  std::vector<Bytes> plain = Workload().frames(flows, size);
  const size_t frame_size = plain[0].size();
  for (Bytes& frame : plain) frame = Workload().request_for(frame);
  Script sealed(std::vector(frames_in_a_pass, Bytes(Peers::sealed_size(plain[0].size()))));
  const auto rate_of = [&](const Entrant& entrant, const Peers& peers, Duration sample,
                           const FrameCheck& check) {
    const Turn turn(entrant);
    Duration spent{};
    double frames = 0;
    for (bool is_warm = false; spent < sample; is_warm = true) {
      for (size_t nth = 0; nth < sealed.size(); ++nth)
        peers.seal(plain[nth % flows], sealed.edit(nth));
      const Duration taken = turn.once(in, sealed, check);
      if (!is_warm) continue;
      spent += taken;
      frames += frames_in_a_pass;
    }
    return Rate{frames / seconds(spent) / 1e6};
  };
  const std::string label = fmt::format("{}-bytes-{}", size, name(in));
  std::vector<Lane> lanes;
  for (const Sealer& one : sealers)
    lanes.push_back({{label, one.entrant.contender.name, "Mpps"}, [&](Duration sample) {
                       return rate_of(one.entrant, one.peers, sample / 2,
                                      is_routed(Workload(), in));
                     }});
  lanes.push_back({{label, "limit", "Mpps"}, [&](Duration sample) {
                     return with_cipher(rate_of(limit, sealers.front().peers, sample / 4, {}),
                                        frame_size, sample / 2);
                   }});
  run_rounds(std::move(lanes), settings, results);
}

}  // namespace

std::vector<Measurement> esp(const Settings& settings) {
  Race race;
  std::list<Sealer> sealers;
  sealers.emplace_back(race, "nimbus", "");
  sealers.emplace_back(race, "cryptodev", software_cryptodev);
  const Entrant& limit = race.enter("limit", start_limit);
  std::vector<Measurement> results;
  race_sending(sealers, limit, 1400, settings, results);
  race_receiving(sealers, limit, 1400, settings, results);
  race_sending(sealers, limit, 64, settings, results);
  return results;
}

}  // namespace nimbus::bench
