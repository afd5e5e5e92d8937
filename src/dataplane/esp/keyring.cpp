#include "dataplane/esp/keyring.h"

#include "net/hex.h"

namespace nimbus::dataplane {
namespace {

using config::PublicKey;
using Pair = KeyFile::Pair;

constexpr uint64_t reserved_at_once = 1U << 26;
constexpr Duration time_in_flight = 3s;  // For the last packets under an old key pair.

// One pair is replaced after the first of these, and used no more after the second.
constexpr uint64_t epochs_to_a_pair = Spi::epochs / 4;
constexpr uint64_t max_epochs_to_a_pair = Spi::epochs / 2;
// A peer that has seen later epochs than ours can have us skip this many.
constexpr uint64_t max_epochs_skipped = Spi::epochs / 8;
// A pair is also replaced once its list of channels is this long.
constexpr size_t max_channels_of_a_pair = 100'000;

struct End {
  Ip4 vtep;
  PublicKey key;
};

Bytes context_of(const std::string& id, const End& sender, const End& receiver) {
  constexpr std::string_view label = "Nimbus ESP 1";
  return Writer()
      .bytes(Bytes(label.begin(), label.end()))
      .u8(id.size())
      .bytes(Bytes(id.begin(), id.end()))
      .put(sender.vtep)
      .put(sender.key)
      .put(receiver.vtep)
      .put(receiver.key)
      .take();
}

Channel with_id(Channel channel) {
  Writer all;
  all.u32(number(channel.vni)).bytes(channel.context);
  if (channel.fixed) all.u32(channel.fixed->spi).bytes(channel.fixed->key);
  channel.id = Reader(sha256(all)).read<Be64>().value();
  return channel;
}

std::set<uint64_t> inbound_channels(const KeyTable& table) {
  std::set<uint64_t> ids;
  for (const auto& [sender, channels] : table.inbound)
    for (const Channel& channel : channels) ids.insert(channel.id);
  return ids;
}

bool is_running_out(const Outbound& outbound) {
  if (outbound.channel.fixed)
    return outbound.last_used[0] + reserved_at_once / 2 > outbound.last_allowed;
  return std::ranges::any_of(outbound.last_used,
                             [](const auto& used) { return used > Keyring::packets_in_an_epoch; });
}

}  // namespace

// Works on a copy of the file, so that nothing counts unless that can be saved.
class Keyring::Builder {
 public:
  Builder(const Keyring& ring, KeyFile& file, const config::Network& network, bool renews)
      : table{.serial = ring.table_->serial + 1},
        ring_(ring),
        file_(file),
        vtep_(network.vtep),
        renews_(renews),
        own_(network.keys.settled == file.pairs.back().public_key ? file.pairs.back()
                                                                  : file.pairs.front()) {
    for (const config::Vpc& vpc : network.vpcs) add(vpc);
    for (const config::Vpc& vpc : network.remote_vpcs()) add(vpc);
  }

  KeyTable table;
  Agreements agreements;
  std::vector<std::pair<Outbound*, uint64_t>> extensions;  // To be allowed once they are saved.

 private:
  // A peer's members send to us under this VPC's VNI, as its own do.
  void add(const config::Vpc& vpc) {
    if (!vpc.needs_keys()) return;
    for (const config::StaticPeer& peer : vpc.encryption.static_peers) add(vpc, peer);
    add(vpc, vpc.members);
    for (const config::Peer& peer : vpc.peers)
      if (peer.is_encrypted()) add(vpc, peer.members);
  }

  void add(const config::Vpc& vpc, const std::vector<config::Member>& members) {
    for (const config::Member& member : members)
      if (member.vtep != vtep_ && !member.public_keys.empty() &&
          table.to(vpc.vni, member.vtep) == nullptr)
        add(vpc, member);
  }

  std::optional<Secret> agreement(const Pair& own, const PublicKey& peer) {
    const std::pair name(own.public_key, peer);
    if (agreements.contains(name)) return agreements[name];
    return agreements[name] = ring_.agreements_.contains(name) ? ring_.agreements_.at(name)
                                                               : agree(own.private_key, peer);
  }

  std::shared_ptr<Outbound> in_use(const Channel& channel, Ip4 peer) const {
    const auto found = ring_.table_->outbound.find(KeyTable::name_of(channel.vni, peer));
    return found != ring_.table_->outbound.end() && found->second->channel.id == channel.id
               ? found->second
               : nullptr;
  }

  void add(const config::Vpc& vpc, const config::Member& member) {
    for (const Pair& own : file_.pairs) {
      for (const PublicKey& key : member.public_keys) {
        const auto shared = agreement(own, key);
        if (!shared) continue;
        const End us{vtep_, own.public_key};
        const End them{member.vtep, key};
        table.inbound[member.vtep].push_back(
            with_id({vpc.vni, {}, *shared, context_of(vpc.encryption.id, them, us)}));
        if (&own == &own_ && &key == &member.public_keys.back())
          send_by(with_id({vpc.vni, {}, *shared, context_of(vpc.encryption.id, us, them)}),
                  member.vtep);
      }
    }
  }

  void send_by(const Channel& channel, Ip4 peer) {
    auto outbound = in_use(channel, peer);
    const auto renewal = ring_.renewals_.find(channel.id);
    if (renewal != ring_.renewals_.end()) {
      outbound = nullptr;
      const uint64_t behind = (renewal->second.value_or(0) + 1 - file_.next_epoch) % Spi::epochs;
      if (renewal->second && behind <= max_epochs_skipped) file_.next_epoch += behind;
    }
    if (!outbound || renews_ || is_running_out(*outbound)) {
      if (file_.next_epoch - own_.first_epoch >= max_epochs_to_a_pair) return;
      outbound = std::make_shared<Outbound>();
      outbound->channel = channel;
      outbound->epoch = static_cast<uint32_t>(file_.next_epoch++ % Spi::epochs);
      outbound->first_iv = random_number();
      outbound->last_allowed = UINT32_MAX;
    }
    table.outbound[KeyTable::name_of(channel.vni, peer)] = outbound;
  }

  void add(const config::Vpc& vpc, const config::StaticPeer& peer) {
    table.inbound[peer.vtep].push_back(with_id({vpc.vni, peer.receive}));
    const Channel channel = with_id({vpc.vni, peer.send});
    uint64_t& reserved = file_.reservations[Hex::of(sha256(peer.send.key)).text()];
    auto outbound = in_use(channel, peer.vtep);
    if (!outbound) {
      outbound = std::make_shared<Outbound>();
      outbound->channel = channel;
      outbound->first_iv = random_number();
      outbound->last_used[0] = outbound->last_allowed = reserved;
    }
    if (is_running_out(*outbound)) {
      reserved = std::max(reserved, outbound->last_used[0].load()) + reserved_at_once;
      extensions.emplace_back(outbound.get(), reserved);
    }
    table.outbound[KeyTable::name_of(vpc.vni, peer.vtep)] = outbound;
  }

  const Keyring& ring_;
  KeyFile& file_;
  Ip4 vtep_;
  bool renews_;
  const Pair& own_;
};

Keyring::Keyring(const config::Platform& platform)
    : directory_(platform.state_directory),
      replay_path_(platform.flow_file.empty() ? "" : platform.flow_file + ".esp"),
      traffic_key_life_(std::chrono::seconds(platform.traffic_key_seconds)),
      key_pair_life_(std::chrono::seconds(platform.key_pair_seconds)),
      file_(KeyFile::load(directory_)) {}

bool Keyring::is_worn(const Pair& pair, WallTime date) const {
  return date > WallTime(std::chrono::seconds(pair.made)) + key_pair_life_ ||
         file_.next_epoch - pair.first_epoch > epochs_to_a_pair ||
         (file_.channels && file_.channels->size() > max_channels_of_a_pair);
}

bool Keyring::is_due(Instant now, WallTime date) const {
  return !renewals_.empty() || now >= renew_at_ ||
         now >= forget_old_pair_at_.value_or(Instant::max()) ||
         (file_.pairs.size() == 1 && is_worn(file_.pairs.front(), date)) ||
         std::ranges::any_of(table_->outbound,
                             [](const auto& item) { return is_running_out(*item.second); });
}

// A channel that is on file and has no record has lost it, as in a reboot.
void Keyring::add_replay_records(KeyTable& table, KeyFile& file) {
  std::set<uint64_t> in_use = inbound_channels(table);
  if (!in_use.empty() && !replay_store_)
    replay_store_ = std::make_shared<ReplayStore>(replay_path_);
  table.replay_store = replay_store_;
  in_use.merge(inbound_channels(*table_));
  for (auto& [sender, channels] : table.inbound) {
    for (Channel& channel : channels) {
      const bool has_a_past = !file.channels || file.channels->contains(channel.id);
      channel.received = replay_store_->find(channel.id);
      if (channel.received == nullptr)
        channel.received = replay_store_->add(
            channel.id, has_a_past ? ReplayRecord::unknown_floor : ReplayRecord::no_floor, in_use);
    }
    std::erase_if(channels, [](const Channel& channel) { return channel.received == nullptr; });
  }
  if (!file.channels) file.channels.emplace();
  file.channels->merge(in_use);
}

void Keyring::follow(const config::Network& network, Instant now, WallTime date) {
  KeyFile file = file_;
  const bool is_settled =
      file.pairs.size() == 2 && network.keys.settled == file.pairs.back().public_key;
  const Instant forget_at = forget_old_pair_at_.value_or(now + time_in_flight);
  const bool forgets_pair = is_settled && now >= forget_at;
  if (forgets_pair) file.pairs.erase(file.pairs.begin());

  const bool is_ordered = !network.keys.rotation.empty() && network.keys.rotation != file.rotation;
  // From a random epoch, so that a peer does not take it for one from before a disk was wiped.
  if (file.pairs.empty()) file.next_epoch = random_number() % Spi::epochs;
  const bool makes_pair = file.pairs.empty() || (file.pairs.size() == 1 &&
                                                 (is_ordered || is_worn(file.pairs.front(), date)));
  if (makes_pair) {
    file.pairs.push_back({random_secret(), date.time_since_epoch() / 1s, file.next_epoch});
    file.rotation = network.keys.rotation;
  }

  const bool renews = makes_pair || now >= renew_at_;
  Builder built(*this, file, network, renews);
  add_replay_records(built.table, file);
  if (forgets_pair) file.channels = inbound_channels(built.table);
  if (file != file_) file.save(directory_);

  if (!file_.pairs.empty()) epochs_begun_ += file.next_epoch - file_.next_epoch;
  for (const auto& [outbound, last] : built.extensions) outbound->last_allowed = last;
  forget_old_pair_at_ = is_settled && now < forget_at ? std::optional(forget_at) : std::nullopt;
  if (renews) renew_at_ = now + traffic_key_life_;
  renewals_.clear();
  agreements_ = std::move(built.agreements);
  table_ = std::make_shared<KeyTable>(std::move(built.table));
  file_ = std::move(file);
}

std::vector<PublicKey> Keyring::public_keys() const {
  std::vector<PublicKey> keys;
  for (const Pair& pair : file_.pairs) keys.push_back(pair.public_key);
  return keys;
}

}  // namespace nimbus::dataplane
