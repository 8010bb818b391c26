#include "workflows/rewriting/check.h"

#include <algorithm>
#include <cmath>

#include "analysis/compare/metrics.h"
#include "base/attempt.h"
#include "base/types.h"
#include "runtime/exec/random.h"
#include "runtime/ir/verify.h"
#include "workflows/rewriting/further_inputs.h"
#include "workflows/rewriting/parts.h"

namespace assay::workflows {
namespace {

using runtime::Executor;
using runtime::Model;
using runtime::Node;
using runtime::rewrites::Change;
using runtime::rewrites::Fidelity;
using runtime::rewrites::KeyOf;

// A formula rounds at each of its few nodes, so 16 roundings cover it. In float32 a rounded
// sampling coordinate weighs more: on an axis of 4,096 it is off by up to 2^-13 of a step, which
// moves the result by as much of a difference of two values, on each of two axes. That makes 2^-11.
double AllowedFor(DataType type) {
  return IsFloat(type) ? std::max(0x1p-11, std::ldexp(16, -InfoOf(type).precision)) : 0;
}

Gap Worse(const Gap& a, const Gap& b) {
  return std::pair(!b.Holds(), b.distance) > std::pair(!a.Holds(), a.distance) ? b : a;
}

// Integers may differ by `steps`.
Gap GapOf(const Tensor& before, const Tensor& after, int steps = 0) {
  if (before.is_none() || after.is_none())
    return {before.is_none() == after.is_none() ? 0 : INFINITY};
  if (before.is_sequence() || after.is_sequence()) {
    if (before.is_array() || after.is_array() || before.items().size() != after.items().size())
      return {INFINITY};
    Gap gap;
    for (size_t i = 0; i < before.items().size(); ++i)
      gap = Worse(gap, GapOf(before.items()[i], after.items()[i]));
    return gap;
  }
  if (TypeOf(before) != TypeOf(after)) return {INFINITY};
  if (std::equal(before.bytes(), before.bytes() + before.byte_size(), after.bytes()))
    return {0, AllowedFor(before.type())};
  if (!IsFloat(before.type()) && steps == 0) return {1};
  double error = 0;
  double largest = 0;
  const auto visit = [&](const analysis::BlockPair& block) {
    for (int i = 0; i < block.count; ++i) {
      error = std::max(error, analysis::Distance(block.golden[i], block.actual[i]));
      if (std::isfinite(block.golden[i])) largest = std::max(largest, std::abs(block.golden[i]));
    }
  };
  analysis::ForEachBlock(formats::StoredInMemory("", "", before),
                         formats::StoredInMemory("", "", after), visit);
  if (!IsFloat(before.type()))
    return {error / std::max(largest, 1.0), steps / std::max(largest, 1.0)};
  return {error == 0 ? 0 : error / largest, AllowedFor(before.type())};
}

bool AllHold(const std::vector<std::pair<std::string, Gap>>& gaps) {
  return std::ranges::all_of(gaps, [](const auto& output) { return output.second.Holds(); });
}

class Checker {
 public:
  Checker(const Subject& subject, const Candidate& candidate, const Monitor& monitor)
      : subject_(subject),
        candidate_(candidate),
        monitor_(monitor),
        original_(subject.original(), subject.options()),
        old_(candidate.stage->model, subject.options()) {
    measures_.changes.resize(candidate.changes.size());
  }

  Measures Run(bool tries_further_inputs) {
    const TensorMap& given = subject_.inputs();
    TensorMap golden = Outputs(original_, given);
    if (!Examine(given, golden, /*is_example=*/true) || !tries_further_inputs) return measures_;
    for (const FurtherInput& further : FurtherInputs(subject_, candidate_.stage->model.graph)) {
      const TensorMap inputs = further.make(golden);
      // Inputs on which the old model fails are no concern.
      if (inputs.empty() || !Succeeds([&] { golden = Outputs(original_, inputs); })) continue;
      if (std::ranges::count(measures_.checked, further.description) == 0)
        measures_.checked.push_back(further.description);
      if (AllHold(OutputGaps(golden, inputs)) || Examine(inputs, golden, /*is_example=*/false))
        continue;
      measures_.failed_on = further.description;
      break;
    }
    return measures_;
  }

 private:
  TensorMap Outputs(const Executor& executor, TensorMap inputs) const {
    return Results(executor, std::move(inputs), executor.OutputNames(), monitor_);
  }

  // Whether the rewrite passes on these inputs. A further one may be one on which any rounding is
  // magnified, such as zeros before a normalization, so there it is enough that each node is right
  // and that no NaN or other shape comes of it.
  bool Examine(const TensorMap& inputs, const TensorMap& golden, bool is_example) {
    std::vector<std::optional<Gap>> changes(candidate_.changes.size());
    const TensorMap old_outputs = RunOld(inputs, changes);
    for (size_t i = 0; i < changes.size() && is_example; ++i) {
      if (!changes[i]) changes[i] = OnRandomInputs(candidate_.changes[i]);
    }
    bool has_failed = false;
    for (size_t i = 0; i < changes.size(); ++i) {
      const bool fails = changes[i] && !changes[i].value().Holds();
      if (is_example || fails) measures_.changes[i] = changes[i];
      has_failed |= fails;
    }
    if (has_failed) return false;
    const auto gaps = OutputGaps(golden, inputs);
    if (is_example) measures_.outputs = gaps;
    if (AllHold(gaps)) return true;
    std::vector<std::string> flipped = FlippedByStage(inputs);
    if (flipped.empty()) {
      flipped = Flipped(golden, inputs);
    } else if (!AllHold(OutputGaps(old_outputs, inputs))) {
      flipped = Flipped(old_outputs, inputs);
    }
    if (!flipped.empty()) {
      if (is_example) measures_.flipped = flipped;
      return true;
    }
    const auto is_rounding = [&](const auto& output) {
      return std::isfinite(output.second.distance) &&
             GapOf(golden.at(output.first), old_outputs.at(output.first)).Holds();
    };
    const auto rounds = [](const Change& change) { return change.fidelity != Fidelity::kSameBits; };
    if (!is_example && std::ranges::any_of(candidate_.changes, rounds) &&
        std::ranges::all_of(gaps, is_rounding))
      return true;
    measures_.outputs = gaps;
    measures_.flipped.clear();
    return false;
  }

  Gap GapOn(const Change& change, const TensorMap& inputs) const {
    const auto outputs = [&](Model model) {
      Verify(model);
      return Outputs(Executor(std::move(model), subject_.options()), inputs);
    };
    const TensorMap before = outputs(change.before);
    Gap gap;
    const auto measure = [&] {
      for (const auto& [name, tensor] : outputs(change.after))
        gap = Worse(gap,
                    GapOf(before.at(name), tensor, Is(change.node, runtime::kQuantizes) ? 1 : 0));
    };
    if (!Succeeds(measure)) return {INFINITY};
    if (change.fidelity == Fidelity::kSameBits) gap.allowed = 0;
    return gap;
  }

  // Each change is measured on the inputs that its node has in this run.
  TensorMap RunOld(const TensorMap& inputs, std::vector<std::optional<Gap>>& gaps) {
    const std::vector<Change>& changes = candidate_.changes;
    std::map<std::string, size_t> owners;
    for (size_t i = 0; i < changes.size(); ++i) {
      for (const Node& node : changes[i].before.graph.nodes) owners[KeyOf(node)] = i;
    }
    std::map<size_t, TensorMap> waiting;
    const auto observe = [&](const runtime::NodeRun& run) {
      if (!owners.contains(KeyOf(run.node))) return;
      const size_t index = owners[KeyOf(run.node)];
      const Change& change = changes[index];
      if (gaps[index]) return;
      for (size_t i = 0; i < run.inputs.size(); ++i) {
        if (std::ranges::count(change.before.graph.inputs, run.node.inputs[i],
                               &runtime::ValueInfo::name) > 0)
          waiting[index][run.node.inputs[i]] = run.inputs[i];
      }
      if (run.node.outputs != change.node.outputs) return;
      ShowProgress(monitor_, static_cast<int64_t>(index), std::ssize(changes), "checking");
      gaps[index] = GapOn(change, waiting[index]);
      waiting.erase(index);
    };
    return old_.Run({.inputs = Taken(old_, inputs),
                     .wanted = old_.OutputNames(),
                     .on_node = observe,
                     .cancelled = monitor_.cancelled});
  }

  // For a branch that the run did not take.
  std::optional<Gap> OnRandomInputs(const Change& change) const {
    const runtime::rewrites::Knowledge& known = candidate_.stage->known;
    TensorMap inputs;
    for (const runtime::ValueInfo& input : change.before.graph.inputs) {
      if (!known.contains(input.name)) return std::nullopt;
      const Tensor& example = known.at(input.name).example;
      inputs[input.name] = runtime::IsPlaceholder(example)
                               ? runtime::RandomTensor(TypeOf(example), 0, input.name)
                               : example;
    }
    std::optional<Gap> gap;
    Succeeds([&] { gap = GapOn(change, inputs); });
    return gap;
  }

  // `forced` are results of nodes, in the form that the new model has them in.
  std::vector<std::pair<std::string, Gap>> OutputGaps(const TensorMap& golden, TensorMap inputs,
                                                      const TensorMap& forced = {}) const {
    TensorMap outputs = InputsFor(candidate_, std::move(inputs));
    outputs.insert(forced.begin(), forced.end());
    const bool has_run = Succeeds(
        [&] { outputs = RunParts(candidate_.parts, outputs, {}, subject_.options(), monitor_); });
    for (const EndChange& end : candidate_.ends) {
      if (has_run && outputs.contains(end.tensor))
        outputs[end.tensor] = InOldForm(outputs[end.tensor], end);
    }
    std::vector<std::pair<std::string, Gap>> gaps;
    for (const std::string& name : original_.OutputNames())
      gaps.emplace_back(name, has_run ? GapOf(golden.at(name), outputs.at(name)) : Gap{INFINITY});
    return gaps;
  }

  // The results of the stage's nodes that a last bit can change by a whole step.
  std::vector<std::string> Jumps() const {
    std::vector<std::string> jumps;
    for (const Node& node : old_.model().graph.nodes) {
      const bool truncates = node.op_type == "Cast" &&
                             !IsFloat(TypeFromOnnx(std::get<int64_t>(node.attributes.at("to"))));
      if (truncates || Is(node, runtime::kStepped) || Is(node, runtime::kQuantizes))
        std::ranges::remove_copy(node.outputs, std::back_inserter(jumps), "");
    }
    return jumps;
  }

  // As Flipped, between the original model and a stage whose own steps round. No change measures
  // those steps, so what each decision reads must hold as well as the outputs.
  std::vector<std::string> FlippedByStage(const TensorMap& inputs) const {
    const auto rounds = [](const auto& step) { return step.fidelity != Fidelity::kSameBits; };
    if (std::ranges::none_of(candidate_.stage->steps, rounds)) return {};
    const std::set<std::string> known(original_.program().names().begin(),
                                      original_.program().names().end());
    std::vector<std::string> jumps = Jumps();
    std::erase_if(jumps, [&](const std::string& name) { return !known.contains(name); });
    TensorMap given = Results(original_, inputs, jumps, monitor_);
    std::vector<std::string> flipped;
    for (const auto& [name, own] : Results(old_, inputs, jumps, monitor_)) {
      if (GapOf(given.at(name), own).distance > 0) flipped.push_back(name);
    }
    std::set<std::string> checked;
    for (const std::string& name : original_.OutputNames()) checked.insert(name);
    for (const Node& node : old_.model().graph.nodes) {
      if (!given.contains(KeyOf(node))) continue;
      if (!known.contains(node.inputs[0])) return {};
      checked.insert(node.inputs[0]);
    }
    given.insert(inputs.begin(), inputs.end());
    const std::vector<std::string> names(checked.begin(), checked.end());
    const TensorMap golden = Results(original_, inputs, names, monitor_);
    for (const auto& [name, own] : Results(old_, given, names, monitor_)) {
      if (!GapOf(golden.at(name), own).Holds()) return {};
    }
    return flipped;
  }

  // A last bit can turn a TopK or a quantizer the other way, as it does in any runtime. These are
  // the results that have turned, provided that the outputs hold with the old ones.
  std::vector<std::string> Flipped(const TensorMap& golden, const TensorMap& inputs) const {
    std::vector<std::string> jumps = Jumps();
    TensorMap new_jumps;
    Succeeds([&] {
      new_jumps = RunParts(candidate_.parts, InputsFor(candidate_, inputs), jumps,
                           subject_.options(), monitor_);
    });
    std::erase_if(jumps, [&](const std::string& name) { return !new_jumps.contains(name); });
    TensorMap forced = Results(old_, inputs, jumps, monitor_);
    std::vector<std::string> flipped;
    for (auto& [name, old] : forced) {
      const Tensor& own = new_jumps.at(name);
      const Shape& shape = own.size() == old.size() ? own.shape() : old.shape();
      old = InNewForm(old, EndChange{name, TypeOf(old), {own.type(), shape}});
      if (GapOf(old, own).distance > 0) flipped.push_back(name);
    }
    if (flipped.empty() || !AllHold(OutputGaps(golden, inputs, forced))) return {};
    return flipped;
  }

  const Subject& subject_;
  const Candidate& candidate_;
  const Monitor& monitor_;
  Executor original_;
  Executor old_;
  Measures measures_;
};

}  // namespace

Measures Measure(const Subject& subject, const Candidate& candidate, bool tries_further_inputs,
                 const Monitor& monitor) {
  return Checker(subject, candidate, monitor).Run(tries_further_inputs);
}

TensorMap InputsFor(const Candidate& candidate, TensorMap inputs) {
  for (const EndChange& end : candidate.ends) {
    if (inputs.contains(end.tensor)) inputs[end.tensor] = InNewForm(inputs[end.tensor], end);
  }
  return inputs;
}

}  // namespace assay::workflows
