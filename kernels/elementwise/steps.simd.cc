// Plain loops without branches, which the compiler vectorises for each instruction set.

#include <utility>

#include "kernels/elementwise/steps_routines.h"
#include "kernels/rounding/convert.simd.h"
#include "kernels/simd/keys.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// Only AVX-512 has an instruction that narrows lanes. Without one, GCC converts each by itself.
template <class T, class Words, int... kLane>
void StoreLowParts(T* to, Words words, std::integer_sequence<int, kLane...> /*lanes*/) {
  using Results [[gnu::vector_size(sizeof...(kLane) * sizeof(T))]] = T;
#ifdef __AVX512F__
  const auto parts = __builtin_convertvector(words, Results);
#else
  using Parts [[gnu::vector_size(sizeof(Words))]] = T;
  const auto all = __builtin_bit_cast(Parts, words);
  const Results parts = __builtin_shufflevector(all, all, (kLane * (4 / sizeof(T)))...);
#endif
  __builtin_memcpy(to, &parts, sizeof(parts));
}

// Adding 1.5 * 2^23 rounds a small number to an integer, and leaves that in the low bits. Rounding
// commutes with a clamp between whole numbers.
template <class T>
void ToStepsOf(const float* x, int64_t count, Steps steps, T* to) {
  constexpr int kCount = kVectorBytes / sizeof(float);
  using Floats [[gnu::vector_size(kVectorBytes)]] = float;
  using Words [[gnu::vector_size(kVectorBytes)]] = int32_t;
  constexpr float kRange = 1 << 8 * sizeof(T);
  const Floats of_nan = Floats{} - steps.zero_point;
  const Floats lowest = of_nan + (std::is_signed_v<T> ? -kRange / 2 : 0);
  const Floats highest = lowest + (kRange - 1);
  const auto zero_point = static_cast<int32_t>(steps.zero_point);
  const auto convert = [=](const float* from, T* results) {
    Floats y;
    __builtin_memcpy(&y, from, sizeof(y));
    y /= steps.scale;
    y = y == y ? y : of_nan;  // NOLINT(misc-redundant-expression)
    y = y > lowest ? y : lowest;
    y = y < highest ? y : highest;
    StoreLowParts(results, __builtin_bit_cast(Words, y + 0x1.8p23F) + zero_point,
                  std::make_integer_sequence<int, kCount>());
  };
  // The last vector overlaps the one before, or is a copy.
  if (count >= kCount) {
    for (int64_t i = 0; i < count - kCount; i += kCount) convert(x + i, to + i);
    return convert(x + count - kCount, to + count - kCount);
  }
  float rest[kCount] = {};
  T results[kCount];
  __builtin_memcpy(rest, x, count * sizeof(float));
  convert(rest, results);
  __builtin_memcpy(to, results, count * sizeof(T));
}

void ToSteps(const float* x, int64_t count, Steps steps, DataType type, void* to) {
  WithElementType(type, [=]<class T>(T) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 2)
      ToStepsOf(x, count, steps, static_cast<T*>(to));
  });
}

// The difference is exact and whole, so the product is zero only if the true one is.
void OfSteps(DataType type, const void* x, int64_t count, Steps steps, float* to) {
  WithElementType(type, [=]<class T>(T) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 2) {
      const T* __restrict from = static_cast<const T*>(x);
      float* __restrict results = to;
      const auto [scale, zero_point] = steps;
      for (int64_t i = 0, end = count; i < end; ++i) {
        const float y = (static_cast<float>(from[i]) - zero_point) * scale + 0.0F;
        results[i] = __builtin_isnan(y) ? static_cast<float>(kNan) : y;
      }
    }
  });
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const StepRoutines& StepRoutines::For() {
  static constexpr StepRoutines kRoutines = {ASSAY_ISA::ToSteps, ASSAY_ISA::OfSteps};
  return kRoutines;
}
template const StepRoutines& StepRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
