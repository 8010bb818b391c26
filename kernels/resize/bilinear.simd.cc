#include "kernels/resize/bilinear_routines.h"
#include "kernels/resize/neighbours.simd.h"
#include "kernels/resize/quotient.simd.h"
#include "kernels/simd/keys.h"
#include "kernels/simd/ordered.h"
#include "kernels/simd/several.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// The taps of a vector of results, as [row][column].
struct Corners {
  Vec values[2][2];
  Vec across[2];
  Vec down[2];

  // In the order of the two passes, so that their bound holds. Sums start from +0.
  Vec Sum() const {
    const auto mix = [](const Vec(&weights)[2], Vec first, Vec second) {
      return MulAdd(weights[1], second, MulAdd(weights[0], first, Vec(0.0)));
    };
    return mix(down, mix(across, values[0][0], values[0][1]),
               mix(across, values[1][0], values[1][1]));
  }

  Vec Largest() const {
    return Max(Max(Abs(values[0][0]), Abs(values[0][1])),
               Max(Abs(values[1][0]), Abs(values[1][1])));
  }

  // Just below the smallest magnitude but zero. Taking one from the bits of zero makes a NaN, which
  // Lesser passes over.
  Vec Smallest() const {
    Vec smallest(kInfinity);
    for (const auto& row : values) {
      for (const Vec value : row) smallest = Lesser(FromBits(ToBits(Abs(value)) - 1), smallest);
    }
    return smallest;
  }

  // Whether in every lane the magnitudes but zero are less than 2^`binades` apart. It compares the
  // upper halves of their bits as integers, for which a CPU has more units. Zero wraps to the top.
  bool AreWithin(uint32_t binades) const {
    using Halves [[gnu::vector_size(sizeof(Vec))]] = uint32_t;
    Halves highest = {};
    Halves lowest = ~highest;
    for (const auto& row : values) {
      for (const Vec value : row) {
        const auto size = __builtin_bit_cast(Halves, ToBits(value) & uint64_t{0x7fffffff} << 32);
        highest = size > highest ? size : highest;
        lowest = size - 1 < lowest ? size - 1 : lowest;
      }
    }
    return AreAllZero(highest - lowest > binades << 20);
  }
};

// Rounds vectors of results, each by a bound from its own taps.
template <class T>
class CornerRounder {
 public:
  CornerRounder(const BilinearRows& rows, const Finishing& per_unit, bool has_ties)
      : rows_(rows),
        to_(static_cast<T*>(rows.to)),
        per_unit_(per_unit),
        has_ties_(has_ties),
        error_(per_unit.largest_magnitude * per_unit.relative_error * per_unit.reciprocal),
        range_(per_unit.exact_below == 0 ? kInfinity : per_unit.largest_magnitude / kExactRange),
        binades_(__builtin_ilogb(kExactRange / per_unit.largest_magnitude)) {}

  void Round(const Corners& corners, int64_t index, int lanes) const {
    const Vec sum = corners.Sum();
    if (has_ties_ && lanes == kLanes && corners.AreWithin(binades_)) [[likely]]
      return StoreNarrow(to_ + index, CanonicalNan(Quotient(sum, per_unit_)));
    const Vec largest = corners.Largest();
    if constexpr (std::is_same_v<T, float>) {
      if (!has_ties_ && lanes == kLanes) {
        const Vec value = sum * Vec(per_unit_.reciprocal);
        if (StoreAndCompareFloats(to_ + index, MulSubtract(largest, error_, value),
                                  MulAdd(largest, error_, value)) == kAllLanes) [[likely]]
          return;
      }
    }
    const Estimate estimate{Quotient(sum, per_unit_), Select(largest * range_ < corners.Smallest(),
                                                             Vec(0.0), largest * error_)};
    int unsettled[kLanes];
    const int open = SettleRow([&](int) { return estimate; }, lanes, {}, to_ + index, unsettled);
    for (int i = 0; i < open; ++i) [[unlikely]] rows_.refine(rows_.refiner, index + unsettled[i]);
  }

 private:
  // Every tap is a multiple of the smallest one's last place, and so are the sums of whole weights.
  // They are exact below 2^52 of that: see exactness.h.
  static constexpr double kExactRange = std::is_same_v<T, float> ? 0x1p28 : 0x1p41;

  const BilinearRows& rows_;
  T* to_;
  Finishing per_unit_;
  bool has_ties_;
  Vec error_;
  Vec range_;
  uint32_t binades_;  // Of use only with `has_ties_`.
};

// Calls `body(from, ahead, corners, index)` for each row of the result, with its two input rows,
// those of the next, its own weights and its first index.
template <class T, class Body>
void ForEachRow(const BilinearRows& rows, const Body& body) {
  const T* plane = static_cast<const T*>(rows.x);
  int64_t row = rows.first_row;
  for (int64_t done = 0; done < rows.count; ++done) {
    const TapPair& taps = rows.rows[row];
    const T* const from[] = {plane + taps.offsets[0], plane + taps.offsets[1]};
    if (++row == rows.height) {
      row = 0;
      plane += rows.plane_size;
    }
    const T* const ahead[] = {plane + rows.rows[row].offsets[0], plane + rows.rows[row].offsets[1]};
    Corners corners;
    for (int t = 0; t < 2; ++t) corners.down[t] = Vec(taps.weights[t]);
    body(from, ahead, corners, done * rows.length);
  }
}

// A pixel's last vector overlaps the one before.
template <class T>
[[gnu::flatten]] void RoundPixels(const BilinearRows& rows, const Finishing& per_unit,
                                  bool has_ties) {
  const CornerRounder<T> rounder(rows, per_unit, has_ties);
  const int64_t channels = rows.channels;
  const TapPair* const begin = rows.pixels + rows.first / channels;
  ForEachRow<T>(rows, [&](const auto& from, const auto& ahead, Corners corners, int64_t index) {
    const int64_t end = index + rows.last;
    index += rows.first;
    for (const TapPair* pixel = begin; index < end; ++pixel, index += channels) {
      const TapPair taps = *pixel;
      for (int t = 0; t < 2; ++t) corners.across[t] = Vec(taps.weights[t]);
      for (int64_t next = 0; next < channels; next += kLanes) {
        const int64_t channel = Least(next, channels - kLanes);
        Unrolled<4>([&](int k) {
          corners.values[k / 2][k % 2] = LoadNarrow(from[k / 2] + taps.offsets[k % 2] + channel);
        });
        if (next % 16 == 0)
          Unrolled<4>(
              [&](int k) { __builtin_prefetch(ahead[k / 2] + taps.offsets[k % 2] + next, 0, 2); });
        rounder.Round(corners, index + channel, kLanes);
      }
    }
  });
}

template <class T, class Window>
[[gnu::flatten]] void RoundElements(const BilinearRows& rows, const Finishing& per_unit,
                                    bool has_ties) {
  const CornerRounder<T> rounder(rows, per_unit, has_ties);
  const int64_t length = rows.length;
  const TapPairs* const begin = rows.elements + rows.first / kMaxLanes;
  const TapPairs* const end = rows.elements + (rows.last + kMaxLanes - 1) / kMaxLanes;
  typename Window::Seen unused;
  ForEachRow<T>(rows, [&](const auto& from, const auto& ahead, Corners corners, int64_t index) {
    for (const TapPairs* taps = begin; taps != end; ++taps) {
      Unrolled<2>([&](int row) {
        __builtin_prefetch(ahead[row] + taps->first, 0, 2);
        if (Window::kIsWide) __builtin_prefetch(ahead[row] + taps->first + 16, 0, 2);
      });
      for (int lane = 0; lane < kMaxLanes && lane < length; lane += kLanes) {
        Unrolled<2>([&](int row) {
          const Window window(from[row] + taps->first, taps->count, unused);
          for (int t = 0; t < 2; ++t) corners.values[row][t] = window.Pick(taps->places[t] + lane);
        });
        for (int t = 0; t < 2; ++t) corners.across[t] = Load(taps->weights[t] + lane);
        rounder.Round(corners, index + taps->output + lane,
                      static_cast<int>(Least(kLanes, length - lane)));
      }
    }
  });
}

template <class T>
void RoundAs(const BilinearRows& rows, const Finishing& per_unit, bool has_ties) {
  if (rows.pixels != nullptr) return RoundPixels<T>(rows, per_unit, has_ties);
  if (rows.reach <= kPickWindow / 2)
    return RoundElements<T, Neighbours<T, kPickWindow / 2>>(rows, per_unit, has_ties);
  if (rows.reach <= kPickWindow)
    return RoundElements<T, Neighbours<T, kPickWindow>>(rows, per_unit, has_ties);
  RoundElements<T, Scattered<T>>(rows, per_unit, has_ties);
}

void RoundBilinear(DataType type, const BilinearRows& rows, const Finishing& per_unit,
                   bool has_ties) {
  (type == DataType::kFloat32 ? RoundAs<float> : RoundAs<Float16>)(rows, per_unit, has_ties);
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const BilinearRoutines& BilinearRoutines::For() {
  static constexpr BilinearRoutines kRoutines = {ASSAY_ISA::RoundBilinear};
  return kRoutines;
}
template const BilinearRoutines& BilinearRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
