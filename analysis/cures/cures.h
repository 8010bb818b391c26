#pragma once

// Rewrites that are equal over the reals, on every input, but lose less in a narrow arithmetic.
// The samples only choose their constants. To add one, write a function and list it in cures.cc.

#include "runtime/exec/executor.h"

namespace assay::analysis {

// The model has fixed shapes, and its constants are initializers.
struct Patient {
  const runtime::Executor& executor;
  const std::vector<TensorMap>& samples;
  std::function<bool()> cancelled;
  std::string prefix;  // For the names of new nodes and tensors.

  const runtime::Model& model() const { return executor.model(); }
  // Null unless it is a float32 initializer.
  const Tensor* ConstantOf(const std::string& tensor) const;
  // Null unless it is a float32 array with elements, of a fixed shape.
  const Shape* ShapeOf(const std::string& tensor) const;
  // Over all samples: for each of these tensors, the range of each index along the given axis, or
  // of the whole tensor if that is negative.
  std::map<std::string, std::vector<runtime::Range>> RangesOf(
      const std::map<std::string, int>& axes) const;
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
};

std::span<const Cure> AllCures();

// Applies the cure, and gives nothing unless the new model computes what the old one does.
std::optional<Cured> ApplyChecked(const Cure& cure, const Patient& patient);

std::optional<Cured> EvenOutChannels(const Patient& patient);
std::optional<Cured> PartConcats(const Patient& patient);
std::optional<Cured> ScaleNorms(const Patient& patient);

inline double PeakOf(const runtime::Range& range) { return std::max(-range.low, range.high); }

}  // namespace assay::analysis
