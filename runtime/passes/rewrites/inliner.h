#pragma once

// Writes copies of subgraphs, and nodes between them, into a graph. Constants are folded on the
// way, so that a loop's counter and its condition are known as soon as they can be.

#include "runtime/passes/rewrites/site.h"

namespace assay::runtime::rewrites {

using Names = std::vector<std::string>;

class Inliner {
 public:
  explicit Inliner(const Graph& whole);

  // Takes the nodes and constants that were written since the last call.
  Graph Take();
  size_t size() const { return written_.nodes.size(); }
  void Remember(const TensorMap& constants);
  // Null unless it is a constant.
  const Tensor* ValueOf(const std::string& tensor) const;

  // These return the new tensors, whose names start with `label`.
  std::string Constant(const std::string& label, const Tensor& value);
  std::string Add(const std::string& label, std::string_view op_type, Names inputs,
                  Attributes attributes = {});
  // The items side by side, along a new axis.
  std::string Stack(const std::string& label, Names items, int64_t axis);
  // `guard` is a condition under which alone the results count. Where it is false, indices and
  // integer divisors are replaced by harmless ones.
  Names Inline(const Graph& body, const Names& inputs, const std::string& guard,
               const Knowledge& known);
  // Gives the node's outputs these values.
  void Finish(const Node& node, const Names& values);

 private:
  std::string Fresh(const std::string& name);
  Node Copy(Node node, Renaming& names);
  void Append(Node node);

  std::set<std::string> taken_;
  std::map<std::string, int> counts_;
  TensorMap constants_;
  Graph written_;
};

}  // namespace assay::runtime::rewrites
