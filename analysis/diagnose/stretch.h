#pragma once

// A stretch is a part of the graph between tensors that the vendor has dumped. Replaying it on the
// vendor's own inputs shows the error that arises in it, without the error that it inherits.

#include <set>

#include "runtime/allowance/judge.h"
#include "runtime/arithmetic/node_recipe.h"
#include "runtime/arithmetic/profile.h"
#include "runtime/exec/executor.h"

namespace assay::analysis {

using runtime::Tensors;

// What is known of one tensor's quantizer.
struct Quantizer {
  double step = 0;  // Zero if it is not known.
  // The SDK has told the step, or the results have borne it out. Otherwise the values suggest it.
  bool is_certain = false;
  // The dumped values lie on its levels, so readers got those very values.
  bool is_applied = false;
  // Its lowest and highest level, if the SDK has told them: once, or for each index of axis 1.
  std::vector<runtime::Range> ends;
  runtime::Range golden;  // What a calibration on this input would see.
  double inherited = 0;   // The root mean square of the dumped values' distance from the golden.
};

// The arithmetic of a dump, as it was settled before any node was judged.
struct Fit {
  runtime::Arithmetic arithmetic;
  // Whether rounding the weights as `arithmetic` says gives the SDK's own.
  bool knows_weights = false;
  // How much wider the integer ranges that are known are than this input needs.
  double headroom = 1;
  std::string basis;  // Why it was assumed. Empty if the mode was stated.

  const runtime::Profile& profile() const;
  bool IsInteger() const { return runtime::IsInteger(arithmetic.precision); }
  // The narrower of a tensor's own type and the one in which the arithmetic keeps it.
  DataType StorageOf(DataType type) const;
};

struct Stretch {
  runtime::Model model;  // Its outputs are the dumped tensors that it computes.
  TensorMap inputs;
  std::set<std::string> fed;   // Those of `inputs` that the user gave, and the vendor did not dump.
  std::set<std::string> data;  // Its tensors that depend on the model's inputs, unlike weights.
  // For each output: its value, and how finely its file could record it.
  Tensors vendor;
  std::vector<double> resolutions;
  std::map<std::string, Quantizer> quantizers;
  runtime::NodeRecipes recipes;
  bool reads_infinity = false;      // One that the golden lacks, from an overflow before it.
  bool is_calibrated_here = false;  // The SDK's integer ranges come from this very input.
  runtime::ExecutorOptions options;
  std::function<bool()> cancelled;

  const Quantizer& QuantizerOf(const std::string& tensor) const;
  // Null unless the SDK has told it.
  const runtime::NodeRecipe* RecipeOf(const runtime::Node& node) const;
  // The narrowest range that a calibration may have given the tensor, which has the values `x`.
  runtime::Range RangeOf(const std::string& tensor, const Tensor& x) const;
  // The tensor's step if that is known. Otherwise the step that its range needs, with a zero point
  // or, which is up to twice as coarse, without one.
  double StepOf(const std::string& tensor, const Tensor& x, const Fit& fit,
                bool is_symmetric) const;
  // Whether the node is a product whose second input is a float tensor of weights.
  bool HasWeights(const runtime::Node& node, const Tensors& operands) const;
  // `change` applied to the weights as the SDK sees them, which is with the BatchNormalization
  // after them folded in, unless the tensor between the two was dumped.
  Tensor AsFolded(const runtime::Node& node, const Tensor& weights,
                  const std::function<Tensor(const Tensor&)>& change) const;
  // An output, with the exact value in place of each that the end of its integer range has cut off.
  Tensor Unclipped(size_t output, const Tensor& exact, const Fit& fit) const;
};

// What is not finite counts as zero.
double RootMeanSquare(const runtime::Reals& values);

// The result of an elementwise operator of two inputs.
Tensor Combined(const char* op_type, const Tensor& a, const Tensor& b);

// The result of judging a stretch.
struct StretchCheck {
  size_t output = 0;  // The index of the first output that fails.
  runtime::Judgement judgement;
  double error = 0;  // The mean error that arose in the stretch, over the mean magnitude.
  // The error that would still pass, over the signal's root mean square. It is given for a
  // simulation, and for a product whose weights the SDK has adjusted in an unknown way.
  double could_hide = 0;

  bool Holds() const { return judgement.Passed(); }
};

// The nodes and outputs of a stretch, before it is cut out and its tensors are loaded.
struct StretchOutline {
  std::vector<std::string> outputs;
  std::vector<const runtime::Step*> steps;  // Those that read data.
};

// Divides the graph into stretches, in graph order. Two dumped tensors belong to one stretch if
// both need a node whose result is not dumped.
std::vector<StretchOutline> SplitIntoStretches(const runtime::Executor& executor,
                                               const std::set<std::string>& dumped);

// The outputs of `model`, an edit of the stretch's own; none if it cannot run. Later nodes see the
// vendor's value of each output. `hooks` may have `inputs`, `before_node` and `on_node`.
Tensors Replay(const Stretch& stretch, runtime::Model model, runtime::RunRequest hooks = {});

// Hooks with which a replay's products get the SDK's own weights, where those are known.
runtime::RunRequest WithKnownWeights(const Stretch& stretch, const Fit& fit);

}  // namespace assay::analysis
