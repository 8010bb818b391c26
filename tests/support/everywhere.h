#pragma once

// Seeded inputs of every awkward kind, and runs on every instruction set.

#include <random>

#include "assay/gtest.h"
#include "runtime/ir/call.h"
#include "tests/oracle/number.h"

namespace assay::test {

using enum DataType;

enum class Values {
  kNormal,
  kPixels,      // Whole numbers, which make ties.
  kCancelling,  // A few large values and their negatives, among small ones.
  kWide,        // From subnormal to nearly overflowing.
  kSparse,      // Mostly zeros of both signs.
  kSpecial,     // With infinities and NaNs.
  kConstant,
};

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  double Uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
  }
  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }

  DataType FloatType() {
    return OneOf({kFloat32, kFloat32, kFloat32, kFloat32, kFloat16, kBfloat16, kFloat64});
  }
  Values Kind() { return static_cast<Values>(Between(0, static_cast<int>(Values::kConstant))); }
  // Around the edges of vectors and tiles.
  int64_t EdgeLength() { return OneOf<int64_t>({1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33}); }
  Tensor Make(DataType type, const Shape& shape, Values kind);

 private:
  double Value(DataType type, Values kind);
  std::mt19937_64 engine_;
};

// The kernels' counters, summed over the instruction sets.
struct Tiers {
  int64_t second = 0;
  int64_t exact = 0;
  int64_t assumed_ties = 0;
  int64_t winograd_blocks = 0;
  int64_t depthwise_bands = 0;
  int64_t kept_bytes = 0;  // Of what products have derived from constant weights.
};

// Expects `expected`, bit for bit, on every instruction set. Adds the refinements to `tiers`.
void ExpectEverywhere(const std::string& op_type, const std::string& attributes,
                      const runtime::Tensors& inputs, const Tensor& expected, Tiers& tiers);

}  // namespace assay::test
