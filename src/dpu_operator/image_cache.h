// The files of the images that a DPU has fetched, by their digests.
#pragma once

#include <stop_token>

#include "api/cluster.h"

namespace nimbus::dpu_operator {

// Returns the files' paths, by the names that they are served under. Other images are removed once
// this one is whole, or before if it needs their room, so a bad one does not cost a good one.
// It fails as http::download() does. Tenants are shown those errors, so they name no URL.
std::map<std::string, std::string> fetch_image(const api::Bootable& image, const std::string& cache,
                                               const std::stop_token& stop);

}  // namespace nimbus::dpu_operator
