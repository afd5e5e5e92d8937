// Kubernetes manifests with blanks in them. The blanks are filled after the YAML has been parsed,
// so no value can be taken for syntax.
#pragma once

#include "base/json.h"

namespace nimbus::controller {

class Manifests {
 public:
  Manifests(const std::string& name, const std::string& yaml);

  // What the file has under `key`. A string "{{NAME}}" becomes that member of `values`, whatever
  // its type, and is left out if that is null. Within a longer string, it becomes the member's
  // text.
  Json fill(const std::string& key, const Json& values) const;
  // For a key that has a list.
  void add_to(std::vector<Json>& objects, const std::string& key, const Json& values) const;

 private:
  Json all_;
};

}  // namespace nimbus::controller
