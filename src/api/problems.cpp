#include "api/problems.h"

#include "base/json.h"

namespace nimbus::api {

ProblemList ProblemList::read(const Field& object) {
  ProblemList list;
  const Field stored = Field::parse_json(object["data"]["problems"].text());
  for (const Field& item : stored.items()) {
    auto texts = item.texts();
    list.items.push_back({texts["kind"], texts["name"], texts["reason"], texts["message"]});
  }
  return list;
}

Json ProblemList::to_json() const {
  Json list = Json::array();
  for (const Problem& one : std::span(items).first(std::min(items.size(), max_items)))
    list.push_back(
        {{"kind", one.kind}, {"name", one.name}, {"reason", one.reason}, {"message", one.message}});
  return {{"data", {{"problems", serialise(list)}}}};
}

}  // namespace nimbus::api
