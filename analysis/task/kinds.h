#pragma once

// The interface that each kind of task implements, and the helpers that they share for finding
// their outputs. A "place" is an output's position in the model's list of outputs.

#include <span>

#include "analysis/task/task.h"

namespace assay::analysis {

class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  struct Sample {
    Agreement counts;
    formats::Json drawing;
    bool loses_object = false;
    std::optional<std::pair<int64_t, int64_t>> picks;  // Each side's class, if it has just one.
  };

  // The places of the outputs that it reads, the main one first.
  virtual std::vector<size_t> Reads() const = 0;
  // Whether its verdict speaks for the whole of such an output.
  virtual bool Covers(size_t /*output*/) const { return true; }
  // How many rows of the golden's outputs may come in any order, if any may.
  virtual std::optional<int64_t> FreeRows(const NamedTensors& /*golden*/) const { return {}; }
  // Whether the goldens that it was made from leave no doubt how to read the outputs.
  virtual bool IsSure() const { return true; }
  virtual bool Fits(size_t /*output*/, const Tensor& golden, const Tensor& vendor) const {
    return golden.shape() == vendor.shape();
  }
  virtual Sample Add(const NamedTensors& golden, const NamedTensors& vendor) = 0;
  // Adds a sample whose results cannot be read. Returns how many classes, pixels or boxes its
  // golden has, all of which count as disagreeing.
  virtual int64_t AddLost(const NamedTensors& golden) = 0;
  virtual std::vector<Decision> CloseDecisions(const NamedTensors& /*golden*/) const { return {}; }
  // False if the outputs have turned out to be such that any result would agree.
  virtual bool MeansSomething() const { return true; }
  // A sentence on what fails the task however high the agreement is. Usually it is empty.
  virtual std::string Fault() const { return ""; }
  // How many classes a classifier has, if its outputs tell.
  virtual std::optional<int64_t> Classes() const { return {}; }
  // Adds its own figures, and returns them in words.
  virtual std::string Summarize(formats::Json& figures) const = 0;
};

// A task infers how to read the outputs from the first samples' goldens. There is at least one.
using Goldens = std::span<const NamedTensors>;
using FirstInputs = std::function<TensorMap()>;  // Of the first sample. There may be none.
using TaskFactory = std::shared_ptr<Task>(const commands::TaskOptions&, Goldens,
                                          const FirstInputs&);
TaskFactory Classification;
TaskFactory Segmentation;
TaskFactory Detection;
TaskFactory Embedding;
std::shared_ptr<Task> ByMetric(Metric metric, Goldens goldens);

inline double NeededAgreement(const commands::TaskOptions& options) {
  return options.agree.value_or(0.99);
}

// The place of the output that --role gives that role, if it does.
std::optional<size_t> RoleOf(const commands::TaskOptions& options, std::string_view role,
                             const NamedTensors& outputs);

// Whether the name has one of the words, which are separated by spaces, in any letter case.
bool NameHas(const std::string& name, std::string_view words);

// Those of the places whose names have one of the words, or all if none has.
std::vector<size_t> Preferring(std::string_view words, std::vector<size_t> places,
                               const NamedTensors& outputs);

}  // namespace assay::analysis
