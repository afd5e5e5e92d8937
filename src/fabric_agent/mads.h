// Asks switches and adapters about themselves, by management datagrams (InfiniBand Architecture
// Specification, volume 1, chapters 13, 14 and 16).
#pragma once

#include <infiniband/mad.h>

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace nimbus::fabric_agent {

// The ports by which to leave each node on the way. It needs no addresses, so it also works where
// the subnet manager has given none.
using DirectedRoute = std::vector<uint8_t>;

struct Attribute {
  std::array<uint8_t, IB_SMP_DATA_SIZE> bytes{};

  int operator[](MAD_FIELDS field) const;
  uint64_t guid(MAD_FIELDS field) const;
  void set(MAD_FIELDS field, unsigned value);
};

struct Query {
  unsigned attribute;
  unsigned modifier = 0;
  DirectedRoute route;
  int lid = 0;  // In place of the route.
  int management_class = IB_SMI_DIRECT_CLASS;
  std::optional<Attribute> payload;
  int method = IB_MAD_METHOD_GET;
  Duration timeout = 100ms;  // Of each try. It is short, so that a silent host delays little.
  std::function<void(const Attribute&)> on_answer = [](const Attribute&) {};
};

// One of this machine's InfiniBand ports.
class MadPort {
 public:
  // An empty name and zero stand for the first that is up.
  MadPort(const std::string& adapter, int number);
  MadPort(MadPort&&) = delete;
  ~MadPort();

  void set_m_key(uint64_t key) { m_key_ = key; }
  // Sends them several at a time. One that is refused or unanswered has no `on_answer`.
  void ask(const std::vector<Query>& queries);

 private:
  void send(const Query& query, uint32_t id);

  ibmad_port* port_;
  uint64_t m_key_ = 0;
  uint32_t next_id_ = 1;
};

}  // namespace nimbus::fabric_agent
