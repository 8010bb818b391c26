#pragma once

// Matches a vendor's tensors with the model's by their names. SDKs mangle, decorate or drop names,
// so this tries the user's name map, each SDK's known changes, shortened names and positions, in
// that order.

#include <map>

#include "formats/stored_tensor.h"

namespace assay::analysis {

struct Partner {
  formats::StoredTensor stored;
  std::string how;  // Empty if the names are equal.
};

struct Pairing {
  std::map<std::string, Partner> partners;  // By the model's name.
  std::vector<std::string> left_over;       // The vendor's names.
};

// `outputs` are those of `names` that the model returns, in its order. Fails where one of the
// vendor's names fits two of the model's.
Pairing PairTensors(const std::vector<std::string>& names, const std::vector<std::string>& outputs,
                    const std::vector<formats::StoredTensor>& vendor,
                    const std::map<std::string, std::string>& name_map);

}  // namespace assay::analysis
