// A question about one packet, which lasts until it is answered and a little longer.
#pragma once

#include "api/group.h"
#include "net/address.h"

namespace nimbus::api {

struct Trace {
  static constexpr Kind kind{version, "Trace", "traces"};

  struct Spec {
    std::string attachment;
    std::optional<Ip> from;
    Ip to;
    bool from_internet = false;
    std::string protocol = "ICMP";
    std::optional<uint16_t> source_port;
    std::optional<uint16_t> destination_port;

    // All but `attachment` are also the keys of the data plane's `trace` call.
    Json to_json() const;
  };

  struct Status {
    Ready ready;
    std::string verdict;
    std::vector<std::string> steps;  // Each a JSON object.

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static Trace read(const Field& object);
  bool is_finished() const { return !status.ready.reason.empty(); }
};

}  // namespace nimbus::api
