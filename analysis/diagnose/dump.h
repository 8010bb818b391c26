#pragma once

// A dump is the set of tensors that a vendor's run has left. This class pairs them with the model's
// tensors, measures them against their goldens in one run, and notes which number format their
// values show. Only the outputs stay in memory.

#include <deque>

#include "analysis/diagnose/diagnose.h"
#include "analysis/diagnose/grid.h"
#include "analysis/measure/rows.h"
#include "runtime/ir/index.h"

namespace assay::analysis {

class Dump {
 public:
  Dump(const runtime::Executor& executor, const DiagnosisRequest& request);

  // The vendor's value of one of `names` or `inputs`, in the golden's type.
  Tensor Load(const std::string& name) const;
  // The number of elements in the stretch's first output.
  int64_t SizeOf(const StretchOutline& outline) const;
  // Cuts the stretch out of the model, and loads the vendor's values of its inputs and outputs.
  Stretch StretchOf(const StretchOutline& outline) const;
  // A stretch of one Identity, from an input as it was given to its value in the dump.
  Stretch StretchOfInput(const std::string& name) const;

  CompareReport comparison;
  std::set<std::string> names;   // The computed tensors that were dumped.
  std::set<std::string> inputs;  // The model's inputs that were dumped.
  TensorMap goldens;             // The goldens of all outputs.
  RowCounts counts;
  // The format that each float tensor's values show, or that its encoding states.
  std::map<std::string, runtime::Precision> precisions;
  std::map<std::string, Quantizer> quantizers;
  // The tensors that have a NaN, or an infinity, where the golden has none.
  std::set<std::string> with_nan;
  std::set<std::string> with_infinity;

 private:
  struct Entry {
    size_t report;
    formats::StoredTensor raw;
  };

  void Pair();
  void RunGoldens();
  void Read(const std::string& name, const Tensor& golden, bool is_output);
  void ReadGrid(const std::string& name, const Tensor& golden, double step);
  void SettleDoubtfulGrids();
  void RenameFused();
  void Complete(Stretch& stretch, const std::vector<std::string>& outputs) const;

  const runtime::Executor& executor_;
  const DiagnosisRequest& request_;
  const runtime::GraphIndex index_;
  bool may_be_integer_;
  VendorReader reader_;
  Pairing pairing_;
  std::vector<std::string> outputs_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, Grid> doubtful_;  // Even grids that floats could lie on too.
  // The last tensors that were loaded. Most are read again at once, by the next stretch.
  mutable std::deque<std::pair<std::string, Tensor>> recent_;
};

}  // namespace assay::analysis
