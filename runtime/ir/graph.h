#pragma once

// assay's own form of a model. Functions are inlined, nodes are in an order that can run, and no
// two tensors share a name, not even in different subgraphs.

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/ir/attribute.h"

namespace assay::runtime {

constexpr int kLatestOpset = 29;
constexpr int kDeepestNesting = 64;

using Tensors = std::vector<Tensor>;
using Opsets = std::map<std::string, int>;  // By domain.

// What a float32 node's operands and results are rounded to, to simulate a vendor.
enum class Precision { kFloat32, kTf32, kFloat16, kBfloat16, kInt16, kInt8, kFloat64 };

struct Operator;

struct Node {
  std::string name;  // As in the model, so it may be empty.
  std::string op_type;
  std::string domain;  // Empty for ONNX's own.
  int opset = kLatestOpset;
  std::vector<std::string> inputs;  // Empty where an optional one is left out.
  std::vector<std::string> outputs;
  Attributes attributes;
  std::string problem;  // Why it cannot be run, if loading found a reason.
  // The attributes that the user has set. Those may be of any opset.
  std::set<std::string, std::less<>> chosen;
  Precision precision = Precision::kFloat32;
  // Set by a pass that has worked out how this one node is computed. It replaces the table's entry.
  std::shared_ptr<const Operator> own_operator;

  // "com.microsoft.QLinearAdd".
  std::string QualifiedType() const;
  // The name, or else that of the first output.
  const std::string& Label() const;
  // "Conv node 'conv1'".
  std::string Description() const;

  std::vector<const Graph*> Subgraphs() const;
  // The inputs, and what its subgraphs take from outside.
  std::vector<std::string> Reads() const;
};

struct Dimension {
  std::optional<int64_t> length;
  std::string symbol;
};

// What a model declares about an input or output.
struct ValueInfo {
  std::string name;
  std::optional<DataType> type;
  std::optional<std::vector<Dimension>> dimensions;
  std::string problem;       // Set for a type that assay lacks.
  bool is_sequence = false;  // Then the type and dimensions are those of its items.
  bool is_optional = false;

  bool IsPlain() const { return !is_sequence && !is_optional; }
  // "float32 <batch>x3x224x224", after any "optional " and "sequence of ".
  std::string TypeText() const;
  // "<batch>x3x?x224" or "scalar", for one that has dimensions.
  std::string DimensionsText() const;
  bool IsDynamic() const;
  // Nothing unless it is plain and all declared, and such a tensor can exist.
  std::optional<TensorType> FixedType() const;
  // With 1 for a dynamic first axis, and `length` for any other.
  Shape ExampleShape(int64_t length) const;
};

// With every length fixed.
ValueInfo Declared(const std::string& name, const TensorType& type);

struct Graph {
  std::vector<ValueInfo> inputs;  // An initializer that is listed here is a default.
  std::vector<ValueInfo> outputs;
  TensorMap initializers;
  std::vector<Node> nodes;
  std::vector<std::string> captures;  // Tensors of enclosing graphs that it reads.
  // What the file says of other tensors. It counts only where nothing can be inferred.
  std::map<std::string, ValueInfo> hints;

  bool HasInput(const std::string& name) const;
  bool HasOutput(const std::string& name) const;
};

struct Model {
  Graph graph;
  Opsets opsets;
  std::vector<std::filesystem::path> files;  // The model's own, then those of its external data.
  // What Verify could infer from the declared inputs. Most are placeholders, with a type and shape.
  TensorMap values;
  // A serialised ModelProto with only what describes the model, such as its producer and metadata.
  std::string description;
};

// Subgraphs included.
void ForEachNode(const Graph& graph, const std::function<void(const Node&)>& visit);

// Gives the node, in place of each of its subgraphs, what `change` makes of it, sorted.
void ChangeSubgraphs(Node& node, const std::function<Graph(const Graph&)>& change);

// New names of tensors, by their old ones.
using Renaming = std::map<std::string, std::string>;
// A name that `renaming` does not list stays as it is.
std::string Renamed(const std::string& name, const Renaming& renaming);
// Renames the node's inputs and outputs, but nothing in its subgraphs.
void RenameTensors(Node& node, const Renaming& renaming);

// A node without connections, in the latest version of its operator.
Node NodeOfType(std::string_view qualified_type);

// Orders the nodes, as little as possible, so that each follows what it reads, and finds the
// captures. Fails on a cycle.
void SortNodes(Graph& graph);

}  // namespace assay::runtime
