// A login to one Redfish service (DSP0266), which hides the ways in which real ones are unsteady:
// logins that lapse, connections that are reset, errors that are not JSON and PATCHes that need an
// ETag. It is for one task at a time.
//
// After a Failure of the kind `refused`, asking again will not help. After any other it may.
#pragma once

#include "base/field.h"
#include "http/client.h"

namespace nimbus::redfish {

struct Address {
  std::string url;

  // A host name or an address, with a port or "https://" if wanted.
  static Result<Address> parse(std::string_view text);
};

struct Login {
  std::string username;
  std::string password;
  std::string authority_pem;
  std::string pinned_pem;
  std::vector<std::string> other_passwords;  // Tried in turn, if `password` is refused.

  // From the keys of a Secret, which is named in the error.
  static Result<Login> parse(const std::map<std::string, std::string>& data, std::string_view name);
  // Puts those before the ones that it has.
  void try_first(std::vector<std::string> passwords);
  bool operator==(const Login&) const = default;
};

inline constexpr const char* root_path = "/redfish/v1";

class Session {
 public:
  // While one lasts, the replies have a limit on their sum, as links could lead on without end.
  class Reading {
   public:
    explicit Reading(Session& session) : session_(session) {
      if (session_.readings_++ == 0) session_.bytes_read_ = 0;
    }
    Reading(Reading&&) = delete;
    ~Reading() { --session_.readings_; }

   private:
    Session& session_;
  };

  Session(Address address, Login login, http::Transport transport);
  Session(Session&&) = delete;
  ~Session();

  // Requests end early once this is stopped.
  void set_stop_token(std::stop_token stop) { stop_ = std::move(stop); }

  // Returns the password that the service takes now, even if it insists that that be changed.
  std::string log_in_afresh();
  // Of the account that we log in as.
  void change_password(const std::string& password);

  Field get(const std::string& path);
  // Absent if the link is, or if it leads nowhere.
  Field follow(const Field& link);
  Field find(const std::string& path);
  // Of a linked collection, over all its pages.
  std::vector<std::string> member_paths(const Field& link);
  std::vector<Field> members(const Field& link);

  // Whether a property of a resource, or a parameter of an action, may have that value. One that
  // lists no values may have any.
  bool allows(const Field& holder, const std::string& name, std::string_view value);

  void patch(const std::string& path, const Json& change);
  void remove(const std::string& path);

  // These are sent once, since the service may have acted on a request that it did not answer.
  // They return the path of the task that was begun, if any.
  std::string post(const std::string& path, const Json& body);
  std::string upload(const std::string& path, std::vector<http::Part> parts);

  // Tells what the service last answered, for callers to whom some refusals are no error.
  long last_status() const { return last_status_; }

 private:
  http::Response exchange(http::Request request);
  http::Response authorised(http::Request request);
  http::Response accepted(const http::Request& request, http::Response response);
  std::string task_begun_by(const http::Request& request);
  void log_in();
  http::Response try_password(const Field& root, const std::string& password);
  void log_out();
  std::string own_account();
  void charge(const http::Response& response);

  Address address_;
  Login login_;
  http::Transport transport_;
  std::stop_token stop_;
  http::Headers proof_;
  std::string password_;  // The one that was tried last.
  std::string session_path_;
  std::string account_to_change_;  // As the service named it, when it demanded a new password.
  long last_status_ = 0;
  unsigned readings_ = 0;
  size_t bytes_read_ = 0;
};

inline std::string path_of(const Field& link) { return link["@odata.id"].text_or_empty(); }
// Where a change to it goes. Some resources have a settings object, which holds what is pending.
std::string settings_path(const Field& resource);
// Fails with the kind `refused` if the resource has no such action.
std::string target_of(const Field& resource, const std::string& action);

}  // namespace nimbus::redfish
