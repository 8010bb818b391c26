#pragma once

// Rewrites that are equal over the reals, on every input, but lose less in a narrow arithmetic.
// The samples only choose their constants. To add one, write a function and list it in cures.cc.

#include "runtime/exec/executor.h"

namespace assay::analysis {

// How much a rounding adds to the error of the outputs, as a share of what a plan would leave.
struct Ailments {
  std::map<std::string, double> tensors;
  std::map<std::string, double> weights;  // By node.

  double OfTensor(const std::string& name) const;
  double OfWeights(const runtime::Node& node) const;

  // A smaller share is not worth another node.
  static constexpr double kNotable = 0.001;
};

// The model has fixed shapes, and its constants are initializers.
struct Patient {
  const runtime::Executor& executor;
  // A withheld sample is there to show what the cure does to other inputs, so it must not be
  // fitted.
  using VisitSample = std::function<void(const TensorMap& inputs, bool is_withheld)>;
  std::function<void(const VisitSample&)> for_each_sample;  // There may be too many to hold.
  std::vector<TensorMap> checked;                           // A few of them.
  std::function<bool()> cancelled;
  std::string prefix;  // For the names of new nodes and tensors.
  Ailments ailments;   // Only for a cure that needs a plan.

  const runtime::Model& model() const { return executor.model(); }
  // Null unless it is a float32 initializer.
  const Tensor* ConstantOf(const std::string& tensor) const;
  // Null unless it is a float32 array with elements, of a fixed shape.
  const Shape* ShapeOf(const std::string& tensor) const;
  // Visits the values of these tensors in each sample.
  using Visit = std::function<void(const std::string&, const Tensor&, bool is_withheld)>;
  void ForEachValue(const std::set<std::string>& tensors, const Visit& visit) const;
  // The largest magnitude of each of these tensors, over all samples.
  std::map<std::string, double> PeaksOf(const std::set<std::string>& tensors) const;
};

struct Cured {
  runtime::Model model;
  std::string description;  // A sentence.
};

struct Cure {
  std::string_view name;
  std::string_view modes;  // Those in which it can help, separated by spaces.
  // Nothing if the model has no place that needs it.
  std::optional<Cured> (*apply)(const Patient&);
  // It adds cheap nodes, and helps only if a plan keeps them wide, on an SDK that rounds results.
  bool needs_plan = false;
};

std::span<const Cure> AllCures();

// Applies the cure, and gives nothing unless the new model computes what the old one does.
std::optional<Cured> ApplyChecked(const Cure& cure, const Patient& patient);

std::optional<Cured> EvenOutChannels(const Patient& patient);
std::optional<Cured> EvenOutOperands(const Patient& patient);
std::optional<Cured> EvenOutResults(const Patient& patient);
std::optional<Cured> PartConcats(const Patient& patient);
std::optional<Cured> ScaleNorms(const Patient& patient);

}  // namespace assay::analysis
