// Outputs that are a whole number of strides apart use the same taps, so each such phase is an
// ordinary convolution with some of the taps, reversed.

#include <numeric>

#include "base/shape.h"
#include "kernels/conv/plans.h"
#include "kernels/layout/copy.h"

namespace assay::kernels {
namespace {

struct Phase {
  WindowAxis window;
  int64_t last_tap;
  int64_t tap_step;
};

Phase PhaseOf(const WindowAxis& axis, int64_t first_output) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  Phase phase{{.taps = 0,
               .stride = 1,
               .dilation = axis.dilation / common,
               .pad_before = 0,
               .outputs = CeilDiv(axis.outputs - first_output, axis.stride)},
              0,
              axis.stride / common};
  for (int64_t tap = 0; tap < axis.taps; ++tap) {
    const int64_t distance = axis.Source(0, tap) - first_output;
    if (distance % axis.stride != 0) continue;
    ++phase.window.taps;
    phase.window.pad_before = distance / axis.stride;
    phase.last_tap = tap;
  }
  return phase;
}

// Whether each input gives a block of outputs that no other touches.
bool HasSeparateBlocks(const ConvOperands& conv) {
  for (int a = 2; const WindowAxis& axis : conv.window) {
    if (axis.taps != axis.stride || axis.dilation != 1 || axis.pad_before != 0 ||
        axis.outputs != conv.x.shape()[a++] * axis.stride)
      return false;
  }
  return 2 * conv.x.rank() <= kMaxRank;
}

// Then all phases read the same window of one tap, so they are one product, with a filter for each
// tap. `by_filter` is [groups, filters, channels, taps...].
Plan PlanSeparateBlocks(const ConvOperands& conv, const View& by_filter, const Shape& result,
                        Context& context) {
  const int rank = conv.x.rank();
  const Shape taps = TapsOf(conv.window);
  const Shape inputs = SubShape(conv.x.shape(), 2, rank);
  const int64_t filters = result[1] * ElementCount(taps);
  ConvOperands product{.x = conv.x, .groups = conv.groups};
  product.weights =
      RememberedDense(by_filter.Permuted(Joined(Joined({0, 1}, Iota(3, rank + 1)), {2})), context)
          .Reshaped(Joined({filters, by_filter.shape[2]}, Shape(taps.size(), 1)));
  if (conv.bias) {
    const View repeated(conv.bias, {result[1], ElementCount(taps)}, {1, 0});
    product.bias = RememberedDense(repeated, context).Reshaped({filters});
  }
  Shape order = {0, 1};
  for (int a = 2; a < rank; ++a) {
    product.window.push_back({1, 1, 1, 0, inputs[a - 2]});
    order.insert(order.end(), {a + rank - 2, a});
  }
  return [plan = PlanConv(product, conv.x.type(), context), order, result,
          blocks = Joined(Joined(SubShape(result, 0, 2), taps), inputs)](const Tensor& x,
                                                                         Context& later) {
    return Dense(View(plan(x, later).Reshaped(blocks)).Permuted(order), later).Reshaped(result);
  };
}

}  // namespace

Plan PlanConvTranspose(const ConvOperands& conv, Context& context) {
  const Shape& shape = conv.weights.shape();
  const int64_t filters = shape[1] * conv.groups;
  AssertOperands(conv, shape[0], filters);
  const int64_t channels = shape[0] / conv.groups;
  const int rank = conv.weights.rank();
  const View by_filter =
      View(conv.weights.Reshaped(Joined({conv.groups, channels}, SubShape(shape, 1, rank))))
          .Permuted(Joined({0, 2, 1}, Iota(3, rank + 1)));
  const Shape result = Joined({conv.x.shape()[0], filters}, OutputsOf(conv.window));
  if (ElementCount(result) == 0)
    return [result](const Tensor& x, Context&) { return Tensor(x.type(), result); };
  if (HasSeparateBlocks(conv)) return PlanSeparateBlocks(conv, by_filter, result, context);
  // Each phase's convolution, and its places in the result.
  std::vector<std::pair<Plan, View>> parts;

  Shape phases;
  for (const WindowAxis& axis : conv.window) phases.push_back(std::min(axis.stride, axis.outputs));
  Shape first_output(phases.size(), 0);
  do {
    context.ThrowIfCancelled();
    View weights = by_filter;
    View to({}, result, RowMajorStrides(result));
    Window window;
    for (int a = 0; a < rank - 2; ++a) {
      const Phase phase = PhaseOf(conv.window[a], first_output[a]);
      weights = weights.Sliced(3 + a, phase.last_tap, phase.window.taps, -phase.tap_step);
      to = to.Sliced(2 + a, first_output[a], phase.window.outputs, conv.window[a].stride);
      window.push_back(phase.window);
    }
    const Tensor taps =
        RememberedDense(weights, context).Reshaped(Joined({filters, channels}, TapsOf(window)));
    parts.emplace_back(
        PlanConv({conv.x, taps, conv.bias, conv.groups, window}, conv.x.type(), context), to);
  } while (NextPosition(first_output, phases));

  return [result, parts = std::move(parts)](const Tensor& x, Context& later) {
    Tensor out(x.type(), result);
    for (const auto& [plan, places] : parts) {
      later.ThrowIfCancelled();
      Copy(plan(x, later), View(out, places.shape, places.strides, places.offset), later);
    }
    return out;
  };
}

Tensor ConvTranspose(const ConvOperands& conv, Context& context) {
  return PlanConvTranspose(conv, context)(conv.x, context);
}

}  // namespace assay::kernels
