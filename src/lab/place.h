// Where the lab keeps things.
#pragma once

#include <string>

namespace nimbus::lab {

// $NIMBUS_LAB_DIR, or /run/nimbus-lab. Labs in different directories do not meet.
std::string directory();

inline std::string lock_path() { return directory() + "/lock"; }
inline std::string socket_path() { return directory() + "/supervisor.sock"; }
// It belongs to whoever started the lab, and has the issuer's key and the kubeconfigs made with it.
inline std::string people_path() { return directory() + "/people"; }
inline std::string signing_key_path() { return people_path() + "/issuer.key"; }
// Of admin in the management cluster, or of a cluster's box.
inline std::string kubeconfig_path(const std::string& user) {
  return directory() + "/" + user + ".kubeconfig";
}

// A tmpfs that only the lab's own mount namespace has, so it ends with the lab however that ends.
inline std::string boxes_path() { return directory() + "/boxes"; }
inline std::string box_path(const std::string& box) { return boxes_path() + "/" + box; }

inline std::string logs_path() { return boxes_path() + "/logs"; }

// An installed lab sets itself up. In a checkout `make` has, but for what only VMs need.
void fetch_tools(bool for_vms);

// A program that the lab runs: ours, then one that set-up fetched, then one from PATH.
std::string program(const std::string& name);
// A file or directory that set-up has made.
std::string tool(const std::string& path);
// What a data plane preloads, to have the model of an embedded switch.
std::string eswitch_model();
// One of the packages that it has unpacked for Nodes.
inline std::string node_tool(const std::string& path) { return tool("node/" + path); }
// The directory of the reference Node image.
std::string reference_image();
std::string shared_path(const std::string& name);

}  // namespace nimbus::lab
