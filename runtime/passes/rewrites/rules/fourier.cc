// Rules for DFT and STFT. A Fourier transform of a fixed length is a product with a constant
// matrix.

#include <numbers>

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

struct Transform {
  int64_t period;
  int64_t terms;
  int64_t parts;  // 1 for real numbers, and 2 for complex ones.
  int64_t outputs;
  int64_t output_parts;
  bool is_inverse = false;
};

// The transform's matrix, of the shape [terms * parts, outputs * output_parts]. The rows of term n
// are multiplied by `weights[n]`, which holds a window or a normalization.
Term MatrixOf(Formula& f, const Transform& t, const std::vector<double>& weights) {
  const Shape shape = {t.terms, t.parts, t.outputs, t.output_parts};
  Need(ElementCount(shape) <= kMaxElements / 2, "its matrix would be too large");
  std::vector<double> matrix;
  for (int64_t n = 0; n < t.terms; ++n) {
    for (int64_t part = 0; part < t.parts; ++part) {
      for (int64_t k = 0; k < t.outputs; ++k) {
        const int64_t phase = n * k % t.period;
        const double angle = (t.is_inverse ? 2 : -2) * std::numbers::pi *
                             static_cast<double>(phase) / static_cast<double>(t.period);
        // At the quarter turns the rounded angle would leave 1e-16 in place of zero.
        const auto exact = [&](double value) {
          return 4 * phase % t.period == 0 ? std::round(value) : value;
        };
        const double cosine = exact(std::cos(angle)) * weights[n];
        const double sine = exact(std::sin(angle)) * weights[n];
        matrix.push_back(part == 0 ? cosine : -sine);
        if (t.output_parts == 2) matrix.push_back(part == 0 ? sine : cosine);
      }
    }
  }
  return f.Numbers(f[0].type(), {t.terms * t.parts, t.outputs * t.output_parts}, matrix);
}

Term DftAsMatMul(Formula& f) {
  const Call& call = f.call();
  const int64_t axis = f[2] ? call.Integer(2, "axis") : call.Int("axis");
  const bool is_inverse = call.Flag("inverse");
  const bool from_half = is_inverse && call.Flag("onesided");
  const int64_t given = f[0].length(axis);
  const int64_t usual_period = from_half ? 2 * (given - 1) : given;
  const int64_t period = f[1] ? call.Integer(1, "dft_length") : usual_period;
  const Transform t{period,
                    std::min(from_half ? period / 2 + 1 : period, given),
                    f[0].length(-1),
                    f.output().length(axis),
                    f.output().length(-1),
                    is_inverse};
  std::vector<double> weights(t.terms, is_inverse ? 1 / static_cast<double>(period) : 1);
  // Each bin of a half spectrum also stands for its mirror image, unless it is its own.
  for (int64_t k = 1; from_half && k < t.terms; ++k) weights[k] *= 2 * k == period ? 1 : 2;
  const Term x = Slice(Swapped(f[0], axis, -2), f[0].rank() - 2, 0, t.terms);
  const Shape lines = SubShape(x.shape(), 0, x.rank() - 2);
  const Term y = Apply("MatMul", Reshape(x, {ElementCount(lines), t.terms * t.parts}),
                       MatrixOf(f, t, weights));
  return Swapped(Reshape(y, Joined(lines, {t.outputs, t.output_parts})), axis, -2);
}

Transform TransformOfFrames(Formula& f) {
  int64_t length = 0;
  if (f[3]) {
    length = f.call().Integer(3, "frame_length");
  } else {
    length = f[2] ? f[2].size() : f[0].length(1);
  }
  return {length, length, f[0].rank() == 3 ? f[0].length(2) : 1, f.output().length(2), 2};
}

// The frames are the windows of a strided Conv, with one filter for each part of each frequency.
Term StftAsConv(Formula& f) {
  const Transform t = TransformOfFrames(f);
  const Term matrix = MatrixOf(
      f, t, f[2] ? kernels::ReadDoubles(f[2].constant()) : std::vector<double>(t.terms, 1));
  const Shape taps = {1, t.terms * t.parts};
  const int64_t batch = f[0].length(0);
  const Term y = f.Op("Conv",
                      {Reshape(f[0], {batch, 1, 1, f[0].size() / batch}),
                       Reshape(Swapped(matrix, 0, 1), Joined({2 * t.outputs, 1}, taps))},
                      {{"kernel_shape", taps},
                       {"strides", IntList{1, f.call().Integer(1, "frame_step") * t.parts}}});
  return Transpose(y, {0, 2, 3, 1});
}

// Gathers the frames, and multiplies them by the matrix. Here the window need not be a constant.
Term StftAsFrames(Formula& f) {
  const Transform t = TransformOfFrames(f);
  const Shape frames = {f.output().length(1), t.terms};
  IntList indices(ElementCount(frames));
  const int64_t step = f.call().Integer(1, "frame_step");
  for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = i / t.terms * step + i % t.terms;
  const int64_t batch = f[0].length(0);
  const Term x = Times(Reshape(Take(f[0], 1, indices), {batch, frames[0], t.terms, t.parts}),
                       f[2] ? Reshape(f[2], {t.terms, 1}) : Term());
  return Apply("MatMul", Reshape(x, {batch, frames[0], t.terms * t.parts}),
               MatrixOf(f, t, std::vector<double>(t.terms, 1)));
}

}  // namespace

Rules FourierRules() {
  return {
      {"dft_as_mat_mul", "DFT", DftAsMatMul, kEqualOverReals},
      {"stft_as_conv", "STFT", StftAsConv, kEqualOverReals},
      {"stft_as_frames", "STFT", StftAsFrames, kEqualOverReals, Preference::kLastResort},
  };
}

}  // namespace assay::runtime::rewrites
