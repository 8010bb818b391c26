#pragma once

// `assay compare`: runs the comparison of analysis/compare, and writes its reports.

#include "analysis/report/compare_report.h"
#include "workflows/workflow.h"

namespace assay::workflows {

analysis::CompareReport Perform(const commands::Compare& request, const Monitor& monitor);

// If `path` holds the JUnit file of an earlier run, replaces it by one with this failure, so that
// CI does not take the old result for the new one. Any other file is left alone.
void ReportErrorAsJunit(const fs::path& path, const std::string& message);

}  // namespace assay::workflows
