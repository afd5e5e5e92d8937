#include "dataplane/control/flow_export.h"

#include <netinet/udp.h>
#include <sys/socket.h>

#include <numeric>

#include "base/json.h"

namespace nimbus::dataplane {
namespace {

constexpr Duration template_interval = 10s;
constexpr size_t max_segments = 45;                    // They must fit in one datagram of 64 KiB.
constexpr size_t records_at_once = max_segments * 18;  // As many as those hold, of IPv4.

}  // namespace

bool FlowExport::connect(const IpAndPort& collector, Instant now) {
  if (std::exchange(collector_, collector) != collector) {
    socket_.reset();
    next_attempt_ = {};
  }
  if (socket_ || now < next_attempt_) return static_cast<bool>(socket_);
  next_attempt_ = now + 1s;
  next_templates_ = {};
  const Ip& to = collector.address;
  const SocketAddress v4(to.v4(), collector.port);
  const sockaddr_in6 v6{.sin6_family = AF_INET6,
                        .sin6_port = htons(collector.port),
                        .sin6_addr = std::bit_cast<in6_addr>(to.v6())};
  socket_ =
      Fd(socket(to.is_v4() ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int queue_bytes = 4 << 20;
  setsockopt(socket_.get(), SOL_SOCKET, SO_SNDBUFFORCE, &queue_bytes, sizeof queue_bytes);
  if (::connect(socket_.get(), to.is_v4() ? v4.get() : reinterpret_cast<const sockaddr*>(&v6),
                to.is_v4() ? SocketAddress::size : sizeof v6) == 0)
    return true;
  last_error_ = std::generic_category().message(errno);
  socket_.reset();
  return false;
}

// Full messages have one size, so the kernel can cut a run of them out of one write.
void FlowExport::send(const IpfixEncoder::Messages& messages) {
  std::span<const uint16_t> counts = messages.flow_records;
  for (ByteView rest = messages.bytes; !rest.empty();) {
    const size_t size = IpfixEncoder::size_of(rest);
    std::vector<iovec> run;
    for (; !rest.empty() && run.size() < max_segments && IpfixEncoder::size_of(rest) == size;
         rest = rest.subspan(IpfixEncoder::message_size))
      run.push_back({const_cast<uint8_t*>(rest.data()), size});
    const int segment = run.size() > 1 ? static_cast<int>(size) : 0;
    setsockopt(socket_.get(), SOL_UDP, UDP_SEGMENT, &segment, sizeof segment);
    const msghdr message{.msg_iov = run.data(), .msg_iovlen = run.size()};
    const bool is_sent = sendmsg(socket_.get(), &message, 0) >= 0;
    if (!is_sent) {
      last_error_ = std::generic_category().message(errno);
      next_templates_ = {};
    }
    (is_sent ? sent_ : lost_) += std::reduce(counts.begin(), counts.begin() + std::ssize(run), 0U);
    counts = counts.subspan(run.size());
  }
}

// While the collector has no route, the records wait with the workers.
void FlowExport::advance(const std::optional<config::FlowLogs>& settings, const Tables& tables,
                         Instant now) {
  if (!settings) return;
  encoder_.follow(tables, now);
  const WallTime boot = WallClock::now() - Clock::now().time_since_epoch();
  for (FlowLog& log : logs_) {
    uint64_t lost = log.take_lost();
    for (size_t left = connect(settings->collector, now) ? FlowLog::capacity : 0; left > 0;) {
      const std::span oldest = log.oldest();
      const std::span records = oldest.first(std::min({oldest.size(), records_at_once, left}));
      if (records.empty()) break;
      if (now >= next_templates_) {
        encoder_.forget_what_was_sent();
        next_templates_ = now + template_interval;
      }
      for (const FlowRecord& record : records)
        if (!encoder_.add(record, boot)) ++lost;
      send(encoder_.take());
      log.release(records.size());
      left -= records.size();
    }
    encoder_.note_lost(lost);
    lost_ += lost;
  }
}

Json FlowExport::report() const {
  return {{"collector", collector_}, {"sent", sent_}, {"lost", lost_}, {"lastError", last_error_}};
}

}  // namespace nimbus::dataplane
