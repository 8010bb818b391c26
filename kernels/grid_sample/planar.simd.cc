#include <utility>

#include "kernels/grid_sample/planar_routines.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// A term meets the roundings of its two weights, of their product, of its own product and of three
// additions. The settle test needs 2u, and 1% covers second order and the magnitude's rounding. A
// weight is 0 or at least 2^-54, so nothing underflows, and sums start from +0.
constexpr double kRelativeError = 1.01 * 9 * kRoundoff;
constexpr int64_t kRowsAhead = 32;

struct Pair {
  Vec first;
  Vec second;
};

// Each lane gets the two elements at `place(lane)`.
template <class T, class Place, int... kLane>
[[gnu::always_inline]] inline Pair LoadPairs(const Place& place,
                                             std::integer_sequence<int, kLane...> /*lanes*/) {
  using Word = std::conditional_t<sizeof(T) == 4, float, uint16_t>;
  using Both = std::conditional_t<sizeof(T) == 4, uint64_t, uint32_t>;
  using Pairs [[gnu::vector_size(kLanes * sizeof(Both))]] = Both;
  using Words [[gnu::vector_size(kLanes * sizeof(Both))]] = Word;
  const auto load = [&](int lane) {
    Both bits = 0;
    __builtin_memcpy(&bits, place(lane), sizeof(bits));
    return bits;
  };
  const auto mixed = __builtin_bit_cast(Words, Pairs{load(kLane)...});
  const Words apart = __builtin_shufflevector(mixed, mixed, (2 * kLane)..., (2 * kLane + 1)...);
  T lanes[2 * kLanes];
  __builtin_memcpy(lanes, &apart, sizeof(lanes));
  return {LoadNarrow(lanes), LoadNarrow(lanes + kLanes)};
}

// As StoreAndCompareFloats.
template <class T>
[[gnu::always_inline]] inline unsigned StoreAndCompare(T* to, Vec low, Vec high) {
  if constexpr (std::is_same_v<T, float>) {
    return StoreAndCompareFloats(to, low, high);
  } else {
    QuickTest<T> test;
    test.StoreEnds(to, low, high);
    return (test.IsSettled() ? kAllLanes : test.Lanes()) & LaneBits(low <= high);
  }
}

// Two neighbouring elements inside an axis, which include every tap that adds a term.
struct Neighbours {
  Vec index;     // Of the first.
  Vec distance;  // From it.
  Pair weights;
};

// The product with a float32 value is exact. Where it is the larger term, it is a multiple of
// 2^-26 below 2^20, and the coordinate is exact too. Elsewhere taking the centre away again is
// exact, and shows whether it is. So is then the distance, and each weight rounds at most once.
// Any other point, and a NaN, gets a weight that is NaN.
[[gnu::always_inline]] inline Neighbours NeighboursOf(const Planes& planes, int64_t length, Vec g) {
  const Vec centre(static_cast<double>(length - 1) / 2);
  const Vec reach = centre + Vec(planes.pads_with_zeros ? 1.0 : 0.0);
  const Vec product = g * (planes.align_corners ? centre : centre + Vec(0.5));
  const Vec from_centre = Select(Abs(product) < reach, product, CopySign(reach, product));
  const Vec p = from_centre + centre;
  const Vec index = Min(Max(Floor(p), Vec(0.0)), Vec(static_cast<double>(length - 2)));
  const Vec distance = p - index;
  const Mask is_exact = (p - centre == from_centre) & !IsNan(g);
  return {index,
          distance,
          {Select(is_exact, Max(Vec(1.0) - Abs(distance), Vec(0.0)), Vec(kNan)),
           Max(Min(distance, Vec(2.0) - distance), Vec(0.0))}};
}

// The last vector of points overlaps the one before, but has its own place here.
struct alignas(64) PlanarTaps {
  double weights[4][kPlanarPoints];
  double distances[2][kPlanarPoints];
  int32_t offsets[kPlanarPoints];
};

constexpr auto kEachLane = std::make_integer_sequence<int, kLanes>();

template <class T>
void FindPlanarTaps(const Planes planes, const T* grid, int count, PlanarTaps& taps) {
  for (int p = 0; p < count; p += kLanes) {
    const T* const from = grid + 2 * Least(p, count - kLanes);
    __builtin_prefetch(grid + 2 * p + kWriteAhead);
    const Pair g = LoadPairs<T>([&](int lane) { return from + 2 * lane; }, kEachLane);
    const auto [column, rightward, across] = NeighboursOf(planes, planes.width, g.first);
    const auto [row, downward, down] = NeighboursOf(planes, planes.height, g.second);
    StoreNarrow(taps.offsets + p, MulAdd(row, Vec(static_cast<double>(planes.width)), column));
    Store(taps.distances[0] + p, rightward);
    Store(taps.distances[1] + p, downward);
    Store(taps.weights[0] + p, down.first * across.first);
    Store(taps.weights[1] + p, down.first * across.second);
    Store(taps.weights[2] + p, down.second * across.first);
    Store(taps.weights[3] + p, down.second * across.second);
  }
}

// Pixel values and float16 grids make many ties, whose sums are proved exact: see exactness.h. The
// weights are multiples of the product of the distances' quanta, and exact if that is 2^-52 or
// more.
Vec ExactBelow(const PlanarTaps& found, int p, const Vec (&taps)[4]) {
  const Vec of_weights = Min(Quantum(Load(found.distances[0] + p)), Vec(1.0)) *
                         Min(Quantum(Load(found.distances[1] + p)), Vec(1.0));
  const Vec of_taps =
      Min(Min(Quantum(taps[0]), Quantum(taps[1])), Min(Quantum(taps[2]), Quantum(taps[3])));
  return Select(of_weights < Vec(0x1p-52), Vec(0.0), of_weights * of_taps * Vec(0x1p52));
}

template <class T>
void SamplePlanes(const Planes planes, const PlanarTaps& found, int count, T* to, int64_t to_stride,
                  uint64_t* open) {
  const auto& weights = found.weights;
  const int32_t* offsets = found.offsets;
  const T* upper = static_cast<const T*>(planes.values);
  for (int64_t channel = 0; channel < planes.channels; ++channel) {
    const T* lower = upper + planes.width;
    uint64_t unsettled = 0;
    for (int p = 0; p < count; p += kLanes) {
      const int64_t point = Least(p, count - kLanes);
      // Scattered points leave gaps, unless there are several of them for each cache line.
#pragma GCC unroll 4
      for (int lane = 0; lane < kLanes; lane += 2)
        __builtin_prefetch(upper + offsets[p + lane] + kRowsAhead * planes.width, 0, 2);
      __builtin_prefetch(to + p + kWriteAhead, 1);
      const Pair above =
          LoadPairs<T>([&](int lane) { return upper + offsets[p + lane]; }, kEachLane);
      const Pair below =
          LoadPairs<T>([&](int lane) { return lower + offsets[p + lane]; }, kEachLane);
      Vec taps[] = {above.first, above.second, below.first, below.second};
      Vec sum;
      Vec radius;
      const auto add_up = [&] {
        Vec magnitude(0.0);
        sum = Vec(0.0);
#pragma GCC unroll 4
        for (int t = 0; t < 4; ++t) {
          sum = MulAdd(Load(weights[t] + p), taps[t], sum);
          magnitude = MulAdd(Load(weights[t] + p), Abs(taps[t]), magnitude);
        }
        radius = magnitude * Vec(kRelativeError);
      };
      add_up();
      if (StoreAndCompare(to + point, sum - radius, sum + radius) == kAllLanes) [[likely]]
        continue;

        // A tap without weight adds no term. Any other that is not finite makes the sum so,
        // exactly.
#pragma GCC unroll 4
      for (int t = 0; t < 4; ++t)
        taps[t] = Select(Load(weights[t] + p) == Vec(0.0), Vec(0.0), taps[t]);
      add_up();
      radius = Select(radius < ExactBelow(found, p, taps) * Vec(kRelativeError), Vec(0.0), radius);
      const Mask is_special = (!IsFinite(sum)) & (!IsNan(Load(weights[0] + p)));
      const unsigned settled = StoreAndCompare(to + point, sum - radius,
                                               Select(is_special, CanonicalNan(sum), sum + radius));
      unsettled |= uint64_t{(settled | LaneBits(is_special)) ^ kAllLanes} << point;
    }
    open[channel] = unsettled;
    upper += planes.height * planes.width;
    to += to_stride;
  }
}

void Sample(const Planes& planes, const void* grid, int count, void* to, int64_t to_stride,
            uint64_t* open) {
  PlanarTaps taps;
  if (planes.grid_type == DataType::kFloat32) {
    FindPlanarTaps(planes, static_cast<const float*>(grid), count, taps);
  } else {
    FindPlanarTaps(planes, static_cast<const Float16*>(grid), count, taps);
  }
  if (planes.type == DataType::kFloat32)
    return SamplePlanes(planes, taps, count, static_cast<float*>(to), to_stride, open);
  SamplePlanes(planes, taps, count, static_cast<Float16*>(to), to_stride, open);
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const PlanarRoutines& PlanarRoutines::For() {
  static constexpr PlanarRoutines kRoutines = {ASSAY_ISA::Sample};
  return kRoutines;
}
template const PlanarRoutines& PlanarRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
