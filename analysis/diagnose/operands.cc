#include "analysis/diagnose/operands.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using enum runtime::Trait;
using runtime::Node;
using runtime::Precision;
using runtime::Reals;
using runtime::RealsOf;
using runtime::WeightRounding;

// The product of the factors, for each element of `like`.
Reals Broadcast(const Tensors& factors, const Tensor& like) {
  Tensor product(DataType::kFloat32, like.shape());
  std::ranges::fill(product.mutable_values<float>(), 1.0F);
  for (const Tensor& factor : factors) product = Combined("Mul", product, factor);
  ASSAY_REQUIRE(product.size() == like.size(), "the SDK's levels do not fit their operand");
  return RealsOf(product);
}

// Each element at the nearest level that the SDK has reported. Only one that lies near a tie stays
// in doubt.
Operand AtLevels(const Operand& operand, const runtime::Levels& levels) {
  // A quantizer's few roundings in float32 move a level of up to 255 by less than this.
  constexpr double kNearTie = 0x1p-12;
  const Tensor& x = operand.value;
  const Reals steps = Broadcast(levels.step, x);
  const Reals lowest = levels.lowest ? Broadcast({levels.lowest}, x) : Reals();
  const Reals highest = levels.highest ? Broadcast({levels.highest}, x) : Reals();
  Reals values = RealsOf(x);
  Reals doubts = operand.doubt.each;
  doubts.resize(values.size());
  bool has_doubts = false;
  for (size_t i = 0; i < values.size(); ++i) {
    double count = steps[i] != 0 ? values[i] / steps[i] : 0;
    if (!lowest.empty() && !highest.empty())
      count = std::min(std::max(count, lowest[i]), highest[i]);
    const double origin = lowest.empty() ? 0 : lowest[i];
    const double level = origin + std::rint(count - origin);
    const double step = std::abs(steps[i]);
    const bool may_differ = (std::abs(level - count) + kNearTie) * step + doubts[i] > step / 2;
    values[i] = level * steps[i];
    doubts[i] = may_differ ? doubts[i] + step : 0;
    has_doubts |= may_differ;
  }
  if (!has_doubts) doubts.clear();
  return {runtime::TensorOf(values, x), {std::move(doubts)}};
}

}  // namespace

double CommonShare(int64_t independent) {
  return std::min(1.0, 2 / std::sqrt(static_cast<double>(std::clamp<int64_t>(independent, 1, 64))));
}

Operand OperandReader::Read(const runtime::Subject& subject, size_t i, const Operand* inner) const {
  const Node& node = subject.node;
  const std::string& name = node.inputs[i];
  Operand operand = inner != nullptr ? *inner : Operand{subject.inputs[i]};
  if (!subject.IsData(i) || operand.value.size() == 0) return operand;
  const bool is_weights = i == 1 && stretch_.HasWeights(node, subject.inputs);
  if (const runtime::NodeRecipe* recipe = stretch_.RecipeOf(node)) {
    if (recipe->inputs.contains(name)) return AtLevels(operand, recipe->inputs.at(name));
    // An embedding's table is its first operand.
    const bool is_table = i == 0 && !Is(node, kMultiplies) && !stretch_.data.contains(name);
    if ((is_weights || is_table) && !recipe->weights.step.empty())
      return AtLevels(operand, recipe->weights);
    if (stretch_.data.contains(name) || !Is(node, kElementwise)) return operand;
  }
  if (inner != nullptr) return operand;
  if (is_weights && fit_.arithmetic.IsQuantized()) QuantizeWeights(node, operand);
  if (!fit_.IsInteger()) {
    RoundFloats(node, i, is_weights, operand);
  } else if (stretch_.data.contains(name)) {
    QuantizeData(node, name, operand);
  } else if (!is_weights) {
    QuantizeConstant(node, i, operand);
  }
  return operand;
}

void OperandReader::QuantizeWeights(const Node& node, Operand& operand) const {
  const Tensor weights = operand.value;
  if (reading_.weights) {
    operand.value = stretch_.AsFolded(
        node, weights, [&](const Tensor& w) { return RoundedWeights(node, w, *reading_.weights); });
  }
  if (!reading_.is_unknown) return;
  const WeightRounding coarsest =
      fit_.arithmetic.weights.value_or(WeightRounding{WeightRounding::kTensor});
  const Tensor errors = stretch_.AsFolded(
      node, weights, [&](const Tensor& w) { return WeightErrors(node, w, coarsest); });
  // One weight's error is shared by a whole channel of the result.
  const int64_t channels = weights.shape()[ChannelAxisOfWeights(node, weights.rank())];
  operand.doubt = {RealsOf(errors), CommonShare(4 * channels)};
}

// An SDK may round a tensor for the dump and hand on a wider one, or the reverse, so each operand
// is in doubt by one rounding. That is far less than any fault worth finding.
void OperandReader::RoundFloats(const Node& node, size_t i, bool is_weights,
                                Operand& operand) const {
  const Precision precision = fit_.arithmetic.precision;
  const DataType storage = fit_.StorageOf(operand.value.type());
  const bool is_tf32 = precision == Precision::kTf32 && Is(node, kMultiplies) && i < 2;
  if (!is_tf32 && SizeOf(storage) >= 4 && storage == operand.value.type()) return;
  if (reading_.is_rounded && !is_tf32) {
    kernels::Context context;
    operand.value = Cast(Cast(operand.value, storage, context), operand.value.type(), context);
    // These two would cost a run, and move samples by whole pixels.
    if (is_weights || (Is(node, kSamples) && i == 1)) return;
  }
  // An exponent that is no longer whole would turn each negative base into NaN.
  if (!wants_doubts_ || (node.op_type == "Pow" && i == 1)) return;
  const double unit = is_tf32 ? 0x1p-10 : runtime::UnitOf(storage);
  const double least_normal = std::ldexp(1.0, InfoOf(storage).lowest_exponent);
  operand.doubt.Add(
      {Mapped(operand.value, [=](double x) { return unit * std::max(std::abs(x), least_normal); }),
       CommonShare(operand.value.size())});
}

bool OperandReader::HasFineLevels(const Quantizer& quantizer) const {
  const double coarse = quantizer.golden.Step(Precision::kInt8);
  if (quantizer.step == 0 || coarse == 0) return fit_.arithmetic.precision == Precision::kInt16;
  return 16 * quantizer.step < coarse;
}

// A tensor that was dumped as floats, or not at all, met a quantizer on its way to the node.
void OperandReader::QuantizeData(const Node& node, const std::string& name,
                                 Operand& operand) const {
  const Quantizer& quantizer = stretch_.QuantizerOf(name);
  const Tensor x = operand.value;
  double step = stretch_.StepOf(name, x, fit_, /*is_symmetric=*/true);
  if (quantizer.is_applied && reading_.is_fused) {
    // Inherited errors carry a value up to a tenth beyond its range.
    const runtime::Range range = stretch_.RangeOf(name, x);
    const auto doubt_of = [&](double value) {
      const bool is_at_end = value < range.low + step / 2 || value > range.high - step / 2;
      return step / 2 + (is_at_end ? std::abs(value) / 10 : 0);
    };
    operand.doubt = {Mapped(x, doubt_of), CommonShare(x.size())};
    return;
  }
  if (quantizer.is_applied) {
    // Between 8 and 16 bits it is quantized again.
    if (HasFineLevels(quantizer) == HasFineLevels(stretch_.QuantizerOf(node.outputs[0]))) return;
    step = std::max(step, quantizer.golden.Step(Precision::kInt8));
  }
  const bool is_known = stretch_.fed.contains(name) && quantizer.is_certain &&
                        quantizer.ends.size() <= 1 && !fit_.profile().adjusts_weights;
  if (step == 0 || (is_known && !reading_.is_rounded && !reading_.is_unknown)) return;
  std::vector<runtime::Range> ends = quantizer.ends;
  if (ends.empty() || (ends.size() > 1 && (x.rank() < 2 || std::ssize(ends) != x.shape()[1])))
    ends = {quantizer.golden};
  const int64_t run = ends.size() > 1 ? ElementCount(x.shape(), 2, x.rank()) : x.size();
  Reals values = RealsOf(x);
  Reals doubts(values.size());
  // Weights that were scaled to even out the channels have each channel clipped at its own
  // golden's range, which cuts off the errors that it has inherited.
  const bool is_evened =
      fit_.profile().adjusts_weights && Is(node, kMultiplies) && !quantizer.is_certain;
  const double clipped = is_evened ? quantizer.inherited : 0;
  for (int64_t first = 0; first < x.size(); first += run) {
    const auto [low, high] = ends[first / run % ends.size()];
    for (int64_t i = first; i < first + run; ++i) {
      const double inside = std::clamp(values[i], low, high);
      if (!is_known || !reading_.is_rounded) {
        doubts[i] = std::min(step / 2, std::abs(inside)) + std::abs(values[i] - inside) + clipped;
        continue;
      }
      const double level = std::rint(inside / step) * step;
      // A tie may fall either way, and the last level may lie just inside the range.
      const bool is_tie = std::abs(level - inside) > 0.499 * step;
      const bool is_beyond = level < low - step / 64 || level > high + step / 64;
      doubts[i] = is_tie || is_beyond ? step : 0;
      values[i] = level;
    }
  }
  operand.value = runtime::TensorOf(values, x);
  // A product's weights have both signs, so even a common error of its input mostly cancels.
  const double common = CommonShare(x.size()) * (Is(node, kMultiplies) ? 0.25 : 2);
  operand.doubt = {std::move(doubts), std::min(common, 1.0)};
}

// A bias has 32 bits, and one number is an end of its own range. A normalization's factors have
// as few bits as weights do, and other constants as many as tensors.
void OperandReader::QuantizeConstant(const Node& node, size_t i, Operand& operand) const {
  const bool is_like_data = Is(node, kElementwise) || Is(node, kCopies) || i == 0;
  if (operand.value.size() == 1 || (!is_like_data && i > 1 && operand.value.rank() < 3)) return;
  runtime::Range range;
  range.Include(operand.value);
  const double peak = std::max(range.high, -range.low);
  const double step =
      runtime::Range{-peak, peak}.Step(is_like_data ? fit_.arithmetic.precision : Precision::kInt8);
  operand.doubt = {Mapped(operand.value, [=](double x) { return std::min(step / 2, std::abs(x)); }),
                   CommonShare(4 * operand.value.size())};
}

}  // namespace assay::analysis
