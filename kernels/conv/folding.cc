// Winograd's tiles need taps that lie next to each other, and a second axis for their columns.
// Other convolutions are folded until they have both. That stages their padding as zeros, which is
// harmless since Winograd's plan declines weights that are not finite.

#include <algorithm>

#include "base/shape.h"
#include "kernels/conv/plans.h"
#include "kernels/conv/winograd_routines.h"
#include "kernels/layout/copy.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

// With fewer terms in a sum, the copies cost more than Winograd saves.
constexpr int64_t kFewestFoldedTerms = 256;
// Along an axis of a phase, or along a segment. With fewer, tiles are too often partly empty.
constexpr int64_t kFewestFoldedOutputs = 12;

Tensor FoldedInput(const Tensor& x, const Window& parts, const Shape& order, Context& context) {
  return Dense(Windows(x, parts, ScalarOf(x.type(), 0), context).Permuted(order), context);
}

// The leading part of `y` that has this shape.
Tensor Cropped(const Tensor& y, const Shape& shape, Context& context) {
  return Dense(View(y, shape, RowMajorStrides(y.shape())), context);
}

// Outputs that are a whole number of dilations apart read inputs that are too. Each such phase
// becomes an image of its own, in which the taps are neighbours.
Plan PlanPhases(const ConvOperands& conv, DataType type, Context& context) {
  const auto axes = static_cast<int64_t>(conv.window.size());
  ConvOperands folded = conv;
  Window parts;
  Shape padded = {conv.x.shape()[0], conv.weights.shape()[0]};
  Shape unfolding = {0, axes + 1};
  for (int64_t a = 0; WindowAxis & axis : folded.window) {
    const int64_t phases = axis.taps > 1 ? axis.dilation : 1;
    if (axis.stride != 1 || (phases > 1 && axis.outputs / phases < kFewestFoldedOutputs)) return {};
    const int64_t outputs = CeilDiv(axis.outputs, phases);
    parts.push_back({outputs + axis.taps - 1, 1, phases, axis.pad_before, phases});
    axis = {axis.taps, 1, 1, 0, outputs};
    padded.push_back(outputs * phases);
    unfolding.insert(unfolding.end(), {axes + 2 + a, 1 + a});
    ++a;
  }
  const Shape images = Joined({padded[0]}, OutputsOf(parts));
  const Shape shape = Joined({ElementCount(images), conv.x.shape()[1]}, TapsOf(parts));
  folded.x = Tensor(conv.x.type(), shape);
  Plan plan = PlanFewerProducts(folded, type, context);
  if (!plan) return {};
  return [plan = std::move(plan), parts, shape, padded, unfolding,
          folding = Joined(Joined({0}, Iota(2 + axes, 2 + 2 * axes)), Iota(1, 2 + axes)),
          sums = Joined(Joined(images, {padded[1]}), OutputsOf(folded.window)),
          result = Joined(SubShape(padded, 0, 2), OutputsOf(conv.window))](const Tensor& x,
                                                                           Context& later) {
    const Tensor y = plan(FoldedInput(x, parts, folding, later).Reshaped(shape), later);
    if (!y) return y;
    return Cropped(Dense(View(y.Reshaped(sums)).Permuted(unfolding), later).Reshaped(padded),
                   result, later);
  };
}

// The one long axis is cut into segments, which lie side by side as a tile's columns.
Plan PlanSegments(const ConvOperands& conv, const WindowAxis& axis, DataType type,
                  Context& context) {
  const Shape line = {conv.x.shape()[0], conv.x.shape()[1],
                      ElementCount(conv.x.shape(), 2, conv.x.rank())};
  const int64_t filters = conv.weights.shape()[0];
  const int64_t outputs = CeilDiv(axis.outputs, kTileInputs);
  if (outputs < kFewestFoldedOutputs) return {};
  const Window parts = {{(outputs - 1) * axis.stride + axis.taps, outputs * axis.stride, 1,
                         axis.pad_before, kTileInputs}};
  ConvOperands folded = conv;
  folded.x = Tensor(conv.x.type(), {line[0], line[1], parts[0].taps, kTileInputs});
  folded.weights = conv.weights.Reshaped({filters, line[1], axis.taps, 1});
  folded.window = {{axis.taps, axis.stride, 1, 0, outputs}, {1, 1, 1, 0, kTileInputs}};
  Plan plan = PlanWinograd(folded, type, context);
  if (!plan) return {};
  return
      [plan = std::move(plan), line, parts, padded = Shape{line[0], filters, outputs * kTileInputs},
       cropped = Shape{line[0], filters, axis.outputs},
       result = Joined({line[0], filters}, OutputsOf(conv.window))](const Tensor& x,
                                                                    Context& later) {
        const Tensor y = plan(FoldedInput(x.Reshaped(line), parts, Iota(0, 4), later), later);
        if (!y) return y;
        const Tensor joined = Dense(View(y).Permuted({0, 1, 3, 2}), later).Reshaped(padded);
        return Cropped(joined, cropped, later).Reshaped(result);
      };
}

}  // namespace

Plan PlanFewerProducts(const ConvOperands& conv, DataType type, Context& context) {
  if (Plan plan = PlanWinograd(conv, type, context)) return plan;
  const Shape& weights = conv.weights.shape();
  if (conv.groups != 1 || conv.window.size() > 3 || conv.x.size() == 0 ||
      ElementCount(OutputsOf(conv.window)) == 0 ||
      ElementCount(weights, 1, conv.weights.rank()) < kFewestFoldedTerms)
    return {};
  const auto is_dilated = [](const WindowAxis& axis) { return axis.taps > 1 && axis.dilation > 1; };
  if (std::ranges::any_of(conv.window, is_dilated)) return PlanPhases(conv, type, context);
  Window long_axes;
  for (int a = 2; const WindowAxis& axis : conv.window) {
    if (conv.x.shape()[a++] > 1 || axis.taps > 1 || axis.outputs > 1 || axis.pad_before != 0)
      long_axes.push_back(axis);
  }
  return long_axes.size() == 1 ? PlanSegments(conv, long_axes[0], type, context) : Plan();
}

}  // namespace assay::kernels
