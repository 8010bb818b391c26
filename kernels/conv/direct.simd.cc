#include "kernels/conv/direct_routines.h"
#include "kernels/gemm/tile.simd.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

void SquarePlanes(const double* planes, int64_t count, int64_t size, double* squares) {
  constexpr int64_t kAtOnce = 4;
  for (int64_t first = 0; first < count; first += kAtOnce) {
    const int64_t last = Least(first + kAtOnce, count);
    for (int64_t i = 0; i < size; i += kLanes) {
      Vec sum = first == 0 ? Vec(0.0) : Load(squares + i);
      for (int64_t plane = first; plane < last; ++plane) {
        const Vec value = Load(planes + plane * size + i);
        sum = MulAdd(value, value, sum);
      }
      Store(squares + i, sum);
    }
  }
}

bool FindNorms(const double* squares, const int64_t* offsets, int64_t taps,
               WindowVectors& windows) {
  Vec sums[kPanelVectors];
#pragma GCC unroll 4
  for (Vec& sum : sums) sum = Vec(0.0);
  for (int64_t t = 0; t < taps; ++t) {
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors; ++v)
      sums[v] = sums[v] + Load(squares + offsets[t] + windows.corners[v]);
  }
  Vec total(0.0);
#pragma GCC unroll 4
  for (int v = 0; v < kPanelVectors; ++v) {
    Store(windows.norms + v * kLanes, RootOrMore(sums[v]));
    total = total + sums[v];
  }
  return LaneBits(IsFinite(total)) == kAllLanes;
}

template <class T, int kRows>
bool SettleWindows(const FilterStrips& s, int64_t first, const WindowVectors& windows, bool settles,
                   double* spill) {
  constexpr int kCount = kRows * kPanelVectors;
  const double* places[kPanelVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kPanelVectors; ++v) places[v] = s.stage + windows.corners[v];
  Vec tile[kCount];
#pragma GCC unroll 32
  for (int i = 0; i < kCount; ++i) tile[i] = Vec(s.biases[first + i / kPanelVectors]);
  const double* weights = s.weights + first * s.depth;
  const int64_t* offset = s.offsets;
  for (int64_t done = 0;; done += kDepthBlock) {
    for (const int64_t* end = offset + Least(kDepthBlock, s.depth - done); offset != end;
         ++offset, weights += kRows) {
      Vec inputs[kPanelVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kPanelVectors; ++v) {
        inputs[v] = Load(places[v] + *offset);
        KeepInRegister(inputs[v]);
      }
#pragma GCC unroll 32
      for (int i = 0; i < kCount; ++i)
        tile[i] = MulAdd(Vec(weights[i / kPanelVectors]), inputs[i % kPanelVectors], tile[i]);
    }
    if (done > 0) {
#pragma GCC unroll 32
      for (int i = 0; i < kCount; ++i) tile[i] = tile[i] + Load(spill + i * kLanes);
    }
    if (done + kDepthBlock >= s.depth) break;
#pragma GCC unroll 32
    for (int i = 0; i < kCount; ++i) {
      Store(spill + i * kLanes, tile[i]);
      tile[i] = Vec(0.0);
    }
  }

  if (settles) [[likely]] {
    const double error = s.relative_error;
    const double* norms = s.norms + first;
    const double* biases = s.biases + first;
    const int64_t stride = s.to_stride;
    T* to = static_cast<T*>(s.to) + first * stride;
    int64_t outputs[kPanelVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors; ++v) outputs[v] = windows.outputs[v];
    QuickTest<T> test(s.rectifies);
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r, to += stride) {
      const Vec factor(norms[r] * error);
      const Vec of_bias(__builtin_fabs(biases[r]) * error);
#pragma GCC unroll 4
      for (int v = 0; v < kPanelVectors; ++v) {
        if (v % 2 == 0) __builtin_prefetch(to + outputs[v] + 2 * kPanelColumns, 1, 2);
        test.Store(to + outputs[v], tile[r * kPanelVectors + v],
                   MulAdd(factor, Load(windows.norms + v * kLanes), of_bias));
      }
    }
    if (test.IsSettled()) [[likely]]
      return true;
  }
#pragma GCC unroll 32
  for (int i = 0; i < kCount; ++i) Store(spill + i * kLanes, tile[i]);
  return false;
}

bool SettleStrip(const FilterStrips& s, int64_t strip, const WindowVectors& windows, bool settles,
                 double* spill) {
  return WithQuickType(s.type, [&]<class T>(T) {
    static constexpr decltype(&SettleWindows<T, 3>) kByRows[kStripRows - kFewestStripRows + 1] = {
        SettleWindows<T, 3>, SettleWindows<T, 4>, SettleWindows<T, 5>, SettleWindows<T, 6>};
    const int64_t first = s.firsts[strip];
    return kByRows[s.firsts[strip + 1] - first - kFewestStripRows](s, first, windows, settles,
                                                                   spill);
  });
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const DirectRoutines& DirectRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr DirectRoutines kRoutines = {kLanes, kPanelVectors, SquarePlanes, FindNorms,
                                               SettleStrip};
  return kRoutines;
}
template const DirectRoutines& DirectRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
