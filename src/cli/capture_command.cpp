// `nimbus dataplane capture`: a port's frames, or dropped ones, as pcapng.
#include <fcntl.h>

#include "base/files.h"
#include "base/json.h"
#include "base/signals.h"
#include "cli/commands.h"
#include "config/control.h"
#include "net/hex.h"
#include "net/pcapng.h"

namespace nimbus::cli {
namespace {

struct CaptureOptions {
  std::string port;
  std::string drop;
  std::string path;
  int count = 0;
  int seconds = 0;
};

Fd open_output(const std::string& path) {
  if (path != "-")
    return Fd(checked(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), "open {}",
                      path));
  if (isatty(STDOUT_FILENO) != 0) fail("pcapng is not for a terminal; name a file, or pipe it");
  return Fd(checked(dup(STDOUT_FILENO), "use standard output"));
}

class CaptureFile {
 public:
  CaptureFile(const std::string& path, const Field& ports) : file_(open_output(path)), path_(path) {
    write(pcapng::section_header());
    for (const Field& port : ports.items()) {
      interfaces_.emplace(port["name"].text(), interfaces_.size());
      write(pcapng::ethernet_interface(port["name"].text()));
    }
  }

  void add(const Field& frame) {
    write(pcapng::enhanced_packet({interfaces_.at(frame["port"].text()),
                                   frame["microseconds"].as<uint64_t>(),
                                   frame["event"].text() == "sent", frame["frame"].as<Hex>().bytes,
                                   frame["reason"] ? "dropped: " + frame["reason"].text() : ""}));
  }

 private:
  void write(const Bytes& block) const {
    write_all(file_.get(), {reinterpret_cast<const char*>(block.data()), block.size()}, path_);
  }

  Fd file_;
  std::string path_;
  std::map<std::string, uint32_t> interfaces_;
};

// Ends the data plane's capture however we leave, so that the next need not wait.
class Session {
 public:
  Session(const config::DataplaneClient& dataplane, const CaptureOptions& given)
      : dataplane_(dataplane) {
    Json request{{"call", "capture"}};
    if (!given.port.empty()) request["port"] = given.port;
    if (!given.drop.empty()) request["drop"] = given.drop;
    id_ = dataplane.call(request)["id"].as<uint64_t>();
  }
  Session(Session&&) = delete;
  ~Session() {
    try {
      take(true);
    } catch (const Failure&) {
      return;  // It ends by itself.
    }
  }

  Field take(bool stop = false) const {
    return dataplane_.call({{"call", "capture"}, {"id", id_}, {"stop", stop}});
  }

 private:
  const config::DataplaneClient& dataplane_;
  uint64_t id_;
};

void capture(const std::string& socket, const CaptureOptions& given) {
  const Notifier& notifier = signals::catch_all();
  const config::DataplaneClient dataplane(socket);
  const Session session(dataplane, given);
  CaptureFile file(given.path, dataplane.status()["ports"]);
  fmt::print(stderr, "capturing\n");

  const Instant end =
      given.seconds > 0 ? Clock::now() + std::chrono::seconds(given.seconds) : Instant::max();
  const uint64_t maximum = given.count > 0 ? static_cast<uint64_t>(given.count) : UINT64_MAX;
  uint64_t written = 0;
  uint64_t missed = 0;
  for (bool is_last = false; !is_last && written < maximum;) {
    notifier.wait(20ms);
    is_last = signals::stop_requested() || Clock::now() >= end;
    const Field taken = session.take();
    missed += taken["missed"].as<uint64_t>();
    for (const Field& frame : taken["frames"].items()) {
      if (written == maximum) break;
      file.add(frame);
      ++written;
    }
  }
  fmt::print(stderr, "{} frames written, {} missed\n", written, missed);
}

}  // namespace

void add_capture(CommandLine& dataplane, std::string& socket) {
  static CaptureOptions given;
  dataplane.subcommand("capture", "Write frames to a pcapng file, until interrupted")
      .option("--socket", socket, "Its control socket")
      .option("--port", given.port,
              "All that this port receives and sends; with --drop, only its drops")
      .option("--drop", given.drop, "What is dropped for this reason, or for `any`")
      .number("-c,--count", given.count, 1, INT32_MAX, "Stop after this many frames")
      .number("--seconds", given.seconds, 1, INT32_MAX, "Stop after this long")
      .option("-w,--write", given.path, "The file, or - for standard output")
      .required()
      .action([&socket] { capture(socket, given); });
}

}  // namespace nimbus::cli
