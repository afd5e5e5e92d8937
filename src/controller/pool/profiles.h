// A profile is a NodeImage, and a platform release is a newer one that matches a pool's wish.
#pragma once

#include "controller/pool/pool.h"

namespace nimbus::controller {

// The error names the field that nothing matches.
Result<const api::NodeImage*> image_for(const api::NodePool::Wish& wish, const Site& site);

}  // namespace nimbus::controller
