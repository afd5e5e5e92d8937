#include "controller/networks/balancer_filters.h"

#include "base/text.h"

namespace nimbus::controller {
namespace {

constexpr const char* ranges_annotation = "service.beta.kubernetes.io/load-balancer-source-ranges";

// Kubernetes allows spaces around it, and host bits.
std::optional<Prefix> parse_source_range(std::string_view text) {
  const auto parts = split(trim(text), '/');
  const auto address = Ip::parse(parts.front());
  const auto length = parse_number<unsigned>(parts.back());
  if (parts.size() != 2 || !address || !length || *length > bits_in(address->family()))
    return std::nullopt;
  return Prefix(*address, *length);
}

std::vector<std::string> source_ranges_of(const kube::Service& service) {
  if (!service.source_ranges.empty()) return service.source_ranges;
  const std::string annotated = value_in(service.annotations, ranges_annotation);
  return trim(annotated).empty() ? std::vector<std::string>() : split(annotated, ',');
}

// Empty for any client, and nothing for none.
std::optional<std::vector<Prefix>> sources_of(const kube::Service& service, const Ip& address,
                                              Events& problems) {
  const std::vector<std::string> ranges = source_ranges_of(service);
  if (ranges.empty()) return std::vector<Prefix>();
  std::set<Prefix> valid;
  const std::string* invalid = nullptr;
  for (const std::string& text : ranges) {
    const auto range = parse_source_range(text);
    if (!range) invalid = &text;
    if (range && range->family() == address.family()) valid.insert(*range);
  }
  if (invalid != nullptr)
    problems.push_back(not_ready("InvalidSourceRange",
                                 "the source range '{}' admits no client; write one such as "
                                 "192.0.2.0/24",
                                 excerpt(*invalid, 60)));
  if (valid.empty()) {
    problems.push_back(not_ready(
        "NoSourceRange", "{} is closed, as no source range is of its family; add one", address));
    return std::nullopt;
  }
  std::vector<Prefix> sources;
  for (const Prefix& range : valid)  // Each comes before those inside it.
    if (sources.empty() || !sources.back().contains(range)) sources.push_back(range);
  if (sources.front().length() == 0) sources.clear();
  return sources;
}

std::vector<config::ServicePort> served_ports_of(const kube::Service& service, Events& problems) {
  std::set<config::ServicePort> ports;
  const kube::Port* invalid = nullptr;
  for (const kube::Port& port : service.ports) {
    if (const auto served = service_port_of(port))
      ports.insert(*served);
    else
      invalid = &port;
  }
  if (invalid != nullptr)
    problems.push_back(not_ready("UnsupportedPort", "{}/{} is closed; use a TCP, UDP or SCTP port",
                                 excerpt(invalid->protocol, 20), invalid->number));
  if (service.ports.empty())
    problems.push_back(not_ready("UnsupportedPort", "it is closed, as it has no ports; add one"));
  return {ports.begin(), ports.end()};
}

}  // namespace

std::optional<config::ServicePort> service_port_of(const kube::Port& port) {
  const auto parsed = config::ServicePort::parse(fmt::format("{}/{}", port.protocol, port.number));
  return parsed ? std::optional(*parsed) : std::nullopt;
}

bool BalancerFilters::fill(config::SharedAddress& shared, const kube::Service& service,
                           Events& problems) {
  auto ports = served_ports_of(service, problems);
  auto sources = sources_of(service, shared.address, problems);
  if (ports.empty() || !sources) return false;
  const auto fits = [&](size_t count, size_t limit, const char* what) {
    if (count > limit)
      problems.push_back(not_ready("LimitExceeded",
                                   "{} is closed, as a cluster's load balancers may have {} {} in "
                                   "all; remove some",
                                   shared.address, limit, what));
    return count <= limit;
  };
  if (!fits(ports_ + ports.size(), limits::max_balancer_ports, "ports") ||
      !fits(sources_ + sources->size(), limits::max_balancer_sources, "source ranges"))
    return false;
  ports_ += ports.size();
  sources_ += sources->size();
  shared.ports = std::move(ports);
  shared.sources = std::move(*sources);
  shared.has_client_affinity = service.has_client_affinity;
  return true;
}

}  // namespace nimbus::controller
