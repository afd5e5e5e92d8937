// Reads files that people write: YAML or JSON, with refusals that give the line.
#pragma once

#include <functional>
#include <string>

#include "base/field.h"

namespace nimbus {

// Calls `read` on the document. A failure reads "<name>:<line>: <path>: <cause>".
void read_yaml(const std::string& name, const std::string& text,
               const std::function<void(const Field&)>& read);

}  // namespace nimbus
