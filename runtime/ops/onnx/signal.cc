// Fourier transforms. The last axis holds a real part, or a real and an imaginary one.

#include "kernels/sequence/fourier.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

void CheckParts(const Tensor& x) {
  ASSAY_REQUIRE(x.shape().back() == 1 || x.shape().back() == 2,
                "expected a last axis of 1 or 2, got the shape {}", ShapeText(x.shape()));
}

Tensor Transformed(const Call& call, const kernels::Fourier& fourier) {
  ASSAY_REQUIRE(fourier.period > 0, "expected a positive transform length, got {}", fourier.period);
  const Shape lines = SubShape(fourier.x.shape, 0, fourier.x.rank() - 2);
  return call.Produce({fourier.x.type(), Joined(lines, {fourier.outputs, fourier.output_parts})},
                      [&](Context& context) { return Transform(fourier, context); });
}

Tensor Dft(const Call& call) {
  const Tensor& x = call.OfRank(0, "input", 2, kMaxRank);
  CheckParts(x);
  const int axis =
      NormalizedAxis(call.Has(2) ? call.Integer(2, "axis") : call.Int("axis"), x.rank());
  ASSAY_REQUIRE(axis < x.rank() - 1,
                "the last axis holds the parts of a number, and cannot be transformed");
  const bool inverse = call.Flag("inverse");
  const bool onesided = call.Flag("onesided");
  const bool from_half = inverse && onesided;
  const int64_t given = x.shape()[axis];
  const int64_t period = call.Has(1) ? call.Integer(1, "dft_length")
                         : from_half ? CheckedMul(2, given - 1)
                                     : given;
  const int64_t terms = std::clamp<int64_t>(from_half ? period / 2 + 1 : period, 0, given);
  Shape order = Iota(0, x.rank());
  std::swap(order[axis], order[x.rank() - 2]);
  kernels::Fourier fourier{.x = View(x).Sliced(axis, 0, terms).Permuted(order),
                           .period = period,
                           .outputs = onesided && !inverse ? period / 2 + 1 : period,
                           .output_parts = from_half ? 1 : 2,
                           .inverse = inverse};
  if (from_half) {
    // Each bin also stands for its mirror image, unless it is its own.
    fourier.weights = Tensor(kInt64, {terms});
    for (int64_t k = 0; k < terms; ++k)
      fourier.weights.mutable_values<int64_t>()[k] = k == 0 || 2 * k == period ? 1 : 2;
  }
  return call.Copy(View(Transformed(call, fourier)).Permuted(order));
}

Tensor Stft(const Call& call) {
  const Tensor& signal = call.OfRank(0, "signal", 2, 3);
  const Tensor x = signal.rank() == 2 ? signal.Reshaped(Joined(signal.shape(), {1})) : signal;
  CheckParts(x);
  const Shape& shape = x.shape();
  const int64_t step = call.Integer(1, "frame_step");
  const int64_t length = call.Has(3)   ? call.Integer(3, "frame_length")
                         : call.Has(2) ? call[2].size()
                                       : shape[1];
  call.OfShape(2, "window", {length});
  ASSAY_REQUIRE(step > 0 && length > 0 && length <= shape[1],
                "expected a positive frame_step and a frame_length in [1, {}], got {} and {}",
                shape[1], step, length);
  const View frames(x, {shape[0], (shape[1] - length) / step + 1, length, shape[2]},
                    {shape[1] * shape[2], std::min(step, shape[1]) * shape[2], shape[2], 1});
  return Transformed(call,
                     {frames, call[2], length, call.Flag("onesided") ? length / 2 + 1 : length});
}

constexpr std::string_view kTransformNote =
    "Takes time in the length times the sum of its prime factors.";

}  // namespace

Operators SignalOperators() {
  return {
      {"DFT",
       17,
       kOnce,
       Signature("fi?i?", "input dft_length axis"),
       Dft,
       kKeepsFinite,
       {Int("axis", -2).Before(20, 1).Until(20), Flag("inverse"), Flag("onesided")},
       kTransformNote},
      {"STFT",
       17,
       kOnce,
       Signature("FiF?i?", "signal frame_step window frame_length"),
       Stft,
       kKeepsFinite,
       {Flag("onesided", true)},
       kTransformNote},
  };
}

}  // namespace assay::runtime
