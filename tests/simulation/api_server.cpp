#include "api_server.h"

#include "api/attestation.h"
#include "base/crypto.h"
#include "base/text.h"

namespace nimbus::simulation {
namespace {

kube::Response refusal(long status, const std::string& message) {
  return {status, serialise({{"kind", "Status"}, {"message", message}})};
}

std::string unescaped(const std::string& text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); at += text[at] == '%' ? 3 : 1)
    plain += text[at] == '%' ? static_cast<char>(*parse_number<int>(text.substr(at + 1, 2), 16))
                             : text[at];
  return plain;
}

bool has_status_subresource(const std::string& plural) {
  return plural != api::Membership::kind.plural && plural != api::AddressRecord::kind.plural &&
         plural != api::Attestation::kind.plural && plural != api::UsageRecord::kind.plural;
}

// Of a strategic merge patch, Nimbus uses only that conditions merge by their type.
void merge_conditions(const Json& old, Json& change) {
  const Json::json_pointer path("/status/conditions");
  if (!change.contains(path)) return;
  Json merged = old.value(path, Json::array());
  for (const Json& condition : change[path]) {
    const auto same =
        std::ranges::find(merged, condition["type"], [](Json& one) { return one["type"]; });
    if (condition.contains("$patch") && same != merged.end())
      merged.erase(same);
    else if (same != merged.end())
      same->merge_patch(condition);
    else if (!condition.contains("$patch"))
      merged.push_back(condition);
  }
  change[path] = merged;
}

void copy_member(const Json& from, const char* key, Json& to) {
  if (from.contains(key))
    to[key] = from[key];
  else
    to.erase(key);
}

template <class... Kinds>
void keep_typed(const std::string& plural, const Json& object, bool is_deleted,
                Objects<Kinds>&... kinds) {
  const auto keep = [&]<class T>(Objects<T>& all) {
    if (plural != T::kind.plural) return;
    T typed = kube::read_or_salvage<T>(Field(object));
    is_deleted ? all.erase(typed.meta.id) : all.put(std::move(typed));
  };
  (keep(kinds), ...);
}

}  // namespace

ApiServer::Target::Target(const std::string& path) {
  const std::vector<std::string> halves = split(path, '?');
  std::vector<std::string> words = split(halves[0], '/');
  words.erase(words.begin(), words.begin() + (words[1] == "api" ? 3 : 4));
  if (words.size() > 2 && words[0] == "namespaces") {
    id.namespace_name = unescaped(words[1]);
    words.erase(words.begin(), words.begin() + 2);
  }
  words.resize(3);
  std::tie(plural, id.name, subresource) = std::tuple(words[0], unescaped(words[1]), words[2]);
  for (const std::string& pair : split(halves.size() > 1 ? halves[1] : "", '&'))
    if (const size_t equals = pair.find('='); equals != std::string::npos)
      query[pair.substr(0, equals)] = unescaped(pair.substr(equals + 1));
}

// A selector is one field's value, or one label's presence.
bool ApiServer::Target::selects(const Json& object) const {
  const Field root(object);
  const std::vector<std::string> field = split(value_in(query, "fieldSelector"), '=');
  const std::vector<std::string> path = split(field[0], '.');
  const std::string label = value_in(query, "labelSelector");
  return (id.namespace_name.empty() || root["metadata"]["namespace"].text() == id.namespace_name) &&
         (field.size() < 2 || root[path[0]][path[1]].text_or_empty() == field[1]) &&
         (label.empty() || root["metadata"]["labels"][label]);
}

ApiServer::Collection& ApiServer::collection(const std::string& plural) {
  return collections_.try_emplace(plural, time_).first->second;
}

kube::Response ApiServer::serve(const kube::Request& request) {
  const Target target(request.path);
  if (request.method == "GET" && target.id.name.empty())
    return request.on_line ? watch(target, request) : list(target);
  if (target.plural == "events") return {201, "{}"};
  if (target.id.name.empty()) return create(target, Json::parse(request.body));

  const auto& objects = collection(target.plural).objects;
  const auto found = objects.find(target.id);
  if (found == objects.end())
    return request.content_type == "application/apply-patch+yaml"
               ? create(target, Json::parse(request.body))
               : refusal(404, target.id.text() + " not found");
  const std::shared_ptr<const Json> old = found->second;
  if (request.method == "GET") return {200, serialise(*old)};
  if (request.method == "DELETE") return remove(target, *old, Json::parse(request.body));
  return request.method == "POST" ? evict(target, *old) : patch(target, *old, request);
}

kube::Response ApiServer::list(const Target& target) {
  Json page{{"metadata", {{"resourceVersion", std::to_string(version_)}}},
            {"items", Json::array()}};
  // A list of one is only ever asked for its version.
  if (target.query.at("limit") == "1") return {200, serialise(page)};
  for (const auto& [id, object] : collection(target.plural).objects)
    if (target.selects(*object)) page["items"].push_back(*object);
  return {200, serialise(page)};
}

kube::Response ApiServer::watch(const Target& target, const kube::Request& request) {
  Collection& watched = collection(target.plural);
  const uint64_t after = *parse_number<uint64_t>(target.query.at("resourceVersion"));
  const Instant end = time_.now() + *parse_number<int>(target.query.at("timeoutSeconds")) * 1s;
  const int breaks = breaks_;
  size_t next = size_t(std::ranges::upper_bound(watched.events, after, {}, &Event::version) -
                       watched.events.begin());
  while (!request.stop.stop_requested() && time_.now() < end) {
    if (breaks != breaks_) fail(ErrorKind::unanswered, "the connection was reset");
    if (next == watched.events.size())
      watched.has_events.wait(request.stop, end);
    else if (const Event& event = watched.events[next++]; target.selects(*event.object))
      request.on_line(std::string(event.line));
  }
  return {200};
}

void ApiServer::break_watches() {
  ++breaks_;
  for (const auto& [plural, one] : collections_) one.has_events.notify_all();
}

kube::Response ApiServer::create(const Target& target, Json object) {
  Target named = target;
  Json& meta = object["metadata"];
  named.id.name = meta["name"];
  if (collection(target.plural).objects.contains(named.id))
    return refusal(409, named.id.text() + " already exists");
  if (!target.id.namespace_name.empty()) meta["namespace"] = target.id.namespace_name;
  meta.update({{"uid", fmt::format("uid-{}", version_)},
               {"generation", 1},
               {"creationTimestamp", timestamp(time_.wall_time())}});
  for (const auto& [key, value] : Field(object)["stringData"].texts())
    object["data"][key] = to_base64(value);
  return commit(named, std::move(object), "ADDED");
}

kube::Response ApiServer::patch(const Target& target, const Json& old,
                                const kube::Request& request) {
  Json change = Json::parse(request.body);
  if (request.content_type == "application/strategic-merge-patch+json")
    merge_conditions(old, change);
  Json object = change.is_array() ? old.patch(change) : old;
  if (!change.is_array()) object.merge_patch(change);
  Json& meta = object["metadata"];
  if (meta["resourceVersion"] != old["metadata"]["resourceVersion"])
    return refusal(409, "the object has been modified");
  meta.erase("managedFields");
  if (target.subresource.empty() && has_status_subresource(target.plural))
    copy_member(old, "status", object);
  if (object == old) return {200, serialise(old)};
  if (object.value("spec", Json()) != old.value("spec", Json()))
    meta["generation"] = meta["generation"].get<int>() + 1;
  const bool is_released = meta.contains("deletionTimestamp") && meta.contains("finalizers") &&
                           meta["finalizers"].empty();
  return commit(target, std::move(object), is_released ? "DELETED" : "MODIFIED");
}

kube::Response ApiServer::remove(const Target& target, Json object, const Json& options) {
  Json& meta = object["metadata"];
  for (const auto& [key, value] : Field(options)["preconditions"].texts())
    if (meta[key] != value) return refusal(409, "a precondition has failed");
  if (meta.value("finalizers", Json()).empty()) return commit(target, std::move(object), "DELETED");
  if (meta.contains("deletionTimestamp")) return {200, "{}"};
  meta["deletionTimestamp"] = timestamp(time_.wall_time());
  meta["generation"] = meta["generation"].get<int>() + 1;
  return commit(target, std::move(object), "MODIFIED");
}

// A Pod with the label "budget" has a disruption budget that is never met.
kube::Response ApiServer::evict(const Target& target, Json pod) {
  if (Field(pod)["metadata"]["labels"]["budget"]) return refusal(429, "a budget forbids it");
  pod["metadata"].emplace("deletionTimestamp", timestamp(time_.wall_time() + 5s));
  return commit(target, std::move(pod), "MODIFIED");
}

kube::Response ApiServer::commit(const Target& target, Json object, const char* type) {
  const bool is_deleted = type == std::string_view("DELETED");
  object["metadata"]["resourceVersion"] = std::to_string(++version_);
  std::string text = serialise(object);
  const auto kept = std::make_shared<const Json>(std::move(object));
  Collection& written = collection(target.plural);
  written.objects[target.id] = kept;
  if (is_deleted) written.objects.erase(target.id);
  written.events.push_back(
      {version_, kept, fmt::format(R"({{"type":"{}","object":{}}})", type, text)});
  written.has_events.notify_all();
  if (target.plural == kube::Lease::kind.plural &&
      target.id.namespace_name == api::system_namespace)
    return {200, std::move(text)};

  const Stored before = stored_;
  World& world = stored_.world;
  keep_typed(target.plural, *kept, is_deleted, world.zones, world.machines, world.dpus, world.vpcs,
             world.attachments, world.heartbeats, world.policies, world.rule_sets, world.public_ips,
             world.namespaces, world.clusters, world.images, world.baselines, world.quotas,
             world.address_records, world.fabrics, stored_.memberships, stored_.roles,
             stored_.secrets, stored_.recoveries, stored_.nodes, stored_.pods, stored_.pools,
             stored_.services);
  if (target.plural != kube::Lease::kind.plural)
    journal.push_back(fmt::format("{} {} {} {}", micro_timestamp(time_.wall_time()), type,
                                  target.plural, target.id.text()));
  on_write(before, stored_);
  return {200, std::move(text)};
}

}  // namespace nimbus::simulation
