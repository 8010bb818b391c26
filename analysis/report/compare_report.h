#pragma once

// Writes a comparison as text, JSON or CSV.

#include "analysis/compare/compare.h"

namespace assay::analysis {

// One line: passed or failed, and why.
std::string VerdictOf(const CompareReport& report);

std::string ToText(const CompareReport& report);
formats::Json ToJson(const CompareReport& report);
std::string ToCsv(const CompareReport& report);
// The tensor's name, after its sample's if there is one.
std::string Label(const TensorReport& tensor);
// One sentence on how the tensor compares.
std::string Explanation(const TensorReport& tensor);

// JSON has no infinities, so they and NaN become the strings "inf", "-inf" and "nan".
formats::Json JsonNumber(double value);

}  // namespace assay::analysis
