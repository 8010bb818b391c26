#pragma once

// The one renderer of HTML pages. A page is the files in page/, with the report embedded as JSON,
// so it loads nothing else. Its scripts draw a section for each key that the JSON has, and put
// names into the page only as text.

#include "analysis/compare/compare.h"

namespace assay::analysis {

// `report` needs the keys `title`, `summary` and `passed`. page/main.js shows which others it may
// have.
std::string RenderPage(const formats::Json& report);

// The page of a comparison, with pictures of its tensors. `fields` are added to its JSON.
std::string PageOf(const CompareReport& report, const formats::Json& fields);

// `golden` and `vendor` say what was compared.
std::string ToHtml(const CompareReport& report, const std::string& golden,
                   const std::string& vendor);

}  // namespace assay::analysis
