#include "dpu_operator/operator.h"

#include "base/files.h"
#include "base/text.h"
#include "kube/status.h"

namespace nimbus::dpu_operator {
namespace {

// Undoes a change that someone made over the socket under our own version.
constexpr Duration resend_interval = 30s;

std::map<std::string, std::string> shortages_in(const Field& status) {
  std::map<std::string, std::string> shortages;
  for (const Field& port : status["ports"].items()) {
    if (port["nat"]["exhausted"].value_or(false))
      shortages[port["name"].text()] = api::shortage::nat_ports;
    if (port["flowsFull"].value_or(false)) shortages[port["name"].text()] = api::shortage::flows;
  }
  return shortages;
}

std::map<std::string, std::string> port_vpcs_in(const Field& status) {
  std::map<std::string, std::string> vpcs;
  for (const Field& port : status["ports"].items())
    if (const std::string vpc = port["vpc"].text(); !vpc.empty()) vpcs[port["name"].text()] = vpc;
  return vpcs;
}

api::RouterSession session_in(const Field& bgp) {
  const bool is_established = bgp["state"].text() == "Established";
  return {is_established, bgp["bfd"].value_or(false), bgp["routes"].value_or(0),
          is_established ? "" : bgp["problem"].text()};
}

}  // namespace

Operator::Operator(const kube::Client& client, const Settings& settings, const Notifier& notifier)
    : client_(client),
      settings_(settings),
      dataplane_(settings.dataplane_socket),
      link_(client, settings.dpu, settings.heartbeat_lifetime, notifier),
      rule_sets_(client),
      fabric_(settings.uplinks, notifier),
      boot_files_(client, settings.dpu, settings.boot, notifier) {}

void Operator::reconcile(Instant now) {
  const std::optional<ManagementSnapshot> snapshot = link_.read();
  if (!snapshot) return resume_fabric();
  const api::Dpu& dpu = snapshot->dpu;
  has_seen_rollback_ |= snapshot->has_seen_rollback;
  DataplaneState dataplane = observe_dataplane();
  dataplane.is_ahead = is_ahead(dpu, dataplane.version, has_seen_rollback_);
  if (!dataplane.is_ahead) dataplane.refusal = snapshot->unreadable;
  if (snapshot->is_current && snapshot->unreadable.empty() &&
      (!dataplane.is_ahead || dpu.is_told_to_revert()))
    obey(*snapshot, dataplane, now);
  else
    resume_fabric();
  has_seen_rollback_ &= dataplane.is_ahead;
  if (dataplane.is_ahead && dataplane.unreachable.empty()) observe_public_addresses(dataplane);
  if (dataplane.unreachable.empty()) link_.note_in_force(dataplane.version);

  // Just after a restart, not knowing about FRR is no reason to say that it is down.
  const FabricState fabric = fabric_.state();
  if (!fabric.checked && fabric.problem.empty() && !dataplane.is_ahead) return;
  status_ = status_for(dpu, dataplane, fabric);
  if (snapshot->is_current && dataplane.unreachable.empty()) status_->roll_call = dpu.recovery;
  status_->enrolment = settings_.enrolment;
  status_->boot = boot_files_.report(dataplane.dhcp_replies);
  detect_flaps(dpu, now);
  status_->answers = answer_probes(dpu);
  if (!snapshot->awaits_groups) report(dpu, *status_, now);
}

void Operator::obey(const ManagementSnapshot& snapshot, DataplaneState& dataplane, Instant now) {
  const api::Dpu& dpu = snapshot.dpu;
  fabric_.want(identity_for(dpu));
  // A data plane that does not answer may be ahead, and its host another tenant's.
  if (dataplane.unreachable.empty()) {
    // First, so that a port never joins a VPC with the files of the one before.
    boot_files_.want(dpu.spec.boot);
    if (const auto wanted = wanted_network(snapshot))
      converge(*wanted, dataplane, now);
    else
      dataplane.refusal = rule_sets_.unreadable();
    boot_files_.list_vlans(dpu.spec);
    dataplane.lacks_groups = !snapshot.groups;
  }
  upgrade(dpu, dataplane);
  tune(dpu, dataplane);
}

// A DPU that restarts and has no orders to go by joins the fabric as it last did.
void Operator::resume_fabric() {
  try {
    if (const Field evpn = dataplane_.status()["evpn"])
      fabric_.want(FabricIdentity{evpn["vtep"].as<Ip4>(), evpn["asn"].as<uint32_t>()});
  } catch (const Failure&) {
    return;  // The data plane is starting too, and the next pass asks again.
  }
}

metrics::Observation Operator::observation() const {
  metrics::Observation seen;
  seen.add("nimbus_operator_configs_applied_total", "Configs put in force.", {}, configs_applied_);
  seen.add("nimbus_operator_configs_refused_total", "Times that the data plane refused a config.",
           {}, configs_refused_);
  if (!status_) {
    seen.unready = "it has not yet seen its DPU object and FRR";
    return seen;
  }
  seen.add("nimbus_operator_applied_generation", "The generation in force.", {},
           status_->applied_generation);
  for (const api::Uplink& uplink : status_->uplinks)
    seen.add("nimbus_operator_uplink_up", "Whether its BGP session is up.",
             {{"uplink", uplink.name}}, uplink.is_up);
  if (!status_->ready.ok) seen.unready = status_->ready.message;
  return seen;
}

std::optional<config::Network> Operator::wanted_network(const ManagementSnapshot& snapshot) {
  auto policies = rule_sets_.fetch_for(snapshot.dpu);
  if (!snapshot.groups || !policies) return std::nullopt;
  return network_for(snapshot.dpu, *snapshot.groups, std::move(*policies));
}

// Each is asked once, so that the steps which the controller has read stay as they were.
api::Dpu::Probes Operator::answer_probes(const api::Dpu& dpu) const {
  api::Dpu::Probes answers;
  for (const auto& [id, probe] : dpu.probes) {
    if (dpu.status.answers.contains(id)) {
      answers[id] = dpu.status.answers.at(id);
      continue;
    }
    Json request = Json::parse(probe);
    if (!request.is_object()) continue;
    request["call"] = request.contains("report") ? "report" : "trace";
    try {
      answers[id] = serialise(dataplane_.call(request).json());
    } catch (const Failure& problem) {
      const char* message =
          problem.is_an_answer() ? problem.what() : "a data plane on the packet's way is down";
      answers[id] = serialise({{"error", message}});
    }
  }
  return answers;
}

DataplaneState Operator::observe_dataplane() try {
  const Field status = dataplane_.status();
  DataplaneState state;
  state.version = status["version"].text();
  state.evpn_established = status["evpn"]["established"].value_or(false);
  state.run = status["run"].text();
  state.tuning = config::Tuning::read(status["tuning"]);
  state.upgrade = status["upgrade"].maybe<config::Upgrade>();
  state.config_level = status["configLevel"].value_or(1);
  state.lost_state =
      excerpt(join(status["lostState"].list<std::string>(), "; "), limits::max_problem_bytes - 100);
  state.port_vpcs = port_vpcs_in(status);
  for (const Field& port : status["ports"].items()) {
    const std::string name = port["name"].text();
    state.dhcp_replies[name] = port["dhcpReplies"].value_or<uint64_t>(0);
    if (port["role"].text() == "host" && !port["vlan"]) state.host_ports.push_back(name);
    if (const Field bgp = port["bgp"]) state.sessions[name] = session_in(bgp);
  }
  state.shortages = shortages_in(status);
  state.nat_demand = nat_demand_.observe(status, Clock::now());
  state.public_keys = status["encryption"]["publicKeys"].list<config::PublicKey>();
  return state;
} catch (const Failure& problem) {
  return {.unreachable = problem.what()};
}

// Once for each config, as the list of routes may be long.
void Operator::observe_public_addresses(DataplaneState& dataplane) try {
  if (public_addresses_version_ != dataplane.version) {
    public_addresses_ =
        public_addresses_in(dataplane_.status(), dataplane_.call({{"call", "routes"}}));
    public_addresses_version_ = dataplane.version;
  }
  dataplane.public_addresses = public_addresses_;
} catch (const Failure& problem) {
  dataplane.unreachable = problem.what();
}

void Operator::converge(const config::Network& wanted, DataplaneState& dataplane, Instant now) {
  const bool was_ahead = dataplane.is_ahead;
  try {
    if (!dataplane.is_upgrading() && (dataplane.version != wanted.version || now >= next_resend_)) {
      dataplane_.apply(wanted);
      if (dataplane.version != wanted.version) ++configs_applied_;
      next_resend_ = now + resend_interval;
      dataplane = observe_dataplane();
    }
  } catch (const Failure& problem) {
    if (problem.is_an_answer()) ++configs_refused_;
    (problem.is_an_answer() ? dataplane.refusal : dataplane.unreachable) = problem.what();
  }
  const bool is_in_force = dataplane.version == wanted.version;
  dataplane.is_ahead = was_ahead && !is_in_force;
  if (!is_in_force) return;
  dataplane.keys_in_force = keys_digests(wanted);
  dataplane.nat_holders = nat_digests(wanted);
}

void Operator::detect_flaps(const api::Dpu& dpu, Instant now) {
  for (api::Uplink& uplink : status_->uplinks) {
    const std::string path = fmt::format("/sys/class/net/{}/carrier_down_count", uplink.name);
    const auto losses = file_exists(path) ? parse_number<uint64_t>(trim(read_file(path))) : 0;
    const auto stored = std::ranges::find(dpu.status.uplinks, uplink.name, &api::Uplink::name);
    const bool was_flapping = stored != dpu.status.uplinks.end() && stored->is_flapping;
    FlapDetector& detector =
        flaps_.try_emplace(uplink.name, settings_.flap_window, was_flapping, now).first->second;
    uplink.is_flapping = detector.is_flapping(losses.value_or(0), now);
  }
}

// By a file, so that settings with which the data plane cannot start can still be taken back.
void Operator::tune(const api::Dpu& dpu, const DataplaneState& dataplane) const {
  if (!dpu.spec.network || settings_.tuning_file.empty()) return;
  const config::Tuning& wanted = dpu.spec.network->dataplane;
  const std::string text = serialise(wanted.to_json());
  try {
    if (!file_exists(settings_.tuning_file) || read_file(settings_.tuning_file) != text) {
      make_directories(directory_of(settings_.tuning_file));
      replace_file(settings_.tuning_file, text);
    }
    if (dataplane.run.empty() || dataplane.is_upgrading() || dataplane.tuning == wanted) return;
    if (dataplane_.status()["tuningFile"].text() != settings_.tuning_file)
      fail("its platform.tuningFile is not {}", settings_.tuning_file);
    log::info("restarting the data plane with {}", text);
    dataplane_.call({{"call", "restart"}});
  } catch (const Failure& problem) {
    log::warning("cannot give the data plane its settings: {}", problem.what());
  }
}

void Operator::upgrade(const api::Dpu& dpu, DataplaneState& dataplane) const {
  if (!is_upgrade_due(dpu, dataplane)) return;
  try {
    dataplane.upgrade = dataplane_.call({{"call", "upgrade"}, {"id", dpu.upgrade}})["upgrade"]
                            .maybe<config::Upgrade>();
  } catch (const Failure& problem) {
    log::warning("cannot ask for an upgrade: {}", problem.what());
  }
}

// The previous release's schema has no place for the newer fields, so they are then offered only
// now and again.
void Operator::store_status(const api::Dpu& dpu, api::Dpu::Status status, Instant now) {
  if (now >= next_full_status_) {
    try {
      const auto stored = kube::update_status(client_, dpu, status);
      if (stored) link_.note_write(*stored);
      if (stored && (*stored)["status"]["configLevel"].value_or(1) != status.config_level)
        next_full_status_ = now + resend_interval;
      return;
    } catch (const Failure& refusal) {
      if (!refusal.is(ErrorKind::invalid)) throw;
      next_full_status_ = now + resend_interval;
    }
  }
  status.config_level = 1;
  status.lost_state.clear();
  status.nat_holders.clear();
  status.nat_demand.clear();
  status.host_ports.clear();
  status.public_addresses.clear();
  status.boot = {status.boot.id, status.boot.problem};
  if (const auto stored = kube::update_status(client_, dpu, status)) link_.note_write(*stored);
}

void Operator::report(const api::Dpu& dpu, const api::Dpu::Status& status, Instant now) {
  std::string line =
      fmt::format("generation {}: {}", status.applied_generation, status.ready.message);
  try {
    store_status(dpu, status, now);
  } catch (const Failure& problem) {
    if (!problem.is_an_answer())
      line += " (not reported, as the API server is out of reach)";
    else if (!problem.is(ErrorKind::conflict))
      line += fmt::format(" ({})", problem);
  }
  if (std::exchange(last_report_, line) != line) log::info("{}", line);
}

}  // namespace nimbus::dpu_operator
