#include "api/vpc.h"

#include "api/codecs.h"

namespace nimbus::api {

bool VpcPrefix::is_routed() const { return type != Type::service; }

std::vector<HostPrefix> Vpc::host_prefixes() const {
  const std::optional<Prefix> only =
      spec.host_prefix ? spec.host_prefix : status.default_host_prefix;
  if (spec.host_prefixes.empty() && only) return {{.name = "default", .prefixes = {*only}}};
  return spec.host_prefixes;
}

std::vector<Prefix> Vpc::address_space() const {
  std::vector<Prefix> space;
  for (const HostPrefix& host : host_prefixes())
    space.insert(space.end(), host.prefixes.begin(), host.prefixes.end());
  for (const VpcPrefix& prefix : spec.vpc_prefixes)
    if (prefix.is_routed()) space.push_back(prefix.value);
  return space;
}

std::vector<Prefix> Vpc::host_announced() const {
  std::vector<Prefix> open;
  for (const VpcPrefix& prefix : spec.vpc_prefixes) {
    // The schema cannot refuse this overlap, as the Zone chooses that prefix.
    const auto& hosts = status.default_host_prefix;
    if (prefix.is_routed() && !prefix.disable_host_bgp_peering &&
        !(hosts && hosts->overlaps(prefix.value)))
      open.push_back(prefix.value);
  }
  return open;
}

std::string Vpc::domain() const {
  return fmt::format("{}.{}.internal", meta.id.name, meta.id.namespace_name);
}

const VpcPrefix* Vpc::prefix(const std::string& name) const {
  const auto found = std::ranges::find(spec.vpc_prefixes, name, &VpcPrefix::name);
  return found == spec.vpc_prefixes.end() ? nullptr : &*found;
}

Name VpcAttachment::vpc_id() const { return {meta.id.namespace_name, spec.vpc}; }

void read_pool_labels(const Field& annotation, kube::Labels& labels) try {
  labels = Field::parse_json(annotation.text()).texts();
} catch (const Failure&) {
  labels.clear();
}

}  // namespace nimbus::api
