// Plain loops without branches, which the compiler vectorises for each instruction set.

#include "kernels/integer/elementwise_routines.h"
#include "kernels/integer/words.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

template <class T>
void CentreAs(const void* x, int64_t stride, int64_t count, int32_t zero, float* __restrict to) {
  const T* __restrict from = static_cast<const T*>(x);
  if (stride == 0) {
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<float>(from[0] - zero);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<float>(from[i] - zero);
  }
}

void Centre(DataType type, const void* from, int64_t stride, int64_t count, int32_t zero,
            float* to) {
  switch (type) {
    case DataType::kInt8:
      return CentreAs<int8_t>(from, stride, count, zero, to);
    case DataType::kUint8:
      return CentreAs<uint8_t>(from, stride, count, zero, to);
    case DataType::kInt16:
      return CentreAs<int16_t>(from, stride, count, zero, to);
    default:
      return CentreAs<uint16_t>(from, stride, count, zero, to);
  }
}

template <class T>
bool CombineAs(const FloatCombination line, const float* __restrict a, const float* __restrict b,
               int64_t count, T* __restrict out, float* __restrict margins) {
  uint32_t signs = 0;
  for (int64_t i = 0; i < count; ++i) {
    float steps = a[i] * (line.of_a + b[i] * line.of_product) + b[i] * line.of_b;
    steps = steps > line.low ? steps : line.low;
    steps = steps < line.high ? steps : line.high;
    const float raised = steps + kRounder;
    margins[i] = line.limit - __builtin_fabsf(steps - (raised - kRounder));
    signs |= As<uint32_t>(margins[i]);
    out[i] = static_cast<T>(As<uint32_t>(raised) + line.zero_point);
  }
  return signs >> 31 != 0;
}

bool Combine(const FloatCombination& line, const float* a, const float* b, int64_t count,
             size_t size, void* out, float* margins) {
  return size == 1 ? CombineAs(line, a, b, count, static_cast<uint8_t*>(out), margins)
                   : CombineAs(line, a, b, count, static_cast<uint16_t*>(out), margins);
}

DequantizedDot Dot(const float* __restrict x, const uint8_t* __restrict weights, int64_t count,
                   int flip, int zero, float scale) {
  constexpr int kAtOnce = 64;
  double sums[kAtOnce] = {};
  double magnitudes[kAtOnce] = {};
  const auto add = [&](int64_t first, int64_t lanes) {
    for (int64_t i = 0; i < lanes; ++i) {
      const float weight = static_cast<float>((weights[first + i] ^ flip) - zero) * scale;
      const double term = double{x[first + i]} * weight;
      sums[i] += term;
      magnitudes[i] += __builtin_fabs(term);
    }
  };
  int64_t first = 0;
  for (; first + kAtOnce <= count; first += kAtOnce) add(first, kAtOnce);
  add(first, count - first);
  DequantizedDot dot{};
  for (int64_t i = 0; i < kAtOnce && i < count; ++i) {
    dot.sum += sums[i];
    dot.magnitudes += magnitudes[i];
  }
  return dot;
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const CombineRoutines& CombineRoutines::For() {
  static constexpr CombineRoutines kRoutines = {ASSAY_ISA::Centre, ASSAY_ISA::Combine,
                                                ASSAY_ISA::Dot};
  return kRoutines;
}
template const CombineRoutines& CombineRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
