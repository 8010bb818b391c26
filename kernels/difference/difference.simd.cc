#include "kernels/difference/difference.h"
#include "kernels/simd/vec.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

constexpr uint64_t kExponentBits = uint64_t{0x7FF} << 52;
constexpr uint64_t kTwoTo52 = uint64_t{0x433} << 52;

// A number's place among those of the format, in binades: whole ones, and its significand.
struct Place {
  Place(Vec x, Vec smallest_normal) {
    const Bits power = ToBits(Max(Abs(x), smallest_normal)) & kExponentBits;
    binades =
        CopySign(FromBits((power - ToBits(smallest_normal)) >> 52 | kTwoTo52) - Vec(0x1p52), x);
    significand = x * FromBits(kExponentBits - power) * Vec(0.5);
  }
  Vec binades;
  Vec significand;
};

double Largest(Vec v) {
  return FoldLanes(v, [](double a, double b) { return a < b ? b : a; });
}

DifferenceSums Measure(const DifferenceRule& rule, const double* expected, const double* actual,
                       int count, double* scores) {
  const Vec zero(0.0);
  Vec sums[7] = {zero, zero, zero, zero, zero, zero, zero};
  Vec peaks[5] = {zero, zero, zero, zero, zero};
  for (int i = 0; i < count; i += kLanes) {
    const Vec want = Load(expected + i);
    const Vec size = Abs(want);
    const Vec printed = Load(actual + i);
    const Vec slack = MulAdd(size, Vec(rule.print_rtol), Vec(rule.print_atol));
    const Vec got = Select(Abs(printed - want) <= slack, want, printed);
    const Vec error = Abs(got - want);
    const Vec relative = Select(size > zero, error / size, zero);
    Vec ulps = error;
    if (rule.smallest_normal > 0) {
      const Place a(want, Vec(rule.smallest_normal));
      const Place b(got, Vec(rule.smallest_normal));
      ulps = Abs((a.binades - b.binades) + (a.significand - b.significand)) *
             Vec(rule.ulps_per_binade);
    }
    const Vec excess = error - slack - size * Vec(rule.rtol);
    const Mask fails = (excess > Vec(rule.atol)) & (ulps > Vec(rule.ulps));
    const Vec score = Select(fails, error, Negate(error));
    Store(scores + i, score);
    sums[0] = sums[0] + error;
    sums[1] = sums[1] + relative;
    sums[2] = sums[2] + Select(size > zero, Vec(1.0), zero);
    sums[3] = MulAdd(error, error, sums[3]);
    sums[4] = MulAdd(want, want, sums[4]);
    sums[5] = MulAdd(got, got, sums[5]);
    sums[6] = sums[6] + Select(fails, Vec(1.0), zero);
    peaks[0] = Max(peaks[0], error);
    peaks[1] = Max(peaks[1], score);
    peaks[2] = Max(peaks[2], relative);
    peaks[3] = Max(peaks[3], ulps);
    peaks[4] = Max(peaks[4], excess);
  }
  return {SumOfLanes(sums[0]), SumOfLanes(sums[1]), SumOfLanes(sums[2]), SumOfLanes(sums[3]),
          SumOfLanes(sums[4]), SumOfLanes(sums[5]), SumOfLanes(sums[6]), Largest(peaks[0]),
          Largest(peaks[1]),   Largest(peaks[2]),   Largest(peaks[3]),   Largest(peaks[4])};
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const DifferenceRoutines& DifferenceRoutines::For() {
  static constexpr DifferenceRoutines kRoutines{ASSAY_ISA::Measure};
  return kRoutines;
}
template const DifferenceRoutines& DifferenceRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
