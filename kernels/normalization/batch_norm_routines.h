#pragma once

#include <cstdint>

#include "kernels/rounding/target.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

// y = (x - mean) * slope + bias, where the slope is scale / sqrt(variance + epsilon) in float64.
// A table has a row for each of these, and a column for each channel or for each element.
enum MapRow { kMeans, kSlopes, kBiases, kOffsets, kGuards, kMapRows };

// Rows of x that follow each other. With `by_element` there is one, and each of its elements has a
// column of the table; otherwise each row has. The table may be overrun by a vector.
struct NormalizedRows {
  DataType type;
  const void* x;
  void* to;
  int rows;
  int length;
  const double* table;
  int64_t pitch;
  bool by_element;
  bool rectifies;  // Only what it settles.
};

constexpr int kBatchNormBlock = 8192;
// For other types than float32 and float16, and for rows that are shorter than kMaxLanes.
constexpr int kWidenedBlock = 2048;

struct BatchNormRoutines {
  // Works out the last two rows of a table from the first three.
  void (*complete)(DataType type, double* table, int64_t pitch);
  // Settles at most a block of elements, and returns the number that it lists in `unsettled`,
  // where some may stand twice.
  int (*normalize)(const NormalizedRows& rows, int* unsettled);

  template <Isa>
  static const BatchNormRoutines& For();
};

}  // namespace assay::kernels
