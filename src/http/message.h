// What HTTP's client and server have in common.
#pragma once

#include <map>
#include <string>

namespace nimbus::http {

// Those that have been received have their names in lower case.
using Headers = std::map<std::string, std::string>;

struct Response {
  long status = 0;
  std::string body;
  Headers headers;

  bool succeeded() const { return status >= 200 && status < 300; }
};

}  // namespace nimbus::http
