#include "api/tools/perform.h"
#include "api/tools/typed.h"

namespace assay {
namespace {

using results::Typed;

template <class OpenVendor>
results::Diagnosis Diagnosed(const Executor& executor, const TensorMap& inputs,
                             const OpenVendor& open, const DiagnoseOptions& options) {
  return Guarded([&] {
    formats::Outputs outputs;
    return Typed<results::Diagnosis>(commands::Rendered(
        workflows::DiagnoseSample(Internals::Of(executor), inputs, open(), options, outputs)));
  });
}

}  // namespace

namespace commands {

results::Goldens Execute(const Run& request, const Monitor& monitor) {
  return Typed<results::Goldens>(Performed(request, monitor));
}
results::FileComparison Execute(const Compare& request, const Monitor& monitor) {
  return Typed<results::FileComparison>(Performed(request, monitor));
}
results::Diagnosis Execute(const Diagnose& request, const Monitor& monitor) {
  return Typed<results::Diagnosis>(Performed(request, monitor));
}
results::Verification Execute(const Verify& request, const Monitor& monitor) {
  return Typed<results::Verification>(Performed(request, monitor));
}
results::Reduction Execute(const Reduce& request, const Monitor& monitor) {
  return Typed<results::Reduction>(Performed(request, monitor));
}
results::BackendList Execute(const Backends& request, const Monitor& monitor) {
  return Typed<results::BackendList>(Performed(request, monitor));
}
results::Plan Execute(const Plan& request, const Monitor& monitor) {
  return Typed<results::Plan>(Performed(request, monitor));
}
results::Port Execute(const Port& request, const Monitor& monitor) {
  return Typed<results::Port>(Performed(request, monitor));
}
results::Rewriting Execute(const Rewrite& request, const Monitor& monitor) {
  return Typed<results::Rewriting>(Performed(request, monitor));
}
results::SupportTable Execute(const ProbeRun& request, const Monitor& monitor) {
  return Typed<results::SupportTable>(Performed(request, monitor));
}
results::Inspection Execute(const Inspect& request, const Monitor& monitor) {
  return Typed<results::Inspection>(Performed(request, monitor));
}
results::Extraction Execute(const Extract& request, const Monitor& monitor) {
  return Typed<results::Extraction>(Performed(request, monitor));
}
results::ProbeList Execute(const ProbeMake& request, const Monitor& monitor) {
  return Typed<results::ProbeList>(Performed(request, monitor));
}
results::SupportTable Execute(const ProbeJudge& request, const Monitor& monitor) {
  return Typed<results::SupportTable>(Performed(request, monitor));
}
results::Benchmark Execute(const Bench& request, const Monitor& monitor) {
  return Typed<results::Benchmark>(Performed(request, monitor));
}
results::Benchmark Execute(const BenchOperator& request, const Monitor& monitor) {
  return Typed<results::Benchmark>(Performed(request, monitor));
}
results::CheckedCases Execute(const Check& request, const Monitor& monitor) {
  return Typed<results::CheckedCases>(Performed(request, monitor));
}

}  // namespace commands

results::FileComparison CompareFiles(const std::filesystem::path& golden,
                                     const std::filesystem::path& vendor,
                                     const CompareOptions& options) {
  return Execute(commands::Compare{golden, vendor, options});
}

results::Diagnosis Diagnose(const Executor& executor, const TensorMap& inputs,
                            const TensorMap& vendor, const DiagnoseOptions& options) {
  return Diagnosed(
      executor, inputs, [&] { return workflows::SampleInMemory(vendor); }, options);
}

results::Diagnosis DiagnoseFiles(const Executor& executor, const TensorMap& inputs,
                                 const std::filesystem::path& vendor,
                                 const DiagnoseOptions& options) {
  return Diagnosed(
      executor, inputs, [&] { return analysis::OpenOneSample(vendor, options.vendor); }, options);
}

}  // namespace assay
