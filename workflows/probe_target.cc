// Turns the results of the operators' probes into a target file.

#include <algorithm>

#include "runtime/ir/schema.h"
#include "workflows/probe.h"

namespace assay::workflows {
namespace {

using enum ProbeStatus;
using Row = SupportTable::Row;

// A degraded result comes from the probe's values, and not from the operator.
bool IsTaken(const Row& row) {
  return row.status == kRight || row.status == kConverted || row.status == kDegraded ||
         row.is_better_avoided;
}

std::string Reason(const Row& row) {
  if (row.status == kComputedAs) return "computed as " + row.detail;
  if (row.status == kRight || row.detail.find("fell back") != std::string::npos) return "on a CPU";
  if (row.status == kWrong) return row.is_better_avoided ? "coarse" : "wrong";
  return row.status == kCrashed ? "crashes" : "refused";
}

// Lines of at most 100 columns, each with `start` in front.
std::string Wrapped(const std::vector<std::string>& names, const std::string& start) {
  constexpr size_t kWidth = 99;
  std::vector<std::string> lines = {start};
  for (const std::string& name : names) {
    if (lines.back().size() + name.size() + 2 > kWidth) lines.push_back(start);
    lines.back() += ' ' + name + ',';
  }
  lines.back().pop_back();
  return Join(lines, "\n") + '\n';
}

// The numbers N of the probes `fact`=N, with whether the SDK takes each.
std::map<int64_t, bool> Series(const SupportTable& table, const std::string& fact) {
  std::map<int64_t, bool> series;
  for (const Row& row : table.rows) {
    if (row.limit.starts_with(fact + '='))
      series[ParseInteger(row.limit.substr(fact.size() + 1)).value()] = IsTaken(row);
  }
  return series;
}

// The limits on opsets, ranks and types. Most probes have opset 13 and rank 4, so each range
// extends from there for as long as the SDK takes every step.
std::string ModelLimits(const SupportTable& table) {
  std::string text;
  const auto add = [&](const char* key, const std::map<int64_t, bool>& series, int64_t last,
                       int step) {
    while (series.contains(last + step) && series.at(last + step)) last += step;
    if (series.contains(last + step)) text += fmt::format("- {}: {}\n", key, last);
  };
  add("min_opset", Series(table, "opset"), 13, -1);
  add("max_opset", Series(table, "opset"), 13, 1);
  add("max_rank", Series(table, "rank"), 4, 1);
  for (const Row& row : table.rows) {
    if (row.limit.starts_with("type=") && !IsTaken(row))
      text += fmt::format("- without_types: {}\n", row.limit.substr(5));
  }
  return text;
}

}  // namespace

std::string TargetFileOf(const SupportTable& table) {
  std::vector<std::string> taken;
  std::map<std::string, std::vector<std::string>> left_out;  // By reason.
  for (const Row& row : table.rows) {
    if (runtime::FindOperator(row.limit) == nullptr) continue;
    if (IsTaken(row)) {
      taken.push_back(row.limit);
    } else {
      left_out[row.status == kComputedAs ? "wrong" : Reason(row)].push_back(row.limit);
    }
  }
  ASSAY_REQUIRE(!taken.empty(), "the SDK takes no operator, so there is no target to write");
  std::map<std::string, std::string> lists;
  std::set<std::string> avoided;
  for (const Row& row : table.rows) {
    const std::string op = Split(row.limit, ":")[0];
    if (runtime::FindOperator(op) == nullptr || row.status == kNotRun ||
        (IsTaken(row) && !row.is_better_avoided))
      continue;
    if (row.is_better_avoided && avoided.contains(op)) continue;
    if (row.is_better_avoided) avoided.insert(row.limit);
    // In `only` a name without a domain stands for all domains, so the others must be named here.
    if (std::ranges::count(taken, op) + std::ranges::count(taken, runtime::NodeOfType(op).op_type) >
        0)
      lists[row.is_better_avoided ? "avoid" : "without"] +=
          fmt::format("    - \"{}\" # {}\n", row.limit, Reason(row));
  }
  std::string text = fmt::format(
      "# Written by `assay probe run --operators -o FILE`.\n- measured_on: {}\n{}- only: [\n{}  "
      "]\n",
      Json(table.backend).dump(), ModelLimits(table), Wrapped(taken, "   "));
  for (const auto& [reason, names] : left_out)
    text += fmt::format("  # Left out, {}:\n{}", reason, Wrapped(names, "  #  "));
  for (const auto& [key, lines] : lists) text += fmt::format("- {}:\n{}", key, lines);
  return text;
}

}  // namespace assay::workflows
