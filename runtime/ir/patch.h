#pragma once

// A change to a model, as a value. Nothing changes until Apply makes a new model.

#include "runtime/ir/builder.h"

namespace assay::runtime {

class Patch : public Builder {
 public:
  explicit Patch(const Model& model, std::string prefix = {}) : Builder(model, std::move(prefix)) {}

  // The copy that will stand in for a node of the model, in any of its graphs.
  Node& Edit(const Node& node);

  // The model's nodes and outputs get `replacement`, a new node's result, in place of `tensor` of
  // the main graph. New nodes still see the old one. Its producer goes, if nothing needs it any
  // more.
  void Replace(const std::string& tensor, const std::string& replacement);

  // The nodes and constants of `part` stand in for a node of the model, in any of its graphs. They
  // compute its outputs, and their other tensors are named after it.
  void Splice(const Node& node, Graph part);

  // Gives the main graph's input or output of that name this type and these dimensions.
  void Redeclare(const ValueInfo& value) { declarations_[value.name] = value; }

  // Turns an input of the main graph into a constant.
  void Freeze(const std::string& input, const Tensor& value) { frozen_[input] = value; }

  // The changed model, verified.
  Model Apply() const;

 private:
  Graph Edited(const Graph& graph) const;

  std::map<const Node*, Node> edits_;
  std::map<const Node*, Graph> splices_;
  // An input keeps its name, so its readers are redirected. Any other tensor hands its name over.
  Renaming redirected_;
  Renaming renamed_;
  std::map<std::string, ValueInfo> declarations_;
  TensorMap frozen_;
};

}  // namespace assay::runtime
