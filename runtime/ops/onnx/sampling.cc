// Operators that sample an image at computed points.

#include "kernels/formula/evaluate.h"
#include "kernels/grid_sample/grid_sample.h"
#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"
#include "runtime/ops/sliding.h"

namespace assay::runtime {
namespace {

using Rules = kernels::SamplingRules;

Tensor GridSample(const Call& call) {
  const Tensor& x = call.OfRank(0, "X", 3, kMaxRank);
  const Tensor& grid = call.OfRank(1, "grid", x.rank(), x.rank());
  ASSAY_REQUIRE(grid.shape()[0] == x.shape()[0] && grid.shape().back() == x.rank() - 2,
                "expected a grid of batch {} with a last axis of {} for the input {}, got {}",
                x.shape()[0], x.rank() - 2, ShapeText(x.shape()), ShapeText(grid.shape()));
  if (call.opset() < 20 && x.rank() != 4) {
    call.Warn(Warning::Kind::kOutsideOpset,
              fmt::format("opset {} defines it for rank 4 only, not {}; it runs as in opset 20",
                          call.opset(), x.rank()));
  }
  const Rules rules = ReadSamplingRules(call);
  ASSAY_REQUIRE(x.type() != kBool || rules.mode == Rules::Mode::kNearest,
                "expected the mode nearest for bool");
  const Shape shape = Joined(SubShape(x.shape(), 0, 2), SubShape(grid.shape(), 1, grid.rank() - 1));
  return call.Produce({x.type(), shape}, [&](Context& context) {
    ASSAY_REQUIRE(x.size() > 0, "cannot sample the empty input {}", ShapeText(x.shape()));
    const int64_t axes = grid.shape().back();
    const View reversed = View(grid).Sliced(grid.rank() - 1, axes - 1, axes, -1);
    return kernels::GridSample(x, call.TakesOther("grid_order") ? Dense(reversed, context) : grid,
                               rules, context);
  });
}

Tensor AffineGrid(const Call& call) {
  const Shape size = call.Integers(1);
  ASSAY_REQUIRE(size.size() == 4 || size.size() == 5, "expected a size of 4 or 5 axes, got {}",
                ListText(size));
  ElementCount(size);
  const auto rank = static_cast<int>(size.size()) - 2;
  // The coordinates are worked out plane by plane, which makes long runs.
  const View theta = call.OfShape(0, "theta", {size[0], rank, rank + 1})
                         .Reshaped(Joined(Joined({size[0], rank}, Shape(rank, 1)), {rank + 1}));
  const bool aligns = call.Flag("align_corners");
  call.WarnOfReadings(
      [&](std::string_view) { return aligns && std::count(size.begin() + 2, size.end(), 1) > 0; });
  Expr point = theta.At(rank + 2, rank);
  for (int i = 0; i < rank; ++i) {
    const int axis = rank - i;  // x comes first.
    const int64_t length = size[axis + 1];
    const int64_t centre = aligns && length == 1 && call.TakesOther("lone_point") ? -1 : length - 1;
    const Tensor numerators = call.Produce({kInt64, {length}}, [&](Context&) {
      Tensor values(kInt64, {length});
      for (int64_t index = 0; int64_t & value : values.mutable_values<int64_t>())
        value = 2 * index++ - centre;
      return values;
    });
    const auto divisor = static_cast<double>(aligns && length > 1 ? length - 1 : length);
    point = point + theta.At(rank + 2, i) * AlongAxis(numerators, axis + 1, rank + 2) / divisor;
  }
  return call.Copy(View(call.Round(point)).Permuted(Joined(Joined({0}, Iota(2, rank + 2)), {1})));
}

// The elements around each displaced tap: [batch, channels, taps, corners, outputs]. Corners that
// lie outside or have no weight hold zero. `offsets` is [batch, blocks, taps, axes, outputs].
Tensor CornerValues(const kernels::ConvOperands& conv, const Tensor& offsets, Context& context) {
  const Shape& shape = offsets.shape();
  const Shape image = SpatialShape(conv.x);
  const int64_t corners = int64_t{1} << shape[3];
  const int64_t per_block = conv.x.shape()[1] / shape[1];
  const size_t size = SizeOf(conv.x.type());
  const Tensor zero = ScalarOf(conv.x.type(), 0);
  Tensor values(conv.x.type(), {shape[0], conv.x.shape()[1], shape[2], corners, shape[4]});
  ParallelFor(context, shape[0] * shape[1] * shape[2], 1, [&](int64_t first, int64_t last) {
    Shape places(corners * shape[4]);
    for (int64_t item = first; item < last; ++item) {
      const Shape tap = Unravel(item % shape[2], TapsOf(conv.window));
      for (int64_t i = 0; i < std::ssize(places); ++i) {
        const Shape output = Unravel(i % shape[4], OutputsOf(conv.window));
        places[i] = 0;
        for (int axis = 0; axis < shape[3] && places[i] >= 0; ++axis) {
          const double offset =
              kernels::ReadDouble(offsets, (item * shape[3] + axis) * shape[4] + i % shape[4]);
          const bool upper = (i / shape[4] >> axis) % 2 == 1;
          const double at = static_cast<double>(conv.window[axis].Source(output[axis], tap[axis]) +
                                                (upper ? 1 : 0)) +
                            std::floor(offset);
          const bool counts = at >= 0 && at < static_cast<double>(image[axis]) &&
                              !(upper && offset == std::floor(offset));
          places[i] = counts ? places[i] * image[axis] + static_cast<int64_t>(at) : -1;
        }
      }
      for (int64_t plane = item / shape[2] * per_block; plane < (item / shape[2] + 1) * per_block;
           ++plane) {
        kernels::GatherRun(size, kernels::ElementAt(conv.x, plane * ElementCount(image)),
                           places.data(), std::ssize(places), zero.bytes(),
                           kernels::MutableElementAt(
                               values, (plane * shape[2] + item % shape[2]) * std::ssize(places)));
      }
    }
  });
  return values;
}

Tensor DeformConv(const Call& call) {
  const kernels::ConvOperands conv = ReadConv(call, call[0], call[1], call[3]);
  const Shape outputs = OutputsOf(conv.window);
  const int64_t batch = conv.x.shape()[0];
  const int64_t channels = conv.x.shape()[1];
  const int64_t rank = std::ssize(outputs);
  const int64_t taps = ElementCount(TapsOf(conv.window));
  const int64_t points = ElementCount(outputs);
  const int64_t offset_groups = call.Int("offset_group");
  ASSAY_REQUIRE(offset_groups > 0 && channels % offset_groups == 0,
                "expected offset_group to divide the {} channels, got {}", channels, offset_groups);
  call.OfShape(2, "offset", Joined({batch, CheckedMul(offset_groups * rank, taps)}, outputs));
  call.OfShape(4, "mask", Joined({batch, offset_groups * taps}, outputs));
  if (channels == 0) return Convolve(call, conv, conv.x.type());
  if (call.environment().infers_shapes) return Placeholder({conv.x.type(), ResultShapeOf(conv)});

  return call.Produce({conv.x.type(), ResultShapeOf(conv)}, [&](Context& context) {
    // A block of channels lies in one group of each kind. The formula's axes are
    // [batch, group, filter, block, channel, tap, corner, point].
    const int64_t blocks = std::lcm(conv.groups, offset_groups);
    const int64_t in_group = blocks / conv.groups;
    const int64_t filters = conv.weights.shape()[0] / conv.groups;
    Shape owners = Iota(0, blocks);
    for (int64_t& owner : owners) owner /= blocks / offset_groups;
    const auto per_block = [&](const Tensor& tensor, int64_t parts) {
      return call.Run(
          "Gather",
          {tensor.Reshaped({batch, offset_groups, taps, parts, points}), ListTensor(owners)},
          {{"axis", int64_t{1}}});
    };
    const auto spread = [&](const Tensor& tensor, int64_t channel_count, int64_t parts) {
      return View(
          tensor.Reshaped({batch, conv.groups, 1, in_group, channel_count, taps, parts, points}));
    };
    const Tensor offsets = per_block(call[2], rank);
    const Tensor floors = call.Apply(Native::kFloor, offsets, offsets);
    Expr weight = 1.0;
    for (int axis = 0; axis < rank; ++axis) {
      Shape upper = Iota(0, 1 << rank);
      for (int64_t& corner : upper) corner = (corner >> axis) % 2;
      const Expr fraction = Expr(spread(offsets, 1, rank).Sliced(6, axis, 1)) -
                            spread(floors, 1, rank).Sliced(6, axis, 1);
      weight = weight * IfLess(0.0, AlongAxis(ListTensor(upper), 0, 2), fraction, 1.0 - fraction);
    }
    Expr samples = Sum(
        weight * spread(CornerValues(conv, offsets, context), channels / blocks, 1 << rank), {6});
    if (call.Has(4)) samples = samples * spread(per_block(call[4], 1), 1, 1);
    Expr y = Sum(samples * conv.weights.Reshaped(
                               {conv.groups, filters, in_group, channels / blocks, taps, 1, 1}),
                 {3, 4, 5});
    if (conv.bias) y = y + conv.bias.Reshaped({conv.groups, filters, 1, 1, 1, 1, 1});
    return Evaluate(y, {conv.x.type()}, context);
  });
}

}  // namespace

Rules ReadSamplingRules(const Call& call) {
  const std::string mode = call.Choice("mode");
  const std::string padding = call.Choice("padding_mode");
  const auto matters = [&](std::string_view convention) {
    return convention == "cubic_border" ? mode.ends_with("cubic") && padding == "border"
                                        : mode == "nearest" && padding == "reflection";
  };
  call.WarnOfReadings(matters);
  const auto other = [&](std::string_view name) { return call.TakesOther(name) && matters(name); };
  return {mode == "nearest"         ? Rules::Mode::kNearest
          : mode.ends_with("cubic") ? Rules::Mode::kCubic
                                    : Rules::Mode::kLinear,
          padding == "zeros"    ? Rules::Padding::kZeros
          : padding == "border" ? Rules::Padding::kBorder
                                : Rules::Padding::kReflection,
          call.Flag("align_corners"), other("cubic_border"), other("nearest_reflection")};
}

AttributeSpecs GridSampleAttributes() {
  return {Choice("mode", "linear nearest cubic")
              .SpelledBefore(20, "bilinear nearest bicubic")
              .Guessed(),
          Flag("align_corners").Guessed(),
          Choice("padding_mode", "zeros border reflection").Guessed(),
          Convention("cubic_border", "pad_taps clamp_point", kByReference),
          Convention("nearest_reflection", "round_first reflect_first", kByPyTorch),
          Fault("grid_order", "innermost_first outermost_first")};
}

Operators SamplingOperators() {
  return {
      {"AffineGrid",
       20,
       kOnce,
       Signature("fi", "theta size"),
       AffineGrid,
       kRankFromList | kKeepsFinite,
       {Flag("align_corners").Guessed(), Convention("lone_point", "centre end", kByOnnxRuntime)}},
      {"DeformConv", 19, kOnce, Signature("FFFF?F?", "X W offset B mask"), DeformConv,
       kLayoutSensitive | kKeepsFinite,
       ConvAttributes(false) + AttributeSpecs{Int("offset_group", 1)}},
      {"GridSample", 16, kOnce, Signature("of", "X grid"), GridSample,
       kSamples | kLayoutSensitive | kKeepsFinite, GridSampleAttributes()},
  };
}

}  // namespace assay::runtime
