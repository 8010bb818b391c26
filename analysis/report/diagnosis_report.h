#pragma once

// A diagnosis as text, as JSON and as an HTML page.

#include "analysis/diagnose/diagnose.h"

namespace assay::analysis {

// The verdict, in one sentence.
std::string Headline(const Diagnosis& diagnosis);
// What to do now; empty after a pass.
std::string NextStep(const Diagnosis& diagnosis);
// The findings, and how they were reached.
std::vector<std::string> Paragraphs(const Diagnosis& diagnosis);

std::string ToText(const Diagnosis& diagnosis);
formats::Json ToJson(const Diagnosis& diagnosis);
// `remarks` come from whoever ran the SDK.
std::string ToHtml(const Diagnosis& diagnosis, const runtime::Executor& executor,
                   const std::vector<std::string>& remarks = {}, const std::string& next_step = {});

}  // namespace assay::analysis
