#include "http/event_loop.h"

#include <sys/epoll.h>

#include <condition_variable>
#include <future>
#include <thread>

#include "base/notifier.h"
#include "http/transfer.h"

namespace nimbus::http {
namespace {

constexpr size_t helper_threads = 4;
// By default libcurl keeps few, and each BMC would then need a TLS handshake for each reading.
constexpr long max_open_connections = 1 << 16;

}  // namespace

// The threads that run blocking work, and the calls that they send back.
class EventLoop::Helpers {
 public:
  Helpers() {
    for (std::jthread& thread : threads_)
      thread = std::jthread([this](const std::stop_token& stop) { serve(stop); });
  }

  bool is_on_the_loop() const { return std::this_thread::get_id() == loop_thread_; }
  int fd() const { return has_calls_.fd(); }

  void submit(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    work_.push_back(std::move(work));
    has_work_.notify_one();
  }

  void send_back(std::function<void()> call) {
    const std::scoped_lock lock(mutex_);
    calls_.push_back(std::move(call));
    has_calls_.notify();
  }

  std::vector<std::function<void()>> take_calls() {
    const std::scoped_lock lock(mutex_);
    has_calls_.clear();
    return std::exchange(calls_, {});
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_work_.wait(lock, stop, [&] { return !work_.empty(); })) {
      const std::function<void()> work = std::move(work_.front());
      work_.pop_front();
      lock.unlock();
      work();
      lock.lock();
    }
  }

  std::thread::id loop_thread_ = std::this_thread::get_id();
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<std::function<void()>> work_;
  Notifier has_calls_;
  std::vector<std::function<void()>> calls_;
  std::array<std::jthread, helper_threads> threads_;
};

// libcurl says which sockets and which time to wait for, and is told of just those that are ready.
// So an event costs the same however many watches are open.
class EventLoop::Sockets {
 public:
  explicit Sockets(int wakeup) : wakeup_(wakeup) {
    watch(wakeup, CURL_POLL_IN);
    curl_multi_setopt(multi(), CURLMOPT_MAXCONNECTS, max_open_connections);
    curl_multi_setopt(multi(), CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(
        multi(), CURLMOPT_SOCKETFUNCTION, +[](CURL*, int socket, int what, void* self, void*) {
          static_cast<Sockets*>(self)->watch(socket, what);
          return 0;
        });
    curl_multi_setopt(multi(), CURLMOPT_TIMERDATA, &timeout_);
    curl_multi_setopt(
        multi(), CURLMOPT_TIMERFUNCTION, +[](CURLM*, long wait, void* timeout) {
          *static_cast<Instant*>(timeout) = wait < 0 ? Instant::max() : Clock::now() + wait * 1ms;
          return 0;
        });
  }

  CURLM* multi() const { return multi_.get(); }

  // Returns whether the wake-up descriptor can be read.
  bool poll(Instant until) {
    const Instant start = Clock::now();
    const Duration wait = std::clamp(std::min(until, timeout_), start, start + 1h) - start;
    std::array<epoll_event, 64> events{};
    const int count = epoll_wait(epoll_.get(), events.data(), events.size(),
                                 int(std::chrono::ceil<std::chrono::milliseconds>(wait).count()));
    bool is_woken = false;
    int running = 0;
    for (const epoll_event& event : std::span(events).first(size_t(std::max(count, 0)))) {
      if (event.data.fd == wakeup_)
        is_woken = true;
      else
        curl_multi_socket_action(multi(), event.data.fd, 0, &running);
    }
    if (Clock::now() >= timeout_) {
      timeout_ = Instant::max();
      curl_multi_socket_action(multi(), CURL_SOCKET_TIMEOUT, 0, &running);
      // libcurl counts whole milliseconds, and does not repeat a timeout that it has given.
      if (long left = -1; curl_multi_timeout(multi(), &left) == CURLM_OK && left >= 0)
        timeout_ = Clock::now() + left * 1ms;
    }
    Transfer::collect(multi());
    return is_woken;
  }

 private:
  void watch(int socket, int what) const {
    epoll_event event{.data = {.fd = socket}};
    if ((what & CURL_POLL_IN) != 0) event.events |= EPOLLIN;
    if ((what & CURL_POLL_OUT) != 0) event.events |= EPOLLOUT;
    if (event.events == 0)
      epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
    else if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event) < 0)
      epoll_ctl(epoll_.get(), EPOLL_CTL_MOD, socket, &event);
  }

  int wakeup_;
  Fd epoll_{checked(epoll_create1(EPOLL_CLOEXEC), "make an epoll instance")};
  Instant timeout_ = Instant::max();
  Owned<CURLM, curl_multi_cleanup> multi_{curl_multi_init()};
};

EventLoop::EventLoop() : helpers_(std::make_unique<Helpers>()) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  sockets_ = std::make_unique<Sockets>(helpers_->fd());
}

EventLoop::~EventLoop() = default;

void EventLoop::poll(Instant until) {
  if (sockets_->poll(until))
    for (const auto& call : helpers_->take_calls()) call();
}

Transport EventLoop::transport() {
  return [this](const Request& request) {
    Condition has_news(*this);
    Transfer transfer(request);
    transfer.on_news = [&] { has_news.notify_all(); };
    transfer.join(sockets_->multi());
    while (transfer.read()) has_news.wait(request.stop);
    return transfer.finish();
  };
}

void EventLoop::run_blocking(const std::function<void()>& work) {
  std::packaged_task<void()> task(work);
  Condition has_ended(*this);
  helpers_->submit([&] {
    task();
    helpers_->send_back([&] { has_ended.notify_all(); });
  });
  has_ended.wait();
  task.get_future().get();
}

void EventLoop::post(const std::function<void()>& call) {
  if (helpers_->is_on_the_loop())
    call();
  else
    helpers_->send_back(call);
}

}  // namespace nimbus::http
