#include "fabric_agent/mads.h"

#include <infiniband/umad.h>

#include <map>

#include "base/error.h"

namespace nimbus::fabric_agent {
namespace {

// Switches drop the management datagrams that they have no room for.
constexpr size_t max_outstanding = 8;
constexpr int retries = 2;

struct Datagram {
  std::vector<uint8_t> buffer = std::vector<uint8_t>(umad_size() + IB_MAD_SIZE);

  void* umad() { return buffer.data(); }
  uint8_t* mad() { return static_cast<uint8_t*>(umad_get_mad(umad())); }
  // The kernel keeps the upper half for itself.
  uint32_t id() { return static_cast<uint32_t>(mad_get_field64(mad(), 0, IB_MAD_TRID_F)); }
  bool is_a_success() {
    return umad_status(umad()) == 0 && mad_get_field(mad(), 0, IB_DRSMP_STATUS_F) == 0;
  }
};

int milliseconds_of(Duration duration) { return static_cast<int>(duration / 1ms); }

}  // namespace

// libibmad takes no pointer to const.
int Attribute::operator[](MAD_FIELDS field) const {
  return static_cast<int>(mad_get_field(std::array(bytes).data(), 0, field));
}

uint64_t Attribute::guid(MAD_FIELDS field) const {
  return mad_get_field64(std::array(bytes).data(), 0, field);
}

void Attribute::set(MAD_FIELDS field, unsigned value) {
  mad_set_field(bytes.data(), 0, field, value);
}

MadPort::MadPort(const std::string& adapter, int number) {
  std::array<int, 3> classes{IB_SMI_DIRECT_CLASS, IB_SMI_CLASS, IB_PERFORMANCE_CLASS};
  std::string name = adapter;
  port_ = mad_rpc_open_port(name.empty() ? nullptr : name.data(), number, classes.data(),
                            classes.size());
  if (port_ == nullptr)
    fail("cannot open an InfiniBand port; load the module ib_umad, or give --adapter and --port");
}

MadPort::~MadPort() { mad_rpc_close_port(port_); }

void MadPort::send(const Query& query, uint32_t id) {
  const bool is_an_smp = query.management_class != IB_PERFORMANCE_CLASS;
  ib_rpc_t call{.mgtclass = query.management_class,
                .method = query.method,
                .attr = {query.attribute, query.modifier},
                .dataoffs = IB_SMP_DATA_OFFS,
                .datasz = IB_SMP_DATA_SIZE,
                .mkey = is_an_smp ? m_key_ : 0,
                .trid = id};
  ib_portid_t target{
      .lid = query.lid, .qp = is_an_smp ? 0U : 1U, .qkey = is_an_smp ? 0U : IB_DEFAULT_QP1_QKEY};
  target.drpath.cnt = static_cast<int>(query.route.size());
  std::ranges::copy(query.route, &target.drpath.p[1]);
  Attribute payload = query.payload.value_or(Attribute());
  Datagram datagram;
  const int size = mad_build_pkt(datagram.umad(), &call, &target, nullptr, payload.bytes.data());
  checked(umad_send(mad_rpc_portid(port_), mad_rpc_class_agent(port_, query.management_class),
                    datagram.umad(), size, milliseconds_of(query.timeout), retries),
          "send a management datagram");
}

void MadPort::ask(const std::vector<Query>& queries) {
  std::map<uint32_t, const Query*> outstanding;
  Datagram reply;
  for (auto next = queries.begin(); next != queries.end() || !outstanding.empty();) {
    for (; next != queries.end() && outstanding.size() < max_outstanding; ++next) {
      send(*next, next_id_);
      outstanding[next_id_++] = &*next;
      next_id_ += next_id_ == 0 ? 1 : 0;  // For zero, libibmad would make one up.
    }
    // The kernel reports each query that times out, so this limit is only for a port that hangs.
    const Duration limit = outstanding.begin()->second->timeout * (retries + 1) + 5s;
    int size = IB_MAD_SIZE;
    if (umad_recv(mad_rpc_portid(port_), reply.umad(), &size, milliseconds_of(limit)) < 0)
      fail("this machine's InfiniBand port does not answer");
    const auto answered = outstanding.extract(reply.id());
    if (!answered || !reply.is_a_success()) continue;
    Attribute attribute;
    std::copy_n(reply.mad() + IB_SMP_DATA_OFFS, attribute.bytes.size(), attribute.bytes.begin());
    answered.mapped()->on_answer(attribute);
  }
}

}  // namespace nimbus::fabric_agent
