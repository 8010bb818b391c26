#include "workflows/golden/lookahead.h"

#include <algorithm>
#include <chrono>

#include "base/attempt.h"
#include "runtime/ir/support.h"

namespace assay::workflows {
namespace {

// Each sample in flight has tensors and packed weights of its own.
constexpr size_t kMostInFlight = 8;
constexpr size_t kMostWeightBytes = 128 << 20;
// A quicker sample is not worth starting a thread, and a slower one shares out well by itself.
constexpr double kQuickestSample = 0.0005;
constexpr double kSlowestSample = 0.1;

int ThreadsOf(const runtime::Executor& executor) {
  return kernels::ThreadPool(executor.options().threads).threads();
}

int SamplesInFlight(const runtime::Executor& executor) {
  size_t bytes = 1;
  for (const auto& [name, tensor] : executor.model().graph.initializers)
    bytes += tensor.byte_size();
  return std::min(ThreadsOf(executor),
                  static_cast<int>(std::min(kMostInFlight, kMostWeightBytes / bytes)));
}

}  // namespace

bool Lookahead::Suits(const runtime::Executor& executor, double seconds) {
  // A user's operator need not be safe on several threads.
  return seconds > kQuickestSample && seconds < kSlowestSample && SamplesInFlight(executor) > 1 &&
         executor.options().max_memory == 0 && !executor.options().arithmetic.integer &&
         !runtime::HasUsersOperators(executor.model());
}

Lookahead::Lookahead(const runtime::Executor& executor, std::vector<std::string> wanted,
                     int64_t first, int64_t count, std::function<TensorMap(int64_t)> read,
                     std::function<bool()> cancelled)
    : wanted_(std::move(wanted)),
      next_(first),
      count_(count),
      read_(std::move(read)),
      cancelled_(std::move(cancelled)) {
  const int in_flight = SamplesInFlight(executor);
  runtime::ExecutorOptions options = executor.options();
  options.threads = ThreadsOf(executor) / in_flight;
  // A sample that needs more than its share fails here, and is then run alone.
  options.max_memory = BudgetScope::Current()->limit / 2 / in_flight;
  for (int i = 0; i < in_flight; ++i) executors_.emplace_back(executor.model(), options);
  for (int i = 0; i < in_flight; ++i) Start(ReadNext());
}

std::optional<TensorMap> Lookahead::ReadNext() const {
  std::optional<TensorMap> inputs;
  if (next_ < count_) SucceedsIfAffordable([&] { inputs = read_(next_); });
  return inputs;
}

void Lookahead::Start(std::optional<TensorMap> inputs) {
  const runtime::Executor& executor = executors_[next_++ % executors_.size()];
  const auto run = [this, &executor, inputs = std::move(inputs)]() -> std::optional<FinishedRun> {
    if (!inputs) return {};
    FinishedRun finished{*inputs};
    const runtime::RunRequest request{
        .inputs = *inputs,
        .wanted = wanted_,
        .on_warning = [&](const std::string& text) { finished.warnings.push_back(text); },
        .cancelled = [this] { return is_stopping_ || (cancelled_ && cancelled_()); }};
    if (!SucceedsIfAffordable([&] { finished.results = executor.Run(request); })) return {};
    return finished;
  };
  running_.push_back(std::async(run));
}

std::optional<FinishedRun> Lookahead::Next() {
  // It is read first, so that the executor which comes free has work at once.
  std::optional<TensorMap> inputs = ReadNext();
  // Python sees Ctrl-C only when the calling thread asks.
  while (running_.front().wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout) {
    if (cancelled_ && cancelled_()) throw Cancelled();
  }
  std::optional<FinishedRun> finished = running_.front().get();
  running_.pop_front();
  Start(std::move(inputs));
  return finished;
}

}  // namespace assay::workflows
