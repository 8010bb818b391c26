#include "kernels/gemm/gemm_routines.h"
#include "kernels/normalization/batch_norm_routines.h"
#include "kernels/rounding/midpoint.simd.h"
#include "kernels/rounding/settle.simd.h"
#include "kernels/simd/ordered.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// The table's entries for the vectors of one row.
template <bool kByElement>
class Map {
 public:
  Map(const double* column, int64_t pitch) : column_(column), pitch_(pitch) {
    for (int row = 0; row < kMapRows; ++row) own_[row] = column[row * pitch];
  }

  Vec At(MapRow row, int64_t i) const {
    return kByElement ? Load(column_ + row * pitch_ + i) : Vec(own_[row]);
  }

  // The slope is within 2.5u (a sum under a root, the root, a division) and d = x - mean within u.
  // The product adds u, the sum u |y| and the settle test 2u |y|. With |y| <= |d slope| + |bias|
  // that makes 7.5u |d slope| + 3u |bias|. A nonzero slope lies between 2^-214 and 2^203, so
  // nothing underflows or overflows. The bias is never -0, and so neither is y.
  Estimate EstimateOf(Vec x, int64_t i) const {
    const Vec d = x - At(kMeans, i);
    return {MulAdd(d, At(kSlopes, i), At(kBiases, i)),
            MulAdd(Abs(d), Abs(At(kSlopes, i)) * Vec(8 * kRoundoff),
                   Abs(At(kBiases, i)) * Vec(4 * kRoundoff))};
  }

 private:
  const double* column_;
  int64_t pitch_;
  double own_[kMapRows];  // Copies, which no store can change.
};

// The quick form is y = x * slope + offset. With b = |mean slope| + |bias|, the offset is within
// 4.5u b. The slope and the product add 3.5u |x slope| <= 3.5u (|y| + b), and the sum u |y|. Where
// |y| >= 2^-12 b, that 4.5u |y| + 8u b is less than 33000 u |y|.
constexpr uint64_t kMargin = 33000;

void Complete(DataType type, double* table, int64_t pitch) {
  const auto guard =
      type == DataType::kFloat16 ? MidpointTest<Float16>::Guard : MidpointTest<float>::Guard;
  for (int64_t i = 0; i < pitch; ++i) {
    const double shift = table[kMeans * pitch + i] * table[kSlopes * pitch + i];
    const double bias = table[kBiases * pitch + i];
    table[kOffsets * pitch + i] = bias - shift;
    table[kGuards * pitch + i] =
        guard(kMargin, (__builtin_fabs(shift) + __builtin_fabs(bias)) * 0x1p-12);
  }
}

// The last vector of a row overlaps the one before.
template <class T, bool kByElement>
[[gnu::noinline]] int* SettleCarefully(const NormalizedRows& rows, int row, int first, int last,
                                       int* list) {
  const Map<kByElement> map(rows.table + row, rows.pitch);
  const int start = row * rows.length;
  const T* x = static_cast<const T*>(rows.x) + start;
  T* to = static_cast<T*>(rows.to) + start;
  const auto settle = [&](int next, QuickTest<T>& test) {
    const auto i = static_cast<int>(Least(next, last - kLanes));
    const Estimate e = map.EstimateOf(LoadNarrow(x + i), i);
    test.Store(to + i, CanonicalNan(e.value), Select(IsFinite(e.value), e.radius, Vec(0.0)));
    return i;
  };
  QuickTest<T> all(rows.rectifies);
  for (int next = first; next < last; next += kLanes) settle(next, all);
  if (all.IsSettled()) return list;
  for (int next = first; next < last; next += kLanes) {
    QuickTest<T> one(rows.rectifies);
    const int i = settle(next, one);
    list = ListUnsettled(one.Lanes(), kLanes, start + i, list);
  }
  return list;
}

constexpr int kGroup = 64;  // Elements that are tested together.

// Returns where the first group from `first` on that fails the test starts, or else `length`.
template <class T, bool kByElement, bool kRectifies, bool kHasNan>
[[gnu::always_inline]] inline int64_t SettleQuickly(const T* x, const Map<kByElement>& map,
                                                    int64_t first, int64_t length, T* to) {
  const auto take = [&](int64_t i, MidpointTest<T>& test) {
    const Vec y = MulAdd(LoadNarrow(x + i), map.At(kSlopes, i), map.At(kOffsets, i));
    const Vec result = kRectifies ? Greater(Vec(0.0), y) : y;
    test.Include(kHasNan ? Select(IsNan(y), Vec(0x1p200), y) : y, map.At(kGuards, i));
    StoreNarrow(to + i, kHasNan ? Select(IsNan(y), Vec(kNan), result) : result);
  };
  const auto fetch = [&] {
#pragma GCC unroll 4
    for (int i = 0; i < kGroup; i += 64 / sizeof(T)) {
      __builtin_prefetch(x + first + i + kWriteAhead);
      __builtin_prefetch(to + first + i + kWriteAhead, 1);
    }
  };
  for (; first + kGroup <= length; first += kGroup) {
    fetch();
    MidpointTest<T> test;
#pragma GCC unroll 8
    for (int i = 0; i < kGroup; i += kLanes) take(first + i, test);
    if (!test.IsSettled(kMargin)) [[unlikely]]
      return first;
  }
  if (first == length) return length;
  fetch();
  MidpointTest<T> test;
  for (int64_t i = first; i < length - kLanes; i += kLanes) take(i, test);
  take(length - kLanes, test);
  return test.IsSettled(kMargin) ? length : first;
}

template <class T, bool kByElement, bool kRectifies>
int NormalizeVectors(const NormalizedRows& rows, int* unsettled) {
  const T* x = static_cast<const T*>(rows.x);
  T* to = static_cast<T*>(rows.to);
  const int64_t length = rows.length;
  int* list = unsettled;
  bool has_nan = false;
  for (int row = 0; row < rows.rows; ++row, x += length, to += length) {
    const Map<kByElement> map(rows.table + row, rows.pitch);
    // After a few failures in a row, the data is likely full of zeros.
    for (int64_t first = 0, failures = 0; first < length;) {
      const int64_t failed =
          has_nan ? SettleQuickly<T, kByElement, kRectifies, true>(x, map, first, length, to)
                  : SettleQuickly<T, kByElement, kRectifies, false>(x, map, first, length, to);
      if (failed == length) [[likely]]
        break;
      failures = failed == first ? failures + 1 : 1;
      first = failures > 2 ? length : Least(failed + kGroup, length);
      list = SettleCarefully<T, kByElement>(rows, row, static_cast<int>(failed),
                                            static_cast<int>(first), list);
      has_nan |= Any(IsNan(LoadNarrow(x + first - kLanes)));
    }
  }
  return static_cast<int>(list - unsettled);
}

template <bool kByElement>
int NormalizeAnyType(const NormalizedRows& rows, int* unsettled) {
  double widened[kWidenedBlock + kLanes];
  double spill[2 * kWidenedBlock];
  const int count = rows.rows * rows.length;
  Store(widened + count, Vec(0.0));
  RowRoutines::For<kIsa>().widen(rows.type, rows.x, 1, count, widened);
  int* list = unsettled;
  for (int row = 0, start = 0; row < rows.rows; ++row, start += rows.length) {
    const Map<kByElement> map(rows.table + row, rows.pitch);
    const auto estimate_at = [&](int i) { return map.EstimateOf(Load(widened + start + i), i); };
    void* to = static_cast<std::byte*>(rows.to) + start * SizeOf(rows.type);
    for (int open = Settle(estimate_at, rows.length, {rows.type}, to, list, spill); open > 0;
         --open)
      *list++ += start;
  }
  if (rows.rectifies) GemmRoutines::For<kIsa>().rectify(rows.type, rows.to, count);
  return static_cast<int>(list - unsettled);
}

template <bool kByElement>
int NormalizeAs(const NormalizedRows& rows, int* unsettled) {
  if (rows.length >= kLanes && rows.type == DataType::kFloat32)
    return (rows.rectifies ? NormalizeVectors<float, kByElement, true>
                           : NormalizeVectors<float, kByElement, false>)(rows, unsettled);
  if (rows.length >= kLanes && rows.type == DataType::kFloat16)
    return (rows.rectifies ? NormalizeVectors<Float16, kByElement, true>
                           : NormalizeVectors<Float16, kByElement, false>)(rows, unsettled);
  return NormalizeAnyType<kByElement>(rows, unsettled);
}

int Normalize(const NormalizedRows& rows, int* unsettled) {
  return (rows.by_element ? NormalizeAs<true> : NormalizeAs<false>)(rows, unsettled);
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const BatchNormRoutines& BatchNormRoutines::For() {
  static constexpr BatchNormRoutines kRoutines = {ASSAY_ISA::Complete, ASSAY_ISA::Normalize};
  return kRoutines;
}
template const BatchNormRoutines& BatchNormRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
