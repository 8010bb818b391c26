#pragma once

// `assay verify`: has an SDK convert and run a model, and diagnoses its results. If the SDK refuses
// the model, it finds the nodes that are to blame. `rewrite`, `reduce` and `probe` are built on it
// too.

#include "analysis/report/diagnosis_report.h"
#include "workflows/samples.h"
#include "workflows/sdk/kept.h"
#include "workflows/sdk/refusals.h"

namespace assay::workflows {

// How many samples made an SDK's ranges, and how many judged them.
struct Calibration {
  size_t calibrating;
  size_t judging;
  bool is_held_out;
};

struct Verification {
  analysis::Diagnosis diagnosis;
  std::string backend;
  std::string version;
  Json settings;
  Json plan;  // Null without one.
  runtime::Precision mode;
  bool is_simulator;
  int64_t runs = 0;
  bool is_only_converted = false;  // The SDK cannot run a model here, so there are no numbers.
  std::string message;             // With which the SDK failed.
  std::set<Objection> objections;
  // If the SDK tells: the nodes that it ran, and those that it left to a CPU.
  bool tells_fallbacks = false;
  std::vector<std::string> ran;
  std::vector<std::string> fallbacks;
  std::vector<std::string> remarks;
  std::string rewrite_command;
  std::optional<Calibration> calibration;  // If the SDK quantized the model, and ran it.
  std::optional<KeptFiles> kept;  // If the request has an output, and the SDK took the model.
  fs::path folder;                // Where Perform has written those.

  bool IsAcceptedUnchecked() const { return is_only_converted && diagnosis.findings.empty(); }
  bool Passed() const { return !is_only_converted && diagnosis.Passed(); }
};

// Of `request`, only the settings of the judgement count, and whether it has an output. Without
// `locates` the SDK runs only as it is and with its tensors exposed, and there is no search for
// what it refuses.
Verification VerifyOn(vendors::Backend& backend, const runtime::Executor& executor,
                      const DividedSamples& samples, const commands::Verify& request, bool locates,
                      const Monitor& monitor);
Verification VerifyOn(vendors::Backend& backend, const runtime::Executor& executor,
                      const TensorMap& inputs, const commands::Verify& request, bool locates,
                      const Monitor& monitor);

// For a caller that mends one fault and then asks again. It finds only the first refused node and
// its like, and judges no numbers while some node falls to a CPU. Without `locates` it searches for
// neither.
Verification VerifyUpToFirstFault(vendors::Backend& backend, const runtime::Executor& executor,
                                  const Samples& samples, bool locates, const Monitor& monitor);

Verification Perform(const commands::Verify& request, const Monitor& monitor);
std::string Headline(const Verification& report);
std::string ToText(const Verification& report);
Json ToJson(const Verification& report);

// "qnn (onnxruntime-qnn 2.7.0, a simulator) in int8, with soc_model=57".
std::string BackendText(const Verification& report);

}  // namespace assay::workflows
