#include "redfish/vendor.h"

namespace nimbus::redfish {

const Vendor& Vendor::of(const Field& service_root) {
  static const Vendor standard{};
  for (const Vendor* vendor : {&dell, &hpe, &lenovo, &nvidia, &supermicro})
    if (service_root["Vendor"].text_or_empty() == vendor->name || service_root["Oem"][vendor->name])
      return *vendor;
  return standard;
}

}  // namespace nimbus::redfish
