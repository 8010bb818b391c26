#include "analysis/diagnose/noise.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/measure/quality.h"
#include "base/text.h"
#include "runtime/exec/random.h"
#include "runtime/ir/patch.h"
#include "runtime/ops/family.h"
#include "runtime/ops/resize_plan.h"

namespace assay::analysis {
namespace {

using enum DataType;
using enum runtime::Trait;
using runtime::Node;
using runtime::Precision;

constexpr float kFloat32Unit = 0x1p-24F;

// The factor by which each rounding error is enlarged, since an SDK may round where the replay does
// not. It is smaller where the replay is pessimistic already: in integers it rounds a Conv's result
// over its whole range before a Relu drops half of that, and in float32 it adds terms one by one.
// Even with the luck of the worst replay, the margin stays below 13 dB.
float MarginOf(Precision precision) {
  return IsInteger(precision) || precision == Precision::kFloat32 ? 2 : 2.5F;
}

// A hash of the key, uniform from -1 to 1.
float Uniform(uint32_t key) {
  key *= 0x9E3779B1U;
  key ^= key >> 15;
  return static_cast<float>(static_cast<int32_t>(key * 0x85EBCA77U)) * 0x1p-31F;
}

// The nearest integer, for magnitudes below 2^22. Unlike std::rint, it vectorizes on any x86-64.
float NearestInteger(float x) { return (x + 0x1.8p23F) - 0x1.8p23F; }

class Noise {
 public:
  Noise(const Stretch& stretch, const Fit& fit, int number)
      : stretch_(stretch),
        fit_(fit),
        margin_(MarginOf(fit.arithmetic.precision)),
        pushes_ties_(number >= 2),
        state_(number),
        table_salt_(0x9E3779B9U * (number + 1)) {}

  void Before(const Node& node, Tensors& operands) {
    const runtime::Operator& op = *SchemaOf(node);
    is_active_ = node.Subgraphs().empty();
    const bool has_weights = stretch_.HasWeights(node, operands);
    const float sum_error = SumError(node, operands);
    for (size_t i = 0; is_active_ && i < std::min(op.DataInputs(), operands.size()); ++i) {
      Tensor& x = operands[i];
      if (!x.is_array() || !IsFloat(x.type()) || IsSmall(x.type()) || x.size() == 0) continue;
      if (i == 1 && has_weights && fit_.arithmetic.IsQuantized()) {
        RoundWeights(node, x);
      } else if (!stretch_.data.contains(node.inputs[i])) {
        RoundConstant(node, i, x);
      }
      if (Is(node, kMultiplies) && i < 2 && fit_.arithmetic.precision == Precision::kTf32)
        AddNoise(x, 0x1p-10F, 0);
      // A coordinate is ((g + 1) n - 1) / 2, so its error does not shrink near the centre. Three
      // roundings of up to u each have the deviation of one of u there, and of 1.7 u at the end.
      if (Is(node, kSamples) && i == 1) AddNoise(x, 0.7F * UnitOf(x), UnitOf(x));
      if (i == 0 && sum_error > 0) AddNoise(x, sum_error, 0);
      if (pushes_ties_ && IsStep(node)) PushTies(node.inputs[i], x);
    }
    // The profile has the largest error, which is several times the usual one.
    const auto softmax = static_cast<float>(fit_.profile().softmax_error) / (2 * margin_);
    const bool is_coarse = fit_.IsInteger() || SizeOf(fit_.StorageOf(kFloat32)) < 4;
    sum_error_ = node.op_type == "Softmax" && is_coarse ? std::max(sum_error, softmax) : sum_error;
  }

  void After(const runtime::NodeRun& run) {
    if (!std::exchange(is_active_, false)) return;
    const Node& node = run.node;
    if (pushes_ties_ && Is(node, kResizes) && TextOf(node, "mode") == "nearest")
      PickOtherPixels(run);
    const bool is_exact = SchemaOf(node)->rounding == runtime::Rounding::kExact;
    for (size_t i = 0; i < run.outputs.size(); ++i) {
      Tensor& y = run.outputs[i];
      if (!y.is_array() || y.size() == 0) continue;
      if (!IsFloat(y.type()) && Is(node, kQuantizes) && SizeOf(y.type()) <= 2 && i == 0)
        MoveLevels(y);
      if (!IsFloat(y.type()) || IsSmall(y.type())) continue;
      // Noise may carry an operand just out of a function's domain, and the NaN would spread.
      if (IsAmong(node.op_type, "Sqrt Pow Log Acos Asin Acosh Atanh"))
        ChangeEach(y, [](float value, uint32_t) { return value == value ? value : 0; });
      if (!is_exact)
        AddNoise(y, std::max(sum_error_, UnitOf(y, /*is_own=*/true)), FloorOf(node, y));
      if (Is(node, kApproximated) && UnitOf(y) > kFloat32Unit &&
          !stretch_.inputs.contains(node.inputs[0]))
        AddTableError(y);
      // Among integers even a copy may have a scale of its own, but only a Concat needs one.
      const bool is_dumped = stretch_.QuantizerOf(node.outputs[i]).is_applied;
      if (!is_exact || is_dumped || node.op_type == "Concat") Store(node.outputs[i], y);
    }
  }

  // Rounds a tensor to the arithmetic's format.
  void Store(const std::string& name, Tensor& x) {
    if (!x.is_array() || x.type() != kFloat32) return;
    if (fit_.IsInteger()) {
      Quantize(x, stretch_.StepOf(name, x, fit_, /*is_symmetric=*/false),
               stretch_.RangeOf(name, x));
    } else if (SizeOf(fit_.StorageOf(kFloat32)) < 4) {
      Narrow(x);
    }
  }

 private:
  // `change` gets each value and its index. A value that would change its sign becomes zero, and an
  // infinity stays.
  template <class Change>
  static void ChangeEach(Tensor& x, const Change& change) {
    kernels::Context context;
    const Tensor floats = Cast(x, kFloat32, context);
    Tensor changed(kFloat32, x.shape());
    const float* from = floats.values<float>().data();
    float* to = changed.mutable_values<float>().data();
    for (int64_t i = 0, count = x.size(); i < count; ++i) {
      const float moved = change(from[i], static_cast<uint32_t>(i));
      const float kept = (moved < 0) != (from[i] < 0) ? 0 : moved;
      to[i] = std::abs(from[i]) == INFINITY ? from[i] : kept;
    }
    x = Cast(changed, x.type(), context);
  }

  uint32_t Salt() { return static_cast<uint32_t>(runtime::NextRandom(state_)); }

  // Adds uniform noise of this relative and absolute size. Equal values get equal errors, as they
  // do from a kernel. NearestInteger numbers get none: most are indices or counts, which every
  // kernel gets right.
  void AddNoise(Tensor& x, float relative, float absolute) {
    ChangeEach(x, [=, this, salt = Salt()](float value, uint32_t) {
      const float size = value == NearestInteger(value) ? 0 : relative * std::abs(value) + absolute;
      return value + margin_ * size * Uniform(std::bit_cast<uint32_t>(value) ^ salt);
    });
  }

  // All values in one of a table's pieces err to the same side, and every layer has the same table,
  // so these errors add up where roundings would cancel.
  void AddTableError(Tensor& y) const {
    constexpr float kPiecesPerUnit = 4;
    const auto most = static_cast<float>(fit_.profile().table_error);
    if (most == 0) return;
    ChangeEach(y, [=, this](float value, uint32_t) {
      const float piece = NearestInteger(std::clamp(value, -4.0F, 4.0F) * kPiecesPerUnit);
      return value + most * Uniform(std::bit_cast<uint32_t>(piece + 0.5F) ^ table_salt_);
    });
  }

  // The real error of rounding to 16 bits, with a random sign.
  void Narrow(Tensor& x) {
    kernels::Context context;
    const Tensor narrow = Narrowed(x, fit_.arithmetic.precision, context);
    ChangeEach(x, [this, rounded = narrow.values<float>().data(), salt = Salt()](float value,
                                                                                 uint32_t i) {
      const float error = std::abs(rounded[i]) < INFINITY ? rounded[i] - value : 0;
      return value + std::copysign(margin_ * error, Uniform(std::bit_cast<uint32_t>(value) ^ salt));
    });
  }

  // The real error of rounding to steps of about that size, and of clipping what inherited errors
  // have carried beyond the calibrated range.
  void Quantize(Tensor& x, double size, const runtime::Range& range) {
    const auto low = static_cast<float>(range.low);
    const auto high = static_cast<float>(range.high);
    const auto step = static_cast<float>(size) * (1 + Uniform(Salt()) / 8);
    if (!std::isnormal(step)) return;
    ChangeEach(x, [=, this](float value, uint32_t) {
      return value +
             margin_ * (NearestInteger(std::min(std::max(value, low), high) / step) * step - value);
    });
  }

  void RoundWeights(const Node& node, Tensor& weights) {
    const auto rounding = fit_.arithmetic.weights.value_or(runtime::WeightRounding());
    if (fit_.knows_weights) {
      weights = stretch_.AsFolded(
          node, weights, [&](const Tensor& w) { return RoundedWeights(node, w, rounding); });
      return;
    }
    const Tensor errors = stretch_.AsFolded(
        node, weights, [&](const Tensor& w) { return WeightErrors(node, w, rounding); });
    // This noise is just what rounding the weights gives, so it needs less of a margin.
    ChangeEach(weights,
               [most = errors.values<float>().data(), salt = Salt()](float value, uint32_t i) {
                 return value + 1.5F * most[i] * Uniform(i ^ salt);
               });
  }

  // Rounds a constant operand. In integers, a bias stays as it is because it has 32 bits, and a
  // single number because it is an end of its own range.
  void RoundConstant(const Node& node, size_t i, Tensor& x) {
    if (!fit_.IsInteger()) {
      Store("", x);
      return;
    }
    if (x.size() == 1 || (!Is(node, kElementwise) && !Is(node, kCopies) && i > 1)) return;
    runtime::Range range;
    range.Include(x);
    Quantize(x, range.Step(Is(node, kElementwise) ? fit_.arithmetic.precision : Precision::kInt8),
             range);
  }

  // Integer kernels round the bias, the multiplier and ties in their own ways, which moves a result
  // by one step. A mean of two values is a tie half of the time, and half of those fall the other
  // way.
  void MoveLevels(Tensor& y) {
    runtime::Reals levels = runtime::RealsOf(y);
    for (uint32_t key = Salt(); double& level : levels) {
      const float chance = Uniform(key++);
      if (std::abs(chance) > 0.5F) level += std::copysign(2, chance);
    }
    y = runtime::TensorOf(levels, y);
  }

  // Adds extra noise to the input of a step function. The usual noise rarely nears its limit, so it
  // would not reliably tip a near-tie. In a coarse format, even equal values may have differed
  // inside the SDK, so each gets its own noise.
  void PushTies(const std::string& name, Tensor& x) {
    const bool is_coarse = fit_.IsInteger() || UnitOf(x) > kFloat32Unit;
    if (!is_coarse) {
      AddNoise(x, 16 * kFloat32Unit, 0);
      return;
    }
    const auto step =
        static_cast<float>(fit_.IsInteger() ? stretch_.StepOf(name, x, fit_, false) : 0);
    ChangeEach(x, [=, this, unit = UnitOf(x), salt = Salt()](float value, uint32_t i) {
      return value + margin_ * (unit * std::abs(value) + step / 2) * Uniform(i ^ salt);
    });
  }

  // The pixels that a nearest Resize picks where real arithmetic takes a tie the other way.
  void PickOtherPixels(const runtime::NodeRun& run) {
    const auto others = runtime::ResizeAllowance({run.node, run.inputs}).alternatives;
    if (!others.empty())
      run.outputs[0] = runtime::TensorOf(others[Salt() % others.size()], run.outputs[0]);
  }

  // The relative error of a float32 sum. Each of its n additions errs by 0.4 u of a partial sum, on
  // average, which makes 0.3 u sqrt(n) of the terms; libraries split sums of more than about 1,000.
  // Uniform noise on the terms and on the result, of this size each, has that deviation.
  static float SumError(const Node& node, const Tensors& operands) {
    const bool is_exact = SchemaOf(node)->rounding == runtime::Rounding::kExact;
    if (is_exact || Is(node, kElementwise) || operands.empty() || !operands[0].is_array()) return 0;
    int64_t terms = operands[0].rank() > 0
                        ? operands[0].size() / std::max<int64_t>(operands[0].shape()[0], 1)
                        : 1;
    if (Is(node, kMultiplies) && operands.size() > 1 && operands[1].rank() > 1) {
      const Tensor& w = operands[1];
      terms = w.size() / std::max<int64_t>(w.shape()[ChannelAxisOfWeights(node, w.rank())], 1);
    } else if (Is(node, kResizes) || Is(node, kSamples) || node.op_type == "BatchNormalization") {
      terms = 16;
    }
    return kFloat32Unit * 0.37F * std::sqrt(static_cast<float>(std::min<int64_t>(terms, 1024)));
  }

  // The error that a result has whatever its own size.
  float FloorOf(const Node& node, const Tensor& y) const {
    const runtime::Profile& profile = fit_.profile();
    if (Is(node, kApproximated))
      return 2 * kFloat32Unit +
             (UnitOf(y) > kFloat32Unit ? static_cast<float>(profile.curve_error) / margin_ : 0);
    if (!Is(node, kConvolves) || profile.tile_error == 0) return 0;
    runtime::Range range;
    range.Include(y);
    // The profile has the largest error, which is several times the usual one.
    return static_cast<float>(profile.tile_error * std::max(range.high, -range.low)) /
           (4 * margin_);
  }

  // The unit roundoff of the type in which the arithmetic keeps the tensor, or else of its own
  // type.
  float UnitOf(const Tensor& x, bool is_own = false) const {
    const DataType type = is_own ? x.type() : fit_.StorageOf(x.type());
    return std::max(static_cast<float>(runtime::UnitOf(type)), kFloat32Unit);
  }

  const Stretch& stretch_;
  const Fit& fit_;
  float margin_;
  bool pushes_ties_;
  uint64_t state_;
  uint32_t table_salt_;
  bool is_active_ = false;
  float sum_error_ = 0;  // Relative, for the node that is running.
};

}  // namespace

Tensors NoisyReplay(const Stretch& stretch, const runtime::Model& model, const Fit& fit,
                    int number) {
  Noise noise(stretch, fit, number);
  TensorMap inputs = stretch.inputs;
  for (auto& [name, x] : inputs) {
    if (!stretch.QuantizerOf(name).is_applied && x.is_array() && x.size() > 16)
      noise.Store(name, x);
  }
  return Replay(
      stretch, WithMovedCoordinates(model, number % 2 == 0 ? 1 : -1, /*moves_nearest=*/false),
      {.inputs = inputs,
       .before_node = [&](const Node& node, Tensors& operands) { noise.Before(node, operands); },
       .on_node = [&](const runtime::NodeRun& run) { noise.After(run); }});
}

runtime::Model WithMovedCoordinates(const runtime::Model& model, int side, bool moves_nearest) {
  runtime::Patch patch(model);
  bool moves = false;
  ForEachNode(model.graph, [&](const Node& node) {
    if (!Is(node, kResizes) || (TextOf(node, "mode") == "nearest" && !moves_nearest)) return;
    moves = true;
    // The scale rounds, and then come a product and a sum.
    patch.Edit(node).attributes[runtime::kCoordinateError] =
        static_cast<float>(side) * 4 * kFloat32Unit;
  });
  return moves ? patch.Apply() : model;
}

}  // namespace assay::analysis
