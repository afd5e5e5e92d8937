// Gets credentials from the program that a kubeconfig names (client.authentication.k8s.io).
#pragma once

#include <mutex>

#include "base/time.h"
#include "kube/credentials.h"

namespace nimbus::kube {

// Safe to use from any thread.
class PluginCredentials {
 public:
  explicit PluginCredentials(Credentials with_plugin) : current_(std::move(with_plugin)) {}

  // Runs the plugin, unless what it last printed is still good.
  Credentials get();
  // For when the server has refused them.
  void forget();

 private:
  std::mutex mutex_;
  Credentials current_;
  WallTime expires_;
};

}  // namespace nimbus::kube
