#pragma once

// Measures the difference between two tensors, and tests it against a tolerance. The tensors are
// read in blocks, so neither needs to fit in memory.

#include "analysis/measure/elements.h"
#include "assay/compare.h"
#include "formats/stored_tensor.h"

namespace assay::analysis {

// Whether no limit at all is given.
bool IsDefault(const Tolerance& tolerance);

// Both have a type, and the same number of elements.
Comparison CompareStored(const formats::StoredTensor& golden, const formats::StoredTensor& actual,
                         const Tolerance& tolerance);

struct BlockPair {
  int64_t first;
  int count;
  // As float64, padded with zeros to whole vectors.
  double* golden;
  double* actual;
  const std::byte* golden_bytes;
  const std::byte* actual_bytes;
};

void ForEachBlock(const formats::StoredTensor& golden, const formats::StoredTensor& actual,
                  const std::function<void(const BlockPair&)>& visit);

// The shortest text that tells the value apart, as float32 if it is one.
std::string NumberText(double value);

}  // namespace assay::analysis
