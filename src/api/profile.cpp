#include "api/profile.h"

#include "base/json.h"

namespace nimbus::api {
namespace {

constexpr std::array<std::string_view, 2> targets{"Host", "DPU"};
constexpr std::array<std::string_view, 2> activations{"PowerCycle", "BMCRestart"};

}  // namespace

Component Component::read(const Field& field) {
  Component component{.target = field["target"].one_of<Target>(targets)};
  component.id = field["id"].text();
  component.version = field["version"].text();
  component.image = http::Artifact::read(field["image"]);
  component.activation = field["activation"].one_of<Activation>(activations);
  return component;
}

Json Component::to_json() const {
  return {{"target", targets.at(size_t(target))},
          {"id", id},
          {"version", version},
          {"image", image.to_json()},
          {"activation", activations.at(size_t(activation))}};
}

NetworkSettings NetworkSettings::read(const Field& field) {
  return {field["mtu"].as<unsigned>(), field["leaseSeconds"].as<uint32_t>(),
          config::Tuning::read(field["dataplane"])};
}

Json NetworkSettings::to_json() const {
  return {{"mtu", mtu}, {"leaseSeconds", lease_seconds}, {"dataplane", dataplane.to_json()}};
}

Profile Profile::read(const Field& field) {
  Profile profile;
  if (field["firmware"]) profile.firmware = field["firmware"].each(Component::read);
  if (field["network"]) profile.network = NetworkSettings::read(field["network"]);
  return profile;
}

Json Profile::to_json() const {
  Json json;
  if (firmware) json["firmware"] = json_list(*firmware, std::mem_fn(&Component::to_json));
  if (network) json["network"] = network->to_json();
  return json;
}

RolloutPolicy RolloutPolicy::read(const Field& field) {
  return {field["maxUnavailable"].value_or(1), field["paused"].value_or(false),
          field["attempt"].value_or(0)};
}

RolloutStatus RolloutStatus::read(const Field& status) {
  const Field field = status["rollout"];
  RolloutStatus rollout{.ready = Ready::read(status)};
  rollout.machines = field["machines"].value_or(0);
  rollout.updated = field["updated"].value_or(0);
  rollout.updating = field["updating"].value_or(0);
  rollout.proven = Profile::read(field["proven"]);
  rollout.previous = Profile::read(field["previous"]);
  return rollout;
}

Json RolloutStatus::to_json() const {
  return {{"rollout",
           {{"machines", machines},
            {"updated", updated},
            {"updating", updating},
            {"proven", proven.to_json()},
            {"previous", previous.to_json()}}}};
}

FirmwareBaseline FirmwareBaseline::read(const Field& object) {
  const Field spec = object["spec"];
  FirmwareBaseline baseline{.meta = Meta::read(object)};
  baseline.spec.machines = kube::Selector::read(spec["machineSelector"]);
  baseline.spec.components = spec["components"].each(Component::read);
  baseline.spec.policy = RolloutPolicy::read(spec);
  baseline.status = RolloutStatus::read(object["status"]);
  return baseline;
}

}  // namespace nimbus::api
