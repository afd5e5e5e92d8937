#include "controller/clusters/pool_metadata.h"

namespace nimbus::controller {
namespace {

constexpr const char* applied_annotation = "nimbus.dev/pool-metadata";
constexpr size_t max_annotation_bytes = 100'000;

bool is_label_value(std::string_view text) {
  return text.empty() ||
         (text.size() <= 63 && is_word(text, "-_.") && is_word(text.substr(0, 1), "") &&
          is_word(text.substr(text.size() - 1), ""));
}

bool is_domain(const std::string& text) {
  return text.size() <= 253 && text == lower_case(text) &&
         std::ranges::all_of(split(text, '.'), [](const std::string& part) {
           return is_word(part, "-") && part.front() != '-' && part.back() != '-';
         });
}

bool is_tenants_key(const std::string& key) {
  const std::string domain = split(key, '/').front();
  for (const std::string reserved : {"coreweave.com", "coreweave.cloud", "nimbus.dev"})
    if (domain == reserved || domain.ends_with("." + reserved)) return false;
  return is_label_key(key);
}

bool is_tenants_taint(const kube::Taint& taint) {
  return is_tenants_key(taint.key) && is_label_value(taint.value) &&
         (taint.effect == "NoSchedule" || taint.effect == "PreferNoSchedule" ||
          taint.effect == "NoExecute");
}

}  // namespace

bool is_label_key(const std::string& key) {
  const auto parts = split(key, '/');
  return parts.size() <= 2 && !parts.back().empty() && is_label_value(parts.back()) &&
         (parts.size() == 1 || is_domain(parts.front()));
}

bool is_start_up_taint(const kube::Taint& taint) {
  for (const char* prefix : {"startup-taint.cluster-autoscaler.kubernetes.io/",
                             "ignore-taint.cluster-autoscaler.kubernetes.io/", "readiness.k8s.io/"})
    if (taint.key.starts_with(prefix)) return true;
  return taint.key.ends_with("/agent-not-ready");
}

PoolMetadata PoolMetadata::of(const api::NodePool::Spec& spec) {
  PoolMetadata metadata;
  const auto keeps = [&](const std::string& key, bool is_valid) {
    if (!is_valid) metadata.dropped.push_back(excerpt(key, 100));
    return is_valid;
  };
  for (const auto& [key, value] : spec.labels)
    if (keeps(key, is_tenants_key(key) && is_label_value(value))) metadata.labels[key] = value;
  size_t bytes = 0;
  for (const auto& [key, value] : spec.annotations) {
    bytes += key.size() + value.size();
    if (keeps(key, is_tenants_key(key) && bytes <= max_annotation_bytes))
      metadata.annotations[key] = value;
  }
  for (const kube::Taint& taint : spec.taints)
    if (keeps(taint.key, is_tenants_taint(taint) && std::ranges::count(metadata.taints, taint.id(),
                                                                       &kube::Taint::id) == 0))
      metadata.taints.push_back({taint.key, taint.value, taint.effect});
  return metadata;
}

void PoolMetadata::apply_to(kube::Node& node) const {
  const auto before = split(value_in(node.annotations, applied_annotation), ' ');
  for (const std::string& entry : before) {
    const std::string key = entry.substr(entry.find('=') + 1);
    if (entry.starts_with("label=")) node.meta.labels.erase(key);
    if (entry.starts_with("annotation=")) node.annotations.erase(key);
    if (entry.starts_with("taint=") && std::ranges::count(taints, key, &kube::Taint::id) == 0)
      std::erase_if(node.taints, [&](const kube::Taint& taint) { return taint.id() == key; });
  }
  std::vector<std::string> applied;
  for (const auto& [key, value] : labels) {
    node.meta.labels[key] = value;
    applied.push_back("label=" + key);
  }
  for (const auto& [key, value] : annotations) {
    node.annotations[key] = value;
    applied.push_back("annotation=" + key);
  }
  for (const kube::Taint& taint : taints) {
    if (const auto own = std::ranges::find(node.taints, taint.id(), &kube::Taint::id);
        own != node.taints.end())
      own->value = taint.value;
    else if (!is_start_up_taint(taint) || std::ranges::count(before, "taint=" + taint.id()) == 0)
      node.taints.push_back(taint);
    applied.push_back("taint=" + taint.id());
  }
  node.annotations.erase(applied_annotation);
  if (!applied.empty()) node.annotations[applied_annotation] = join(applied, " ");
}

}  // namespace nimbus::controller
