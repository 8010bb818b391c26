#include "analysis/diagnose/stretch.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/attempt.h"
#include "base/text.h"
#include "runtime/exec/lone_node.h"
#include "runtime/ir/index.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using runtime::Node;
using runtime::Precision;
using runtime::Range;

double StepsOf(Precision precision) { return precision == Precision::kInt8 ? 255 : 65535; }

// Whether `end`, the farthest of the vendor's values on one side, is the end of the tensor's range.
// `side` is 1 or -1, and `cut` is the share of the elements that lie there and should lie beyond.
bool IsEndOfRange(const Quantizer& quantizer, const Range& values, double side, double step,
                  double steps, double cut, bool is_calibrated_here) {
  const double end = side > 0 ? values.high : values.low;
  if (quantizer.ends.size() == 1)
    return std::abs(end - (side > 0 ? quantizer.ends[0].high : quantizer.ends[0].low)) < step;
  // The range holds the golden, and only inherited errors reach beyond it.
  const double golden = side > 0 ? quantizer.golden.high : quantizer.golden.low;
  if (side * (golden - end) <= 1.5 * step) return true;
  if (end == 0) return false;  // A Relu that the model lacks would look the same.
  // The values reach from one end of the integers to the other, or from the middle to an end.
  if ((values.high - values.low) / step > steps - 2.5) return true;
  if (std::abs(side * end / step - steps / 2) < 1.5) return true;
  // Nothing shows the zero point. A calibration on other inputs misses only the rarest values.
  return !is_calibrated_here && cut <= 0.01;
}

}  // namespace

const runtime::Profile& Fit::profile() const {
  static const runtime::Profile kUnknown;
  return arithmetic.profile != nullptr ? *arithmetic.profile : kUnknown;
}

DataType Fit::StorageOf(DataType type) const {
  const DataType kept = runtime::StorageOf(arithmetic.precision);
  return IsFloat(type) && runtime::UnitOf(kept) > runtime::UnitOf(type) ? kept : type;
}

const Quantizer& Stretch::QuantizerOf(const std::string& tensor) const {
  static const Quantizer kUnknown;
  const auto found = quantizers.find(tensor);
  return found != quantizers.end() ? found->second : kUnknown;
}

const runtime::NodeRecipe* Stretch::RecipeOf(const runtime::Node& node) const {
  const auto found = recipes.find(node.outputs[0]);
  return found != recipes.end() ? &found->second : nullptr;
}

Range Stretch::RangeOf(const std::string& tensor, const Tensor& x) const {
  const Quantizer& quantizer = QuantizerOf(tensor);
  Range range = quantizer.ends.size() == 1 ? quantizer.ends[0] : quantizer.golden;
  if (range.low == range.high) range.Include(x);
  return range;
}

double Stretch::StepOf(const std::string& tensor, const Tensor& x, const Fit& fit,
                       bool is_symmetric) const {
  const Quantizer& quantizer = QuantizerOf(tensor);
  if (quantizer.step > 0) return quantizer.step;
  const Range range = RangeOf(tensor, x);
  const double peak = std::max(range.high, -range.low);
  const double own = fit.headroom * range.Step(fit.arithmetic.precision);
  return is_symmetric ? std::max(own, Range{-peak, peak}.Step(fit.arithmetic.precision)) : own;
}

bool Stretch::HasWeights(const Node& node, const Tensors& operands) const {
  return Is(node, runtime::kMultiplies) && operands.size() > 1 && operands[1].is_array() &&
         operands[1].type() == DataType::kFloat32 && !data.contains(node.inputs[1]);
}

Tensor Stretch::AsFolded(const Node& node, const Tensor& weights,
                         const std::function<Tensor(const Tensor&)>& change) const {
  const TensorMap& constants = model.graph.initializers;
  const auto norm = std::ranges::find_if(model.graph.nodes, [&](const Node& other) {
    return other.op_type == "BatchNormalization" && other.inputs[0] == node.outputs[0] &&
           constants.contains(other.inputs[1]) && constants.contains(other.inputs[4]);
  });
  if (norm == model.graph.nodes.end()) return change(weights);
  const int axis = ChannelAxisOfWeights(node, weights.rank());
  runtime::Reals factors = runtime::RealsOf(constants.at(norm->inputs[1]));
  if (std::ssize(factors) != weights.shape()[axis]) return change(weights);
  const runtime::Reals variances = runtime::RealsOf(constants.at(norm->inputs[4]));
  const double epsilon = ParseDouble(TextOf(*norm, "epsilon")).value_or(0);
  for (size_t c = 0; c < factors.size(); ++c)
    factors[c] = std::max(std::abs(factors[c]) / std::sqrt(variances[c] + epsilon), 1e-30);
  const Tensor factor = runtime::AlongAxis(
      Tensor::From({std::ssize(factors)}, std::vector<float>(factors.begin(), factors.end())), axis,
      weights.rank());
  return Combined("Div", change(Combined("Mul", weights, factor)), factor);
}

double RootMeanSquare(const runtime::Reals& values) {
  double sum = 0;
  for (const double value : values) sum += std::isfinite(value) ? value * value : 0;
  return std::sqrt(sum / static_cast<double>(std::max<size_t>(values.size(), 1)));
}

Tensor Combined(const char* op_type, const Tensor& a, const Tensor& b) {
  return runtime::RunNode({.op_type = op_type, .inputs = {"a", "b"}, .outputs = {"y"}}, {a, b})[0];
}

Tensor Stretch::Unclipped(size_t output, const Tensor& exact, const Fit& fit) const {
  const Tensor& theirs = vendor[output];
  const bool are_floats = theirs.type() == DataType::kFloat32 && TypeOf(exact) == TypeOf(theirs);
  const std::string& name = model.graph.outputs[output].name;
  if (!fit.IsInteger() || !are_floats || recipes.contains(name)) return theirs;
  const double step = StepOf(name, theirs, fit, /*is_symmetric=*/false);
  Range values;
  values.Include(theirs);
  const std::span<const float> wanted = exact.values<float>();
  Tensor result = theirs;
  for (const float side : {-1.0F, 1.0F}) {
    const auto end = static_cast<float>(side > 0 ? values.high : values.low);
    const float reach = side * end + static_cast<float>(step) / 2;
    if (std::ranges::count_if(wanted, [=](float value) { return side * value > reach; }) == 0)
      continue;
    Tensor restored = result.Clone();
    double cut = 0;
    for (const float* own = wanted.data(); float& value : restored.mutable_values<float>()) {
      const bool is_cut = value == end && side * (*own - end) > 0;
      cut += is_cut ? 1 : 0;
      value = is_cut ? *own : value;
      ++own;
    }
    if (IsEndOfRange(QuantizerOf(name), values, side, step, StepsOf(fit.arithmetic.precision),
                     (cut - 1) / static_cast<double>(theirs.size()), is_calibrated_here))
      result = restored;
  }
  return result;
}

std::vector<StretchOutline> SplitIntoStretches(const runtime::Executor& executor,
                                               const std::set<std::string>& dumped) {
  const runtime::Graph& graph = executor.model().graph;
  const std::vector<runtime::Step>& steps = executor.program().StepsOf(graph);
  const runtime::GraphIndex index(graph);

  // From the end, each node that a dumped tensor needs joins the nodes whose undumped results it
  // reads. Constants and shapes are cheap, and belong to all who need them.
  std::vector<size_t> leaders(steps.size());
  std::iota(leaders.begin(), leaders.end(), size_t{0});
  const auto leader = [&](size_t i) {
    while (leaders[i] != i) i = leaders[i] = leaders[leaders[i]];
    return i;
  };
  const auto is_dumped = [&](const std::string& name) { return dumped.contains(name); };
  std::vector<bool> is_needed(steps.size());
  for (size_t i = steps.size(); i-- > 0;) {
    if (!is_needed[i] && std::ranges::none_of(graph.nodes[i].outputs, is_dumped)) continue;
    is_needed[i] = true;
    for (const std::string& name : graph.nodes[i].Reads()) {
      const Node* producer = index.ProducerOf(name);
      if (producer == nullptr || is_dumped(name)) continue;
      const auto j = static_cast<size_t>(producer - graph.nodes.data());
      if (!steps[j].reads_data) continue;
      is_needed[j] = true;
      const auto [first, last] = std::minmax({leader(i), leader(j)});
      leaders[first] = last;
    }
  }

  std::map<size_t, StretchOutline> by_leader;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!is_needed[i]) continue;
    StretchOutline& outline = by_leader[leader(i)];
    if (steps[i].reads_data) outline.steps.push_back(&steps[i]);
    std::ranges::copy_if(graph.nodes[i].outputs, std::back_inserter(outline.outputs), is_dumped);
  }
  std::vector<StretchOutline> outlines;
  for (auto& [last, outline] : by_leader) outlines.push_back(std::move(outline));
  return outlines;
}

Tensors Replay(const Stretch& stretch, runtime::Model model, runtime::RunRequest hooks) {
  const runtime::Executor executor(std::move(model), stretch.options);
  hooks.inputs.insert(stretch.inputs.begin(), stretch.inputs.end());
  hooks.observed = executor.OutputNames();
  hooks.cancelled = stretch.cancelled;
  Tensors outputs(hooks.observed.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    const TensorMap& constants = executor.model().graph.initializers;
    if (constants.contains(hooks.observed[k])) outputs[k] = constants.at(hooks.observed[k]);
  }
  hooks.on_node = [&, observer = hooks.on_node](const runtime::NodeRun& run) {
    if (observer) observer(run);
    for (size_t i = 0; i < run.outputs.size(); ++i) {
      const size_t at =
          std::ranges::find(hooks.observed, run.node.outputs[i]) - hooks.observed.begin();
      if (at < outputs.size()) outputs[at] = std::exchange(run.outputs[i], stretch.vendor[at]);
    }
  };
  if (!Succeeds([&] { executor.Run(hooks); })) return {};
  return outputs;
}

runtime::RunRequest WithKnownWeights(const Stretch& stretch, const Fit& fit) {
  if (!fit.knows_weights || !fit.arithmetic.weights) return {};
  return {.before_node = [&stretch, rounding = *fit.arithmetic.weights](const Node& node,
                                                                        Tensors& operands) {
    if (!stretch.HasWeights(node, operands)) return;
    operands[1] = stretch.AsFolded(
        node, operands[1], [&](const Tensor& w) { return RoundedWeights(node, w, rounding); });
  }};
}

}  // namespace assay::analysis
