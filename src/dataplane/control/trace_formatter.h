// Puts what the stages decide about a traced packet into words.
#pragma once

#include "base/json.h"
#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

// As "acme/web ingress[2]".
std::string rule_name(const CountedRule& rule, Direction direction);

class TraceFormatter final : public Tracer {
 public:
  explicit TraceFormatter(const config::Platform& platform) : platform_(platform) {}

  void routed(const Packet& packet, const std::map<Prefix, NextHop>& table) override;
  void judged(const Packet& packet, const FirewallDecision& decision) override;
  void matched(const Packet& packet, const Flow& flow) override;
  void translating(const Packet& packet) override;

  void decrypting() {
    add("encryption", "decrypted with the sender's key for this VPC", {{"encrypted", true}});
  }

  // The reply to the `trace` call, for a packet that the pipeline has finished with.
  Json conclude(const Packet& packet);

 private:
  void add(const char* stage, const std::string& message, Json facts = Json::object());
  std::string port_name(PortId port) const { return platform_.ports[index(port)].name; }
  std::string describe_hop(const NextHop& hop) const;
  Verdict conclude_in_gateway(const Packet& packet);

  const config::Platform& platform_;
  Json steps_ = Json::array();
};

}  // namespace nimbus::dataplane
