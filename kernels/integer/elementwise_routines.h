#pragma once

#include <cstdint>

#include "assay/data_type.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

// A Combination in float32.
struct FloatCombination {
  float of_a;
  float of_b;
  float of_product;
  float limit;  // A lane is open if it is not within this of an integer.
  float low;
  float high;
  int32_t zero_point;
};

struct DequantizedDot {
  double sum;
  double magnitudes;  // Of its terms.
};

struct CombineRoutines {
  // to[i] = from[i * stride] - zero.
  void (*centre)(DataType type, const void* from, int64_t stride, int64_t count, int32_t zero,
                 float* to);
  // Stores elements of `size` bytes. Returns whether any is open; their margins are negative.
  bool (*combine)(const FloatCombination& line, const float* a, const float* b, int64_t count,
                  size_t size, void* out, float* margins);
  // Of x and the floats ((weights[i] ^ flip) - zero) * scale, with exact products, in any order.
  DequantizedDot (*dot)(const float* x, const uint8_t* weights, int64_t count, int flip, int zero,
                        float scale);

  template <Isa>
  static const CombineRoutines& For();
};

}  // namespace assay::kernels
