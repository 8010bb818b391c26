#pragma once

// For a model that is already quantized, a runtime's integer arithmetic can be predicted to the
// bit. This compares the vendor's results with those predictions, before they are judged by their
// rounding.

#include "analysis/diagnose/bits.h"
#include "runtime/arithmetic/integer/integer_arithmetic.h"
#include "workflows/samples.h"

namespace assay::workflows {

using IntegerArithmeticPointer = std::shared_ptr<const runtime::IntegerArithmetic>;

// What --arithmetic names; null for an empty name. Fails if the model is not quantized.
IntegerArithmeticPointer StatedArithmetic(const std::string& name, const runtime::Model& model);

class BitJudge {
 public:
  // Runs the SDK again on parts of the model, to find the first node that differs when the dump had
  // only the outputs.
  using Locate = std::function<void(const IntegerArithmeticPointer&, const runtime::Executor& fused,
                                    const TensorMap& inputs, analysis::BitCheck&)>;

  // The user may have `stated` an arithmetic, and a driver `reported` one. Without either, each
  // known one is tried. For a model that is not quantized there is nothing to do.
  BitJudge(const runtime::Executor& executor, const IntegerArithmeticPointer& stated,
           const std::string& reported = "");

  void Check(const analysis::DiagnosisRequest& request);
  // `request` lacks only the inputs and the vendor's tensors.
  void Check(const Samples& samples, const std::function<formats::Sample(size_t)>& vendor,
             analysis::DiagnosisRequest request, const Monitor& monitor);

  // `judge` diagnoses the results against the goldens of the executor that it is given. That is the
  // constructor's, unless the results are identical to an arithmetic's.
  analysis::Diagnosis Conclude(
      const std::function<analysis::Diagnosis(const runtime::Executor&)>& judge,
      const Locate& locate = {});

 private:
  struct Candidate {
    IntegerArithmeticPointer arithmetic;
    std::shared_ptr<const runtime::Executor> fused;
    // Of the first sample that is furthest from identical.
    analysis::BitCheck check;
    analysis::DiagnosisRequest request;
    size_t sample = 0;
  };

  // The bits of all of the vendor's tensors are those of `best`.
  analysis::Diagnosis ConcludeIdentical(const Candidate& best, analysis::BitMatch match,
                                        analysis::Diagnosis diagnosis) const;
  // A tensor whose bits `best` predicts has other bits.
  void NoteDifference(const Candidate& best, analysis::Diagnosis& diagnosis) const;
  void NoteSaturation(const Candidate& best, analysis::Diagnosis& diagnosis) const;
  static void ReportDeviation(const analysis::Finding& finding, analysis::Diagnosis& diagnosis);

  const runtime::Executor& executor_;
  bool is_stated_;
  bool is_expected_;
  std::vector<Candidate> candidates_;
  size_t checked_ = 0;
  TensorMap state_;  // The outputs of the last sample, for a stream.
};

}  // namespace assay::workflows
