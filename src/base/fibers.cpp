#include "base/fibers.h"

#include <cxxabi.h>
#include <ucontext.h>

#ifdef NIMBUS_SANITIZE
#include <sanitizer/common_interface_defs.h>
#endif

namespace nimbus {
namespace {

// Only the pages that are touched take memory.
constexpr size_t stack_bytes = 1 << 20;
constexpr size_t guard_bytes = 64 << 10;
constexpr size_t max_spare_stacks = 32;

// __cxa_eh_globals, from the Itanium C++ ABI §2.2.2. The runtime keeps one for each thread, but a
// task may wait inside a catch block, so each needs its own.
struct ExceptionState {
  void* caught = nullptr;
  unsigned uncaught = 0;
};

thread_local Fibers* current_fibers = nullptr;

}  // namespace

struct Fibers::Context {
  ucontext_t registers{};
  const void* stack_bottom = nullptr;  // These two are for AddressSanitizer.
  size_t stack_size = 0;

  // Returns when `to` switches back.
  void switch_to(Context& to, [[maybe_unused]] bool is_last = false) {
    auto& exceptions = *reinterpret_cast<ExceptionState*>(abi::__cxa_get_globals());
    const ExceptionState own = std::exchange(exceptions, {});
    void* fake_stack = nullptr;
#ifdef NIMBUS_SANITIZE
    __sanitizer_start_switch_fiber(is_last ? nullptr : &fake_stack, to.stack_bottom, to.stack_size);
#endif
    swapcontext(&registers, &to.registers);
    to.finish_switch(fake_stack);
    exceptions = own;
  }

  // Called on the context that has just been left.
  void finish_switch([[maybe_unused]] void* fake_stack) {
#ifdef NIMBUS_SANITIZE
    __sanitizer_finish_switch_fiber(fake_stack, &stack_bottom, &stack_size);
#endif
  }
};

struct Fibers::Fiber final : Task::State {
  Fiber(Fibers& of, Work its_work, Mapping its_stack)
      : fibers(of), work(std::move(its_work)), stack(std::move(its_stack)) {}

  ~Fiber() override {
    while (!has_ended) ended.wait();
  }

  Fibers& fibers;
  Work work;
  Mapping stack;
  Context context;
  Condition ended{fibers};
  bool is_waiting = true;
  Duration time_used{};  // Until it last waited.
};

Task Fibers::start(Work work) {
  if (spare_stacks_.empty()) {
    char* lowest = spare_stacks_.emplace_back(stack_bytes).view<char>(0, guard_bytes).data();
    checked(mprotect(lowest, guard_bytes, PROT_NONE), "guard a stack");
  }
  auto fiber = std::make_unique<Fiber>(*this, std::move(work), std::move(spare_stacks_.back()));
  spare_stacks_.pop_back();
  const auto stack = fiber->stack.view<char>(guard_bytes, stack_bytes - guard_bytes);
  Context& context = fiber->context = {.stack_bottom = stack.data(), .stack_size = stack.size()};
  getcontext(&context.registers);
  context.registers.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
  makecontext(&context.registers, enter, 0);
  wake(*fiber);
  return Task(std::move(fiber));
}

void Fibers::enter() {
  Fiber& fiber = *current_fibers->running_;
  Context& loop = *current_fibers->loop_;
  loop.finish_switch(nullptr);
  std::exchange(fiber.work, {})(fiber.stop.get_token());
  fiber.has_ended = true;
  fiber.ended.notify_all();
  fiber.context.switch_to(loop, true);
}

void Fibers::wake(Fiber& fiber) {
  if (std::exchange(fiber.is_waiting, false)) ready_.push_back(&fiber);
}

void Fibers::suspend(const std::stop_token& stop, Instant deadline) {
  Fiber& fiber = *running_;
  fiber.is_waiting = true;
  const std::stop_callback on_stop(stop, [&] { wake(fiber); });
  const auto timer = timers_.emplace(deadline, &fiber);
  fiber.context.switch_to(*loop_);
  timers_.erase(timer);
}

bool Fibers::sleep(const std::stop_token& stop, Duration duration) {
  suspend(stop, now() + duration);
  return !stop.stop_requested();
}

Duration Fibers::time_used() const { return running_->time_used + (now() - running_since_); }

void Fibers::resume(Fiber& fiber) {
  running_ = &fiber;
  running_since_ = now();
  loop_->switch_to(fiber.context);
  fiber.time_used = time_used();
  running_ = nullptr;
  if (!fiber.has_ended) return;
  Mapping stack = std::move(fiber.stack);
  if (spare_stacks_.size() < max_spare_stacks) spare_stacks_.push_back(std::move(stack));
}

void Fibers::run(const std::function<void()>& main) {
  Context loop;
  loop_ = &loop;
  current_fibers = this;
  std::exception_ptr failure;
  const Task task = start([&](const std::stop_token&) {
    try {
      main();
    } catch (...) {
      failure = std::current_exception();
    }
  });
  while (task.is_running()) {
    // Each task that is ready gets one turn between polls, so none can keep out the others.
    poll(ready_.empty() ? timers_.begin()->first : Instant::min());
    const Instant time = now();
    for (auto timer = timers_.begin(); timer != timers_.end() && timer->first <= time; ++timer)
      wake(*timer->second);
    for (size_t turns = ready_.size(); turns > 0; --turns) {
      Fiber& fiber = *ready_.front();
      ready_.pop_front();
      resume(fiber);
    }
  }
  loop_ = nullptr;
  if (failure) std::rethrow_exception(failure);
}

void Condition::wait(const std::stop_token& stop, Instant deadline) {
  Fibers::Fiber* self = waiting_.emplace_back(fibers_.running_);
  fibers_.suspend(stop, deadline);
  std::erase(waiting_, self);
}

void Condition::notify_all() const {
  for (Fibers::Fiber* fiber : waiting_) fibers_.wake(*fiber);
}

}  // namespace nimbus
