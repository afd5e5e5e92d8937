// Fibers, and HTTP requests from them to real sockets.
#include "http/event_loop.h"

#include <filesystem>
#include <thread>

#include "http/server.h"
#include "kube/client.h"
#include "literals.h"
#include "net/tcp.h"
#include "simulation/simulated_time.h"

namespace nimbus {
namespace {

using testing::ElementsAre;

TEST(Fibers, TasksTakeTurnsInTheOrderOfTheirTimers) {
  simulation::SimulatedTime time(0);
  std::vector<int> order;
  time.run([&] {
    std::vector<Task> tasks;
    for (const int hours : {3, 1, 2})
      tasks.push_back(time.start([&, hours](const std::stop_token& stop) {
        if (time.sleep(stop, hours * 1h)) order.push_back(hours);
      }));
    tasks.at(2).join();
  });
  EXPECT_THAT(order, ElementsAre(1, 2)) << "the last is cancelled as it is destroyed";
}

TEST(Fibers, ATaskMayWaitInsideACatchBlock) {
  simulation::SimulatedTime time(0);
  std::vector<std::string> rethrown;
  const auto start = [&](const char* message, Duration wait) {
    return time.start([&, message, wait](const std::stop_token&) {
      rethrown.push_back(failure_of([&] {
        try {
          fail("{}", message);
        } catch (const Failure&) {
          time.sleep({}, wait);
          throw;
        }
      }));
    });
  };
  time.run([&] { const std::array tasks{start("first", 1s), start("second", 2s)}; });
  EXPECT_THAT(rethrown, ElementsAre("first", "second"));
}

struct Requests : testing::Test {
  const std::string large = std::string(8 << 20, 'x');
  const http::Server server{{.address = {loopback, 0}}, [this](const http::Call& call) {
                              return http::text_reply(200, call.path == "/large" ? large : "small");
                            }};
  const Fd silent = listen_tcp({loopback, 0});
  http::EventLoop loop;
  const http::Transport send = loop.transport();

  http::Request request_for(const char* path) const {
    return {.url = fmt::format("http://127.0.0.1:{}{}", server.port(), path),
            .use_proxy = false,
            .timeout = 90s};
  }
  http::Request unanswered_request() const {
    return {.url = "http://" + local_address(silent).text(), .use_proxy = false, .timeout = 1h};
  }
  static auto count_threads() {
    const std::filesystem::directory_iterator tasks("/proc/self/task");
    return std::distance(begin(tasks), end(tasks));
  }
};

TEST_F(Requests, AHundredThatHangTakeNoThreadAndHoldUpNoOther) {
  int ended = 0;
  loop.run([&] {
    EXPECT_EQ(send(request_for("/")).body, "small");
    const auto threads_before = count_threads();
    std::vector<Task> hung;
    for (int n = 0; n < 100; ++n)
      hung.push_back(loop.start([&](const std::stop_token& stop) {
        http::Request request = unanswered_request();
        request.stop = stop;
        if (!failure_of([&] { send(request); }).empty()) ++ended;
      }));
    EXPECT_EQ(send(request_for("/")).body, "small");
    EXPECT_EQ(ended, 0);
    EXPECT_EQ(count_threads(), threads_before);
  });
  EXPECT_EQ(ended, 100);
}

TEST_F(Requests, OneWithNoAnswerTimesOut) {
  http::Request request = unanswered_request();
  request.timeout = 50ms;
  loop.run(
      [&] { EXPECT_THAT([&] { send(request); }, fails_as(ErrorKind::unanswered, "timed out")); });
}

TEST_F(Requests, AReaderThatWaitsGetsAllOfTheBodyAndLittleAtATime) {
  size_t received = 0;
  size_t largest_piece = 0;
  http::Request request = request_for("/large");
  request.on_data = [&](std::string_view piece) {
    received += piece.size();
    largest_piece = std::max(largest_piece, piece.size());
    return loop.sleep({}, 2ms);
  };
  loop.run([&] { EXPECT_EQ(send(request).status, 200); });
  EXPECT_EQ(received, large.size());
  EXPECT_LT(largest_piece, 512U << 10);
}

TEST(Watches, OneOfATenantsThatNeverPausesLeavesMostOfTheThreadToOthers) {
  // A clock on which each look takes 0.1 ms, and that notes how long the tasks have slept.
  struct SlowClock final : Fibers {
    mutable Instant time;
    Duration idle{};

    Instant now() const override { return time += 100us; }
    void poll(Instant until) override {
      if (until > time) idle += until - std::exchange(time, until);
    }
  } clock;
  const auto stream = [](const kube::Request& request) {
    for (int n = 0; n < 1000; ++n) request.on_line(R"({"type": "BOOKMARK"})");
    return kube::Response{200};
  };
  clock.run([&] {
    kube::Client(stream, "test", clock).watch({.max_bytes = 1}, 1, {}, [](auto&, auto&) {});
  });
  EXPECT_GT(clock.idle, clock.time.time_since_epoch() / 2);
}

TEST_F(Requests, BlockingWorkLeavesTheLoopFreeAndItsFailureComesBack) {
  std::atomic<bool> has_been_answered;
  std::thread::id poster;
  loop.run([&] {
    const Task other =
        loop.start([&](auto&) { has_been_answered = send(request_for("/")).succeeded(); });
    const auto work = [&] {
      loop.post([&] { poster = std::this_thread::get_id(); });
      if (eventually([&] { return has_been_answered.load(); }, 60s, 1ms)) fail("it has ended");
    };
    EXPECT_EQ(failure_of([&] { loop.run_blocking(work); }), "it has ended");
  });
  EXPECT_EQ(poster, std::this_thread::get_id());
}

}  // namespace
}  // namespace nimbus
