#include "config/file.h"

#include "base/files.h"
#include "base/yaml.h"
#include "config/check.h"

namespace nimbus::config {

File parse_file(const std::string& name, const std::string& text) {
  File file;
  read_yaml(name, text, [&](const Field& root) {
    root.allow_only({"platform", "network"});
    if (!root["platform"]) root["platform"].refuse("is required");
    file.platform = read_platform(root["platform"]);
    if (root["network"]) file.network = read_checked_network(root["network"], file.platform);
  });
  Platform& platform = file.platform;
  if (file_exists(platform.tuning_file))
    read_yaml(platform.tuning_file, read_file(platform.tuning_file), [&](const Field& root) {
      root.allow_only({"workers", "cpus", "flows", "repliesPerSecond"});
      platform.tune(platform.tuning = Tuning::read(root));
    });
  return file;
}

}  // namespace nimbus::config
