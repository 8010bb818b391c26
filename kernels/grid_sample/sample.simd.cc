#include "kernels/grid_sample/sample_routines.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

using Mode = SamplingRules::Mode;
using Padding = SamplingRules::Padding;

// The padded index, or infinity for a tap that adds no term.
Vec Padded(const SamplingRules& rules, Vec index, double length) {
  const Vec last(length - 1);
  if (rules.padding == Padding::kZeros)
    return Select((index >= Vec(0.0)) & (index <= last), index, Vec(kInfinity));
  if (rules.padding == Padding::kBorder || length == 1) return Min(Max(index, Vec(0.0)), last);
  const Vec period(rules.align_corners ? 2 * length - 2 : 2 * length);
  const Vec phase = index - period * Floor(index / period);
  return Min(phase, period - phase - Vec(rules.align_corners ? 0.0 : 1.0));
}

template <int kTaps>
void AddAxisOf(const SamplingRules rules, double length, double stride, const double* g, int points,
               PointTaps& taps) {
  const Vec centre((length - 1) / 2);
  const Vec half = rules.align_corners ? centre : Vec(length / 2);
  const int64_t before = taps.count;
  for (int p = 0; p < points; p += kLanes) {
    const Vec value = Load(g + p);
    Vec from_centre = value * half;
    if (rules.clamps_point)
      from_centre = Select(Abs(value) > Vec(1.0), CopySign(centre, value), from_centre);
    const Mask accepted = Abs(from_centre) < Vec(kFarthestCoordinate);
    from_centre = Select(accepted, from_centre, Vec(0.0));
    // Under zeros a point that far out adds nothing. NaN goes into the weights.
    const Mask far = (!accepted) & (Abs(value * half) > Vec(0.0));
    Mask declines = (!accepted) & (kTaps == 1 ? !accepted : !IsNan(value));
    if (rules.padding == Padding::kZeros) declines = declines & !far;

    // The offset from the nearest integer is rounded once, so its sign is right, and it is zero
    // only if the true one is.
    const Vec coordinate = from_centre + centre;
    const Vec nearest = Nearest(coordinate);
    const Vec offset = from_centre + (centre - nearest);
    Vec weights[4] = {Vec(1.0)};
    if constexpr (kTaps == 1) {
      // Only a true tie may be rounded to even.
      Mask doubtful = SumError(from_centre, centre, coordinate) != Vec(0.0);
      if (rules.reflects_before_rounding) doubtful = doubtful | (Abs(value) > Vec(1.0));
      declines = declines | (doubtful & (Abs(coordinate - nearest) == Vec(0.5)));
    } else {
      TapWeights(kTaps == 4, Select(IsNan(value), value, Abs(offset)), weights);
      // The offset is a multiple of q, and a cubic weight of q^3 / 4.
      const Vec q = Min(Quantum(from_centre), Vec(0.5));
      const Vec quantum = Load(taps.quantum + p) * (kTaps == 4 ? q * q * q * Vec(0.25) : q);
      Store(taps.quantum + p, Select(quantum > Vec(0x1p-50), quantum, Vec(0.0)));
    }
    Store(taps.declined + p, Select(declines, Vec(kInfinity), Load(taps.declined + p)));

#pragma GCC unroll 4
    for (int t = kTaps - 1; t >= 0; --t) {
      const Vec index =
          Padded(rules, MulAdd(CopySign(Vec(1.0), offset), Vec(kTapSteps[t]), nearest), length);
      const Mask adds_term = t == 0 ? accepted : offset != Vec(0.0);
      const Vec step = Select(adds_term & accepted, index * Vec(stride), Vec(kInfinity));
      for (int64_t earlier = 0; earlier < before; ++earlier) {
        const int64_t from = earlier * kPoints + p;
        const int64_t to = from + t * before * kPoints;
        Store(taps.weights + to, Load(taps.weights + from) * weights[t]);
        Store(taps.offsets + to, Load(taps.offsets + from) + step);
      }
    }
  }
  taps.count *= kTaps;
}

void AddAxis(const SamplingRules& rules, int64_t length, int64_t stride, const double* g,
             int points, PointTaps& taps) {
  const auto add = rules.mode == Mode::kNearest  ? AddAxisOf<1>
                   : rules.mode == Mode::kLinear ? AddAxisOf<2>
                                                 : AddAxisOf<4>;
  add(rules, static_cast<double>(length), static_cast<double>(stride), g, points, taps);
}

void IndexTaps(int64_t pixels, int64_t pixel_stride, int points, PointTaps& taps,
               int64_t* indices) {
  const Vec outside(static_cast<double>(pixels));
  const Vec stride(static_cast<double>(pixel_stride));
  const Vec shifter(0x1p52);  // Leaves a whole number in the low bits.
  for (int64_t row = 0; row < taps.count * kPoints; row += kPoints) {
    for (int64_t i = row; i < row + points; i += kLanes) {
      const Bits bits =
          ToBits(MulAdd(Min(Load(taps.offsets + i), outside), stride, shifter)) ^ ToBits(shifter);
      __builtin_memcpy(indices + i, &bits, sizeof(bits));
    }
  }
}

// Four channels at a time, as 4 x 4 squares. With fewer than four left, a store runs into the next
// pixel, which is written later.
void Interleave(const float* planes, int64_t channels, int64_t pixels, int64_t first, int64_t last,
                float* to) {
  using Quad = float __attribute__((vector_size(16)));
  constexpr int64_t kRun = 64;
  const int64_t squares_end = first + (last - first - 1) / 4 * 4;
  for (int64_t run = first; channels >= 2 && run < squares_end; run += kRun) {
    for (int64_t next = 0; next < channels; next += 4) {
      const int64_t c = channels < 4 ? 0 : Least(next, channels - 4);
      for (int64_t p = run; p < Least(run + kRun, squares_end); p += 4) {
        Quad rows[4];
        __builtin_prefetch(planes + Least(c + p / 4 % 4, channels - 1) * pixels + p + kRun, 0, 2);
        for (int i = 0; i < 4; ++i) {
          __builtin_memcpy(&rows[i], planes + Least(c + i, channels - 1) * pixels + p,
                           sizeof(Quad));
        }
        const Quad low[] = {__builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5),
                            __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5)};
        const Quad high[] = {__builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7),
                             __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7)};
        const auto store = [&](int i, Quad pixel) {
          __builtin_memcpy(to + (p + i) * channels + c, &pixel, sizeof(pixel));
        };
        store(0, __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5));
        store(1, __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7));
        store(2, __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5));
        store(3, __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7));
      }
    }
  }
  for (int64_t p = channels >= 2 ? squares_end : first; p < last; ++p) {
    for (int64_t c = 0; c < channels; ++c) to[p * channels + c] = planes[c * pixels + p];
  }
}

template <bool kSigned>
void SampleWith(const float* image, const PointTaps& taps, const int64_t* indices, int points,
                bool is_first, double* sums, double* magnitudes) {
  const double* weights = taps.weights;
  const int64_t end = taps.count * kPoints;
  // The first channels fetch those of later points, and the others the channels after them.
  const int points_ahead = is_first ? kPointsAhead : 0;
  const int channels_ahead = is_first ? 0 : 16;
  for (int p = 0; p < points; p += kLanes) {
    Vec sum[kLanes];
    Vec magnitude[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; ++i) sum[i] = magnitude[i] = Vec(0.0);
    for (int64_t tap = p; tap < end; tap += kPoints) {
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) {
        const Vec weight(weights[tap + i]);
        const Vec value = LoadFloats(image + indices[tap + i]);
        __builtin_prefetch(image + indices[tap + i + points_ahead] + channels_ahead);
        sum[i] = MulAdd(weight, value, sum[i]);
        magnitude[i] = MulAdd(kSigned ? Abs(weight) : weight, Abs(value), magnitude[i]);
      }
    }
    Transpose(sum);
    Transpose(magnitude);
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; ++i) {
      Store(sums + i * kPoints + p, sum[i]);
      Store(magnitudes + i * kPoints + p, magnitude[i]);
    }
  }
}

void Sample(const float* image, const PointTaps& taps, const int64_t* indices, int points,
            bool signed_weights, bool is_first, double* sums, double* magnitudes) {
  (signed_weights ? SampleWith<true> : SampleWith<false>)(image, taps, indices, points, is_first,
                                                          sums, magnitudes);
}

int SettleSamples(const double* sums, const double* magnitudes, const PointTaps& taps,
                  double relative_error, double exact_below, int points, Target target, void* to,
                  int* unsettled) {
  double spill[2 * kPoints];
  const double* quantum = taps.quantum;
  for (int i = 0; i < kPoints; i += 16)
    __builtin_prefetch(static_cast<float*>(to) + kPoints + i, 1, 2);
  const auto estimate_at = [=](int i) {
    return Estimate{Load(sums + i), RadiusUnlessExact(Load(magnitudes + i), Vec(relative_error),
                                                      Load(quantum + i) * Vec(exact_below))};
  };
  return Settle(estimate_at, points, target, to, unsettled, spill);
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const SampleRoutines& SampleRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr SampleRoutines kRoutines = {AddAxis, IndexTaps,     Interleave,
                                               Sample,  SettleSamples, kLanes};
  return kRoutines;
}
template const SampleRoutines& SampleRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
