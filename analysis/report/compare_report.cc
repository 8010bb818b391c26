#include "analysis/report/compare_report.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/compare/metrics.h"
#include "analysis/measure/elements.h"
#include "analysis/report/dataset_summary.h"
#include "base/table.h"

namespace assay::analysis {
namespace {

using formats::Json;

bool IsMeasured(const TensorReport& tensor) {
  return tensor.reading && tensor.reading->problem.empty();
}

// Labels are either equal or not, so measures of distance mean nothing for them.
bool AreLabels(const TensorReport& tensor) {
  return HoldsLabels(tensor.golden.stored.type.value().type);
}

Json ToJson(const TensorReport& tensor) {
  const TensorType& type = tensor.golden.stored.type.value();
  Json json = {{"name", tensor.golden.stored.name},
               {"role", tensor.golden.role},
               {"dtype", NameOf(type.type)},
               {"shape", type.shape},
               {"status", tensor.Status()}};
  if (!tensor.sample.empty()) json.update({{"sample", tensor.sample}, {"source", tensor.source}});
  if (!tensor.reading) return json;
  const Comparison& c = tensor.comparison;
  json.update({{"vendor_name", tensor.vendor_name},
               {"inferences", tensor.reading->notes},
               {"message", Explanation(tensor)}});
  if (!IsMeasured(tensor)) return json;
  json.update({{"identical", c.identical},
               {"tolerance", c.tolerance},
               {"count", c.count},
               {"mismatches", c.mismatches},
               {"nan_mismatches", c.nan_mismatches},
               {"inf_mismatches", c.inf_mismatches}});
  for (const auto& [key, value] : {std::pair{"max_abs_error", c.max_abs_error},
                                   {"mean_abs_error", c.mean_abs_error},
                                   {"max_rel_error", c.max_rel_error},
                                   {"mean_rel_error", c.mean_rel_error},
                                   {"max_ulps", c.max_ulps},
                                   {"cosine", c.cosine},
                                   {"sqnr", c.sqnr},
                                   {"rms", c.rms}}) {
    json[key] = JsonNumber(value);
  }
  json["worst"] = {{"index", c.worst_index},
                   {"golden", JsonNumber(c.worst_golden)},
                   {"vendor", JsonNumber(c.worst_actual)}};
  if (tensor.top)
    json["top_k"] = {{"k", tensor.top->k},
                     {"top_1_agreement", tensor.top->top_1},
                     {"top_k_agreement", tensor.top->top_k}};
  return json;
}

Table::Row RowOf(const TensorReport& tensor, bool is_first_failure) {
  const Comparison& c = tensor.comparison;
  Table::Row row = {(is_first_failure ? "> " : "  ") + tensor.Status(), Label(tensor),
                    ShapeText(tensor.golden.stored.type.value().shape)};
  if (!IsMeasured(tensor) || c.identical) return row;
  const bool are_labels = AreLabels(tensor);
  for (const double error :
       {c.max_abs_error, c.mean_abs_error, c.max_rel_error, c.mean_rel_error, c.max_ulps})
    row.push_back(are_labels ? "" : fmt::format("{:.3g}", error));
  row.insert(row.end(),
             {are_labels ? "" : fmt::format("{:.7f}", c.cosine),
              are_labels ? "" : fmt::format("{:.1f}", c.sqnr), std::to_string(c.mismatches),
              fmt::format("{} {} vs {}", ListText(c.worst_index), NumberText(c.worst_golden),
                          NumberText(c.worst_actual))});
  if (c.nan_mismatches + c.inf_mismatches > 0)
    row.back() +=
        fmt::format("; {} NaN and {} infinite mismatches", c.nan_mismatches, c.inf_mismatches);
  if (tensor.top) row.back() += fmt::format("; top-1 agrees {:.0f}%", 100 * tensor.top->top_1);
  if (tensor.top && tensor.top->k > 1)
    row.back() += fmt::format(", top-{} {:.0f}%", tensor.top->k, 100 * tensor.top->top_k);
  return row;
}

}  // namespace

std::string Label(const TensorReport& tensor) {
  const std::string& name = tensor.golden.stored.name;
  if (tensor.sample.empty()) return name;
  return (tensor.source.empty() ? tensor.sample : tensor.source) + ": " + name;
}

std::string Explanation(const TensorReport& tensor) {
  if (!tensor.reading) return "the vendor has no such tensor; --name-map pairs other names";
  const Comparison& c = tensor.comparison;
  if (!AreLabels(tensor) || !c.problem.empty() || c.mismatches == 0) return c.Summary();
  return fmt::format(
      "{} of {} elements are outside the tolerance ({}); the worst is at {}: expected {}, got {}",
      c.mismatches, c.count, c.tolerance, ListText(c.worst_index), NumberText(c.worst_golden),
      NumberText(c.worst_actual));
}

Json JsonNumber(double value) {
  if (std::isfinite(value)) return value;
  if (std::isnan(value)) return "nan";
  return value > 0 ? "inf" : "-inf";
}

std::string VerdictOf(const CompareReport& report) {
  if (report.task) return ToText(*report.task);
  const auto count = [&](const char* status) {
    return std::ranges::count(report.tensors, status, &TensorReport::Status);
  };
  const int64_t compared = std::ssize(report.tensors) - count("missing");
  if (report.Passed()) {
    return fmt::format("PASSED: {} compared, {} identical{}", compared, count("identical"),
                       report.pairing ? fmt::format(", in {} samples", report.sources.size()) : "");
  }
  const TensorReport* first = report.FirstFailure();
  if (compared == 0 || first == nullptr)
    return "FAILED: nothing was compared; --name-map pairs the vendor's names with the model's";
  if (report.pairing) {
    std::set<std::string> failing;
    for (const TensorReport& tensor : report.tensors) {
      if (tensor.Fails()) failing.insert(tensor.sample);
    }
    const auto place = std::ranges::find(report.sources, first->source) - report.sources.begin();
    return fmt::format("FAILED: {} of {} samples. The first failure is {}: {}", failing.size(),
                       report.sources.size(), Quoted(Label(*first)),
                       report.pairing->results.at(place).empty() ? "the sample has no result"
                                                                 : Explanation(*first));
  }
  return fmt::format("FAILED: {} of {} compared. The first failure is {}: {}", count("failed"),
                     compared, Quoted(Label(*first)), Explanation(*first));
}

std::string ToText(const CompareReport& report) {
  Table table({"  status", "tensor", "shape", "max abs", "mean abs", "max rel", "mean rel", "ULPs",
               "cosine", "SQNR", "mismatches", "worst: golden vs vendor"});
  std::map<std::string, std::vector<std::string>> remarks;  // The tensors that each holds for.
  std::set<std::pair<std::string, std::string>> seen;
  const TensorReport* first_failure = report.FirstFailure();
  for (const TensorReport& tensor : report.tensors) {
    const auto remark = [&](const std::string& text) {
      if (seen.emplace(text, tensor.golden.stored.name).second)
        remarks[text].push_back(tensor.golden.stored.name);
    };
    if (report.pairing ? &tensor == first_failure : tensor.reading || tensor.Fails())
      table.Add(RowOf(tensor, &tensor == first_failure));
    if (!tensor.reading) {
      remark("Without a partner");
      continue;
    }
    for (const std::string& note : tensor.reading->notes) remark("Inferred, " + note);
    // A detector's rows may differ in number.
    if (!report.task)
      remark(IsMeasured(tensor) ? "Tolerance, " + tensor.comparison.tolerance
                                : "Not compared, " + tensor.comparison.problem);
  }
  if (!report.left_over.empty()) remarks["The vendor's, without a partner"] = report.left_over;
  std::string text = report.pairing ? DatasetSummaryText(report) : "";
  if (!report.pairing || (first_failure != nullptr && !report.task)) text += table.Text() + '\n';
  for (const auto& [remark, names] : remarks)
    text += fmt::format("{}: {}\n", remark, QuotedList(names));
  if (!report.proposed_names.empty()) {
    text += fmt::format(
        "By their shapes and values, a file for --name-map would hold:\n  {}\n",
        Json(report.proposed_names).dump(-1, ' ', true, Json::error_handler_t::replace));
  }
  if (!report.suggested_task.empty() && (report.pairing || !report.Passed()))
    text += fmt::format("To judge these outputs as their user would, add --task {}.\n",
                        report.suggested_task);
  return text + VerdictOf(report) + '\n';
}

Json ToJson(const CompareReport& report) {
  const TensorReport* first = report.FirstFailure();
  Json json = {{"passed", report.Passed()},
               {"summary", VerdictOf(report)},
               {"first_failure", first != nullptr ? Json(first->golden.stored.name) : Json()},
               {"tensors", Json::array()},
               {"unpaired_vendor_tensors", report.left_over}};
  for (const TensorReport& tensor : report.tensors) json["tensors"].push_back(ToJson(tensor));
  if (report.pairing) json["dataset"] = DatasetSummaryJson(report);
  if (report.task) json["task"] = ToJson(*report.task);
  if (!report.suggested_task.empty()) json["suggested_task"] = report.suggested_task;
  if (!report.proposed_names.empty()) json["proposed_name_map"] = report.proposed_names;
  return json;
}

std::string ToCsv(const CompareReport& report) {
  const Table::Row columns = {"sample",
                              "name",
                              "status",
                              "vendor_name",
                              "dtype",
                              "shape",
                              "count",
                              "mismatches",
                              "nan_mismatches",
                              "inf_mismatches",
                              "max_abs_error",
                              "mean_abs_error",
                              "max_rel_error",
                              "mean_rel_error",
                              "max_ulps",
                              "cosine",
                              "sqnr",
                              "worst/index",
                              "worst/golden",
                              "worst/vendor",
                              "top_k/top_1_agreement",
                              "top_k/top_k_agreement"};
  Table table(columns);
  for (const TensorReport& tensor : report.tensors) {
    const Json json = ToJson(tensor);
    Table::Row row;
    for (const std::string& column : columns) {
      const Json::json_pointer place('/' + column);
      const Json cell = json.contains(place) ? json[place] : Json("");
      row.push_back(cell.is_string() ? cell.get<std::string>() : cell.dump());
    }
    table.Add(row);
  }
  return table.Csv();
}

}  // namespace assay::analysis
