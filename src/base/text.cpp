#include "base/text.h"

#include "base/json.h"

namespace nimbus {

std::string excerpt(std::string_view text, size_t max_bytes) {
  return Json::parse(serialise(one_line(trim(text).substr(0, max_bytes)))).get<std::string>();
}

}  // namespace nimbus
