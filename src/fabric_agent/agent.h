// Keeps OpenSM's partitions as the controller last gave them, and reads back what is in force. It
// is for one thread at a time.
#pragma once

#include <set>

#include "fabric_agent/scan.h"
#include "infiniband/hazards.h"

namespace nimbus::fabric_agent {

class Agent {
 public:
  // `state_file` keeps the partitions through a restart.
  Agent(MadPort& port, std::string opensm_config, std::string state_file);

  api::Subnet read();
  // Fails with the kind `conflict` unless it is based on the last reading.
  void change(const api::SubnetChange& change);

  // Undoes any edit of our partitions, and has OpenSM take up whatever has changed in its files.
  // Returns whether it has taken up all.
  bool settle();

 private:
  using Sighting = std::pair<api::SwitchPort, api::Guid>;

  void read_config();
  void write_file_if_changed();
  void reset_wrong_ports();

  MadPort& port_;
  const std::string opensm_config_;
  const std::string state_file_;
  std::string config_text_;
  infiniband::Options options_;
  std::vector<api::SubnetPartition> ours_;

  std::string file_;  // partitions.conf, as it was last written.
  bool is_file_due_ = true;
  api::PKey marker_;
  Instant written_at_;
  Instant reload_due_;

  OwnPort own_;
  std::string reading_;
  Scan scan_;
  // The ports whose tables have been right since the file was written.
  std::set<Sighting> once_right_;
  std::map<Sighting, Instant> wrong_since_;
};

}  // namespace nimbus::fabric_agent
