// Convolutions: y = round(bias + sum of x * w). Padding adds no term.

#include "kernels/conv/plans.h"
#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"
#include "runtime/ops/sliding.h"

namespace assay::runtime {
namespace {

// Checks what Conv and its transpose have in common.
kernels::ConvOperands ReadOperands(const Call& call, const Tensor& x, const Tensor& weights,
                                   const Tensor& bias) {
  ASSAY_REQUIRE(x.rank() >= 3 && weights.rank() == x.rank(),
                "expected an input and weights of one rank, 3 or more, got {} and {}",
                ShapeText(x.shape()), ShapeText(weights.shape()));
  const Shape taps = SpatialShape(weights);
  ASSAY_REQUIRE(call.Ints("kernel_shape", taps) == taps,
                "kernel_shape is {}, but the weights are {}", ListText(call.Ints("kernel_shape")),
                ShapeText(weights.shape()));
  const int64_t groups = call.Int("group");
  ASSAY_REQUIRE(groups > 0 && weights.shape()[0] % groups == 0,
                "expected group to divide the first axis of the weights {}, got {}",
                ShapeText(weights.shape()), groups);
  return {x, weights, bias, groups};
}

void CheckBias(const Tensor& bias, int64_t filters) {
  ASSAY_REQUIRE(!bias || bias.shape() == Shape{filters},
                "expected a bias of {} elements, got the shape {}", filters,
                ShapeText(bias.shape()));
}

Tensor Conv(const Call& call) {
  kernels::ConvOperands conv = ReadConv(call, call[0], call[1], call[2]);
  conv.rectifies = call.environment().rectifies;
  return call.Produce({conv.x.type(), ResultShapeOf(conv)}, [&](Context& context) {
    return RunAndOffer(&call.node(), PlanConv(conv, conv.x.type(), context), conv.x, context);
  });
}

Tensor ConvTranspose(const Call& call) {
  kernels::ConvOperands conv = ReadOperands(call, call[0], call[1], call[2]);
  const Shape& weights = conv.weights.shape();
  ASSAY_REQUIRE(conv.x.shape()[1] == weights[0], "expected {} input channels, got {}", weights[0],
                conv.x.shape()[1]);
  const int64_t filters = CheckedMul(weights[1], conv.groups);
  CheckBias(conv.bias, filters);
  conv.window = ReadTransposedSliding(call, SpatialShape(conv.x), SpatialShape(conv.weights));
  return call.Produce({conv.x.type(), Joined({conv.x.shape()[0], filters}, OutputsOf(conv.window))},
                      [&](Context& context) {
                        return RunAndOffer(&call.node(), PlanConvTranspose(conv, context), conv.x,
                                           context);
                      });
}

// Each tap's columns go to an image of their own, and the images are added.
Tensor Col2Im(const Call& call) {
  const Tensor& x = call.OfRank(0, "input", 3, 3);
  const Shape image = call.Integers(1);
  ElementCount(image);
  const Sliding sliding = ReadSliding(call, image, call.Integers(2));
  const Shape taps = TapsOf(sliding.window);
  const Shape blocks = OutputsOf(sliding.window);
  ASSAY_REQUIRE(x.shape()[1] % ElementCount(taps) == 0 && x.shape()[2] == ElementCount(blocks),
                "expected a multiple of {} rows and {} columns, got {}", ElementCount(taps),
                ElementCount(blocks), ShapeText(x.shape()));
  const Shape shape = Joined({x.shape()[0], x.shape()[1] / ElementCount(taps)}, image);
  if (call.environment().infers_shapes) return Placeholder({x.type(), shape});
  return call.Produce({x.type(), shape}, [&](Context& context) {
    const auto rank = static_cast<int>(image.size());
    const Shape leading = Joined({shape[0] * shape[1]}, taps);
    Shape padded = leading;
    for (int i = 0; i < rank; ++i)
      padded.push_back(image[i] + sliding.window[i].pad_before + sliding.pads_after[i]);
    View images = call.Filled(padded, x.type(), 0).Clone();
    View places(images.tensor, Joined(leading, blocks), images.strides);
    for (int i = 0; i < rank; ++i) {
      const int axis = 1 + rank + i;
      places.strides[1 + i] += sliding.window[i].dilation * images.strides[axis];
      places.strides[axis] *= sliding.window[i].stride;
      images = images.Sliced(axis, sliding.window[i].pad_before, image[i]);
    }
    Copy(x.Reshaped(places.shape), places, context);
    return call.Run("ReduceSum", {Dense(images, context), ListTensor(Iota(1, 1 + rank))});
  });
}

}  // namespace

kernels::ConvOperands ReadConv(const Call& call, const Tensor& x, const Tensor& weights,
                               const Tensor& bias) {
  kernels::ConvOperands conv = ReadOperands(call, x, weights, bias);
  const int64_t channels = CheckedMul(weights.shape()[1], conv.groups);
  ASSAY_REQUIRE(x.shape()[1] == channels,
                "expected {} input channels ({} per group x {} groups), got {}", channels,
                weights.shape()[1], conv.groups, x.shape()[1]);
  CheckBias(bias, weights.shape()[0]);
  conv.window = ReadSliding(call, SpatialShape(x), SpatialShape(weights)).window;
  return conv;
}

Shape ResultShapeOf(const kernels::ConvOperands& conv) {
  return Joined({conv.x.shape()[0], conv.weights.shape()[0]}, OutputsOf(conv.window));
}

Tensor Convolve(const Call& call, const kernels::ConvOperands& conv, DataType type) {
  return call.Produce({type, ResultShapeOf(conv)},
                      [&](Context& context) { return kernels::Conv(conv, type, context); });
}

Operators ConvOperators() {
  return {
      {"Col2Im", 18, kOnce, Signature("nii", "input image_shape block_shape"), Col2Im,
       kLayoutSensitive | kRankFromList | kKeepsFinite,
       SlidingAttributes(false) + AttributeSpecs{Ints("dilations")}},
      {"Conv", 1, kOnce, Signature("FFF?", "X W B"), Conv, kConvolves | kRectifiable,
       ConvAttributes()},
      {"ConvTranspose", 1, kOnce, Signature("FFF?", "X W B"), ConvTranspose, kConvolves,
       ConvAttributes() +
           AttributeSpecs{Ints("output_padding"), Ints("output_shape"),
                          Convention("surplus_outputs", "at_end both_ends", kByText | kByReference),
                          Fault("output_padding_side", "end start")}},
  };
}

}  // namespace assay::runtime
