#include "kernels/resize/resize_routines.h"
#include "kernels/rounding/settle.simd.h"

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

void WidenFloats(const float* from, const float* next, int64_t count, double* to,
                 uint32_t* extremes) {
  int64_t done = 0;
  for (; done + kLanes <= count; done += kLanes) {
    __builtin_prefetch(next + done);
    Store(to + done, LoadFloats(from + done));
  }
  for (; done < count; ++done) to[done] = from[done];
  uint32_t largest = extremes[0];
  uint32_t smallest = extremes[1];
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t bits = __builtin_bit_cast(uint32_t, from[i]) & 0x7FFFFFFF;
    const uint32_t finite = bits & -static_cast<uint32_t>(bits < 0x7F800000);
    largest = finite > largest ? finite : largest;
    smallest = bits - 1 < smallest ? bits - 1 : smallest;  // Zero wraps to the top.
  }
  extremes[0] = largest;
  extremes[1] = smallest;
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

// An exact sum over a denominator below 2^28 may be rounded to float64 on the way. A boundary of
// the result has at most 25 bits, so its product with the denominator is a float64 number. If the
// sum is another one, they differ by more than u, and so do the quotient and the boundary.
int Finish(const RowMix& mix, const RowMix* magnitudes, const Finishing& finishing, int count,
           Target target, void* to, int* unsettled, double* spill) {
  const Vec denominator(finishing.denominator);
  const Vec reciprocal(1 / finishing.denominator);
  const bool divides = __builtin_fma(1 / finishing.denominator, finishing.denominator, -1) != 0;
  const Vec error = Vec(finishing.relative_error) * reciprocal;
  const Vec exact_below(finishing.exact_below);
  const Vec common_radius = RadiusUnlessExact(Vec(finishing.largest_magnitude), error, exact_below);
  return WithMixer(mix, [&]<class AnyMixer>(const AnyMixer mixer) {
    const auto settle = [&](const auto& estimate_at) {
      return Settle(estimate_at, count, target, to, unsettled, spill);
    };
    const auto value = [=](int i) {
      return divides ? mixer.At(i) / denominator : mixer.At(i) * reciprocal;
    };
    if (magnitudes != nullptr) {
      return settle([=, bounds = AnyMixer(*magnitudes)](int i) {
        return Estimate{value(i), RadiusUnlessExact(bounds.At(i), error, exact_below)};
      });
    }
    if (finishing.largest_magnitude >= finishing.exact_below) {
      return settle([=](int i) { return Estimate{mixer.At(i) * reciprocal, common_radius}; });
    }
    StoreExact(value, count, target, to, spill);
    return 0;
  });
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const ResizeRoutines& ResizeRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr ResizeRoutines kRoutines = {WidenFloats, AcrossRows, AlongRows, Finish};
  return kRoutines;
}
template const ResizeRoutines& ResizeRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
