#include "workflows/porting/aim.h"

#include <algorithm>
#include <cmath>

#include "analysis/measure/elements.h"
#include "analysis/report/compare_report.h"

namespace assay::workflows {
namespace {

// In dB. A share of 0 or 1 does not tell how far the aim is.
constexpr double kWidestMargin = 12;
// A 95% interval reaches 1.96 standard errors. The difference between two sets of one size has 1.41
// of them, so this share of the interval makes another set pass 5 times in 6.
constexpr double kReservedInterval = 0.72;
// Few samples would ask for more, and so for a model in float. This costs 4.4 dB.
constexpr double kMostReserve = 0.4;

int64_t CountOf(const Tensor& tensor, bool (*holds)(double)) {
  const analysis::Elements values(tensor);
  int64_t count = 0;
  for (int64_t i = 0; i < values.size(); ++i) count += holds(values[i]) ? 1 : 0;
  return count;
}

// A NaN matches a NaN, and a zero stays one in any arithmetic, so such goldens would pass any plan.
void RequireMeasurable(const Samples& samples, const Scorer& scorer) {
  const auto require_no_nan = [](const TensorMap& tensors, std::string_view role, size_t sample) {
    for (const auto& [name, tensor] : tensors) {
      const int64_t count =
          tensor.is_array() ? CountOf(tensor, [](double x) -> bool { return std::isnan(x); }) : 0;
      ASSAY_REQUIRE(count == 0,
                    "in sample {} the {} {} has {} NaN among its {} elements, so the harm of "
                    "rounding cannot be measured; give inputs on which the model works",
                    sample, role, Quoted(name), count, tensor.size());
    }
  };
  bool has_signal = false;
  for (size_t i = 0; i < samples.size(); ++i) {
    require_no_nan(samples.Inputs(i), "input", i);
    require_no_nan(scorer.golden(i), "output", i);
    for (const auto& [name, tensor] : scorer.golden(i)) {
      has_signal |= tensor.is_array() &&
                    CountOf(tensor, [](double x) { return std::isfinite(x) && x != 0; }) > 0;
    }
  }
  ASSAY_REQUIRE(has_signal,
                "on these inputs every output is empty, zero or infinite, so the harm of rounding "
                "cannot be measured; give real inputs");
}

// The outputs with their errors multiplied.
TensorMap Amplified(const TensorMap& golden, TensorMap outputs, float factor) {
  for (auto& [name, tensor] : outputs) {
    if (!golden.contains(name) || !analysis::IsFloatArray(tensor) ||
        TypeOf(tensor) != TypeOf(golden.at(name)))
      continue;
    Tensor moved(tensor.type(), tensor.shape());
    std::ranges::transform(golden.at(name).values<float>(), tensor.values<float>(),
                           moved.mutable_values<float>().begin(), [=](float exact, float own) {
                             return own == exact ? own : exact + factor * (own - exact);
                           });
    tensor = moved;
  }
  return outputs;
}

}  // namespace

Aim::Aim(const runtime::Executor& executor, const Samples& samples,
         const commands::TaskOptions& task, double sqnr, const Monitor& monitor)
    : scorer_(executor, samples, task, sqnr, monitor),
      task_(task),
      sqnr_(sqnr),
      samples_(static_cast<double>(samples.size())) {
  RequireMeasurable(samples, scorer_);
}

double Aim::MarginOf(const Score& score) const {
  double margin = 0;
  if (score.task && !std::isnan(score.task->agreement)) {
    const analysis::TaskResult& task = *score.task;
    const double allowed = 1 - task.needed;
    const double doubt = kReservedInterval * (task.agreement - task.interval.low);
    const double reserve = std::min(kMostReserve * allowed, doubt);
    // The share that differs grows as the error does, and a cosine's shortfall as its square.
    const double slope = task.name == "embed" ? 10 : 20;
    margin = task.agreement < 1 ? slope * std::log10((allowed - reserve) / (1 - task.agreement))
                                : kWidestMargin;
    margin = std::clamp(margin, -kWidestMargin, kWidestMargin);
  } else {
    // The worst of other samples lies lower still if these vary much, or are few.
    const double spread = std::isfinite(score.mean_sqnr) ? score.mean_sqnr - score.sqnr : 0;
    margin = score.sqnr - sqnr_ - std::clamp(1 + spread / 2 + 12 / samples_, 1.0, 4.0);
  }
  if (score.passed || margin < 0) return margin;
  // Something else fails it: an output that the task does not read, or a lost object.
  const bool is_by_sqnr = !score.task || score.task->Passed();
  return is_by_sqnr ? std::clamp(score.sqnr - sqnr_, -kWidestMargin, -1.0) : -1;
}

analysis::Standing Aim::Read(const OutputsBySample& outputs) const {
  const Score score = scorer_.Of(outputs);
  analysis::Standing standing{MarginOf(score),
                              WeighsParts() ? score.mean_sqnr : score.mean_whole_sqnr};
  // A few dozen classes cannot show a share such as 99%. But twice the error changes about twice as
  // many, so trying that in both directions gives the evidence of five times the samples.
  if (task_.name != "classify" || !standing.Passes()) return standing;
  double differing = 1 - score.task.value().agreement;
  for (const float factor : {2.0F, -2.0F}) {
    const Score harder =
        scorer_.Of([&](size_t i) { return Amplified(scorer_.golden(i), outputs(i), factor); });
    differing += 1 - harder.task.value().agreement;
  }
  const double allowed = (1 - kMostReserve) * (1 - score.task.value().needed);
  if (differing > 0)
    standing.margin =
        std::clamp(20 * std::log10(allowed / (differing / 5)), -kWidestMargin, standing.margin);
  return standing;
}

DividedSamples ForSearch(const Samples& samples, size_t most) {
  const bool is_stream = !samples.feed().empty();
  const size_t count = is_stream ? samples.size() : std::min(samples.size(), most);
  std::vector<size_t> steering;
  std::vector<size_t> calibrating;
  for (size_t i = 0; i < count; ++i) {
    steering.push_back(i * samples.size() / count);
    const bool is_withheld = is_stream ? 3 * i >= 2 * count : i % 3 == 1;
    // Ranges from fewer than four samples would mislead more than unseen clipping does.
    if (!is_withheld || count < 6) calibrating.push_back(steering.back());
  }
  return {samples.Subset(calibrating), samples.Subset(steering)};
}

std::string ScoreText(const Score& score, double sqnr) {
  if (!score.task)
    return fmt::format("{}: the worst output or part has {:.1f} dB, and {:g} is needed.",
                       score.passed ? "PASSED" : "FAILED", score.sqnr, sqnr);
  std::string text = ToText(*score.task);
  while (text.ends_with('\n')) text.pop_back();
  if (score.passed || !score.task.value().Passed()) return text;
  return fmt::format("FAILED: an output that the task does not read is below {:g} dB.\n{}", sqnr,
                     text);
}

Json ScoreJson(const Score& score) {
  Json json = {{"agreement", nullptr}, {"sqnr", analysis::JsonNumber(score.sqnr)}};
  if (score.task)
    json.update({{"agreement", score.task->agreement}, {"task", ToJson(*score.task)}});
  return json;
}

}  // namespace assay::workflows
