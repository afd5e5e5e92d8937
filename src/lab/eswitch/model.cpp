#include "lab/eswitch/model.h"

void rte_flow_action_handle::fetch(nimbus::Instant now) {
  const int64_t now_second = now.time_since_epoch() / std::chrono::seconds(1);
  if (std::exchange(second, now_second) == now_second) return;
  fetched.packets += std::exchange(unfetched.packets, 0);
  fetched.bytes += std::exchange(unfetched.bytes, 0);
}

namespace nimbus::lab::eswitch {

rte_flow Model::read(uint16_t port, const rte_flow_attr& attributes, const rte_flow_item* items,
                     const rte_flow_action* actions) const {
  constexpr uint32_t lowest_priority = 21'843;  // mlx5_get_lowest_priority
  // flow_dv_validate_attributes
  refuse_if(attributes.ingress + attributes.egress + attributes.transfer != 1,
            "a rule must be just one of ingress, egress and transfer");
  refuse_if(attributes.transfer == 0, "only transfer rules are modelled");
  refuse_if(attributes.priority > lowest_priority, "a priority is out of range");

  const bool is_root = attributes.group == 0;  // As with fdb_def_rule_en=0.
  rte_flow rule{attributes.group, attributes.priority, Pattern::read(items, is_root)};
  rule.treatment = Treatment::read(actions, rule.pattern, is_root);
  check_ports(port, rule);
  // The guide of 24.11: multiport needs HW steering, under "Multiport E-Switch"; and that has this
  // among its "Limitations".
  refuse_if(settings_.is_multiport && rule.pattern.has_ip6_five_tuple(),
            "HW steering cannot match an IPv6 five-tuple");
  return rule;
}

void Model::check_ports(uint16_t port, const rte_flow& rule) const {
  const uint16_t in = rule.pattern.value.port.value();
  const Treatment& treatment = rule.treatment;
  refuse_if(switch_of(in) != switch_of(port),
            "the source port is on another switch");  // flow_dv_validate_item_represented_port
  if (!treatment.out_port) return;
  const uint16_t out = *treatment.out_port;
  refuse_if(switch_of(out) != switch_of(port),
            "the destination port is on another switch");  // flow_dv_validate_action_port_id
  // The guide: "E-Switch decapsulation Flow", "E-Switch encapsulation Flow", "Multiport E-Switch".
  refuse_if(treatment.decapsulates && (!is_uplink(in) || is_uplink(out)),
            "decapsulation is only from an uplink to a host");
  refuse_if(!treatment.encapsulation.empty() && (is_uplink(in) || !is_uplink(out)),
            "encapsulation is only from a host to an uplink");
  refuse_if(is_uplink(in) && is_uplink(out), "a rule cannot send from an uplink to an uplink");
}

rte_flow* Model::create(rte_flow rule) {
  const std::scoped_lock lock(mutex_);
  refuse_if(rules_.size() >= settings_.capacity, "the switch is full");
  refuse_if(settings_.firmware_fails(), "the firmware has refused the rule");
  if (const auto* counter = rule.treatment.counter) {
    refuse_if(!counters_.contains(counter), "there is no such counter");
    ++counters_.at(counter)->rules;
  }
  auto owned = std::make_unique<rte_flow>(std::move(rule));
  rte_flow* made = owned.get();
  groups_[made->group][made->pattern.mask].emplace(made->pattern.value, made);
  rules_.emplace(made, std::move(owned));
  return made;
}

void Model::destroy(const rte_flow* rule) {
  const std::scoped_lock lock(mutex_);
  refuse_if(!rules_.contains(rule), "there is no such rule");
  if (const auto* counter = rule->treatment.counter) --counters_.at(counter)->rules;
  ByValue& alike = groups_[rule->group][rule->pattern.mask];
  const auto [first, last] = alike.equal_range(rule->pattern.value);
  alike.erase(std::find_if(first, last, [&](const auto& item) { return item.second == rule; }));
  rules_.erase(rule);
}

rte_flow_action_handle* Model::create_counter() {
  const std::scoped_lock lock(mutex_);
  refuse_if(settings_.firmware_fails(), "the firmware has no counter to give");
  auto owned = std::make_unique<rte_flow_action_handle>();
  rte_flow_action_handle* made = owned.get();
  counters_.emplace(made, std::move(owned));
  return made;
}

// flow_dv_action_destroy
void Model::destroy_counter(const rte_flow_action_handle* counter) {
  const std::scoped_lock lock(mutex_);
  refuse_if(!counters_.contains(counter), "there is no such counter");
  refuse_if(counter->rules > 0, "a rule still uses the counter");
  counters_.erase(counter);
}

rte_flow_action_handle::Count Model::query(rte_flow_action_handle& counter, bool resets) {
  const std::scoped_lock lock(mutex_);
  refuse_if(!counters_.contains(&counter), "there is no such counter");
  counter.fetch(settings_.clock());
  return resets ? std::exchange(counter.fetched, {}) : counter.fetched;
}

const rte_flow* Model::find(uint32_t group, const Fields& fields) const {
  const rte_flow* best = nullptr;
  const auto by_mask = groups_.find(group);
  if (by_mask == groups_.end()) return nullptr;
  for (const auto& [mask, alike] : by_mask->second)
    for (auto [one, last] = alike.equal_range(fields.masked(mask)); one != last; ++one)
      if (best == nullptr || one->second->priority < best->priority) best = one->second;
  return best;
}

std::optional<uint16_t> Model::carry(uint16_t port, std::span<uint8_t>& frame) {
  constexpr int max_jumps = 16;
  Fields fields = Fields::of(frame, port);
  const std::scoped_lock lock(mutex_);
  const rte_flow* rule = find(0, fields);
  for (int jumps = 0; rule != nullptr && jumps < max_jumps; ++jumps) {
    const Treatment& treatment = rule->treatment;
    if (treatment.counter != nullptr) {
      rte_flow_action_handle& counter = *counters_.at(treatment.counter);
      counter.fetch(settings_.clock());
      ++counter.unfetched.packets;
      counter.unfetched.bytes += frame.size();
    }
    treatment.apply(frame);
    if (!treatment.next_group) return treatment.out_port;
    if (treatment.decapsulates || !treatment.changes.empty()) fields = Fields::of(frame, port);
    rule = find(*treatment.next_group, fields);
  }
  return std::nullopt;
}

}  // namespace nimbus::lab::eswitch
