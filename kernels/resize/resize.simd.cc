#include "kernels/resize/neighbours.simd.h"
#include "kernels/resize/quotient.simd.h"
#include "kernels/resize/resize_routines.h"
#include "kernels/rounding/settle.simd.h"
#include "kernels/simd/several.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// A RowMix with its few taps in registers. Sums start from +0, so that no result is -0.
template <int kTaps>
class Mixer {
 public:
  explicit Mixer(const RowMix& mix) {
    for (int t = 0; t < kTaps; ++t) {
      rows_[t] = mix.rows + mix.positions[t] * mix.stride;
      weights_[t] = Vec(mix.weights[t]);
    }
  }

  Vec At(int64_t i) const {
    Vec sum(0.0);
#pragma GCC unroll 4
    for (int t = 0; t < kTaps; ++t) sum = MulAdd(weights_[t], Load(rows_[t] + i), sum);
    return sum;
  }

 private:
  const double* rows_[kTaps];
  Vec weights_[kTaps];
};

template <>
class Mixer<0> {
 public:
  explicit Mixer(const RowMix& mix) : mix_(mix) {}

  Vec At(int64_t i) const {
    Vec sum(0.0);
    for (int64_t t = 0; t < mix_.taps; ++t) {
      sum =
          MulAdd(Vec(mix_.weights[t]), Load(mix_.rows + mix_.positions[t] * mix_.stride + i), sum);
    }
    return sum;
  }

 private:
  RowMix mix_;
};

template <class Body>
auto WithMixer(const RowMix& mix, const Body& body) {
  switch (mix.taps) {
    case 1:
      return body(Mixer<1>(mix));
    case 2:
      return body(Mixer<2>(mix));
    case 4:
      return body(Mixer<4>(mix));
    default:
      return body(Mixer<0>(mix));
  }
}

template <class Body>
auto WithStoredType(DataType type, const Body& body) {
  if (type == DataType::kFloat32) return body(float{});
  if (type == DataType::kFloat16) return body(Float16{});
  if (type == DataType::kUint8) return body(uint8_t{});
  return body(int8_t{});
}

template <class T, bool kOfMagnitudes>
void MixStored(const StoredMix mix, int64_t count, double* to) {
  constexpr int kVectors = kShortestStoredRow / kLanes < 4 ? kShortestStoredRow / kLanes : 4;
  for (int64_t next = 0; next < count; next += kVectors * kLanes) {
    const int64_t i = Least(next, count - kVectors * kLanes);
    Vec sums[kVectors];
    for (Vec& sum : sums) sum = Vec(0.0);
    for (int64_t t = 0; t < mix.taps; ++t) {
      const T* from = static_cast<const T*>(mix.rows) + mix.sources[t] * mix.stride + i;
      __builtin_prefetch(from + mix.ahead, 0, 2);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const Vec value = LoadNarrow(from + v * kLanes);
        sums[v] = MulAdd(Vec(mix.weights[t]), kOfMagnitudes ? Abs(value) : value, sums[v]);
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) Store(to + i + v * kLanes, sums[v]);
  }
}

void AcrossStoredRows(DataType type, const StoredMix& mix, bool of_magnitudes, int64_t count,
                      double* to) {
  WithStoredType(type, [&]<class T>(T) {
    (of_magnitudes ? MixStored<T, true> : MixStored<T, false>)(mix, count, to);
  });
}

template <class T, class Window, int kTaps, bool kOfMagnitudes>
bool PickStored(const StoredRows rows, const RowPicks all, double* to, int64_t to_stride,
                double& largest, double& smallest) {
  typename Window::Seen seen;
  constexpr int kRows = 4;  // They share the loads of their taps.
  const auto* elements = static_cast<const T*>(rows.elements);
  for (int64_t first = 0; first < rows.count; first += kRows) {
    const T* from[kRows];
    const T* ahead[kRows];
    double* sums[kRows];
    for (int r = 0; r < kRows; ++r) {
      const int64_t row = Least(first + r, rows.count - 1);
      from[r] = elements + rows.offsets[row];
      ahead[r] = elements + rows.offsets[Least(row + kRows, rows.count - 1)];
      sums[r] = to + row * to_stride;
    }
    for (int64_t i = 0; i < all.outputs; i += kLanes) {
      const Picks& picks = all.picks[i / kMaxLanes];
      const int64_t lane = i % kMaxLanes;
      Vec sum[kRows];
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
        __builtin_prefetch(ahead[r] + picks.first, 0, 2);
        if (Window::kIsWide) __builtin_prefetch(ahead[r] + picks.first + kPickWindow / 2, 0, 2);
        const Window window(from[r] + picks.first, picks.count, seen);
        sum[r] = Vec(0.0);
#pragma GCC unroll 4
        for (int t = 0; t < kTaps; ++t) {
          const Vec weight = Load(picks.weights[t] + lane);
          const Vec value =
              Select(weight != Vec(0.0), window.Pick(picks.places[t] + lane), Vec(0.0));
          sum[r] = kOfMagnitudes ? MulAdd(Abs(weight), Abs(value), sum[r])
                                 : MulAdd(weight, value, sum[r]);
        }
      }
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) Store(sums[r] + i, sum[r]);
    }
  }
  if (kOfMagnitudes || !Window::kMeasures) return false;
  seen.AddTo(largest, smallest);
  return true;
}

bool AlongStoredRows(DataType type, const StoredRows& rows, const RowPicks& picks,
                     bool of_magnitudes, double* to, int64_t to_stride, double& largest,
                     double& smallest) {
  const auto of_taps = [&]<class T, int kTaps> {
    using Widest = Neighbours<T, kPickWindow>;
    if (picks.reach > kPickWindow)
      return of_magnitudes ? PickStored<T, Scattered<T>, 2, true>
                           : PickStored<T, Scattered<T>, 2, false>;
    if (of_magnitudes) return PickStored<T, Widest, kTaps, true>;
    if (picks.reach <= kMaxLanes) return PickStored<T, Neighbours<T, kMaxLanes>, kTaps, false>;
    if (2 * picks.reach <= kPickWindow)
      return PickStored<T, Neighbours<T, kPickWindow / 2>, kTaps, false>;
    return PickStored<T, Widest, kTaps, false>;
  };
  const auto of_type = [&]<class T>(T) {
    return picks.most_taps > 2 ? of_taps.template operator()<T, kMostPicks>()
                               : of_taps.template operator()<T, 2>();
  };
  return WithStoredType(type, of_type)(rows, picks, to, to_stride, largest, smallest);
}

// Takes kVectors of channels at a time. A pixel's last ones overlap those before, or else run into
// the next pixel, which is written later.
template <class T, int kVectors, bool kOfMagnitudes, bool kMeasures>
[[gnu::flatten]] bool MixStoredPixels(const StoredRows rows, const RowPixels pixels, double* to,
                                      int64_t to_stride, double& largest, double& smallest) {
  constexpr int kRows = 4 / kVectors;  // They share the loads of their taps.
  constexpr int kWidth = kVectors * kLanes;
  Extremes<std::conditional_t<kMeasures, T, float>, kWidth> seen;
  const int64_t channels = pixels.channels;
  const int64_t last = channels < kWidth ? 0 : channels - kWidth;
  const auto* elements = static_cast<const T*>(rows.elements);
  for (int64_t first = 0; first < rows.count; first += kRows) {
    const int64_t ahead = rows.offsets[Least(first + kRows, rows.count - 1)] - rows.offsets[first];
    const T* from[kRows];
    double* sums[kRows];
    Unrolled<kRows>([&](int r) {
      const int64_t row = Least(first + r, rows.count - 1);
      from[r] = elements + rows.offsets[row];
      sums[r] = to + row * to_stride;
    });
    for (int64_t i = 0; i < pixels.outputs; ++i) {
      const int64_t begin = pixels.taps.starts[i];
      const int64_t end = pixels.taps.starts[i + 1];
      // `each_tap(add)` calls `add(weight, offset)` for each tap.
      const auto mix = [&](const auto& each_tap) {
        int64_t next = 0;
        do {
          const int64_t channel = kVectors == 1 && last == 0 ? 0 : Least(next, last);
          Several<kRows * kVectors> sum(0.0);
          each_tap([&](Vec weight, int64_t offset) {
            Unrolled<kRows * kVectors>([&](int k) {
              const T* at = from[k / kVectors] + offset + channel + k % kVectors * kLanes;
              if (kVectors > 1 && k % kVectors == 0) __builtin_prefetch(at + ahead, 0, 2);
              if (kMeasures && k % kVectors == 0) seen.Include(at);
              sum.of[k] =
                  MulAdd(weight, kOfMagnitudes ? Abs(LoadNarrow(at)) : LoadNarrow(at), sum.of[k]);
            });
          });
          Unrolled<kRows * kVectors>([&](int k) {
            Store(sums[k / kVectors] + i * channels + channel + k % kVectors * kLanes, sum.of[k]);
          });
        } while ((next += kWidth) < channels);
      };
      const auto weight_of = [&](int64_t t) { return Vec(pixels.taps.weights[t]); };
      const auto offset_of = [&](int64_t t) { return pixels.taps.positions[t] * channels; };
      if (kVectors == 1)
        __builtin_prefetch(from[0] + offset_of(begin) + ahead + i % kRows * (from[1] - from[0]), 0,
                           2);
      if (end - begin == 2 && !kOfMagnitudes) {
        const Vec weights[] = {weight_of(begin), weight_of(begin + 1)};
        const int64_t offsets[] = {offset_of(begin), offset_of(begin + 1)};
        mix([&](const auto& add) { Unrolled<2>([&](int t) { add(weights[t], offsets[t]); }); });
      } else {
        mix([&](const auto& add) {
          for (int64_t t = begin; t < end; ++t) add(weight_of(t), offset_of(t));
        });
      }
    }
  }
  if constexpr (kMeasures) seen.AddTo(largest, smallest);
  return kMeasures;
}

bool AlongStoredPixels(DataType type, const StoredRows& rows, const RowPixels& pixels,
                       bool of_magnitudes, double* to, int64_t to_stride, double& largest,
                       double& smallest) {
  const auto of_type = [&]<class T>(T) {
    if (of_magnitudes) return MixStoredPixels<T, 1, true, false>;
    if (pixels.channels < 2 * kLanes) return MixStoredPixels<T, 1, false, false>;
    return pixels.reads_once ? MixStoredPixels<T, 2, false, !kIsByte<T>>
                             : MixStoredPixels<T, 2, false, false>;
  };
  return WithStoredType(type, of_type)(rows, pixels, to, to_stride, largest, smallest);
}

void AcrossRows(const RowMix& mix, int64_t count, double* to) {
  WithMixer(mix, [=](const auto mixer) {
    for (int64_t i = 0; i < count; i += kLanes) Store(to + i, mixer.At(i));
  });
}

// With a vector's worth of rows transposed, each tap is one load and needs no gather.
template <int kTaps>
void MixColumns(const double* columns, const TapTable& taps, int64_t first, int64_t count,
                Vec (&sums)[kLanes]) {
  const int64_t start = taps.starts[first];
#pragma GCC unroll 8
  for (int i = 0; i < kLanes; ++i) {
    Vec sum(0.0);
    const int64_t begin = kTaps != 0 ? start + i * kTaps : taps.starts[first + Least(i, count)];
    const int64_t end = kTaps != 0 ? begin + kTaps : taps.starts[first + Least(i + 1, count)];
    for (int64_t t = begin; t < end; ++t) {
      sum = MulAdd(Vec(taps.weights[t]), Load(columns + int64_t{taps.positions[t]} * kLanes), sum);
    }
    sums[i] = sum;
  }
}

// The number of taps if a whole vector of outputs agrees on it, else 0.
int64_t CommonTaps(const int64_t* starts, int64_t count) {
  if (count < kLanes) return 0;
  const int64_t taps = starts[1] - starts[0];
  int64_t differences = 0;
  for (int i = 2; i <= kLanes; ++i) differences |= starts[i] - starts[0] - i * taps;
  return differences == 0 ? taps : 0;
}

void AlongRows(const double* from, int64_t from_stride, int64_t rows, const TapTable& table,
               int64_t outputs, double* transposed, double* to, int64_t to_stride) {
  const TapTable taps = table;
  for (int64_t row = 0; row < rows; row += kLanes) {
    RowRoutines::For<kIsa>().transpose(from + row * from_stride, from_stride, kLanes, from_stride,
                                       transposed, kLanes);
    for (int64_t first = 0; first < outputs; first += kLanes) {
      Vec square[kLanes];
      switch (CommonTaps(taps.starts + first, outputs - first)) {
        case 2:
          MixColumns<2>(transposed, taps, first, kLanes, square);
          break;
        case 4:
          MixColumns<4>(transposed, taps, first, kLanes, square);
          break;
        default:
          MixColumns<0>(transposed, taps, first, outputs - first, square);
      }
      Transpose(square);
#pragma GCC unroll 8
      for (int i = 0; i < kLanes; ++i) Store(to + (row + i) * to_stride + first, square[i]);
    }
  }
}

// Rows of at least a vector, whose last vector overlaps the one before.
template <class T, bool kDivides>
[[gnu::flatten]] void FinishExactVectors(const ExactRows rows, Finishing finishing,
                                         ToInteger to_integer) {
  finishing.divides = kDivides;
  const int64_t last = rows.length - kLanes;
  T* to = reinterpret_cast<T*>(rows.to);
  for (int64_t row = 0; row < rows.count; ++row, to += rows.to_stride) {
    WithMixer(rows.taps.MixOf(rows.from, rows.from_stride, row), [&](const auto& mixer) {
      const auto store = [&](int64_t i) {
        const Vec value = Quotient(mixer.At(i), finishing);
        if constexpr (kIsByte<T>) {
          StoreBytes(to + i, value, to_integer);
        } else {
          __builtin_prefetch(to + i + kWriteAhead, 1);
          StoreNarrow(to + i, CanonicalNan(value));
        }
      };
      for (int64_t i = 0; i < last; i += kLanes) store(i);
      store(last);
    });
  }
}

void FinishExact(const ExactRows& rows, const Finishing& finishing, Target target, double* spill) {
  if (rows.length >= kLanes && IsReadInPlace(target.type)) {
    return WithStoredType(target.type, [&]<class T>(T) {
      (finishing.divides ? FinishExactVectors<T, true>
                         : FinishExactVectors<T, false>)(rows, finishing, target.to_integer);
    });
  }
  const auto size = static_cast<int64_t>(SizeOf(target.type));
  for (int64_t row = 0; row < rows.count; ++row) {
    const Mixer<0> mixer(rows.taps.MixOf(rows.from, rows.from_stride, row));
    for (int i = 0; i < rows.length; i += kLanes)
      Store(spill + i, Quotient(mixer.At(i), finishing));
    RowRoutines::For<kIsa>().narrow(target, spill, rows.length,
                                    rows.to + row * rows.to_stride * size);
  }
}

[[gnu::flatten]] int Finish(const RowMix& mix, const RowMix* magnitudes, const Finishing& given,
                            int count, Target target, void* to, int* unsettled, double* spill) {
  const Finishing finishing = given;
  const Vec reciprocal(finishing.reciprocal);
  const Vec error = Vec(finishing.relative_error) * reciprocal;
  return WithMixer(mix, [&]<class AnyMixer>(const AnyMixer& mixer) {
    if (magnitudes == nullptr) {
      const Vec radius = Vec(finishing.largest_magnitude) * error;
      return Settle(
          [&](int i) {
            return Estimate{mixer.At(i) * reciprocal, radius};
          },
          count, target, to, unsettled, spill);
    }
    const AnyMixer bounds(*magnitudes);
    const auto estimate_at = [&](int i) {
      return Estimate{Quotient(mixer.At(i), finishing),
                      RadiusUnlessExact(bounds.At(i), error, Vec(finishing.exact_below))};
    };
    return Settle(estimate_at, count, target, to, unsettled, spill);
  });
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const ResizeRoutines& ResizeRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr ResizeRoutines kRoutines = {
      AcrossStoredRows, AlongStoredRows, AlongStoredPixels, AcrossRows, AlongRows,
      FinishExact,      Finish};
  return kRoutines;
}
template const ResizeRoutines& ResizeRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
