#pragma once

// Says whether a vendor's results are the model's arithmetic, and whether they are usable.
// docs/diagnose.md describes the method.

#include "analysis/compare/compare.h"
#include "analysis/diagnose/finding.h"
#include "analysis/measure/quality.h"
#include "runtime/arithmetic/recipe.h"

namespace assay::analysis {

// How the nodes were judged.
struct Coverage {
  std::set<std::string> alone;  // By label: against a bound of their own, on the SDK's own inputs.
  std::set<std::string> in_stretches;
  int64_t nodes = 0;  // That lead from the model's inputs to a tensor of the vendor's.
  // The largest error that could hide in a stretch, in a fusion that exposure undid, or among
  // unknown weights, over the signal.
  double leeway = 0;
  bool has_unknown_weights = false;

  int64_t Unchecked() const { return nodes - std::ssize(alone) - std::ssize(in_stretches); }
  void Merge(const Coverage& other);
};

// What the bits of a quantized model's results show.
struct BitMatch {
  std::vector<std::string> arithmetics;  // From which no predicted tensor differs.
  std::string node;                      // The first that differs from the nearest arithmetic.
  std::string text;                      // What the headline and the findings leave unsaid.
  bool decides = false;  // Whether the verdict rests on the bits, and not on bounds for rounding.
};

struct Diagnosis {
  Verdict verdict = Verdict::kIdentical;
  std::string headline;      // Takes the place of the verdict's usual sentence.
  std::string next_command;  // What to run now, if the request is known and a command would help.
  Fit fit;
  std::optional<BitMatch> bits;
  Coverage checked;
  std::vector<Finding> findings;
  std::vector<std::pair<std::string, Quality>> outputs;
  double sqnr = kDefaultSqnr;
  std::set<std::string> left_to_task;  // Outputs that need no SQNR, since a task has passed them.
  bool is_blank = false;               // No golden tells one input from another.

  // Against the goldens of the whole model. Only faults count as failures.
  CompareReport comparison;
  // For each dumped tensor, the error that arose in its own stretch, over its size.
  std::map<std::string, double> new_errors;

  TensorMap goldens;  // Of the outputs.
  TensorMap results;  // The vendor's values of those.

  // Of a data set or a stream.
  struct Sample {
    std::string label;
    double sqnr;       // The worst output's, or that of one of its parts plus their slack.
    double step_sqnr;  // The same, replayed from the vendor's own state.
  };
  std::vector<Sample> samples;
  bool is_stream = false;
  size_t sample = 0;  // The one that all else is about.
  std::optional<TaskResult> task;

  std::vector<std::shared_ptr<const void>> storage;  // Keeps the files that `comparison` reads.

  int64_t stretches = 0;
  int64_t guesses_tried = 0;
  int64_t guesses_skipped = 0;
  double budget_seconds = 0;

  bool Passed() const { return verdict <= Verdict::kRounding; }
  bool IsUsable() const { return WorstScore() >= sqnr; }
  double WorstScore() const;
  // Null if there is none but those that are left to a task.
  const std::pair<std::string, Quality>* WorstOutput() const;
  // As a new fault, or as another cause of the last one.
  void Add(Finding finding, bool is_alternative = false);
  // Keeps which of them are alternatives.
  void AddAll(const std::vector<Finding>& more);
};

struct DiagnosisRequest {
  TensorMap inputs;
  formats::Sample vendor;
  VendorOptions reading;
  double budget_seconds;
  std::function<bool()> cancelled;
  double sqnr = kDefaultSqnr;
  std::optional<runtime::Precision> mode;  // What the SDK was asked to compute in.
  const runtime::Profile* profile = nullptr;
  // What it has reported of its quantizers, by tensor.
  std::map<std::string, double> steps;
  std::map<std::string, std::vector<runtime::Range>> ranges;
  runtime::Recipes recipes;
  bool is_calibrated_here = false;  // On this input, and on no other.
  bool keeps_goldens = false;       // In the comparison, for pictures.
  bool only_measures = false;       // Then there is no verdict.

  std::set<std::string> left_to_task;
  bool may_be_blank = false;  // Other samples have goldens that tell something.

  // For a run that was made only to look inside. Its outputs need not be usable, and only the
  // stretches that end in these tensors are judged.
  std::optional<std::set<std::string>> only;
  bool is_exposed = false;  // Its inner tensors were made outputs of the model.
  // For the run of the model as it is: the diagnosis of such a run on the same input.
  const Diagnosis* inside = nullptr;
};

Diagnosis Diagnose(const runtime::Executor& executor, const DiagnosisRequest& request);

// What the main graph computes from its inputs. Vendors fold all else away.
std::vector<std::string> DataTensors(const runtime::Executor& executor);

}  // namespace assay::analysis
