#pragma once

// Runs a model as an SDK would, with some of its nodes in a narrow arithmetic. Each node is
// computed exactly, and its constants, operands and results are rounded.

#include "analysis/measure/quality.h"
#include "analysis/measure/rows.h"
#include "runtime/ir/index.h"

namespace assay::analysis {

// A quantized tensor's range, or one range for each channel: along the last axis for the operand
// of a MatMul, and else along axis 1.
using Encodings = std::map<std::string, std::vector<runtime::Range>>;
// The precision of each of a simulation's nodes.
using Widths = std::vector<runtime::Precision>;

struct SimulationRequest {
  std::vector<TensorMap> samples;
  runtime::Precision precision;
  bool weights_per_tensor = false;
  // For a stream: the input that each output becomes in the next sample.
  std::map<std::string, std::string> feed;
  std::function<bool()> cancelled;
  // In integers, a product is one layer with the bias, BatchNormalization and Relu behind it.
  bool fuses = false;
  // False for an SDK whose integer kernels give floats, which only a narrow reader rounds.
  bool rounds_results = true;
  // The harms allow for an SDK that corrects biases, but the runs do not, and so come out worse.
  bool corrects_biases = false;
  // What an SDK has reported. They replace the simulation's own calibration and fusions.
  Encodings encodings;
};

class Simulation {
 public:
  // Calibrates on the samples. The executor must outlive it.
  Simulation(const runtime::Executor& executor, SimulationRequest request);

  const runtime::Executor& executor() const { return executor_; }
  const runtime::GraphIndex& index() const { return index_; }
  const SimulationRequest& request() const { return request_; }
  // The main graph's nodes that read or make float32 data, in order.
  const std::vector<const runtime::Node*>& nodes() const { return nodes_; }
  // The node's place among those.
  std::optional<size_t> PlaceOf(const runtime::Node* node) const;
  // With a stream's exact state.
  const TensorMap& InputsOf(size_t sample) const { return request_.samples[sample]; }

  // False for a tensor inside a fused layer, and for one that is no float32 data.
  bool IsRounded(const std::string& tensor) const { return grids_.contains(tensor); }
  bool ShareGrid(const std::string& a, const std::string& b) const;
  Tensor Rounded(const std::string& name, const Tensor& value, runtime::Precision precision) const;
  // Another input may exceed the largest peak by as much as half of the samples exceed the median
  // one. So this clips a sample's values at that median. Absent if none lies beyond it.
  Tensor ClippedAsUnseen(const std::string& name, const Tensor& value) const;
  // The constants of the node at that place as it sees them when narrow, by the input's number.
  const std::map<size_t, Tensor>& RoundedConstants(size_t place) const { return constants_[place]; }

  // The outputs of each sample. Nothing if rounding makes an index or a shape invalid.
  std::optional<std::vector<TensorMap>> Outputs(const Widths& widths) const;

  struct Result {
    std::string output;
    Quality quality;
  };
  // The worst output in the worst sample. `slack` is Score's.
  Result Run(const Widths& widths, double slack) const;
  // The same with the marked nodes narrow, and the others in float32.
  Result Run(const std::vector<bool>& narrowed, double slack) const;

 private:
  void ChooseGrids(const std::set<std::string>& tensors);
  void RoundConstants(const runtime::Step& step, Tensors inputs);
  runtime::Model ModelFor(const Widths& widths) const;

  const runtime::Executor& executor_;
  runtime::GraphIndex index_;
  SimulationRequest request_;
  runtime::ExecutorOptions options_;
  std::vector<const runtime::Node*> nodes_;
  Encodings grids_;  // Of the tensors that are rounded. In a float format they have no ranges.
  std::map<std::string, std::vector<runtime::Range>> extremes_;  // Of each tensor in each sample.
  std::vector<std::map<size_t, Tensor>> constants_;
  std::vector<std::string> outputs_;
  std::vector<Gauge> gauges_;
  std::vector<Tensors> goldens_;
  RowCounts counts_;
};

inline bool IsFloatArray(const Tensor& x) { return x.is_array() && x.type() == DataType::kFloat32; }

// Of two float32 arrays of one shape.
Tensor WithErrorTimes(float factor, const Tensor& exact, const Tensor& rounded);

// Whether an SDK gives the node's result the scale of its operand, as it only picks or blends.
bool KeepsScale(const runtime::Node& node);

// Whether SDKs fold the tensor's only reader into the layer that makes it.
bool IsInsideLayer(const std::string& tensor, const runtime::Graph& graph,
                   const runtime::GraphIndex& index);

}  // namespace assay::analysis
