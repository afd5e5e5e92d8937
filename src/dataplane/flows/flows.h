// One worker's flows and NAT ports, kept true to the config and the clock.
//
// A change of attachment or address is acted on at once. A change of rules only moves a firewall's
// revision on, and each flow is judged again by its next packet or by the sweep.
#pragma once

#include "base/time.h"
#include "dataplane/flows/flow_table.h"
#include "dataplane/flows/nat_ports.h"
#include "dataplane/tables/tables.h"

namespace nimbus::dataplane {

inline constexpr std::array nat_protocols{Protocol::tcp, Protocol::udp, Protocol::icmp};

inline Seconds whole_seconds(Instant now) {
  return static_cast<Seconds>(now.time_since_epoch() / 1s);
}

// How the Internet sees `local`; nothing if it cannot.
std::optional<Translation> public_face(const Attachment& attachment, const Ip& local);

// The first packet of a flow, as a firewall sees it.
Opening opening_of(const FlowKey& key, Direction opened, bool via_internet);
inline Opening opening_of(const Flow& flow) {
  return opening_of(flow.key, flow.opened, flow.via_internet);
}

// Has `flow` judged again, which cuts it or lets it go on.
void judge_again(Flow& flow, const Firewall& firewall, Seconds now);

inline void review(Flow& flow, const Firewall& firewall, Seconds now) {
  flow.log.set_rule(0);
  if (!firewall.agrees_with(std::exchange(flow.revision, firewall.revision()), flow.key.remote))
    judge_again(flow, firewall, now);
}

class Flows {
 public:
  // With a `preview` that has caught up, the records must be true to the first tables already,
  // and have none of their firewalls' revisions.
  Flows(const FlowStore& store, const config::Platform& platform, unsigned worker,
        FlowPreview* preview = nullptr);
  Flows(Flows&&) = delete;

  // Must be called before any packet is run with `tables`.
  void adopt(const Tables& tables, Seconds now);
  // Looks at a few of the records that are due, so that no packet waits long for it. Each is due
  // every few seconds.
  void sweep(const Tables& tables, Instant now);
  bool is_sweep_behind() const { return sweep_due_ > 0; }

  Flow& open(const Flow& flow);
  void close(Flow& flow, Seconds now);
  FlowLog& log() { return log_; }

  const FlowTable& table() const { return table_; }
  // Nothing if the port has no block, or the protocol has no ports to share.
  const NatPorts* nat_ports(PortId port, Protocol protocol) const {
    return nat_[index(port)].ports[nat_position(protocol)].get();
  }
  void note_nat_refusal(PortId port, Seconds now) { nat_[index(port)].last_refusal = now; }
  std::optional<Seconds> last_nat_refusal(PortId port) const {
    return nat_[index(port)].last_refusal;
  }

  unsigned workers() const { return workers_; }
  unsigned worker() const { return worker_; }
  unsigned owner_of(uint64_t hash) const { return owner_of_hash(hash, workers_); }
  unsigned owner_of(PortId port, NatSide side, Be16 nat_port) const {
    return nat_[index(port)].workers.worker_for(side, nat_port);
  }

 private:
  struct Nat {
    NatWorkers workers;
    std::array<std::unique_ptr<NatPorts>, nat_protocols.size() + 1> ports;
    std::optional<Seconds> last_refusal;
  };

  static size_t nat_position(Protocol protocol) {
    return static_cast<size_t>(std::ranges::find(nat_protocols, protocol) - nat_protocols.begin());
  }

  void readdress(const Attachment& attachment, Seconds now);
  void erase(Flow& flow, Seconds now);
  bool take_up_nat_port(const Flow& flow);
  NatPorts* nat_ports_of(const Flow& flow) {
    return nat_[index(flow.key.port)].ports[nat_position(flow.key.protocol)].get();
  }

  const FlowStore& store_;
  unsigned worker_;
  unsigned workers_;
  FlowTable table_;
  FlowLog log_;
  bool is_logging_ = false;
  std::array<PrefixTable<Vni>, max_ports> peers_;  // As they were when `addressing_` last changed.
  std::array<Nat, max_ports> nat_;
  std::array<std::optional<uint64_t>, max_ports> addressing_;
  std::optional<std::vector<uint32_t>> previewed_nat_;  // Positions, until the first tables.
  uint64_t adopted_ = 0;
  size_t sweep_position_ = 0;
  size_t sweep_due_ = 0;
  Instant last_sweep_;
};

}  // namespace nimbus::dataplane
