#pragma once

// Says why a vendor's results differ from the goldens. docs/diagnose.md describes the method.

#include "analysis/compare/compare.h"
#include "analysis/diagnose/arithmetic.h"

namespace assay::analysis {

// From best to worst.
enum class Verdict { kIdentical, kRounding, kConvention, kDeviation, kUnexplained };

std::string_view NameOf(Verdict verdict);

struct Finding {
  int fault;         // Findings with one number are alternatives.
  std::string node;  // Or an operator type, or an input.
  std::string op_type;
  std::string tensor;  // The first that shows it.
  Settings settings;   // None if it is unexplained.
  runtime::Attributes cause;
  std::string description;
  // Mean error over mean magnitude.
  double error_before;
  double error_after;
};

struct Diagnosis {
  Verdict verdict = Verdict::kIdentical;
  Arithmetic arithmetic = Arithmetic::kFloat32;
  std::vector<Finding> findings;
  CompareReport
      comparison;  // Against the goldens of the whole model. Only faults count as failures.
  int64_t stretches = 0;
  int64_t guesses_tried = 0;
  int64_t guesses_skipped = 0;
  double budget_seconds = 0;

  bool Passed() const { return verdict <= Verdict::kRounding; }
};

struct DiagnosisRequest {
  TensorMap inputs;
  formats::Sample vendor;
  VendorOptions reading;
  double budget_seconds;
  std::function<bool()> cancelled;
};

Diagnosis Diagnose(const runtime::Executor& executor, const DiagnosisRequest& request);

}  // namespace assay::analysis
