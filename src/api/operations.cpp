#include "api/operations.h"

#include "base/json.h"

namespace nimbus::api {

bool Trace::is_finished() const { return !status.ready.reason.empty(); }

ProblemList ProblemList::read(const Field& object) {
  return {Field::parse_json(object["data"]["problems"].text()).each(Problem::read)};
}

Json ProblemList::to_json() const {
  const std::span kept = std::span(items).first(std::min(items.size(), max_items));
  return {{"data", {{"problems", serialise(json_list(kept, std::mem_fn(&Problem::to_json)))}}}};
}

}  // namespace nimbus::api
