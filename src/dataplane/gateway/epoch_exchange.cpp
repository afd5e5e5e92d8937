#include "dataplane/gateway/epoch_exchange.h"

#include <openssl/crypto.h>

#include "net/frames.h"

namespace nimbus::dataplane {
namespace {

constexpr Duration look_interval = 20ms;
constexpr Duration retry_interval = 100ms;
// Anyone on the fabric can replay a packet or a request, and each new epoch is a write to disk.
constexpr Duration renewal_interval = 1s;

}  // namespace

struct EpochExchange::Message {
  enum class Type : uint8_t { request = 1, answer = 2 };
  using Tag = std::array<uint8_t, 16>;

  Be32 non_esp_marker;  // Zero (RFC 3948 §2.2).
  Type type{};
  uint8_t has_epoch = 0;
  Be16 reserved;
  Be32 vni;
  Be32 epoch;
  Be64 channel;
  Be64 nonce;
  Tag tag{};

  Tag tag_under(const Channel& key) const {
    constexpr std::string_view label = "Nimbus ESP epoch 1";
    const config::TrafficKey digest =
        derive(key.shared, Writer()
                               .bytes(Bytes(label.begin(), label.end()))
                               .bytes(bytes_of(*this).first(offsetof(Message, tag))));
    Tag made{};
    std::copy_n(digest.begin(), made.size(), made.begin());
    return made;
  }

  bool is_of(const Channel& key) const {
    return !key.fixed && channel.value() == key.id &&
           CRYPTO_memcmp(tag.data(), tag_under(key).data(), tag.size()) == 0;
  }
};

Verdict EpochExchange::receive(ByteView frame, Keyring& keyring, Instant now) {
  Reader in(frame);
  in.read<EthernetHeader>();
  const Ip4 peer = in.read<Ip4Header>().source;
  in.read<UdpHeader>();
  const auto message = in.read<Message>();
  if (!in.ok()) return Drop::malformed;
  return message.type == Message::Type::request ? take_request(message, peer, keyring, now)
                                                : take_answer(message, peer, *keyring.table(), now);
}

Verdict EpochExchange::take_request(const Message& request, Ip4 peer, Keyring& keyring,
                                    Instant now) {
  const Vni vni{request.vni.value()};
  const Outbound* outbound = keyring.table()->to(vni, peer);
  if (outbound == nullptr || !request.is_of(outbound->channel)) return Drop::not_authentic;
  const auto [place, is_first] = answering_.try_emplace(outbound->channel.id);
  Answering& answering = place->second;
  if (is_first || answering.nonce != request.nonce.value()) {
    if (now < answering.not_before) return Drop::rate_limited;
    answering = {vni, peer, request.nonce.value(), outbound->epoch, now + retry_interval};
    keyring.renew(outbound->channel.id,
                  request.has_epoch != 0 ? std::optional(request.epoch.value()) : std::nullopt);
  }
  answering.is_due = true;
  return pass;
}

Verdict EpochExchange::take_answer(const Message& answer, Ip4 peer, const KeyTable& keys,
                                   Instant now) {
  const auto asking = asking_.find(answer.channel.value());
  if (asking == asking_.end() || asking->second.nonce != answer.nonce.value())
    return Drop::replayed;
  for (const Channel& channel : keys.from(peer)) {
    if (answer.type != Message::Type::answer || !answer.is_of(channel)) continue;
    // Where the windows are known, packets that are still on their way are none the worse.
    if (channel.received->floor > ReplayRecord::no_floor)
      channel.received->floor = answer.epoch.value() % Spi::epochs;
    channel.received->wants_new_epoch = 0;
    asking->second = {.not_before = now + renewal_interval};
    return pass;
  }
  return Drop::not_authentic;
}

void EpochExchange::send(Message message, const Channel& channel, Ip4 peer, const Tables& tables,
                         std::vector<Outgoing>& frames) {
  const std::vector<UnderlayPath>* paths = tables.underlay->find(peer);
  if (paths == nullptr) return;
  message.vni = Be32(number(channel.vni));
  message.channel = Be64(channel.id);
  message.tag = message.tag_under(channel);
  Bytes packet = udp_packet({tables.vtep, peer}, udp_port::esp, udp_port::esp, bytes_of(message));
  std::fill_n(&packet[sizeof(Ip4Header) + offsetof(UdpHeader, checksum)], sizeof(Be16),
              0);  // As ESP's is.
  const UnderlayPath& path = (*paths)[sent_++ % paths->size()];
  frames.push_back({path.uplink, ip_frame(path.next_hop, path.source, packet)});
}

void EpochExchange::add_requests(const Tables& tables, Instant now, std::vector<Outgoing>& frames) {
  std::map<uint64_t, Asking> before = std::exchange(asking_, {});
  for (const auto& [peer, channels] : tables.keys->inbound) {
    for (const Channel& channel : channels) {
      asking_.insert(before.extract(channel.id));
      if (channel.fixed || channel.received->wants_new_epoch == 0) continue;
      Asking& asking = asking_[channel.id];
      if (now < asking.not_before) continue;
      channel.received->wants_new_epoch = 0;
      const uint64_t nonce = asking.nonce.value_or(random_number());
      asking = {nonce, now + retry_interval};
      const std::optional<uint32_t> seen = channel.received->newest_epoch();
      send({.type = Message::Type::request,
            .has_epoch = static_cast<uint8_t>(seen.has_value()),
            .epoch = Be32(seen.value_or(0)),
            .nonce = Be64(nonce)},
           channel, peer, tables, frames);
    }
  }
}

std::vector<Outgoing> EpochExchange::messages_due(const Tables& tables, Instant now) {
  std::vector<Outgoing> frames;
  for (auto place = answering_.begin(); place != answering_.end();) {
    auto& [id, answering] = *place;
    const Outbound* outbound = tables.keys->to(answering.vni, answering.peer);
    const bool is_gone = outbound == nullptr || outbound->channel.id != id;
    if (!is_gone && outbound->epoch != answering.epoch_before &&
        std::exchange(answering.is_due, false))
      send({.type = Message::Type::answer,
            .has_epoch = 1,
            .epoch = Be32(outbound->epoch),
            .nonce = Be64(answering.nonce)},
           outbound->channel, answering.peer, tables, frames);
    place = is_gone ? answering_.erase(place) : std::next(place);
  }
  if (now >= next_look_) {
    next_look_ = now + look_interval;
    add_requests(tables, now, frames);
  }
  return frames;
}

}  // namespace nimbus::dataplane
