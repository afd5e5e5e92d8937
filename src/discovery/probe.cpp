#include "discovery/probe.h"

#include <atomic>
#include <thread>

#include "api/bmc_secrets.h"
#include "base/text.h"
#include "http/certificate.h"

namespace nimbus::discovery {
namespace {

constexpr size_t max_probes_at_once = 32;
constexpr Duration handshake_timeout = 10s;

Device log_in(const Target& target, const std::string& secret, const Access& access,
              const std::string& certificate) {
  const SecretData stored = secret.empty() ? SecretData() : access.secrets.at(secret);
  SecretData data = stored;
  if (!target.username.empty()) data["username"] = target.username;
  if (!target.password.empty()) data["password"] = target.password;
  if (access.pins) {
    data.erase("ca.crt");
    data["pinned.crt"] = certificate;
  }
  if (secret.empty() && (!access.pins || target.username.empty()))
    fail("give --secret; or give --pin, with a username and password in its row");
  const redfish::Address address = must(redfish::Address::parse(target.address));
  redfish::Login login = must(redfish::Login::parse(data, secret));
  login.try_first(
      api::bmc_secret::passwords_in(api::bmc_secret::made_for(address.url, access.own)));
  redfish::Bmc bmc(address, login, http::Client());
  return {target, bmc.identity(), data == stored ? secret : "",
          data == stored ? SecretData() : data};
}

// Nothing for an unused address of a range.
std::optional<Device> probe_one(const Target& target, const Access& access) {
  const auto certificate =
      http::certificate_at(must(redfish::Address::parse(target.address)).url, handshake_timeout);
  if (!certificate && target.is_of_a_range) return std::nullopt;
  if (!certificate) fail("nothing answers HTTPS there");
  std::vector<std::string> secrets =
      target.secret.empty() ? access.usual : std::vector{target.secret};
  if (secrets.empty()) secrets.emplace_back();
  std::vector<std::string> refusals;
  for (const std::string& secret : secrets) {
    try {
      return log_in(target, secret, access, *certificate);
    } catch (const Failure& refusal) {
      refusals.push_back(secrets.size() == 1 ? refusal.what()
                                             : fmt::format("with {}, {}", secret, refusal));
    }
  }
  throw Failure(join(refusals, "; "));
}

}  // namespace

Findings probe(const std::vector<Target>& targets, const Access& access) {
  std::vector<Result<std::optional<Device>>> results(targets.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t place = next++; place < targets.size(); place = next++) {
      try {
        results[place] = probe_one(targets[place], access);
      } catch (const std::exception& problem) {
        results[place] = error("{}: {}", targets[place].address, one_line(problem.what()));
      }
    }
  };
  std::vector<std::jthread> workers(std::min(targets.size(), max_probes_at_once));
  for (std::jthread& worker : workers) worker = std::jthread(work);
  workers.clear();

  Findings findings;
  for (auto& result : results) {
    if (!result) findings.problems.emplace_back(result.error().what());
    if (result && *result) findings.devices.push_back(std::move(**result));
  }
  return findings;
}

}  // namespace nimbus::discovery
