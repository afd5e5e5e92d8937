// What an API server sends: watch streams and lists, read into each kind that Nimbus follows.
#include <filesystem>

#include "api/attestation.h"
#include "api/console.h"
#include "api/dpu.h"
#include "api/fabric.h"
#include "api/firewall.h"
#include "api/fleet_work.h"
#include "api/machine.h"
#include "api/node_pool.h"
#include "api/operations.h"
#include "api/public_ip.h"
#include "api/tenant.h"
#include "api/usage.h"
#include "api/vpc.h"
#include "api/zone.h"
#include "base/files.h"
#include "base/json.h"
#include "http/lines.h"
#include "kube/certificate_request.h"
#include "kube/lease.h"
#include "kube/resource_quota.h"
#include "kube/role_binding.h"
#include "kube/secret.h"
#include "kube/service.h"
#include "kube/workloads.h"
#include "target.h"

namespace nimbus::fuzz {
namespace {

// Only the kind bad_field tells a cache which part of an object to do without.
template <class T>
void read_if_of_kind(const std::string& kind, const Field& object) try {
  if (kind != T::kind.name) return;
  kube::read_or_salvage<T>(object);
  T::read(object);
} catch (const Failure& problem) {
  require(problem.is(ErrorKind::bad_field),
          fmt::format("an error spoils only its own object: {}", problem));
}

template <class... Kinds>
void read_as_one_of(const Field& object) {
  const std::string kind = object["kind"].text();
  (read_if_of_kind<Kinds>(kind, object), ...);
}

void read_object(const Field& object) {
  read_as_one_of<api::AddressRecord, api::Attestation, api::Cluster, api::DirectConnect, api::Dpu,
                 api::Fabric, api::FirewallPolicy, api::FirmwareBaseline, api::Machine,
                 api::Membership, api::NodeImage, api::NodePool, api::PublicIp, api::Recovery,
                 api::RuleSet, api::Trace, api::Vpc, api::VpcAttachment, api::VpcPeering, api::Zone,
                 kube::CertificateRequest, kube::Job, kube::Lease, kube::Namespace, kube::Node,
                 kube::Pod, kube::ResourceQuota, kube::Secret, kube::Service, kube::EndpointSlice>(
      object);
  read_as_one_of<api::ConsoleSession, api::DataplaneRollout, api::MachineOrder, api::Maintenance,
                 api::PowerRequest, api::Tenant, api::UsageRecord, kube::RoleBinding>(object);
}

void run_watch(ByteView input) {
  const auto serve = [&](const kube::Request& request) {
    http::LineSplitter lines(request.on_line);
    for (const Bytes& piece : messages_in(input)) lines(as_text(piece));
    lines("\n");
    return kube::Response{200};
  };
  is_accepted([&] {
    kube::Client(serve, "fuzz").watch({kube::Pod::kind}, 1, {}, [](auto&, const Field& object) {
      read_object(object);
    });
  });
}

// The input is the first page, and then the refusal of the second.
void run_list(ByteView input) {
  long status = 200;
  const auto serve = [&](const kube::Request&) {
    return kube::Response{std::exchange(status, 429), as_text(input)};
  };
  is_accepted([&] { kube::Client(serve, "fuzz").list({kube::Pod::kind}, read_object); });
}

std::vector<Json> documents_under(const std::string& directory) {
  std::vector<Json> documents;
  for (const auto& file : std::filesystem::directory_iterator(directory)) {
    if (file.path().extension() != ".yaml") continue;
    const std::string text = read_file(file.path());
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find("\n---\n", start), text.size());
      documents.push_back(yaml_as_json(text.substr(start, end - start)));
    }
  }
  return documents;
}

// With every field that `schema` has, since the mutator makes up no keys.
Json instance_of(const Field& schema) {
  if (schema["enum"]) return schema["enum"].items().back().json();
  const std::string type = schema["type"].text_or_empty();
  if (type == "array") return Json::array({instance_of(schema["items"])});
  if (type == "boolean") return true;
  if (type == "integer") return schema["minimum"].value_or<int64_t>(1);
  if (type != "object")
    return schema["format"].text_or_empty() == "date-time" ? "2030-01-02T03:04:05Z" : "a";
  Json object = Json::object();
  for (const auto& [key, field] : schema["properties"].members()) object[key] = instance_of(field);
  return object;
}

// The first of that kind, once with each field that it lacks.
void add_variants(std::vector<Json>& objects, const Field& definition) {
  const Json kind = definition["spec"]["names"]["kind"].json();
  const auto found = std::ranges::find(objects, kind, [](Json& one) { return one["kind"]; });
  require(found != objects.end(), "each kind has a seed");
  const Json original = *found;
  const Field version = definition["spec"]["versions"].items().front();
  for (const char* part : {"spec", "status"}) {
    for (const auto& [key, schema] :
         version["schema"]["openAPIV3Schema"]["properties"][part]["properties"].members())
      if (!Field(original)[part][key])
        objects.emplace_back(original)[part][key] = instance_of(schema);
  }
}

std::vector<Json> seed_objects() {
  std::vector<Json> objects = documents_under(NIMBUS_SOURCE_DIR "/examples");
  for (const Json& object : documents_under(NIMBUS_SOURCE_DIR "/examples/site"))
    objects.push_back(object.contains("items") ? object["items"].front() : object);
  for (const Json& object : yaml_as_json(source_file("tests/fuzz/seeds/objects.yaml")))
    objects.push_back(object);
  for (const Json& definition : documents_under(NIMBUS_DEPLOY "/crds"))
    add_variants(objects, Field(definition));
  for (Json& object : objects) {
    object["metadata"]["name"] = "a";
    object["metadata"]["resourceVersion"] = "2";
  }
  return objects;
}

std::vector<Bytes> watch_seeds() {
  std::vector<Bytes> seeds{as_bytes(R"({"type": "ERROR", "object": {"code": 410}})")};
  for (const Json& object : seed_objects())
    seeds.push_back(json_bytes({{"type", "MODIFIED"}, {"object", object}}));
  seeds.push_back(joined({seeds.back(), as_bytes("\n"), seeds.front()}));
  return seeds;
}

std::vector<Bytes> list_seeds() {
  return {as_bytes(R"({"metadata": {"resourceVersion": "2"}, "items": [{"kind": "Namespace"}]})"),
          as_bytes(R"({"metadata": {"resourceVersion": "2", "continue": "a"}, "message": "no",
                       "details": {"causes": [{"reason": "DisruptionBudget", "message": "m"}]}})")};
}

}  // namespace

Target watch_target() { return {{run_watch, watch_seeds, true}, {run_list, list_seeds, true}}; }

}  // namespace nimbus::fuzz
