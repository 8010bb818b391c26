#include "workflows/rewriting/attempt.h"

#include <algorithm>

#include "runtime/ir/verify.h"
#include "runtime/passes/rewrites/cost.h"

namespace assay::workflows {
namespace {

using runtime::Model;
using runtime::ValueInfo;
using runtime::rewrites::Change;
using runtime::rewrites::Declined;
using runtime::rewrites::KeyOf;
using runtime::rewrites::Limits;
using runtime::rewrites::Obstacle;
using runtime::rewrites::Part;
using runtime::rewrites::Rewritten;

auto Lacks(Declined::Lack lack) {
  return [lack](const Obstacle& obstacle) { return (obstacle.why.lacks & lack) != 0; };
}

// ONNX's checker wants a rank for each input and output.
bool HasOpenRank(const Stage& stage) {
  const auto is_open = [&](const ValueInfo& end) {
    return end.IsPlain() && !end.dimensions &&
           !(stage.known.contains(end.name) && stage.known.at(end.name).fixed_axes);
  };
  return std::ranges::any_of(stage.model.graph.inputs, is_open) ||
         std::ranges::any_of(stage.model.graph.outputs, is_open);
}

void DeclareOutputs(const runtime::rewrites::Knowledge& known, Model& model) {
  for (ValueInfo& output : model.graph.outputs) {
    if (!output.IsPlain()) continue;
    if (model.values.contains(output.name)) {
      output = runtime::Declared(output.name, TypeOf(model.values.at(output.name)));
    } else if (known.contains(output.name)) {
      const ValueInfo proved = DeclarationOf(output.name, known.at(output.name));
      if (!output.type) output.type = proved.type;
      if (!output.dimensions ||
          (proved.dimensions &&
           (!proved.IsDynamic() || proved.dimensions->size() != output.dimensions->size())))
        output.dimensions = proved.dimensions;
    }
  }
  Verify(model);
}

std::vector<std::string> DropUnusedInputs(Model& model) {
  std::set<std::string> read;
  for (const ValueInfo& output : model.graph.outputs) read.insert(output.name);
  for (const runtime::Node& node : model.graph.nodes)
    std::ranges::copy(node.Reads(), std::inserter(read, read.end()));
  std::vector<std::string> dropped;
  std::erase_if(model.graph.inputs, [&](const ValueInfo& input) {
    if (!read.contains(input.name)) dropped.push_back(input.name);
    return !read.contains(input.name);
  });
  return dropped;
}

// The rule to blame if a change fails. A change of type only prepares for the rule that does the
// work. Empty if the change has no rule.
std::string MainRuleOf(const Change& change) {
  for (const std::string& name : change.rules) {
    if (!name.ends_with("_type")) return name;
  }
  return change.rules.empty() ? "" : change.rules[0];
}

class Attempter {
 public:
  Attempter(const Goal& goal, const Subject& subject, const Monitor& monitor)
      : goal_(goal), limits_(goal.limits), subject_(subject), monitor_(monitor) {
    const std::span<const StagePointer> all = subject.stages();
    // Settings are frozen only if fixed shapes are not enough.
    const bool has_shapes = all.size() > 1 && all[1]->freezing == Freezing::kShapes;
    for (const StagePointer& stage : all.subspan(limits_.static_shapes && has_shapes ? 1 : 0))
      stages_.push_back({stage, false});
  }

  Attempt Run() {
    std::vector<std::string> notes;
    // This ends, since each round excludes one more of finitely many rules.
    while (true) {
      Attempt attempt = RewriteWhole();
      if (goal_.splits) attempt = RewriteInParts(std::move(attempt));
      if (attempt.Succeeded()) {
        Finish(attempt);
        attempt.measures = Measure(subject_, attempt, goal_.tries_further_inputs, monitor_);
        if (ExcludeFailedRules(attempt, notes) && attempt.Succeeded()) continue;
        JudgeOutputs(attempt);
      }
      if (!attempt.Succeeded()) attempt.notes.clear();
      if (std::ranges::any_of(attempt.obstacles, Lacks(Declined::kShapes)) &&
          !subject_.Advice().empty())
        notes.push_back(subject_.Advice());
      std::ranges::move(notes, std::back_inserter(attempt.notes));
      return attempt;
    }
  }

 private:
  using Result = std::pair<Rewritten, StagePointer>;

  const StagePointer& StageAt(size_t index) {
    auto& [stage, is_restructured] = stages_[index];
    if (!std::exchange(is_restructured, true)) stage = subject_.Restructured(stage, limits_);
    return stage;
  }

  Rewritten RewriteWithin(const Limits& limits, int opset, const Model& model,
                          const Stage& stage) const {
    Rewritten rewritten = Rewrite(model, stage.known, limits, opset, excluded_, monitor_.cancelled);
    for (Obstacle& obstacle : rewritten.obstacles) {
      const auto declined = stage.declined.find(obstacle.node);
      if (declined == stage.declined.end()) continue;
      obstacle.why = {obstacle.why.reason.substr(0, obstacle.why.reason.find('\n')) + '\n' +
                          declined->second.reason,
                      declined->second.lacks | (obstacle.why.lacks & Declined::kShapes)};
    }
    // One dynamic input makes every node an obstacle, so only the input is reported.
    const auto input = std::ranges::find_if(model.graph.inputs, &ValueInfo::IsDynamic);
    if (limits.static_shapes && input != model.graph.inputs.end() &&
        stage.freezing == Freezing::kNothing && &model == &stage.model)
      rewritten.obstacles = {
          {input->name,
           "input",
           {"it has dynamic axes, and the limits allow none", Declined::kShapes}}};
    return rewritten;
  }

  // Rewrites the least frozen stage that lacks no shapes. When the model may be split, it is the
  // first stage that leaves the fewest obstacles.
  Result InFirstStage(int opset) {
    std::optional<Result> best;
    for (size_t i = 0; i < stages_.size(); ++i) {
      const StagePointer& stage = StageAt(i);
      if (i + 1 < stages_.size() && stages_[i + 1].first->freezing == Freezing::kShapes &&
          HasOpenRank(*stage))
        continue;
      Result result = {RewriteWithin(limits_, opset, stage->model, *stage), stage};
      const std::vector<Obstacle>& obstacles = result.first.obstacles;
      const bool is_last = std::ranges::none_of(obstacles, Lacks(Declined::kShapes));
      if (!best || !goal_.splits || obstacles.size() < best->first.obstacles.size())
        best = std::move(result);
      if (is_last) break;
    }
    return std::move(best).value();
  }

  // Tries the opsets from the model's own upwards, until one needs no workaround. If none does, it
  // returns the first that works at all.
  template <class InOpset>
  Result InLowestOpset(const Limits& limits, const InOpset& in_opset) const {
    const runtime::Opsets& own = subject_.original().opsets;
    std::optional<Result> workaround;
    for (int opset =
             std::clamp(own.contains("") ? own.at("") : 1, limits.min_opset, limits.max_opset);
         ; ++opset) {
      Result result = in_opset(opset);
      std::vector<Obstacle>& obstacles = result.first.obstacles;
      if (obstacles.empty() && !result.first.has_workarounds) return result;
      if (obstacles.empty() && !workaround) workaround = result;
      if (opset < limits.max_opset && std::ranges::all_of(obstacles, Lacks(Declined::kOpset)))
        continue;
      if (opset < limits.max_opset) std::erase_if(obstacles, Lacks(Declined::kOpset));
      return workaround.value_or(result);
    }
  }

  Attempt RewriteWhole() {
    auto [rewritten, stage] =
        InLowestOpset(limits_, [&](int opset) { return InFirstStage(opset); });
    return {{stage, {{std::move(rewritten.model)}}, std::move(rewritten.changes), rewritten.ends},
            rewritten.obstacles,
            {},
            {{stage->model}}};
  }

  // Leaves the obstacles to the host, and the nodes whose replacements cost too much.
  Attempt RewriteInParts(Attempt whole) const {
    const Stage& stage = *whole.stage;
    std::map<std::string, const runtime::Node*> nodes;
    for (const runtime::Node& node : stage.model.graph.nodes) nodes[KeyOf(node)] = &node;
    std::vector<Obstacle> reasons = whole.obstacles;
    const auto leave = [&](const std::string& key, std::string reason) {
      if (nodes.contains(key))
        reasons.push_back(
            {nodes[key]->Label(), nodes[key]->QualifiedType(), {std::move(reason)}, key});
    };
    for (const auto& [key, reason] : goal_.on_host) leave(key, reason);
    const int64_t operations = OperationsOf(stage);
    for (const Change& change : whole.changes) {
      if (IsAbsurd(change, operations))
        leave(KeyOf(change.node), fmt::format("its replacement takes {} times the operations",
                                              change.operations_after /
                                                  std::max<int64_t>(change.operations_before, 1)));
    }
    std::set<std::string> on_host;
    // Each round leaves one more node to the host.
    for (Attempt attempt = std::move(whole);;) {
      const size_t before = on_host.size();
      for (const Obstacle& reason : reasons) {
        if (nodes.contains(reason.tensor)) on_host.insert(reason.tensor);
      }
      if (on_host.size() == before) return attempt;
      attempt = EachWithinLimits(Partition(stage.model, stage.known, on_host), attempt.stage);
      attempt.on_host = reasons;
      std::ranges::copy(attempt.obstacles, std::back_inserter(reasons));
    }
  }

  // The host takes any node, but it too needs one opset.
  Attempt EachWithinLimits(std::vector<Part> parts, const StagePointer& stage) const {
    Attempt attempt{{stage}, {}, {}, parts};
    for (Part& part : parts) {
      const Limits limits = part.is_on_host ? Limits() : limits_;
      Rewritten own = InLowestOpset(limits, [&](int opset) {
                        Rewritten result = RewriteWithin(limits, opset, part.model, *stage);
                        // A later opset is better for the host than any replacement.
                        for (const Change& change : result.changes)
                          result.has_workarounds |= part.is_on_host && !change.rules.empty();
                        return Result{std::move(result), stage};
                      }).first;
      part.model = std::move(own.model);
      std::ranges::move(own.changes, std::back_inserter(attempt.changes));
      std::ranges::move(own.obstacles, std::back_inserter(attempt.obstacles));
      for (runtime::rewrites::EndChange& end : own.ends) {
        if (std::ranges::count(attempt.ends, end.tensor, &runtime::rewrites::EndChange::tensor) ==
            0)
          attempt.ends.push_back(std::move(end));
      }
    }
    for (Part& part : parts) {
      if (part.is_on_host && attempt.Succeeded())
        part.model = WithEndsAdapted(part.model, attempt.ends);
    }
    attempt.parts = std::move(parts);
    return attempt;
  }

  void Finish(Attempt& attempt) const {
    attempt.notes = attempt.stage->notes;
    for (Part& part : attempt.parts) {
      if (limits_.drops_unused_inputs) {
        if (const std::vector<std::string> dropped = DropUnusedInputs(part.model); !dropped.empty())
          attempt.notes.push_back(
              fmt::format("Inputs that nothing reads are gone: {}.", QuotedList(dropped)));
      }
      DeclareOutputs(attempt.stage->known, part.model);
    }
  }

  static std::string OnWhichInput(const Measures& measures) {
    return measures.failed_on.empty() ? "" : " on " + measures.failed_on;
  }

  // Excludes the rule behind each change that has failed its check, and returns whether any was
  // newly excluded. A change that fails and has no rule left to exclude is an obstacle.
  bool ExcludeFailedRules(Attempt& attempt, std::vector<std::string>& notes) {
    bool has_excluded = false;
    for (size_t i = 0; i < attempt.changes.size(); ++i) {
      const Change& change = attempt.changes[i];
      const std::optional<Gap>& gap = attempt.measures.changes[i];
      if (gap ? gap->Holds() : change.rules.empty()) continue;
      const std::string fault = gap ? fmt::format("is off by {:.2g} of the largest value{}",
                                                  gap->distance, OnWhichInput(attempt.measures))
                                    : "could not be checked, since these inputs do not reach it";
      const std::string name = MainRuleOf(change);
      if (name.empty() || !excluded_[KeyOf(change.node)].insert(name).second) {
        attempt.obstacles.push_back(
            {change.node.Label(), change.node.QualifiedType(), {"its replacement " + fault}});
        continue;
      }
      notes.push_back(fmt::format("The rule {} was set aside for {}: it {}.", name,
                                  change.node.Description(), fault));
      has_excluded = true;
    }
    return has_excluded;
  }

  static void JudgeOutputs(Attempt& attempt) {
    if (!attempt.measures.flipped.empty()) {
      attempt.notes.push_back(fmt::format(
          "Rounding tips a close decision at {}. With the old decisions, the outputs agree.",
          QuotedList(attempt.measures.flipped)));
      return;
    }
    for (const auto& [name, gap] : attempt.measures.outputs) {
      if (gap.Holds()) continue;
      attempt.obstacles.push_back(
          {name,
           "output",
           {fmt::format("the model magnifies the new nodes' rounding to {:.2g} of its largest "
                        "value{}, and {:.2g} is allowed",
                        gap.distance, OnWhichInput(attempt.measures), gap.allowed)}});
    }
  }

  const Goal& goal_;
  const Limits& limits_;
  const Subject& subject_;
  const Monitor& monitor_;
  std::vector<std::pair<StagePointer, bool>> stages_;  // And whether each is restructured yet.
  runtime::rewrites::ExcludedRules excluded_;
};

}  // namespace

Attempt AttemptAt(const Goal& goal, const Subject& subject, const Monitor& monitor) {
  return Attempter(goal, subject, monitor).Run();
}

// A device is some tens of times faster than its host. The more of the model's time is at stake,
// the less doubt there may be.
bool IsAbsurd(const Change& change, int64_t operations_of_model) {
  const int64_t factor = change.operations_after / std::max<int64_t>(change.operations_before, 1);
  return (factor > 100 && change.operations_after > operations_of_model / 10) ||
         (factor > 40 && change.operations_after > operations_of_model);
}

int64_t OperationsOf(const Stage& stage) {
  const TensorMap examples = ExamplesOf(stage.known);
  int64_t operations = 0;
  ForEachNode(stage.model.graph, [&](const runtime::Node& node) {
    operations += runtime::rewrites::OperationsOf(node, examples);
  });
  return operations;
}

}  // namespace assay::workflows
