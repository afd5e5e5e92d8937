#include "hostile_tenant.h"

#include "api/firewall.h"
#include "api/operations.h"
#include "api/public_ip.h"
#include "api/vpc.h"
#include "controller/addresses/quotas.h"
#include "lab_support.h"

namespace nimbus::bench {
namespace {

namespace quota_of = controller::quota;

// Each takes a megabyte of etcd, and seconds of the API server's time.
constexpr int largest_policies = 3;

std::string hostile_name(int number) { return fmt::format("hostile-{}", number); }

// VPCs with different ranges do not overlap. All the host prefixes are public.
Json largest_vpc(int range) {
  Json spec{{"zone", "bench"}};
  for (size_t host = 0; host < limits::max_host_prefixes; ++host) {
    Json item{{"name", fmt::format("host-{}", host)}, {"type", host == 0 ? "PRIMARY" : "ROUTED"}};
    for (size_t n = 0; n < limits::max_prefixes_of_host_prefix; ++n)
      item["prefixes"].push_back(fmt::format("2001:db8:{:x}:{:x}00::/56", 0xf000 + range,
                                             1 + host * limits::max_prefixes_of_host_prefix + n));
    spec["hostPrefixes"].push_back(item);
  }
  for (size_t n = 0; n < limits::max_vpc_prefixes; ++n)
    spec["vpcPrefixes"].push_back(
        {{"name", fmt::format("vpc-{}", n)}, {"value", fmt::format("10.{}.{}.0/24", range, n)}});
  return spec;
}

Json policy_with(size_t ingress_rules, size_t egress_rules = 0) {
  Json spec{{"vpc", hostile_name(0)}};
  for (size_t n = 0; n < ingress_rules + egress_rules; ++n)
    spec[n < ingress_rules ? "ingress" : "egress"].push_back(
        {{"action", "Allow"}, {"protocol", "TCP"}, {"ports", Json::array({1 + n})}});
  return spec;
}

template <class T>
void await_verdicts(const kube::Client& client) {
  const Readiness<T> objects(client);
  if (!eventually([&] { return objects.are_all_judged(); }, 3min, 100ms))
    fail("the controller has not judged every {}", T::kind.name);
}

}  // namespace

int HostileTenant::quota(const char* of) const {
  const auto stored = client_.get(kube::ResourceQuota::kind, {name, quota_of::object_name});
  return static_cast<int>(kube::ResourceQuota::read(stored.value()).hard.at(of));
}

void HostileTenant::create(const kube::Kind& kind, int number, const Json& spec) const {
  create_counted(client_, kind, {name, hostile_name(number)}, spec);
}

void HostileTenant::fill_quotas() const {
  constexpr int ports = limits::max_host_ports;
  for (int n = 0; n < machines; ++n) create_machine(client_, first_machine_ + n, name, ports);

  // The second half ask for prefixes that the first have, and are refused them in every pass.
  const int vpcs = quota(quota_of::vpcs);
  for (int n = 0; n < vpcs; ++n) create(api::Vpc::kind, n, largest_vpc(n % (vpcs / 2)));
  await_verdicts<api::Vpc>(client_);

  // Each Machine keeps one port free. The rest overlap the last VPC that it has joined.
  const int attachments = quota(quota_of::attachments);
  for (int n = 0; n < attachments; ++n) {
    const int vpc = n / machines < ports - 1 ? n / machines : vpcs / 2 + ports - 2;
    create(api::VpcAttachment::kind, n,
           attachment_spec(hostile_name(vpc), first_machine_ + n % machines));
  }
  await_verdicts<api::VpcAttachment>(client_);

  // The last ones add up to too many rules, so each pass compares them with those in force.
  const int policies = quota(quota_of::policies);
  for (int n = 0; n < policies; ++n)
    create(api::FirewallPolicy::kind, n,
           policy_with(n < policies - largest_policies ? 1 : limits::max_rules));
  await_verdicts<api::FirewallPolicy>(client_);

  for (int n = quota(quota_of::public_ips); n-- > 0;)
    create(api::PublicIp::kind, n, Json::object());
  await_verdicts<api::PublicIp>(client_);
  for (int n = quota(quota_of::traces); n-- > 0;)
    create(api::Trace::kind, n, {{"attachment", hostile_name(0)}, {"to", "2001:db8::1"}});
}

double HostileTenant::time_refusal(const kube::Kind& kind, const Json& body,
                                   const std::string& limit) const {
  std::array<double, 3> times{};
  for (double& time : times) {
    time = seconds_for([&] {
      try {
        client_.create(kind, {name, "too-much"}, body);
      } catch (const Failure& refusal) {
        if (std::string_view(refusal.what()).find(limit) != std::string_view::npos) return;
        throw;
      }
      fail("a {} was accepted, in spite of '{}'", kind.name, limit);
    });
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

std::vector<Figure> HostileTenant::time_refusals() const {
  Json too_large{{"spec", policy_with(1)}};
  constexpr size_t label_part = 63;
  for (size_t n = 0; n <= (limits::max_policy_kib << 10) / (2 * label_part); ++n)
    too_large["metadata"]["labels"][fmt::format("{:0{}}", n, label_part)] =
        std::string(label_part, 'v');
  // Neither list is too long by itself, so the API server checks every rule.
  const Json too_long{{"spec", policy_with(limits::max_rules / 2, limits::max_rules / 2 + 1)}};
  return {{"refuse-size", "s",
           time_refusal(api::FirewallPolicy::kind, too_large,
                        fmt::format("is {} KiB", limits::max_policy_kib))},
          {"refuse-count", "s",
           time_refusal(api::Vpc::kind, {{"spec", largest_vpc(0)}},
                        fmt::format("limited: {}={}", quota_of::vpcs, quota(quota_of::vpcs)))},
          {"refuse-rules", "s",
           time_refusal(api::FirewallPolicy::kind, too_long,
                        fmt::format("the limit is {} rules", limits::max_rules))}};
}

}  // namespace nimbus::bench
