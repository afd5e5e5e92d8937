#include "dashboard/site.h"

#include "dashboard/guard.h"
#include "inspect/trace.h"

namespace nimbus::dashboard {
namespace {

constexpr std::string_view page =
#include "page.html.inc"
    ;
constexpr std::string_view style =
#include "page.css.inc"
    ;
constexpr std::string_view script =
#include "page.js.inc"
    ;

// No outside assets, and no text can become markup, even by a slip in the script.
constexpr const char* content_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

http::Reply document(const std::string& type, std::string_view text) {
  return {{200, std::string(text), {{"Content-Type", type + "; charset=utf-8"}}}};
}

std::string read_name(const Field& field) {
  if (!is_word(field.text(), "-.")) field.refuse("'{}' is not a name", field.text());
  return field.text();
}

http::Reply trace(const kube::Client& client, const std::string& body) try {
  const Field form = Field::parse_json(body);
  form.allow_only({"namespace", "attachment", "to", "protocol", "port"});
  api::Trace::Spec spec{.attachment = read_name(form["attachment"]),
                        .to = form["to"].as<Ip>(),
                        .protocol = form["protocol"].text()};
  if (spec.protocol != "ICMP") spec.destination_port = form["port"].in_range<uint16_t>(1, 65535);
  return document("application/json",
                  serialise(inspect::trace(client, read_name(form["namespace"]), spec).to_json()));
} catch (const Failure& problem) {
  return http::text_reply(400, problem.what());
}

http::Reply route(const http::Call& call, const kube::Client& client, const inspect::Scope& scope) {
  if (const std::string objection = objection_to(call); !objection.empty())
    return http::text_reply(403, objection + "\n");
  if (call.method == "POST" && call.path == "/trace") return trace(client, call.body);
  if (call.method != "GET" && call.method != "HEAD")
    return http::text_reply(405, "the dashboard changes nothing\n");
  if (call.path == "/") return document("text/html", page);
  if (call.path == "/page.css") return document("text/css", style);
  if (call.path == "/page.js") return document("text/javascript", script);
  if (call.path == "/status")
    return document("application/json", serialise(to_json(inspect::status(client, scope))));
  if (const std::string_view prefix = "/machines/";
      call.path.starts_with(prefix) && call.path != prefix) {
    inspect::Scope of_machine = scope;
    of_machine.machine = call.path.substr(prefix.size());
    return document("application/json", serialise(to_json(inspect::status(client, of_machine))));
  }
  return http::text_reply(404, "not found\n");
}

}  // namespace

http::Reply answer(const http::Call& call, const kube::Client& client,
                   const inspect::Scope& scope) {
  http::Reply reply = route(call, client, scope);
  reply.headers.insert({{"Content-Security-Policy", content_policy},
                        {"Cross-Origin-Resource-Policy", "same-origin"},
                        {"X-Content-Type-Options", "nosniff"},
                        {"Cache-Control", "no-store"}});
  return reply;
}

}  // namespace nimbus::dashboard
