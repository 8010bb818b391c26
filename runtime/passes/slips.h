#pragma once

// A slip is a mistake in how a tensor is handled, such as a swapped layout, that no attribute of an
// operator describes. Each of these settings imitates one, by adding ordinary nodes to the model.
//   layout=channels_last    the tensor keeps its shape, but holds its elements channels-last
//   layout=channels_first   its elements are taken to be channels-last, and put in ONNX's order
//   layout=columns_first    an image keeps its shape, but holds its elements column by column
//   channel_order=2,1,0     reorders axis 1
//   last_axis_order=2,1,0   reorders the last axis
//   shift=1,1               moves it along its last axes, and fills with zeros
//   factor=F[,F...]         multiplies a float tensor, or each of its channels
//   offset=D[,D...]         adds to it in the same way
// Two more change what a node computes.
//   computed_as=NAME        an activation of its first input takes its place; `identity` drops it
//   integers=int32          it sees only the low 32 bits of its int64 inputs

#include "runtime/passes/settings.h"

namespace assay::runtime {

// Null unless `name` is that of a slip.
const AttributeSpec* FindSlip(std::string_view name);

struct Substitute {
  std::string name;
  bool is_rare;
};

// What SDKs have been seen to compute in the node's place.
std::vector<Substitute> SubstitutesFor(const Node& node);

// The target is an input of the graph, or a node, which stands for its first output.
Model WithSlip(const Model& model, const Setting& slip);

}  // namespace assay::runtime
