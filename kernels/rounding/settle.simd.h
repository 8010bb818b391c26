#pragma once

// The settle test of RowRoutines::settle, for kernels that make their estimates in registers.

#include "kernels/rounding/convert.simd.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels::ASSAY_ISA {

// A store that misses the cache waits longer than a load, so results are fetched ahead of time.
constexpr int kWriteAhead = 512;

struct Estimate {
  Vec value;
  Vec radius;
};

// Zero where the sum is proved exact, since no positive radius settles an exact tie.
inline Vec RadiusUnlessExact(Vec magnitude, Vec relative_error, Vec exact_below) {
  return Select(magnitude < exact_below, Vec(0.0), magnitude * relative_error);
}

// Appends first + i to `list` for each lane i below `lanes` that is missing from `settled`.
inline int* ListUnsettled(unsigned settled, int lanes, int first, int* list) {
  for (unsigned open = ~settled & ((1U << lanes) - 1); open != 0; open &= open - 1) {
    *list++ = first + __builtin_ctz(open);
  }
  return list;
}

// The interval's ends. A non-finite estimate is exact, so it is both.
inline void Ends(Estimate estimate, Vec& low, Vec& high) {
  const Mask finite = IsFinite(estimate.value);
  const Vec radius = Select(IsNan(estimate.radius), Vec(kInfinity), estimate.radius);
  low = Select(finite, estimate.value - radius, estimate.value);
  high = Select(finite, estimate.value + radius, estimate.value);
}

// The careful form of the test, for vectors that failed the quick one or end a row.
inline int* SettleFloatLanes(Estimate estimate, int first, int lanes, float* to, int* list) {
  Vec low;
  Vec high;
  Ends(estimate, low, high);
  float rounded[kLanes];
  const unsigned settled = StoreAndCompareFloats(rounded, low, CanonicalNan(high));
  if (lanes == kLanes) {
    __builtin_memcpy(to + first, rounded, sizeof(rounded));
  } else {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < lanes) to[first + lane] = rounded[lane];
    }
  }
  return ListUnsettled(settled | LaneBits(IsNan(high)), lanes, first, list);
}

// To the nearest integer, which int32 must hold.
inline void StoreNarrow(int32_t* to, Vec v) {
  using Wide [[gnu::vector_size(sizeof(Vec))]] = uint64_t;
  using Narrow [[gnu::vector_size(sizeof(Vec) / 2)]] = uint32_t;
  const auto words =
      __builtin_convertvector(__builtin_bit_cast(Wide, ToBits(v + Vec(0x1.8p52))), Narrow);
  __builtin_memcpy(to, &words, sizeof(words));
}

// The test alone, of many vectors at once, whose ends must be finite. T is float, Float16 or int32.
template <class T>
class QuickTest {
 public:
  // If it rectifies, it stores a float's Relu. A negative float is a negative integer too.
  explicit QuickTest(bool rectifies = false) : floor_(rectifies ? Words{} : Words{} + kLowest) {}

  void Store(T* to, Vec value, Vec radius) { StoreEnds(to, value - radius, value + radius); }

  void StoreEnds(T* to, Vec one_end, Vec other_end) {
    const Words high = Rounded(other_end);
    const Words result = high > floor_ ? high : floor_;
    __builtin_memcpy(to, &result, sizeof(result));
    differences_ |= Rounded(one_end) ^ high;
#if defined(__AVX2__) && !defined(ASSAY_ISA_IS_PORTABLE)
    // Else GCC puts off every comparison to the end, and spills both ends of each vector.
    if constexpr (sizeof(Words) >= 16) asm volatile("" : "+v"(differences_));
#endif
  }

  bool IsSettled() const {
    // A copy, since an object whose address is taken stays in memory, and so does each update.
    const Words differences = differences_;
#if defined(__AVX2__) && !defined(ASSAY_ISA_IS_PORTABLE)
    if constexpr (sizeof(Words) == 32) {
      const auto bits = __builtin_bit_cast(__m256i, differences);
      return _mm256_testz_si256(bits, bits) != 0;
    }
#endif
    uint64_t longs[(sizeof(Words) + 7) / 8] = {};
    __builtin_memcpy(longs, &differences, sizeof(Words));
    uint64_t any = 0;
    for (const uint64_t bits : longs) any |= bits;
    return any == 0;
  }

  // The lanes that are settled in every vector.
  unsigned Lanes() const {
    const Words differences = differences_;
    unsigned settled = 0;
    for (int lane = 0; lane < kLanes; ++lane) settled |= (differences[lane] == 0 ? 1U : 0U) << lane;
    return settled;
  }

 private:
  using Word = std::conditional_t<sizeof(T) == 4, int32_t, int16_t>;
  using Words [[gnu::vector_size(kLanes * sizeof(T))]] = Word;
  static constexpr Word kLowest = sizeof(T) == 4 ? INT32_MIN : INT16_MIN;

  static Words Rounded(Vec value) {
    T lanes[kLanes];
    StoreNarrow(lanes, value);
    return __builtin_bit_cast(Words, lanes);
  }

  Words floor_;
  Words differences_ = {};
};

// Lists the open lanes of `count` vectors of sums, whose first lanes are `step` apart.
template <class T>
[[gnu::noinline]] int* ListOpen(const double* sums, int count, double radius, int64_t lanes,
                                int64_t first, int64_t step, int* list) {
  for (int i = 0; i < count; ++i, first += step) {
    T results[kLanes];
    QuickTest<T> test;
    test.Store(results, Load(sums + i * kLanes), Vec(radius));
    if (test.IsSettled()) continue;
    list = ListUnsettled(test.Lanes(), static_cast<int>(lanes), static_cast<int>(first), list);
  }
  return list;
}

// Calls `body` with a value of the type, for which HasQuickTest holds.
template <class Body>
inline auto WithQuickType(DataType type, const Body& body) {
  return type == DataType::kFloat32   ? body(float{})
         : type == DataType::kFloat16 ? body(Float16{})
                                      : body(int32_t{});
}

// The float64 number nearest to all within `radius` of high + low, or NaN if there is none. A
// radius that is not zero grows to cover the rounding of the two ends' low parts.
inline Vec NearestWide(Vec high, Vec low, Vec radius) {
  const Vec y = high + low;
  const Vec rest = SumError(high, low, y);
  const Vec reach = Select(radius == Vec(0.0), radius,
                           MulAdd(radius, Vec(1 + 0x1p-20), Abs(rest) * Vec(4 * kRoundoff)));
  return Select((y + (rest + reach) == y) & (y + (rest - reach) == y), y + Vec(0.0), Vec(kNan));
}

// `estimate_at(i)` gives the estimates of elements i to i + kLanes - 1.
template <class EstimateAt>
inline int SettleRow(const EstimateAt& estimate_at, int count, ToInteger /*to_integer*/, float* to,
                     int* unsettled) {
  int* list = unsettled;
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Estimate e = estimate_at(i);
    __builtin_prefetch(to + i + kWriteAhead, 1);
    if (StoreAndCompareFloats(to + i, e.value - e.radius, e.value + e.radius) != kAllLanes)
        [[unlikely]] {
      list = SettleFloatLanes(e, i, kLanes, to, list);
    }
  }
  if (i < count) list = SettleFloatLanes(estimate_at(i), i, count - i, to, list);
  return static_cast<int>(list - unsettled);
}

// The test for any type. Leaves the results in `snapped`, still as float64.
template <class T>
inline int* SnapLanes(Estimate estimate, ToInteger to_integer, int first, int lanes,
                      double* snapped, int* list) {
  Vec low;
  Vec high;
  Ends(estimate, low, high);
  low = Snap<T>(low, to_integer);
  high = Snap<T>(high, to_integer);
  Store(snapped, high);
  // Equal values have equal bits unless they are zeros, whose signs are compared apart.
  const Mask same = (low == high) & (CopySign(Vec(1.0), low) == CopySign(Vec(1.0), high));
  return ListUnsettled(LaneBits(same | IsNan(high)), lanes, first, list);
}

template <class EstimateAt>
inline int SettleRow(const EstimateAt& estimate_at, int count, ToInteger to_integer, Float16* to,
                     int* unsettled) {
  int* list = unsettled;
  for (int i = 0; i < count; i += kLanes) {
    const Estimate e = estimate_at(i);
    const Vec low = e.value - e.radius;
    const Vec high = e.value + e.radius;
    Float16 ends[2][kLanes];
    StoreHalves(ends[0], low);
    StoreHalves(ends[1], high);
    if (i + kLanes <= count && LaneBits(low <= high) == kAllLanes &&
        __builtin_memcmp(ends[0], ends[1], sizeof(ends[0])) == 0) [[likely]] {
      __builtin_memcpy(to + i, ends[1], sizeof(ends[1]));
      continue;
    }
    const auto lanes = static_cast<int>(Least(kLanes, count - i));
    double snapped[kLanes];
    list = SnapLanes<Float16>(e, to_integer, i, lanes, snapped, list);
    StoreHalves(ends[1], Load(snapped));
    __builtin_memcpy(to + i, ends[1], lanes * sizeof(Float16));
  }
  return static_cast<int>(list - unsettled);
}

template <class EstimateAt, class T>
inline int SettleRow(const EstimateAt& estimate_at, int count, ToInteger to_integer, T* to,
                     int* unsettled) {
  constexpr int kChunk = 128;
  int* list = unsettled;
  for (int first = 0; first < count; first += kChunk) {
    const int length = static_cast<int>(Least(kChunk, count - first));
    double snapped[kChunk];
    for (int i = 0; i < length; i += kLanes) {
      list = SnapLanes<T>(estimate_at(first + i), to_integer, first + i,
                          static_cast<int>(Least(kLanes, length - i)), snapped + i, list);
    }
    for (int i = 0; i < length; ++i) to[first + i] = FromSnapped<T>(snapped[i]);
  }
  return static_cast<int>(list - unsettled);
}

// Settles float32 in registers, and hands other types to the shared routine through `spill`, which
// has room for twice `count` rounded up to whole vectors.
template <class EstimateAt>
inline int Settle(const EstimateAt& estimate_at, int count, Target target, void* to, int* unsettled,
                  double* spill) {
  if (target.type == DataType::kFloat32) {
    return SettleRow(estimate_at, count, target.to_integer, static_cast<float*>(to), unsettled);
  }
  double* radii = spill + (count + kLanes - 1) / kLanes * kLanes;
  for (int i = 0; i < count; i += kLanes) {
    const Estimate estimate = estimate_at(i);
    Store(spill + i, estimate.value);
    Store(radii + i, estimate.radius);
  }
  return RowRoutines::For<kIsa>().settle(target, spill, radii, count, to, unsettled);
}

}  // namespace assay::kernels::ASSAY_ISA
