#include "api/public_ip.h"

#include "base/json.h"

namespace nimbus::api {

PublicIp PublicIp::read(const Field& object) {
  const Field status = object["status"];
  PublicIp ip{.meta = Meta::read(object)};
  ip.spec.attachment = object["spec"]["attachment"].text_or_empty();
  ip.status.ready = Ready::read(status);
  ip.status.address = status["address"].maybe<Ip4>();
  ip.status.zone = status["zone"].text_or_empty();
  return ip;
}

Json PublicIp::Status::to_json() const {
  return address ? Json{{"address", address}, {"zone", zone}} : Json::object();
}

}  // namespace nimbus::api
