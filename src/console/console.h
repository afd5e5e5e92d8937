// One Machine's console. A thread keeps it open, records it, and shares it among its viewers.
#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "base/notifier.h"
#include "console/history.h"
#include "console/serial_over_lan.h"

namespace nimbus::console {

// Who is asking: the UID of a tenant's Namespace, or nothing for the platform team.
using Asker = std::optional<std::string>;

class Console {
 public:
  // Its history is kept in the file at `path`.
  Console(std::string name, std::string path);
  Console(Console&&) = delete;
  ~Console();

  // With no login, the BMC is not called. Every viewer is cut off when the tenant changes.
  void set(const std::optional<BmcLogin>& login, const std::string& tenant);
  // Until the next set(), since its holder cannot be known.
  void suspend();
  void dismiss_viewers();

  // These two fail unless the asker may see it now.
  std::string log_for(const Asker& asker) const;
  // The far end of a connection to the live console.
  Fd join(const Asker& asker);

  std::string last_lines() const;
  // Why the BMC does not give it; empty if it does.
  std::string problem() const;

 private:
  void require_open_to(const Asker& asker) const;
  void run(const std::stop_token& stop);
  // Returns whether the connection has ended by itself.
  bool carry(SerialOverLan& serial, int revision, bool is_recorded, const std::stop_token& stop);
  void share(const std::string& output);
  void take_input(const SerialOverLan& serial);
  void save();

  const std::string name_;
  const std::string path_;
  Notifier changed_;
  mutable std::mutex mutex_;
  History history_;
  bool is_saved_ = true;
  std::optional<BmcLogin> login_;
  int revision_ = 0;  // It grows whenever the connection to the BMC is to be made anew.
  bool is_suspended_ = true;
  std::string problem_;
  std::list<Fd> viewers_;
  std::jthread thread_;
};

}  // namespace nimbus::console
