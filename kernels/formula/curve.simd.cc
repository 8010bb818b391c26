#include "kernels/formula/ball_functions.simd.h"
#include "kernels/formula/curve_routines.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// Each of these functions gives a finite midpoint wherever it gives a finite radius.
template <BallVec (*kFunction)(BallVec)>
[[gnu::flatten]] bool RoundEach(const float* x, int count, float* to) {
  QuickTest<float> test;
  Mask is_known = Vec(0.0) == Vec(0.0);
  for (int next = 0; next < count; next += kLanes) {
    const int64_t i = Least(next, count - kLanes);
    const BallVec y = kFunction({LoadFloats(x + i), Vec(0.0)});
    is_known = is_known & (y.radius < Vec(kHuge));
    test.Store(to + i, y.mid + Vec(0.0), SettlingRadius(y));
  }
  return LaneBits(is_known) == kAllLanes && test.IsSettled();
}

bool Round(Operation operation, const float* x, int count, float* to) {
  using enum Operation;
  const auto round = operation == kSigmoid ? RoundEach<Sigmoid>
                     : operation == kTanh  ? RoundEach<Tanh>
                     : operation == kExp   ? RoundEach<Exp>
                     : operation == kLog   ? RoundEach<Log>
                                           : nullptr;
  return round != nullptr && count >= kLanes && round(x, count, to);
}

// A fused multiply-add rounds once, and rounding commutes with a clamp to 0 and 1.
void Ramp(const float* __restrict x, int64_t count, float slope, float offset,
          float* __restrict to) {
  for (int64_t i = 0; i < count; ++i) {
    const float y = __builtin_fmaf(x[i], slope, offset);
    const float positive = y > 0 ? y : 0.0F;
    const float clamped = positive < 1 ? positive : 1.0F;
    to[i] = __builtin_isnan(y) ? static_cast<float>(kNan) : clamped;
  }
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const CurveRoutines& CurveRoutines::For() {
  static constexpr CurveRoutines kRoutines = {ASSAY_ISA::Round, ASSAY_ISA::Ramp};
  return kRoutines;
}
template const CurveRoutines& CurveRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
