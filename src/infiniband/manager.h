// A subnet manager, as the controller calls it. It is for one task at a time.
#pragma once

#include "api/subnet.h"
#include "base/scheduler.h"
#include "http/client.h"
#include "kube/secret.h"

namespace nimbus::infiniband {

class Manager {
 public:
  Manager() = default;
  Manager(Manager&&) = delete;
  virtual ~Manager() = default;

  virtual api::Subnet read(const std::stop_token& stop) = 0;
  // It must be based on the last reading. What came of it is known only from the next.
  virtual void change(const api::SubnetChange& change, const std::stop_token& stop) = 0;
};

// Where a manager is, and how to call it.
struct Endpoint {
  std::string url;
  http::Tls tls;
  std::string authorization;
  http::Transport send;
  Scheduler* scheduler;

  // Fails unless the answer is a success. Gives its JSON to `read`, perhaps on another thread.
  void get(const std::string& path, const std::stop_token& stop,
           const std::function<void(const Field&)>& read) const;
  // `body` may be null.
  http::Response call(const char* method, const std::string& path, const Json& body,
                      const std::stop_token& stop) const;
};

std::unique_ptr<Manager> make_agent_client(Endpoint endpoint);
std::unique_ptr<Manager> make_ufm_client(Endpoint endpoint, bool switches_enforce);

// Fails if the Secret lacks something.
std::unique_ptr<Manager> connect(const api::Fabric::Manager& manager, const kube::Secret& secret,
                                 http::Transport send, Scheduler& scheduler);

}  // namespace nimbus::infiniband
