#include "kernels/resize/pixel_mix_routines.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// A term has the 10u of its weights, two products and an addition for each tap of either axis. The
// settle test needs 2u, and 1% covers second order and the magnitude's rounding. No term
// underflows, and sums start from +0.
template <class T>
Estimate EstimateOfMix(const PixelMix& mix, const T* pixels, int64_t row, int64_t column) {
  const RowMix down = mix.rows.MixOf(nullptr, 0, row);
  const RowMix across = mix.columns.MixOf(nullptr, 0, column);
  Vec sum(0.0);
  Vec magnitude(0.0);
  for (int64_t r = 0; r < down.taps; ++r) {
    const T* line = pixels + down.positions[r] * mix.row_stride;
    Vec line_sum(0.0);
    Vec line_magnitude(0.0);
    for (int64_t c = 0; c < across.taps; ++c) {
      const Vec value = LoadNarrow(line + across.positions[c] * mix.pixel_stride);
      line_sum = MulAdd(Vec(across.weights[c]), value, line_sum);
      line_magnitude = MulAdd(Vec(across.weights[c]), Abs(value), line_magnitude);
    }
    sum = MulAdd(Vec(down.weights[r]), line_sum, sum);
    magnitude = MulAdd(Vec(down.weights[r]), line_magnitude, magnitude);
  }
  const auto roundings = static_cast<double>(down.taps + across.taps + 14);
  return {sum, magnitude * Vec(1.01 * kRoundoff * roundings)};
}

// Lanes are channels. The last vector overlaps the one before.
template <class T>
[[gnu::flatten]] bool MixPixelsAs(const PixelMix mix) {
  const int64_t plane = mix.height * mix.width;
  QuickTest<T> test;
  for (int64_t next = 0; next < mix.channels; next += kLanes) {
    const int64_t channel = Least(next, mix.pixel_stride - kLanes);
    const int64_t lanes = Least(kLanes, mix.channels - channel);
    T* to = static_cast<T*>(mix.to) + channel * plane;
    for (int64_t row = 0; row < mix.height; ++row) {
      for (int64_t column = 0; column < mix.width; ++column, ++to) {
        const auto [value, radius] =
            EstimateOfMix(mix, static_cast<const T*>(mix.pixels) + channel, row, column);
        T results[kLanes];
        // A sum that is not finite is exact.
        test.Store(results, CanonicalNan(value), Select(IsFinite(value), radius, Vec(0.0)));
#pragma GCC unroll 8
        for (int64_t lane = 0; lane < lanes; ++lane) to[lane * plane] = results[lane];
      }
    }
  }
  return test.IsSettled();
}

bool MixPixels(DataType type, const PixelMix& mix) {
  return (type == DataType::kFloat32 ? MixPixelsAs<float> : MixPixelsAs<Float16>)(mix);
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const PixelMixRoutines& PixelMixRoutines::For() {
  static constexpr PixelMixRoutines kRoutines = {ASSAY_ISA::MixPixels};
  return kRoutines;
}
template const PixelMixRoutines& PixelMixRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
