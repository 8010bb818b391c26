#pragma once

// Says whether a vendor's results are the model's arithmetic, and whether they are usable.
// docs/diagnose.md describes the method.

#include "analysis/compare/compare.h"
#include "analysis/diagnose/finding.h"
#include "analysis/measure/quality.h"
#include "runtime/arithmetic/node_recipe.h"

namespace assay::analysis {

// How many of the nodes were judged, and how strictly.
struct Coverage {
  // The labels of the nodes that were held to a bound of their own, on the SDK's own inputs.
  std::set<std::string> alone;
  // The labels of the nodes that were only judged together with others, by a simulation.
  std::set<std::string> in_stretches;
  // The number of nodes that lead from the model's inputs to a tensor of the vendor's.
  int64_t nodes = 0;
  // The largest error that would have passed, relative to the signal. Errors can hide in a long
  // stretch, in a fusion that exposing its tensors undid, and among weights that the SDK adjusted.
  double could_hide = 0;
  bool has_unknown_weights = false;

  int64_t Unchecked() const { return nodes - std::ssize(alone) - std::ssize(in_stretches); }
  void Merge(const Coverage& other);
};

// What the bits of a quantized model's results show.
struct BitMatch {
  std::vector<std::string> arithmetics;  // The arithmetics whose bits the vendor has.
  std::string node;                      // The first node that differs from the nearest one.
  std::string text;                      // Further sentences for the report.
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
  bool is_blank = false;               // Every golden is constant or not finite.

  // Each dumped tensor against the golden of the whole model. A tensor counts as failed only if a
  // finding names it.
  CompareReport comparison;
  // For each dumped tensor, the error that arose in its own stretch, over its size.
  std::map<std::string, double> new_errors;

  TensorMap goldens;  // Of the outputs.
  TensorMap results;  // The vendor's values of those.

  // One sample of a data set, or one frame of a stream.
  struct Sample {
    std::string label;
    double sqnr;       // The worst output's, or that of one of its parts plus their slack.
    double step_sqnr;  // The same, replayed from the vendor's own state.
  };
  std::vector<Sample> samples;
  bool is_stream = false;
  size_t sample = 0;  // The index of the sample that the other members describe.
  std::optional<TaskResult> task;

  std::vector<std::shared_ptr<const void>> storage;  // Keeps the files that `comparison` reads.

  int64_t stretches = 0;
  int64_t guesses_tried = 0;
  int64_t guesses_skipped = 0;
  double budget_seconds = 0;

  bool Passed() const { return verdict <= Verdict::kRounding; }
  bool IsUsable() const { return WorstScore() >= sqnr; }
  double WorstScore() const;
  // The output with the lowest score, among those that are not left to a task. Null if there is
  // none.
  const std::pair<std::string, Quality>* WorstOutput() const;
  // Adds the finding as a new fault, or as another possible cause of the last one.
  void Add(Finding finding, bool is_alternative = false);
  // Adds findings whose numbers in `fault` say which are alternatives.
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
  // What the SDK has reported of its quantizers, by tensor.
  std::map<std::string, double> steps;
  std::map<std::string, std::vector<runtime::Range>> ranges;
  runtime::NodeRecipes recipes;
  bool is_calibrated_here = false;  // The SDK was calibrated on this input alone.
  bool keeps_goldens = false;       // The comparison keeps all goldens, for pictures.
  bool only_measures = false;       // Outputs are measured, but no node is judged.

  std::set<std::string> left_to_task;
  bool may_be_blank = false;  // Blank goldens may pass, since other samples give evidence.

  // For a run that was made only to look inside. Its outputs need not be usable, and only the
  // stretches that end in these tensors are judged.
  std::optional<std::set<std::string>> only;
  bool is_exposed = false;  // Its inner tensors were made outputs of the model.
  // For the run of the model as it is: the diagnosis of such a run on the same input.
  const Diagnosis* inside = nullptr;
  // That run exposed nothing, and differs from this one only in ranges that clip nothing.
  bool inside_is_unclipped_twin = false;
};

Diagnosis Diagnose(const runtime::Executor& executor, const DiagnosisRequest& request);

// The tensors of the main graph that depend on its inputs. SDKs fold all others into constants.
std::vector<std::string> DataTensors(const runtime::Executor& executor);

}  // namespace assay::analysis
