#include "dataplane/esp/associations.h"

#include <set>

namespace nimbus::dataplane {
namespace {

constexpr size_t epochs_kept = 4;
constexpr unsigned guesses_a_second = 2048;  // For each sender: keys, or high sequence bits.
constexpr uint64_t resynchronisations = 64;

EspHeader& header_of(std::span<uint8_t> packet) {
  return *reinterpret_cast<EspHeader*>(packet.data());
}

// RFC 4106 §5. Only static keys last long enough to need 64 bits.
class AssociatedData {
 public:
  AssociatedData(Spi spi, uint64_t sequence)
      : words_{Be32(spi.value),
               Be32(static_cast<uint32_t>(spi.is_derived() ? sequence : sequence >> 32)),
               Be32(static_cast<uint32_t>(sequence))},
        size_(spi.is_derived() ? 8 : 12) {}

  operator ByteView() const { return bytes_of(words_).first(size_); }

 private:
  std::array<Be32, 3> words_;
  size_t size_;
};

}  // namespace

Verdict seal_with(Outbound& outbound, unsigned lane, unsigned worker, std::span<uint8_t> packet) {
  const uint64_t sequence = outbound.take_number(lane);
  if (sequence > outbound.last_allowed.load(std::memory_order_relaxed)) return Drop::no_key;
  const Spi spi = outbound.spi(lane);
  const EspHeader& header = header_of(packet) = {
      Be32(spi.value), Be32(static_cast<uint32_t>(sequence)), Be64(outbound.first_iv + sequence)};
  return outbound.cipher(lane, worker)
                 .seal(header.iv, AssociatedData(spi, sequence), packet.subspan(sizeof header))
             ? pass
             : Drop::no_key;
}

void Associations::adopt(const KeyTable& keys) {
  if (std::exchange(adopted_, keys.serial) == keys.serial) return;
  std::set<uint64_t> receiving;
  for (const auto& [sender, channels] : keys.inbound)
    for (const Channel& channel : channels) receiving.insert(channel.id);

  std::erase_if(openers_,
                [&](const auto& item) { return !receiving.contains(item.second.channel); });
  std::erase_if(histories_,
                [&](const auto& item) { return !receiving.contains(item.first.first); });
}

bool Associations::may_guess(Ip4 sender, uint32_t second) {
  if (std::exchange(guesses_second_, second) != second)
    for (auto& [vtep, count] : guesses_) count = 0;
  return ++guesses_[sender] <= guesses_a_second;
}

Verdict Associations::open_with(Inbound& inbound, Ip4 sender, std::span<uint8_t> packet,
                                uint32_t second) {
  const EspHeader& header = header_of(packet);
  const Spi spi{header.spi.value()};
  uint64_t sequence =
      spi.is_derived() ? header.sequence.value() : inbound.window.extend(header.sequence.value());
  if (!inbound.window.is_new(sequence)) return Drop::replayed;
  // After a restart of either end, the high bits may have moved on (RFC 4303 appendix A3).
  for (uint64_t tries = 1; !inbound.cipher.open(header.iv, AssociatedData(spi, sequence),
                                                packet.subspan(sizeof header));
       ++tries) {
    if (spi.is_derived() || tries == resynchronisations || !may_guess(sender, second))
      return Drop::not_authentic;
    sequence += uint64_t{1} << 32;
  }
  inbound.window.note(sequence);
  return pass;
}

void Associations::remember(History& history, Ip4 sender, Spi spi) {
  history.kept.push_back(spi.epoch());
  if (history.kept.size() <= epochs_kept) return;
  const auto oldest = std::ranges::min_element(history.kept, is_before);
  history.let_go = *oldest;
  openers_.erase(name_of(sender, Spi::of(*oldest, spi.lane())));
  history.kept.erase(oldest);
}

// The SPI does not name the VPC or the key pairs, but a sender has few channels to try.
tl::expected<Vni, Drop> Associations::open_first(const KeyTable& keys, Ip4 sender,
                                                 std::span<uint8_t> packet, uint32_t second) {
  const Spi spi{header_of(packet).spi.value()};
  Drop reason = Drop::no_key;
  for (const Channel& channel : keys.from(sender)) {
    if (channel.fixed ? channel.fixed->spi != spi.value : !spi.is_derived()) continue;
    if (!may_guess(sender, second)) return tl::unexpected(Drop::rate_limited);
    Inbound inbound{Gcm(channel.key_for(spi)), channel.vni, channel.id};
    if (const Verdict verdict = open_with(inbound, sender, packet, second); verdict.dropped()) {
      reason = verdict.reason();
      continue;
    }
    History& history = histories_[{channel.id, spi.lane()}];
    if (history.let_go && !is_before(*history.let_go, spi.epoch()))
      return tl::unexpected(Drop::replayed);
    openers_.emplace(name_of(sender, spi), std::move(inbound));
    if (spi.is_derived()) remember(history, sender, spi);
    return channel.vni;
  }
  return tl::unexpected(reason);
}

tl::expected<Vni, Drop> Associations::open(const KeyTable& keys, Ip4 sender,
                                           std::span<uint8_t> packet, uint32_t second) {
  const auto known = openers_.find(name_of(sender, {header_of(packet).spi.value()}));
  if (known == openers_.end()) return open_first(keys, sender, packet, second);
  const Verdict verdict = open_with(known->second, sender, packet, second);
  if (verdict.dropped()) return tl::unexpected(verdict.reason());
  return known->second.vni;
}

}  // namespace nimbus::dataplane
