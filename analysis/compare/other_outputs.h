#pragma once

// With --task, a model may have outputs that the task does not look at, such as an embedding beside
// the class scores. They must not go unchecked.

#include "analysis/measure/quality.h"
#include "analysis/task/task.h"
#include "assay/compare.h"

namespace assay::analysis {

class OtherOutputs {
 public:
  // `options` must outlive it.
  explicit OtherOutputs(const CompareOptions& options) : options_(options) {}

  void Add(const std::string& label, const std::string& name, const Tensor& golden,
           const Tensor& vendor);
  // Keeps the first reason for each output.
  void NoteFailure(const std::string& label, const std::string& name, const std::string& reason);
  // Adds a fault for each that failed, and returns whether any output was judged.
  bool Report(TaskResult& task);

 private:
  const CompareOptions& options_;
  std::map<std::string, PartPool> pools_;
  std::map<std::string, std::string> failures_;
};

}  // namespace assay::analysis
