#include "analysis/report/compare_report.h"
#include "analysis/report/diagnosis_report.h"
#include "api/internals.h"
#include "assay/diagnose.h"

namespace assay {
namespace {

template <class Result>
Report ReportOf(const Result& result) {
  return {result.Passed(), ToText(result), formats::JsonText(ToJson(result))};
}

Report DiagnoseSample(const Executor& executor, const TensorMap& inputs,
                      const formats::Sample& vendor, const DiagnoseOptions& options) {
  return ReportOf(analysis::Diagnose(
      Internals::Of(executor),
      {inputs, vendor, options.vendor, options.budget_seconds, options.cancelled}));
}

}  // namespace

Report CompareFiles(const std::filesystem::path& golden, const std::filesystem::path& vendor,
                    const CompareOptions& options) {
  return Guarded([&] { return ReportOf(analysis::CompareDumps(golden, vendor, options)); });
}

Report Diagnose(const Executor& executor, const TensorMap& inputs, const TensorMap& vendor,
                const DiagnoseOptions& options) {
  formats::Sample sample;
  for (const auto& [name, tensor] : vendor) {
    ASSAY_REQUIRE(static_cast<bool>(tensor), "the vendor's {} is an absent tensor", Quoted(name));
    sample.tensors.push_back(formats::StoredInMemory(name, Quoted(name), tensor));
  }
  return Guarded([&] { return DiagnoseSample(executor, inputs, sample, options); });
}

Report DiagnoseFiles(const Executor& executor, const TensorMap& inputs,
                     const std::filesystem::path& vendor, const DiagnoseOptions& options) {
  return Guarded([&] {
    return DiagnoseSample(executor, inputs, analysis::OpenOneSample(vendor, options.vendor),
                          options);
  });
}

}  // namespace assay
