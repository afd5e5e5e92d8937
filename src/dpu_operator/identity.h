// The DPU's certificate. As a kubelet does, the operator trades the token that it came with for
// the first one, and proves itself with each to get the next. Its key never leaves the DPU.
#pragma once

#include <thread>

#include "base/notifier.h"
#include "kube/client.h"

namespace nimbus::dpu_operator {

class Identity {
 public:
  // `directory` has the files `dpu` and `bootstrap.kubeconfig`. It goes to work in a thread.
  explicit Identity(const std::string& directory);

  const std::string& dpu() const { return dpu_; }
  std::string enrolment() const;
  bool exists() const;
  // They follow each renewal.
  kube::Credentials credentials() const;
  void renew_now() { renewal_asked_.notify(); }

 private:
  void run(const std::stop_token& stop);
  bool is_due() const;
  std::string user() const;
  // Returns whether the certificate has come.
  bool request();

  std::string dpu_;
  kube::Credentials bootstrap_;
  std::string user_path_;
  std::string identity_path_;
  std::string next_key_path_;
  Notifier renewal_asked_;
  std::jthread thread_;
};

}  // namespace nimbus::dpu_operator
