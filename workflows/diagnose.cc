#include "workflows/diagnose.h"

#include "vendors/sdk.h"
#include "workflows/bit_judge.h"
#include "workflows/suggestions.h"
#include "workflows/survey.h"

namespace assay::workflows {
namespace {

analysis::DiagnosisRequest RequestOf(const DiagnoseOptions& options) {
  ASSAY_REQUIRE(!std::isnan(options.sqnr), "expected --sqnr to be a number of dB");
  return {.reading = options.vendor,
          .budget_seconds = options.budget_seconds,
          .cancelled = options.cancelled,
          .sqnr = options.sqnr,
          .mode = options.mode.empty() ? std::nullopt
                                       : std::optional(runtime::PrecisionNamed(options.mode)),
          .profile = options.sdk.empty() ? nullptr : &vendors::BackendNamed(options.sdk).profile,
          .keeps_goldens = !options.html.empty()};
}

analysis::Diagnosis Diagnosed(const runtime::Executor& executor, const fs::path& html,
                              formats::Outputs& outputs,
                              const std::function<analysis::Diagnosis()>& diagnose) {
  // The caller may have loaded the model earlier, and a refusal should not wait for the search.
  for (const fs::path& file : executor.model().files) outputs.reads().Add(file);
  outputs.reads().RequireUnread(html);
  analysis::Diagnosis diagnosis = diagnose();
  if (!html.empty()) outputs.Write(html, {ToHtml(diagnosis, executor)});
  outputs.Commit();
  return diagnosis;
}

}  // namespace

formats::Sample SampleInMemory(const TensorMap& vendor) {
  formats::Sample sample;
  for (const auto& [name, tensor] : vendor) {
    ASSAY_REQUIRE(static_cast<bool>(tensor), "the vendor's {} is an absent tensor", Quoted(name));
    sample.tensors.push_back(formats::StoredInMemory(name, Quoted(name), tensor));
  }
  return sample;
}

analysis::Diagnosis Perform(const commands::Diagnose& request, const Monitor& monitor) {
  const bool is_in_memory = !request.vendor_tensors.empty();
  ASSAY_REQUIRE(is_in_memory || !request.vendor.empty(),
                "the vendor's results are missing; give them with --vendor PATH");
  formats::Outputs outputs;
  const BudgetScope budget(std::make_shared<MemoryBudget>(request.machine.max_memory));
  const runtime::Executor executor(
      Load(request.model), runtime::OptionsOf(request.machine, request.max_loop_iterations));
  const Samples samples(executor, request.inputs, request.dataset, monitor);
  DiagnoseOptions options = request.options;
  if (!options.cancelled) options.cancelled = monitor.cancelled;
  std::function<formats::Sample(size_t)> open = [&](size_t) {
    return is_in_memory ? SampleInMemory(request.vendor_tensors)
                        : analysis::OpenOneSample(request.vendor, options.vendor);
  };
  if (samples.is_dataset()) {
    ASSAY_REQUIRE(!is_in_memory, "the results of a data set have to be files; give their folder");
    std::vector<std::string> sources(samples.size());
    for (size_t i = 0; i < sources.size(); ++i) sources[i] = samples.Label(i);
    const analysis::ResultPairing pairing = analysis::PairResults(
        sources, executor.program().names(), request.vendor, options.vendor.runner);
    for (size_t i = 0; i < sources.size(); ++i)
      ASSAY_REQUIRE(!pairing.results[i].empty(), "{} has no result for {}",
                    PathText(request.vendor), Quoted(sources[i]));
    if (!pairing.strays.empty() && monitor.on_warning)
      monitor.on_warning("these files were not used: " + QuotedList(pairing.strays));
    open = pairing.open;
  }
  BitJudge bits(executor, StatedArithmetic(options.arithmetic, executor.model()));
  return Diagnosed(executor, options.html, outputs, [&] {
    bits.Check(samples, open, RequestOf(options), monitor);
    analysis::Diagnosis diagnosis = bits.Conclude([&](const runtime::Executor& own) {
      return SurveySamples(own, samples, open, RequestOf(options), {}, monitor);
    });
    diagnosis.next_command =
        NextCommand({.model = request.model,
                     .inputs = request.inputs,
                     .dataset = request.dataset,
                     .backend = {.mode = std::string(NameOf(diagnosis.fit.arithmetic.precision))},
                     .sqnr = options.sqnr,
                     .machine = request.machine,
                     .max_loop_iterations = request.max_loop_iterations},
                    diagnosis);
    return diagnosis;
  });
}

analysis::Diagnosis DiagnoseSample(const runtime::Executor& executor, const TensorMap& inputs,
                                   const formats::Sample& vendor, const DiagnoseOptions& options,
                                   formats::Outputs& outputs) {
  analysis::DiagnosisRequest request = RequestOf(options);
  request.inputs = inputs;
  request.vendor = vendor;
  // An executor's own arithmetic is what is expected. Rounding is judged on the model as written.
  runtime::ExecutorOptions settings = executor.options();
  IntegerArithmeticPointer stated = std::exchange(settings.arithmetic.integer, nullptr);
  std::optional<runtime::Executor> copy;
  const runtime::Executor& plain = stated ? copy.emplace(executor.model(), settings) : executor;
  if (!options.arithmetic.empty()) stated = StatedArithmetic(options.arithmetic, plain.model());
  BitJudge bits(plain, stated);
  return Diagnosed(plain, options.html, outputs, [&] {
    bits.Check(request);
    return bits.Conclude(
        [&](const runtime::Executor& own) { return analysis::Diagnose(own, request); });
  });
}

}  // namespace assay::workflows
