#include "controller/runtime/components.h"

#include "base/json.h"
#include "base/yaml.h"

namespace nimbus::controller {
namespace {

constexpr const char* managed_label = "nimbus.dev/managed";

constexpr size_t max_installed_bytes = 4 << 20;
constexpr const char* components_yaml =
#include "components.yaml.inc"
    ;
constexpr const char* node_pools_json =
#include "api/nodepools.json.inc"
    ;

}  // namespace

Components::Components(const kube::Client& client, const std::function<void()>& on_change,
                       bool has_pools)
    : client_(client),
      definitions_(client, on_change, {.labels = managed_label, .max_bytes = max_installed_bytes}),
      roles_(client, on_change, {.labels = managed_label, .max_bytes = max_installed_bytes}),
      bindings_(client, on_change, {.labels = managed_label, .max_bytes = max_installed_bytes}) {
  read_yaml("components.yaml", components_yaml, [&](const Field& all) {
    std::vector<Field> wanted = all["forNodes"].items();
    if (has_pools) {
      std::ranges::copy(all["forPools"].items(), std::back_inserter(wanted));
      wanted.push_back(Field::parse_json(node_pools_json));
    }
    for (const Field& object : wanted)
      for (const kube::Kind* kind : {&definition, &role, &binding})
        if (kind->name == object["kind"].text())
          components_.push_back({kind, {.name = object["metadata"]["name"].text()}, object});
  });
}

bool Components::is_intact(const Component& component) const {
  const uint64_t seen = component.kind == &definition ? definitions_.version_of(component.id)
                        : component.kind == &role     ? roles_.version_of(component.id)
                                                      : bindings_.version_of(component.id);
  return seen != 0 && seen == component.version;
}

bool Components::need_repair() const {
  return client_.scheduler().now() >= not_before_ && definitions_.synced() && roles_.synced() &&
         bindings_.synced() &&
         !std::ranges::all_of(components_, [&](const Component& one) { return is_intact(one); });
}

void Components::install(Component& component) {
  Json wanted = component.wanted.json();
  wanted["metadata"]["labels"][managed_label] = "true";
  try {
    component.version =
        kube::resource_version(client_.apply(*component.kind, component.id, wanted));
  } catch (const Failure& refusal) {
    // A binding's role cannot be changed back, so one that has been made anew must be again.
    if (!refusal.is(ErrorKind::invalid) || component.kind != &binding) throw;
    client_.remove(binding, {.id = component.id});
  }
}

// At most once a second, so that a tenant who fights it costs little.
void Components::repair() {
  not_before_ = client_.scheduler().now() + 1s;
  for (Component& component : components_)
    if (!is_intact(component)) install(component);
}

}  // namespace nimbus::controller
