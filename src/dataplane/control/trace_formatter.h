// Puts what the stages decide about a traced packet into words.
#pragma once

#include "base/json.h"
#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

class TraceFormatter final : public Tracer {
 public:
  explicit TraceFormatter(const PortIds& ports) : ports_(ports) {}

  void routed(const Packet& packet, const std::map<Prefix, NextHop>& table) override;
  void judged(const Packet& packet, const FirewallDecision& decision) override;
  void matched(const Packet& packet, const Flow& flow) override;
  void translating(const Packet& packet) override;
  void crossing(const Packet& packet) override;
  void limited(const Packet& packet, std::string_view what, unsigned mbps) override;

  void decrypting() {
    add("encryption", "decrypted with the sender's key for this VPC", {{"encrypted", true}});
  }

  // The reply to the `trace` call, for a packet that the pipeline has finished with.
  Json conclude(const Packet& packet, const Tables& tables);

 private:
  void add(const char* stage, const std::string& message, Json facts = Json::object());
  std::string port_name(PortId port) const { return ports_.name(port); }
  std::string describe_hop(const Packet& packet) const;
  Verdict conclude_in_gateway(const Packet& packet, const Tables& tables);

  const PortIds& ports_;
  Json steps_ = Json::array();
};

}  // namespace nimbus::dataplane
