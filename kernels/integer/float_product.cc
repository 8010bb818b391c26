#include "kernels/integer/float_product.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/shape.h"
#include "kernels/integer/elementwise_routines.h"
#include "kernels/layout/copy.h"

// The integer kernels give the exact sum of the steps' products, and that decides all but about one
// result in a thousand. They give the others a mark, which is a value that few results have, and
// every result with that value is then computed from the floats.

namespace assay::kernels {
namespace {

constexpr double kFloatRoundoff = 0x1p-24;
// Beyond one marked result in so many, the float kernels are faster.
constexpr int64_t kResultsPerMark = 24;

// Within this range no dequantized value or sum overflows, and no dequantized value underflows.
bool IsModerate(Steps steps) { return steps.scale >= 0x1p-40F && steps.scale <= 0x1p40F; }

// Reads the bytes of either type as unsigned ones, less their zero point.
struct Centring {
  Centring(DataType type, Steps steps)
      : flip(type == DataType::kInt8 ? 128 : 0), zero(static_cast<int>(steps.zero_point) + flip) {}
  int operator()(uint8_t byte) const { return (byte ^ flip) - zero; }

  int flip;
  int zero;
};

const uint8_t* BytesOf(const Tensor& x) { return reinterpret_cast<const uint8_t*>(x.bytes()); }

// Terms that lie at one place in each channel of the input, and in a filter.
struct Tap {
  int64_t x;
  int64_t weight;
};

// The terms of one result.
struct Terms {
  int64_t filter = 0;
  int64_t channels = 0;
  int64_t x_stride = 1;
  int64_t weight_stride = 1;
  std::vector<Tap> taps;
  std::vector<float> inputs;  // Room to gather them.
};

class Product {
 public:
  // `filters` is [filters, depth].
  Product(DataType x_type, Tensor filters, Tensor bias, FloatProduct product)
      : x_(x_type, product.x),
        filters_(std::move(filters)),
        bias_(std::move(bias)),
        product_(std::move(product)),
        range_(RangeOf(product_.type, static_cast<int64_t>(product_.y.zero_point))) {
    if (product_.rectifies) range_.lowest = range_.zero_point;
    for (int byte = 0; byte < 256; ++byte)
      floats_[byte] = static_cast<float>(x_(static_cast<uint8_t>(byte))) * product_.x.scale;
  }

  std::optional<IntegerProduct> InIntegers() const {
    if (!IsModerate(product_.x) || !IsModerate(product_.y) ||
        !std::ranges::all_of(product_.weights, IsModerate))
      return std::nullopt;
    IntegerProduct integers{{static_cast<int64_t>(product_.x.zero_point)}, {}};
    Rescaling rescaling{range_, {}, [steps = MarkSteps()](int64_t, int64_t) { return steps; }};
    const double largest_x = std::max(x_.zero, 255 - x_.zero);
    for (int64_t filter = 0; filter < filters_.shape()[0]; ++filter) {
      const Steps steps = StepsOf(filter);
      const double slope = double{product_.x.scale} * steps.scale / product_.y.scale;
      const double offset = BiasOf(filter) / product_.y.scale;
      // With u = 2^-24, each factor is within u of itself of steps * scale, so the sum of the
      // floats is within 2.01 u sum |x w| of the integers'. That sum and its quotient by the scale
      // each round by u of a number that is below 257 steps unless it saturates. A sum that
      // underflows moves by less than 2^-110 steps.
      const double slack = 2.01 * kFloatRoundoff * (largest_x * MagnitudeOf(filter) * slope + 257);
      if (!(slack < 0.5 / kResultsPerMark && std::abs(offset) < 0x1p14)) return std::nullopt;
      rescaling.lines.push_back({.slope = slope, .offset = offset, .slack = slack});
      integers.right_zeros.push_back(static_cast<int64_t>(steps.zero_point));
    }
    integers.rescaling = std::move(rescaling);
    return integers;
  }

  // `find(i, terms)` lists the terms of result i. False if the marks are too many, or one is open.
  template <class Find>
  bool Settle(const Tensor& x, Tensor& y, const Find& find, const Context& context) const {
    auto* all = reinterpret_cast<uint8_t*>(y.mutable_bytes());
    const auto mark = static_cast<uint8_t>(range_.Stored(MarkSteps()));
    std::atomic<int64_t> allowed = y.size() / kResultsPerMark + 4;
    const int64_t grain = (int64_t{1} << 26) / (depth() + 64);
    ParallelFor(context, y.size(), grain, [&](int64_t i, int64_t last) {
      Terms terms;
      const auto& routines = RoutinesFor<CombineRoutines>(context.isa);
      for (; i < last; ++i) {
        const void* found = std::memchr(all + i, mark, last - i);
        if (found == nullptr || --allowed < 0) return;
        i = static_cast<const uint8_t*>(found) - all;
        find(i, terms);
        if (!SettleOne(BytesOf(x), terms, routines, all[i])) allowed = -1;
      }
    });
    return allowed >= 0;
  }

 private:
  // The highest value itself is common, since results saturate there.
  double MarkSteps() const { return static_cast<double>(range_.highest - 1 - range_.zero_point); }
  Steps StepsOf(int64_t filter) const { return product_.weights[filter % product_.weights.size()]; }
  double BiasOf(int64_t filter) const { return bias_ ? bias_.values<float>()[filter] : 0; }
  int64_t depth() const { return filters_.shape()[1]; }
  const uint8_t* WeightsOf(int64_t filter) const { return BytesOf(filters_) + filter * depth(); }

  // The sum of a filter's absolute steps.
  double MagnitudeOf(int64_t filter) const {
    const Centring centred(filters_.type(), StepsOf(filter));
    const uint8_t* weights = WeightsOf(filter);
    int64_t size = 0;
    for (int64_t i = 0, count = depth(); i < count; ++i) size += std::abs(centred(weights[i]));
    return static_cast<double>(size);
  }

  bool SettleOne(const uint8_t* x, Terms& terms, const CombineRoutines& routines,
                 uint8_t& result) const {
    const Steps steps = StepsOf(terms.filter);
    // In the order of the weights. A tap in the padding is a zero.
    if (std::ssize(terms.taps) * terms.channels != depth()) terms.inputs.clear();
    terms.inputs.resize(depth());
    for (const Tap tap : terms.taps) {
      const uint8_t* from = x + tap.x;
      float* to = terms.inputs.data() + tap.weight;
      const int64_t x_stride = terms.x_stride;
      const int64_t weight_stride = terms.weight_stride;
#pragma GCC unroll 4
      for (int64_t c = 0, count = terms.channels; c < count; ++c)
        to[c * weight_stride] = floats_[from[c * x_stride]];
    }
    const Centring centred(filters_.type(), steps);
    const DequantizedDot dot = routines.dot(terms.inputs.data(), WeightsOf(terms.filter), depth(),
                                            centred.flip, centred.zero, steps.scale);
    const double sum = BiasOf(terms.filter) + dot.sum;
    const double size = std::abs(BiasOf(terms.filter)) + dot.magnitudes;
    // The products are exact. Each addition, and each end's own, rounds by 2^-53 of `size` at most,
    // and this is twice that. All that follows is monotonic.
    const double error = static_cast<double>(depth() + 1) * 0x1p-52 * size;
    const auto stored = [&](double end) {
      return range_.Stored(std::nearbyint(static_cast<float>(end) / product_.y.scale));
    };
    result = static_cast<uint8_t>(stored(sum - error));
    return stored(sum - error) == stored(sum + error);
  }

  Centring x_;
  Tensor filters_;
  Tensor bias_;
  FloatProduct product_;
  StepRange range_;
  std::array<float, 256> floats_{};  // Of the input, by its byte.
};

template <class Find>
Plan Settling(Plan plan, Product product, Find find) {
  if (!plan) return {};
  return [plan = std::move(plan), product = std::move(product), find = std::move(find)](
             const Tensor& x, Context& context) {
    Tensor y = plan(x, context);
    return product.Settle(x, y, find, context) ? y : Tensor();
  };
}

// Lists the taps of one output that lie inside the input, from `axis` on.
void AddTaps(const Window& window, const Shape& lengths, size_t axis, int64_t output,
             int64_t outputs, Tap tap, std::vector<Tap>& taps) {
  if (axis == window.size()) return taps.push_back(tap);
  const WindowAxis& along = window[axis];
  const int64_t rest = outputs / along.outputs;
  for (int64_t k = 0; k < along.taps; ++k) {
    const int64_t source = along.Source(output / rest, k);
    if (source < 0 || source >= lengths[axis]) continue;
    AddTaps(window, lengths, axis + 1, output % rest, rest,
            {tap.x * lengths[axis] + source, tap.weight * along.taps + k}, taps);
  }
}

}  // namespace

Plan PlanFloatProduct(const ConvOperands& conv, const FloatProduct& floats, Context& context) {
  const int64_t filters = conv.weights.shape()[0];
  const int64_t channels = conv.weights.shape()[1];
  const int64_t taps = ElementCount(TapsOf(conv.window));
  const int64_t outputs = ElementCount(OutputsOf(conv.window));
  if (conv.x.size() == 0 || conv.weights.size() == 0 || outputs == 0) return {};
  const Product product(conv.x.type(), conv.weights.Reshaped({filters, channels * taps}), conv.bias,
                        floats);
  std::optional<IntegerProduct> integers = product.InIntegers();
  if (!integers) return {};
  const Shape lengths = SubShape(conv.x.shape(), 2, conv.x.rank());
  const auto find = [=, window = conv.window, per_group = filters / conv.groups,
                     inputs = ElementCount(lengths)](int64_t i, Terms& terms) {
    terms.filter = i / outputs % filters;
    terms.channels = channels;
    terms.x_stride = inputs;
    terms.weight_stride = taps;
    terms.taps.clear();
    const int64_t first_channel = i / outputs / per_group * channels;
    AddTaps(window, lengths, 0, i % outputs, outputs, {first_channel, 0}, terms.taps);
  };
  return Settling(PlanIntegerConv({conv.x, conv.weights, {}, conv.groups, conv.window},
                                  *std::move(integers), context),
                  product, find);
}

Plan PlanFloatProduct(DataType left_type, int64_t rows, const View& right, const Tensor& bias,
                      const FloatProduct& floats, Context& context) {
  const int64_t depth = right.shape[0];
  const int64_t columns = right.shape[1];
  if (rows == 0 || depth == 0 || columns == 0) return {};
  const Product product(left_type, RememberedDense(right.Permuted({1, 0}), context), bias, floats);
  std::optional<IntegerProduct> integers = product.InIntegers();
  if (!integers) return {};
  const auto find = [=](int64_t i, Terms& terms) {
    terms.filter = i % columns;
    terms.channels = depth;
    terms.taps.assign(1, {i / columns * depth, 0});
  };
  const View batch(right.tensor, {1, depth, columns}, Joined({0}, right.strides), right.offset);
  return Settling(PlanIntegerMatMul(left_type, rows, batch, *std::move(integers), context), product,
                  find);
}

}  // namespace assay::kernels
