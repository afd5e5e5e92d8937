// The Redfish service, with the quirks that real ones have. A host's needs an ETag to PATCH, names
// a task only in Location and refuses to be switched off twice. Both take one upload at a time,
// keep few sessions, and are away for a while when they restart, after which sessions and tasks are
// gone.
#include <deque>
#include <mutex>
#include <thread>

#include "base/crypto.h"
#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "base/signals.h"
#include "http/client.h"
#include "http/server.h"
#include "lab/catalogue.h"
#include "lab/emulator/boot_order.h"
#include "lab/emulator/commands.h"
#include "lab/emulator/locks.h"
#include "lab/emulator/serial.h"

namespace nimbus::lab {
namespace {

using http::Call;
using http::Reply;

constexpr size_t max_sessions = 16;
constexpr size_t max_trusted = 10;  // As in OpenBMC's certificate manager.
constexpr Duration task_time = 300ms;
constexpr Duration restart_time = 1s;

Reply json_reply(long status, const Json& body) {
  return {
      {status, serialise(body), {{"Content-Type", "application/json"}, {"OData-Version", "4.0"}}}};
}

Reply refusal(long status, const std::string& id, const std::string& message,
              const Json& arguments = Json::array()) {
  const Json detail{
      {"MessageId", "Base.1.18." + id}, {"Message", message}, {"MessageArgs", arguments}};
  return json_reply(status, {{"error",
                              {{"code", detail["MessageId"]},
                               {"message", message},
                               {"@Message.ExtendedInfo", Json::array({detail})}}}});
}

Reply no_content() { return {{204}}; }

std::string tag_of(const Json& resource) {
  return fmt::format("\"{:016x}\"", fingerprint(serialise(resource)));
}

// The content of one part of a multipart/form-data body.
std::string part_of(const Call& call, const std::string& name) {
  const std::string boundary = "\r\n" + call.body.substr(0, call.body.find("\r\n"));
  const size_t start = call.body.find("\r\n\r\n", call.body.find("name=\"" + name + "\""));
  if (start == std::string::npos) throw bad_field(name, "is required");
  return call.body.substr(start + 4, call.body.find(boundary, start) - start - 4);
}

class Service {
 public:
  Service(const Vendor& vendor, int machine)
      : vendor_(vendor), hardware_(vendor, machine), at_(vendor) {
    if (!hardware_.settings().contains("Password"))
      hardware_.set("Password", read_file("/etc/bmc/password"));
  }

  std::string current_password() {
    const std::scoped_lock lock(mutex_);
    return password();
  }

  void follow_host_power() {
    if (hardware_.is_dpu()) locked([&] { hardware_.follow_host_power(); });
  }

  Reply answer(Call call) {
    while (hardware_.has_fault(fault::bmc_hangs)) std::this_thread::sleep_for(100ms);
    const std::scoped_lock lock(mutex_);
    follow_host_power();
    if (Clock::now() < back_at_) return {{503, "<html>Service Unavailable</html>"}};
    if (call.path.ends_with('/')) call.path.pop_back();
    try {
      return route(call);
    } catch (const Failure& problem) {
      if (!problem.is(ErrorKind::bad_field)) throw;
      return refusal(400, "PropertyValueError", problem.what());
    }
  }

 private:
  static Field body_of(const Call& call) {
    const Json body = Json::parse(call.body, nullptr, false);
    if (!body.is_object()) throw bad_field("", "the body is not a JSON object");
    return Field::owning(body);
  }

  Reply route(const Call& call) {
    if (call.path == "/redfish") return json_reply(200, {{"v1", "/redfish/v1/"}});
    if (call.method == "POST" && call.path == Paths::sessions) return log_in(body_of(call));
    const std::string token = value_in(call.headers, "x-auth-token");
    const bool is_known =
        std::ranges::count(sessions_, token) > 0 ||
        value_in(call.headers, "authorization") == "Basic " + to_base64("admin:" + password());
    if (!is_known && call.path != Paths::root) return refusal(401, "NoValidSession", "Log in.");
    if (call.method == "DELETE" && call.path == session_path(token)) {
      std::erase(sessions_, token);
      return no_content();
    }
    if (must_change_password() && call.path != Paths::root && call.path != Paths::account)
      return demand_new_password();
    if (is_locked_out(call))
      return refusal(400, "ActionNotSupported", "System lockdown is enabled.");
    if (call.method == "POST") return act(call);
    if (call.method == "DELETE" && trusted_.erase(call.path) > 0) return no_content();
    const Json all = resources_of(hardware_, tasks_, trusted_);
    if (!all.contains(call.path))
      return refusal(404, "ResourceNotFound", "There is no such resource.");
    if (call.method == "PATCH") return patch(call, tag_of(all[call.path]));
    if (call.method != "GET") return refusal(405, "OperationNotAllowed", "Not on this resource.");
    Reply reply = json_reply(200, all[call.path]);
    reply.headers["ETag"] = tag_of(all[call.path]);
    return reply;
  }

  const std::string& password() const { return hardware_.settings().at("Password"); }

  // The fault makes whichever password it has the factory's.
  bool must_change_password() {
    if (!hardware_.has_fault(fault::factory_password))
      expired_password_.clear();
    else if (expired_password_.empty())
      expired_password_ = password();
    return expired_password_ == password();
  }

  static Reply demand_new_password() {
    return refusal(403, "PasswordChangeRequired", "The password must be changed.",
                   Json::array({Paths::account}));
  }

  // The limits on its length are those of NVIDIA's BMCs.
  Reply change_password(const Field& given) {
    const std::string text = given.text();
    if (text.size() < 13 || text.size() > 20 || text == lower_case(text) || text == password())
      given.refuse("does not meet the password policy");
    log::info("change the password");
    hardware_.set("Password", text);
    sessions_.clear();
    return no_content();
  }

  Reply change_uefi_password(const Field& body) {
    if (body["PasswordName"].text() != vendor_.uefi_password)
      body["PasswordName"].refuse("is not known");
    if (body["OldPassword"].text() != value_in(hardware_.settings(), "UefiPassword"))
      body["OldPassword"].refuse("is wrong");
    hardware_.set("UefiPassword", body["NewPassword"].text());
    return no_content();
  }

  bool is_locked_out(const Call& call) const {
    if (call.method == "GET" || call.path.ends_with(".Reset") || !is_in_lockdown_mode(hardware_))
      return false;
    return call.method != "PATCH" || !ends_lockdown_mode(hardware_, call.path, body_of(call));
  }

  static std::string session_path(const std::string& token) {
    return fmt::format("{}/{}", Paths::sessions, sha256_hex(token).substr(0, 8));
  }

  Reply log_in(const Field& body) {
    if (body["UserName"].text() != "admin" || body["Password"].text() != password())
      return refusal(401, "ResourceAtUriUnauthorized", "Invalid username or password.");
    if (must_change_password()) return demand_new_password();
    if (sessions_.size() == max_sessions) sessions_.pop_front();
    const std::string token = sessions_.emplace_back(random_word(20));
    const std::string path = session_path(token);
    Reply reply = json_reply(201, {{"@odata.id", path}, {"Id", split(path, '/').back()}});
    reply.headers.insert({{"X-Auth-Token", token}, {"Location", path}});
    return reply;
  }

  // Only settings that it has, under the names that it has them.
  Hardware::Facts settings_in(const Field& members) const {
    Hardware::Facts given;
    for (const auto& [name, value] : members.members()) {
      if (!hardware_.staged().contains(name)) value.refuse("is not known");
      given[name] = value.json().is_boolean() ? value.json().dump() : value.text();
    }
    return given;
  }

  Reply patch(const Call& call, const std::string& tag) {
    const std::string wanted = value_in(call.headers, "if-match");
    if (wanted.empty() && !hardware_.is_dpu())
      return refusal(428, "PreconditionRequired", "Send If-Match.");
    if (!wanted.empty() && wanted != "*" && wanted != tag)
      return refusal(412, "PreconditionFailed", "The ETag is stale.");
    const Field body = body_of(call);
    if (call.path == Paths::account) return change_password(body["Password"]);
    if (!hardware_.is_dpu() && (change_lock(hardware_, call.path, body) ||
                                change_boot_settings(hardware_, call.path, body)))
      return no_content();
    if (call.path == at_.secure_boot) {
      hardware_.stage("SecureBoot", body["SecureBootEnable"].as<bool>() ? "Enabled" : "Disabled");
    } else if (call.path == at_.system + "/Bios/Settings") {
      for (const auto& [name, value] : settings_in(body["Attributes"]))
        hardware_.stage(name, value);
    } else if (call.path == at_.manager + "/Oem/Nvidia") {
      hardware_.set("BmcRShim", body["BmcRShim"]["BmcRShimEnabled"].as<bool>() ? "true" : "false");
    } else {
      return refusal(405, "OperationNotAllowed", "This resource is read-only.");
    }
    return no_content();
  }

  Reply act(const Call& call) {
    const bool is_dpu = hardware_.is_dpu();
    if (call.path == at_.system + "/Actions/ComputerSystem.Reset") return reset(body_of(call));
    if (call.path == Paths::simple_update) return pull(body_of(call));
    if (is_dpu && call.path == at_.truststore) return trust(body_of(call));
    if (call.path == vendor_.upload) return push(call);
    if (vendor_.is("dell") && call.path == at_.manager + "/Oem/Dell/Jobs") return no_content();
    if (!is_offered(call.path)) return refusal(404, "ResourceNotFound", "There is no such action.");
    if (call.path.ends_with("/Drive.SecureErase"))
      return begin_task([this] { locked([&] { hardware_.erase_drive(); }); },
                        vendor_.drive == Vendor::Drive::erased_at_start);
    if (call.path.ends_with(".ChangePassword")) return change_uefi_password(body_of(call));
    if (call.path.ends_with(".ResetKeys")) return reset_keys(call);
    if (is_dpu && call.path == at_.nvidia + "/Actions/Mode.Set") {
      hardware_.stage("Mode", body_of(call)["Mode"].text());
    } else if (is_dpu && call.path == at_.nvidia + "/Actions/HostRshim.Set") {
      hardware_.set("HostRshim", body_of(call)["HostRshim"].text());
    } else {
      hardware_.restart_bmc();
      sessions_.clear();
      tasks_ = Json::object();
      back_at_ = Clock::now() + restart_time;
    }
    return no_content();
  }

  bool is_offered(const std::string& action) const {
    const Json all = resources_of(hardware_, tasks_, trusted_);
    const Field resource = Field(all)[action.substr(0, action.rfind("/Actions/"))];
    return bool(resource["Actions"]["#" + split(action, '/').back()]);
  }

  // Once there is a platform key, the other databases take only signed changes.
  Reply reset_keys(const Call& call) {
    const Field type = body_of(call)["ResetKeysType"];
    if (type.text() != "ResetAllKeysToDefault") type.refuse("is not emulated");
    if (hardware_.has_keys()) return refusal(400, "ActionNotSupported", "It is in user mode.");
    const std::string database =
        split(call.path.substr(0, call.path.rfind("/Actions/")), '/').back();
    hardware_.set("Keys", database == "SecureBoot"
                              ? "db KEK PK"
                              : hardware_.settings().at("Keys") + " " + database);
    return no_content();
  }

  Reply push(const Call& call) {
    const Field parameters = Field::parse_json(part_of(call, "UpdateParameters"));
    if (vendor_.is("supermicro") && parameters["Targets"].items().empty())
      parameters["Targets"].refuse("must name what the image is for");
    const std::string image = part_of(call, "UpdateFile");
    const bool is_dell_bios = vendor_.is("dell") && image.find(vendor_.bios) != std::string::npos;
    return begin_task([this, image] { locked([&] { hardware_.flash(image); }); }, is_dell_bios);
  }

  Reply reset(const Field& body) {
    constexpr std::array<std::string_view, 6> types{
        "On", "ForceOn", "ForceOff", "GracefulShutdown", "GracefulRestart", "ForceRestart"};
    const size_t type = body["ResetType"].one_of<size_t>(types);
    const bool stops = type >= 2;
    const bool starts = type < 2 || type >= 4;
    if (hardware_.is_dpu() && !(stops && starts))
      body["ResetType"].refuse("is not allowed: a DPU has its host's power");
    if (stops && !hardware_.is_on()) return refusal(409, "ResourceInStandby", "The server is off.");
    if (!starts) hardware_.power_off();
    if (!starts || (!stops && hardware_.is_on())) return no_content();
    for (const auto& [path, work] : std::exchange(scheduled_, {})) run_task(path, work);
    stops ? hardware_.restart() : hardware_.power_on();
    return no_content();
  }

  Reply trust(const Field& body) {
    if (trusted_.size() == max_trusted)
      return refusal(400, "CreateLimitReachedForResource", "The truststore is full.");
    if (body["CertificateType"].text() != "PEM") body["CertificateType"].refuse("must be PEM");
    const std::string path = fmt::format("{}/{}", at_.truststore, ++certificates_added_);
    trusted_[path] = body["CertificateString"].text();
    return json_reply(200, resources_of(hardware_, tasks_, trusted_)[path]);
  }

  Reply pull(const Field& body) {
    const Hardware::Facts& settings = hardware_.settings();
    if (hardware_.is_dpu() &&
        (settings.at("HostRshim") != "Disabled" || settings.at("BmcRShim") != "true"))
      return refusal(400, "ActionNotSupported", "The BMC does not have RShim.");
    std::string url = body["ImageURI"].text();
    if (url.find("://") == std::string::npos)
      url = lower_case(body["TransferProtocol"].text()) + "://" + url;
    http::Tls tls;
    for (const auto& [path, pem] : trusted_) tls.authority_pem += pem;
    tls.skip_verification = !hardware_.is_dpu();  // A host's BMC has no truststore.
    return begin_task([this, url, tls] {
      const http::Response image = http::Client()({.url = url, .tls = tls});
      if (image.status != 200) fail("The transfer failed with status {}.", image.status);
      locked([&] { hardware_.flash(image.body); });
    });
  }

  void locked(const std::function<void()>& action) {
    const std::scoped_lock lock(mutex_);
    action();
  }

  void run_task(const std::string& path, const std::function<void()>& work) {
    Json end{{"TaskState", "Completed"}, {"TaskStatus", "OK"}};
    try {
      work();
    } catch (const Failure& problem) {
      end = {{"TaskState", "Exception"},
             {"TaskStatus", "Critical"},
             {"Messages", Json::array({{{"Message", problem.what()}}})}};
    }
    locked([&] {
      if (tasks_.contains(path)) tasks_[path] = end;
    });
  }

  Reply begin_task(const std::function<void()>& work, bool awaits_start = false) {
    if (is_busy_) return refusal(503, "ServiceTemporarilyUnavailable", "A task is running.");
    const std::string path = fmt::format("{}/{}", Paths::tasks, tasks_begun_++);
    tasks_[path] = {{"TaskState", awaits_start ? "Starting" : "Running"}, {"TaskStatus", "OK"}};
    if (awaits_start) {
      tasks_[path]["Oem"]["Dell"]["JobState"] = "Scheduled";
      scheduled_[path] = work;
    } else {
      is_busy_ = true;
      worker_ = std::jthread([this, path, work] {
        std::this_thread::sleep_for(task_time);
        run_task(path, work);
        is_busy_ = false;
      });
    }
    if (hardware_.is_dpu()) return json_reply(202, resources_of(hardware_, tasks_)[path]);
    return {{202, "", {{"Location", path}}}};
  }

  std::recursive_mutex mutex_;
  const Vendor& vendor_;
  Hardware hardware_;
  Paths at_;
  std::string expired_password_;
  std::deque<std::string> sessions_;
  Json tasks_ = Json::object();
  std::map<std::string, std::string> trusted_;  // By path.
  int certificates_added_ = 0;
  int tasks_begun_ = 0;
  std::map<std::string, std::function<void()>> scheduled_;  // By task, until the host next starts.
  std::atomic<bool> is_busy_;
  Instant back_at_;
  std::jthread worker_;
};

}  // namespace

// Debian's civetweb cannot load OpenSSL 3, so socat does the TLS.
void serve_bmc(const std::string& kind, const std::string& vendor, int machine,
               const std::string& address) {
  const Notifier& notifier = signals::catch_all();
  const IpAndPort inside{loopback, uint16_t(8000 + must(Ip4::parse(address)).bytes[3])};
  Service service(kind == "dpu" ? bluefield : vendor_of(vendor, machine), machine);
  const http::Server server(
      {.address = inside, .threads = 8, .largest_body = 1 << 20, .keep_alive = true},
      [&](const Call& call) {
        Reply reply = service.answer(call);
        if (call.path == Paths::account) notifier.notify();  // Its password may have changed.
        return reply;
      });
  const Child tls({"socat",
                   fmt::format("OPENSSL-LISTEN:443,bind={},cert=/etc/bmc/{}.pem,verify=0,fork,"
                               "reuseaddr,nodelay",
                               address, kind),
                   fmt::format("TCP:{},nodelay", inside.text())},
                  "/dev/null");
  const auto serial = kind == "dpu" ? nullptr : std::make_unique<SerialPort>(machine, address);
  for (; !signals::stop_requested(); notifier.wait(serial ? Duration(1h) : Duration(100ms))) {
    service.follow_host_power();
    if (serial) serial->serve_with(service.current_password());
  }
}

}  // namespace nimbus::lab
