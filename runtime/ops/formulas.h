#pragma once

// Definitions that several families share.

#include "kernels/conv/conv.h"
#include "kernels/formula/evaluate.h"
#include "kernels/grid_sample/rules.h"
#include "runtime/ir/call.h"

namespace assay::runtime {

// Both may be multiplied by a value of up to 32 bits.
kernels::Expr GeluOf(const kernels::Expr& x, bool by_tanh, bool is_factor = false);
kernels::Expr SwishOf(const kernels::Expr& x, double alpha);
kernels::Function GeluFunction(bool by_tanh, bool is_factor = false);

// The sums or means of the first input over sorted `axes`, in this shape, as the node's result.
Tensor RoundSums(const Call& call, const Shape& axes, bool averages, const Shape& shape);

// The p-norm over `axes`, for p of 1 or more.
kernels::Expr Norm(const kernels::Expr& x, int64_t p, const Shape& axes);

inline AttributeSpec SoftmaxAxis() { return spec::Int("axis", -1).Before(13, 1); }
// The axes that Softmax and its kin work on: from `axis` on before opset 13, later `axis` alone.
Shape SoftmaxAxes(const Call& call, int64_t opset);
// The softmax of x * scale.
kernels::Expr SoftmaxOf(const Call& call, const Tensor& x, const Shape& axes,
                        const std::optional<kernels::Expr>& scale = std::nullopt);

// The logarithm of the softmax of `x`, for `picked`, which are elements of it.
kernels::Expr LogSoftmaxOf(const Call& call, const Tensor& x, const Shape& axes,
                           const kernels::Expr& picked);

AttributeSpecs GridSampleAttributes();
kernels::SamplingRules ReadSamplingRules(const Call& call);

// What ONNX's operator takes in place of the attributes of mmcv's plugin.
Attributes GridSampleAttributesOf(const Call& plugin);
Attributes DeformConvAttributesOf(const Call& plugin);
// That of a FusedConv or a FusedGemm, without connections.
std::optional<Node> ActivationOf(const Call& fused);

AttributeSpecs RecurrentAttributes();
// With inputs from 8 on, the weights are quantized as in DynamicQuantizeLSTM.
Tensors Lstm(const Call& call);

AttributeSpecs AveragingAttributes();
// Rounds `finish`(the window averages of `x`), by the node's attributes.
Tensor RoundAverages(const Call& call, const Tensor& x, kernels::Target target,
                     const std::function<kernels::Expr(const kernels::Expr&)>& finish);

// Checks the operands against the node's attributes.
kernels::ConvOperands ReadConv(const Call& call, const Tensor& x, const Tensor& weights,
                               const Tensor& bias);
Shape ResultShapeOf(const kernels::ConvOperands& conv);
Tensor Convolve(const Call& call, const kernels::ConvOperands& conv, DataType type);

// NumPy's matmul times `alpha`, a float32 value, rounded to `type`.
Tensor MatrixProduct(const Call& call, const Tensor& a, const Tensor& b, DataType type,
                     double alpha = 1);

}  // namespace assay::runtime
