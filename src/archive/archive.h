// A hosted cluster's archive keeps what must outlast its Pods: its audit log, and snapshots of its
// etcd. Each call has a bearer token: the control plane's own, or one that the cluster accepts.
//
//   GET  /audit, /snapshots            the names of the files, oldest first, as a JSON list
//   GET  /audit/NAME, /snapshots/NAME  one file
//   POST /audit                        adds lines to the log
//   POST /snapshots                    takes a snapshot, and answers with its name
#pragma once

#include "archive/store.h"
#include "kube/https.h"

namespace nimbus::archive {

inline constexpr size_t max_audit_batch = size_t{8} << 20;

class Client {
 public:
  // `credentials.server` is the archive's URL.
  explicit Client(kube::Credentials credentials)
      : send_(kube::https_transport(std::move(credentials))) {}

  std::vector<std::string> list(const std::string& series) const;
  // Gives it each event of the log from that time on, as one line of JSON.
  void read_audit_log(WallTime since, const std::function<void(std::string_view)>& on_event) const;
  void add_to_audit_log(const std::string& lines) const;
  std::string take_snapshot() const;
  void fetch_snapshot(const std::string& name, const std::string& path) const;

 private:
  std::string call(const kube::Request& request) const;

  kube::Transport send_;
};

struct Serving {
  std::string directory;
  std::string secrets;  // The directory of its certificates and its token.
  std::vector<std::string> etcd_urls;
  std::string api_server;
  Duration snapshot_interval{};
  size_t snapshots_kept = 0;
};

// Until it is told to stop.
void serve(const Serving& serving);

// From the first of etcd's members that gives one.
std::string take_snapshot(const Serving& serving, Snapshots& snapshots);

// Sends on the next part of the log that an API server keeps in `directory`, and returns whether
// there was any. A part may be sent twice, but only if this is killed.
bool send_audit_log(const std::string& directory,
                    const std::function<void(const std::string& lines)>& send);

}  // namespace nimbus::archive
