// Keeps the boot server's directory as the DPU's object says. Images are large, so they are
// fetched, and checked against their digests, in a thread that no VPC waits for.
#pragma once

#include <mutex>
#include <thread>

#include "api/dpu.h"
#include "base/notifier.h"
#include "kube/client.h"

namespace nimbus::dpu_operator {

class BootFiles {
 public:
  struct Places {
    std::string served;
    std::string cache;
  };

  BootFiles(const kube::Client& client, std::string dpu, Places places, const Notifier& notifier);

  // What was served before is gone when this returns.
  void want(const std::optional<api::BootOrder>& order);

  // Tells the host which VLANs to make. It asks for that for as long as it runs.
  void list_vlans(const api::Dpu::Spec& spec) const;

  // `dhcp_replies` is the data plane's count for each port.
  api::BootReport report(const std::map<std::string, uint64_t>& dhcp_replies);

 private:
  std::string directory_of(const api::BootOrder& order) const;
  void prepare(const api::BootOrder& order, const std::stop_token& stop) const;
  std::string fetch_data(const api::BootOrder& order) const;
  void keep_trying(const api::BootOrder& order, const std::stop_token& stop);

  const kube::Client& client_;
  std::string dpu_;
  Places places_;
  const Notifier& changed_;
  std::optional<std::optional<api::BootOrder>> wanted_;  // Nothing until it is first told.
  std::optional<uint64_t> earlier_dhcp_replies_;
  bool has_had_dhcp_ = false;

  mutable std::mutex mutex_;
  api::BootReport state_;
  std::jthread thread_;
};

}  // namespace nimbus::dpu_operator
