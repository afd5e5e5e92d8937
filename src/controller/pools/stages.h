// The stages of planning one pool, in their order. Each has a file of its own.
#pragma once

#include "controller/pools/capacity.h"

namespace nimbus::controller {

// validation.cpp: whether it can have Machines, and prefill.
void validate(Pool& pool, size_t older_pools);

// profiles.cpp: what its Nodes are to boot.
void stage_profile(Pool& pool);
// A condition that a pool has only while it is False.
inline constexpr const char* profile_boots = "ProfileBoots";

// health.cpp: which faults are acted on, within its limit.
void act_on_faults(Pool& pool);
int cordon_limit(const Pool& pool);
// health.cpp: which faulty Nodes may leave to be tested. `room` is what its tenant has left.
void limit_tests(Pool& pool, int64_t& room);
// A condition that a pool has only while it is False.
inline constexpr const char* within_test_limit = "WithinTestLimit";

// profiles.cpp: which Nodes are rebooted into the staged profile, if its tenant has asked for that.
void roll_out(Pool& pool);

// prefill.cpp: which Nodes get a replacement before they go, and which of those may now go.
void start_prefills(Pool& pool);
void advance_prefills(Pool& pool);

// shrink.cpp: which Nodes or racks it gives up.
void shrink(Pool& pool);

// grow.cpp: which Machines it takes, and how many it must wait for.
void grow(Pool& pool, Capacity& capacity);

// progress.cpp: its counts, and how far it is from its target.
void report_progress(Pool& pool);

// The members of a pool of racks, by rack.
std::map<std::string, std::vector<Member*>> racks_of(Pool& pool);
// Whether it is being given up, so that none of its Nodes is replaced.
bool is_draining(const std::vector<Member*>& rack);

}  // namespace nimbus::controller
