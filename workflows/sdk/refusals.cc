#include "workflows/sdk/refusals.h"

#include "base/bisect.h"
#include "runtime/exec/random.h"
#include "runtime/ir/schema.h"

namespace assay::workflows {
namespace {

using runtime::Node;
using runtime::ValueInfo;
using vendors::Outcome;
using Nodes = std::vector<const Node*>;

constexpr int64_t kMaxEffort = 400;

bool Ran(const Outcome& outcome) { return !outcome.HasFailed(); }

Trial SimplestTrial(int opset) {
  const runtime::Model model = vendors::SimplestModel(opset);
  return TrialOf(
      model, {{"x", runtime::RandomTensor(model.graph.inputs[0].FixedType().value(), 0, "x")}}, {});
}

class NodeSearch {
 public:
  NodeSearch(vendors::Backend& backend, const Trial& trial, const runtime::ExecutorOptions& options,
             bool stops_early, const Monitor& monitor, Refusals& result)
      : backend_(backend),
        trial_(trial),
        executor_(trial.model, options),
        stops_early_(stops_early),
        monitor_(monitor),
        result_(result),
        last_effort_(backend.effort() + kMaxEffort) {}

  // `is_same_model` if the failure was on the very model that is searched.
  void Run(const Outcome& failure, bool is_same_model) {
    const Nodes data = NodesOf(executor_, true);
    TryNamed(failure.message, data);
    Search({}, data, is_same_model && culprits_.empty() ? std::optional(failure) : std::nullopt);
    // Nodes that compute constants are added after their readers, since a part drops what has no
    // use.
    Nodes constants = NodesOf(executor_, false);
    std::ranges::reverse(constants);
    if (!IsDone() && !constants.empty() && !Ran(Try(WithoutCulprits(data), constants)) &&
        Ran(Try(WithoutCulprits(data), {})))
      Search(WithoutCulprits(data), constants);
    for (const auto& [node, outcome] : culprits_) {
      const bool is_refused = outcome.kind == Outcome::Kind::kRefused;
      result_.findings.push_back(
          {.verdict = VerdictOf(outcome),
           .node = node->Label(),
           .op_type = node->op_type,
           .tensor = node->outputs[0],
           .description = fmt::format("The SDK {} {}{}.", is_refused ? "refuses" : "fails on",
                                      node->Description(), RemarkOnSettings(*node)),
           .suspects = contexts_[node],
           .message = outcome.message});
    }
  }

 private:
  bool IsDone() const { return stops_early_ && !culprits_.empty(); }

  static bool Mentions(const std::string& message, const std::string& name) {
    const std::vector<std::string> words = Split(message, " \n'\"`(),:[]");
    return std::ranges::count(words, name) > 0;
  }

  // Converters have their own spellings, such as Tensor.slice.
  static bool MentionsOperator(const std::string& message, const std::string& op_type) {
    return std::ranges::count(Split(Lowercase(message), " \n'\"`(),:[]."), Lowercase(op_type)) > 0;
  }

  // Tries the nodes that the message names alone, or else the first of each operator that it names.
  // Whether that finds a culprit.
  bool TryNamed(const std::string& message, const Nodes& nodes) {
    constexpr int kMaxTries = 4;  // A message may list the whole graph.
    const size_t before = culprits_.size();
    std::set<std::string> tried;
    for (const bool by_label : {true, false}) {
      for (const Node* node : WithoutCulprits(nodes)) {
        const bool is_named =
            by_label ? Mentions(message, node->Label()) || Mentions(message, node->outputs[0])
                     : MentionsOperator(message, node->op_type);
        if (is_named && tried.size() < kMaxTries && !culprits_.contains(node) &&
            tried.insert(by_label ? node->Label() : node->op_type).second)
          TryAlone(node, nodes);
      }
      if (culprits_.size() > before) return true;
    }
    return false;
  }

  // The last of `nodes` may be refused only together with some before it. This returns the first
  // output of each of those, or nothing if the node is refused alone.
  std::vector<std::string> NeededContext(const Nodes& nodes) {
    if (nodes.size() == 1 || !Ran(Try({}, std::span(nodes).last(1)))) return {};
    const size_t count = 1 + Bisect(nodes.size() - 1, [&](size_t before) {
                           return !Ran(Try({}, std::span(nodes).last(before + 1)));
                         });
    std::vector<std::string> tensors;
    for (const Node* node : std::span(nodes).last(count).first(count - 1))
      tensors.push_back(node->outputs[0]);
    return tensors;
  }

  Nodes WithoutCulprits(Nodes nodes) const {
    std::erase_if(nodes, [&](const Node* node) { return culprits_.contains(node); });
    return nodes;
  }

  // A remark for the finding if the SDK takes the node once its settings, such as scales or a
  // shape, are constants. Otherwise it is empty.
  std::string RemarkOnSettings(const Node& node) {
    std::vector<std::string> settings;
    for (size_t i = SchemaOf(node) != nullptr ? SchemaOf(node)->DataInputs() : SIZE_MAX;
         i < node.inputs.size(); ++i)
      settings.push_back(node.inputs[i]);
    Trial part = PartOf(executor_, trial_.inputs, {&node});
    std::erase_if(settings, [&](const std::string& name) { return !part.inputs.contains(name); });
    if (settings.empty() || settings.size() == part.inputs.size()) return "";
    for (const std::string& name : settings) {
      part.model.graph.initializers.insert(part.inputs.extract(name));
      std::erase_if(part.model.graph.inputs,
                    [&](const ValueInfo& input) { return input.name == name; });
    }
    const Outcome outcome = RunOn(backend_, TrialOf(part.model, part.inputs, executor_.options()));
    if (!Ran(outcome) || !outcome.fallbacks.empty()) return "";
    result_.objections.insert(Objection::kVariableSettings);
    return fmt::format(", but takes it once {} is a constant", QuotedList(settings));
  }

  Outcome Try(const Nodes& base, std::span<const Node* const> nodes) {
    std::set<const Node*> all(base.begin(), base.end());
    all.insert(nodes.begin(), nodes.end());
    const Trial part = PartOf(executor_, trial_.inputs, all);
    result_.is_complete &= backend_.effort() < last_effort_;
    if (part.model.graph.nodes.empty() || !result_.is_complete) return {};
    ShowProgress(monitor_, std::ssize(culprits_), std::ssize(trial_.model.graph.nodes),
                 fmt::format("refused; trying {} nodes", all.size()));
    Outcome outcome = RunOn(backend_, part);
    outcome.folder.reset();
    if (Ran(outcome)) std::ranges::copy(outcome.fallbacks, std::back_inserter(result_.fallbacks));
    return outcome;
  }

  std::string SignatureOf(const Node& node) const {
    std::string text = node.QualifiedType();
    for (const auto& [name, value] : node.attributes)
      text += ' ' + name + '=' + runtime::AttributeText(value);
    for (const std::vector<std::string>* names : {&node.inputs, &node.outputs}) {
      for (const std::string& name : *names) {
        if (trial_.model.values.contains(name)) {
          text += ' ' + TypeText(TypeOf(trial_.model.values.at(name)));
        } else {
          text += ' ' + (trial_.shapes.contains(name) ? ShapeText(trial_.shapes.at(name)) : name);
        }
      }
    }
    return text;
  }

  // The operator with its modes, and the ranks of its tensors.
  std::string FormOf(const Node& node) const {
    std::string text = node.QualifiedType();
    for (const auto& [name, value] : node.attributes) {
      if (KindOf(value) == runtime::Kind::kString) text += ' ' + runtime::AttributeText(value);
    }
    for (const std::string& name : node.Reads())
      text += trial_.shapes.contains(name) ? std::to_string(trial_.shapes.at(name).size()) : "c";
    return text;
  }

  int64_t ElementsOf(const Node* node) const {
    const auto shape = trial_.shapes.find(node->outputs[0]);
    return shape != trial_.shapes.end() ? ElementCount(shape->second) : 0;
  }

  // Tries a node alone. If it is refused, the others of its type are tried too, which spares a
  // search for each. To save runs, some count as refused untried: those with the attributes and
  // shapes of two refused ones, and a whole form once four of it are refused and none is taken.
  void TryAlone(const Node* first, Nodes others) {
    const Outcome own = Try({}, {&first, 1});
    if (Ran(own)) return;
    culprits_.emplace(first, own);
    std::map<std::string, std::vector<Outcome>> failures = {{SignatureOf(*first), {own}}};
    std::map<std::string, std::vector<Outcome>> by_form = {{FormOf(*first), {own}}};
    int accepted = 0;
    std::ranges::stable_sort(others, {}, [&](const Node* node) { return ElementsOf(node); });
    for (const Node* node : WithoutCulprits(others)) {
      if (node->op_type != first->op_type || accepted == 3) continue;
      std::vector<Outcome>& alike = failures[SignatureOf(*node)];
      std::vector<Outcome>& of_form = by_form[FormOf(*node)];
      Outcome outcome;
      if (alike.size() >= 2) {
        outcome = alike.back();
      } else if (of_form.size() >= 4 && accepted == 0) {
        outcome = of_form.back();
      } else {
        outcome = Try({}, {&node, 1});
      }
      accepted += Ran(outcome) ? 1 : 0;
      if (Ran(outcome)) continue;
      alike.push_back(outcome);
      of_form.push_back(outcome);
      culprits_.emplace(node, outcome);
    }
  }

  // Blames the last node of the shortest run of `nodes` that fails, and goes on behind it.
  // `known` is the outcome of all of them, if that has been tried, and so have the nodes that it
  // names.
  void Search(const Nodes& base, Nodes nodes, std::optional<Outcome> known = {}) {
    for (nodes = WithoutCulprits(nodes); !nodes.empty() && !IsDone();
         nodes = WithoutCulprits(nodes)) {
      const bool is_known = known.has_value();
      Outcome failure = is_known ? std::exchange(known, std::nullopt).value() : Try(base, nodes);
      if (Ran(failure)) return;
      if (base.empty() && !is_known && TryNamed(failure.message, nodes)) continue;
      const size_t enough = Bisect(nodes.size(), [&](size_t count) {
        Outcome outcome = Try(base, std::span(nodes).first(count));
        if (Ran(outcome)) return false;
        failure = std::move(outcome);
        return true;
      });
      if (!result_.is_complete) return;
      const Node* culprit = nodes[enough - 1];
      culprits_.emplace(culprit, failure);
      if (!base.empty()) continue;
      contexts_[culprit] =
          NeededContext({nodes.begin(), nodes.begin() + static_cast<int64_t>(enough)});
      nodes.erase(nodes.begin(), nodes.begin() + static_cast<int64_t>(enough));
      // A node that fails only in context says nothing about the others of its type.
      if (contexts_[culprit].empty() &&
          std::ranges::count(nodes, culprit->op_type, &Node::op_type) > 0)
        TryAlone(culprit, nodes);
    }
  }

  vendors::Backend& backend_;
  const Trial& trial_;
  runtime::Executor executor_;
  bool stops_early_;
  const Monitor& monitor_;
  Refusals& result_;
  int64_t last_effort_;
  std::map<const Node*, Outcome> culprits_;
  std::map<const Node*, std::vector<std::string>> contexts_;
};

void Blame(const std::string& name, const Outcome& outcome, const std::string& description,
           Refusals& result) {
  result.findings.push_back({.verdict = VerdictOf(outcome),
                             .node = name,
                             .description = description,
                             .message = outcome.message});
}

std::set<std::string> TensorsRead(const runtime::Graph& graph) {
  std::set<std::string> read;
  for (const Node& node : graph.nodes)
    std::ranges::copy(node.Reads(), std::inserter(read, read.end()));
  return read;
}

// With fixed shapes, and with only the inputs that are fed and read.
Trial WithPlainInputs(const Trial& whole, const runtime::ExecutorOptions& options) {
  runtime::Model model = whole.model;
  const std::set<std::string> read = TensorsRead(model.graph);
  std::erase_if(model.graph.inputs, [&](const ValueInfo& input) {
    return !read.contains(input.name) || !whole.inputs.contains(input.name);
  });
  for (ValueInfo& input : model.graph.inputs) input.dimensions.reset();
  for (ValueInfo& output : model.graph.outputs) output.dimensions.reset();
  return TrialOf(std::move(model), whole.inputs, options);
}

// Finds out whether the SDK objects to the model's dynamic axes or unused inputs. Each is tried on
// a model of one Add, which differs from one that the SDK has taken in that alone.
void TryKindsOfInput(vendors::Backend& backend, const Trial& whole, int opset,
                     const runtime::ExecutorOptions& options, Refusals& result) {
  const runtime::Graph& graph = whole.model.graph;
  const std::set<std::string> read = TensorsRead(graph);
  for (const Objection objection : {Objection::kDynamicAxes, Objection::kUnusedInputs}) {
    const bool is_unused = objection == Objection::kUnusedInputs;
    const auto input = std::ranges::find_if(graph.inputs, [&](const ValueInfo& value) {
      return whole.inputs.contains(value.name) &&
             (is_unused ? !read.contains(value.name) : value.IsDynamic());
    });
    if (input == graph.inputs.end()) continue;
    Trial trial = SimplestTrial(opset);
    runtime::Graph& simplest = trial.model.graph;
    if (is_unused) {
      trial.inputs["unused"] = trial.inputs.at("x");
      simplest.inputs.push_back(runtime::Declared("unused", TypeOf(trial.inputs.at("x"))));
    } else {
      simplest.inputs[0].dimensions.value()[0] = {std::nullopt, "batch"};
      simplest.outputs[0].dimensions.value()[0] = {std::nullopt, "batch"};
    }
    const Outcome outcome = RunOn(backend, TrialOf(trial.model, trial.inputs, options));
    if (Ran(outcome)) continue;
    result.objections.insert(objection);
    const char* kind = is_unused ? "unused inputs" : "inputs with dynamic axes";
    Blame(input->name, outcome,
          fmt::format("The SDK takes no {}, such as {}.", kind, Quoted(input->name)), result);
  }
}

// For an SDK that takes every node in some part, and yet has failed on the model.
void BlameWholeModel(vendors::Backend& backend, const Trial& whole, const Trial& plain,
                     const Outcome& failure, Refusals& result) {
  std::string description = "The SDK takes the nodes in parts, but not the whole model.";
  if (Ran(RunOn(backend, whole))) {
    description =
        "The SDK does not take the file, but takes the same model as assay writes it, with the "
        "oldest IR version and no functions. `assay extract MODEL -o FILE` writes it so.";
  } else if (Ran(RunOn(backend, plain))) {
    description =
        "The SDK takes the model only once its shapes are fixed, and constants and unused "
        "tensors are not inputs.";
    result.objections = {Objection::kDynamicAxes, Objection::kUnusedInputs};
  }
  Blame("", failure, description, result);
}

}  // namespace

analysis::Verdict VerdictOf(const Outcome& failure) {
  return failure.kind == Outcome::Kind::kRefused ? analysis::Verdict::kRefused
                                                 : analysis::Verdict::kCrashed;
}

Refusals FindRefusals(vendors::Backend& backend, const Trial& whole, const Outcome& failure,
                      const runtime::ExecutorOptions& options, bool stops_early,
                      const Monitor& monitor) {
  Refusals result;
  const runtime::Graph& graph = whole.model.graph;
  const int opset = whole.model.opsets.contains("") ? whole.model.opsets.at("") : 13;
  if (!backend.HasTaken(opset) && !Ran(RunOn(backend, SimplestTrial(opset)))) {
    // A program that hangs is not kept waiting for again.
    const bool takes_other = failure.kind == Outcome::Kind::kRefused &&
                             Ran(RunOn(backend, SimplestTrial(opset == 11 ? 13 : 11)));
    if (takes_other) result.objections.insert(Objection::kOpset);
    Blame(graph.nodes.empty() ? "" : graph.nodes[0].Label(), failure,
          takes_other ? fmt::format("The SDK refuses opset {}, even for a single Add.", opset)
                      : "The backend fails even on a model of one Add, so no node is to blame. "
                        "Check the program and its set-up.",
          result);
    return result;
  }

  const Trial plain = WithPlainInputs(whole, options);
  TryKindsOfInput(backend, whole, opset, options, result);
  const bool is_same_model = stops_early &&
                             plain.model.graph.inputs.size() == graph.inputs.size() &&
                             std::ranges::none_of(graph.inputs, &ValueInfo::IsDynamic) &&
                             std::ranges::none_of(graph.outputs, &ValueInfo::IsDynamic);
  NodeSearch(backend, plain, options, stops_early, monitor, result).Run(failure, is_same_model);
  if (result.findings.empty()) BlameWholeModel(backend, whole, plain, failure, result);
  return result;
}

}  // namespace assay::workflows
