// ESP security associations. Each is made when a packet first needs it, so a sender
// can begin a new epoch without a word to the receiver. Only that first packet allocates.
#pragma once

#include <unordered_map>

#include "dataplane/drop.h"
#include "dataplane/esp/cipher_engine.h"
#include "dataplane/esp/key_table.h"
#include "dataplane/esp/replay_window.h"
#include "net/headers.h"

namespace nimbus::dataplane {

// `packet` is an ESP header, then the text, then room for the tag. This fills in the header.
// Nothing if the key is used up.
std::optional<CipherJob> begin_sealing(Outbound& outbound, unsigned lane, unsigned worker,
                                       std::span<uint8_t> packet);

// Those that one worker receives on.
class Associations {
 public:
  struct Inbound {
    Gcm cipher;
    Vni vni;
    uint64_t channel;
    ReplayRecord* received;
    ReplayWindow window;

    CipherJob begin_opening(std::span<uint8_t> packet);
    tl::expected<Vni, Drop> finish_opening(const CipherJob& job);
    void store_progress(Spi spi) const;
  };

  // Forgets those whose channels are gone.
  void adopt(const KeyTable& keys);

  // The association of a packet that one try will settle, which can then be part of a burst: its
  // key is derived and known, and its number is new.
  Inbound* find(Ip4 sender, std::span<uint8_t> packet);

  // For any packet. Returns the VPC that its key is for.
  tl::expected<Vni, Drop> open(const KeyTable& keys, Ip4 sender, std::span<uint8_t> packet,
                               uint32_t second);

 private:
  // The epochs of one lane of a channel. Any up to the last that was let go would be a replay.
  struct History {
    uint64_t inherited = 0;  // The lane's newest packet, when this worker first looked.
    std::vector<uint32_t> kept;
    std::optional<uint32_t> let_go;
  };

  static uint64_t name_of(Ip4 sender, Spi spi) {
    return uint64_t{sender.number()} << 32 | spi.value;
  }
  Verdict open_with(Inbound& inbound, Ip4 sender, std::span<uint8_t> packet, uint32_t second);
  tl::expected<Vni, Drop> open_first(const KeyTable& keys, Ip4 sender, std::span<uint8_t> packet,
                                     uint32_t second);
  static bool is_stale(const History& history, const ReplayRecord& received,
                       std::span<uint8_t> opened);
  void remember(History& history, Ip4 sender, Spi spi);
  bool may_guess(Ip4 sender, uint32_t second);

  uint64_t adopted_ = 0;
  std::unordered_map<uint64_t, Inbound> openers_;
  std::map<std::pair<uint64_t, unsigned>, History> histories_;  // By channel and lane.
  std::map<Ip4, unsigned> guesses_;
  uint32_t guesses_second_ = 0;
};

}  // namespace nimbus::dataplane
