#include "console/console.h"

#include <sys/socket.h>

#include "base/files.h"
#include "base/log.h"
#include "base/unix_socket.h"

namespace nimbus::console {
namespace {

constexpr size_t max_viewers = 8;
constexpr Duration save_interval = 5s;
constexpr Duration proof_of_connection =
    1min;  // ipmitool gives up sooner on a BMC that refuses it.

}  // namespace

Console::Console(std::string name, std::string path)
    : name_(std::move(name)),
      path_(std::move(path)),
      history_(History::restored(file_exists(path_) ? read_file(path_) : "")),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

Console::~Console() {
  thread_.request_stop();
  changed_.notify();
}

void Console::set(const std::optional<BmcLogin>& login, const std::string& tenant) {
  const std::scoped_lock lock(mutex_);
  const bool changes_hands = history_.tenant() != tenant;
  // What a tenant has typed, and the BMC has yet to take, goes with the connection.
  const bool reconnects = login_ != login || (changes_hands && !history_.tenant().empty());
  is_suspended_ = false;
  login_ = login;
  history_.hand_to(tenant);
  is_saved_ &= !changes_hands;
  if (changes_hands) viewers_.clear();
  if (reconnects) ++revision_;
  if (changes_hands || reconnects) changed_.notify();
}

void Console::suspend() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(is_suspended_, true)) return;
  login_.reset();
  viewers_.clear();
  ++revision_;
  changed_.notify();
}

void Console::dismiss_viewers() {
  const std::scoped_lock lock(mutex_);
  viewers_.clear();
  changed_.notify();
}

void Console::require_open_to(const Asker& asker) const {
  if (is_suspended_ || (asker && *asker != history_.tenant())) fail("its console is not yours now");
}

std::string Console::log_for(const Asker& asker) const {
  const std::scoped_lock lock(mutex_);
  require_open_to(asker);
  return plain_text(asker ? history_.current() : history_.all());
}

Fd Console::join(const Asker& asker) {
  const std::scoped_lock lock(mutex_);
  require_open_to(asker);
  // A tenant cannot keep the platform team out.
  if (asker && viewers_.size() >= max_viewers) fail("it has {} viewers already", max_viewers);
  auto [ours, theirs] = socket_pair();
  viewers_.push_back(std::move(ours));
  changed_.notify();
  return std::move(theirs);
}

std::string Console::last_lines() const {
  const std::scoped_lock lock(mutex_);
  return console::last_lines(history_.current(), 380);
}

std::string Console::problem() const {
  const std::scoped_lock lock(mutex_);
  return login_ ? problem_ : "its BMC has no password of ours yet";
}

// A BMC locks its account after a few refusals, so the tries are far apart.
void Console::run(const std::stop_token& stop) {
  const Backoff first_backoff(2s, 10min);
  Backoff backoff = first_backoff;
  Instant not_before;
  for (int tried = -1; !stop.stop_requested(); save()) {
    std::unique_lock lock(mutex_);
    const std::optional<BmcLogin> login = login_;
    if (std::exchange(tried, revision_) != revision_) {
      backoff = first_backoff;
      not_before = {};
    }
    if (!login || Clock::now() < not_before) {
      lock.unlock();
      changed_.wait(1s);
      continue;
    }
    problem_.clear();
    lock.unlock();
    const Instant start = Clock::now();
    std::string problem;
    try {
      // A BMC has one such session, and keeps that of a client which has died.
      if (SerialOverLan earlier(*login, "deactivate"); !carry(earlier, tried, false, stop))
        continue;
      SerialOverLan serial(*login, "activate");
      if (!carry(serial, tried, true, stop)) continue;
      problem = "its BMC gives no Serial over LAN: " + serial.last_error();
    } catch (const Failure& failure) {
      problem = failure.what();
    }
    log::warning("{}: {}", name_, problem);
    if (Clock::now() > start + proof_of_connection) backoff = first_backoff;
    not_before = Clock::now() + backoff.next();
    lock.lock();
    problem_ = problem;
  }
}

bool Console::carry(SerialOverLan& serial, int revision, bool is_recorded,
                    const std::stop_token& stop) {
  for (Instant saved = Clock::now(); !stop.stop_requested(); changed_.clear()) {
    std::vector<pollfd> watched{{serial.fd(), POLLIN}, {changed_.fd(), POLLIN}};
    {
      const std::scoped_lock lock(mutex_);
      if (revision_ != revision) return false;
      if (is_recorded)
        for (const Fd& viewer : viewers_) watched.push_back({viewer.get(), POLLIN});
    }
    poll(watched.data(), watched.size(), static_cast<int>(save_interval / 1ms));
    std::string output;
    if (watched.front().revents != 0 && !serial.read(output)) return true;
    if (!is_recorded) continue;
    share(output);
    take_input(serial);
    if (Clock::now() < saved + save_interval) continue;
    save();
    saved = Clock::now();
  }
  return false;
}

// A viewer that does not keep up is cut off, and holds up no other.
void Console::share(const std::string& output) {
  if (output.empty()) return;
  const std::scoped_lock lock(mutex_);
  history_.add(output);
  is_saved_ = false;
  viewers_.remove_if([&](const Fd& viewer) {
    return send(viewer.get(), output.data(), output.size(), MSG_DONTWAIT | MSG_NOSIGNAL) !=
           std::ssize(output);
  });
}

void Console::take_input(const SerialOverLan& serial) {
  const std::scoped_lock lock(mutex_);
  viewers_.remove_if([&](const Fd& viewer) {
    std::array<char, 4096> input{};
    const ssize_t got = recv(viewer.get(), input.data(), input.size(), MSG_DONTWAIT);
    if (got > 0) serial.write({input.data(), size_t(got)});
    return got == 0 || (got < 0 && errno != EAGAIN);
  });
}

void Console::save() try {
  std::unique_lock lock(mutex_);
  if (std::exchange(is_saved_, true)) return;
  const std::string saved = history_.saved();
  lock.unlock();
  replace_file(path_, saved, 0600);
} catch (const Failure& problem) {
  log::warning("{}", problem.what());
}

}  // namespace nimbus::console
