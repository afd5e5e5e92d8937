// The troubles beside which `fleet` times a third tenant's attachments.
#pragma once

#include <thread>

#include "management_cluster.h"
#include "site.h"
#include "tunnel/tls_proxy.h"

namespace nimbus::bench {

// While it lasts, a tenant's API server and some BMCs hang, and another tenant keeps editing its
// firewall policies.
class BadNeighbours {
 public:
  static constexpr int machines_of_busy_tenant = 5;
  static constexpr int edits_a_second = 100;

  // The busy tenant's Machines and DPUs have the numbers from `first_machine`. It returns once all
  // the trouble has begun.
  BadNeighbours(const ManagementCluster& cluster, int first_machine, int hung_bmcs);

  // Those that the API server has taken, in each second so far.
  double edit_rate() const { return edits_ / seconds(Clock::now() - editing_since_); }

 private:
  void add_hung_cluster() const;
  void add_hung_bmcs(int count) const;
  void add_busy_tenant(int first_machine) const;
  void edit_policies(int editor, const std::stop_token& stop);

  const kube::Client& client_;
  std::optional<kube::Client> busy_client_;
  std::string key_;
  std::string certificate_;
  Fd silent_socket_;
  tunnel::TlsProxy hung_server_;  // It completes TLS, and then never answers.
  Instant editing_since_;
  std::atomic<int> edits_;
  std::vector<std::jthread> editors_;
};

}  // namespace nimbus::bench
