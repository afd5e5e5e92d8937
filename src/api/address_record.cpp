#include "api/address_record.h"

#include "api/fields.h"

namespace nimbus::api {
namespace {

Grant read_grant(const Field& field) {
  field.allow_only({"tenant", "tenantUid", "holder", "prefix", "ports", "from", "until"});
  Grant grant;
  grant.tenant.name = field["tenant"].text();
  grant.tenant.uid = field["tenantUid"].text_or_empty();
  grant.holder = field["holder"].text();
  grant.prefix = field["prefix"].as<Prefix>();
  grant.ports = field["ports"].maybe<config::PortRange>();
  grant.from = read_time(field["from"]);
  if (field["until"]) grant.until = read_time(field["until"]);
  return grant;
}

Json grant_json(const Grant& grant) {
  return sparse({{"tenant", grant.tenant.name},
                 {"tenantUid", grant.tenant.uid},
                 {"holder", grant.holder},
                 {"prefix", grant.prefix},
                 {"ports", grant.ports ? grant.ports->text() : ""},
                 {"from", micro_timestamp(grant.from)},
                 {"until", grant.until ? micro_timestamp(*grant.until) : ""}});
}

}  // namespace

AddressRecord AddressRecord::read(const Field& object) {
  const Field spec = object["spec"];
  AddressRecord record{.meta = Meta::read(object)};
  record.spec.zone = spec["zone"].text();
  record.spec.prefix = spec["prefix"].as<Prefix>();
  record.spec.grants = spec["grants"].each(read_grant);
  record.status.ready = Ready::read(object["status"]);
  return record;
}

Json AddressRecord::Spec::to_json() const {
  return {{"zone", zone}, {"prefix", prefix}, {"grants", json_list(grants, grant_json)}};
}

Prefix AddressRecord::prefix_for(const Prefix& granted) {
  return granted.is_v4() ? granted : Prefix(granted.first(), 48);
}

std::string AddressRecord::name_of(const std::string& zone, const Prefix& granted) {
  if (granted.is_v4()) return zone + "-" + granted.first().text();
  std::string address = prefix_for(granted).first().text();
  std::ranges::replace(address, ':', '-');
  return zone + "-" + address + "48";
}

}  // namespace nimbus::api
