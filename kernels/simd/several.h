#pragma once

// Several vectors that take each operation in turn. A series is a long chain of dependent
// operations, and a CPU does not look far enough ahead to overlap one vector's chain with the next.

#include <utility>

#include "kernels/simd/vec.h"

namespace assay::kernels::ASSAY_ISA {

// Calls `body(i)` for each i below kCount, unrolled.
template <int kCount, class Body>
[[gnu::always_inline]] inline void Unrolled(const Body& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) __attribute__((always_inline)) {
    (body(std::integral_constant<int, kIndex>()), ...);
  }
  (std::make_integer_sequence<int, kCount>());
}

template <int kCount>
struct Several {
  Several() = default;
  explicit Several(double value) {
    Unrolled<kCount>([&](int i) { of[i] = Vec(value); });
  }

  Vec of[kCount];
};

// Applies a function of vectors to one of each, or to several.
template <class Function, class... Others>
inline Vec Map(const Function& function, Vec first, Others... others) {
  return function(first, others...);
}

template <class Function, int kCount, class... Others>
inline Several<kCount> Map(const Function& function, const Several<kCount>& first,
                           const Others&... others) {
  Several<kCount> result;
  Unrolled<kCount>([&](int i) { result.of[i] = function(first.of[i], others.of[i]...); });
  return result;
}

template <int kCount>
inline Several<kCount> operator+(const Several<kCount>& a, const Several<kCount>& b) {
  return Map([](Vec x, Vec y) { return x + y; }, a, b);
}

template <int kCount>
inline Several<kCount> operator-(const Several<kCount>& a, const Several<kCount>& b) {
  return Map([](Vec x, Vec y) { return x - y; }, a, b);
}

template <int kCount>
inline Several<kCount> operator/(const Several<kCount>& a, const Several<kCount>& b) {
  return Map([](Vec x, Vec y) { return x / y; }, a, b);
}

template <int kCount>
inline Several<kCount> operator*(const Several<kCount>& a, const Several<kCount>& b) {
  return Map([](Vec x, Vec y) { return x * y; }, a, b);
}

template <int kCount>
inline Several<kCount> MulAdd(const Several<kCount>& a, const Several<kCount>& b,
                              const Several<kCount>& c) {
  return Map([](Vec x, Vec y, Vec z) { return MulAdd(x, y, z); }, a, b, c);
}

}  // namespace assay::kernels::ASSAY_ISA
