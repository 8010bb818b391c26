#pragma once

// The vector code of streamed.cc.

#include "kernels/gemm/gemm_routines.h"
#include "kernels/simd/several.h"

namespace assay::kernels::ASSAY_ISA {

// The sums, a row of the panel and one broadcast fit the registers. The tile is tall, since each
// vector of weights is widened again for each strip.
constexpr int kStreamedRows = kRegisters / 4;
constexpr int kStreamedVectors = 3;
constexpr int kStreamedColumns = kStreamedVectors * kLanes;
static_assert(kStreamedRows % kLanes == 0 && kMaxLanes % kStreamedRows == 0);

struct StreamedStrip {
  const double* data;
  const float* weights;
  int64_t depth;
  const char* ahead;  // Weights to fetch meanwhile, and how many bytes for each step.
  int64_t ahead_step;
  bool adds;
  double* sums;
  int64_t pitch;
};

template <int kRows, int kVectors>
void MultiplyStreamedStrip(const StreamedStrip& given) {
  StreamedStrip s = given;
  Vec tile[kRows * kVectors];
#pragma GCC unroll 24
  for (Vec& sum : tile) sum = Vec(0.0);
#pragma GCC unroll 2
  for (; s.depth > 0; --s.depth, s.data += kStreamedRows, s.weights += kStreamedColumns) {
    __builtin_prefetch(s.ahead += s.ahead_step, 0, 2);
    Vec weights[kVectors];
#pragma GCC unroll 3
    for (int v = 0; v < kVectors; ++v) weights[v] = LoadFloats(s.weights + v * kLanes);
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i)
      tile[i] = MulAdd(Vec(s.data[i / kVectors]), weights[i % kVectors], tile[i]);
  }
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kVectors; ++i) {
    double* to = s.sums + i / kVectors * s.pitch + i % kVectors * kLanes;
    Store(to, s.adds ? Load(to) + tile[i] : tile[i]);
  }
}

// A block of the panel stays in the L1 cache for all strips, which between them fetch the next.
inline void MultiplyStreamed(const double* data, int rows, const float* weights, int columns,
                             int64_t depth, double* sums, int64_t pitch) {
  using Strip = void (*)(const StreamedStrip&);
  const auto strip_of = [vectors = (columns + kLanes - 1) / kLanes](int64_t height) {
    Strip strip = nullptr;
    Unrolled<kStreamedRows * kStreamedVectors>([&](auto index) {
      constexpr int kRows = decltype(index)::value / kStreamedVectors + 1;
      constexpr int kVectors = decltype(index)::value % kStreamedVectors + 1;
      if (height == kRows && vectors == kVectors) strip = MultiplyStreamedStrip<kRows, kVectors>;
    });
    return strip;
  };
  const int strips = (rows + kStreamedRows - 1) / kStreamedRows;
  const Strip whole = strip_of(kStreamedRows);
  const Strip last = strip_of(rows - (strips - 1) * kStreamedRows);
  constexpr int kRowBytes = kStreamedColumns * sizeof(float);
  const int ahead_step = (kRowBytes + strips - 1) / strips;
  for (int64_t k = 0; k < depth; k += kDepthBlock) {
    StreamedStrip s{.data = data + k * kStreamedRows,
                    .weights = weights + k * kStreamedColumns,
                    .depth = Least(kDepthBlock, depth - k),
                    .ahead_step = ahead_step,
                    .adds = k > 0,
                    .sums = sums,
                    .pitch = pitch};
    s.ahead = reinterpret_cast<const char*>(s.weights) + Least(kDepthBlock, depth) * kRowBytes;
    for (int strip = 1; strip <= strips; ++strip) {
      (strip < strips ? whole : last)(s);
      s.data += depth * kStreamedRows;
      s.sums += kStreamedRows * pitch;
      s.ahead += s.depth * ahead_step;
    }
  }
}

}  // namespace assay::kernels::ASSAY_ISA
