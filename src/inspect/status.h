// What there is in a cloud, as far as the viewer may see, with whatever is wrong first.
#pragma once

#include "base/json.h"
#include "inspect/scope.h"

namespace nimbus::inspect {

struct Section {
  std::string key;
  std::string title;
  std::vector<std::string> columns;  // The keys of its items that a table shows.
  Json items = Json::array();
};

// The first section has all that is not Ready. Those items that are only on their way there have
// `inProgress` set.
std::vector<Section> status(const kube::Client& client, const Scope& scope);
Json to_json(const std::vector<Section>& sections);

}  // namespace nimbus::inspect
