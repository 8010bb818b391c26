#pragma once

#include "analysis/diagnose/diagnose.h"

namespace assay::analysis {

std::string ToText(const Diagnosis& diagnosis);
formats::Json ToJson(const Diagnosis& diagnosis);
std::string ToHtml(const Diagnosis& diagnosis);

}  // namespace assay::analysis
