#pragma once

// `assay probe make`, `judge` and `run`: write the probes of analysis/probes, and turn an SDK's
// results on them into a support table.

#include "workflows/workflow.h"

namespace assay::workflows {

struct ProbeList : Success {
  fs::path folder;
  std::vector<std::string> names;
};

enum class ProbeStatus {
  kRight,
  kRefused,
  kComputedAs,
  kWrong,
  kNotRun,
  kCrashed,
  kDegraded,
  kConverted
};

struct SupportTable {
  struct Row {
    std::string probe;
    ProbeStatus status;
    std::string detail;
    std::string limit;  // See Probe.
    // The SDK takes it, but on a CPU, or with a larger error than its arithmetic explains.
    bool is_better_avoided = false;
  };

  std::vector<Row> rows;
  std::string backend;  // If assay ran it.
  fs::path target_file;

  int64_t Count(ProbeStatus status) const;
  bool Passed() const;
};

ProbeList Perform(const commands::ProbeMake& request, const Monitor& monitor);
std::string ToText(const ProbeList& report);
Json ToJson(const ProbeList& report);

SupportTable Perform(const commands::ProbeJudge& request, const Monitor& monitor);
SupportTable Perform(const commands::ProbeRun& request, const Monitor& monitor);
std::string ToText(const SupportTable& report);
Json ToJson(const SupportTable& report);

// The limits that a table of the operators' probes shows, as a file for --target.
std::string TargetFileOf(const SupportTable& table);

}  // namespace assay::workflows
