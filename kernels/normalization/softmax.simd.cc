#include "kernels/formula/quick_functions.simd.h"
#include "kernels/normalization/softmax_routines.h"
#include "kernels/rounding/midpoint.simd.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// This many weights are added plainly, and those sums with compensation.
constexpr int kPlainTerms = 16;

// A weight's argument is exact, so it is within kExpError. The sum adds u for each plain term, 2u
// for the compensated part and 3u for the lanes. The reciprocal, the product and the settle test
// add 4u.
constexpr double kRadius = 2 * kExpError + (kPlainTerms + 9) * kRoundoff;

// The rest, the others' weights over the peak's, is as good as a softmax. Its log1p magnifies no
// error, and adds 3 kLogError. That and x - peak have one sign, and take 2u more.
constexpr double kLogRadius = kRadius + 3 * kLogError + 3 * kRoundoff;

// Lines in lanes, or one line in all of them.
template <bool kLog>
class Weights {
 public:
  // A peak that is not finite makes the sum NaN.
  explicit Weights(Vec peak)
      : peak_(peak),
        shift_(Select(Abs(peak) < Vec(kLargePeak), Vec(0.0), peak)),
        floor_(peak - shift_ + Vec(kLowestExponent)),
        low_(peak - peak) {}  // NOLINT(misc-redundant-expression)

  // Calls `keep(i, weight)` for the vectors `at(i)`. For a logarithm the peaks are counted apart,
  // so that a tiny rest keeps its digits, and -inf adds nothing, so that the rest may be zero.
  template <class At, class Keep>
  void Add(int64_t count, const At& at, const Keep& keep) {
    for (int64_t first = 0; first < count; first += kPlainTerms) {
      Vec part(0.0);
      const int64_t last = Least(first + kPlainTerms, count);
      int64_t i = first;
      for (; i + kAtOnce <= last; i += kAtOnce) part = part + Take<kAtOnce>(i, at, keep);
      for (; i < last; ++i) part = part + Take<1>(i, at, keep);
      const Vec sum = high_ + part;
      low_ = low_ + SumError(high_, part, sum);
      high_ = sum;
    }
  }

  // The reciprocal of the sum, or its logarithm. `total` adds up the lanes of one line.
  template <class Total>
  Vec Norm(const Total& total) const {
    const Vec sum = total(high_ + low_);
    if constexpr (!kLog) return Vec(1.0) / sum;
    return quick::Log1p(sum / ExpOf(peak_ - shift_) + (total(peaks_) - Vec(1.0)));
  }

 private:
  static constexpr int kAtOnce = 4;

  template <int kCount, class At, class Keep>
  Vec Take(int64_t first, const At& at, const Keep& keep) {
    Several<kCount> x;
    Unrolled<kCount>([&](int i) { x.of[i] = at(first + i); });
    const auto weights = ExpOf(Map([&](Vec one) { return Greater(floor_, one - shift_); }, x));
    Vec sum(0.0);
    Unrolled<kCount>([&](int i) {
      Vec weight = weights.of[i];
      if constexpr (kLog) {
        const Mask is_peak = x.of[i] == peak_;
        peaks_ = Select(is_peak, peaks_ + Vec(1.0), peaks_);
        weight = Select(is_peak | (x.of[i] == Vec(-kInfinity)), Vec(0.0), weight);
      } else {
        keep(first + i, weight);
      }
      sum = i == 0 ? weight : sum + weight;
    });
    return sum;
  }

  Vec peak_;
  Vec shift_;
  Vec floor_;
  Vec low_;
  Vec high_ = Vec(0.0);
  Vec peaks_ = Vec(0.0);
};

// One line in each lane. `at(i)` gives their elements, whose results go `stride` apart.
template <bool kLog, class At>
void InLanes(int64_t length, const At& at, double* to, int64_t stride) {
  Vec peak(-kInfinity);
  for (int64_t i = 0; i < length; ++i) {
    const Vec x = at(i);
    Store(to + i * stride, x);
    peak = Greater(x, peak);
  }
  Weights<kLog> weights(peak);
  weights.Add(
      length, [&](int64_t i) { return Load(to + i * stride); },
      [&](int64_t i, Vec weight) { Store(to + i * stride, weight); });
  const Vec norm = weights.Norm([](Vec own) { return own; });
  for (int64_t i = 0; i < length; ++i) {
    const Vec kept = Load(to + i * stride);
    Store(to + i * stride, kLog ? (kept - peak) - norm : kept * norm);
  }
}

// The squares at the end of the rows go first, since they overrun into the next row.
template <bool kLog>
void ShortRows(const float* x, int64_t length, int count, double* work, double* to) {
  for (int i = 0; i < kShortSoftmax * kLanes; i += kLanes) Store(work + i, Vec(0.0));
  for (int row = 0; row < count; row += kLanes) {
    int64_t starts[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) starts[lane] = Least(row + lane, count - 1) * length;
    InLanes<kLog>(
        length, [&](int64_t i) { return GatherFloats(x + i, starts); }, work, kLanes);
    for (int64_t first = (length - 1) / kLanes * kLanes; first >= 0; first -= kLanes) {
      Vec square[kLanes];
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) square[i] = Load(work + (first + i) * kLanes);
      Transpose(square);
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane) {
        if (row + lane < count) Store(to + starts[lane] + first, square[lane]);
      }
    }
  }
}

// Passes over NaN.
double PeakOf(const float* x, int64_t length) {
  constexpr int kCount = kLanes < 2 ? 4 : 2 * kLanes;
  using Floats [[gnu::vector_size(kCount * sizeof(float))]] = float;
  Floats peaks[2] = {Floats{} - __builtin_inff(), Floats{} - __builtin_inff()};
  for (int64_t first = 0; first < length; first += 2 * kCount) {
    for (int half = 0; half < 2; ++half) {
      Floats values;
      __builtin_memcpy(&values, x + Least(first + half * kCount, length - kCount), sizeof(values));
      peaks[half] = values > peaks[half] ? values : peaks[half];
    }
  }
  float lanes[kCount];
  peaks[0] = peaks[0] > peaks[1] ? peaks[0] : peaks[1];
  __builtin_memcpy(lanes, &peaks[0], sizeof(lanes));
#pragma GCC unroll 4
  for (int half = kCount / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < half; ++i)
      lanes[i] = lanes[i] > lanes[i + half] ? lanes[i] : lanes[i + half];
  }
  return lanes[0];
}

// Fetches the elements `ahead` further on meanwhile.
template <bool kLog>
double NormOf(const float* x, int64_t length, double peak, int64_t ahead, double* kept) {
  // The last vector overlaps the one before, and its old lanes count as -inf.
  const int64_t whole = (length - 1) / kLanes;
  const Mask is_old = FirstLanes(Vec(1.0), (whole + 1) * kLanes - length, 0) > Vec(0.0);
  Weights<kLog> weights{Vec(peak)};
  weights.Add(
      1, [&](int64_t) { return Select(is_old, Vec(-kInfinity), LoadFloats(x + length - kLanes)); },
      [&](int64_t, Vec weight) { Store(kept + length - kLanes, weight); });
  weights.Add(
      whole,
      [&](int64_t i) {
        __builtin_prefetch(x + ahead + i * kLanes, 0, 2);
        return LoadFloats(x + i * kLanes);
      },
      [&](int64_t i, Vec weight) { Store(kept + i * kLanes, weight); });
  return FirstLane(weights.Norm([](Vec lanes) { return Vec(SumOfLanes(lanes)); }));
}

// `to` may be `kept`.
template <bool kLog>
void Scale(const float* x, const double* kept, int64_t length, SoftmaxLine line, double* to) {
  const auto at = [=](int64_t i) {
    return kLog ? (LoadFloats(x + i) - Vec(line.peak)) - Vec(line.norm)
                : Load(kept + i) * Vec(line.norm);
  };
  const Vec last = at(length - kLanes);
  for (int64_t i = 0; i < length - kLanes; i += kLanes) Store(to + i, at(i));
  Store(to + length - kLanes, last);
}

// Each stage takes all rows, so that one row's work hides the latency of another's.
template <bool kLog>
void LongRows(const float* x, int64_t length, int count, double* work, double* to) {
  double* const peaks = work;
  double* const norms = work + count;
  for (int row = 0; row < count; ++row) peaks[row] = PeakOf(x + row * length, length);
  for (int row = 0; row < count; ++row)
    norms[row] =
        NormOf<kLog>(x + row * length, length, peaks[row], count * length, to + row * length);
  for (int row = 0; row < count; ++row, x += length, to += length)
    Scale<kLog>(x, to, length, {peaks[row], norms[row]}, to);
}

[[gnu::flatten]] SoftmaxLine MeasureLine(const float* x, int64_t length, bool is_log,
                                         double* weights) {
  const double peak = PeakOf(x, length);
  return {peak, is_log ? NormOf<true>(x, length, peak, kWriteAhead, weights)
                       : NormOf<false>(x, length, peak, kWriteAhead, weights)};
}

void OfPart(const float* x, const double* weights, int count, bool is_log, SoftmaxLine line,
            double* to) {
  (is_log ? Scale<true> : Scale<false>)(x, weights, count, line, to);
}

// e^x = T e^(r + s), where T is 2^(k / 16) rounded, r = x - k kLog2High / 16 is exact, and s is the
// little that those two leave out, within 2^-74. That is T (1 + r + q) with |q| < 2^-12. The series
// for q drops 2^-68. Its argument and its roundings make 7u of it, and its product with T one more.
// The rest is exact, so a weight is within 2^-61.9. The sum of the low parts adds less than 2^-78.
[[gnu::flatten]] void AddWide(const float* x, int count, WideWeights& weights) {
  static constexpr auto kSeries = Series<7>([](int n) { return 1 / Factorial(n + 2); });
  // log(2^(j / 16) / kSixteenths[j]).
  static constexpr Coefficients<16> kMissing = {0,
                                                0x1.79aa65d837b6cp-54,
                                                -0x1.01b15eaa59348p-55,
                                                0x1.68efde3a8a894p-54,
                                                0x1.34d754db0abb6p-55,
                                                0x1.59f48a72a4c6dp-55,
                                                0x1.690cebb7aafb0p-56,
                                                0x1.063e1e21c5409p-54,
                                                -0x1.3b3efbf5e2229p-54,
                                                -0x1.b32dcb94da51dp-56,
                                                0x1.db72fc1f0eab4p-55,
                                                0x1.1affc2b91ce27p-56,
                                                0x1.c1a7792cb3387p-55,
                                                0x1.36eae30af0cb3p-56,
                                                0x1.4a385a63d07a7p-56,
                                                -0x1.ff7128fd391f1p-55};
  using Some = Several<kRegisters / 8>;
  constexpr int kCount = sizeof(Some) / sizeof(double);
  const Vec shift(weights.shift);
  const Vec floor(weights.floor);
  const Vec peak(weights.peak);
  Vec high(0.0);
  Vec low(0.0);
  Vec peaks(0.0);
  for (int first = 0; first < count; first += kCount) {
    float padded[kCount];
    const float* from = x + first;
    for (int i = 0; i < kCount; i += 16) __builtin_prefetch(from + i + kWriteAhead);
    if (count - first < kCount) {
      for (int i = 0; i < kCount; ++i) padded[i] = first + i < count ? from[i] : -__builtin_inff();
      from = padded;
    }
    Some given;
    Unrolled<kCount / kLanes>([&](int v) { given.of[v] = LoadFloats(from + v * kLanes); });
    const Some exponent = Map([&](Vec one) { return Max(floor, one - shift); }, given);
    const Some shifted = MulAdd(exponent, Some(kLog2OfE), Some(kIntegerShifter / 16));
    const Some k = shifted - Some(kIntegerShifter / 16);
    const Some r = MulAdd(k, Some(-kLog2High), exponent);
    const Some s = MulAdd(k, Some(-kLog2Low),
                          Map([](Vec sum) { return LookUp(kMissing, ToBits(sum)); }, shifted));
    const Some q = MulAdd((r + s) * (r + s), Polynomial(kSeries, r + s), s);
    Unrolled<kCount / kLanes>([&](int v) {
      const Bits index = ToBits(shifted.of[v]);
      const Mask is_peak = given.of[v] == peak;
      peaks = Select(is_peak, peaks + Vec(1.0), peaks);
      const Vec t = Select(is_peak | (given.of[v] == Vec(-kInfinity)), Vec(0.0),
                           FromBits(ToBits(LookUp(kSixteenths, index)) + (index >> 4 << 52)));
      const Vec linear = Fma(t, r.of[v], t);
      const Vec rest = Fma(t, q.of[v], Fma(t, r.of[v], t - linear));
      const Vec weight = linear + rest;
      const Vec sum = high + weight;
      low = low + (SumError(high, weight, sum) + (rest - (weight - linear)));
      high = sum;
    });
  }
  Store(weights.highs, high);
  Store(weights.lows, low);
  Store(weights.peaks, peaks);
}

[[gnu::flatten]] void OfRows(const float* x, int64_t length, int count, bool is_log, double* work,
                             double* to) {
  if (length < kShortSoftmax) {
    (is_log ? ShortRows<true> : ShortRows<false>)(x, length, count, work, to);
  } else {
    (is_log ? LongRows<true> : LongRows<false>)(x, length, count, work, to);
  }
}

[[gnu::flatten]] void OfColumns(const float* x, int64_t length, int64_t stride, int count,
                                bool is_log, double* to) {
  for (int next = 0; next < count; next += kLanes) {
    const int64_t column = Least(next, count - kLanes);
    const auto at = [&](int64_t i) {
      __builtin_prefetch(x + i * stride + column + 32, 0, 2);
      return LoadFloats(x + i * stride + column);
    };
    if (is_log) {
      InLanes<true>(length, at, to + column, count);
    } else {
      InLanes<false>(length, at, to + column, count);
    }
  }
}

int SettleRelative(const double* estimates, double radius, int count, Target target, void* to,
                   int* unsettled, double* spill) {
  constexpr int kGroup = 4 * kLanes;
  const uint64_t margin = MarginOf(radius);
  const Vec guard(MidpointTest<float>::Guard(margin));
  auto* floats = static_cast<float*>(to);
  int done = 0;
  for (; target.type == DataType::kFloat32 && done + kGroup <= count; done += kGroup) {
    MidpointTest<float> test;
    Unrolled<4>([&](int v) {
      const Vec value = Load(estimates + done + v * kLanes);
      __builtin_prefetch(floats + done + v * kLanes + 2 * kWriteAhead, 1);
      test.Include(value, guard);
      StoreFloats(floats + done + v * kLanes, value);
    });
    if (!test.IsSettled(margin)) break;
  }
  const auto estimate_at = [=](int i) {
    const Vec value = Load(estimates + done + i);
    return Estimate{value, Abs(value) * Vec(radius)};
  };
  const int open = Settle(estimate_at, count - done, target, floats + done, unsettled, spill);
  for (int i = 0; i < open; ++i) unsettled[i] += done;
  return open;
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const SoftmaxRoutines& SoftmaxRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr SoftmaxRoutines kRoutines = {OfRows,    MeasureLine,    OfPart,  AddWide,
                                                OfColumns, SettleRelative, kRadius, kLogRadius};
  return kRoutines;
}
template const SoftmaxRoutines& SoftmaxRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
