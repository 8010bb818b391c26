#include "analysis/report/dataset_summary.h"

#include <cmath>

#include <algorithm>

#include "analysis/measure/elements.h"
#include "analysis/report/compare_report.h"
#include "analysis/report/samples_report.h"
#include "base/table.h"
#include "base/text.h"

namespace assay::analysis {
namespace {

using formats::Json;

constexpr size_t kWorstShown = 5;

struct Output {
  std::string name;
  bool are_labels;
  std::vector<std::pair<double, const TensorReport*>> samples;  // The worst first.
  std::vector<double> in_order;
  int64_t passed = 0;

  double Median() const { return Quantile(in_order, 0.5); }
  double PassedShare() const {
    return static_cast<double>(passed) / static_cast<double>(samples.size());
  }
  std::string Text(double figure) const {
    if (std::isinf(figure)) return figure > 0 ? "identical" : "unusable";
    return are_labels ? fmt::format("{:.1f}% equal", 100 * figure)
                      : fmt::format("{:.1f} dB", figure);
  }
};

// The SQNR, or the share of labels that are equal.
double FigureOf(const TensorReport& tensor, bool are_labels) {
  const Comparison& c = tensor.comparison;
  if (!tensor.reading || !c.problem.empty() || c.nan_mismatches + c.inf_mismatches > 0 ||
      std::isnan(c.sqnr))
    return -INFINITY;
  return are_labels ? 1 - static_cast<double>(c.mismatches) /
                              static_cast<double>(std::max<int64_t>(c.count, 1))
                    : c.sqnr;
}

std::vector<Output> OutputsOf(const CompareReport& report) {
  std::vector<Output> outputs;
  for (const TensorReport& tensor : report.tensors) {
    if (tensor.golden.role != "output") continue;
    const auto found = std::ranges::find(outputs, tensor.golden.stored.name, &Output::name);
    Output& output =
        found != outputs.end()
            ? *found
            : outputs.emplace_back(Output{tensor.golden.stored.name,
                                          HoldsLabels(tensor.golden.stored.type.value().type)});
    output.samples.emplace_back(FigureOf(tensor, output.are_labels), &tensor);
    output.in_order.push_back(output.samples.back().first);
    output.passed += tensor.Fails() ? 0 : 1;
  }
  for (Output& output : outputs) std::ranges::sort(output.samples);
  return outputs;
}

std::vector<std::string> WorstSources(const std::vector<Output>& outputs) {
  std::vector<std::string> sources;
  for (size_t rank = 0; rank < kWorstShown; ++rank) {
    for (const Output& output : outputs) {
      if (rank >= output.samples.size() || sources.size() == kWorstShown) continue;
      const TensorReport& tensor = *output.samples[rank].second;
      if (!tensor.comparison.identical && std::ranges::count(sources, tensor.source) == 0)
        sources.push_back(tensor.source);
    }
  }
  return sources;
}

std::vector<std::string> MissingSources(const CompareReport& report) {
  std::vector<std::string> missing;
  for (size_t i = 0; i < report.sources.size(); ++i) {
    if (report.pairing.value().results[i].empty()) missing.push_back(report.sources[i]);
  }
  return missing;
}

}  // namespace

Json DatasetSummaryJson(const CompareReport& report) {
  const std::vector<Output> outputs = OutputsOf(report);
  Json json = {{"samples", report.sources.size()},        {"outputs", Json::array()},
               {"worst_samples", WorstSources(outputs)},  {"stream", report.is_stream},
               {"paired_by", report.pairing.value().how}, {"missing", MissingSources(report)},
               {"strays", report.pairing.value().strays}};
  for (const Output& output : outputs) {
    json["outputs"].push_back({{"name", output.name},
                               {"measure", output.are_labels ? "equal_share" : "sqnr"},
                               {"median", JsonNumber(output.Median())},
                               {"worst", JsonNumber(output.samples[0].first)},
                               {"worst_sample", output.samples[0].second->source},
                               {"passed_share", output.PassedShare()}});
    for (const double figure : output.in_order)
      json["outputs"].back()["by_sample"].push_back(JsonNumber(figure));
  }
  for (size_t i = 0; i < report.sources.size(); ++i)
    json["pairs"].push_back(
        {{"source", report.sources[i]}, {"result", report.pairing.value().results[i]}});
  return json;
}

std::string DatasetSummaryText(const CompareReport& report) {
  const std::vector<Output> outputs = OutputsOf(report);
  Table table(
      {"output", "median", "worst", report.task ? "within tolerance" : "passed", "worst sample"});
  for (const Output& output : outputs) {
    table.Add({output.name, output.Text(output.Median()), output.Text(output.samples[0].first),
               fmt::format("{} of {}", output.passed, output.samples.size()),
               output.samples[0].second->source});
  }
  std::vector<std::string> pairs;
  for (size_t i = 0; i < report.sources.size() && pairs.size() < 2; ++i) {
    if (!report.pairing.value().results[i].empty())
      pairs.push_back(Quoted(report.sources[i]) + " with " +
                      Quoted(report.pairing.value().results[i]));
  }
  std::string text = fmt::format("{}\nResults were paired by {}: {}{}.\n", table.Text(),
                                 report.pairing.value().how, Join(pairs, ", "),
                                 report.sources.size() > 2 ? " and so on" : "");
  for (const Output& output : outputs) {
    if (report.is_stream && !output.are_labels)
      text += fmt::format("{} is the error of {} by frame.\n", ErrorPlot(output.in_order),
                          Quoted(output.name));
  }
  if (report.task && report.task->name == "detect")
    text += "The table compares rows in place, so boxes that only changed places count there.\n";
  // A task names its own.
  const auto worst = report.task ? std::vector<std::string>() : WorstSources(outputs);
  for (const auto& [heading, names] :
       {std::pair{"The worst samples", worst},
        {"Samples without a result", MissingSources(report)},
        {"Files that were not used", report.pairing.value().strays}}) {
    if (!names.empty()) text += fmt::format("{}: {}\n", heading, QuotedList(names));
  }
  return text + '\n';
}

}  // namespace assay::analysis
