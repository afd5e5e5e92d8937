// Answers DNS queries for attachments' names and addresses, and no others.
#pragma once

#include "dataplane/gateway/link.h"
#include "dataplane/tables/tables.h"

namespace nimbus::dataplane {

// `request` is an intact UDP datagram. The reply comes from the address that it was sent to.
Answer answer_name_query(const Attachment& attachment, const Datagram& request);

}  // namespace nimbus::dataplane
