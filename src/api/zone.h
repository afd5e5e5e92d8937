// An availability zone, as the platform team declares it.
#pragma once

#include "api/profile.h"
#include "schema/zone.h"

namespace nimbus::api {

// People write "LAB-01A"; an object's name must be lower case.
std::string zone_object_name(const std::string& zone);

}  // namespace nimbus::api
