#pragma once

// How near a port's outputs come to the goldens over many samples, by a task and in dB.

#include "analysis/measure/quality.h"
#include "analysis/task/task.h"
#include "workflows/samples.h"

namespace assay::workflows {

// Fails on what is wrong with the flags, the metric's file or the labels.
analysis::TaskJudge JudgeOf(const commands::TaskOptions& task, const Samples& samples,
                            const Monitor& monitor);
// The samples must outlive the judge.
void AddToTask(const runtime::Executor& executor, const Samples& samples, size_t index,
               const TensorMap& golden, const TensorMap& actual, analysis::TaskJudge& judge);
// The outputs that need no SQNR once the task has passed.
std::set<std::string> LeftTo(const analysis::TaskResult& task, const Samples& samples);

struct Score {
  double sqnr = INFINITY;  // Of the worst output or part in the worst sample.
  // From the mean over the samples of that share of noise. It moves smoothly, so it suits a search.
  double mean_sqnr = INFINITY;
  double mean_whole_sqnr = INFINITY;  // The same without regard to parts.
  size_t worst_sample = 0;
  std::optional<analysis::TaskResult> task;
  bool passed = false;  // The task has, and each output that it does not cover reaches the SQNR.
};

// Holds the goldens, to score many candidates. It judges no node: that is for `verify` to do.
class Scorer {
 public:
  // The executor must outlive it.
  Scorer(const runtime::Executor& executor, const Samples& samples,
         const commands::TaskOptions& task, double sqnr, const Monitor& monitor);

  size_t size() const { return goldens_.size(); }
  const TensorMap& golden(size_t sample) const { return goldens_.at(sample); }
  // `outputs` is called for each sample in turn. Without `measures_parts`, which takes most of the
  // time, each output counts only as a whole.
  Score Of(const std::function<TensorMap(size_t)>& outputs, bool measures_parts = true) const;
  // Finds the task's close decisions in one sample's outputs. There must be a task.
  analysis::DecisionFinder DecisionFinder() const;

 private:
  const runtime::Executor& executor_;
  Samples samples_;
  double sqnr_;
  std::optional<analysis::TaskJudge> fresh_judge_;
  std::vector<TensorMap> goldens_;
};

}  // namespace assay::workflows
