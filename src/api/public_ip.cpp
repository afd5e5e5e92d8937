#include "api/public_ip.h"

namespace nimbus::api {

Name PublicIp::attachment_id() const { return {meta.id.namespace_name, spec.attachment}; }

bool Grant::overlaps(const Grant& other) const {
  return prefix.overlaps(other.prefix) &&
         (!ports || !other.ports ||
          (ports->first <= other.ports->last && other.ports->first <= ports->last));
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
