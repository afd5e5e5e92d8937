// A profile is a NodeImage, and a platform release is a newer one that matches a pool's selector.
#pragma once

#include "controller/pools/pool.h"

namespace nimbus::controller {

// The error names the field that nothing matches.
Result<const api::NodeImage*> image_for(const api::NodePool::ProfileSelector& profile_selector,
                                        const Site& site);

}  // namespace nimbus::controller
