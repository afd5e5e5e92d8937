#include "dataplane/stages/pipeline.h"

#include "dataplane/stages/admit.h"
#include "dataplane/stages/parse.h"
#include "dataplane/stages/route.h"
#include "dataplane/stages/vxlan.h"

namespace nimbus::dataplane {

[[gnu::flatten]] void from_host(Batch batch, const Tables& tables, PortId port) {
  const Attachment& attachment = tables.attachment(port);
  batch.run(EnterVpc{attachment})
      .run(Parse{})
      .run(DivertLinkTraffic{})
      .run(CheckSource{attachment})
      .run(Route{})
      .run(CheckLimits{})
      .run(Deliver{tables})
      .run(Encapsulate{tables});
}

[[gnu::flatten]] void from_fabric(Batch batch, const Tables& tables) {
  batch.run(Parse{})
      .run(Decapsulate{tables})
      .run(Parse{})
      .run(CheckMember{tables})
      .run(CarryCongestionMark{})
      .run(Route{})
      .run(RequireLocal{})
      .run(CheckLimits{})
      .run(Deliver{tables});
}

void from_gateway(Batch batch, const Tables& tables) {
  batch.run(Parse{}).run(Route{}).run(Deliver{tables}).run(Encapsulate{tables});
}

}  // namespace nimbus::dataplane
