#pragma once

// A model's inputs by name, with the lengths from --shape filled in. It also parses the NAME=VALUE
// flags that refer to an input.

#include "base/shape.h"
#include "runtime/ir/graph.h"

namespace assay::analysis {

// From 1x3x8x8, 1,3,8,8 or "scalar".
Shape ParseShape(const std::string& text);

class DeclaredInputs {
 public:
  // `shapes` are NAME=1x3x8x8. The name may be left out if the model has one input.
  DeclaredInputs(const runtime::Graph& graph, const std::vector<std::string>& shapes);

  // Those without a default.
  const std::vector<std::string>& names() const { return names_; }
  bool Has(const std::string& name) const { return inputs_.contains(name) || ItemOf(name); }
  // The sequence and the index, if the name is that of an input's item.
  std::optional<std::pair<std::string, size_t>> ItemOf(const std::string& name) const;
  // With the lengths from --shape filled in. An item's is its sequence's. Fails on an unknown name.
  const runtime::ValueInfo& operator[](const std::string& name) const;

  // Nothing while an axis is dynamic.
  std::optional<TensorType> KnownType(const std::string& name) const;
  std::map<std::string, TensorType> KnownTypes() const;
  // Fails while an axis is dynamic.
  TensorType RequiredType(const std::string& name) const;

  // Splits NAME=VALUE where NAME is an input; names and paths may both hold '='. The name is empty
  // if there is no such place.
  std::pair<std::string, std::string> SplitAtName(const std::string& text) const;
  // The same for a flag that needs a name, unless the model has one input.
  std::pair<std::string, std::string> NameAndValue(const std::string& text,
                                                   std::string_view flag) const;

 private:
  std::map<std::string, runtime::ValueInfo> inputs_;
  std::vector<std::string> names_;
};

}  // namespace assay::analysis
