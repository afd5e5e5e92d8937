// `nimbus console`.
#include <sys/socket.h>
#include <termios.h>

#include <csignal>
#include <thread>

#include "api/console.h"
#include "base/crypto.h"
#include "base/json.h"
#include "base/unix_socket.h"
#include "cli/commands.h"
#include "console/server.h"
#include "tunnel/stream.h"

namespace nimbus::cli {
namespace {

constexpr char leave_key = '\x1d';  // Ctrl-]

struct ConsoleOptions {
  std::string machine;
  std::string tenant;
  bool is_for_log = false;
};

tunnel::Stream open_session(const ConsoleOptions& given) {
  using api::ConsoleSession;
  const kube::Client client = connect();
  const std::string secret = random_word(40);
  const kube::Name id{namespace_for(client, given.tenant, "create", ConsoleSession::kind),
                      "console-" + random_word(10)};
  const ConsoleSession::Spec spec{given.machine, sha256_hex(secret), given.is_for_log};
  client.create(ConsoleSession::kind, id, {{"spec", spec.to_json()}});
  ConsoleSession::Status status;
  const auto is_answered = [&] {
    if (const auto found = client.get(ConsoleSession::kind, id))
      status = ConsoleSession::read(*found).status;
    return !status.ready.reason.empty();
  };
  if (!eventually(is_answered, 20s, 100ms))
    status.ready.message = "no console server has answered; the platform team runs nimbus-console";
  if (!status.ready.ok) {
    client.remove(ConsoleSession::kind, {.id = id});
    fail("{}", status.ready.message);
  }
  tunnel::Stream server = tunnel::Stream::to_pinned(status.server, status.certificate);
  server.write(secret + "\n");
  if (const std::string answer = server.read_line(); answer != console::admitted)
    fail("{}", answer);
  return server;
}

// So that keys such as Ctrl-C go to the Machine.
class RawTerminal {
 public:
  RawTerminal() {
    termios raw = before_;
    cfmakeraw(&raw);
    if (is_a_terminal_) tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  }
  RawTerminal(RawTerminal&&) = delete;
  ~RawTerminal() {
    if (is_a_terminal_) tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }

 private:
  termios before_{};
  bool is_a_terminal_ = tcgetattr(STDIN_FILENO, &before_) == 0;
};

// Returns whether the user has left. After the end of its input, it still shows what comes.
bool relay_terminal(const Fd& server, bool takes_input) {
  std::array watched{pollfd{server.get(), POLLIN}, pollfd{takes_input ? STDIN_FILENO : -1, POLLIN}};
  std::array<char, 16384> buffer{};
  const auto take = [&](int fd) {
    return std::string_view(buffer.data(),
                            size_t(std::max<ssize_t>(read(fd, buffer.data(), buffer.size()), 0)));
  };
  while (poll(watched.data(), watched.size(), -1) > 0) {
    if (watched[0].revents != 0) {
      const std::string_view output = take(server.get());
      if (output.empty()) return false;
      write_all(STDOUT_FILENO, output, "the console's output");
    }
    if (watched[1].revents == 0) continue;
    const std::string_view input = take(STDIN_FILENO);
    if (input.empty()) watched[1].fd = -1;
    write_all(server.get(), input.substr(0, input.find(leave_key)), "the console's input");
    if (input.find(leave_key) != std::string_view::npos) return true;
  }
  return false;
}

void use_console(const ConsoleOptions& given) {
  std::signal(SIGPIPE, SIG_IGN);
  tunnel::Stream server = open_session(given);
  std::pair<Fd, Fd> ends = socket_pair();
  const std::jthread decrypting([&server, far = std::move(ends.second)]() mutable {
    tunnel::Stream plain(std::move(far));
    splice(server, plain);
  });
  const Fd near = std::move(ends.first);  // Closing it ends that thread.
  if (given.is_for_log) {
    relay_terminal(near, false);
    return;
  }
  fmt::print(stderr, "Connected to {}. Ctrl-] leaves.\n", given.machine);
  if (const RawTerminal terminal; !relay_terminal(near, true))
    fail(
        "the console server has ended the session, as it does when a Machine changes hands or its "
        "tenant loses a user");
}

}  // namespace

void add_console(CommandLine& root) {
  static ConsoleOptions given;
  add_cluster_command(root, "console", "Use a Machine's serial console")
      .option("MACHINE", given.machine, "Its name")
      .required()
      .flag("--log", given.is_for_log, "Print what it has lately shown, and end")
      .option("-n,--namespace", given.tenant,
              "The tenant that holds it; the kubeconfig's by default")
      .action([] { use_console(given); });
}

}  // namespace nimbus::cli
