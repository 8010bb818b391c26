#include "api/core/internals.h"
#include "workflows/backends.h"
#include "workflows/bench.h"
#include "workflows/check.h"
#include "workflows/compare.h"
#include "workflows/diagnose.h"
#include "workflows/extract.h"
#include "workflows/inspect.h"
#include "workflows/plan.h"
#include "workflows/probe.h"
#include "workflows/reduce.h"
#include "workflows/rewrite.h"
#include "workflows/run.h"
#include "workflows/verify_parts.h"

namespace assay {
namespace {

template <class Result>
Report Rendered(const Result& result) {
  return {result.Passed(), ToText(result), formats::JsonText(ToJson(result))};
}

template <class Request>
Report Performed(const Request& request, const commands::Monitor& monitor) {
  return Guarded([&] { return Rendered(workflows::Perform(request, monitor)); });
}

template <class OpenVendor>
Report Diagnosed(const Executor& executor, const TensorMap& inputs, const OpenVendor& open,
                 const DiagnoseOptions& options) {
  return Guarded([&] {
    formats::Outputs outputs;
    return Rendered(
        workflows::DiagnoseSample(Internals::Of(executor), inputs, open(), options, outputs));
  });
}

}  // namespace

namespace commands {

Report Execute(const Run& request, const Monitor& monitor) { return Performed(request, monitor); }
Report Execute(const Compare& request, const Monitor& monitor) {
  return Performed(request, monitor);
}
Report Execute(const Diagnose& request, const Monitor& monitor) {
  return Performed(request, monitor);
}
Report Execute(const Verify& request, const Monitor& monitor) {
  if (!request.model.loaded && workflows::HoldsParts(request.model.path))
    return Guarded([&] { return Rendered(workflows::VerifyParts(request, monitor)); });
  return Performed(request, monitor);
}
Report Execute(const Reduce& request, const Monitor& monitor) {
  return Performed(request, monitor);
}
Report Execute(const Backends& request, const Monitor& monitor) {
  return Performed(request, monitor);
}
Report Execute(const Plan& request, const Monitor& monitor) { return Performed(request, monitor); }
Report Execute(const Rewrite& request, const Monitor& monitor) {
  return Performed(request, monitor);
}
Report Execute(const ProbeRun& request, const Monitor& monitor) {
  return Performed(request, monitor);
}
Report Execute(const Inspect& request, const Monitor& monitor) {
  return Performed(request, monitor);
}
Report Execute(const Extract& request, const Monitor& monitor) {
  return Performed(request, monitor);
}
Report Execute(const ProbeMake& request, const Monitor& monitor) {
  return Performed(request, monitor);
}
Report Execute(const ProbeJudge& request, const Monitor& monitor) {
  return Performed(request, monitor);
}
Report Execute(const Bench& request, const Monitor& monitor) { return Performed(request, monitor); }
Report Execute(const BenchOperator& request, const Monitor& monitor) {
  return Performed(request, monitor);
}
Report Execute(const Check& request, const Monitor& monitor) { return Performed(request, monitor); }

}  // namespace commands

Report CompareFiles(const std::filesystem::path& golden, const std::filesystem::path& vendor,
                    const CompareOptions& options) {
  return Execute(commands::Compare{golden, vendor, options});
}

Report Diagnose(const Executor& executor, const TensorMap& inputs, const TensorMap& vendor,
                const DiagnoseOptions& options) {
  return Diagnosed(
      executor, inputs, [&] { return workflows::SampleInMemory(vendor); }, options);
}

Report DiagnoseFiles(const Executor& executor, const TensorMap& inputs,
                     const std::filesystem::path& vendor, const DiagnoseOptions& options) {
  return Diagnosed(
      executor, inputs, [&] { return analysis::OpenOneSample(vendor, options.vendor); }, options);
}

}  // namespace assay
