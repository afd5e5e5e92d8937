#include "config/control.h"

#include "base/json.h"
#include "base/unix_socket.h"

namespace nimbus::config {

void DataplaneClient::apply(const Network& network) const {
  call({{"call", "apply"}, {"network", write_network(network)}});
}

Field DataplaneClient::status() const { return call({{"call", "status"}}); }

Field DataplaneClient::call(const Json& request) const {
  return call_with_text(serialise(request));
}

Field DataplaneClient::call_with_text(const std::string& request) const {
  Field reply = Field::parse_json(call_unix(socket_, request, 10s));
  if (reply["error"]) throw Failure(reply["error"].text(), ErrorKind::refused);
  return reply;
}

}  // namespace nimbus::config
