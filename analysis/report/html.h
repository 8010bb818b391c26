#pragma once

#include "analysis/compare/compare.h"

namespace assay::analysis {

// One page that needs nothing else. `details` are paragraphs of plain text under the headline.
std::string ToHtml(const CompareReport& report, bool passed, const std::string& headline,
                   const std::vector<std::string>& details = {});

}  // namespace assay::analysis
