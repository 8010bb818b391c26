#include "analysis/diagnose/unit.h"

#include <algorithm>
#include <cmath>

#include "analysis/diagnose/operands.h"
#include "analysis/diagnose/ties.h"
#include "analysis/measure/elements.h"
#include "base/attempt.h"
#include "base/text.h"
#include "runtime/ops/family.h"

namespace assay::analysis {
namespace {

using enum runtime::Trait;
using runtime::Allowance;
using runtime::Node;
using runtime::Precision;
using runtime::Reals;
using runtime::RealsOf;
using runtime::WeightRounding;

// The likeliest first.
std::vector<OperandReading> ReadingsFor(const Stretch& stretch, const runtime::Graph& graph,
                                        const Fit& fit) {
  const auto has = [&](unsigned trait) {
    return std::ranges::any_of(graph.nodes, [=](const Node& node) { return Is(node, trait); });
  };
  const OperandReading unknown{.is_rounded = false, .is_unknown = true};
  std::vector<OperandReading> readings = {{fit.arithmetic.weights}};
  const auto is_told = [&](const Node& node) {
    return !stretch.data.contains(node.outputs[0]) || stretch.recipes.contains(node.outputs[0]);
  };
  if (!stretch.recipes.empty() && std::ranges::all_of(graph.nodes, is_told)) return readings;
  if (!fit.IsInteger()) {
    if (has(kSamples)) readings.push_back({.stores_coordinates = true});
    readings.push_back(unknown);
    return readings;
  }
  if (!fit.knows_weights || fit.profile().adjusts_weights) readings.push_back(unknown);
  const bool is_in_float = std::ranges::none_of(graph.outputs, [&](const auto& output) {
    const Quantizer& quantizer = stretch.QuantizerOf(output.name);
    return quantizer.is_applied || !quantizer.ends.empty();
  });
  if ((fit.profile().fuses_dumped && !has(kMultiplies)) ||
      (fit.profile().floats_bypass_levels && is_in_float))
    readings.push_back({.is_fused = true});
  // One layer may be left in float, or be rounded in another way. No fault imitates either.
  readings.push_back({.is_rounded = false});
  if (!has(kMultiplies)) return readings;
  readings.emplace_back();
  for (const WeightRounding& rounding : CommonRoundings()) {
    if (rounding != fit.arithmetic.weights) readings.push_back({rounding});
  }
  return readings;
}

// A compiler may compute a tensor again from earlier ones, in another order or by a polynomial, so
// an element that cancels keeps an error of the size of its neighbours'. In a wide type that is 64
// roundings of the large ones, and in a narrow one, whose kernels work wider, one of the usual
// ones.
double CancellationError(const Reals& values, DataType type) {
  std::vector<double> sizes = {0};
  for (size_t i = 0; i < values.size(); i += SamplingStep(std::ssize(values), 256)) {
    if (values[i] != 0 && std::isfinite(values[i])) sizes.push_back(std::abs(values[i]));
  }
  const double usual = Quantile(sizes, 0.5);
  if (SizeOf(type) < 4) return runtime::UnitOf(type) * usual;
  // A mask's huge constant is no neighbour.
  return 64 * runtime::UnitOf(type) * std::min(std::ranges::max(sizes), 64 * usual);
}

// One pass over a unit's nodes, under one reading.
class Pass {
 public:
  Pass(const Stretch& stretch, const Fit& fit, const OperandReading& reading, int trials,
       const TensorMap& given)
      : stretch_(stretch), fit_(fit), reading_(reading), trials_(trials), given_(given) {}

  StretchCheck Run(const runtime::Graph& graph) {
    StretchCheck check;
    for (const Node& node : graph.nodes) {
      for (size_t k = 0; k < node.outputs.size(); ++k) {
        const std::string& name = node.outputs[k];
        if (name.empty() || given_.contains(name)) continue;
        const Allowance allowance = AllowanceFor(node, k);
        const runtime::Storage storage = StorageFor(node, name, allowance);
        const size_t at = std::ranges::find(graph.outputs, name, &runtime::ValueInfo::name) -
                          graph.outputs.begin();
        if (at == graph.outputs.size()) {
          inner_[name] = Stored(name, allowance, storage);
          continue;
        }
        Tensor theirs = stretch_.Unclipped(at, allowance.result, fit_);
        // A narrow format makes values equal that were not, so their order means nothing.
        if (node.op_type == "TopK" && k == 1 && IsCoarse(ValueOf(node.inputs[0]).type()) &&
            PickEqualValues(ValueOf(node.inputs[0]), IntOf(node, "axis", -1), allowance.result,
                            theirs))
          theirs = allowance.result;
        check.output = at;
        check.judgement = Compare(allowance, storage, theirs);
        check.error = std::max(check.error, check.judgement.mean_error);
        if (!check.Holds()) return check;
        if (fit_.IsInteger() && fit_.profile().adjusts_weights &&
            stretch_.RecipeOf(node) == nullptr && Is(node, kMultiplies))
          check.could_hide = check.judgement.worst_allowance / RootMeanSquare(allowance.golden);
        dumped_[name] = stretch_.vendor[at];
      }
    }
    return check;
  }

 private:
  // Whether the SDK has told the step of a BatchNormalization's result but none of its input, so
  // that it has folded the two nodes into one.
  bool IsFoldedAway(const std::string& name) const {
    return !stretch_.QuantizerOf(name).is_certain &&
           std::ranges::any_of(stretch_.model.graph.nodes, [&](const Node& reader) {
             return reader.op_type == "BatchNormalization" && reader.inputs[0] == name &&
                    stretch_.QuantizerOf(reader.outputs[0]).is_certain;
           });
  }

  bool IsCoarse(DataType type) const {
    return fit_.IsInteger() || SizeOf(fit_.StorageOf(type)) < 4;
  }

  Allowance AllowanceFor(const Node& node, size_t output) {
    runtime::Subject subject{.node = node,
                             .output = output,
                             .stores_coordinates = reading_.stores_coordinates,
                             .trials = trials_,
                             .isa = stretch_.options.isa,
                             .cancelled = stretch_.cancelled};
    for (const std::string& name : node.inputs) subject.inputs.push_back(ValueOf(name));
    std::vector<Reals> doubts;
    double common = 0;
    bool is_doubtful = false;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto inner = inner_.find(node.inputs[i]);
      Operand operand = reader_.Read(subject, i, inner != inner_.end() ? &inner->second : nullptr);
      subject.inputs[i] = operand.value;
      is_doubtful |= !operand.doubt.each.empty();
      if (!operand.doubt.each.empty()) common = std::max(common, operand.doubt.common);
      doubts.push_back(std::move(operand.doubt.each));
    }
    subject.type = ResultType(subject);
    subject.stores_coordinates &= subject.NarrowUnit() > 0;

    // Beside coarse operands, float32's rounding of a sum needs no bound of its own.
    runtime::Subject own = subject;
    const bool is_product = IsSumOfProducts(subject);
    if (IsCoarse(subject.type) && is_product) own.trials = 0;
    Allowance allowance = AllowanceOf(own);
    if (const runtime::NodeRecipe* recipe = stretch_.RecipeOf(node);
        recipe != nullptr && recipe->correction) {
      allowance.result = Combined("Add", allowance.result, recipe->correction);
      allowance.golden = RealsOf(allowance.result);
    }
    allowance.is_exact &= !IsFloat(allowance.result.type()) && !Is(node, kQuantizes);
    if (is_doubtful && trials_ > 0 && (Is(node, kElementwise) || !Is(node, kStepped)))
      allowance.radius.Add({Spread(subject, doubts, RealsOf(allowance.result)), common});
    if (const double units = fit_.profile().product_units;
        units > 0 && fit_.arithmetic.precision == Precision::kInt16 &&
        stretch_.HasWeights(node, subject.inputs))
      allowance.radius.Add({Reals(allowance.golden.size(), units * ProductUnit(subject))});
    if (const double share = RelativeErrorOf(subject); share > 0)
      allowance.radius.Add(
          {Mapped(allowance.result, [=](double y) { return share * std::abs(y); })});
    return allowance;
  }

  // The step of a product's input times that of its 8-bit weights.
  double ProductUnit(const runtime::Subject& subject) const {
    runtime::Range weights;
    weights.Include(subject.inputs[1]);
    const double step =
        stretch_.StepOf(subject.node.inputs[0], subject.inputs[0], fit_, /*is_symmetric=*/true);
    return step * std::max(weights.high, -weights.low) / 127;
  }

  // What all elements of a result may be off by, as a share of their values.
  double RelativeErrorOf(const runtime::Subject& subject) const {
    if (subject.node.op_type == "Softmax")
      return IsCoarse(subject.type) ? fit_.profile().softmax_error : 0;
    if (!IsSumOfProducts(subject)) return 0;
    // Equal terms round alike, and tf32 may truncate both factors.
    return fit_.arithmetic.precision == Precision::kTf32 ? 0x1p-9 : subject.NarrowUnit();
  }

  DataType ResultType(const runtime::Subject& subject) const {
    const std::string& name = subject.node.outputs[subject.output];
    const auto& outputs = stretch_.model.graph.outputs;
    const auto dumped = std::ranges::find(outputs, name, &runtime::ValueInfo::name);
    if (dumped != outputs.end())
      return fit_.StorageOf(stretch_.vendor[dumped - outputs.begin()].type());
    Tensors types = subject.inputs;
    for (size_t i = 0; i < types.size(); ++i) {
      // An inner value is kept wider than the model has it.
      const auto own = inner_types_.find(subject.node.inputs[i]);
      if (own != inner_types_.end()) types[i] = subject.Cast(types[i], own->second);
    }
    const DataType type = subject.Run(types).type();
    inner_types_[name] = type;
    return fit_.StorageOf(type);
  }

  runtime::Storage StorageFor(const Node& node, const std::string& name,
                              const Allowance& allowance) const {
    const auto& outputs = stretch_.model.graph.outputs;
    const size_t at = std::ranges::find(outputs, name, &runtime::ValueInfo::name) - outputs.begin();
    const bool is_dumped = at < outputs.size();
    const runtime::Profile& profile = fit_.profile();
    runtime::Storage storage{
        .type = fit_.StorageOf(is_dumped ? stretch_.vendor[at].type() : inner_types_.at(name)),
        .floor = is_dumped ? stretch_.resolutions[at] : 0,
        .truncates = runtime::Subject{node}.Truncates(),
        // Narrow hardware often has no infinity or NaN. The outputs show whether that matters.
        .owes_only_finite =
            stretch_.reads_infinity || fit_.arithmetic.precision > Precision::kTf32};
    if (!IsFloat(storage.type)) {
      if (Is(node, kQuantizes) && SizeOf(storage.type) <= 2) storage.step = 1;
      storage.slack = profile.integer_steps * storage.step;
      return storage;
    }
    storage.floor += CancellationError(allowance.golden, storage.type);
    if (Is(node, kConvolves) && profile.tile_error > 0) {
      runtime::Range range;
      range.Include(allowance.result);
      storage.floor += profile.tile_error * std::max(range.high, -range.low);
    }
    if (SizeOf(storage.type) == 2) {
      const bool is_curve = Is(node, kApproximated);
      storage.floor += is_curve ? profile.curve_error : profile.least_error;
      // A recurrent step multiplies three curves' results by values of up to 2, and feeds back.
      if (SpecOf(node, "activations") != nullptr) storage.floor += 4 * profile.curve_error;
      if (is_curve && inner_.contains(node.inputs[0])) storage.floor += profile.table_error;
    }
    if (storage.type == DataType::kFloat16) storage.largest = profile.largest_half;
    if (stretch_.RecipeOf(node) != nullptr && is_dumped) {
      // Nothing has rounded it. Half of the finest step that its range permits covers the sums in
      // float32, and is less than a quantized reader can tell.
      storage.step = stretch_.QuantizerOf(name).golden.Step(fit_.arithmetic.precision);
    } else if (stretch_.RecipeOf(node) == nullptr && fit_.IsInteger() &&
               (is_dumped || !IsFoldedAway(name))) {
      storage.step = stretch_.StepOf(name, allowance.result, fit_, /*is_symmetric=*/true);
      // A plan may give a node 16 bits, whose kernels are not exact to the last of them. It is held
      // to the step that the mode would give it.
      const double of_mode = stretch_.QuantizerOf(name).golden.Step(fit_.arithmetic.precision);
      if (fit_.arithmetic.precision == Precision::kInt8 && 16 * storage.step < of_mode)
        storage.step = of_mode;
      storage.slack = is_dumped ? profile.integer_steps * storage.step : 0;
    }
    return storage;
  }

  // A result that was not dumped, as the next node gets it.
  Operand Stored(const std::string& name, const Allowance& allowance,
                 const runtime::Storage& storage) const {
    Operand operand{allowance.result, allowance.radius};
    const bool is_float = IsFloat(storage.type);
    if (allowance.is_exact && allowance.alternatives.empty()) return operand;
    const runtime::StorageError error(storage);
    const runtime::Range range = is_float && storage.step > 0
                                     ? stretch_.RangeOf(name, allowance.result)
                                     : runtime::Range{-INFINITY, INFINITY};
    Reals more = RealsOf(allowance.result);
    for (size_t i = 0; i < more.size(); ++i) {
      double farthest = std::abs(std::clamp(allowance.golden[i], range.low, range.high) - more[i]);
      for (const Reals& other : allowance.alternatives)
        farthest = std::max(farthest, std::abs(other[i] - more[i]));
      more[i] = farthest + (is_float ? error(more[i]) : storage.slack);
    }
    operand.doubt.Add({std::move(more), CommonShare(allowance.result.size())});
    return operand;
  }

  Tensor ValueOf(const std::string& name) const {
    if (name.empty()) return {};
    if (inner_.contains(name)) return inner_.at(name).value;
    return dumped_.contains(name) ? dumped_.at(name) : given_.at(name);
  }

  const Stretch& stretch_;
  const Fit& fit_;
  const OperandReading& reading_;
  int trials_;
  const TensorMap& given_;
  OperandReader reader_{stretch_, fit_, reading_, /*wants_doubts=*/trials_ > 0};
  TensorMap dumped_;
  std::map<std::string, Operand> inner_;
  mutable std::map<std::string, DataType> inner_types_;
};

// The stretch's inputs, and all that follows from constants and shapes.
TensorMap GivenTensors(const Stretch& stretch, const runtime::Model& model) {
  TensorMap given = stretch.inputs;
  given.insert(model.graph.initializers.begin(), model.graph.initializers.end());
  const runtime::Program program(model.graph);
  runtime::RunRequest run{.inputs = stretch.inputs, .cancelled = stretch.cancelled};
  for (const runtime::Step& step : program.StepsOf(model.graph)) {
    std::ranges::copy_if(
        step.node->outputs, std::back_inserter(run.wanted),
        [&](const std::string& name) { return !step.reads_data && !name.empty(); });
  }
  if (!run.wanted.empty()) given.merge(runtime::Executor(model, stretch.options).Run(run));
  return given;
}

}  // namespace

bool IsUnit(const StretchOutline& outline) {
  // A normalization's two steps, and a Gelu or a Mish written out, with room to spare.
  constexpr size_t kMostNodes = 12;
  int heavy = 0;
  for (const runtime::Step* step : outline.steps) {
    const Node& node = *step->node;
    const bool is_last = step == outline.steps.back();
    if (!node.Subgraphs().empty() || Is(node, kBundles) ||
        step->op->inputs.letters.starts_with('s') ||
        (Is(node, kStepped) && !Is(node, kElementwise) && !is_last))
      return false;
    const bool is_quantizer = IsAmong(node.op_type, "QuantizeLinear DequantizeLinear");
    const bool is_light = Is(node, kElementwise) || Is(node, kCopies) || is_quantizer ||
                          node.op_type == "BatchNormalization";
    heavy += is_light ? 0 : 1;
  }
  return !outline.steps.empty() && heavy <= 1 && outline.steps.size() <= kMostNodes;
}

StretchCheck JudgeUnit(const Stretch& stretch, const runtime::Model& model, const Fit& fit) {
  const runtime::Graph& graph = model.graph;
  // A smaller bound costs less, and nearly always holds. In floats a product's never does.
  const bool has_products =
      std::ranges::any_of(graph.nodes, [](const Node& node) { return Is(node, kMultiplies); });
  const bool has_float_sums = has_products && !fit.IsInteger();
  const bool has_trials = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return !Is(node, kElementwise) && !Is(node, kMultiplies) && !Is(node, kCopies);
  });
  std::optional<StretchCheck> best;
  const bool runs = Succeeds([&] {
    const TensorMap given = GivenTensors(stretch, model);
    for (const OperandReading& reading : ReadingsFor(stretch, graph, fit)) {
      for (const int trials : {0, 1, runtime::kAllTrials}) {
        if ((trials == 0 && (has_float_sums || best)) || (trials == 1 && !has_trials)) continue;
        StretchCheck own = Pass(stretch, fit, reading, trials, given).Run(graph);
        // Other weights may cancel a bias by chance. The SDK's own give nearly every level.
        const bool is_other = !reading.is_unknown && reading.weights != fit.arithmetic.weights;
        if (is_other && has_products && own.judgement.missed > 0.1) continue;
        const bool is_closer = !best || own.judgement.wrong.size() < best->judgement.wrong.size();
        if (own.Holds() || is_closer) best = std::move(own);
        if (best->Holds()) return;
      }
    }
  });
  if (runs && best) return *best;
  return {.judgement = {.problem = "the vendor's own tensors do not fit together"}};
}

std::span<const WeightRounding> CommonRoundings() {
  constexpr int64_t kChannel = WeightRounding::kChannel;
  constexpr int64_t kTensor = WeightRounding::kTensor;
  // PyTorch's observers outline 255 steps, and 7 bits keep 16-bit sums from saturating.
  static constexpr WeightRounding kRoundings[] = {
      {kChannel, true, 254}, {kTensor, true, 254}, {kChannel, false, 255}, {kTensor, false, 255},
      {kChannel, true, 255}, {kTensor, true, 255}, {kChannel, true, 126}};
  return kRoundings;
}

}  // namespace assay::analysis
