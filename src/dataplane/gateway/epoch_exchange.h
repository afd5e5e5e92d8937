// How a receiver asks a sender for a new ESP epoch, in band.
//
//   receiver ── request: channel, nonce, the newest epoch that it has seen ──▶ sender
//            ◀── answer: channel, nonce, an epoch that began after that ──────
//
// After a reboot a receiver cannot tell old packets from new, so it takes none until it has that
// answer. And a sender that was given an old disk learns how far it must skip.
#pragma once

#include "dataplane/drop.h"
#include "dataplane/esp/keyring.h"
#include "dataplane/gateway/gateway.h"

namespace nimbus::dataplane {

class EpochExchange {
 public:
  // `frame` is one that a worker has set aside as `for_keyring`.
  Verdict receive(ByteView frame, Keyring& keyring, Instant now);

  // `tables` must have the keyring's newest keys.
  std::vector<Outgoing> messages_due(const Tables& tables, Instant now);

 private:
  struct Message;

  // Of an inbound channel.
  struct Asking {
    std::optional<uint64_t> nonce;  // Until it is answered.
    Instant not_before;
  };
  // Of an outbound one.
  struct Answering {
    Vni vni{};
    Ip4 peer;
    uint64_t nonce = 0;
    uint32_t epoch_before = 0;
    Instant not_before;
    bool is_due = false;
  };

  Verdict take_request(const Message& request, Ip4 peer, Keyring& keyring, Instant now);
  Verdict take_answer(const Message& answer, Ip4 peer, const KeyTable& keys, Instant now);
  void add_requests(const Tables& tables, Instant now, std::vector<Outgoing>& frames);
  void send(Message message, const Channel& channel, Ip4 peer, const Tables& tables,
            std::vector<Outgoing>& frames);

  std::map<uint64_t, Asking> asking_;  // These two are by the channel's id.
  std::map<uint64_t, Answering> answering_;
  Instant next_look_;
  size_t sent_ = 0;
};

}  // namespace nimbus::dataplane
