#include "kernels/conv/small_planes_routines.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

void StagePlanes(const PlaneGroup& given, const float* from, double* norms) {
  const PlaneGroup g = given;
  const float* planes[kLanes];
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane)
    planes[lane] = from + Least(lane, g.channels - 1) * g.inputs;
  const float* next_group = from + int64_t{kLanes} * g.inputs;
  Vec squares[2] = {Vec(0.0), Vec(0.0)};
  // The last square overlaps the one before, which only makes the norms larger.
  for (int64_t next = 0; next < g.inputs; next += kLanes) {
    const int64_t first = Least(next, g.inputs - kLanes);
    Vec square[kLanes];
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) {
      square[lane] = LoadFloats(planes[lane] + first);
      if (lane * kLanes % 16 == 0) __builtin_prefetch(next_group + (next + lane) * kLanes, 0, 2);
    }
    Transpose(square);
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; ++i) {
      Store(g.stage + g.places[first + i], square[i]);
      squares[i % 2] = MulAdd(square[i], square[i], squares[i % 2]);
    }
  }
  Store(norms, Sqrt(squares[0] + squares[1]));
}

// Calls `add(i, weights, inputs)` for each tap of the kLanes outputs from `first` on.
template <class Add>
[[gnu::always_inline]] inline void ForEachTap(const PlaneGroup& g, int64_t first, const Add& add) {
  const double* corners[kLanes];
#pragma GCC unroll 8
  for (int i = 0; i < kLanes; ++i) corners[i] = g.stage + g.corners[first + i];
  const double* weights = g.weights;
  for (const int64_t* offset = g.offsets; offset != g.offsets + g.taps; ++offset) {
    const Vec weight = Load(weights);
    weights += kLanes;
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; ++i) add(i, weight, Load(corners[i] + *offset));
  }
}

template <class T>
int SettlePlanesAs(const PlaneGroup& given, const double* biases, const double* radii,
                   bool rectifies, T* to, int most, int* unsettled) {
  const PlaneGroup g = given;
  int* list = unsettled;
  for (int64_t next = 0; next < g.outputs && list - unsettled <= most; next += kLanes) {
    const int64_t first = Least(next, g.outputs - kLanes);
    Vec sums[kLanes];
#pragma GCC unroll 8
    for (Vec& sum : sums) sum = Load(biases);
    ForEachTap(g, first, [&](int i, Vec w, Vec x) { sums[i] = MulAdd(w, x, sums[i]); });
    Transpose(sums);
    QuickTest<T> test(rectifies);
    T* plane = to + first;
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane, plane += g.outputs) {
      if (lane == g.channels) break;
      if (lane * kLanes % 16 == 0)
        __builtin_prefetch(to + (g.outputs + next + lane) * kLanes, 1, 2);
      test.Store(plane, sums[lane], Vec(radii[lane]));
    }
    if (test.IsSettled()) [[likely]]
      continue;
    double copies[kLanes * kLanes];
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) Store(copies + lane * kLanes, sums[lane]);
    for (int lane = 0; lane < g.channels; ++lane) {
      list = ListOpen<T>(copies + lane * kLanes, 1, radii[lane], kLanes, lane * g.outputs + first,
                         0, list);
    }
  }
  return static_cast<int>(list - unsettled);
}

int SettlePlanes(const PlaneGroup& group, const double* biases, const double* radii, DataType type,
                 bool rectifies, void* to, int most, int* unsettled) {
  return WithQuickType(type, [&]<class T>(T) {
    return SettlePlanesAs(group, biases, radii, rectifies, static_cast<T*>(to), most, unsettled);
  });
}

void SlideOverPlanes(const PlaneGroup& given, double* sums, double* magnitudes, int64_t pitch) {
  const PlaneGroup g = given;
  for (int64_t next = 0; next < g.outputs; next += kLanes) {
    const int64_t first = Least(next, g.outputs - kLanes);
    Vec sum[kLanes];
    Vec magnitude[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes; ++i) sum[i] = magnitude[i] = Vec(0.0);
    ForEachTap(g, first, [&](int i, Vec w, Vec x) {
      sum[i] = MulAdd(w, x, sum[i]);
      magnitude[i] = magnitude[i] + Abs(x);
    });
    Transpose(sum);
    Transpose(magnitude);
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) {
      Store(sums + lane * pitch + first, sum[lane]);
      Store(magnitudes + lane * pitch + first, magnitude[lane]);
    }
  }
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const PlaneRoutines& PlaneRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr PlaneRoutines kRoutines = {kLanes, StagePlanes, SettlePlanes, SlideOverPlanes};
  return kRoutines;
}
template const PlaneRoutines& PlaneRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
