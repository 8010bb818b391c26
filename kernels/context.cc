#include "kernels/context.h"

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <thread>

#include "base/fail.h"
#include "base/memory.h"
#include "base/shape.h"

#ifdef ASSAY_TELLS_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace assay::kernels {
namespace {

// Runs `start(as_task)`, which hands work to other threads and waits for it. They wrap that work in
// `as_task`, which gives it this thread's memory budget and the default floating-point modes.
template <class Start>
void ForkAndJoin(const Start& start) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the scope may change.
  const std::shared_ptr<MemoryBudget> budget = BudgetScope::Current();
#ifdef ASSAY_TELLS_TSAN
  using Edge = std::unique_ptr<char, void (*)(void*)>;
  char fork = 0;
  char join = 0;
  __tsan_release(&fork);
  const Edge joined(&join, __tsan_acquire);
#endif
  start([&](const auto& work) {
#ifdef ASSAY_TELLS_TSAN
    __tsan_acquire(&fork);
    const Edge finished(&join, __tsan_release);
#endif
    const DefaultFloatingPoint floating_point;
    const BudgetScope scope(budget);
    work();
  });
}

}  // namespace

void Context::ThrowIfCancelled() const {
  if (cancelled && cancelled()) throw Cancelled();
}

#if defined(__x86_64__) && defined(__GLIBC__)

// Saving and loading the x87 unit's whole state takes a tenth of a small run. That unit is seldom
// used, so its state is loaded only where it differs.
namespace {

std::fenv_t ModesAndFlags() {
  std::fenv_t state{};
  asm volatile("fnstcw %0; fnstsw %1; stmxcsr %2"
               : "=m"(state.__control_word), "=m"(state.__status_word), "=m"(state.__mxcsr));
  return state;
}

void SetModesAndFlags(const std::fenv_t& wanted) {
  constexpr int kFlags = 0x3f;
  const std::fenv_t now = ModesAndFlags();
  if (now.__control_word != wanted.__control_word ||
      ((now.__status_word ^ wanted.__status_word) & kFlags) != 0) {
    std::fenv_t whole;
    std::fegetenv(&whole);
    whole.__control_word = wanted.__control_word;
    whole.__status_word = (whole.__status_word & ~kFlags) | (wanted.__status_word & kFlags);
    std::fesetenv(&whole);
  }
  asm volatile("ldmxcsr %0" : : "m"(wanted.__mxcsr) : "memory");
}

}  // namespace

DefaultFloatingPoint::DefaultFloatingPoint() : saved_(ModesAndFlags()) {
  std::fenv_t defaults = saved_;
  defaults.__control_word = 0x37f;
  defaults.__mxcsr = 0x1f80;
  SetModesAndFlags(defaults);
}

DefaultFloatingPoint::~DefaultFloatingPoint() { SetModesAndFlags(saved_); }

#else

DefaultFloatingPoint::DefaultFloatingPoint() {
  std::fegetenv(&saved_);
  std::fesetenv(FE_DFL_ENV);
}

DefaultFloatingPoint::~DefaultFloatingPoint() { std::fesetenv(&saved_); }

#endif

struct ThreadPool::Arena : tbb::task_arena {
  using task_arena::task_arena;
};

ThreadPool::ThreadPool(int threads) {
  ASSAY_REQUIRE(threads >= 0, "the number of threads must not be negative, got {}", threads);
  const auto allowed = static_cast<int>(
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
  arena_ = std::make_unique<Arena>(threads == 0 ? allowed : std::min(threads, allowed));
}

ThreadPool::~ThreadPool() = default;

int ThreadPool::threads() const { return arena_->max_concurrency(); }

void ThreadPool::Execute(const std::function<void()>& body) const {
  // The arena takes its floating-point modes from its first caller, so they are the default too.
  const DefaultFloatingPoint callers_state;
  const std::thread::id caller = std::this_thread::get_id();
  ForkAndJoin([&](const auto& as_task) {
    arena_->execute([&] {
      // A full arena hands the call to another thread, whose state must be set as well.
      if (std::this_thread::get_id() == caller) return body();
      as_task(body);
    });
  });
}

int ThreadCount() { return tbb::this_task_arena::max_concurrency(); }

void ParallelFor(const Context& context, int64_t count, int64_t grain,
                 const std::function<void(int64_t, int64_t)>& body) {
  if (count <= 0) return;
  grain = std::max<int64_t>(grain, 1);
  if (count <= grain) return body(0, count);

  const int threads = ThreadCount();
  if (threads == 1) {
    // Scheduling would take longer than many a node, and only cancellation needs the cuts.
    constexpr int64_t kGrainsPerPoll = 16;
    for (int64_t first = 0, last = 0; first < count; first = last) {
      context.ThrowIfCancelled();
      last = (count - first) / kGrainsPerPoll < grain ? count : first + kGrainsPerPoll * grain;
      body(first, last);
    }
    return;
  }
  // Enough tasks to balance the load and to notice cancellation; few enough that the working
  // memory which each sets up is reused.
  const int64_t grains = CeilDiv(count, grain);
  const int64_t tasks = std::min(grains, std::max(int64_t{8} * threads, grains / 64));
  const auto boundary = [&](int64_t task) {
    return std::min(count, (grains / tasks * task + std::min(task, grains % tasks)) * grain);
  };
  ForkAndJoin([&](const auto& as_task) {
    const auto run = [&](const tbb::blocked_range<int64_t>& range) {
      as_task([&] {
        context.ThrowIfCancelled();
        body(boundary(range.begin()), boundary(range.end()));
      });
    };
    // Isolation keeps another run's tasks, and a cancelled host task group, out of this loop.
    tbb::task_group_context group(tbb::task_group_context::isolated);
    tbb::this_task_arena::isolate([&] {
      tbb::parallel_for(tbb::blocked_range<int64_t>(0, tasks), run, tbb::simple_partitioner(),
                        group);
    });
  });
}

}  // namespace assay::kernels
