// Runs ibsim, and serves its console on a socket.
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "lab/emulator/commands.h"
#include "lab/infiniband.h"

namespace nimbus::lab {
namespace {

class Console {
 public:
  explicit Console(const std::string& topology) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
    socket_ = Fd(ends[0]);
    const Fd its_own(ends[1]);
    if (checked(fork(), "start ibsim") == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(its_own.get(), stream);
      become(ibsim_command(topology));
    }
    receive_until(socket_, prompt, "ibsim");
  }

  std::string run(std::string_view command) const {
    write_all(socket_.get(), fmt::format("{}\n", command), "ibsim");
    return receive_until(socket_, prompt, "ibsim");
  }

  // It has room for ten clients, and does not notice when one is killed.
  void drop_dead_clients() const {
    for (const std::string& line : split(run("Attached"), '\n'))
      if (const auto words = split(line, ' ');  // Such as "Client 1: pid 7 connected at ...".
          words.size() > 3 && words[0] == "Client" && kill(std::stoi(words[3]), 0) != 0)
        run(fmt::format("X {}", std::stoi(words[1])));
  }

 private:
  static constexpr const char* prompt = "sim> ";

  Fd socket_;
};

}  // namespace

void run_ibsim(const std::string& topology) {
  const Console console(topology);
  console.drop_dead_clients();  // It answers this only once it takes clients.
  for (LineServer server(ibsim_socket);;) {
    std::vector<pollfd> watched;
    server.add_to(watched);
    poll(watched.data(), watched.size(), 1000);
    console.drop_dead_clients();
    server.serve([&](std::string_view command) { return one_line(console.run(command)); },
                 Clock::now());
  }
}

}  // namespace nimbus::lab
