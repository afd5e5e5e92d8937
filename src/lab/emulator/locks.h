// The settings by which each vendor's BMC shuts out its host. The lab's hosts have no way into
// their BMCs anyway. What is emulated is where the settings are, and what a lockdown mode refuses.
#pragma once

#include "lab/emulator/resources.h"

namespace nimbus::lab {

// Its system and manager must be among `resources`.
void show_locks(const Hardware& host, Resources& resources);

// Returns false if the body has none that is at `path`.
bool change_lock(Hardware& host, const std::string& path, const Field& body);

// Whether it refuses every change but that of its power, and of the mode itself.
bool is_in_lockdown_mode(const Hardware& host);
bool ends_lockdown_mode(const Hardware& host, const std::string& path, const Field& body);

}  // namespace nimbus::lab
