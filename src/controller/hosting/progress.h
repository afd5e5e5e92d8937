// How far a hosted control plane has come.
#pragma once

#include "controller/hosting/control_plane.h"

namespace nimbus::controller {

// `is_as_planned` says that each of its objects is stored as it is now wanted.
api::ControlPlaneStatus control_plane_status(const ControlPlane& plane, bool is_as_planned);

}  // namespace nimbus::controller
