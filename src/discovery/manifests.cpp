#include "discovery/manifests.h"

#include <yaml-cpp/emitter.h>

#include "base/crypto.h"
#include "base/text.h"

namespace nimbus::discovery {
namespace {

constexpr size_t max_name = 50;  // With room for "-dpu1-bmc".

// Such as "poweredge-r750", which does for an object's name and a label's value.
std::string as_name(const std::string& text) {
  std::string name;
  for (const char c : lower_case(text.substr(0, max_name)))
    if (is_word(std::string(1, c), ""))
      name += c;
    else if (!name.empty() && name.back() != '-')
      name += '-';
  if (name.ends_with('-')) name.pop_back();
  return name;
}

// A GH200 lists no cards, so there the DPU is known by a MAC address in the boot entries.
bool is_plugged_into(const redfish::Identity& dpu, const redfish::Identity& host) {
  return host.card_serials.contains(dpu.serial) ||
         std::ranges::find_first_of(dpu.macs, host.macs) != dpu.macs.end();
}

bool is_same_address(const std::string& one, const std::string& other) {
  const auto first = redfish::Address::parse(one);
  const auto second = redfish::Address::parse(other);
  return first && second && first->url == second->url;
}

bool has_device(const api::Machine& machine, const Device& device) {
  for (const auto& [part, bmc] : machine.bmcs())
    if (is_same_address(bmc.address, device.target.address)) return true;
  for (const api::MachineDpu& dpu : machine.spec.dpus)
    for (const api::HostInterface& interface : dpu.interfaces)
      if (std::ranges::count(device.identity.macs, interface.mac) > 0) return true;
  return false;
}

// Every text is quoted, or a serial number such as 1e3 would be read as a number.
void emit(YAML::Emitter& out, const Json& value) {
  if (value.is_string()) {
    out << YAML::DoubleQuoted << value.get<std::string>();
    return;
  }
  out << (value.is_object() ? YAML::BeginMap : YAML::BeginSeq);
  for (const auto& [key, member] : value.items()) {
    if (value.is_object()) out << YAML::Key << key << YAML::Value;
    emit(out, member);
  }
  out << (value.is_object() ? YAML::EndMap : YAML::EndSeq);
}

class Registrar {
 public:
  Registrar(const Site& site, const api::Objects<api::Machine>& registered)
      : site_(site), registered_(registered) {}

  Manifests manifests;

  // Returns whether some Machine has it already.
  bool note_if_registered(const Device& device) {
    for (const api::Machine& machine : registered_) {
      if (!has_device(machine, device)) continue;
      manifests.notes.push_back(fmt::format("{}: it is registered already, in Machine {}",
                                            device.target.address, machine.meta.id.name));
      return true;
    }
    return false;
  }

  void add_problem(const Device& device, const std::string& what) {
    manifests.problems.push_back(fmt::format("{}: {} {} {}", device.target.address,
                                             device.identity.model, device.identity.serial, what));
  }

  void add_machine(const Device& host, const std::vector<const Device*>& dpus) {
    const Target& target = host.target;
    if (!target.name.empty() && !is_word(target.name, "-_., /"))
      return add_problem(host,
                         fmt::format("cannot be named '{}'; use ASCII letters, digits and '-'",
                                     excerpt(target.name, 60)));
    const std::string name = as_name(target.name.empty() ? host.identity.serial : target.name);
    if (name.empty() || registered_.find(name) != nullptr || !names_.insert(name).second)
      return add_problem(host, "needs a name of its own; give it one in a CSV file");

    api::Machine::Spec spec{.zone = site_.zone};
    spec.instance_type = target.instance_type.empty() ? site_.instance_type : target.instance_type;
    if (const std::string rack = target.rack.empty() ? site_.rack : target.rack; !rack.empty())
      spec.topology["rack"] = rack;
    spec.bmc = access_to(host, name);
    for (const Device* dpu : dpus) {
      const size_t nth = spec.dpus.size() + 1;
      api::MachineDpu& listed = spec.dpus.emplace_back();
      listed.name = dpus.size() == 1 ? name + "-dpu" : fmt::format("{}-dpu{}", name, nth);
      listed.bmc = access_to(*dpu, listed.name);
      for (const Mac mac : dpu->identity.macs)
        listed.interfaces.push_back({fmt::format("eth{}", listed.interfaces.size()), mac});
    }
    Json json = spec.to_json();
    if (spec.topology.empty()) json.erase("topology");
    manifests.objects.push_back(
        {{"apiVersion", api::version},
         {"kind", api::Machine::kind.name},
         {"metadata", {{"name", name}, {"labels", {{model_label, as_name(host.identity.model)}}}}},
         {"spec", std::move(json)}});
  }

 private:
  api::BmcAccess access_to(const Device& device, const std::string& name) {
    if (!device.secret.empty()) return {device.target.address, device.secret};
    Json secret{{"apiVersion", "v1"},
                {"kind", "Secret"},
                {"metadata", {{"name", name + "-bmc"}, {"namespace", api::system_namespace}}}};
    for (const auto& [key, value] : device.new_secret) secret["data"][key] = to_base64(value);
    manifests.objects.push_back(std::move(secret));
    return {device.target.address, name + "-bmc"};
  }

  const Site& site_;
  const api::Objects<api::Machine>& registered_;
  std::set<std::string> names_;
};

}  // namespace

std::string Manifests::yaml() const {
  std::string text;
  for (const Json& object : objects) {
    YAML::Emitter out;
    emit(out, object);
    text += fmt::format("---\n{}\n", out.c_str());
  }
  return text;
}

Manifests manifests_for(const std::vector<Device>& devices, const Site& site,
                        const api::Objects<api::Machine>& registered) {
  Registrar registrar(site, registered);
  std::vector<const Device*> hosts;
  std::vector<const Device*> dpus;
  for (const Device& device : devices)
    if (!registrar.note_if_registered(device))
      (device.identity.is_dpu ? dpus : hosts).push_back(&device);

  std::map<const Device*, std::vector<const Device*>> dpus_by_host;
  for (const Device* dpu : dpus) {
    std::vector<const Device*> owners = hosts;
    std::erase_if(owners, [&](const Device* host) {
      return !is_plugged_into(dpu->identity, host->identity);
    });
    if (dpu->identity.macs.empty())
      registrar.add_problem(*dpu, "does not give its MAC addresses; switch its host on");
    else if (owners.size() != 1)
      registrar.add_problem(*dpu, owners.empty() ? "is in none of the hosts that were found"
                                                 : "is listed by more than one host");
    else
      dpus_by_host[owners.front()].push_back(dpu);
  }
  for (const Device* host : hosts)
    if (dpus_by_host.contains(host))
      registrar.add_machine(*host, dpus_by_host.at(host));
    else
      registrar.add_problem(*host, "has none of the DPUs that were found");
  return std::move(registrar.manifests);
}

}  // namespace nimbus::discovery
