#include "workflows/score.h"

#include <algorithm>
#include <cmath>

namespace assay::workflows {
namespace {

// Nothing unless both are finite float32 arrays of one shape.
std::optional<double> WholeSqnr(const Tensor& golden, const Tensor& actual) {
  if (!golden.is_array() || !actual.is_array() || golden.type() != DataType::kFloat32 ||
      TypeOf(golden) != TypeOf(actual))
    return std::nullopt;
  const double sqnr = analysis::PlainSqnr(golden.values<float>(), actual.values<float>());
  return sqnr > -INFINITY ? std::optional(sqnr) : std::nullopt;
}

std::vector<std::string> JudgedOutputs(const runtime::Executor& executor, const Samples& samples,
                                       const analysis::TaskJudge& judge) {
  std::set<std::string> states;
  for (const auto& [output, input] : samples.feed()) states.insert(output);
  return judge.Judged(executor.OutputNames(), states);
}

}  // namespace

analysis::TaskJudge JudgeOf(const commands::TaskOptions& task, const Samples& samples,
                            const Monitor& monitor) {
  analysis::TaskJudge judge(task, {}, monitor.cancelled);
  judge.ReadTruth([&] { return samples.AllLabels(); });
  return judge;
}

void AddToTask(const runtime::Executor& executor, const Samples& samples, size_t index,
               const TensorMap& golden, const TensorMap& actual, analysis::TaskJudge& judge) {
  analysis::NamedTensors own;
  analysis::NamedTensors theirs;
  for (const std::string& name : JudgedOutputs(executor, samples, judge)) {
    if (!golden.contains(name)) continue;
    own.emplace_back(name, golden.at(name));
    theirs.emplace_back(name, actual.contains(name) ? actual.at(name) : Tensor());
  }
  judge.Add(samples.Label(index), own, theirs, [&samples, index] { return samples.Inputs(index); });
}

std::set<std::string> LeftTo(const analysis::TaskResult& task, const Samples& samples) {
  std::set<std::string> outputs(task.outputs.begin(), task.outputs.end());
  for (const auto& [state, input] : samples.feed()) outputs.insert(state);
  return outputs;
}

Scorer::Scorer(const runtime::Executor& executor, const Samples& samples,
               const commands::TaskOptions& task, double sqnr, const Monitor& monitor)
    : executor_(executor), samples_(samples), sqnr_(sqnr) {
  if (task.IsGiven()) fresh_judge_ = JudgeOf(task, samples, monitor);
  for (size_t i = 0; i < samples.size(); ++i) {
    ShowProgress(monitor, static_cast<int64_t>(i), static_cast<int64_t>(samples.size()),
                 "making the goldens");
    goldens_.push_back(
        executor.Run({.inputs = samples.Inputs(i, i > 0 ? goldens_.back() : TensorMap()),
                      .wanted = executor.OutputNames(),
                      .cancelled = monitor.cancelled}));
  }
}

analysis::DecisionFinder Scorer::DecisionFinder() const {
  analysis::TaskJudge judge = fresh_judge_.value();
  for (size_t i = 0; i < goldens_.size() && !judge.HasReading(); ++i)
    AddToTask(executor_, samples_, i, goldens_[i], goldens_[i], judge);
  judge.Result(/*is_bgr=*/false);
  return [judge, names = JudgedOutputs(executor_, samples_, judge)](const TensorMap& outputs) {
    analysis::NamedTensors golden;
    for (const std::string& name : names) golden.emplace_back(name, outputs.at(name));
    return analysis::Decisions{names, judge.CloseDecisions(golden)};
  };
}

Score Scorer::Of(const std::function<TensorMap(size_t)>& outputs, bool measures_parts) const {
  std::optional<analysis::TaskJudge> judge = fresh_judge_;
  std::map<std::string, analysis::PartPool> pools;
  std::map<std::string, double> lowest;
  Score score;
  double noise = 0;
  double whole_noise = 0;
  for (size_t i = 0; i < goldens_.size(); ++i) {
    const TensorMap actual = outputs(i);
    if (judge) AddToTask(executor_, samples_, i, goldens_[i], actual, *judge);
    double worst = INFINITY;
    double worst_whole = INFINITY;
    for (const auto& [name, golden] : goldens_[i]) {
      double own = -INFINITY;
      if (actual.contains(name)) {
        const std::optional<double> whole =
            measures_parts ? std::nullopt : WholeSqnr(golden, actual.at(name));
        const analysis::Quality quality =
            whole ? analysis::Quality{*whole}
                  : analysis::Gauge(executor_, name).Measure(golden, actual.at(name));
        pools[name].Add(quality);
        worst_whole = std::min(worst_whole, quality.whole);
        own = quality.Score(analysis::kPartSlack);
      }
      double& low = lowest.emplace(name, own).first->second;
      low = std::min(low, own);
      worst = std::min(worst, own);
    }
    if (worst < score.sqnr) score.worst_sample = i;
    score.sqnr = std::min(score.sqnr, worst);
    noise += std::pow(10, -worst / 10);
    whole_noise += std::pow(10, -worst_whole / 10);
  }
  score.mean_sqnr = -10 * std::log10(noise / static_cast<double>(goldens_.size()));
  score.mean_whole_sqnr = -10 * std::log10(whole_noise / static_cast<double>(goldens_.size()));
  std::set<std::string> covered;
  if (judge) covered = LeftTo(score.task.emplace(judge->Result(samples_.is_bgr())), samples_);
  score.passed =
      (!judge || score.task->Passed()) && std::ranges::all_of(lowest, [&](const auto& output) {
        const auto& [name, low] = output;
        return covered.contains(name) || (low >= sqnr_ && !pools[name].Ruin(sqnr_));
      });
  return score;
}

}  // namespace assay::workflows
