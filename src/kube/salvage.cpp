#include "kube/salvage.h"

#include "base/json.h"

namespace nimbus::kube {
namespace {

constexpr int max_bad_fields = 256;

bool erase_value(Json& parent, const void* value) {
  if (!parent.is_structured()) return false;
  for (auto member = parent.begin(); member != parent.end(); ++member) {
    if (&*member == value) {
      parent.erase(member);
      return true;
    }
    if (erase_value(*member, value)) return true;
  }
  return false;
}

}  // namespace

bool read_without_bad_fields(const Field& object, const std::function<void(const Field&)>& read,
                             ReadError& error) {
  Json rest = object.json();
  error.is_only_in_status = true;
  for (int erased = 0; erased <= max_bad_fields; ++erased) {
    try {
      read(Field(rest));
      return true;
    } catch (const Failure& problem) {
      if (!problem.is(ErrorKind::bad_field)) break;
      if (error.is_only_in_status && !problem.path.starts_with("status")) error = {problem.what()};
      if (!erase_value(rest, problem.value)) break;
    }
  }
  return false;
}

}  // namespace nimbus::kube
