#include "controller/pools/usage.h"

namespace nimbus::controller {
namespace {

using Record = api::UsageRecord::Spec;
using Counts = std::map<std::tuple<std::string, std::string, std::string>, int>;

Counts counts_in(const Record& record) {
  Counts counts;
  for (const api::UsageSeries& one : record.series)
    if (one.machines > 0) counts[{one.zone, one.instance_type, one.billing_class}] = one.machines;
  return counts;
}

void set_counts(Record& record, Counts counts) {
  for (api::UsageSeries& one : record.series) {
    const auto found = counts.extract({one.zone, one.instance_type, one.billing_class});
    one.machines = found ? found.mapped() : 0;
  }
  for (const auto& [kind, machines] : counts)
    record.series.push_back({std::get<0>(kind), std::get<1>(kind), std::get<2>(kind), machines});
}

WallTime month_of(WallTime time) {
  const std::chrono::year_month_day day(std::chrono::floor<std::chrono::days>(time));
  return std::chrono::sys_days(day.year() / day.month() / 1);
}

// Nothing if `latest` says all that there is to say.
std::optional<Record> next_record(const api::TenantId& tenant, const Record* latest,
                                  const Counts& in_use, WallTime now) {
  const Counts before = latest != nullptr ? counts_in(*latest) : Counts();
  const bool is_over = latest == nullptr || now >= latest->end();
  if (before == in_use && (!is_over || before.empty())) return std::nullopt;
  // What was in use as a month ended goes on into the next, whatever has happened since.
  if (is_over && !before.empty()) {
    Record carried{tenant, latest->end(), latest->end()};
    set_counts(carried, before);
    return carried;
  }
  Record record = is_over ? Record{tenant, month_of(now), month_of(now)} : *latest;
  record.count_until(now);
  set_counts(record, in_use);
  return record;
}

}  // namespace

std::map<UsageKind, int> machines_in_use(const World& world) {
  std::map<UsageKind, int> reserved;
  for (const api::Cluster& cluster : world.clusters)
    if (const api::Zone* zone = world.zone_of(cluster))
      for (const api::Allowance& one : cluster.spec.reservation)
        reserved[{cluster.meta.id.namespace_name, zone->meta.id.name, one.instance_type,
                  "reserved"}] += one.nodes;

  std::map<UsageKind, int> in_use;
  for (const api::Machine& machine : world.machines) {
    if (!api::is_serving(machine.status.state) || machine.status.disruption.is_replaced()) continue;
    UsageKind kind{machine.is_managed() ? machine.status.holder.tenant : machine.spec.tenant,
                   api::zone_object_name(machine.spec.zone), machine.spec.instance_type,
                   "reserved"};
    if (machine.pool_claim() != nullptr && machine.pool_claim()->is_spot)
      kind.billing_class = "spot";
    else if (reserved[kind]-- <= 0)
      kind.billing_class = "on-demand";
    ++in_use[kind];
  }
  return in_use;
}

std::map<std::string, api::UsageRecord::Spec> plan_usage(const World& world,
                                                         const Objects<api::UsageRecord>& stored,
                                                         WallTime now) {
  std::map<api::TenantId, Counts> in_use;
  for (const auto& [kind, machines] : machines_in_use(world))
    if (const api::TenantId tenant = world.tenant(kind.tenant); !tenant.uid.empty())
      in_use[tenant][{kind.zone, kind.instance_type, kind.billing_class}] = machines;
  std::vector<const api::UsageRecord*> records;
  stored.find_in(api::system_namespace, records);
  std::map<api::TenantId, const api::UsageRecord*> latest;  // A tenant's are in order of month.
  for (const api::UsageRecord* record : records) {
    latest[record->spec.tenant] = record;
    in_use.try_emplace(record->spec.tenant);
  }
  std::map<std::string, Record> changed;
  for (const auto& [tenant, counts] : in_use) {
    const api::UsageRecord* last = latest[tenant];
    if (is_unreadable(last)) continue;
    if (const auto record =
            next_record(tenant, last != nullptr ? &last->spec : nullptr, counts, now))
      changed[fmt::format("{}.{}.{}", tenant.name, tenant.uid,
                          timestamp(record->month).substr(0, 7))] = *record;
  }
  return changed;
}

}  // namespace nimbus::controller
