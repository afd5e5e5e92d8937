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

std::set<std::string> kinds_installed(bool is_hosted) {
  std::set<std::string> kinds{"ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition"};
  if (is_hosted)
    kinds.insert({"ConfigMap", "DaemonSet", "Deployment", "EndpointSlice", "Endpoints", "Service",
                  "ServiceAccount"});
  return kinds;
}

bool is_a_workload(const std::string& kind) { return kind == "DaemonSet" || kind == "Deployment"; }

// A workload's version also changes with its status.
int64_t revision_of(const std::string& kind, const kube::Meta& meta) {
  return is_a_workload(kind) ? meta.generation : static_cast<int64_t>(meta.version);
}

}  // namespace

Components::Components(const kube::Client& client, const std::function<void()>& on_change,
                       bool has_pools, const std::string& add_ons)
    : client_(client),
      is_hosted_(!add_ons.empty()),
      components_(wanted(has_pools, add_ons)),
      caches_(client, on_change, kinds_installed(is_hosted_),
              {.labels = managed_label, .max_bytes = max_installed_bytes}) {}

std::map<Components::Key, Components::Component> Components::wanted(bool has_pools,
                                                                    const std::string& add_ons) {
  std::map<Key, Component> components;
  const auto add = [&](const std::vector<Field>& objects) {
    for (const Field& object : objects) {
      const Field meta = object["metadata"];
      const kube::Name id{meta["namespace"].text_or_empty(), meta["name"].text()};
      components.emplace(Key{object["kind"].text(), id}, Component{object});
    }
  };
  read_yaml("components.yaml", components_yaml, [&](const Field& all) {
    add(all["forNodes"].items());
    if (has_pools) add(all["forPools"].items());
  });
  if (has_pools) add({Field::parse_json(node_pools_json)});
  if (!add_ons.empty()) add(Field::parse_json(add_ons).items());
  return components;
}

bool Components::is_intact(const Key& key, const Component& component) const {
  const kube::Objects<kube::Applied> stored = caches_.of(key.first).snapshot();
  const kube::Applied* seen = stored.find(key.second);
  return seen != nullptr && revision_of(key.first, seen->meta) == component.revision;
}

// Kubernetes copies a Service's labels to its endpoints, which are then not ours to delete.
std::vector<std::pair<std::string, kube::Meta>> Components::unwanted() const {
  std::vector<std::pair<std::string, kube::Meta>> found;
  if (is_hosted_)
    caches_.for_each([&](const std::string& kind, const kube::Applied& object) {
      if (!components_.contains({kind, object.meta.id}) && !object.meta.deleting &&
          !kind.starts_with("Endpoint"))
        found.emplace_back(kind, object.meta);
    });
  return found;
}

bool Components::need_repair() const {
  const auto is_sound = [&](const auto& item) { return is_intact(item.first, item.second); };
  return client_.scheduler().now() >= not_before_ && caches_.are_current() &&
         (!std::ranges::all_of(components_, is_sound) || !unwanted().empty());
}

void Components::install(const Key& key, Component& component) {
  const auto& [kind_name, id] = key;
  const kube::Kind& kind = kube::kind_named(kind_name);
  Json wanted = component.wanted.json();
  wanted["metadata"]["labels"][managed_label] = "true";
  try {
    kube::Meta stored = kube::Meta::read(client_.apply(kind, id, wanted));
    // Applying leaves what others have added, such as a nodeSelector that matches nothing.
    if (is_a_workload(kind_name))
      stored = kube::Meta::read(client_.set_spec(kind, stored, wanted["spec"]));
    component.revision = revision_of(kind_name, stored);
  } catch (const Failure& refusal) {
    // Some fields cannot be changed back, such as a binding's role, so the object is made anew.
    // Deleting a definition would delete every NodePool.
    if (!refusal.is(ErrorKind::invalid) || kind_name == "CustomResourceDefinition") throw;
    client_.remove(kind, {.id = id});
  }
}

// At most once a second, so that a tenant who fights it costs little.
void Components::repair() {
  not_before_ = client_.scheduler().now() + 1s;
  // One that the cluster refuses does not keep the others out.
  std::exception_ptr refusal;
  for (auto& [key, component] : components_) {
    try {
      if (!is_intact(key, component)) install(key, component);
    } catch (const Failure& problem) {
      if (!problem.is_an_answer()) throw;
      if (!kube::is_a_lost_race(problem)) refusal = std::current_exception();
    }
  }
  for (const auto& [kind, meta] : unwanted()) client_.remove(kube::kind_named(kind), meta);
  if (refusal) std::rethrow_exception(refusal);
}

}  // namespace nimbus::controller
