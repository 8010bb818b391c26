#pragma once

namespace assay::kernels {

// A grid value g stands for the coordinate p = g * half + centre, where centre is (L - 1) / 2, and
// half is the same under align_corners and L / 2 otherwise. Each tap is padded, not the point.
struct SamplingRules {
  enum class Mode { kLinear, kNearest, kCubic };
  enum class Padding { kZeros, kBorder, kReflection };

  Mode mode = Mode::kLinear;
  Padding padding = Padding::kZeros;
  bool align_corners = false;
  // Other runtimes' readings. The first moves a point outside the image onto its edge element.
  bool clamps_point = false;
  bool reflects_before_rounding = false;
};

// The weights of the taps r, r + d, r - d and r + 2d, where r is the integer nearest to p, s is
// |p - r| and d its sign; cubic with a = -3/4. With s at most about 1/2 no factor cancels, so
// from an s within u each weight comes out within kWeightRoundings u.
constexpr int kWeightRoundings = 16;
template <class Number>
[[gnu::always_inline]] inline void TapWeights(bool cubic, const Number& s, Number* weights) {
  const Number one(1.0);
  const Number rest = one + -s;
  if (!cubic) {
    weights[0] = rest;
    weights[1] = s;
    return;
  }
  const Number outer = Number(-0.75) * s * rest;
  weights[0] = rest * (one + s * (one + Number(-1.25) * s));
  weights[1] = s * (one + rest * (one + Number(-1.25) * rest));
  weights[2] = outer * rest;
  weights[3] = outer * s;
}

// The multiples of d above.
constexpr int kTapSteps[] = {0, 1, -1, 2};

}  // namespace assay::kernels
