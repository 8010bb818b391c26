#pragma once

// Pooling in two passes over a band of output rows. The first combines the input rows under each
// output row, whatever axes they come from, and the second slides along the result.

#include <cstdint>

#include "assay/data_type.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

constexpr int kPoolOverrun = 320;  // In bytes.

// The last axis. It is padded to `room` elements, which is more than the windows reach.
struct PoolAxis {
  int64_t inputs;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t pad_before;
  int64_t outputs;
  int64_t room;
};

// A volume is one channel of one image. The band may run on into the next ones.
struct PoolBand {
  const void* volume;
  const void* end;  // Of the tensor.
  int64_t volume_size;
  int64_t volume_rows;
  // Output row r of a volume reads the input rows at lines[starts[r]] up to lines[starts[r + 1]].
  const int64_t* starts;
  const int64_t* lines;
  int64_t first_row;
  int64_t rows;
  PoolAxis across;
  void* work;  // `room` elements for each row, and then the overrun.
};

// What is averaged over a window of float32 values.
enum class Averaged { kValues, kMagnitudes, kLeast /* Below the least magnitude but zero. */ };

struct PoolRoutines {
  // Of float16, float32, float64, int8 and uint8.
  void (*maxima)(DataType type, const PoolBand& band, void* to);
  // A window's divisor is that of its row within the volume times that of its column. The latter
  // may be overrun by a vector.
  void (*averages)(Averaged what, const PoolBand& band, const double* row_divisors,
                   const double* column_divisors, double* to);

  template <Isa>
  static const PoolRoutines& For();
};

}  // namespace assay::kernels
