#pragma once

// The register tile of every matrix product.

#include "kernels/gemm/gemm_routines.h"
#include "kernels/simd/vec.h"

namespace assay::kernels::ASSAY_ISA {

// kStripRows * kPanelVectors sums, a row of the panel and one broadcast fill the registers.
constexpr int kPanelVectors = kRegisters == 32 ? 4 : 2;
constexpr int kPanelColumns = kPanelVectors * kLanes;

// At least the square root, and at most 7% more, for a fraction of its time. Halving the bits of
// 4^k (1 + f) gives 2^k (1 + f / 2), and of 4^k (2 + 2f) gives 2^k (3 + f) / 2. Both lie on
// tangents to the root, which is concave. The last 1 makes up for the bit that drops out. A sum of
// squares of float32 values is not subnormal, and zero, infinity and NaN are their own roots.
inline Vec RootOrMore(Vec squares) {
  const Vec root = FromBits((ToBits(squares) >> 1) + ((uint64_t{1023} << 51) + 1));
  return Select((squares > Vec(0.0)) & (squares < Vec(kInfinity)), root, squares);
}

template <int kRows, int kRowStride, int kVectors, class... Next>
void MultiplyStrip(const double* strip, const double* panels, int depth, int columns, bool adds,
                   double* sums, int64_t sums_stride, Next... next) {
  for (int n = 0; n < columns; n += kPanelColumns) {
    Vec tile[kRows * kVectors];
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) {
      tile[i] = Vec(0.0);
      if (i * kLanes % 8 == 0)
        __builtin_prefetch(sums + i / kVectors * sums_stride + n + i % kVectors * kLanes);
    }
#pragma GCC unroll 4
    for (int k = 0; k < depth; ++k, panels += kPanelColumns) {
      Vec right[kVectors];
      // Short strips follow each other in memory; long ones stay, and the panels stream.
      if (kRowStride < kDepthBlock)
        __builtin_prefetch(strip + 2 * kStripRows * kRowStride + k * kStripRows);
      (__builtin_prefetch(next.first + (k & 7) * next.stride + (k & ~7), 0, 2), ...);
#pragma GCC unroll 4
      for (int line = 0; kRowStride == kDepthBlock && line < kPanelColumns; line += 8)
        __builtin_prefetch(panels + 256 + line);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) right[v] = Load(panels + v * kLanes);
#pragma GCC unroll 32
      for (int i = 0; i < kRows * kVectors; ++i) {
        tile[i] = MulAdd(Vec(strip[i / kVectors * kRowStride + k]), right[i % kVectors], tile[i]);
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) {
      double* to = sums + i / kVectors * sums_stride + n + i % kVectors * kLanes;
      Store(to, adds ? Load(to) + tile[i] : tile[i]);
    }
  }
}

// As GemmRoutines::multiply, for a strip whose rows lie kRowStride apart, and the first kVectors of
// each panel. `next` is one NextRows or none.
template <int kRowStride, int kVectors = kPanelVectors, class... Next>
void Multiply(const double* strip, int rows, const double* panels, int depth, int columns,
              bool adds, double* sums, int64_t sums_stride, Next... next) {
  static constexpr decltype(&MultiplyStrip<1, kRowStride, kVectors, Next...>) kByRows[kStripRows] =
      {MultiplyStrip<1, kRowStride, kVectors, Next...>,
       MultiplyStrip<2, kRowStride, kVectors, Next...>,
       MultiplyStrip<3, kRowStride, kVectors, Next...>,
       MultiplyStrip<4, kRowStride, kVectors, Next...>,
       MultiplyStrip<5, kRowStride, kVectors, Next...>,
       MultiplyStrip<6, kRowStride, kVectors, Next...>};
  kByRows[rows - 1](strip, panels, depth, columns, adds, sums, sums_stride, next...);
}

}  // namespace assay::kernels::ASSAY_ISA
