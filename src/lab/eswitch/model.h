// A model of a BlueField's embedded switch, as mlx5 lets a program use it. It shows whether rules
// are right. It says nothing of a card's speed.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "base/time.h"
#include "lab/eswitch/rule.h"

// mlx5 fetches the card's counters once a second (MLX5_POOL_QUERY_FREQ_US), and a query reads that
// copy (_flow_dv_query_count).
struct rte_flow_action_handle {
  struct Count {
    uint64_t packets = 0;
    uint64_t bytes = 0;
  };

  Count fetched;
  Count unfetched;
  int64_t second = 0;
  size_t rules = 0;

  void fetch(nimbus::Instant now);
};

struct rte_flow {
  uint32_t group = 0;
  uint32_t priority = 0;
  nimbus::lab::eswitch::Pattern pattern;
  nimbus::lab::eswitch::Treatment treatment;
};

namespace nimbus::lab::eswitch {

class Model {
 public:
  struct Settings {
    uint16_t uplinks = 2;  // The first ethdevs. The others are hosts' ports.
    // Otherwise each uplink has a switch of its own, and the hosts' ports are on each in turn.
    bool is_multiport = true;
    size_t capacity = 1 << 20;    // In rules. NVIDIA states no number.
    bool discards_rules = false;  // It takes any and does nothing, so a program can time itself.
    std::function<Instant()> clock = Clock::now;
    std::function<bool()> firmware_fails = [] { return false; };
  };

  explicit Model(Settings settings) : settings_(std::move(settings)) {}

  // The one that rte_flow's functions use.
  static inline Model* in_use = nullptr;

  bool discards_rules() const { return settings_.discards_rules; }
  // Also the ethdev that is its transfer proxy.
  uint16_t switch_of(uint16_t port) const {
    return settings_.is_multiport ? 0 : port % settings_.uplinks;
  }

  // These throw a Refusal.
  rte_flow read(uint16_t port, const rte_flow_attr& attributes, const rte_flow_item* items,
                const rte_flow_action* actions) const;
  rte_flow* create(rte_flow rule);
  void destroy(const rte_flow* rule);
  rte_flow_action_handle* create_counter();
  void destroy_counter(const rte_flow_action_handle* counter);
  rte_flow_action_handle::Count query(rte_flow_action_handle& counter, bool resets);

  // Returns the port that the frame, as it now is, leaves by; nothing if it goes to software.
  std::optional<uint16_t> carry(uint16_t port, std::span<uint8_t>& frame);

  size_t rule_count() const { return rules_.size(); }
  size_t counter_count() const { return counters_.size(); }

 private:
  using ByValue = std::multimap<Fields, const rte_flow*>;

  bool is_uplink(uint16_t port) const { return port < settings_.uplinks; }
  void check_ports(uint16_t port, const rte_flow& rule) const;
  const rte_flow* find(uint32_t group, const Fields& fields) const;

  Settings settings_;
  std::mutex mutex_;
  std::map<const rte_flow*, std::unique_ptr<rte_flow>> rules_;
  std::map<const rte_flow_action_handle*, std::unique_ptr<rte_flow_action_handle>> counters_;
  std::map<uint32_t, std::map<Fields, ByValue>> groups_;  // Each by mask.
};

}  // namespace nimbus::lab::eswitch
