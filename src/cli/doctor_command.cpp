// `nimbus doctor`: checks this machine, as a DPU or as one that is to run the lab; or checks a BMC.
#include "api/bmc_secrets.h"
#include "base/json.h"
#include "base/root.h"
#include "base/table.h"
#include "cli/commands.h"
#include "config/control.h"
#include "doctor/bmc.h"
#include "doctor/dpu.h"
#include "doctor/lab_machine.h"
#include "doctor/offload.h"
#include "http/certificate.h"
#include "net/socket.h"

namespace nimbus::cli {
namespace {

struct DoctorOptions {
  doctor::DpuPlaces places;
  std::string config;
  bool for_lab = false;
  bool for_offload = false;
  std::string bmc;
  std::string secret;
  std::string credentials;
  bool pins = false;
  std::string output;
};

std::string secret_of_machine_at(const kube::Client& client, const redfish::Address& address) {
  for (const api::Machine& machine : client.list_all<api::Machine>())
    for (const auto& [part, bmc] : machine.bmcs())
      if (const auto own = redfish::Address::parse(bmc.address); own && own->url == address.url)
        return bmc.secret;
  fail("no Machine has that BMC; give --secret or --credentials");
}

doctor::Findings diagnose_bmc(const DoctorOptions& given) {
  const redfish::Address address = must(redfish::Address::parse(given.bmc));
  std::string name = given.credentials;
  std::map<std::string, std::string> data;
  std::vector<std::string> own_passwords;
  if (given.credentials.empty()) {
    const kube::Client client = connect();
    own_passwords = api::bmc_secret::passwords_in(
        api::bmc_secret::made_for(address.url, own_bmc_secrets(client)));
    name = given.secret.empty() ? secret_of_machine_at(client, address) : given.secret;
    data = bmc_secret(client, name);
  }
  for (const char* key : {"username", "password", "ca.crt", "pinned.crt"})
    if (const std::string path = given.credentials + "/" + key;
        !given.credentials.empty() && file_exists(path))
      data[key] = read_file(path);
  if (given.pins) {
    const auto certificate = http::certificate_at(address.url, 10s);
    if (!certificate) fail("nothing answers at {}", address.url);
    data.erase("ca.crt");
    data["pinned.crt"] = *certificate;
  }
  redfish::Login login = must(redfish::Login::parse(data, name));
  login.try_first(own_passwords);
  return doctor::examine_bmc(address, login, http::Client());
}

doctor::Findings diagnose_offload(const std::string& path) {
  become_root();
  const config::DataplaneClient dataplane(
      config::parse_file(path, read_file(path)).platform.control_socket);
  return doctor::judge_offload(dataplane.call({{"call", "offload"}}));
}

doctor::Findings diagnose(DoctorOptions& given) {
  if (!given.secret.empty() && !given.credentials.empty())
    fail("give either --secret or --credentials");
  if (given.for_offload && (given.for_lab || !given.bmc.empty()))
    fail("--offload goes with neither --lab nor --bmc");
  if (!given.bmc.empty()) return diagnose_bmc(given);
  if (given.pins || !given.secret.empty() || !given.credentials.empty())
    fail("--secret, --credentials and --pin go with --bmc");
  if (given.for_lab && !given.config.empty()) fail("give either --config or --lab");
  must(IpAndPort::parse(given.places.operator_address));
  if (!given.config.empty()) given.places.config = given.config;
  if (given.for_offload) return diagnose_offload(given.places.config);
  const bool is_dpu = !given.config.empty() || file_exists(given.places.config) ||
                      file_exists("/etc/mlnx-release");  // NVIDIA's bundles have it.
  if (is_dpu && !given.for_lab) {
    become_root();
    return judge(doctor::examine_dpu(given.places), WallClock::now());
  }
  if (find_program("sudo")) become_root();
  return judge(doctor::examine_lab());
}

std::string describe_findings(const doctor::Findings& findings) {
  std::vector<Row> rows;
  std::string remedies;
  for (const doctor::Finding& finding : findings) {
    rows.push_back({finding.check, finding.is_problem() ? "PROBLEM" : "ok", finding.found});
    if (finding.is_problem())
      remedies += fmt::format("  {}: {}.\n", finding.check, one_line(finding.remedy));
  }
  return format_table({"CHECK", "RESULT", "FOUND"}, rows) +
         (remedies.empty() ? "" : "\nTo mend, in this order:\n" + remedies);
}

Json finding_as_json(const doctor::Finding& finding) {
  Json json{{"check", finding.check}, {"ok", !finding.is_problem()}, {"found", finding.found}};
  if (finding.is_problem()) json["remedy"] = finding.remedy;
  return json;
}

}  // namespace

void add_doctor(CommandLine& root) {
  static DoctorOptions given;
  CommandLine command = add_cluster_command(
      root, "doctor",
      "Check this DPU, this lab machine or a BMC, and say how to mend each problem");
  command.option("-c,--config", given.config,
                 "The data plane's; by default /etc/nimbus/dataplane.yaml, if there is one");
  command.flag("--lab", given.for_lab, "Check for the lab, even on a DPU");
  command.flag("--offload", given.for_offload,
               "Have the running data plane try each shape of offload rule on each port");
  command.option("--identity", given.places.identity,
                 "The operator's --identity; /etc/nimbus/identity by default");
  command.option("--operator", given.places.operator_address,
                 "The operator's --metrics; 127.0.0.1:9462 by default");
  command.option("--bmc", given.bmc,
                 "Say which steps the BMC at this address supports, by reading only");
  command.option("--secret", given.secret, "Its Secret in nimbus-system; by default its Machine's");
  command.option("--credentials", given.credentials,
                 "In place of a Secret, a directory with a file for each of the same keys");
  command.flag("--pin", given.pins, "Trust the certificate that the BMC shows now");
  add_output_option(command, given.output);
  command.action([] {
    const doctor::Findings findings = diagnose(given);
    fmt::print("{}", given.output == "json" ? serialise(json_list(findings, finding_as_json)) + "\n"
                                            : describe_findings(findings));
    static_cast<void>(std::fflush(stdout));
    const auto problems = std::ranges::count_if(findings, &doctor::Finding::is_problem);
    if (problems > 0) fail("{} of {} checks found a problem", problems, findings.size());
  });
}

}  // namespace nimbus::cli
