#include "subnet.h"

#include "base/json.h"

namespace nimbus::simulation {

Subnet::Subnet(SimulatedTime& time, std::function<void()> on_change)
    : time_(time),
      on_change_(std::move(on_change)),
      has_changed_(time),
      task_(time.start([this](const std::stop_token& stop) { sweep(stop); })) {}

std::vector<api::Guid> Subnet::plug_in(const std::string& server) {
  if (std::ranges::count(ports_, server, &Port::server) == 0) {
    const int number = int(ports_.size()) / 2 + 1;
    for (const uint64_t leaf : {1U, 2U})
      ports_.push_back({server,
                        {.place = {{leaf}, number},
                         .guid = {0x1000 + ports_.size()},
                         .lid = int(ports_.size()) + 1,
                         .is_active = true,
                         .gbps = 400,
                         .pkeys = {api::default_pkey},
                         .switch_pkeys = {api::default_pkey}}});
  }
  std::vector<api::Guid> guids;
  for (const Port& port : ports_)
    if (port.server == server) guids.push_back(port.link.guid);
  return guids;
}

std::set<api::PKey> Subnet::keys_of(const std::string& server) const {
  std::set<api::PKey> keys;
  for (const Port& port : ports_)
    for (const api::PKey entry : port.link.switch_pkeys)
      if (port.server == server && entry.is_full()) keys.insert(entry.base());
  return keys;
}

http::Response Subnet::answer(const http::Request& request) {
  if (is_manager_away) return {503, "OpenSM does not answer"};
  if (request.method == std::string_view("GET")) {
    api::Subnet subnet{.reading = std::to_string(++readings_),
                       .is_settled = swept_ == changes_,
                       .switches = {{{1}, "leaf-a"}, {{2}, "leaf-b"}},
                       .partitions = partitions_};
    for (const Port& port : ports_) subnet.links.push_back(port.link);
    return {200, serialise(subnet.to_json())};
  }
  const auto change = Field::parse_json(request.body).as<api::SubnetChange>();
  if (change.reading != std::to_string(readings_++)) return {409, "it has been read again"};
  partitions_ = change.partitions;
  ++changes_;
  has_changed_.notify_all();
  return {200};
}

void Subnet::sweep(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (swept_ == changes_) has_changed_.wait(stop, Instant::max());
    if (!time_.sleep(stop, time_.up_to(time_.one_in(10) ? 15s : 1s)) || is_manager_away) continue;
    const int taken_up = changes_;
    auto wanted = infiniband::keys_by_port(partitions_);
    for (size_t i = 0; i < ports_.size() && time_.sleep(stop, time_.up_to(100ms)); ++i) {
      api::SubnetLink& link = ports_[i].link;
      const infiniband::PortKeys& keys = wanted[link.guid];
      link.pkeys = {api::default_pkey};
      for (const api::PKey key : keys.all)
        link.pkeys.insert(key == keys.at_index0 ? link.pkeys.begin() : link.pkeys.end(),
                          key.full());
      if (std::exchange(link.switch_pkeys, link.pkeys) != link.pkeys) on_change_();
    }
    swept_ = taken_up;
  }
}

}  // namespace nimbus::simulation
