// The host or router behind one link: its sessions, and which of its routes are passed on. Each new
// route reaches every DPU of the Zone, so they are let through at a bounded rate. It does no I/O.
#pragma once

#include "speaker/bfd.h"
#include "speaker/unicast_session.h"

namespace nimbus::speaker {

using config::speaker::Caller;

class Neighbour {
 public:
  static constexpr Duration hold_down = 30s;  // After it has exceeded its limit.
  // Beyond a first burst of twice its limit.
  static constexpr Duration time_for_each_route = 100ms;

  explicit Neighbour(config::speaker::Link link) : link_(std::move(link)) {}
  Neighbour(Neighbour&&) = delete;

  // False if the change needs new sessions, and so a new Neighbour.
  bool follow(const config::speaker::Link& link);

  // It replaces any that the caller has. Null if it is refused.
  std::shared_ptr<UnicastSession> open(const Caller& caller, Instant now);
  void receive_bfd(const Caller& caller, ByteView datagram, Instant now);
  void close_all(const std::string& cause);

  // Returns the BFD packets that are due.
  std::vector<std::pair<Caller, BfdPacket>> advance(Instant now);
  Instant next_due() const;
  const std::string& name() const { return link_.name; }
  const config::speaker::Report& report() const { return report_; }

 private:
  struct Stale {
    std::set<Prefix> routes;
    Instant until;
  };

  void retire(const Caller& caller, const UnicastSession& session, Instant now);
  void pass_on(const std::set<Prefix>& wanted, Instant now);

  config::speaker::Link link_;
  std::map<Caller, std::shared_ptr<UnicastSession>> sessions_;
  std::map<Caller, Stale> stale_;
  std::map<Caller, Bfd> bfd_;
  Instant refuses_until_;
  Instant paid_until_;  // For the routes that have been let through.
  Instant next_batch_;
  config::speaker::Report report_{link_.identity, "Idle"};
};

}  // namespace nimbus::speaker
