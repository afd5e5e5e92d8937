// The files of the images that a DPU has fetched, by their digests.
#pragma once

#include <stop_token>

#include "api/cluster.h"

namespace nimbus::dpu_operator {

// The image itself is at fault. The text names no URL, as tenants are shown it.
struct ImageRefused : Failure {
  using Failure::Failure;
};

// Returns the files' paths, by the names that they are served under. Other images are removed once
// this one is whole, or before if it needs their room, so a bad one does not cost a good one.
std::map<std::string, std::string> fetch_image(const api::Bootable& image, const std::string& cache,
                                               const std::stop_token& stop);

}  // namespace nimbus::dpu_operator
