// The lab's management cluster with nothing around it, in a network of this process's own.
#pragma once

#include "base/files.h"
#include "base/process.h"
#include "kube/client.h"
#include "lab/control_plane.h"

namespace nimbus::bench {

// All DPUs share a secret, so that one argument gives a process the tokens of many.
inline std::string token_of(const std::string& dpu, const std::string& secret) {
  return secret + dpu;
}
inline std::string dpu_name(int number) { return fmt::format("dpu-{}", number); }

inline constexpr const char* busy_tenant = "initech";
inline constexpr const char* third_tenant = "globex";

// What the API server has counted since it started.
struct ApiCounts {
  double writes = 0;  // Refused ones too, but none of a Lease.
  double watches = 0;
  double stored_bytes = 0;
};

class ManagementCluster {
 public:
  // Returns once it has the Nimbus API. DPUs are numbered from 1.
  explicit ManagementCluster(int dpus);

  const kube::Client& admin() const { return *admin_; }
  // Gives the user of that name a tenant's rights in the Namespace of that name, which must exist.
  kube::Client sign_in(const std::string& tenant) const;
  const Child& etcd() const { return *etcd_; }
  const Child& api_server() const { return *api_server_; }
  ApiCounts counts() const;
  // Events trail the changes that they tell of, so it waits for that long with no write.
  double writes_once_settled(Duration quiet) const;

  void apply(std::string_view yaml) const;
  // With its default settings.
  std::unique_ptr<Child> start_controller() const;
  std::string controller_program;
  // Kubernetes' own, without which no quota is enforced.
  std::unique_ptr<Child> start_controller_manager() const;
  // All that it has tokens for.
  std::vector<std::unique_ptr<Child>> start_dpus() const;

 private:
  void kubectl_apply(const std::string& path, std::string_view input) const;

  TemporaryDirectory work_;
  int dpus_;
  std::string secret_;
  Command controller_manager_;
  std::optional<Child> etcd_;
  std::optional<Child> api_server_;
  kube::Transport transport_;
  std::optional<kube::Client> admin_;
};

}  // namespace nimbus::bench
