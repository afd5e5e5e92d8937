#include "api/duty.h"

#include "api/fields.h"

namespace nimbus::api {
namespace {

constexpr std::array<std::string_view, 3> removal_names{"", "WhenIdle", "Now"};

Name read_cluster(const Field& field) {
  return {field["tenant"].text_or_empty(), field["cluster"].text_or_empty()};
}

}  // namespace

PoolClaim PoolClaim::read(const Field& field) {
  return {read_cluster(field),
          field["name"].text(),
          field["uid"].text(),
          field["generation"].value_or<int64_t>(0),
          field["spot"].value_or(false),
          read_time(field["since"]),
          field["replaces"].text_or_empty()};
}

Json PoolClaim::to_json() const {
  Json json{{"tenant", cluster.namespace_name},
            {"cluster", cluster.name},
            {"name", pool},
            {"uid", pool_uid},
            {"generation", pool_generation},
            {"spot", is_spot},
            {"since", time_json(since)}};
  if (!replaces.empty()) json["replaces"] = replaces;
  return json;
}

State Duty::at_once() const {
  if (urgent == State::triage || prefill == Prefill::timed_out) return State::triage;
  if (removal == Removal::now) return pending == State::triage ? pending : State::release;
  // One reboot serves for all that have been asked for.
  return is_rebooting(urgent) && is_reconfiguring(pending) ? more_disruptive(urgent, pending)
                                                           : urgent;
}

State Duty::once_idle() const {
  if (removal != Removal::none) return pending == State::triage ? pending : State::release;
  if (pending == State::power_cycle) return State::unknown;  // That is a remedy's to begin.
  return prefill == Prefill::none || is_replaced() ? pending : State::unknown;
}

Duty Duty::read(const Field& field) {
  return {field["marks"].list<std::string>(),
          field["faults"].list<std::string>(),
          field["held"].list<std::string>(),
          read_state(field["pending"]),
          read_state(field["urgent"]),
          read_named<Removal>(field["removal"], removal_names),
          read_named<Prefill>(field["prefill"], prefill_names),
          read_time(field["prefillSince"]),
          field["sparesFaulty"].value_or(false),
          field["profile"].text_or_empty(),
          field["flaps"].each(read_time),
          field["reboots"].each(read_time)};
}

Json Duty::to_json() const {
  return sparse({{"marks", marks},
                 {"faults", faults},
                 {"held", held},
                 {"pending", name(pending)},
                 {"urgent", name(urgent)},
                 {"removal", removal_names.at(size_t(removal))},
                 {"prefill", prefill_names.at(size_t(prefill))},
                 {"prefillSince", time_json(prefill_since)},
                 {"sparesFaulty", if_true(spares_faulty)},
                 {"profile", profile},
                 {"flaps", json_list(flaps, time_json)},
                 {"reboots", json_list(reboots, time_json)}});
}

Loss Loss::read(const Field& field) {
  return {read_cluster(field),
          field["poolUid"].text_or_empty(),
          field["faulty"].value_or(false),
          field["profile"].text_or_empty(),
          read_time(field["since"]),
          field["bootFailures"].value_or(field["profile"] ? 1 : 0)};
}

Json Loss::to_json() const {
  return sparse({{"tenant", cluster.namespace_name},
                 {"cluster", cluster.name},
                 {"poolUid", pool_uid},
                 {"faulty", if_true(was_faulty)},
                 {"profile", profile},
                 {"since", time_json(since)},
                 {"bootFailures", boot_failures > 0 ? Json(boot_failures) : Json()}});
}

FormerPool FormerPool::read(const Field& field) {
  return {field["name"].text_or_empty(), read_time(field["left"]),
          field["replacedBy"].text_or_empty()};
}

Json FormerPool::to_json() const {
  return sparse({{"name", path}, {"left", time_json(left)}, {"replacedBy", replaced_by}});
}

Return Return::read(const Field& field) {
  return {field["tenant"].text_or_empty(), field["spot"].value_or(false),
          field["suspicion"].text_or_empty()};
}

Json Return::to_json() const {
  return sparse({{"tenant", tenant}, {"spot", if_true(is_spot)}, {"suspicion", suspicion}});
}

}  // namespace nimbus::api
