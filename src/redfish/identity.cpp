// The part of Bmc that discovery reads.
#include "base/json.h"
#include "net/hex.h"
#include "redfish/bmc.h"

namespace nimbus::redfish {
namespace {

// BMCs pad them with spaces.
std::string serial_of(const Field& part) {
  return excerpt(part["SerialNumber"].text_or_empty(), 80);
}

// A BlueField's BaseMAC is that of its host's first port, and the other ports' follow it.
Macs host_macs_of(const Field& nvidia, const std::vector<Field>& interfaces) {
  const auto base = hex_array<sizeof(Mac)>(nvidia["BaseMAC"].text_or_empty());
  if (!base) return {};
  Macs macs;
  for (Mac next{*base}; const Field& interface : interfaces) {
    if (!interface["Id"].text().starts_with("eth")) continue;  // Such as its own oob0.
    macs.push_back(next);
    for (size_t byte = next.bytes.size(); byte > 0 && ++next.bytes[--byte] == 0;) {
    }
  }
  return macs;
}

// NVIDIA's hosts show their NICs only in boot entries, as in .../MAC(F0B2B90BFC9F,0x1)/IPv4(...).
Macs macs_in(const std::vector<Field>& interfaces, const std::vector<Field>& boot_options) {
  std::set<Mac> macs;
  for (const Field& interface : interfaces)
    if (const auto mac = Mac::parse(interface["MACAddress"].text_or_empty())) macs.insert(*mac);
  for (const Field& option : boot_options)
    for (const std::string& node : split(option["UefiDevicePath"].text_or_empty(), '/'))
      if (node.starts_with("MAC("))
        if (const auto bytes = hex_array<sizeof(Mac)>(node.substr(4, 2 * sizeof(Mac))))
          macs.insert({*bytes});
  return {macs.begin(), macs.end()};
}

}  // namespace

Identity Bmc::identity() {
  const Session::Reading reading(session_);
  const Field found = system();
  const Field nvidia = session_.follow(found["Oem"]["Nvidia"]);
  Identity identity{bool(nvidia["Mode"]), excerpt(found["Model"].text_or_empty(), 80),
                    serial_of(found)};
  // NVIDIA's hosts have these only on a chassis.
  for (const Field& link : found["Links"]["Chassis"].items()) {
    if (!identity.serial.empty()) break;
    const Field chassis = session_.follow(link);
    identity.model = excerpt(chassis["Model"].text_or_empty(), 80);
    identity.serial = serial_of(chassis);
  }
  const std::vector<Field> interfaces = session_.members(found["EthernetInterfaces"]);
  if (identity.is_dpu) {
    identity.macs = host_macs_of(nvidia, interfaces);
    return identity;
  }
  identity.macs = macs_in(interfaces, session_.members(found["Boot"]["BootOptions"]));
  std::ranges::copy(vendor().more_macs(session_, found), std::back_inserter(identity.macs));
  for (const Field& chassis : session_.members(root()["Chassis"]))
    for (const Field& card : session_.members(chassis["NetworkAdapters"]))
      if (!serial_of(card).empty()) identity.card_serials.insert(serial_of(card));
  return identity;
}

}  // namespace nimbus::redfish
