// Keeps the boot server's directory as the DPU's object says. Images are large, so they are
// fetched, and checked against their digests, in a thread that no VPC waits for.
#pragma once

#include <mutex>
#include <thread>

#include "api/dpu.h"
#include "base/doorbell.h"
#include "kube/client.h"

namespace nimbus::dpu_operator {

class BootFiles {
 public:
  struct Places {
    std::string served;
    std::string cache;
  };

  BootFiles(const kube::Client& client, std::string dpu, Places places, const Doorbell& bell);

  // What was served before is gone when this returns.
  void want(const std::optional<api::BootOrder>& order);

  // The id of the order that is being served, or else why none is.
  std::pair<std::string, std::string> state() const;

 private:
  void prepare(const api::BootOrder& order, const std::stop_token& stop) const;
  std::string fetch_data(const api::BootOrder& order) const;
  void keep_trying(const api::BootOrder& order, const std::stop_token& stop);

  const kube::Client& client_;
  std::string dpu_;
  Places places_;
  const Doorbell& changed_;
  std::optional<std::optional<api::BootOrder>> wanted_;  // Nothing until it is first told.

  mutable std::mutex mutex_;
  std::pair<std::string, std::string> state_;
  std::jthread thread_;
};

}  // namespace nimbus::dpu_operator
