#include "analysis/report/html.h"

#include <algorithm>

#include "analysis/report/compare_report.h"
#include "analysis/report/pictures.h"
#include "base/text.h"

namespace assay::analysis {
namespace {

using formats::Json;

struct PageFile {
  std::string_view name;
  std::string_view text;
};

constexpr PageFile kFiles[] = {
#include "report_page.inc"
};

// The side of a tensor's pictures, by its rank among the tensors. A pixel takes 4 bytes, so the
// three sizes add up to at most 2.5 + 2.5 + 3.5 MB.
int64_t PictureSide(size_t rank) {
  if (rank < 24) return 160;
  if (rank < 300) return 48;
  return rank < 2500 ? 20 : 0;
}

void AddAllPictures(const CompareReport& report, Json& tensors) {
  std::vector<size_t> order;
  for (size_t i = 0; i < report.tensors.size(); ++i) {
    const TensorReport& tensor = report.tensors[i];
    if (tensor.comparison.count > 0 && tensor.golden.stored.open) order.push_back(i);
  }
  const TensorReport* first = report.FirstFailure();
  std::ranges::stable_sort(order, {}, [&](size_t i) {
    return std::pair{&report.tensors[i] != first, report.tensors[i].Rank()};
  });
  for (size_t rank = 0; rank < order.size() && PictureSide(rank) > 0; ++rank)
    AddPictures(report.tensors[order[rank]], PictureSide(rank), tensors[order[rank]]);
}

std::string NextStepOf(const CompareReport& report) {
  if (report.Passed()) return "";
  if (!report.proposed_names.empty())
    return fmt::format(
        "Save `{}` to a file, and give it with `--name-map`.",
        Json(report.proposed_names).dump(-1, ' ', true, Json::error_handler_t::replace));
  const std::string diagnose =
      "`assay diagnose` says whether this is rounding, and if not, which node is at fault.";
  if (report.suggested_task.empty()) return diagnose;
  return fmt::format("`--task {}` judges these outputs as their user would. {}",
                     report.suggested_task, diagnose);
}

}  // namespace

std::string ToHtml(const CompareReport& report, const std::string& golden,
                   const std::string& vendor) {
  return PageOf(report, {{"title", report.model.empty() ? golden : report.model},
                         {"subtitle", golden + " against " + vendor},
                         {"next", NextStepOf(report)}});
}

std::string PageOf(const CompareReport& report, const Json& fields) {
  Json json = ToJson(report);
  json.update(fields);
  json["lowest_decade"] = kLowestDecade;
  for (size_t i = 0; report.task && i < report.task->worst.size(); ++i)
    json["task"]["worst"][i].update(report.task->worst[i].drawing);
  AddAllPictures(report, json["tensors"]);
  return RenderPage(json);
}

std::string RenderPage(const Json& report) {
  std::map<std::string, std::string> parts;  // By extension.
  for (const auto& [name, text] : kFiles) parts[Split(name, ".").back()] += text;
  // With every '<' escaped, no name from a model can end the script element or open a comment.
  parts["json"] =
      Join(Split(report.dump(-1, ' ', true, Json::error_handler_t::replace), "<"), "\\u003c");
  std::string page = parts["html"];
  for (const std::string part : {"css", "js", "json"}) {
    const std::string mark = "{{" + part + "}}";
    page.replace(page.find(mark), mark.size(), parts[part]);
  }
  return page;
}

}  // namespace assay::analysis
