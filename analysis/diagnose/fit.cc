#include "analysis/diagnose/fit.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/diagnose/unit.h"
#include "analysis/measure/elements.h"
#include "runtime/causes/search.h"

namespace assay::analysis {
namespace {

using enum runtime::Precision;
using runtime::Node;
using runtime::Precision;
using runtime::WeightRounding;

constexpr int64_t kSampledElements = 1 << 14;
constexpr uint32_t kTf32Bits = ~0x1FFFU;  // TF32 drops the last 13 bits of a float32.

// Changes the factors of a product as some arithmetic does.
using Rounder = std::function<void(const Stretch&, const Node&, Tensors&)>;

// A stretch that holds products, with its exact outputs. The vendor's errors in it show how the
// factors were rounded.
struct TestStretch {
  Stretch stretch;
  Tensors exact;
};

// Picks a few such stretches from all over the graph, so that one faulty node cannot decide.
std::vector<TestStretch> TestStretchesOf(const Dump& dump,
                                         const std::vector<StretchOutline>& outlines) {
  constexpr size_t kMaxTests = 5;
  std::vector<const StretchOutline*> chosen;
  for (const bool needs_weights : {true, false}) {
    const auto is_informative = [=](const runtime::Step* step) {
      return Is(*step->node, runtime::kMultiplies) && step->takes_data.size() > 1 &&
             !(needs_weights && step->takes_data[1]);
    };
    for (const StretchOutline& outline : outlines) {
      if (std::ranges::any_of(outline.steps, is_informative)) chosen.push_back(&outline);
    }
    if (!chosen.empty()) break;
  }
  // A small result, such as a pooled one, tells little.
  const auto is_small = [&](const StretchOutline* outline) { return dump.SizeOf(*outline) < 2048; };
  if (std::ssize(chosen) - std::ranges::count_if(chosen, is_small) >= 3)
    std::erase_if(chosen, is_small);
  std::vector<TestStretch> tests;
  const size_t count = std::min(kMaxTests, chosen.size());
  for (size_t k = 0; k < count; ++k) {
    Stretch stretch = dump.StretchOf(*chosen[(2 * k + 1) * chosen.size() / (2 * count)]);
    Tensors exact = Replay(stretch, stretch.model);
    if (runtime::SameShapes(exact, stretch.vendor))
      tests.push_back({std::move(stretch), std::move(exact)});
  }
  return tests;
}

// The relative L1 distance of the vendor's values from a blend: the exact outputs, moved by `share`
// towards `others`. It is taken on a sample of each output, and summed over the outputs. Unlike a
// sum of squares, it is hardly moved by a few wrong elements. Clipped ones are left out, since
// half of a product's result may be, if it has the range of the Relu behind it.
double DistanceOf(const TestStretch& test, const Tensors& others, double share) {
  double total = 0;
  for (size_t k = 0; k < others.size(); ++k) {
    const Elements exact(test.exact[k]);
    const Elements other(others[k]);
    const Elements theirs(test.stretch.vendor[k]);
    runtime::Range range;
    range.Include(test.stretch.vendor[k]);
    double distance = 0;
    double size = 0;
    for (int64_t i = 0; i < exact.size(); i += SamplingStep(exact.size(), kSampledElements)) {
      if ((theirs[i] == range.low && exact[i] < range.low) ||
          (theirs[i] == range.high && exact[i] > range.high))
        continue;
      const double error = exact[i] + share * (other[i] - exact[i]) - theirs[i];
      distance += std::isfinite(error) ? std::abs(error) : 0;
      size += std::isfinite(error) ? std::abs(theirs[i]) : 0;
    }
    if (size > 0 && IsFloat(others[k].type())) total += distance / size;
  }
  return total;
}

// The share of the vendor's error that disappears when the replay rounds the factors in some way. A
// rounding that the SDK did not make adds error instead. Two thirds of the test stretches gain at
// least this much.
struct Gain {
  double whole = 0;
  double partial = 0;  // If only half of the layers may have been rounded so.
};

Gain GainOf(const std::vector<TestStretch>& tests, const Rounder& round) {
  std::vector<double> wholes;
  std::vector<double> partials;
  for (const TestStretch& test : tests) {
    const auto hook = [&](const Node& node, Tensors& operands) {
      if (Is(node, runtime::kMultiplies)) round(test.stretch, node, operands);
    };
    const Tensors rounded = Replay(test.stretch, test.stretch.model, {.before_node = hook});
    const double before = DistanceOf(test, test.exact, 0);
    const bool is_informative = before > 0 && runtime::SameShapes(rounded, test.exact);
    wholes.push_back(is_informative ? 1 - DistanceOf(test, rounded, 1) / before : 0);
    const double half = is_informative ? 1 - DistanceOf(test, rounded, 0.5) / before : 0;
    // A cosine c gives a gain of c^2 / 2, and chance gives n elements a cosine of 1 / sqrt(n).
    int64_t count = 1;
    for (const Tensor& output : test.exact) count += std::min(output.size(), kSampledElements);
    const double chance = 4.5 / static_cast<double>(count);
    wholes.back() -= chance;
    partials.push_back(std::max(wholes.back(), half - chance));
  }
  if (tests.empty()) return {};
  return {Quantile(wholes, 0.34), Quantile(partials, 0.34)};
}

// Rounds weights and the stretch's inputs to a narrower float. Operands that the stretch computes
// are left alone: they differ from the SDK's in their last bits, so they would round differently.
Rounder ToFloats(Precision precision, bool truncates) {
  return [=](const Stretch& stretch, const Node& node, Tensors& operands) {
    for (size_t i = 0; i < std::min<size_t>(2, operands.size()); ++i) {
      const std::string& name = node.inputs[i];
      if (operands[i].type() != DataType::kFloat32 ||
          (stretch.data.contains(name) && !stretch.inputs.contains(name)))
        continue;
      if (truncates) {
        operands[i] = operands[i].Clone();
        for (float& x : operands[i].mutable_values<float>())
          x = std::bit_cast<float>(std::bit_cast<uint32_t>(x) & kTf32Bits);
      } else {
        kernels::Context context;
        operands[i] = Narrowed(operands[i], precision, context);
      }
    }
  };
}

struct BestRounding {
  WeightRounding rounding;
  Gain gain;
};

BestRounding BestOf(const std::vector<TestStretch>& tests,
                    std::span<const WeightRounding> roundings) {
  BestRounding best;
  for (const WeightRounding& rounding : roundings) {
    const Fit fit{{.weights = rounding}, /*knows_weights=*/true};
    const Gain gain = GainOf(tests, [&](const Stretch& stretch, const Node& node, Tensors& x) {
      WithKnownWeights(stretch, fit).before_node(node, x);
    });
    if (gain.partial > best.gain.partial) best = {rounding, gain};
    if (gain.whole > 0.7) break;  // No other rounding has that much in common with the true one.
  }
  return best;
}

// Tries scales for blocks of weights, and 4 bits. With so many forms to try, one would gain a
// little from any fault, so the best counts only if it removes half of the error.
BestRounding BestInBlocks(const std::vector<TestStretch>& tests) {
  std::vector<WeightRounding> roundings;
  for (const int64_t block : {32, 64, 128, 16, 8, 4, 0}) {
    for (const int steps : {254, 255, 14, 15}) {
      if (block > 0 || steps < 16) roundings.push_back({block, steps % 2 == 0, steps});
    }
  }
  const BestRounding best = BestOf(tests, roundings);
  return best.gain.whole > 0.5 ? best : BestRounding();
}

// The coarsest format that a quarter of the tensors show. The few that are coarser still are taken
// for layers with a precision of their own.
Precision PrecisionShown(const Dump& dump) {
  std::vector<Precision> shown;
  for (const auto& [name, precision] : dump.precisions) shown.push_back(precision);
  std::ranges::sort(shown, std::greater());
  return shown.empty() ? kFloat32 : shown[shown.size() / 4];
}

double HeadroomOf(const Dump& dump, Precision precision) {
  std::vector<double> ratios;
  for (const auto& [name, quantizer] : dump.quantizers) {
    const double needed = quantizer.golden.Step(precision);
    if (quantizer.step > 0 && needed > 0) ratios.push_back(quantizer.step / needed);
  }
  // Beyond two bits, a step says more about that one tensor than about the calibration.
  return ratios.empty() ? 1 : std::clamp(Quantile(ratios, 0.5), 1.0, 4.0);
}

// Finds the step with which the SDK quantized an input. If it was calibrated on this very input,
// the step is the symmetric or the asymmetric one, and the first product shows which. Without it,
// that node's bound would have to allow for several steps of the input's rounding.
void FindStepOfInput(const std::string& name, const std::vector<StretchOutline>& outlines,
                     const Fit& fit, Dump& dump) {
  Quantizer& quantizer = dump.quantizers[name];
  const auto reads_it = [&](const StretchOutline& outline) {
    return IsUnit(outline) && Is(*outline.steps[0]->node, runtime::kMultiplies) &&
           outline.steps[0]->node->inputs[0] == name;
  };
  const auto first = std::ranges::find_if(outlines, reads_it);
  if (quantizer.step > 0 || !fit.knows_weights || first == outlines.end()) return;
  std::vector<TestStretch> test = {{dump.StretchOf(*first)}};
  const Stretch& stretch = test[0].stretch;
  const runtime::RunRequest weights = WithKnownWeights(stretch, fit);
  test[0].exact = Replay(stretch, stretch.model, weights);
  if (!runtime::SameShapes(test[0].exact, stretch.vendor)) return;
  const double peak = std::max(quantizer.golden.high, -quantizer.golden.low);
  const double steps = 1 / runtime::Range{0, 1}.Step(fit.arithmetic.precision);
  double best_gain = 0;
  for (const double step :
       {quantizer.golden.Step(fit.arithmetic.precision), 2 * peak / (steps - 1)}) {
    const auto round = [&](const Stretch&, const Node& node, Tensors& operands) {
      weights.before_node(node, operands);
      runtime::Reals values = runtime::RealsOf(operands[0]);
      for (double& value : values) value = std::rint(value / step) * step;
      operands[0] = runtime::TensorOf(values, operands[0]);
    };
    const double gain = step > 0 ? GainOf(test, round).whole : 0;
    if (gain <= best_gain) continue;
    best_gain = gain;
    quantizer.step = step;
    quantizer.is_certain = true;
  }
}

// Values that show no grid, or a fine one, may still come from narrower factors.
void FindHiddenFormat(const std::vector<TestStretch>& tests, Fit& fit) {
  // The weights' rounding makes a third or more of an arithmetic's noise, and a sixth where half of
  // the layers stay wide. That is a cosine of 0.4, or a gain of 0.08.
  constexpr double kMinGain = 0.04;
  std::vector<double> errors;
  for (const TestStretch& test : tests) errors.push_back(DistanceOf(test, test.exact, 0));
  // Float32's own rounding stays below this, and no rounding of weights that is in use goes above.
  const double error = errors.empty() ? 0 : Quantile(errors, 0.5);
  if (error < 0x1p-16 || error > 0.5) return;

  runtime::Arithmetic& arithmetic = fit.arithmetic;
  double best_gain = kMinGain;
  for (const auto& [precision, truncates] :
       {std::pair{kTf32, false}, {kTf32, true}, {kBfloat16, false}}) {
    if (arithmetic.precision > kBfloat16) break;
    const double gain = GainOf(tests, ToFloats(precision, truncates)).partial;
    if (gain <= best_gain) continue;
    best_gain = gain;
    if (precision <= arithmetic.precision) continue;
    arithmetic.precision = precision;
    fit.basis = "the errors follow that rounding of the products' factors";
  }
  BestRounding best = BestOf(tests, CommonRoundings());
  if (std::max(best_gain, best.gain.whole) < 0.5) {
    const BestRounding in_blocks = BestInBlocks(tests);
    if (in_blocks.gain.whole > best.gain.partial) best = in_blocks;
  }
  if (best.gain.partial <= best_gain) return;
  arithmetic.weights = best.rounding;
  fit.basis = "the errors follow that rounding of the weights";
  // If the weights leave much of the error, the tensors have as few bits as they do.
  if (best.gain.whole < 0.7) arithmetic.precision = kInt8;
  fit.knows_weights = fit.IsInteger() && best.gain.whole > 0;
}

}  // namespace

Fit FitArithmetic(Dump& dump, const std::vector<StretchOutline>& outlines,
                  const DiagnosisRequest& request) {
  Fit fit{{.precision = request.mode.value_or(PrecisionShown(dump)), .profile = request.profile}};
  if (!request.mode) {
    fit.basis = fit.arithmetic.precision == kFloat32 ? "nothing shows a narrower format"
                                                     : "the values lie on its grid";
  }
  if (fit.IsInteger()) {
    const std::vector<TestStretch> tests = TestStretchesOf(dump, outlines);
    const BestRounding best = BestOf(tests, CommonRoundings());
    fit.knows_weights = best.gain.whole > 0;
    if (fit.knows_weights) fit.arithmetic.weights = best.rounding;
  } else if (!request.mode) {
    FindHiddenFormat(TestStretchesOf(dump, outlines), fit);
  }
  if (!fit.IsInteger()) return fit;
  fit.headroom = HeadroomOf(dump, fit.arithmetic.precision);
  for (const auto& [name, input] : request.inputs) FindStepOfInput(name, outlines, fit, dump);
  return fit;
}

}  // namespace assay::analysis
