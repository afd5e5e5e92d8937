#include "api/bmc_secrets.h"

namespace nimbus::api::bmc_secret {

Name name_of(const Machine& machine, const std::string& part) {
  return {system_namespace,
          fmt::format("bmc.{}.{}", part == the_host ? machine.meta.id.name : part + ".dpu",
                      machine.meta.uid.substr(0, 8))};
}

std::vector<const kube::Secret*> made_for(const std::string& url,
                                          const Objects<kube::Secret>& secrets) {
  constexpr size_t max_secrets = 3;  // A BMC locks its account after a few wrong passwords.
  std::vector<const kube::Secret*> found;
  for (const kube::Secret& secret : secrets)
    if (secret.meta.labels.contains(label) && secret.value(key::url) == url)
      found.push_back(&secret);
  std::ranges::sort(found, std::greater(),
                    [](const kube::Secret* one) { return one->meta.version; });
  found.resize(std::min(found.size(), max_secrets));
  return found;
}

std::vector<std::string> passwords_in(const std::vector<const kube::Secret*>& secrets) {
  std::vector<std::string> passwords;
  for (const kube::Secret* secret : secrets)
    for (const char* name : {key::next_password, key::password})
      if (secret->data.contains(name)) passwords.push_back(secret->value(name));
  return passwords;
}

}  // namespace nimbus::api::bmc_secret
