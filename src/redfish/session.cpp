#include "redfish/session.h"

#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"
#include "net/address.h"

namespace nimbus::redfish {
namespace {

constexpr size_t max_members = 4096;
constexpr size_t max_pages = 256;
constexpr size_t largest_reply = size_t{8} << 20;
constexpr size_t largest_reading = size_t{16} << 20;
constexpr size_t least_charge = 1024;  // So that empty replies use up an allowance too.

bool is_host(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) {
    const auto address = Ip::parse(host.substr(1, host.size() - 2));
    return address && !address->is_v4();
  }
  if (host.find_first_not_of("0123456789.") == std::string_view::npos)
    return Ip4::parse(host).has_value();
  return host.size() <= 253 && std::ranges::all_of(split(host, '.'), [](const std::string& label) {
           return is_word(label, "-_");
         });
}

// Whatever host a link names, the credentials go only to the BMC that they are for.
std::string local_path(std::string link) {
  if (const size_t start = link.find("/redfish/"); start != std::string::npos) link.erase(0, start);
  link = split(link, '#').front();
  if (!link.starts_with('/') || link != one_line(link))
    fail("the BMC gave '{}' as a link", excerpt(link, 100));
  return link;
}

Result<Field> object_in(const std::string& body) try {
  Field parsed = Field::parse_json(body);
  if (!parsed || !parsed.json().is_object()) return error("it is something else");
  return parsed;
} catch (const Failure& problem) {
  return error("{}", excerpt(problem.what(), 300));
}

Field object_or_nothing(const std::string& body) {
  return object_in(body).value_or(Field::owning({}));
}

bool demands_new_password(const http::Response& response) {
  return response.body.find("PasswordChangeRequired") != std::string::npos;
}

// It is the argument of that message.
std::string account_named_in(const std::string& body) {
  const Field top = object_or_nothing(body);
  for (const Field& holder : {top, top["error"]})
    for (const Field& message : holder["@Message.ExtendedInfo"].items())
      for (const Field& argument : message["MessageArgs"].items()) return argument.text();
  return {};
}

std::string cause_in(const std::string& body) try {
  const Field problem = object_or_nothing(body)["error"];
  const auto details = problem["@Message.ExtendedInfo"].items();
  const bool has_detail = !details.empty() && details.front()["Message"];
  return excerpt((has_detail ? details.front()["Message"] : problem["message"]).text(), 300);
} catch (const Failure&) {
  return excerpt(body, 100);
}

}  // namespace

Result<Address> Address::parse(std::string_view text) {
  std::string_view place = trim(text);
  if (place.starts_with("https://")) place.remove_prefix(std::string_view("https://").size());
  if (place.ends_with('/')) place.remove_suffix(1);
  if (const auto bare = Ip::parse(place); bare && !bare->is_v4())
    return Address{fmt::format("https://[{}]", *bare)};
  const size_t colon = place.ends_with(']') ? std::string_view::npos : place.rfind(':');
  const bool port_fits = colon == std::string_view::npos ||
                         parse_number<uint16_t>(place.substr(colon + 1)).value_or(0) != 0;
  if (!port_fits || !is_host(place.substr(0, colon)))
    return error("'{}' is not a BMC's address; write one such as 10.0.0.5 or https://bmc-7:8443",
                 one_line(text));
  return Address{fmt::format("https://{}", place)};
}

Result<Login> Login::parse(const std::map<std::string, std::string>& data, std::string_view name) {
  // A Secret made from files has their line ends.
  const auto line = [&](const char* key) {
    const std::string text = value_in(data, key);
    return text.substr(0, text.find_last_not_of("\r\n") + 1);
  };
  Login login{line("username"), line("password"), value_in(data, "ca.crt"),
              value_in(data, "pinned.crt")};
  if (login.username.empty() || login.authority_pem.empty() == login.pinned_pem.empty())
    return error("Secret {} needs username, password, and one of ca.crt and pinned.crt", name);
  return login;
}

void Login::try_first(std::vector<std::string> passwords) {
  passwords.push_back(password);
  passwords.insert(passwords.end(), other_passwords.begin(), other_passwords.end());
  password = passwords.front();
  other_passwords.assign(passwords.begin() + 1, passwords.end());
}

Session::Session(Address address, Login login, http::Transport transport)
    : address_(std::move(address)), login_(std::move(login)), transport_(std::move(transport)) {}

// A BMC has room for only a few sessions.
Session::~Session() {
  stop_ = {};
  log_out();
}

void Session::log_out() {
  const http::Request request{.method = "DELETE",
                              .url = std::exchange(session_path_, ""),
                              .headers = std::exchange(proof_, {}),
                              .timeout = 1s};
  try {
    if (!request.url.empty()) exchange(request);
  } catch (const std::exception&) {
    return;  // It will lapse.
  }
}

void Session::charge(const http::Response& response) {
  if (readings_ == 0) return;
  bytes_read_ += std::max(response.body.size(), least_charge);
  if (bytes_read_ > largest_reading)
    fail("the replies of the BMC at {} add up to more than the limit of {} MiB", address_.url,
         largest_reading >> 20);
}

http::Response Session::exchange(http::Request request) {
  request.url = address_.url + local_path(request.url);
  request.headers["Accept"] = "application/json";
  request.headers["OData-Version"] = "4.0";
  if (!request.body.empty()) request.headers["Content-Type"] = "application/json";
  request.tls = {login_.authority_pem, login_.pinned_pem};
  request.use_proxy = false;
  request.largest_response = largest_reply;
  request.stop = stop_;
  last_status_ = 0;
  try {
    http::Response response = transport_(request);
    last_status_ = response.status;
    charge(response);
    return response;
  } catch (const Failure& problem) {
    if (!problem.is(ErrorKind::unanswered)) throw;
    fail(problem.kind, "cannot reach the BMC at {}: {}", address_.url, problem);
  }
}

http::Response Session::accepted(const http::Request& request, http::Response response) {
  if (response.succeeded()) return response;
  if (demands_new_password(response)) {
    account_to_change_ = account_named_in(response.body);
    fail(ErrorKind::refused, "the BMC at {} answers nothing until its factory password is changed",
         address_.url);
  }
  const std::string message =
      fmt::format("the BMC at {} answered {} to {} {}: {}", address_.url, response.status,
                  request.method, request.url, cause_in(response.body));
  constexpr std::array passing{404, 408, 409, 412, 429};  // A BMC that is starting has few paths.
  const bool may_pass = response.status >= 500 ||
                        std::ranges::count(passing, response.status) > 0 ||
                        response.body.find("DuringSystemPOST") != std::string::npos;
  throw Failure(message, may_pass ? ErrorKind::unavailable : ErrorKind::refused);
}

// A service that has no sessions, or gives none for a factory password, gets it with each request.
http::Response Session::try_password(const Field& root, const std::string& password) {
  password_ = password;
  const http::Request request{
      .method = "POST",
      .url = path_of(root["Links"]["Sessions"]),
      .body = serialise({{"UserName", login_.username}, {"Password", password}}),
      .timeout = 30s};
  http::Response response = request.url.empty() ? http::Response{405} : exchange(request);
  const bool has_no_sessions = response.status == 405 || response.status == 501;
  if (response.succeeded()) {
    proof_ = {{"X-Auth-Token", value_in(response.headers, "x-auth-token")}};
    session_path_ = value_in(response.headers, "location");
  } else if (has_no_sessions || demands_new_password(response)) {
    const http::Headers basic{
        {"Authorization", "Basic " + to_base64(login_.username + ":" + password)}};
    if (has_no_sessions)
      response = exchange({.url = path_of(root["Systems"]), .headers = basic, .timeout = 30s});
    if (response.status != 401) proof_ = basic;
  }
  return response;
}

void Session::log_in() {
  const http::Request ask{.url = root_path, .timeout = 30s};
  const Field root = object_or_nothing(accepted(ask, exchange(ask)).body);
  session_path_.clear();
  http::Response response = try_password(root, login_.password);
  for (const std::string& password : login_.other_passwords)
    if (response.status == 401) response = try_password(root, password);
  if (demands_new_password(response))
    account_to_change_ = account_named_in(response.body);
  else
    accepted({.method = "POST", .url = path_of(root["Links"]["Sessions"])}, std::move(response));
}

// On some BMCs a session outlives its password, and so says nothing of it.
std::string Session::log_in_afresh() {
  log_out();
  account_to_change_.clear();
  log_in();
  return password_;
}

std::string Session::own_account() {
  if (!account_to_change_.empty()) return account_to_change_;
  for (const std::string& path : member_paths(follow(get(root_path)["AccountService"])["Accounts"]))
    if (find(path)["UserName"].text_or_empty() == login_.username) return path;
  fail(ErrorKind::refused, "the BMC lists no account {}, so its password cannot be changed",
       login_.username);
}

void Session::change_password(const std::string& password) {
  patch(own_account(), {{"Password", password}});
}

http::Response Session::authorised(http::Request request) {
  request.timeout = request.parts.empty() ? Duration(60s) : Duration(30min);
  const auto send = [&] {
    http::Request proven = request;
    proven.headers.insert(proof_.begin(), proof_.end());
    return exchange(std::move(proven));
  };
  if (proof_.empty()) log_in();
  http::Response response;
  try {
    response = send();
  } catch (const Failure& problem) {
    if (!problem.is(ErrorKind::unanswered) || request.method == "POST" || stop_.stop_requested())
      throw;
    response = send();  // On a new connection.
  }
  if (response.status != 401) return response;
  proof_.clear();
  log_in();
  return send();
}

Field Session::find(const std::string& path) {
  const http::Request request{.url = path};
  http::Response response = authorised(request);
  if (response.status == 404) return Field::owning({});
  const auto body = object_in(accepted(request, std::move(response)).body);
  if (!body) fail("the BMC at {} gave no JSON object for {}: {}", address_.url, path, body.error());
  return *body;
}

Field Session::get(const std::string& path) {
  Field found = find(path);
  if (!found) fail("the BMC at {} has no {}", address_.url, path);
  return found;
}

Field Session::follow(const Field& link) {
  return path_of(link).empty() ? Field::owning({}) : find(path_of(link));
}

std::vector<std::string> Session::member_paths(const Field& link) {
  const Reading reading(*this);
  std::vector<std::string> paths;
  Field page = follow(link);
  for (size_t pages = 1; page; ++pages) {
    for (const Field& member : page["Members"].items()) paths.push_back(path_of(member));
    if (paths.size() > max_members || pages > max_pages)
      fail("the BMC at {} lists more than {} members in {}", address_.url, max_members,
           path_of(link));
    const std::string next = page["Members@odata.nextLink"].text_or_empty();
    if (next.empty()) break;
    page = get(next);
  }
  return paths;
}

std::vector<Field> Session::members(const Field& link) {
  std::vector<Field> found;
  for (const std::string& path : member_paths(link))
    if (Field member = find(path)) found.push_back(std::move(member));
  return found;
}

bool Session::allows(const Field& holder, const std::string& name, std::string_view value) {
  auto values = holder[name + "@Redfish.AllowableValues"].list<std::string>();
  if (const Field info = holder["@Redfish.ActionInfo"]; values.empty() && info)
    for (const Field& parameter : find(info.text())["Parameters"].items())
      if (parameter["Name"].text_or_empty() == name)
        values = parameter["AllowableValues"].list<std::string>();
  return values.empty() || std::ranges::count(values, value) > 0;
}

void Session::patch(const std::string& path, const Json& change) {
  http::Request request{.method = "PATCH", .url = path, .body = serialise(change)};
  http::Response response = authorised(request);
  if (response.status == 428 || response.status == 412) {
    const std::string tag = value_in(authorised({.url = path}).headers, "etag");
    request.headers["If-Match"] = tag.empty() ? "*" : tag;
    response = authorised(request);
  }
  if (response.status == 412) {
    request.headers["If-Match"] = "*";
    response = authorised(request);
  }
  accepted(request, std::move(response));
}

void Session::remove(const std::string& path) {
  const http::Request request{.method = "DELETE", .url = path};
  if (http::Response response = authorised(request); response.status != 404)
    accepted(request, std::move(response));
}

// Location may name the task's monitor, which does not last, so the body comes first.
std::string Session::task_begun_by(const http::Request& request) {
  const http::Response response = accepted(request, authorised(request));
  const Field body = object_or_nothing(response.body);
  if (body["TaskState"] && !path_of(body).empty()) return path_of(body);
  const std::string location = value_in(response.headers, "location");
  if (response.status != 202 || location.empty()) return {};
  const std::string path = local_path(location);
  return path.ends_with("/Monitor") ? path.substr(0, path.rfind('/')) : path;
}

std::string Session::post(const std::string& path, const Json& body) {
  return task_begun_by({.method = "POST", .url = path, .body = serialise(body)});
}

std::string Session::upload(const std::string& path, std::vector<http::Part> parts) {
  return task_begun_by({.method = "POST", .url = path, .parts = std::move(parts)});
}

std::string settings_path(const Field& resource) {
  const std::string settings = path_of(resource["@Redfish.Settings"]["SettingsObject"]);
  return settings.empty() ? path_of(resource) : settings;
}

std::string target_of(const Field& resource, const std::string& action) {
  const Field target = resource["Actions"]["#" + action]["target"];
  if (!target) fail(ErrorKind::refused, "the BMC offers no action {}", action);
  return target.text();
}

}  // namespace nimbus::redfish
