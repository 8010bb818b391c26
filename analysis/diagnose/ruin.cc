#include "analysis/diagnose/ruin.h"

#include <algorithm>
#include <cmath>

#include "analysis/diagnose/noise.h"
#include "analysis/measure/elements.h"
#include "analysis/simulation.h"
#include "base/bisect.h"
#include "base/text.h"
#include "base/types.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using enum Mechanism;
using runtime::Node;
using runtime::Precision;

constexpr double kLeastNormalHalf = 0x1p-14;
// A range this many times smaller than the one that sets the scale loses half of its 8 bits.
constexpr double kUnlikeRanges = 16;

using Cause = std::pair<Mechanism, std::string>;

// The largest finite magnitude at each index of an axis, or of all.
std::vector<double> Peaks(const Tensor& x, int axis = -1) {
  if (!x.is_array() || !IsFloat(x.type()) || x.size() == 0 || axis >= x.rank()) return {0};
  const Shape around = axis < 0 ? Shape{1, 1, x.size()} : runtime::AroundAxis(x.shape(), axis);
  std::vector<double> peaks(around[1]);
  const Elements values(x);
  for (int64_t i = 0; i < values.size(); ++i) {
    double& peak = peaks[i / around[2] % around[1]];
    if (std::isfinite(values[i])) peak = std::max(peak, std::abs(values[i]));
  }
  return peaks;
}

Cause CauseInFloats(const Tensors& tensors, Precision precision) {
  double largest = 0;
  double least = INFINITY;
  for (const Tensor& x : tensors) {
    const double peak = Peaks(x)[0];
    largest = std::max(largest, peak);
    if (peak > 0) least = std::min(least, peak);
  }
  if (precision == Precision::kFloat16 && largest > kLargestHalf)
    return {kOverflow, fmt::format("{:.3g} overflows float16, which ends at 65504", largest)};
  if (precision == Precision::kFloat16 && least < kLeastNormalHalf)
    return {
        kUnderflow,
        fmt::format("{:.3g} underflows float16, which loses bits below 6.1e-5 and all below 3e-8",
                    least)};
  int bits = 11;  // The significand of float16 and of TF32.
  if (precision == Precision::kBfloat16) bits = 8;
  if (precision == Precision::kFloat32) bits = 24;
  const double spacing = std::ldexp(1, std::ilogb(std::max(largest, 1.0)) + 1 - bits);
  // Pixels and radians need a fraction.
  if (spacing >= 0.125)
    return {
        kCoordinate,
        fmt::format("values of {:.3g} lie {:.3g} apart, too few bits for a coordinate or a phase",
                    largest, spacing)};
  return {kNoise, "later nodes amplify its rounding errors"};
}

Cause CauseInIntegers(const Node& node, const Tensors& inputs, const Tensor& output,
                      const Simulation& simulation) {
  const auto spread = [](const std::vector<double>& peaks, double share) {
    return std::ranges::max(peaks) / std::max(Quantile(peaks, share), 1e-30);
  };
  if (Is(node, runtime::kMultiplies) && simulation.request().weights_per_tensor) {
    const std::vector<double> peaks =
        Peaks(inputs[1], ChannelAxisOfWeights(node, inputs[1].rank()));
    if (spread(peaks, 0.25) > kUnlikeRanges)
      return {kSharedScale, fmt::format("its channels' weights reach from {:.3g} to {:.3g}, but "
                                        "share one scale; use a scale per channel",
                                        std::ranges::min(peaks), std::ranges::max(peaks))};
  }
  std::vector<double> peaks;
  for (const Tensor& x : inputs) peaks.push_back(Peaks(x)[0]);
  if (node.op_type == "Concat" && spread(peaks, 0) > kUnlikeRanges)
    return {kSharedScale, fmt::format("it puts values of up to {:.3g} and of up to {:.3g} on one "
                                      "scale; keep them as separate tensors",
                                      std::ranges::min(peaks), std::ranges::max(peaks))};
  for (const Tensor* x : {&output, inputs.data()}) {
    for (int axis = x->rank() - 1; axis > 0; --axis) {
      peaks = Peaks(*x, axis);
      const double peak = std::ranges::max(peaks);
      if (spread(peaks, 0.7) > kUnlikeRanges)
        return {kOutlier, fmt::format("an outlier of {:.3g}, at index {} of axis {}, takes up the "
                                      "range, while most stay below {:.3g}",
                                      peak, std::ranges::max_element(peaks) - peaks.begin(), axis,
                                      Quantile(peaks, 0.7))};
      if (Quantile(peaks, 0.25) > 0 && spread(peaks, 0.25) > kUnlikeRanges)
        return {
            kSharedScale,
            fmt::format("values of up to {:.3g} and of up to {:.3g} along axis {} share one scale",
                        Quantile(peaks, 0.25), peak, axis)};
    }
  }
  for (const Node* reader : simulation.nodes()) {
    const bool is_grid =
        Is(*reader, runtime::kSamples) && (reader == &node || reader->inputs[1] == node.outputs[0]);
    if (is_grid || (IsAmong(reader->op_type, "Sin Cos") && reader->inputs[0] == node.outputs[0]))
      return {kCoordinate, "its steps are too coarse for a coordinate or a phase"};
  }
  return {kNoise, "its rounding errors, added to the earlier ones, become too large"};
}

}  // namespace

std::optional<Finding> FindRuin(const runtime::Executor& executor, const DiagnosisRequest& request,
                                const runtime::Arithmetic& arithmetic) {
  const double sqnr = request.sqnr;
  if (arithmetic.precision == Precision::kFloat32 && !arithmetic.IsQuantized()) return std::nullopt;
  // With int16 tensors, the weights alone do harm.
  const Precision precision = arithmetic.IsQuantized()
                                  ? std::max(arithmetic.precision, Precision::kInt16)
                                  : arithmetic.precision;
  const bool is_per_tensor =
      arithmetic.weights && arithmetic.weights->block == runtime::WeightRounding::kTensor;
  const Simulation simulation(executor,
                              {.samples = {request.inputs},
                               .precision = precision,
                               .weights_per_tensor = is_per_tensor,
                               .cancelled = request.cancelled,
                               // An SDK that tells recipes quantizes operands, not results.
                               .rounds_results = request.recipes.empty(),
                               .encodings = request.ranges});
  const size_t count = simulation.nodes().size();
  const auto score = [&](size_t narrowed) {
    std::vector<bool> marks(narrowed, true);
    marks.resize(count);
    return simulation.Run(marks, kPartSlack).quality.Score(kPartSlack);
  };
  const double last = score(count);
  if (last >= sqnr || count == 0) return std::nullopt;
  // The first node that, with those before it, does most of the harm.
  const double ruined = std::min(sqnr, std::max((last + sqnr) / 2, sqnr - 10));
  const size_t enough = Bisect(count, [&](size_t narrowed) { return score(narrowed) < ruined; });
  const Node& node = *simulation.nodes()[enough - 1];
  Cause cause;
  const auto look = [&](const runtime::NodeRun& run) {
    if (&run.node != &node) return;
    Tensors tensors = run.inputs;
    tensors.push_back(run.outputs[0]);
    cause = IsInteger(precision) ? CauseInIntegers(node, run.inputs, run.outputs[0], simulation)
                                 : CauseInFloats(tensors, precision);
  };
  executor.Run({.inputs = request.inputs,
                .observed = {node.outputs[0]},
                .on_node = look,
                .cancelled = request.cancelled});
  return Finding{
      .verdict = Verdict::kDegraded,
      .node = node.Label(),
      .op_type = node.op_type,
      .tensor = node.outputs[0],
      .description = fmt::format("The ruin starts at {}: {}.", node.Description(), cause.second),
      .mechanism = cause.first};
}

std::optional<Finding> FindTies(const runtime::Executor& executor, const TensorMap& inputs,
                                double sqnr, const std::function<bool()>& cancelled) {
  const runtime::Model& model = executor.model();
  for (const Node& node : model.graph.nodes) {
    if (!Is(node, runtime::kResizes) || TextOf(node, "mode") != "nearest") continue;
    const std::string& name = node.outputs[0];
    const auto result = [&](int direction) {
      const runtime::Executor moved(WithMovedCoordinates(model, direction, true),
                                    executor.options());
      return moved.Run({.inputs = inputs, .wanted = {name}, .cancelled = cancelled}).at(name);
    };
    if (Gauge().Measure(result(1), result(-1)).Score(kPartSlack) >= sqnr) continue;
    return FindingAt(Verdict::kConvention, model.graph, name,
                     fmt::format("{} samples exactly between two pixels, and the SDK's rounding of "
                                 "the coordinates picks the other one.",
                                 node.Description()));
  }
  return std::nullopt;
}

Finding FirstShortfall(const runtime::Graph& graph, const Diagnosis& diagnosis, bool is_integer) {
  const auto& tensors = diagnosis.comparison.tensors;
  const auto first = std::ranges::find_if(tensors, [&](const TensorReport& tensor) {
    const Comparison& measured = tensor.comparison;
    // A Conv's result may have the range of the Relu after it, and lose only what that drops.
    const bool is_rectified = measured.worst_actual == 0 && measured.worst_golden < 0;
    return (measured.sqnr < diagnosis.sqnr && !is_rectified) ||
           measured.nan_mismatches + measured.inf_mismatches > 0;
  });
  const auto* worst = diagnosis.WorstOutput();
  std::string tensor = worst != nullptr ? worst->first : graph.outputs.at(0).name;
  if (first != tensors.end()) tensor = first->golden.stored.name;
  // Rounding errs by half a step. A large value that has lost a fifth of its size was clipped.
  const bool is_clipped =
      is_integer && first != tensors.end() &&
      std::abs(first->comparison.worst_actual) < 0.8 * std::abs(first->comparison.worst_golden) &&
      std::abs(first->comparison.worst_actual) > first->comparison.rms / 4;
  Finding finding = FindingAt(
      Verdict::kDegraded, graph, tensor,
      fmt::format(
          fmt::runtime(is_clipped ? "Many values of {} are cut off at the end of its integer "
                                    "range. Calibrate on data like this input."
                                  : "The first dumped tensor that falls short is {}. A "
                                    "simulation does better, so check the SDK's calibration."),
          Quoted(tensor)));
  finding.mechanism = is_clipped ? kClipping : kNoise;
  return finding;
}

}  // namespace assay::analysis
