#pragma once

// Compares a vendor's tensors, bit for bit, with what one integer arithmetic (such as LiteRT's)
// computes for a quantized model.

#include "analysis/diagnose/diagnose.h"
#include "runtime/ir/index.h"

namespace assay::analysis {

struct BitDifference {
  std::string tensor;
  //
  int64_t count = 0;
  int64_t size = 0;
  double largest = 0;  // In steps, if it holds integers.
  bool is_integer = false;
  // The tensors since the last ones that the vendor has shown, in the graph's order.
  std::vector<std::string> suspects;
};

struct BitCheck {
  bool is_identical = false;  // Every tensor that the vendor has, whether predicted or not.
  // These two count the tensors whose bits are predicted.
  int64_t matches = 0;
  int64_t mismatches = 0;
  std::optional<BitDifference> first;
  std::string doubt;  // Why the first tensor that differs without being predicted may do so.
  TensorMap outputs;  // The vendor's, and goldens for those that it lacks.
};

// `fused` runs a model from WithIntegerArithmetic. Each node gets the vendor's own inputs where the
// dump has them, so that one difference does not spread.
BitCheck CheckBits(const runtime::Executor& fused, DiagnosisRequest request);

Finding FindingOf(const BitDifference& difference, const runtime::Graph& fused,
                  const std::string& arithmetic);

// The DequantizeLinear that reads these integers, if there is one.
const runtime::Node* DequantizerOf(const std::string& integers, const runtime::GraphIndex& index);

}  // namespace assay::analysis
