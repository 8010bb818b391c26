// Pooling over any number of spatial axes.

#include "kernels/pool/pool.h"
#include "kernels/formula/evaluate.h"
#include "kernels/memo.h"
#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"
#include "runtime/ops/sliding.h"

namespace assay::runtime {
namespace {

using kernels::Window;

Sliding ReadPooling(const Call& call, const Tensor& x) {
  call.OfRank(0, "X", 3, kMaxRank);
  return ReadSliding(call, SpatialShape(x), call.Ints("kernel_shape"));
}

Shape PooledShape(const Tensor& x, const Window& window) {
  return Joined(SubShape(x.shape(), 0, 2), OutputsOf(window));
}

// They are also where the taps lie in a view of the windows.
Shape SpatialAxes(const Tensor& x) { return Iota(2, x.rank()); }

Tensor PlacesOfMaxima(const Call& call, const Tensor& maxima, const Window& window,
                      Context& context) {
  const Tensor& x = call[0];
  Tensor first = kernels::PlacesOf(maxima, x, window, context);
  if (!call.Flag("storage_order")) return first;
  const Shape image = SpatialShape(x);
  Shape column_major = RowMajorStrides({image.rbegin(), image.rend()});
  std::ranges::reverse(column_major);
  for (int64_t& place : first.mutable_values<int64_t>()) {
    const int64_t inside = place < 0 ? 0 : place % ElementCount(image);
    if (place >= 0) place += Dot(Unravel(inside, image), column_major) - inside;
  }
  return first;
}

Tensors MaxPool(const Call& call) {
  const Window window = ReadPooling(call, call[0]).window;
  const Shape shape = PooledShape(call[0], window);
  const Tensor maxima = call.Produce({call[0].type(), shape}, [&](Context& context) {
    return RunAndOffer(&call.node(), PlanMaxima(TypeOf(call[0]), window), call[0], context);
  });
  if (!call.Wants(1)) return {maxima};
  return {maxima, call.Produce({kInt64, shape}, [&](Context& context) {
            return PlacesOfMaxima(call, maxima, window, context);
          })};
}

// The indices count in the result, as in ONNX Runtime and PyTorch.
Tensor MaxUnpool(const Call& call) {
  const Tensor& x = call.OfRank(0, "X", 3, kMaxRank);
  call.OfShape(1, "I", x.shape());
  const Shape implied =
      PooledShape(x, ReadTransposedSliding(call, SpatialShape(x), call.Ints("kernel_shape")));
  const Shape shape = call.OfShape(2, "output_shape", {x.rank()}) ? call.Integers(2) : implied;
  if (!call.environment().infers_shapes) {
    const double lowest =
        kernels::ReadDouble(call.Fold(Native::kMin, call[1], Iota(0, x.rank())), 0);
    ASSAY_REQUIRE(lowest >= 0, "expected no negative index, got {}", lowest);
  }
  return call
      .Run("ScatterElements", {call.Filled({ElementCount(shape)}, x.type(), 0),
                               call[1].Reshaped({x.size()}), x.Reshaped({x.size()})})
      .Reshaped(shape);
}

// How many elements each window counts, along each axis.
Tensors DivisorsOf(const Call& call, const Tensor& x, const Sliding& sliding) {
  const bool with_pads = call.Flag("count_include_pad");
  // ONNX Runtime defines the quantized form, and counts the overhang of ceil_mode with the pads.
  const bool counts_all = call.TakesOther("divisor") || (Is(call.node(), kQuantizes) && with_pads);
  Tensors divisors;
  for (size_t i = 0; const kernels::WindowAxis& axis : sliding.window) {
    const int64_t end = x.shape()[2 + i] + (with_pads ? sliding.pads_after[i] : 0);
    divisors.push_back(counts_all ? ListTensor(Shape(axis.outputs, axis.taps))
                                  : TapCounts(axis, with_pads ? -axis.pad_before : 0, end));
    ++i;
  }
  return divisors;
}

Tensor AveragePool(const Call& call) {
  const Tensor& x = call[0];
  const Sliding sliding = ReadPooling(call, x);
  return call.Produce({x.type(), PooledShape(x, sliding.window)}, [&](Context& context) {
    return RunAndOffer(&call.node(),
                       PlanAverages(TypeOf(x), sliding.window, DivisorsOf(call, x, sliding)), x,
                       context);
  });
}

Tensor LpPool(const Call& call) {
  const Tensor& x = call[0];
  const Window window = ReadPooling(call, x).window;
  return call.Produce({x.type(), PooledShape(x, window)}, [&](Context& context) {
    const View taps = Windows(x, window, ScalarOf(x.type(), 0), context);
    return Evaluate(Norm(taps, call.Int("p"), SpatialAxes(x)), {x.type()}, context);
  });
}

AttributeSpecs PoolingAttributes(int ceil_mode_since, int dilations_since) {
  return SlidingAttributes(true) +
         AttributeSpecs{Flag("ceil_mode").Since(ceil_mode_since).Guessed(),
                        Ints("dilations").Since(dilations_since), Ints("kernel_shape"),
                        Convention("valid_ceil_mode", "ignored obeyed", kByOnnxRuntime)};
}

Shape GlobalAxes(const Call& call) { return SpatialAxes(call.OfRank(0, "X", 2, kMaxRank)); }

Tensor GlobalAveragePool(const Call& call) {
  const Shape axes = GlobalAxes(call);
  return RoundSums(call, axes, /*averages=*/true,
                   Joined(SubShape(call[0].shape(), 0, 2), Shape(axes.size(), 1)));
}
Tensor GlobalMaxPool(const Call& call) {
  return call.Fold(Native::kMax, call[0], GlobalAxes(call));
}
Tensor GlobalLpPool(const Call& call) {
  return call.Round(Norm(call[0], call.Int("p"), GlobalAxes(call)));
}

}  // namespace

AttributeSpecs AveragingAttributes() {
  return AttributeSpecs{Flag("count_include_pad").Since(7).Guessed(),
                        Fault("divisor", "within_pads full_kernel")} +
         PoolingAttributes(10, 19);
}

Tensor RoundAverages(const Call& call, const Tensor& x, kernels::Target target,
                     const std::function<Expr(const Expr&)>& finish) {
  const Sliding sliding = ReadPooling(call, x);
  return call.Produce({target.type, PooledShape(x, sliding.window)}, [&](Context& context) {
    return Evaluate(finish(AveragesOf(x, sliding.window, DivisorsOf(call, x, sliding), context)),
                    target, context);
  });
}

Operators PoolOperators() {
  const AttributeSpecs power = {Int("p", 2)};
  return {
      {"AveragePool", 1, kOnce, "f", AveragePool, kLayoutSensitive | kKeepsAxes | kKeepsFinite,
       AveragingAttributes()},
      {"GlobalAveragePool", 1, kOnce, "f", GlobalAveragePool,
       kLayoutSensitive | kKeepsAxes | kWithinInput},
      {"GlobalLpPool", 2, kOnce, "f", GlobalLpPool, kLayoutSensitive | kKeepsAxes | kKeepsFinite,
       power},
      {"GlobalMaxPool", 1, kExact, "f", GlobalMaxPool,
       kLayoutSensitive | kKeepsAxes | kWithinInput},
      {"LpPool", 2, kOnce, "f", LpPool, kLayoutSensitive | kKeepsAxes | kKeepsFinite,
       PoolingAttributes(18, 18) + power},
      {"MaxPool", 1, kExact, "n", MaxPool,
       kLayoutSensitive | kKeepsAxes | kOptionalOutputs | kWithinInput | kAnyIntegerWidth,
       PoolingAttributes(10, 10) + AttributeSpecs{Flag("storage_order").Since(8)}},
      {"MaxUnpool", 9, kExact, "fii?", MaxUnpool, kLayoutSensitive | kCopies | kRankFromList,
       SlidingAttributes(false) + AttributeSpecs{Ints("kernel_shape")},
       "With output_shape, the indices count in that shape."},
  };
}

}  // namespace assay::runtime
