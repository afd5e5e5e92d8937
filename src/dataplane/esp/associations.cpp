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

// A sender whose packets are refused as old may only have been given an old disk.
tl::unexpected<Drop> refuse(Drop reason, ReplayRecord& received) {
  if (reason == Drop::replayed) received.wants_new_epoch.store(1, std::memory_order_relaxed);
  return tl::unexpected(reason);
}

}  // namespace

std::optional<CipherJob> begin_sealing(Outbound& outbound, unsigned lane, unsigned worker,
                                       std::span<uint8_t> packet) {
  const uint64_t sequence = outbound.take_number(lane);
  if (sequence > outbound.last_allowed.load(std::memory_order_relaxed)) return std::nullopt;
  const Spi spi = outbound.spi(lane);
  header_of(packet) = {Be32(spi.value), Be32(static_cast<uint32_t>(sequence)),
                       Be64(outbound.first_iv + sequence)};
  return CipherJob{&outbound.cipher(lane, worker), packet, {spi, sequence}};
}

CipherJob Associations::Inbound::begin_opening(std::span<uint8_t> packet) {
  const EspHeader& header = header_of(packet);
  return {&cipher, packet, {Spi{header.spi.value()}, header.sequence.value()}};
}

// The window is asked again, as the burst may have had the packet twice.
tl::expected<Vni, Drop> Associations::Inbound::finish_opening(const CipherJob& job) {
  const uint32_t sequence = job.header().sequence.value();
  if (!job.has_succeeded) return tl::unexpected(Drop::not_authentic);
  if (!window.is_new(sequence)) return refuse(Drop::replayed, *received);
  window.note(sequence);
  store_progress(Spi{job.header().spi.value()});
  return vni;
}

Associations::Inbound* Associations::find(Ip4 sender, std::span<uint8_t> packet) {
  const EspHeader& header = header_of(packet);
  const Spi spi{header.spi.value()};
  const auto known = openers_.find(name_of(sender, spi));
  return spi.is_derived() && known != openers_.end() &&
                 known->second.window.is_new(header.sequence.value())
             ? &known->second
             : nullptr;
}

void Associations::Inbound::store_progress(Spi spi) const {
  std::atomic<uint64_t>& newest = received->lanes[spi.lane()].newest;
  if (!spi.is_derived()) return newest.store(window.highest(), std::memory_order_relaxed);
  const uint64_t before = newest.load(std::memory_order_relaxed);
  if (before == 0 || !is_before(spi.epoch(), ReplayRecord::epoch_in(before)))
    newest.store(uint64_t{spi.epoch()} << 32 | window.highest(), std::memory_order_relaxed);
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

// Whether an authentic packet is of an epoch whose window has been forgotten.
bool Associations::is_stale(const History& history, const ReplayRecord& received,
                            std::span<uint8_t> opened) {
  const uint32_t epoch = Spi{header_of(opened).spi.value()}.epoch();
  if (history.let_go && !is_before(*history.let_go, epoch)) return true;
  if (history.inherited != 0 && is_before(epoch, ReplayRecord::epoch_in(history.inherited)))
    return true;
  const uint32_t floor = received.floor.load(std::memory_order_relaxed);
  if (floor < Spi::epochs) return is_before(epoch, floor);
  // A sender of the previous release cannot be asked for a new epoch, so refusing it would cut it
  // off.
  const uint8_t features =
      opened[sizeof(EspHeader) + sizeof(UdpHeader) + offsetof(VxlanHeader, features)];
  return floor != ReplayRecord::no_floor && (features & VxlanHeader::renews_on_request) != 0;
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
    History& history = histories_
                           .try_emplace({channel.id, spi.lane()},
                                        History{channel.received->lanes[spi.lane()].newest})
                           .first->second;
    Inbound inbound{Gcm(channel.key_for(spi)), channel.vni, channel.id, channel.received};
    if (channel.fixed)
      inbound.window = ReplayWindow::above(history.inherited);
    else if (ReplayRecord::epoch_in(history.inherited) == spi.epoch())
      inbound.window = ReplayWindow::above(static_cast<uint32_t>(history.inherited));
    if (const Verdict verdict = open_with(inbound, sender, packet, second); verdict.dropped()) {
      reason = refuse(verdict.reason(), *channel.received).value();
      if (reason == Drop::replayed) break;
      continue;
    }
    if (spi.is_derived() && is_stale(history, *channel.received, packet))
      return refuse(Drop::replayed, *channel.received);
    inbound.store_progress(spi);
    openers_.emplace(name_of(sender, spi), std::move(inbound));
    if (spi.is_derived()) remember(history, sender, spi);
    return channel.vni;
  }
  return tl::unexpected(reason);
}

tl::expected<Vni, Drop> Associations::open(const KeyTable& keys, Ip4 sender,
                                           std::span<uint8_t> packet, uint32_t second) {
  const Spi spi{header_of(packet).spi.value()};
  const auto known = openers_.find(name_of(sender, spi));
  if (known == openers_.end()) return open_first(keys, sender, packet, second);
  Inbound& inbound = known->second;
  const Verdict verdict = open_with(inbound, sender, packet, second);
  if (verdict.dropped()) return refuse(verdict.reason(), *inbound.received);
  inbound.store_progress(spi);
  return inbound.vni;
}

}  // namespace nimbus::dataplane
