#include "runtime/ir/graph.h"

#include <algorithm>

#include <queue>
#include <set>
#include <unordered_map>

#include "base/fail.h"
#include "base/text.h"

namespace assay::runtime {
namespace {

// Every node that still waits reads from another, so following those reads comes back round.
[[noreturn]] void FailOnCycle(const std::vector<Node>& nodes, const std::vector<int>& waiting,
                              const std::unordered_map<std::string, size_t>& producer) {
  size_t at = std::ranges::max_element(waiting) - waiting.begin();
  std::vector<std::string> path;
  std::map<size_t, size_t> step_of;
  while (step_of.emplace(at, path.size()).second) {
    path.push_back(nodes[at].Label());
    for (const std::string& name : nodes[at].Reads()) {
      const auto found = producer.find(name);
      if (found != producer.end() && waiting[found->second] > 0) at = found->second;
    }
  }
  Fail("the graph has a cycle through the nodes {}",
       QuotedList({path.rbegin(), path.rend() - static_cast<ptrdiff_t>(step_of[at])}));
}

}  // namespace

std::string Node::QualifiedType() const {
  return domain.empty() ? op_type : domain + '.' + op_type;
}

const std::string& Node::Label() const {
  const auto output =
      std::ranges::find_if(outputs, [](const std::string& text) { return !text.empty(); });
  return name.empty() && output != outputs.end() ? *output : name;
}

std::string Node::Description() const {
  const std::string type = Printable(QualifiedType());
  return Label().empty() ? type : fmt::format("{} node {}", type, Quoted(Label()));
}

std::vector<const Graph*> Node::Subgraphs() const {
  std::vector<const Graph*> graphs;
  for (const auto& [key, value] : attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value))
      graphs.push_back(graph->get());
  }
  return graphs;
}

std::vector<std::string> Node::Reads() const {
  std::vector<std::string> reads = inputs;
  std::erase(reads, "");
  for (const Graph* graph : Subgraphs())
    reads.insert(reads.end(), graph->captures.begin(), graph->captures.end());
  return reads;
}

std::string ValueInfo::TypeText() const {
  const std::string element =
      fmt::format("{}{}{}", is_optional ? "optional " : "", is_sequence ? "sequence of " : "",
                  type ? NameOf(*type) : "any type");
  return element + ' ' + (dimensions ? Printable(DimensionsText()) : "of any shape");
}

std::string ValueInfo::DimensionsText() const {
  std::vector<std::string> parts;
  for (const auto& [length, symbol] : dimensions.value_or(std::vector<Dimension>())) {
    if (length) {
      parts.push_back(std::to_string(*length));
    } else {
      parts.push_back(symbol.empty() ? "?" : '<' + symbol + '>');
    }
  }
  return parts.empty() ? "scalar" : Join(parts, "x");
}

bool ValueInfo::IsDynamic() const {
  return !dimensions || std::ranges::any_of(*dimensions, [](const Dimension& dimension) {
    return !dimension.length;
  });
}

std::optional<TensorType> ValueInfo::FixedType() const {
  if (!type || IsDynamic() || !IsPlain()) return std::nullopt;
  const TensorType fixed{*type, ExampleShape(0)};
  try {
    CheckRank(std::ssize(fixed.shape));
    ByteCountOf(fixed);
  } catch (const Error&) {
    return std::nullopt;
  }
  return fixed;
}

Shape ValueInfo::ExampleShape(int64_t length) const {
  Shape shape;
  for (const Dimension& dimension : dimensions.value_or(std::vector<Dimension>()))
    shape.push_back(dimension.length.value_or(shape.empty() ? 1 : length));
  return shape;
}

bool Graph::HasInput(const std::string& name) const {
  return std::ranges::find(inputs, name, &ValueInfo::name) != inputs.end();
}

bool Graph::HasOutput(const std::string& name) const {
  return std::ranges::find(outputs, name, &ValueInfo::name) != outputs.end();
}

void ChangeSubgraphs(Node& node, const std::function<Graph(const Graph&)>& change) {
  for (auto& [name, value] : node.attributes) {
    auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&value);
    if (subgraph == nullptr) continue;
    Graph changed = change(**subgraph);
    SortNodes(changed);
    *subgraph = std::make_shared<const Graph>(std::move(changed));
  }
}

std::string Renamed(const std::string& name, const Renaming& renaming) {
  const auto found = renaming.find(name);
  return found != renaming.end() ? found->second : name;
}

void RenameTensors(Node& node, const Renaming& renaming) {
  for (std::string& name : node.inputs) name = Renamed(name, renaming);
  for (std::string& name : node.outputs) name = Renamed(name, renaming);
}

ValueInfo Declared(const std::string& name, const TensorType& type) {
  std::vector<Dimension> dimensions;
  for (const int64_t length : type.shape) dimensions.push_back({length});
  return {name, type.type, dimensions};
}

void ForEachNode(const Graph& graph, const std::function<void(const Node&)>& visit) {
  for (const Node& node : graph.nodes) {
    for (const Graph* subgraph : node.Subgraphs()) ForEachNode(*subgraph, visit);
    visit(node);
  }
}

Node NodeOfType(std::string_view qualified_type) {
  const size_t dot = qualified_type.rfind('.');
  return {.op_type = std::string(qualified_type.substr(dot + 1)),
          .domain = std::string(qualified_type.substr(0, dot == std::string::npos ? 0 : dot))};
}

void SortNodes(Graph& graph) {
  std::vector<Node>& nodes = graph.nodes;
  std::unordered_map<std::string, size_t> producer;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& output : nodes[i].outputs) producer[output] = i;
  }
  std::set<std::string> captures;
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<int> waiting(nodes.size(), 0);
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].Reads()) {
      if (const auto found = producer.find(name); found != producer.end()) {
        readers[found->second].push_back(i);
        ++waiting[i];
      } else {
        captures.insert(name);
      }
    }
    if (waiting[i] == 0) ready.push(i);
  }
  for (const ValueInfo& output : graph.outputs) {
    if (!producer.contains(output.name)) captures.insert(output.name);
  }
  for (const ValueInfo& input : graph.inputs) captures.erase(input.name);
  for (const auto& [name, tensor] : graph.initializers) captures.erase(name);
  graph.captures.assign(captures.begin(), captures.end());

  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t reader : readers[order.back()]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() < nodes.size()) FailOnCycle(nodes, waiting, producer);
  std::vector<Node> sorted;
  sorted.reserve(nodes.size());
  for (const size_t i : order) sorted.push_back(std::move(nodes[i]));
  nodes = std::move(sorted);
}

}  // namespace assay::runtime
