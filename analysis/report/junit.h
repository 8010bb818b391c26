#pragma once

// A comparison as JUnit XML, which CI systems can show: a test case for each tensor, or one for the
// task.

#include "analysis/compare/compare.h"

namespace assay::analysis {

std::string ToJunit(const CompareReport& report);
// One failed test, for a comparison that could not be made.
std::string ErrorAsJunit(const std::string& message);
// Whether a file that starts with this text is JUnit XML.
bool IsJunit(std::string_view start);

}  // namespace assay::analysis
