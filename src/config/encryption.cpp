#include "config/encryption.h"

#include "base/json.h"
#include "net/hex.h"

namespace nimbus::config {
namespace {

StaticKey read_static_key(const Field& field) {
  field.allow_only({"spi", "key"});
  StaticKey read{.spi = field["spi"].in_range(256U, uint32_t{INT32_MAX})};
  const auto key = hex_array<sizeof read.key>(field["key"].text());
  if (!key) field["key"].refuse("{}: the key, then the salt", key.error());
  read.key = *key;
  return read;
}

StaticPeer read_static_peer(const Field& field) {
  field.allow_only({"vtep", "send", "receive"});
  const StaticPeer peer{field["vtep"].as<Ip4>(), read_static_key(field["send"]),
                        read_static_key(field["receive"])};
  return peer;
}

Json to_json(const StaticKey& key) { return {{"spi", key.spi}, {"key", Hex::of(key.key)}}; }

}  // namespace

Result<PublicKey> PublicKey::parse(std::string_view text) {
  return hex_array<sizeof(PublicKey)>(text).map([](const auto& read) { return PublicKey{read}; });
}

std::string PublicKey::text() const { return Hex::of(bytes).text(); }

Encryption read_encryption(const Field& field) {
  if (!field) return {};
  field.allow_only({"mode", "id", "staticPeers"});
  Encryption encryption{.mode = field["mode"].one_of<EncryptionMode>(encryption_modes)};
  encryption.id = field["id"].text_or_empty();
  if (encryption.id.size() > 255) field["id"].refuse("the limit is 255 characters");
  encryption.static_peers = field["staticPeers"].each(read_static_peer, 1024);
  return encryption;
}

KeyOrders read_key_orders(const Field& field) {
  field.allow_only({"rotation", "settled"});
  KeyOrders orders{.rotation = field["rotation"].text_or_empty()};
  orders.settled = field["settled"].maybe<PublicKey>();
  return orders;
}

Json to_json(const Encryption& encryption) {
  Json json{{"mode", name(encryption.mode)}, {"id", encryption.id}};
  for (const auto& [vtep, send, receive] : encryption.static_peers)
    json["staticPeers"].push_back(
        {{"vtep", vtep}, {"send", to_json(send)}, {"receive", to_json(receive)}});
  return json;
}

Json to_json(const KeyOrders& orders) {
  return without_nulls({{"rotation", orders.rotation}, {"settled", orders.settled}});
}

}  // namespace nimbus::config
