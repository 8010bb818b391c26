// Vectors run past the end of a row into the next, so that short rows need no scalar code.

#include <utility>

#include "kernels/pool/pool_routines.h"
#include "kernels/simd/keys.h"
#include "kernels/simd/ordered.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

template <class K>
struct Maximum {
  using Input = typename K::Element;  // NOLINT(readability-redundant-typename): for Clang 14.
  using Element = Input;
  using Vector = typename K::Vector;  // NOLINT(readability-redundant-typename): for Clang 14.
  static constexpr Element kIdentity = K::kLowest;

  static Vector Read(const Input* from) { return K::Of(K::Get(from)); }
  template <class V>
  static V Combine(V a, V b) {
    return a > b ? a : b;
  }
  Vector Finish(Vector key, int64_t /*row*/, int64_t /*column*/) const { return K::Value(key); }
};

template <Averaged kWhat>
struct Average {
  using Input = float;
  using Element = double;
  using Vector [[gnu::vector_size(sizeof(Vec))]] = double;
  static constexpr Element kIdentity = kWhat == Averaged::kLeast ? kInfinity : 0;

  // Taking one from the bits of zero makes a NaN, which Lesser passes over.
  static Vector Read(const Input* from) {
    Vec x = LoadFloats(from);
    if constexpr (kWhat != Averaged::kValues) x = Abs(x);
    if constexpr (kWhat == Averaged::kLeast) x = Lesser(FromBits(ToBits(x) - 1), Vec(kInfinity));
    return __builtin_bit_cast(Vector, ToBits(x));
  }
  template <class V>
  static V Combine(V a, V b) {
    if constexpr (kWhat == Averaged::kLeast) return a < b ? a : b;
    return a + b;
  }
  Vector Finish(Vector sum, int64_t row, int64_t column) const {
    return sum / __builtin_bit_cast(
                     Vector, ToBits(Vec(row_divisors[row]) * Load(column_divisors + column)));
  }

  const double* row_divisors;
  const double* column_divisors;
};

template <class Op>
class Pooling {
 public:
  using Input = typename Op::Input;      // NOLINT(readability-redundant-typename): for Clang 14.
  using Element = typename Op::Element;  // NOLINT(readability-redundant-typename): for Clang 14.

  [[gnu::flatten]] static void Run(const Op op, const PoolBand band, void* to) {
    Down(band);
    const PoolAxis& axis = band.across;
    const auto slide = axis.stride == 1   ? OfTaps<1>(axis.taps)
                       : axis.stride == 2 ? OfTaps<2>(axis.taps)
                       : axis.stride == 3 ? Across<3, 0>
                       : axis.stride == 4 ? Across<4, 0>
                                          : Across<0, 0>;
    slide(op, band, static_cast<Element*>(to));
  }

 private:
  using Vector = typename Op::Vector;  // NOLINT(readability-redundant-typename): for Clang 14.
  static constexpr int kCount = sizeof(Vector) / sizeof(Element);
  static constexpr Vector kIdentity = Vector{} + Op::kIdentity;
  static_assert(5 * sizeof(Vector) <= kPoolOverrun);

  static Vector Get(const Element* from) {
    Vector values;
    __builtin_memcpy(&values, from, sizeof(values));
    return values;
  }
  static void Put(Element* to, Vector values) { __builtin_memcpy(to, &values, sizeof(values)); }

  // `kLines` is zero if it is not known.
  template <int kLines, class Read>
  static void CombineLines(const Input* volume, const int64_t* lines, int64_t line_count,
                           int64_t count, Element* to, const Read& read) {
    const Input* from[kLines + 1];
    for (int line = 0; line < kLines; ++line) from[line] = volume + lines[line];
    for (int64_t i = 0; i < count; i += kCount) {
      Vector result = kIdentity;
#pragma GCC unroll 3
      for (int64_t line = 0; line < (kLines == 0 ? line_count : kLines); ++line)
        result = Op::Combine(result, read((kLines == 0 ? volume + lines[line] : from[line]) + i));
      Put(to + i, result);
    }
  }

  static void Down(const PoolBand& band) {
    const PoolAxis& across = band.across;
    const auto* volume = static_cast<const Input*>(band.volume);
    const auto* const end = static_cast<const Input*>(band.end);
    const int64_t count = Least(across.inputs, across.room - across.pad_before);
    const auto read = [](const Input* from) { return Op::Read(from); };
    const auto read_before_end = [end](const Input* from) {
      Input copy[kCount] = {};
      __builtin_memcpy(copy, from, Least(kCount, end - from) * sizeof(Input));
      return Op::Read(copy);
    };
    auto* to = static_cast<Element*>(band.work);
    for (int64_t done = 0, row = band.first_row; done < band.rows; ++done, to += across.room) {
      for (int64_t i = 0; i < across.pad_before; i += kCount) Put(to + i, kIdentity);
      Element* inside = to + across.pad_before;
      const int64_t* lines = band.lines + band.starts[row];
      const int64_t line_count = band.starts[row + 1] - band.starts[row];
      if (line_count > 0 && end - (volume + lines[line_count - 1]) < count + kCount) [[unlikely]] {
        CombineLines<0>(volume, lines, line_count, count, inside, read_before_end);
      } else if (line_count == 2) {
        CombineLines<2>(volume, lines, 2, count, inside, read);
      } else if (line_count == 3) {
        CombineLines<3>(volume, lines, 3, count, inside, read);
      } else {
        CombineLines<0>(volume, lines, line_count, count, inside, read);
      }
      for (int64_t i = count; i < across.room - across.pad_before; i += kCount)
        Put(inside + i, kIdentity);
      if (++row == band.volume_rows) {
        row = 0;
        volume += band.volume_size;
      }
    }
  }

  template <int... kLane>
  static Vector EverySecond(Vector a, Vector b, std::integer_sequence<int, kLane...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (2 * kLane)...);
  }

  template <int... kLane>
  static Vector EveryThird(Vector a, Vector b, Vector c,
                           std::integer_sequence<int, kLane...> /*lanes*/) {
    const Vector some = __builtin_shufflevector(a, b, (3 * kLane % (2 * kCount))...);
    return __builtin_shufflevector(some, c,
                                   (3 * kLane < 2 * kCount ? kLane : 3 * kLane - kCount)...);
  }

  // The results of a vector of windows, of which `count` exist. What is not known is zero.
  template <int kStride, int kTaps>
  static Vector Windows(const Element* from, const PoolAxis& axis, int64_t count) {
    const auto slide = [&](const Element* first, const auto& get) {
      auto result = get(first);
#pragma GCC unroll 2
      for (int64_t tap = 1; tap < (kTaps == 0 ? axis.taps : kTaps); ++tap)
        result = Op::Combine(result, get(first + tap * axis.dilation));
      return result;
    };
    if constexpr (kStride == 1) return slide(from, Get);
    const auto at = [&](int vector) { return slide(from + vector * kCount, Get); };
    constexpr auto kEachLane = std::make_integer_sequence<int, kCount>();
    if constexpr (kStride == 2) return EverySecond(at(0), at(1), kEachLane);
    if constexpr (kStride == 3) return EveryThird(at(0), at(1), at(2), kEachLane);
    if constexpr (kStride == 4) {
      return EverySecond(EverySecond(at(0), at(1), kEachLane), EverySecond(at(2), at(3), kEachLane),
                         kEachLane);
    }
    Element results[kCount] = {};
    for (int64_t i = 0; i < Least(count, kCount); ++i)
      results[i] = slide(from + i * axis.stride, [](const Element* one) { return *one; });
    return Get(results);
  }

  template <int kStride>
  static auto OfTaps(int64_t taps) -> void (*)(Op, PoolBand, Element*) {
    return taps == 2 ? Across<kStride, 2> : taps == 3 ? Across<kStride, 3> : Across<kStride, 0>;
  }

  template <int kStride, int kTaps>
  [[gnu::flatten]] static void Across(const Op op, const PoolBand band, Element* to) {
    const PoolAxis& axis = band.across;
    const auto* from = static_cast<const Element*>(band.work);
    const Element* const last = to + band.rows * axis.outputs;
    for (int64_t row = band.first_row; to != last; to += axis.outputs, from += axis.room) {
      for (int64_t i = 0; i < axis.outputs; i += kCount) {
        const Vector values =
            op.Finish(Windows<kStride, kTaps>(from + i * (kStride == 0 ? axis.stride : kStride),
                                              axis, axis.outputs - i),
                      row, i);
        if (last - (to + i) >= kCount) [[likely]] {
          Put(to + i, values);
        } else {
          Element copy[kCount];
          Put(copy, values);
          __builtin_memcpy(to + i, copy, (last - (to + i)) * sizeof(Element));
        }
      }
      if (++row == band.volume_rows) row = 0;
    }
  }
};

void Maxima(DataType type, const PoolBand& band, void* to) {
  const auto with = [&]<class K>(K) { Pooling<Maximum<K>>::Run({}, band, to); };
  switch (type) {
    case DataType::kFloat32:
      return with(FloatKeys{});
    case DataType::kFloat64:
      return with(Keys<int64_t, 0x7FF0000000000000, 0x7FF8000000000000>{});
    case DataType::kFloat16:
      return with(Keys<int16_t, 0x7C00, 0x7E00>{});
    case DataType::kInt8:
      return with(Keys<int8_t>{});
    default:
      return with(Keys<uint8_t>{});
  }
}

void Averages(Averaged what, const PoolBand& band, const double* row_divisors,
              const double* column_divisors, double* to) {
  using enum Averaged;
  const auto with = [&]<class Op>(Op) {
    Pooling<Op>::Run({row_divisors, column_divisors}, band, to);
  };
  if (what == kValues) return with(Average<kValues>{});
  if (what == kMagnitudes) return with(Average<kMagnitudes>{});
  with(Average<kLeast>{});
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const PoolRoutines& PoolRoutines::For() {
  static constexpr PoolRoutines kRoutines = {ASSAY_ISA::Maxima, ASSAY_ISA::Averages};
  return kRoutines;
}
template const PoolRoutines& PoolRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
