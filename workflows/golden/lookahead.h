#pragma once

// A small model's nodes are too short to share out well, and reading and writing a sample takes one
// thread. So the next samples of a data set are computed side by side, each on threads of its own,
// while the caller's thread does all the reading and writing.

#include <deque>
#include <future>

#include "runtime/exec/executor.h"

namespace assay::workflows {

// A run that has been made already.
struct FinishedRun {
  TensorMap inputs;
  TensorMap results;
  std::vector<std::string> warnings;
};

class Lookahead {
 public:
  // Whether it pays, and is safe, for a model of which one sample takes this long.
  static bool Suits(const runtime::Executor& executor, double seconds);

  // It starts on the samples from `first` on, of `count` in all. It calls `read` on this thread.
  Lookahead(const runtime::Executor& executor, std::vector<std::string> wanted, int64_t first,
            int64_t count, std::function<TensorMap(int64_t)> read, std::function<bool()> cancelled);
  Lookahead(const Lookahead&) = delete;
  Lookahead& operator=(const Lookahead&) = delete;
  ~Lookahead() { is_stopping_ = true; }

  // The next sample in order. Nothing if it failed in any way: the caller then gives this object up
  // and runs the sample itself, so that errors come as they would without it.
  std::optional<FinishedRun> Next();

 private:
  std::optional<TensorMap> ReadNext() const;
  void Start(std::optional<TensorMap> inputs);

  std::vector<std::string> wanted_;
  int64_t next_;
  int64_t count_;
  std::function<TensorMap(int64_t)> read_;
  std::function<bool()> cancelled_;
  std::atomic<bool> is_stopping_ = false;
  std::deque<runtime::Executor> executors_;
  std::deque<std::future<std::optional<FinishedRun>>> running_;  // Last, so that they end first.
};

}  // namespace assay::workflows
