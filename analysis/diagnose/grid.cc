#include "analysis/diagnose/grid.h"

#include <algorithm>
#include <cmath>

#include "analysis/measure/elements.h"
#include "base/types.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using enum DataType;
using runtime::Precision;

// How far a value may be from a level, in steps. Dequantizing in float32 rounds twice, each time by
// 2^-24 of at most 65,535 steps, which makes 0.008 steps.
constexpr double kOffGrid = 0.02;
// Any two values fit a grid, and each further one fits by chance with the probability 2 kOffGrid.
// So 7 values pass one of the kMaxParts trials by chance less than once in 30,000 tensors.
constexpr size_t kMinLevels = 7;
constexpr int kMaxParts = 300;
constexpr double kMax8BitSteps = 256.5;
constexpr double kMax16BitSteps = 65536.5;

// The distinct finite values of a sample, sorted.
std::vector<double> LevelsOf(const Tensor& x) {
  const Elements values(x);
  std::vector<double> levels;
  for (int64_t i = 0; i < values.size(); i += SamplingStep(values.size(), 2048)) {
    if (std::isfinite(values[i])) levels.push_back(values[i]);
  }
  std::ranges::sort(levels);
  levels.erase(std::unique(levels.begin(), levels.end()), levels.end());
  return levels;
}

// The step, supposing that the smallest of the sorted gaps is `parts` steps long. Each gap that
// fits refines the estimate for the next, longer one. Returns zero if a gap does not fit.
double StepFrom(const std::vector<double>& gaps, double parts) {
  double length = gaps[0];
  double steps = parts;
  for (const double gap : gaps) {
    const double count = gap / length * steps;
    if (std::abs(count - std::rint(count)) > kOffGrid * (1 + count / steps)) return 0;
    length += gap;
    steps += std::rint(count);
  }
  return (length - gaps[0]) / (steps - parts);
}

// The 8-bit step of a tensor with too few levels for StepFrom, or zero if there is none. This test
// can be much stricter: zero is a level of nearly every quantizer, and 255 steps from it float32
// errs by only 3e-5 of a step. Three values pass one of 255 trials by chance once in 100,000
// tensors.
double StepOfFew(std::vector<double> levels) {
  constexpr double kOffByte = 1e-4;
  std::erase(levels, 0.0);
  if (levels.size() < 3) return 0;
  const double peak = std::max(-levels.front(), levels.back());
  for (int steps = 2; steps < kMax8BitSteps; ++steps) {
    const auto fits = [&](double level) {
      return std::abs(std::remainder(level / peak * steps, 1.0)) < kOffByte;
    };
    if (std::ranges::all_of(levels, fits)) return peak / steps;
  }
  return 0;
}

// QNN's conversion back to float32 errs in the last bit. One value in 1,000 is this close by
// chance.
constexpr double kOffFloat = 0x1p-22;
constexpr double kLeastNormalHalf = 0x1p-14;

// Whether the levels are values of the type.
bool AreValuesOf(const std::vector<double>& own, DataType type, double tolerance = 0) {
  kernels::Context context;
  const Elements narrowed(
      Cast(Cast(Tensor::From({std::ssize(own)}, own), type, context), kFloat32, context));
  for (int64_t i = 0; i < narrowed.size(); ++i) {
    const double distance = Distance(own[i], narrowed[i]);
    const double size = type == kFloat16 && narrowed[i] != 0
                            ? std::max(std::abs(own[i]), 2 * kLeastNormalHalf)
                            : std::abs(own[i]);
    if (distance > 0 && (std::isinf(distance) || distance > tolerance * size)) return false;
  }
  return true;
}

bool AreStepsApart(const std::vector<double>& levels, double step) {
  return std::ranges::all_of(levels, [&](double level) {
    return std::abs(std::remainder((level - levels[0]) / step, 1.0)) < kOffGrid;
  });
}

// The distance between values that are evenly spaced in at most 16 bits, or else zero.
double EvenStep(const std::vector<double>& levels) {
  if (levels.size() < kMinLevels) return StepOfFew(levels);
  std::vector<double> gaps;
  for (size_t i = 1; i < levels.size(); ++i) gaps.push_back(levels[i] - levels[i - 1]);
  std::ranges::sort(gaps);
  const double span = levels.back() - levels.front();
  // Few values may leave no two levels next to each other.
  for (int parts = 1; parts <= kMaxParts && span / gaps[0] * parts < 1.02 * kMax16BitSteps;
       ++parts) {
    const double step = StepFrom(gaps, parts);
    if (step > 0 && AreStepsApart(levels, step)) return step;
  }
  return 0;
}

}  // namespace

bool LiesOnGrid(const Tensor& values, double step) {
  std::vector<double> levels = LevelsOf(values);
  levels.insert(levels.begin(), 0);  // Zero is a level of every quantizer that SDKs report.
  return AreStepsApart(levels, step);
}

std::optional<Grid> GridOf(const Tensor& vendor, const Tensor& exact, double step) {
  if (!IsFloat(exact.type()) || vendor.size() == 0) return std::nullopt;
  const std::vector<double> levels = LevelsOf(vendor);
  const bool is_known = step > 0;
  if (!is_known) step = EvenStep(levels);
  const double steps = step > 0 && !levels.empty() ? (levels.back() - levels.front()) / step : 0;
  const Grid even{steps < kMax8BitSteps ? Precision::kInt8 : Precision::kInt16, step};
  if (is_known) return even;
  const std::vector<double> own = LevelsOf(exact);
  // Floats are evenly spaced too: in a narrow range, or after a cancellation.
  const bool is_float16 = AreValuesOf(levels, kFloat16, kOffFloat);
  const bool is_bfloat16 = AreValuesOf(levels, kBfloat16, kOffFloat);
  const bool is_float =
      (is_float16 || is_bfloat16) &&
      (vendor.size() <= 64 || levels.size() < kMinLevels || steps > kMax8BitSteps);
  if (step > 0 && !is_float && std::abs(EvenStep(own) - step) > 1e-3 * step)
    return Grid{even.precision, step, !is_float16 && !is_bfloat16};
  const bool is_conclusive = levels.size() > 3;
  if (is_bfloat16 && (is_conclusive || !is_float16) &&
      (exact.type() == kBfloat16 || !AreValuesOf(own, kBfloat16)))
    return Grid{Precision::kBfloat16, 0, is_conclusive};
  if (is_float16 && (exact.type() == kFloat16 || !AreValuesOf(own, kFloat16)))
    return Grid{Precision::kFloat16, 0, is_conclusive};
  return std::nullopt;
}

}  // namespace assay::analysis
