// Builds a probe for every operator. Its operands come from a recipe in operators.txt, which
// explains their syntax, or else from its schema.

#include <algorithm>

#include "analysis/probes/probes.h"
#include "base/attempt.h"
#include "base/text.h"
#include "base/types.h"
#include "formats/text_file.h"
#include "kernels/elementwise/elementwise.h"
#include "runtime/exec/executor.h"
#include "runtime/exec/random.h"
#include "runtime/ir/load.h"
#include "runtime/ir/schema.h"
#include "runtime/ir/verify.h"

namespace assay::analysis {
namespace {

using runtime::Model;
using runtime::Node;
using runtime::Operator;

constexpr std::pair<std::string_view, std::string_view> kRecipeFile[] = {
#include "operator_recipes.inc"
};

// Every converter takes it.
constexpr int kUsualOpset = 13;
constexpr int kHighestRank = 9;

struct Recipe {
  std::string op;
  std::vector<std::string> conditions;
  std::string operands;
  std::string settings;  // Attributes, or nodes in braces.

  std::string Limit() const { return conditions.empty() ? op : op + ':' + Join(conditions, ":"); }
};

Tensor Operand(std::string text, const std::string& name) {
  DataType type = DataType::kFloat32;
  if (const size_t colon = text.find(':'); colon < text.find('~')) {
    type = TypeNamed(text.substr(0, colon)).value();
    text.erase(0, colon + 1);
  }
  if (text[0] == '(' || text[0] == '<') {
    std::vector<double> numbers;
    for (const std::string& item : formats::WordsOf(Join(Split(text, "(<,>)"), " ")))
      numbers.push_back(ParseDouble(item).value());
    kernels::Context context;
    return Cast(Tensor::From(text[0] == '<' ? Shape() : Shape{std::ssize(numbers)}, numbers), type,
                context);
  }
  const std::vector<std::string> parts = Split(text, "~");
  Shape shape;
  for (const std::string& length : Split(parts[0] == "x" ? "1x4x6x8" : parts[0], "x"))
    shape.push_back(ParseInteger(length).value());
  std::optional<runtime::ValueRange> range;
  if (IsFloat(type)) range = {-0.9, 0.9};
  if (parts.size() > 1) range = runtime::ParseRange(parts[1]);
  return runtime::RandomTensor({type, shape}, 1, name, range);
}

// An image for each required input.
std::string UsualOperands(const Operator& op) {
  std::string operands;
  for (size_t i = 0; i < op.inputs.letters.size(); ++i) {
    const int letter = std::tolower(op.inputs.letters[i]);
    if (std::isalpha(letter) == 0 || op.inputs.letters.substr(i + 1).starts_with('?')) continue;
    if (letter == 'b') {
      operands += " bool:x";
    } else {
      operands += letter == 'i' ? " int32:x~0:99" : " x";
    }
  }
  return operands;
}

Model OneNode(const Operator& op, const Recipe& recipe, const std::vector<std::string>& operands) {
  Node node = runtime::NodeOfType(op.name);
  node.name = "probe";
  node.inputs = operands;
  node.outputs = {"y"};
  std::optional<int> opset;
  for (const std::string& text : recipe.conditions) {
    const size_t equals = text.find('=');
    if (equals != std::string::npos && op.Find(text.substr(0, equals)) != nullptr &&
        !IsAmong(text.substr(equals + 1), "computed constant"))
      node.attributes.merge(runtime::ParseAttributes(op.name, text));
  }
  for (const std::string& text : formats::WordsOf(recipe.settings)) {
    const auto number = [&] {
      return static_cast<int>(ParseInteger(text.substr(text.find('=') + 1)).value());
    };
    if (text.starts_with("opset=") && node.domain.empty()) {
      opset = number();
    } else if (text.starts_with("outputs=")) {
      for (int i = 1; i < number(); ++i) node.outputs.push_back(fmt::format("y{}", i));
    } else {
      for (const auto& [name, value] : runtime::ParseAttributes(op.name, text)) {
        // A condition's value wins over the recipe's, unless the recipe only spells the same value
        // as an old opset does: "bilinear" for "linear".
        const bool respells = node.attributes.contains(name) &&
                              runtime::AttributeText(value) ==
                                  "bi" + runtime::AttributeText(node.attributes.at(name));
        if (respells || !node.attributes.contains(name)) node.attributes[name] = value;
      }
    }
  }
  node.opset = std::max(opset.value_or(kUsualOpset), op.first_opset);
  for (const auto& [name, value] : node.attributes)
    node.opset = std::max(node.opset, op.Find(name)->since);
  if (!node.domain.empty()) node.opset = 1;
  Model model{{.nodes = {node}}, {{node.domain, node.opset}}};
  model.opsets.emplace("", kUsualOpset);
  for (const std::string& name : node.outputs) model.graph.outputs.push_back({name});
  return model;
}

Model FromText(const Operator& op, const std::string& nodes, const TensorMap& operands) {
  std::vector<std::string> inputs;
  for (const auto& [name, x] : operands) inputs.push_back("float[] " + name);
  return runtime::ModelFromText(fmt::format(
      R"(<ir_version: 8, opset_import: ["" : {}]> probe ({}) => (float[] y) {})",
      std::max({kUsualOpset, op.first_opset, nodes.find("Optional") != std::string::npos ? 18 : 0}),
      Join(inputs, ", "), nodes));
}

// Runs it, since data decide some shapes.
void DeclareOutputs(Probe& probe) {
  Verify(probe.model);
  const runtime::Executor executor(probe.model, {});
  const TensorMap results =
      executor.Run({.inputs = probe.inputs, .wanted = executor.OutputNames()});
  for (runtime::ValueInfo& output : probe.model.graph.outputs)
    output = runtime::Declared(output.name, TypeOf(results.at(output.name)));
}

// A converter would fold a node whose result depends on no input's values, and then refuse the
// empty model. So the result is added to an input.
void AddToAnInput(Probe& probe) {
  runtime::Graph& graph = probe.model.graph;
  const TensorType type = {DataType::kFloat32, graph.outputs[0].FixedType().value().shape};
  const int opset = probe.model.opsets.at("");
  const std::string input = probe.inputs.empty() || type.shape.size() == 1 ? "addend" : "x0";
  graph.nodes.push_back({"widen", "Cast", "", opset, {"y"}, {"widened"}, {{"to", int64_t{1}}}});
  graph.nodes.push_back({"add", "Add", "", opset, {input, "widened"}, {"sum"}});
  graph.outputs = {{"sum"}};
  if (input == "addend") {
    probe.inputs[input] = runtime::RandomTensor(type, 1, input);
    graph.inputs.push_back(runtime::Declared(input, type));
  }
  DeclareOutputs(probe);
}

std::string FileNameOf(const std::string& limit) {
  const std::map<char, std::string> words = {{':', "."},    {'=', "_"},       {',', "x"},
                                             {'!', "_not"}, {'<', "_below_"}, {'>', "_above_"}};
  std::string name;
  for (const char c : limit) name += words.contains(c) ? words.at(c) : std::string(1, c);
  return name;
}

Probe ProbeOf(const Recipe& recipe) {
  const Operator& op = runtime::RequireOperator(recipe.op);
  Probe probe{.name = FileNameOf(recipe.Limit()), .limit = recipe.Limit()};
  TensorMap constants;
  TensorMap all;
  std::vector<std::string> names;
  for (const std::string& text : formats::WordsOf(recipe.operands)) {
    const std::string& name =
        names.emplace_back(text == "-" ? "" : fmt::format("x{}", names.size()));
    const bool is_constant = text[0] == '=';
    if (name.empty()) continue;
    TensorMap& operands = is_constant ? constants : probe.inputs;
    all[name] = operands[name] = Operand(text.substr(is_constant ? 1 : 0), name);
  }
  probe.model = recipe.settings.starts_with('{') ? FromText(op, recipe.settings, all)
                                                 : OneNode(op, recipe, names);
  runtime::Graph& graph = probe.model.graph;
  graph.initializers = constants;
  graph.inputs.clear();
  for (const auto& [name, x] : probe.inputs)
    graph.inputs.push_back(runtime::Declared(name, TypeOf(x)));
  for (runtime::ValueInfo& output : graph.outputs) output = {output.name};
  DeclareOutputs(probe);
  if (probe.inputs.empty() || (op.traits & runtime::kReadsShapeOnly) != 0) AddToAnInput(probe);
  return probe;
}

// Adds a recipe for each combination of the conditions' values, as in mode=linear|cubic. The
// conditions before `next` have one value already.
void ExpandAlternatives(const Recipe& recipe, size_t next, std::vector<Recipe>& recipes) {
  if (next == recipe.conditions.size()) {
    recipes.push_back(recipe);
    return;
  }
  const std::string& condition = recipe.conditions[next];
  const size_t start = condition.find_first_of("=<>") + 1;
  for (const std::string& value : Split(condition.substr(start), "|")) {
    Recipe one = recipe;
    one.conditions[next] = condition.substr(0, start) + value;
    ExpandAlternatives(one, next + 1, recipes);
  }
}

std::map<std::string, std::vector<Recipe>> RecipesByOperator() {
  std::map<std::string, std::vector<Recipe>> recipes;
  for (const formats::TextLine& line : formats::LinesOf(kRecipeFile[0].second)) {
    if (line.text.starts_with('#')) continue;
    std::vector<std::string> fields = Split(line.text, ";");
    fields.resize(3);
    const std::vector<std::string> head = Split(Trimmed(fields[0]), ":");
    for (const std::string& op : Split(head[0], ","))
      ExpandAlternatives(
          {op, {head.begin() + 1, head.end()}, fields[1], std::string(Trimmed(fields[2]))}, 0,
          recipes[op]);
  }
  return recipes;
}

// For each attribute with a list of allowed values, adds a probe for each value but the usual one,
// unless a recipe covers that attribute.
void AddVariants(const Operator& op, const std::vector<Recipe>& recipes, const Node& usual,
                 std::vector<Probe>& probes) {
  if (!usual.domain.empty() || recipes[0].settings.starts_with('{')) return;
  for (const runtime::AttributeSpec& spec : op.attributes) {
    const std::string start = std::string(spec.name) + '=';
    const auto is_about_it = [&](const Recipe& recipe) {
      return recipe.Limit().find(':' + start) != std::string::npos;
    };
    Node later = usual;
    later.opset = std::max(usual.opset, spec.since);
    const auto is_gone = [&](const auto& attribute) {
      return op.Find(attribute.first)->until <= later.opset;
    };
    // No SDK trains, an unsorted result has no golden, and the others matter only to types and
    // outputs that the probes lack.
    if (spec.origin != runtime::Origin::kOnnx || spec.until <= usual.opset ||
        std::ranges::any_of(recipes, is_about_it) ||
        std::ranges::any_of(usual.attributes, is_gone) ||
        IsAmong(spec.name, "training_mode sorted round_mode saturate storage_order"))
      continue;
    for (const std::string& word : formats::WordsOf(std::string(spec.WordsAt(later.opset)))) {
      if (word == TextOf(later, spec.name)) continue;
      Recipe variant = recipes[0];
      variant.conditions = {start + word};
      // The value may not go with these operands.
      Succeeds([&] { probes.push_back(ProbeOf(variant)); });
    }
  }
}

// An Add at each opset, of each rank, and in float64.
void AddModelProbes(std::vector<Probe>& probes) {
  const auto add = [&](const std::string& limit, const std::string& operand, int opset) {
    Probe& probe = probes.emplace_back(
        ProbeOf({"Add", {}, operand + ' ' + operand, fmt::format("opset={}", opset)}));
    probe.name = FileNameOf(probe.limit = limit);
  };
  for (int opset = 7; opset <= runtime::kLatestOpset; ++opset)
    add(fmt::format("opset={}", opset), "x", opset);
  for (int rank = 5; rank <= kHighestRank; ++rank)
    add(fmt::format("rank={}", rank), ShapeText(Shape(rank, 2)), kUsualOpset);
  add("type=float64", "float64:x", kUsualOpset);
}

}  // namespace

std::vector<Probe> OperatorProbes() {
  std::map<std::string, std::vector<Recipe>> all = RecipesByOperator();
  std::vector<Probe> probes;
  AddModelProbes(probes);
  for (const Operator* op : runtime::AllOperators()) {
    if (op->rounding == runtime::Rounding::kSupplied || (op->traits & runtime::kUsersOwn) != 0)
      continue;
    std::vector<Recipe>& recipes = all[op->name];
    if (recipes.empty() || !recipes[0].conditions.empty())
      recipes.insert(recipes.begin(), {op->name, {}, UsualOperands(*op)});
    const size_t first = probes.size();
    for (const Recipe& recipe : recipes)
      probes.push_back(
          WithErrorContext("the probe " + recipe.Limit(), [&] { return ProbeOf(recipe); }));
    AddVariants(*op, recipes, Node(probes[first].model.graph.nodes[0]), probes);
  }
  return probes;
}

}  // namespace assay::analysis
