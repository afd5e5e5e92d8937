// The settings without which root on a host could leave its partitions. UFM runs a version of
// OpenSM, so both have the same names for them.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace nimbus::infiniband {

using Options = std::map<std::string, std::string>;

// Of m_key, sa_key and sm_key, what is still to be set in opensm.conf. No value is quoted.
std::vector<std::string> hazards_of_keys(const Options& options);

// As OpenSM reads one: in decimal, or hexadecimal after "0x". Zero if it is absent or no number.
uint64_t number_in(const Options& options, const std::string& name);

}  // namespace nimbus::infiniband
