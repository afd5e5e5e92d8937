#include "api/profile.h"

namespace nimbus::api {

Profile Profile::with(const Profile& other) const {
  return {other.firmware ? other.firmware : firmware, other.network ? other.network : network};
}

}  // namespace nimbus::api
