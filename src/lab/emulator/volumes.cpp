// Stands in for a storage system and its CSI driver.
#include "base/files.h"
#include "base/json.h"
#include "base/notifier.h"
#include "kube/applied.h"
#include "kube/cache.h"
#include "lab/emulator/commands.h"

namespace nimbus::lab {
namespace {

std::string directory_of_volume(const std::string& name) { return "/var/lib/volumes/" + name; }

Json volume_for(const kube::Meta& claim) {
  Json volume = Json::parse(R"({"spec": {
    "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Ti"},
    "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [
      {"key": "kubernetes.io/hostname", "operator": "In", "values": ["worker"]}]}]}}}})");
  volume["spec"]["local"]["path"] = directory_of_volume(claim.uid);
  volume["spec"]["claimRef"] = {
      {"namespace", claim.id.namespace_name}, {"name", claim.id.name}, {"uid", claim.uid}};
  return volume;
}

// A volume is named by its claim's UID.
void match(const kube::Objects<kube::Applied>& claims, const kube::Objects<kube::Applied>& volumes,
           const kube::Client& client) {
  const kube::Kind& kind = kube::kind_named("PersistentVolume");
  std::set<std::string> claimed;
  for (const kube::Applied& claim : claims) {
    claimed.insert(claim.meta.uid);
    if (volumes.find(claim.meta.uid) != nullptr) continue;
    make_directories(directory_of_volume(claim.meta.uid));
    client.apply(kind, {.name = claim.meta.uid}, volume_for(claim.meta));
  }
  for (const kube::Applied& volume : volumes) {
    if (claimed.contains(volume.meta.id.name) || volume.meta.deleting) continue;
    remove_tree(directory_of_volume(volume.meta.id.name));
    client.remove(kind, {.id = volume.meta.id});
  }
}

}  // namespace

void provide_volumes(const std::string& kubeconfig) {
  const kube::Client client(kube::https_transport(kube::find_credentials(kubeconfig)), "volumes");
  const Notifier changed;
  const kube::Cache<kube::Applied> claims(client, changed.as_callback(),
                                          {kube::kind_named("PersistentVolumeClaim")});
  const kube::Cache<kube::Applied> volumes(client, changed.as_callback(),
                                           {kube::kind_named("PersistentVolume")});
  for (;; changed.wait(5s)) {
    try {
      if (claims.is_current() && volumes.is_current())
        match(claims.snapshot(), volumes.snapshot(), client);
    } catch (const Failure& problem) {
      log::warning("{}", problem.what());
    }
  }
}

}  // namespace nimbus::lab
