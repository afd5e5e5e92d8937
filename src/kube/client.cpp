#include "kube/client.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

namespace nimbus::kube {
namespace {

constexpr Kind event_kind{"v1", "Event", "events"};
constexpr Kind pod_kind{"v1", "Pod", "pods"};
constexpr size_t usual_page_size = 500;
constexpr Duration max_turn = 1ms;
constexpr size_t max_bytes_in_a_turn = 64 << 10;  // Which take about that long to parse.
constexpr size_t max_empty_pages = 1000;
constexpr Duration longest_watch = 5min;  // Rights are checked only when a watch starts.

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char& c : text)
    safe += is_word({&c, 1}, "-_.") ? std::string(1, c) : fmt::format("%{:02X}", uint8_t(c));
  return safe;
}

std::string path_of(const Kind& kind, const Name& id) {
  std::string path =
      kind.api_version == "v1" ? "/api/v1" : fmt::format("/apis/{}", kind.api_version);
  if (!id.namespace_name.empty()) path += "/namespaces/" + escaped(id.namespace_name);
  path += fmt::format("/{}", kind.plural);
  return id.name.empty() ? path : path + "/" + escaped(id.name);
}

std::string query_for(const Selection& selection) {
  std::string query = path_of(selection.kind, {.namespace_name = selection.namespace_name}) + "?";
  if (!selection.name.empty())
    query += "fieldSelector=" + escaped("metadata.name=" + selection.name) + "&";
  else if (!selection.fields.empty())
    query += "fieldSelector=" + escaped(selection.fields) + "&";
  if (!selection.labels.empty()) query += "labelSelector=" + escaped(selection.labels) + "&";
  return query;
}

std::string named(const Kind& kind, const Name& id, Json body) {
  body["apiVersion"] = kind.api_version;
  body["kind"] = kind.name;
  if (!id.name.empty()) body["metadata"]["name"] = id.name;
  return serialise(body);
}

// An empty list would leave them as they are.
Json no_field_owners() { return Json::array({Json::object()}); }

// A refused eviction names its budget only among the causes.
std::string explanation_in(const std::string& body) try {
  const Field status = Field::parse_json(body);
  std::string text = status["message"].text_or_empty();
  for (const Field& cause : status["details"]["causes"].items())
    if (cause["reason"].text_or_empty() == "DisruptionBudget")
      text += " " + cause["message"].text_or_empty();
  return text;
} catch (const Failure&) {
  return {};
}

}  // namespace

ErrorKind error_kind_of(long status) {
  static const std::map<long, ErrorKind> kinds{
      {403, ErrorKind::forbidden},   {404, ErrorKind::not_found}, {409, ErrorKind::conflict},
      {410, ErrorKind::expired},     {422, ErrorKind::invalid},   {429, ErrorKind::throttled},
      {500, ErrorKind::server_error}};
  if (kinds.contains(status)) return kinds.at(status);
  return status > 500 ? ErrorKind::unavailable : ErrorKind::refused;
}

void Selection::check_size(size_t bytes) const {
  if (bytes > max_bytes)
    fail(ErrorKind::too_large, "its {} take more than the limit of {} MiB", kind.plural,
         max_bytes >> 20);
}

Response Client::send(Request request) const {
  request.max_response = max_response_;
  Response response = transport_(request);
  if (response.succeeded()) return response;
  const std::string explanation = explanation_in(response.body);
  const ErrorKind kind = error_kind_of(response.status);
  if (!explanation.empty()) throw Failure(explanation, kind);
  fail(kind, "the API server answered {} to {} {}", response.status, request.method,
       split(request.path, '?').front());
}

void Client::parse(std::string_view text, const std::function<void(const Field&)>& read) const {
  // Whoever writes an object can nest its managedFields to any depth.
  const auto work = [&] { read(Field::parse_pruned_json(text)); };
  if (text.size() <= max_bytes_in_a_turn) return work();
  scheduler_->run_blocking(work);
}

Field Client::fetch(Request request) const {
  std::optional<Field> reply;
  parse(send(std::move(request)).body, [&](const Field& parsed) { reply = parsed; });
  return *reply;
}

std::optional<Field> Client::get(const Kind& kind, const Name& id) const {
  return ignoring(ErrorKind::not_found,
                  [&] { return std::optional(fetch({.path = path_of(kind, id)})); });
}

uint64_t Client::list(const Selection& selection, const OnItem& on_item,
                      const std::stop_token& stop) const {
  size_t page_size = usual_page_size;
  size_t empty_pages = 0;
  std::string next_page;
  while (true) {
    Response response;
    try {
      response = send({.path = fmt::format("{}limit={}&continue={}", query_for(selection),
                                           page_size, escaped(next_page)),
                       .timeout = 60s,
                       .stop = stop});
    } catch (const Failure& problem) {
      if (!problem.is(ErrorKind::too_large) || page_size == 1) throw;
      page_size = std::max<size_t>(page_size / 16, 1);
      continue;
    }
    uint64_t version = 0;
    parse(response.body, [&](const Field& page) {
      const std::vector<Field> items = page["items"].items();
      std::ranges::for_each(items, on_item);
      if (items.empty()) ++empty_pages;
      next_page = page["metadata"]["continue"].text_or_empty();
      if (next_page.empty()) version = resource_version(page);
    });
    if (next_page.empty()) return version;
    if (empty_pages > max_empty_pages)
      fail(ErrorKind::too_large, "its list of {} has more than the limit of {} empty pages",
           selection.kind.plural, max_empty_pages);
  }
}

uint64_t Client::newest_version(const Selection& selection, const std::stop_token& stop) const {
  return resource_version(fetch({.path = query_for(selection) + "limit=1", .stop = stop}));
}

void Client::watch(const Selection& selection, uint64_t after, const std::stop_token& stop,
                   const OnEvent& on_event) const {
  const auto read = [&](const Field& event) {
    const Field object = event["object"];
    // An error can come as an event, after the 200.
    if (event["type"].text() == "ERROR")
      throw Failure(object["message"].text_or_empty(),
                    error_kind_of(object["code"].value_or<long>(500)));
    on_event(event["type"].text(), object);
  };
  Duration turn_began = scheduler_->time_used();
  const auto on_line = [&](std::string_view line) {
    parse(line, read);
    // A server that never pauses must leave time for other tasks, and a tenant's most of it.
    const Duration turn = scheduler_->time_used() - turn_began;
    if (turn < max_turn) return true;
    turn_began += turn;
    return scheduler_->sleep(stop, selection.is_trusted() ? Duration() : 3 * turn);
  };
  send({.path =
            fmt::format("{}watch=1&allowWatchBookmarks=true&resourceVersion={}&timeoutSeconds={}",
                        query_for(selection), after, longest_watch / 1s),
        .timeout = longest_watch + 30s,
        .stop = stop,
        .on_line = on_line});
}

Field Client::create(const Kind& kind, const Name& id, Json body) const {
  return fetch({.method = "POST",
                .path = path_of(kind, {.namespace_name = id.namespace_name}),
                .body = named(kind, id, std::move(body))});
}

Field Client::apply(const Kind& kind, const Name& id, Json body) const {
  return fetch({.method = "PATCH",
                .path = path_of(kind, id) + "?force=true&fieldManager=" + escaped(component_),
                .body = named(kind, id, std::move(body)),
                .content_type = "application/apply-patch+yaml"});
}

Field Client::patch(const std::string& path, const Meta& seen, const Json& members) const {
  Json operations = Json::array({{{"op", "replace"},
                                  {"path", "/metadata/resourceVersion"},
                                  {"value", std::to_string(seen.version)}}});
  for (const auto& [member, value] : members.items())
    operations.push_back({{"op", "add"}, {"path", member}, {"value", value}});
  return fetch({.method = "PATCH",
                .path = path,
                .body = serialise(operations),
                .content_type = "application/json-patch+json"});
}

Field Client::set_spec(const Kind& kind, const Meta& seen, const Json& spec) const {
  Json members{{"/spec", spec}};
  if (!kind.has_field_owners) members["/metadata/managedFields"] = no_field_owners();
  return patch(path_of(kind, seen.id), seen, members);
}

Field Client::set_status(const Kind& kind, const Meta& seen, const Json& status) const {
  return patch(path_of(kind, seen.id) + "/status", seen, {{"/status", status}});
}

Field Client::set_finalizers(const Kind& kind, const Meta& seen,
                             const std::vector<std::string>& finalizers) const {
  return patch(path_of(kind, seen.id), seen, {{"/metadata/finalizers", finalizers}});
}

Field Client::annotate(const Kind& kind, const Name& id, const std::string& key,
                       const std::string& value) const {
  Json change;
  change["metadata"]["annotations"][key] = value.empty() ? Json() : Json(value);
  return merge(kind, id, change);
}

Field Client::merge(const Kind& kind, const Name& id, Json change) const {
  if (!kind.has_field_owners && !change.empty())
    change["metadata"]["managedFields"] = no_field_owners();
  return fetch({.method = "PATCH",
                .path = path_of(kind, id),
                .body = serialise(change),
                .content_type = "application/merge-patch+json"});
}

Field Client::set_condition(const Kind& kind, const Name& id, const Json& condition,
                            std::string_view subresource) const {
  Json change;
  change["status"]["conditions"].push_back(condition);
  return merge_status(kind, id, change, subresource);
}

Field Client::merge_status(const Kind& kind, const Name& id, const Json& change,
                           std::string_view subresource) const {
  return fetch({.method = "PATCH",
                .path = fmt::format("{}/{}", path_of(kind, id), subresource),
                .body = serialise(change),
                .content_type = "application/strategic-merge-patch+json"});
}

void Client::evict(const Name& pod) const {
  ignoring(ErrorKind::not_found, [&] {
    send({.method = "POST",
          .path = path_of(pod_kind, pod) + "/eviction",
          .body = named({"policy/v1", "Eviction"}, pod, Json::object())});
  });
}

void Client::remove(const Kind& kind, const Meta& seen) const {
  Json options{{"propagationPolicy", "Background"}};  // Or a Job would leave its Pods running.
  if (seen.version != 0) options["preconditions"]["resourceVersion"] = std::to_string(seen.version);
  remove(kind, seen.id, options);
}

void Client::force_out(const Meta& pod) const {
  remove(pod_kind, pod.id, {{"gracePeriodSeconds", 0}, {"preconditions", {{"uid", pod.uid}}}});
}

void Client::remove(const Kind& kind, const Name& id, const Json& options) const {
  ignoring(ErrorKind::not_found, [&] {
    send({.method = "DELETE", .path = path_of(kind, id), .body = serialise(options)});
  });
}

bool Client::allows(const Json& question) const {
  constexpr Kind review{"authorization.k8s.io/v1", "SelfSubjectAccessReview",
                        "selfsubjectaccessreviews"};
  return create(review, {}, {{"spec", question}})["status"]["allowed"].value_or(false);
}

void Client::record_event(const Kind& kind, const Meta& subject, const Ready& ready) const {
  const std::string now = timestamp(scheduler_->wall_time());
  std::string stem = subject.id.name.substr(0, 50);
  stem.erase(stem.find_last_not_of('.') + 1);
  const Json event{{"metadata", {{"generateName", stem + "-"}}},
                   {"involvedObject",
                    {{"apiVersion", kind.api_version},
                     {"kind", kind.name},
                     {"namespace", subject.id.namespace_name},
                     {"name", subject.id.name},
                     {"uid", subject.uid}}},
                   {"type", ready.ok ? "Normal" : "Warning"},
                   {"reason", ready.reason},
                   {"message", ready.message},
                   {"source", {{"component", component_}}},
                   {"firstTimestamp", now},
                   {"lastTimestamp", now},
                   {"count", 1}};
  try {
    create(event_kind,
           {.namespace_name =
                subject.id.namespace_name.empty() ? "default" : subject.id.namespace_name},
           event);
  } catch (const Failure& problem) {
    log::warning("cannot record an event for {}: {}", subject.id.text(), problem.what());
  }
}

}  // namespace nimbus::kube
