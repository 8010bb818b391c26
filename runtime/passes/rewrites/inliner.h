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
  // Tells it of constants that the graph already has, so that it can fold nodes that read them.
  void AddKnownConstants(const TensorMap& constants);
  // Null unless it is a constant.
  const Tensor* ValueOf(const std::string& tensor) const;

  // These return the new tensors, whose names start with `label`.
  std::string Constant(const std::string& label, const Tensor& value);
  std::string Add(const std::string& label, std::string_view op_type, Names inputs,
                  Attributes attributes = {});
  // The items side by side, along a new axis.
  std::string Stack(const std::string& label, Names items, int64_t axis);
  // Writes a copy of `body` that reads `inputs`, and returns its results. If `guard` is not empty,
  // it names a bool tensor, and the results count only where that is true. The copy runs either
  // way, so when the guard is false its indices and integer divisors are replaced by ones that
  // cannot fail.
  Names Inline(const Graph& body, const Names& inputs, const std::string& guard,
               const Knowledge& known);
  // Writes an Identity from each of the values to the node's output at that position.
  void Finish(const Node& node, const Names& values);

 private:
  std::string UniqueName(const std::string& name);
  Node Copy(Node node, Renaming& names);
  void Append(Node node);

  std::set<std::string> taken_;
  std::map<std::string, int> counts_;
  TensorMap constants_;
  Graph written_;
};

}  // namespace assay::runtime::rewrites
