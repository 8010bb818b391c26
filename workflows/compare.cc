#include "workflows/compare.h"

#include "analysis/compare/metrics.h"
#include "analysis/report/html.h"
#include "analysis/report/junit.h"
#include "formats/outputs.h"
#include "formats/tensor_file.h"

namespace assay::workflows {

analysis::CompareReport Perform(const commands::Compare& request, const Monitor& monitor) {
  WarnOfIdleFlags(monitor, request.task);
  if (!request.junit.empty()) ReportErrorAsJunit(request.junit, "the comparison did not finish");
  formats::Outputs outputs;
  analysis::CompareReport report = analysis::CompareDumps(
      request.golden, request.vendor, request.options, request.task,
      [&](size_t done, size_t total) {
        ShowProgress(monitor, static_cast<int64_t>(done), static_cast<int64_t>(total), "samples");
      });
  const auto any_note = [&](const auto& test) {
    return std::ranges::any_of(report.tensors, [&](const analysis::TensorReport& tensor) {
      return tensor.reading && test(*tensor.reading);
    });
  };
  const bool has_limits =
      !analysis::IsDefault(request.options.tolerance) || !request.options.tolerances.empty();
  WarnIfIdle(monitor, has_limits && !report.applies_tolerance, "a tolerance",
             "on the verdict of --task, which --agree decides");
  const VendorOptions& vendor = request.options.vendor;
  WarnIfIdle(monitor, vendor.sample && report.pairing, "--sample", "on a data set of goldens");
  WarnIfIdle(monitor,
             (!vendor.dequantize.empty() || !vendor.encodings.empty()) &&
                 !any_note([](const auto& reading) { return reading.step > 0; }),
             vendor.dequantize.empty() ? "--encodings" : "--dequantize",
             "since it names none of the vendor's integer tensors");
  const auto has_dtype = [&](const analysis::TensorReport& tensor) {
    const DataType type = analysis::ParseType(vendor.dtype, "--dtype");
    return !tensor.reading || !tensor.reading->vendor.type || tensor.reading->step > 0 ||
           tensor.reading->vendor.type->type == type || tensor.golden.stored.type->type == type;
  };
  WarnIfIdle(monitor, !vendor.dtype.empty() && std::ranges::none_of(report.tensors, has_dtype),
             "--dtype", "on files that state their own type");
  WarnIfIdle(monitor,
             !vendor.runner.empty() &&
                 IsAmong(formats::ExtensionOf(request.vendor), ".npy .npz .pb .raw .bin"),
             "--runner", "unless the results are Polygraphy's");
  if (!request.html.empty())
    outputs.Write(request.html, {ToHtml(report, request.golden.string(), request.vendor.string())});
  if (!request.csv.empty()) outputs.Write(request.csv, {ToCsv(report)});
  if (!request.junit.empty()) outputs.Write(request.junit, {ToJunit(report)});
  outputs.Commit();
  return report;
}

void ReportErrorAsJunit(const fs::path& path, const std::string& message) {
  std::error_code ignored;
  bool is_junit = false;
  try {
    is_junit = analysis::IsJunit(formats::InputFile(path).ReadUpTo(0, 200));
    if (!is_junit || formats::IsStream(path)) return;
    formats::Outputs outputs;
    outputs.Write(path, {analysis::ErrorAsJunit(message)});
    outputs.Commit();
  } catch (const Error&) {
    if (is_junit) fs::remove(fs::canonical(path, ignored), ignored);
  }
}

}  // namespace assay::workflows
