#pragma once

// What an SDK's kernel really read. The dump and the model show a node's operands, but the SDK may
// have rounded or quantized them on the way.

#include "analysis/diagnose/stretch.h"
#include "runtime/allowance/allowance.h"

namespace assay::analysis {

// An operand as the kernel is taken to have got it, and how far it may really have been from that.
struct Operand {
  Tensor value;
  runtime::Radius doubt;
};

// One reading of what the kernel was given. A unit is honest if it is under any of them. Each holds
// for a whole result, so their allowances do not add up.
struct OperandReading {
  std::optional<runtime::WeightRounding> weights;
  // Whether what the dump does not show was rounded to the nearest value, as far as that is known.
  bool is_rounded = true;
  // Whether it was rounded in some unknown way instead, which the bound must then cover.
  bool is_unknown = false;
  bool stores_coordinates = false;
  bool is_fused = false;  // Whether it may have got wider operands than the dump shows.
};

template <class Function>
runtime::Reals Mapped(const Tensor& x, const Function& function) {
  runtime::Reals values = runtime::RealsOf(x);
  for (double& value : values) value = function(value);
  return values;
}

// Of independent errors, this share of their bound can remain in a mean. Flat parts of an image
// repeat one error many times, so no more than 64 of them count as independent.
double CommonShare(int64_t independent);

// The operands of a stretch's nodes, under one reading.
class OperandReader {
 public:
  // Without `wants_doubts`, it may leave out the doubt about one rounding of a float.
  OperandReader(const Stretch& stretch, const Fit& fit, const OperandReading& reading,
                bool wants_doubts)
      : stretch_(stretch), fit_(fit), reading_(reading), wants_doubts_(wants_doubts) {}

  // Input `i` of the subject. `inner` is null unless that is a result which was not dumped.
  Operand Read(const runtime::Subject& subject, size_t i, const Operand* inner) const;

 private:
  void QuantizeWeights(const runtime::Node& node, Operand& operand) const;
  void RoundFloats(const runtime::Node& node, size_t i, bool is_weights, Operand& operand) const;
  bool HasFineLevels(const Quantizer& quantizer) const;
  void QuantizeData(const runtime::Node& node, const std::string& name, Operand& operand) const;
  void QuantizeConstant(const runtime::Node& node, size_t i, Operand& operand) const;

  const Stretch& stretch_;
  const Fit& fit_;
  const OperandReading& reading_;
  bool wants_doubts_;
};

}  // namespace assay::analysis
