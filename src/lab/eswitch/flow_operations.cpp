// rte_flow's functions, served by the model. They take the place of DPDK's own, since Debian ships
// none of the headers that a driver is built with.
#include "lab/eswitch/model.h"

using nimbus::lab::eswitch::Model;
using nimbus::lab::eswitch::Refusal;
using nimbus::lab::eswitch::refuse_if;

namespace {

rte_flow discarded_rule;
rte_flow_action_handle discarded_counter;

template <class Action>
int attempt(rte_flow_error* error, Action action) try {
  if (!Model::in_use->discards_rules()) action(*Model::in_use);
  return 0;
} catch (const Refusal& refusal) {
  if (error != nullptr) *error = {RTE_FLOW_ERROR_TYPE_UNSPECIFIED, nullptr, refusal.reason};
  return -ENOTSUP;
}

}  // namespace

int rte_flow_pick_transfer_proxy(uint16_t port_id, uint16_t* proxy_port_id,
                                 rte_flow_error* /*error*/) {
  *proxy_port_id = Model::in_use->switch_of(port_id);
  return 0;
}

int rte_flow_validate(uint16_t port_id, const rte_flow_attr* attr, const rte_flow_item* pattern,
                      const rte_flow_action* actions, rte_flow_error* error) {
  return attempt(error, [&](Model& model) { model.read(port_id, *attr, pattern, actions); });
}

rte_flow* rte_flow_create(uint16_t port_id, const rte_flow_attr* attr, const rte_flow_item* pattern,
                          const rte_flow_action* actions, rte_flow_error* error) {
  rte_flow* made = &discarded_rule;
  const auto create = [&](Model& model) {
    made = model.create(model.read(port_id, *attr, pattern, actions));
  };
  return attempt(error, create) == 0 ? made : nullptr;
}

int rte_flow_destroy(uint16_t /*port_id*/, rte_flow* flow, rte_flow_error* error) {
  return attempt(error, [&](Model& model) { model.destroy(flow); });
}

rte_flow_action_handle* rte_flow_action_handle_create(uint16_t /*port_id*/,
                                                      const rte_flow_indir_action_conf* conf,
                                                      const rte_flow_action* action,
                                                      rte_flow_error* error) {
  rte_flow_action_handle* made = &discarded_counter;
  const auto create = [&](Model& model) {
    refuse_if(conf->transfer == 0 || action->type != RTE_FLOW_ACTION_TYPE_COUNT,
              "only the switch's counters are modelled");
    made = model.create_counter();
  };
  return attempt(error, create) == 0 ? made : nullptr;
}

int rte_flow_action_handle_destroy(uint16_t /*port_id*/, rte_flow_action_handle* handle,
                                   rte_flow_error* error) {
  return attempt(error, [&](Model& model) { model.destroy_counter(handle); });
}

int rte_flow_action_handle_query(uint16_t /*port_id*/, const rte_flow_action_handle* handle,
                                 void* data, rte_flow_error* error) {
  auto& answer = *static_cast<rte_flow_query_count*>(data);
  return attempt(error, [&](Model& model) {
    const auto count = model.query(*const_cast<rte_flow_action_handle*>(handle), answer.reset != 0);
    answer.hits_set = answer.bytes_set = 1;
    answer.hits = count.packets;
    answer.bytes = count.bytes;
  });
}
