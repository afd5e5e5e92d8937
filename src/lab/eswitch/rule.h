// A transfer rule, read from rte_flow's pattern and actions as mlx5 would read it.
//
// Each refusal names where mlx5 makes it: a function in drivers/net/mlx5 of DPDK 22.11.11, or a
// heading of the driver's guide. What mlx5 takes and this model cannot do is refused as such.
#pragma once

#include <rte_flow.h>

#include <vector>

#include "lab/eswitch/fields.h"

namespace nimbus::lab::eswitch {

// Thrown. rte_flow hands the text to its caller, so that is never freed.
struct Refusal {
  const char* reason;
};

inline void refuse_if(bool is_wrong, const char* reason) {
  if (is_wrong) throw Refusal{reason};
}

struct Pattern {
  Fields value;
  Fields mask;

  static Pattern read(const rte_flow_item* items, bool is_root);
  bool has_ip6_five_tuple() const;
};

struct Treatment {
  struct Change {
    rte_flow_field_id field;
    Bytes value;
  };

  const rte_flow_action_handle* counter = nullptr;
  bool decapsulates = false;
  std::vector<Change> changes;
  Bytes encapsulation;
  std::optional<uint16_t> out_port;
  std::optional<uint32_t> next_group;

  static Treatment read(const rte_flow_action* actions, const Pattern& pattern, bool is_root);
  // There must be room for `encapsulation` in front of the frame.
  void apply(std::span<uint8_t>& frame) const;
};

}  // namespace nimbus::lab::eswitch
