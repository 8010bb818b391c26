#include "runtime/exec/executor.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "base/text.h"
#include "runtime/arithmetic/integer/integer_arithmetic.h"
#include "runtime/exec/chains.h"
#include "runtime/exec/shortcuts.h"
#include "runtime/exec/values.h"
#include "runtime/ir/support.h"

namespace assay::runtime {
namespace {

// Which slots a request gives, needs and keeps.
struct Marks {
  Marks(const Program& program, const Graph& graph, const RunRequest& request)
      : given(program.slots()),
        needed(program.slots(), request.observes_all),
        kept(program.slots()) {
    for (const ValueInfo& input : graph.inputs) needed[program.SlotOf(input.name)] = false;
    for (const auto& [name, tensor] : request.inputs)
      given[program.SlotOf(name)] = kept[program.SlotOf(name)] = true;
    for (const std::string& name : request.observed) needed[program.SlotOf(name)] = true;
    for (const std::string& name : request.wanted)
      needed[program.SlotOf(name)] = kept[program.SlotOf(name)] = true;
  }

  Schedule PlanWhole(const Program& program, const Model& model) {
    const Graph& graph = model.graph;
    Schedule schedule = program.Plan(graph, needed, given, kept);
    std::vector<const Node*> nodes;
    for (size_t i = 0; !program.is_supported() && i < schedule.entries.size(); ++i)
      nodes.push_back(schedule.entries[i].step->node);
    std::vector<const ValueInfo*> ends;
    for (const std::vector<ValueInfo>* values : {&graph.inputs, &graph.outputs}) {
      for (const ValueInfo& value : *values) {
        if (!value.problem.empty() && needed[program.SlotOf(value.name)]) ends.push_back(&value);
      }
    }
    RequireSupported(model, nodes, ends);
    return schedule;
  }

  bool operator==(const Marks&) const = default;

  std::vector<bool> given;
  std::vector<bool> needed;
  std::vector<bool> kept;
};

// Whether it neither sees nor sets anything between the model's inputs and its outputs.
bool KeepsToEnds(const RunRequest& request, const Graph& graph) {
  const auto is_input = [&](const auto& given) {
    return std::ranges::count(graph.inputs, given.first, &ValueInfo::name) > 0 &&
           !graph.initializers.contains(given.first);
  };
  const auto is_output = [&](const std::string& name) {
    return std::ranges::count(graph.outputs, name, &ValueInfo::name) > 0;
  };
  return !request.on_node && !request.before_node &&
         std::ranges::all_of(request.inputs, is_input) &&
         std::ranges::all_of(request.wanted, is_output);
}

}  // namespace

struct Shortened;

// What one run leaves for the next.
struct Workspace {
  Workspace(const Model& running, const Program& compiled)
      : model(running), program(compiled), values(compiled), chains(compiled) {}

  // That of the model with its shortcuts, if it has any and the request allows them.
  Workspace& For(const RunRequest& request);

  const Model& model;
  const Program& program;
  std::atomic<bool> is_taken = false;
  Values values;
  std::optional<Marks> asked;  // By the request for which the schedules were made.
  std::optional<Marks> marks;
  std::unordered_map<const Graph*, Schedule> schedules;
  Chains chains;
  bool has_sought_shortcuts = false;
  std::unique_ptr<Shortened> shortened;
};

struct Shortened {
  explicit Shortened(Model shorter) : model(std::move(shorter)) {}

  Model model;
  Program program{model.graph};
  Workspace workspace{model, program};
};

Workspace& Workspace::For(const RunRequest& request) {
  if ((has_sought_shortcuts && !shortened) || !KeepsToEnds(request, model.graph)) return *this;
  if (!std::exchange(has_sought_shortcuts, true)) {
    if (std::optional<Model> shorter = WithShortcuts(model, program))
      shortened = std::make_unique<Shortened>(*std::move(shorter));
  }
  return shortened ? shortened->workspace : *this;
}

namespace {

class Run : public Environment {
 public:
  Run(const Executor& executor, const RunRequest& request, Workspace& workspace)
      : executor_(executor),
        program_(workspace.program),
        request_(request),
        workspace_(workspace),
        values_(workspace.values) {
    context.isa = executor.options().isa;
    context.cancelled = request.cancelled;
    wants_warnings = static_cast<bool>(request.on_warning);
    max_loop_iterations = executor.options().max_loop_iterations;
  }
  ~Run() override { values_.EndRun(); }

  TensorMap Results() {
    const Graph& graph = workspace_.model.graph;
    Plan();
    // A constant of an earlier run may be in a branch that this one does not take.
    for (const std::string& name : request_.wanted) {
      if (!program_.initializers()[program_.SlotOf(name)]) Set(name, {});
    }
    for (const auto& [name, tensor] : request_.inputs) Set(name, tensor);
    for (const ValueInfo& input : graph.inputs) {
      const int slot = program_.SlotOf(input.name);
      if (input.is_optional && !values_[slot]) values_.Set(slot, Tensor::None());
      ASSAY_REQUIRE(values_[slot] || !marks().needed[slot], "the input {} ({}) is missing",
                    Quoted(input.name), input.TypeText());
      if (marks().given[slot]) CheckValue(input, values_[slot]);
    }
    Follow(workspace_.schedules.at(&graph), request_.on_progress);
    TensorMap results;
    for (const std::string& name : request_.wanted) {
      const Tensor& value = Value(name);
      ASSAY_REQUIRE(static_cast<bool>(value), "{} is in a subgraph that did not run", Quoted(name));
      results[name] = values_.IsKept(value) ? value.Clone() : value;
    }
    return results;
  }

  void Warn(const Warning& warning) override {
    has_warned_ = true;
    if (warning.kind == Warning::Kind::kNotPredicted) {
      if (request_.on_unpredicted) request_.on_unpredicted(*warning.node, warning.message);
    } else if (request_.on_warning && warnings_.insert(warning.Text()).second) {
      request_.on_warning(warning.Text());
    }
  }

  Tensors RunSubgraph(const Graph& graph, const Tensors& inputs, int64_t iteration) override {
    context.ThrowIfCancelled();
    const auto [schedule, is_new] = workspace_.schedules.try_emplace(&graph);
    if (is_new) {
      for (const ValueInfo& output : graph.outputs) {
        const int slot = program_.SlotOf(output.name);
        marks().needed[slot] = marks().kept[slot] = true;
      }
      schedule->second = program_.Plan(graph, marks().needed, marks().given, marks().kept);
    }
    for (size_t i = 0; i < inputs.size(); ++i) Set(graph.inputs[i].name, inputs[i]);
    const size_t outer_suffix = suffix_.size();
    if (iteration >= 0) suffix_ += '#' + std::to_string(iteration);
    Follow(schedule->second, {});
    context.memo = nullptr;
    suffix_.resize(outer_suffix);
    Tensors outputs;
    for (const ValueInfo& output : graph.outputs) outputs.push_back(Value(output.name));
    return outputs;
  }

 private:
  Marks& marks() const { return *workspace_.marks; }  // NOLINT(bugprone-unchecked-optional-access)
  const Tensor& Value(const std::string& name) const { return values_[program_.SlotOf(name)]; }
  void Set(const std::string& name, const Tensor& value) {
    values_.Set(program_.SlotOf(name), value);
  }

  void Plan() {
    const Model& model = workspace_.model;
    // Most of what could be kept pays only if there is a second run, so the first keeps little.
    const uint64_t most = workspace_.asked ? 256 << 20 : 8 << 20;
    values_.SetCapacity(static_cast<int64_t>(std::min(most, BudgetScope::Current()->limit / 16)));
    Marks asked(program_, model.graph, request_);
    if (asked == workspace_.asked) return;
    workspace_.asked.reset();
    workspace_.marks = asked;
    workspace_.chains = Chains(program_);
    workspace_.schedules = {{&model.graph, marks().PlanWhole(program_, model)}};
    workspace_.asked = std::move(asked);
  }

  // Whether `next` is a Relu of the step's result, which nobody else sees.
  bool CanRectify(const Step& step, const Schedule::Entry& next) const {
    static const Operator* const kRelu = FindOperator("Relu");
    return (step.op->traits & kRectifiable) != 0 && next.step->op == kRelu &&
           step.outputs.size() == 1 && next.step->outputs.size() == 1 &&
           next.step->inputs == step.outputs && step.reads_data &&
           std::ranges::count(next.last_uses, step.outputs[0]) > 0 &&
           step.node->precision == Precision::kFloat32 &&
           next.step->node->precision == Precision::kFloat32;
  }

  void Follow(const Schedule& schedule, const decltype(RunRequest::on_progress)& on_progress) {
    const int64_t count = std::ssize(schedule.entries);
    for (int64_t done = 0; done < count;) {
      const std::span<const Schedule::Entry> rest = std::span(schedule.entries).subspan(done);
      done += static_cast<int64_t>(TakeFirst(rest));
      if (on_progress) on_progress(done, count, *rest[0].step->node);
    }
  }

  // Runs the first entry, with any that are fused into it. Returns how many those are in all.
  size_t TakeFirst(std::span<const Schedule::Entry> entries) {
    const Step& step = *entries[0].step;
    if (values_.IsStillDone(step) && !request_.on_node) return 1;
    const bool may_fuse = !request_.on_node && !request_.before_node && entries.size() > 1;
    if (may_fuse) {
      const size_t chained =
          AtNode(step, [&] { return workspace_.chains.Run(entries, values_, context); });
      if (chained > 0) return chained;
    }
    rectifies = may_fuse && CanRectify(step, entries[1]);
    entries = entries.first(rectifies ? 2 : 1);
    const bool is_done = values_.IsDone(step);
    if (!is_done || request_.on_node) Take(step, entries.back().step->outputs, is_done);
    for (const Schedule::Entry& entry : entries) {
      for (const int slot : entry.last_uses) values_.Free(slot);
    }
    return entries.size();
  }

  Tensors Gather(const std::vector<int>& slots) const {
    Tensors tensors;
    tensors.reserve(slots.size());
    for (const int slot : slots) tensors.push_back(slot == kNoSlot ? Tensor() : values_[slot]);
    return tensors;
  }

  void Take(const Step& step, const std::vector<int>& slots, bool is_done) {
    context.ThrowIfCancelled();
    const bool is_disturbed = request_.before_node && step.reads_data;
    Route& route = values_.RouteOf(step);
    const bool may_route = !is_disturbed && !request_.on_node && !Narrows(step);
    const bool is_routed = may_route && route.Fits(step, values_.all());
    has_warned_ = false;
    // A constant or a route that has not been asked for its warnings could never give them later.
    bool folds = !step.reads_data;
    const bool asks = wants_warnings =
        folds || route.IsPossible() || (request_.on_warning && !values_.IsKnownQuiet(step));
    const kernels::Plan* plan = may_route ? values_.PlanOf(step, *this) : nullptr;
    Tensors inputs = is_routed || plan != nullptr ? Tensors() : Gather(step.inputs);
    if (is_disturbed) request_.before_node(*step.node, inputs);
    Tensors outputs;
    if (request_.on_node) {
      const auto start = std::chrono::steady_clock::now();
      const Tensors own = outputs = is_done ? Gather(slots) : Compute(step, inputs);
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      request_.on_node({*step.node, suffix_, inputs, outputs, time.count(), context.counters});
      context.counters.second_tier = context.counters.exact_tier = context.counters.assumed_ties =
          0;
      folds &= std::ranges::equal(own, outputs, {}, &Tensor::bytes, &Tensor::bytes);
      if (is_done && folds) return;
    } else if (is_routed) {
      outputs = AtNode(step, [&] { return route.Follow(step, values_.all()); });
    } else if (plan != nullptr) {
      context.memo = &values_.MemoOf(step);
      outputs.push_back(AtNode(step, [&] { return (*plan)(values_[step.inputs[0]], context); }));
    } else {
      outputs = Compute(step, std::move(inputs), may_route);
      if (may_route && !has_warned_) route.Note(step, values_.all(), outputs, *this);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool is_given = slots[i] != kNoSlot && marks().given[slots[i]];
      if (slots[i] != kNoSlot && !is_given) values_.Set(slots[i], std::move(outputs[i]));
      folds &= !is_given;
    }
    if (has_warned_) return;
    if (folds) values_.Fold(step);
    if (asks && !is_disturbed) values_.NoteQuiet(step);
  }

  // Vendors work out shapes and constants ahead of time, in full precision.
  static bool Narrows(const Step& step) {
    const Precision precision = step.node->precision;
    return precision != Precision::kFloat32 &&
           (step.reads_data || precision == Precision::kFloat64);
  }

  Tensors Compute(const Step& step, Tensors inputs, bool may_plan = false) {
    const bool narrows = Narrows(step);
    const Arithmetic& arithmetic = executor_.options().arithmetic;
    context.memo = &values_.MemoOf(step);
    return AtNode(step, [&] {
      if (narrows) NarrowInputs(*step.node, step.takes_data, inputs, arithmetic, context);
      Tensors outputs = Invoke(*step.op, *step.node, std::move(inputs), *this);
      if (kernels::Plan plan = values_.MemoOf(step).TakeOffer(step.node);
          plan && may_plan && !has_warned_)
        values_.NotePlan(step, std::move(plan), *this);
      if (narrows && NarrowOutputs(*step.node, outputs, arithmetic, context)) {
        Warn({Warning::Kind::kOverflow, step.node,
              fmt::format("its output {} overflows {}", Quoted(step.node->outputs[0]),
                          NameOf(step.node->precision))});
      }
      return outputs;
    });
  }

  // Names the node in any error.
  template <class Work>
  static std::invoke_result_t<Work> AtNode(const Step& step, const Work& work) {
    try {
      return work();
    } catch (const Cancelled&) {
      throw;
    } catch (const Error& error) {
      Fail("{}: {}", step.node->Description(), error.what());
    } catch (const std::bad_alloc&) {
      Fail("{}: there is not enough memory", step.node->Description());
    }
  }

  const Executor& executor_;
  const Program& program_;
  const RunRequest& request_;
  Workspace& workspace_;
  Values& values_;
  std::string suffix_;
  std::set<std::string> warnings_;
  bool has_warned_ = false;
};

}  // namespace

Executor::Executor(Model model, const ExecutorOptions& options)
    : model_(std::move(model)),
      fused_(options.arithmetic.integer
                 ? std::optional(WithIntegerArithmetic(model_, options.arithmetic.integer))
                 : std::nullopt),
      options_(options),
      program_(running_model().graph),
      pool_(options.threads),
      // A command that runs several models at once gives them one budget to share.
      budget_(BudgetScope::Current()->limit == options.max_memory
                  ? BudgetScope::Current()
                  : std::make_shared<MemoryBudget>(options.max_memory)),
      workspace_(std::make_shared<Workspace>(running_model(), program_)) {}

TensorMap Executor::Run(const RunRequest& request) const {
  TensorMap results;
  pool_.Execute([&] {
    const BudgetScope scope(budget_);
    // A run that overlaps another starts afresh.
    std::optional<Workspace> own;
    const std::unique_ptr<std::atomic<bool>, decltype([](auto* flag) { *flag = false; })> claim(
        workspace_->is_taken.exchange(true) ? nullptr : &workspace_->is_taken);
    Workspace& workspace = claim ? *workspace_ : own.emplace(running_model(), program_);
    results = runtime::Run(*this, request, fused_ ? workspace : workspace.For(request)).Results();
  });
  return results;
}

std::vector<std::string> Executor::OutputNames() const {
  std::vector<std::string> names;
  for (const ValueInfo& output : model_.graph.outputs) names.push_back(output.name);
  return names;
}

std::vector<std::string> Executor::RequiredInputs(const RunRequest& request) const {
  Marks marks(program_, model_.graph, request);
  for (const Step& step : program_.StepsOf(running_model().graph)) {
    // Whether their results are given shows only in the run.
    if (IsRandom(*step.node) && !step.outputs.empty() && step.outputs[0] != kNoSlot)
      marks.given[step.outputs[0]] = true;
  }
  marks.PlanWhole(program_, running_model());
  std::vector<std::string> names;
  for (const ValueInfo& input : model_.graph.inputs) {
    if (marks.needed[program_.SlotOf(input.name)] &&
        !model_.graph.initializers.contains(input.name))
      names.push_back(input.name);
  }
  return names;
}

void CheckInput(const ValueInfo& declared, const TensorType& given) {
  const auto fits = [](const Dimension& dimension, int64_t length) {
    return dimension.length.value_or(length) == length;
  };
  const bool type_fits = declared.type.value_or(given.type) == given.type;
  ASSAY_REQUIRE(type_fits && (!declared.dimensions ||
                              std::ranges::equal(*declared.dimensions, given.shape, fits)),
                "expected the input {} to be {}, got {}", Quoted(declared.name),
                declared.TypeText(), TypeText(given));
}

void CheckValue(const ValueInfo& declared, const Tensor& given) {
  if (given.is_array() && !declared.is_sequence) return CheckInput(declared, TypeOf(given));
  const bool is_open = declared.IsPlain() && !declared.type && !declared.dimensions;
  const bool fits = given.is_none() ? declared.is_optional
                                    : given.is_sequence() && declared.is_sequence &&
                                          declared.type.value_or(given.type()) == given.type();
  ASSAY_REQUIRE(fits || (given && is_open), "expected the input {} to be {}, got {}",
                Quoted(declared.name), declared.TypeText(), ValueText(given));
}

}  // namespace assay::runtime
