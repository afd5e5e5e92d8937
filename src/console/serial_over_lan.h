// A host's serial port, by IPMI's Serial over LAN and ipmitool. Several vendors' SSH consoles have
// keys that lead to the BMC's own shell. This carries nothing but the port's bytes.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/fd.h"

namespace nimbus::console {

struct BmcLogin {
  std::string host;
  std::string username;
  std::string password;
  std::string cipher_suite;  // Empty for the best that the BMC has.

  bool operator==(const BmcLogin&) const = default;
};

// One run of `ipmitool sol VERB`. It is killed with this object.
class SerialOverLan {
 public:
  SerialOverLan(const BmcLogin& login, const char* verb);
  SerialOverLan(SerialOverLan&&) = delete;
  ~SerialOverLan();

  int fd() const { return socket_.get(); }
  // Call it once fd() is readable. Returns false when ipmitool has ended.
  bool read(std::string& output);
  // What the BMC cannot take now is dropped, as a serial line would drop it.
  void write(std::string input) const;
  std::string last_error() const;

 private:
  Fd socket_;
  Fd errors_;
  pid_t pid_ = 0;
  bool is_past_banner_ = false;
};

}  // namespace nimbus::console
