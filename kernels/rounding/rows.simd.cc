#include "kernels/rounding/rows.h"

#include "base/types.h"
#include "kernels/rounding/extremes.simd.h"
#include "kernels/rounding/settle.simd.h"
#include "kernels/rounding/small_types.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

void Widen(DataType type, const void* from, int64_t stride, int64_t count, double* to) {
  if (IsSmall(type)) return WidenSmall(type, from, stride, count, to);
  WithElementType(type,
                  [&]<class T>(T) { WidenRow(static_cast<const T*>(from), stride, count, to); });
}

template <class T>
void NarrowRow(const double* values, int64_t count, ToInteger to_integer, T* to) {
  int64_t first = 0;
  if constexpr (kHasVectors<T>) {
    for (; first + kLanes <= count; first += kLanes) {
      StoreNarrow(to + first, CanonicalNan(Load(values + first)));
    }
  }
  constexpr int kChunk = 128;
  for (; first < count; first += kChunk) {
    const int64_t length = Least(kChunk, count - first);
    double snapped[kChunk];
    for (int i = 0; i < length; i += kLanes) {
      Store(snapped + i, Snap<T>(Load(values + first + i), to_integer));
    }
    for (int i = 0; i < length; ++i) to[first + i] = FromSnapped<T>(snapped[i]);
  }
}

void Narrow(Target target, const double* values, int64_t count, void* to) {
  if (IsSmall(target.type)) return NarrowSmall(target, values, count, to);
  WithElementType(target.type, [&]<class T>(T) {
    NarrowRow(values, count, target.to_integer, static_cast<T*>(to));
  });
}

int SettleArrays(Target target, const double* estimates, const double* radii, int count, void* to,
                 int* unsettled) {
  if (IsSmall(target.type)) return SettleSmall(target, estimates, radii, count, to, unsettled);
  const auto estimate_at = [=](int i) { return Estimate{Load(estimates + i), Load(radii + i)}; };
  return WithElementType(target.type, [&]<class T>(T) {
    return SettleRow(estimate_at, count, target.to_integer, static_cast<T*>(to), unsettled);
  });
}

Spread Measure(const double* values, int64_t count) {
  Vec largest(0.0);
  Vec quantum(kInfinity);
  const auto include = [&](Vec v) {
    v = Select(IsFinite(v), Abs(v), Vec(0.0));
    largest = Max(largest, v);
    quantum = Min(quantum, Quantum(v));
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) include(Load(values + i));
  if (i < count) include(FirstLanes(Load(values + i), count - i, 0.0));
  return {FoldLanes(largest, [](double a, double b) { return a > b ? a : b; }),
          FoldLanes(quantum, [](double a, double b) { return a < b ? a : b; })};
}

template <class T>
void ExtremesOf(const T* row, int64_t count, double& largest, double& smallest) {
  constexpr int kCount = (kLanes > 2 ? sizeof(Vec) : 16) / sizeof(T);
  Extremes<T, kCount> extremes;
  if (count < kCount) {
    T padded[kCount] = {};
    __builtin_memcpy(padded, row, count * sizeof(T));
    extremes.Include(padded);
  } else {
    for (int64_t i = 0; i < count - kCount; i += kCount) extremes.Include(row + i);
    extremes.Include(row + count - kCount);
  }
  extremes.AddTo(largest, smallest);
}

void FindExtremes(DataType type, const void* row, int64_t count, double& largest,
                  double& smallest) {
  if (type == DataType::kFloat32) {
    ExtremesOf(static_cast<const float*>(row), count, largest, smallest);
  } else {
    ExtremesOf(static_cast<const Float16*>(row), count, largest, smallest);
  }
}

void TransposeArray(const double* from, int64_t from_stride, int64_t rows, int64_t columns,
                    double* to, int64_t to_stride) {
  for (int64_t row = 0; row < rows; row += kLanes) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      Vec square[kLanes];
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) square[i] = Load(from + (row + i) * from_stride + column);
      Transpose(square);
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) Store(to + (column + i) * to_stride + row, square[i]);
    }
  }
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const RowRoutines& RowRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr RowRoutines kRoutines = {Widen,        Narrow,         SettleArrays, Measure,
                                            FindExtremes, TransposeArray, kLanes};
  return kRoutines;
}
template const RowRoutines& RowRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
