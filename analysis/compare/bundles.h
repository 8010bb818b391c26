#pragma once

// Compares sequences and optionals, which a golden calls bundles. A sequence's items are compared
// as ordinary tensors, so what is left to check here is that the vendor has no further items.

#include "analysis/compare/pairing.h"
#include "formats/manifest.h"

namespace assay::analysis {

// Splits each array that has the name of a sequence into its items, along the first axis. That is
// how NumPy saves a list.
formats::Sample Unstacked(formats::Sample vendor, const std::vector<formats::Bundle>& bundles);

// The names that the vendor must not have: each bundle's own, and that of the item after its last.
std::vector<std::string> NamesBeyond(const std::vector<formats::Bundle>& bundles);

// The message for a vendor that has one of those names, or else an empty string.
std::string SurplusOf(const formats::Bundle& bundle, const Pairing& pairing);

}  // namespace assay::analysis
