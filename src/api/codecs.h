// What the generated readers and writers call. The names are those that schema/ gives as a `codec`,
// `parentCodec`, `afterRead` or `onError`.
#pragma once

#include "api/connections.h"
#include "api/dpu.h"
#include "api/firewall.h"
#include "api/machine.h"
#include "api/node_pool.h"
#include "api/public_ip.h"
#include "api/vpc.h"
#include "api/zone.h"
#include "config/codecs.h"

namespace nimbus::api {

using config::read_vni;
using config::write_vni;

// As Go writes one: "24h", "1h30m", "1.5s".
std::optional<Duration> parse_duration(std::string_view text);

// Values whose C++ type is not their JSON type.
void read_time(const Field& field, WallTime& time);
Json write_time(WallTime time);
void read_seconds(const Field& field, Duration& duration);
Json write_seconds(Duration duration);
void read_go_duration(const Field& field, std::optional<Duration>& duration);
void read_state(const Field& field, State& state);
Json write_state(State state);
void read_action(const Field& field, Action& action);
Json write_action(Action action);
void read_json_text(const Field& field, std::string& text);
Json write_json_text(const std::string& text);
void read_members(const Field& field, std::vector<config::Member>& members);
Json write_members(const std::vector<config::Member>& members);
void read_labels(const Field& field, kube::Labels& labels);
Json write_labels(const kube::Labels& labels);
void read_selector(const Field& field, kube::Selector& selector);
void read_resources(const Field& field, kube::Resources& resources);

// Annotations, which others can edit. An error in one must not make the object unreadable.
void read_pool_labels(const Field& annotation, kube::Labels& labels);
void read_probes(const Field& annotation, Dpu::Probes& probes);
void shorten_annotations(const Field& object, Dpu& dpu);
void shorten_annotations(const Field& object, NodePool& pool);

// Conditions.
template <class Status>
void read_ready_condition(const Field& field, Status& status) {
  status.ready = Ready::read(field);
}
template <class Status>
Json write_ready_condition(const Status& status) {
  return status.ready.conditions();
}
void read_machine_conditions(const Field& field, MachineStatus& status);
Json write_machine_conditions(const MachineStatus& status);
void read_pool_conditions(const Field& field, NodePool::Status& status);
Json write_pool_conditions(const NodePool::Status& status);
void read_check_summaries(const Field& field, Checks& checks);
Json write_check_summaries(const Checks& checks);

// Checks across fields, and members that are worked out from them.
void check_digest(const Field& field, const http::Artifact& artifact);
void name_rules(const Field& object, FirewallPolicy& policy);
void name_rules(const Field& object, RuleSet& set);
void add_resolvers(const Field& field, Zone::Spec& spec);
void complete_cluster(const Field& object, Cluster& cluster);
void complete_loss(const Field& field, MachineStatus& status);
void complete_pool(const Field& field, NodePool::Spec& spec);

// What is left of a field that cannot be read.
void keep_selector(const Failure& error, FirewallPolicy::Spec& spec);
void keep_only_the_error(const Failure& error, NodePool::Spec& spec);
template <class T>
void leave_unknown(const Failure& /*error*/, T& value) {
  value = {};
}

}  // namespace nimbus::api
