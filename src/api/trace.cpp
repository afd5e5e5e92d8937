#include "api/trace.h"

#include "base/json.h"

namespace nimbus::api {

Trace Trace::read(const Field& object) {
  const Field spec = object["spec"];
  const Field status = object["status"];
  Trace trace{.meta = Meta::read(object)};
  trace.spec.attachment = spec["attachment"].text();
  trace.spec.from = spec["from"].maybe<Ip>();
  trace.spec.to = spec["to"].as<Ip>();
  trace.spec.from_internet = spec["fromInternet"].value_or(false);
  trace.spec.protocol = spec["protocol"].value_or(trace.spec.protocol);
  trace.spec.source_port = spec["sourcePort"].maybe<uint16_t>();
  trace.spec.destination_port = spec["destinationPort"].maybe<uint16_t>();
  trace.status.ready = Ready::read(status);
  trace.status.verdict = status["verdict"].text_or_empty();
  trace.status.steps =
      status["steps"].each([](const Field& step) { return serialise(step.json()); });
  return trace;
}

Json Trace::Spec::to_json() const {
  return without_nulls({{"attachment", attachment},
                        {"from", from},
                        {"to", to},
                        {"fromInternet", from_internet},
                        {"protocol", protocol},
                        {"sourcePort", source_port},
                        {"destinationPort", destination_port}});
}

Json Trace::Status::to_json() const {
  Json json{{"steps", json_list(steps, [](const std::string& step) { return Json::parse(step); })}};
  if (!verdict.empty()) json["verdict"] = verdict;
  return json;
}

}  // namespace nimbus::api
