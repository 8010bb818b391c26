// Mostly plain loops without branches, which the compiler vectorises for each instruction set.

#include <limits>

#include "kernels/elementwise/operations.simd.h"
#include "kernels/elementwise/run_routines.h"
#include "kernels/rounding/convert.simd.h"
#include "kernels/simd/keys.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

using enum DataType;

// Through this, reading floats as integers breaks no aliasing rule.
template <class T>
struct [[gnu::may_alias]] Element {
  T value;
};

// Calls `body` with a function that gives the run's elements.
template <class T, class Body>
[[gnu::always_inline]] inline void WithReader(Run run, const Body& body) {
  const auto* elements = static_cast<const Element<T>*>(run.elements);
  if (run.repeats) return body([value = elements->value](int64_t) { return value; });
  body([elements](int64_t i) { return elements[i].value; });
}

template <class T, class Result, class Function>
void Loop(Run a, Run b, int count, void* result) {
  const auto each = [count](const auto& x, const auto& y, Element<Result>* __restrict to) {
    for (int i = 0; i < count; ++i)
      to[i].value = Canonical(static_cast<Result>(Function()(x(i), y(i))));
  };
  auto* to = static_cast<Element<Result>*>(result);
  if (a.repeats) {
    const T value = static_cast<const Element<T>*>(a.elements)->value;
    const auto* others = static_cast<const Element<T>*>(b.elements);
    return each([=](int) { return value; }, [=](int i) { return others[i].value; }, to);
  }
  const auto* firsts = static_cast<const Element<T>*>(a.elements);
  WithReader<T>(b, [&](const auto& y) { each([=](int i) { return firsts[i].value; }, y, to); });
}

template <class T>
struct LoopOf {
  template <class Function>
  BinaryLoop operator()(Function /*function*/) const {
    constexpr bool kCompares = std::is_same_v<std::invoke_result_t<Function, T, T>, bool>;
    return Loop<T, std::conditional_t<kCompares, uint8_t, T>, Function>;
  }
};

// A caller's bool may be any byte.
BinaryLoop LoopOfTruths(Native operation) {
  using T = uint8_t;
  if (operation == Native::kAnd)
    return LoopOf<T>()([](T x, T y) -> bool { return (x < y ? x : y) != 0; });
  if (operation == Native::kOr) return LoopOf<T>()([](T x, T y) { return (x | y) != 0; });
  return LoopOf<T>()([](T x, T y) { return (x != 0) != (y != 0); });
}

BinaryLoop Binary(Native operation, DataType type) {
  if (type == kFloat32) return WithFloatOperation<float>(operation, LoopOf<float>());
  if (type == kBool) return IsBitwise(operation) ? LoopOfTruths(operation) : nullptr;
  if (IsComparison(operation)) {
    if (type == kInt32) return WithComparison<int32_t>(operation, LoopOf<int32_t>());
    if (type == kInt64) return WithComparison<int64_t>(operation, LoopOf<int64_t>());
  } else if (IsWrapping(operation)) {
    if (type == kInt16 || type == kUint16)
      return WithWrappingOperation<uint32_t>(operation, LoopOf<uint16_t>());
    if (type == kInt32 || type == kUint32)
      return WithWrappingOperation<uint32_t>(operation, LoopOf<uint32_t>());
    if (type == kInt64 || type == kUint64)
      return WithWrappingOperation<uint64_t>(operation, LoopOf<uint64_t>());
  }
  return nullptr;
}

// Between float32 and float16, where the CPU can, without the detour through float64.
#if defined(__F16C__) && !defined(ASSAY_ISA_IS_PORTABLE)
constexpr int kCastLanes = 8;

__m256 CanonicalFloats(__m256 x) {
  const __m256 nan = _mm256_set1_ps(static_cast<float>(kNan));
  return _mm256_blendv_ps(x, nan, _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
}

void CastVector(const float* from, Float16* to) {
  _mm_storeu_si128(
      reinterpret_cast<__m128i*>(to),
      _mm256_cvtps_ph(CanonicalFloats(_mm256_loadu_ps(from)), _MM_FROUND_TO_NEAREST_INT));
}

void CastVector(const Float16* from, float* to) {
  const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  _mm256_storeu_ps(to, CanonicalFloats(_mm256_cvtph_ps(halves)));
}
#else
constexpr int kCastLanes = kLanes;

template <class From, class To>
void CastVector(const From* from, To* to) {
  const Vec value = CanonicalNan(LoadNarrow(from));
#ifndef ASSAY_ISA_IS_PORTABLE
  if constexpr (std::is_same_v<To, Float16>) return StoreHalvesOfFloats(to, value);
#endif
  StoreNarrow(to, value);
}
#endif

// The last vector is a copy.
template <class From, class To>
void CastVectors(const From* from, int64_t count, To* to) {
  int64_t i = 0;
  for (; i + kCastLanes <= count; i += kCastLanes) CastVector(from + i, to + i);
  From rest[kCastLanes] = {};
  To results[kCastLanes];
  __builtin_memcpy(rest, from + i, (count - i) * sizeof(From));
  CastVector(rest, results);
  __builtin_memcpy(to + i, results, (count - i) * sizeof(To));
}

// Hardware rounds even a 64-bit integer once.
template <class T>
void ToFloats(const void* from, int64_t count, void* to) {
  float* __restrict floats = static_cast<float*>(to);
  if constexpr (std::is_same_v<T, Float16>) {
    CastVectors(static_cast<const T*>(from), count, floats);
  } else if constexpr (std::is_same_v<T, bool>) {
    for (int64_t i = 0; i < count; ++i)
      floats[i] = static_cast<const uint8_t*>(from)[i] != 0 ? 1 : 0;
  } else {
    for (int64_t i = 0; i < count; ++i)
      floats[i] = static_cast<float>(static_cast<const T*>(from)[i]);
  }
}

template <class T>
void OfFloats(const void* from, int64_t count, void* to) {
  const auto* floats = static_cast<const float*>(from);
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  Stored* __restrict results = static_cast<Stored*>(to);
  if constexpr (std::is_same_v<T, Float16>) {
    CastVectors(floats, count, results);
  } else if constexpr (std::is_same_v<T, bool>) {
    for (int64_t i = 0; i < count; ++i) results[i] = floats[i] != 0 ? 1 : 0;
  } else {
    constexpr T kHighest = std::numeric_limits<T>::max();
    constexpr auto kLowest = static_cast<float>(std::numeric_limits<T>::min());
    constexpr auto kBeyond = static_cast<float>(int64_t{kHighest} + 1);
    for (int64_t i = 0; i < count; ++i) {
      const float x = floats[i];
      const float above = x > kLowest ? x : kLowest;
      const auto inside = static_cast<int32_t>(x < kBeyond ? above : 0);
      results[i] = static_cast<T>(x >= kBeyond ? kHighest : inside);
    }
  }
}

CastLoop CastOf(DataType from, DataType to) {
  const DataType other = to == kFloat32 ? from : to;
  if ((from != kFloat32 && to != kFloat32) || other > kBfloat16) return nullptr;
  return WithElementType(other, [=]<class T>(T) -> CastLoop {
    if constexpr (std::is_integral_v<T> || std::is_same_v<T, Float16>) {
      if (to == kFloat32) return ToFloats<T>;
      if constexpr (sizeof(T) < 4 || std::is_same_v<T, int32_t>) return OfFloats<T>;
    }
    return nullptr;
  });
}

// Neither bound is NaN. Below zero the order of the bits is the reverse of that of the values.
void Clamp(const float* __restrict x, int64_t count, float low, float high, float* __restrict to) {
  const auto flipped = [](int32_t bits) { return bits ^ ((bits >> 31) & INT32_MAX); };
  const int32_t lowest = flipped(__builtin_bit_cast(int32_t, low));
  const int32_t highest = flipped(__builtin_bit_cast(int32_t, high));
  for (int64_t i = 0; i < count; ++i) {
    int32_t key = flipped(__builtin_bit_cast(int32_t, x[i]));
    key = key > lowest ? key : lowest;
    key = key < highest ? key : highest;
    to[i] =
        __builtin_isnan(x[i]) ? static_cast<float>(kNan) : __builtin_bit_cast(float, flipped(key));
  }
}

template <class Word>
void WhereOf(const uint8_t* condition, Run then, Run otherwise, int64_t count, void* result) {
  Element<Word>* __restrict to = static_cast<Element<Word>*>(result);
  WithReader<Word>(then, [&](const auto& a) {
    WithReader<Word>(otherwise, [&](const auto& b) {
      for (int64_t i = 0; i < count; ++i) {
        const Word mask = condition[i] != 0 ? ~Word{0} : 0;
        to[i].value = (a(i) & mask) | (b(i) & ~mask);
      }
    });
  });
}

void Where(size_t size, const void* condition, Run then, Run otherwise, int64_t count, void* to) {
  (size == 1   ? WhereOf<uint8_t>
   : size == 2 ? WhereOf<uint16_t>
   : size == 4
       ? WhereOf<uint32_t>
       : WhereOf<uint64_t>)(static_cast<const uint8_t*>(condition), then, otherwise, count, to);
}

// A minimum is the negated maximum of the negated values.
void Extremes(const float* x, const PieceBlock& given, bool largest, float* to) {
  using K = FloatKeys;
  using Vector = K::Vector;
  const PieceBlock pieces = given;
  const auto* words = reinterpret_cast<const int32_t*>(x);
  const int32_t sign = largest ? 0 : INT32_MIN;
  for (int first = 0; first < pieces.count; first += K::kCount) {
    const int64_t count = Least(K::kCount, pieces.count - first);
    Vector best = Vector{} + K::kLowest;
    const auto include = [sign](Vector bits, Vector& keys) {
      const Vector key = K::Of(bits ^ sign);
      keys = key > keys ? key : keys;
    };
    if (pieces.stretches != nullptr) {
      int32_t lanes[K::kCount] = {};
      for (int lane = 0; lane < count; ++lane) {
        const auto [start, length] = pieces.stretches[first + lane];
        Vector keys = best;
        for (int64_t i = 0; i < length - K::kCount; i += K::kCount) {
          __builtin_prefetch(words + start + i + 512);
          include(K::Get(words + start + i), keys);
        }
        include(K::Get(words + start + length - K::kCount), keys);
        lanes[lane] = K::LargestLane(keys);
      }
      best = K::Get(lanes);
    } else {
      const int64_t* starts = pieces.starts + first;
      int64_t gaps = 0;
      for (int lane = 0; lane < K::kCount; ++lane) gaps |= starts[lane] - starts[0] - lane;
      for (int t = 0; t < pieces.terms; ++t) {
        const auto* from = reinterpret_cast<const Element<int32_t>*>(words + pieces.offsets[t]);
        const auto gathered = [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
          return Vector{from[starts[kLane]].value...};
        };
        __builtin_prefetch(from + starts[0] + 64);
        include(gaps == 0 ? K::Get(&from[starts[0]].value)
                          : gathered(std::make_integer_sequence<int, K::kCount>()),
                best);
      }
    }
    const Vector values = K::Value(best);
    const Vector results = K::IsNan(values) ? values : values ^ sign;
    __builtin_memcpy(to + first, &results, count * sizeof(float));
  }
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const RunRoutines& RunRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr RunRoutines kRoutines = {Binary, CastOf, Clamp, Where, Extremes};
  return kRoutines;
}
template const RunRoutines& RunRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
