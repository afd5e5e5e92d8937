// A public IPv4 address that stands, one to one, for an attachment's own.
#pragma once

#include "api/group.h"
#include "net/address.h"

namespace nimbus::api {

struct PublicIp {
  static constexpr Kind kind{version, "PublicIP", "publicips"};

  struct Spec {
    std::string attachment;
  };

  struct Status {
    Ready ready;
    std::optional<Ip4> address;
    std::string zone;

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static PublicIp read(const Field& object);
  Name attachment_id() const { return {meta.id.namespace_name, spec.attachment}; }
};

}  // namespace nimbus::api
