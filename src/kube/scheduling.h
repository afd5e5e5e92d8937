// What a Pod asks of a Node: resources, labels, and no taint that it does not tolerate.
#pragma once

#include "kube/core.h"
#include "kube/selector.h"

namespace nimbus::kube {

// In thousandths, by name.
using Resources = std::map<std::string, int64_t>;

// Such as "500m", "2Gi" or "1e3", in thousandths.
std::optional<int64_t> parse_quantity(std::string_view text);
Resources read_resources(const Field& field);

struct Toleration {
  std::string key;                   // Empty: any.
  std::optional<std::string> value;  // Nothing: any.
  std::string effect;                // Empty: any.

  bool tolerates(const Taint& taint) const {
    return (key.empty() || key == taint.key) && value.value_or(taint.value) == taint.value &&
           (effect.empty() || effect == taint.effect);
  }
};

struct Demands {
  Resources requests;
  Selector selector;
  std::optional<std::vector<Selector>> affinity;  // One of them must select the Node.
  std::vector<Toleration> tolerations;

  static Demands read(const Field& pod_spec);

  bool allow(const Labels& labels, const std::vector<Taint>& taints) const;
  // Takes the requests out of `room`, unless they do not fit.
  bool take_from(Resources& room) const;
};

}  // namespace nimbus::kube
