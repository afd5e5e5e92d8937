#include "api/fabric.h"

#include "api/subnet.h"
#include "base/text.h"

namespace nimbus::api {

Result<Guid> Guid::parse(std::string_view text) {
  std::string digits(text.substr(text.starts_with("0x") ? 2 : 0));
  std::erase(digits, ':');
  const auto number = parse_number<uint64_t>(digits, 16);
  if (!number || digits.size() != 16) return error("not a GUID; write 16 hexadecimal digits");
  return Guid{*number};
}

Result<PKey> PKey::parse(std::string_view text) {
  const auto number =
      text.starts_with("0x") ? parse_number<uint16_t>(text.substr(2), 16) : std::nullopt;
  if (!number) return error("not a partition key; write one such as 0x1000");
  return PKey{*number};
}

bool Fabric::is_managed() const { return spec.manager.has_value(); }

const Fabric::Partition* Fabric::partition_of(const std::string& vpc_uid) const {
  const auto found = std::ranges::find(status.partitions, vpc_uid, &Partition::vpc_uid);
  return found == status.partitions.end() ? nullptr : &*found;
}

std::string FabricPort::where() const {
  return fmt::format("port {} of switch {}", place.number, switch_name);
}

std::string SubnetPartition::name_for(const std::string& vpc_uid) { return prefix + vpc_uid; }

}  // namespace nimbus::api
