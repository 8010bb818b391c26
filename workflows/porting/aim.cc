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
// Few samples would ask for more, and so for a model in float. This costs 3 dB.
constexpr double kMostReserve = 0.3;
// Among as many other samples as have calibrated, a tensor is clipped in one with a chance of 1/2.
// But the tensors are not all clipped in the same one.
constexpr double kClippedWorst = 0.25;

bool HasAgreement(const Score& score) { return score.task && !std::isnan(score.task->agreement); }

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
    tensor = analysis::WithErrorTimes(factor, golden.at(name), tensor);
  }
  return outputs;
}

std::vector<size_t> SteeringAmong(const Samples& samples, size_t most) {
  const size_t count = samples.feed().empty() ? std::min(samples.size(), most) : samples.size();
  std::vector<size_t> steering;
  for (size_t i = 0; i < count; ++i) steering.push_back(i * samples.size() / count);
  return steering;
}

}  // namespace

Aim::Aim(const runtime::Executor& executor, const Samples& samples,
         const commands::TaskOptions& task, double sqnr, Role role, const Monitor& monitor)
    : scorer_(executor, samples, task, sqnr, monitor), task_(task), sqnr_(sqnr), role_(role) {
  RequireMeasurable(samples, scorer_);
}

// A miss at the sign-off only costs another round. The estimate for boxes needs less, since it
// takes in fainter ones, which differ more often: on YOLOX it was about 1 dB below the plain share.
double Aim::WorthOfReserve() const {
  if (role_ == Role::kJudges) return INFINITY;
  return task_.name == "detect" ? 0.01 : 0.05;
}

// Half of the samples exceed the median peak, and one in n + 1 of other inputs the largest of n.
double Aim::ChanceOfClipping() const {
  const double chance = 2 / static_cast<double>(scorer_.size() + 1);
  // An SQNR must hold on the worst sample, which is likely to be one of those.
  return task_.IsGiven() ? chance : std::max(chance, kClippedWorst);
}

// A few dozen samples cannot show a share such as 97%, as few of them have a close decision. But
// thrice the error changes about thrice as many, and its opposite changes others.
double Aim::ExpectedDisagreement(const analysis::TaskResult& task,
                                 const OutputsBySample& outputs) const {
  if (task.figures.contains("nearby_agreement"))
    return 1 - task.figures.at("nearby_agreement").get<double>();
  double sum = 1 - task.agreement;
  // Far from the aim the count is evidence enough.
  if (!IsAmong(task_.name, "classify segment") || sum > 1.5 * (1 - task.needed)) return sum;
  for (const float factor : {-3.0F, 3.0F}) {
    const auto amplified = [&](size_t i) {
      return Amplified(scorer_.golden(i), outputs(i), factor);
    };
    sum += 1 - scorer_.Of(amplified, /*measures_parts=*/false).task.value().agreement;
  }
  return sum / (1 + 3 + 3);
}

// Of two disagreements. The share that differs grows as the error does, and a cosine's shortfall as
// its square.
double Aim::DecibelsOf(double ratio) const {
  return (task_.name == "embed" ? 10 : 20) * std::log10(ratio);
}

// Without the reserve.
double Aim::MarginOf(const Score& score, const OutputsBySample& outputs) const {
  double margin = score.sqnr - sqnr_;
  if (HasAgreement(score)) {
    const analysis::TaskResult& task = score.task.value();
    const double differing = ExpectedDisagreement(task, outputs);
    margin = differing > 0 ? DecibelsOf((1 - task.needed) / differing) : kWidestMargin;
    margin = std::clamp(margin, -kWidestMargin, kWidestMargin);
  }
  if (score.passed || margin < 0) return margin;
  // Something else fails it: a part, or an output that the task does not read,
  if (!score.task || score.task->Passed())
    return std::clamp(score.sqnr - sqnr_, -kWidestMargin, -1.0);
  // or a count. One lost speck, or a few more changes than expected, say little of other samples.
  const bool may_be_chance = HasAgreement(score) && score.task->spoilt.empty() &&
                             score.task->figures.value("lost_objects", 0) <= 1;
  return may_be_chance && role_ == Role::kOnlySteers ? margin : -1;
}

double Aim::ReserveFor(const Score& score) const {
  if (!HasAgreement(score)) {
    // The worst of other samples lies lower still if these vary much, or are few.
    const double spread = std::isfinite(score.mean_sqnr) ? score.mean_sqnr - score.sqnr : 0;
    return std::clamp(1 + spread / 2 + 12 / static_cast<double>(scorer_.size()), 1.0, 4.0);
  }
  const analysis::TaskResult& task = score.task.value();
  const double doubt = kReservedInterval * (task.agreement - task.interval.low);
  const double allowed = 1 - task.needed;
  return -DecibelsOf(1 - (doubt < kMostReserve * allowed ? doubt / allowed : kMostReserve));
}

analysis::Standing Aim::Read(const OutputsBySample& read) const {
  std::vector<TensorMap> results;
  for (size_t i = 0; i < scorer_.size(); ++i) results.push_back(read(i));
  const OutputsBySample outputs = [&](size_t i) { return results[i]; };
  // The task covers a model's only output, so its parts decide nothing.
  const Score score = scorer_.Of(outputs, WeighsParts() || scorer_.golden(0).size() > 1);
  const double reserve = ReserveFor(score);
  return {.margin = MarginOf(score, outputs) - reserve,
          .sqnr = WeighsParts() ? score.mean_sqnr : score.mean_whole_sqnr,
          .reserve = reserve};
}

DividedSamples ForSearch(const Samples& samples, size_t most) {
  const std::vector<size_t> steering = SteeringAmong(samples, most);
  std::vector<size_t> calibrating;
  std::ranges::set_difference(steering, WithheldAmong(samples, most),
                              std::back_inserter(calibrating));
  return {samples.Subset(calibrating), samples.Subset(steering)};
}

std::vector<size_t> WithheldAmong(const Samples& samples, size_t most) {
  const std::vector<size_t> steering = SteeringAmong(samples, most);
  std::vector<size_t> withheld;
  // Ranges from fewer than four samples would mislead more than unseen clipping does.
  for (size_t i = 0; i < steering.size() && steering.size() >= 6; ++i) {
    if (samples.feed().empty() ? i % 3 == 1 : 3 * i >= 2 * steering.size())
      withheld.push_back(steering[i]);
  }
  return withheld;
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
