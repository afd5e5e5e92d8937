// Tells the BGP speaker of the links that have BGP, and takes in the routes that it has accepted.
#pragma once

#include "dataplane/control/sandbox_link.h"
#include "dataplane/tables/local_routes.h"
#include "dataplane/tables/router.h"

namespace nimbus::dataplane {

class SpeakerLink {
 public:
  explicit SpeakerLink(std::string socket_path) : link_(std::move(socket_path), "BGP speaker") {}

  // Returns whether the router's local routes have changed.
  bool advance(Router& router, Instant now);
  // The same, but it waits a moment for the first report, so that a restart withdraws no route.
  bool begin(Router& router);

  SandboxLink& link() { return link_; }
  Json report_on(const Attachment& attachment, const Router& router) const;

 private:
  bool receive(Instant now);

  SandboxLink link_;
  LocalRoutes routes_;
  std::optional<config::speaker::Links> told_;
  uint64_t told_serial_ = 0;
  bool has_links_ = false;
  bool has_report_ = false;
};

}  // namespace nimbus::dataplane
