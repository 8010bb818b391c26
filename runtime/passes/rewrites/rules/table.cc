// The list of all families of rules. Each is defined in the file of its name.

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {

Rules ActivationRules();
Rules ArithmeticRules();
Rules AttentionRules();
Rules BatchNormRules();
Rules ConvolutionRules();
Rules CumulativeRules();
Rules EinsumRules();
Rules ElementaryRules();
Rules FourierRules();
Rules GridSampleRules();
Rules IndexingRules();
Rules LogicRules();
Rules MovementRules();
Rules NormalizationRules();
Rules Im2ColRules();
Rules PluginRules();
Rules PoolingRules();
Rules ProductRules();
Rules QuantizedRules();
Rules RankRules();
Rules SortingRules();
Rules RecurrentRules();
Rules RegionRules();
Rules ResizeRules();
Rules SteppedRules();
Rules TypeRules();

const Rules& AllRules() {
  static const Rules kAll = [] {
    Rules all;
    for (const auto family :
         {ActivationRules, ArithmeticRules, AttentionRules,  BatchNormRules,     ConvolutionRules,
          CumulativeRules, EinsumRules,     ElementaryRules, FourierRules,       GridSampleRules,
          IndexingRules,   LogicRules,      MovementRules,   NormalizationRules, Im2ColRules,
          PluginRules,     PoolingRules,    ProductRules,    QuantizedRules,     RankRules,
          SortingRules,    RecurrentRules,  RegionRules,     ResizeRules,        SteppedRules,
          TypeRules})
      std::ranges::copy(family(), std::back_inserter(all));
    return all;
  }();
  return kAll;
}

}  // namespace assay::runtime::rewrites
