#include "analysis/diagnose/unit.h"

#include <algorithm>
#include <cmath>

#include "analysis/diagnose/levels.h"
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
using runtime::Radius;
using runtime::Reals;
using runtime::RealsOf;
using runtime::WeightRounding;

// One reading of what the kernel was given. A unit is honest if it is under any of them. Each holds
// for a whole result, so their allowances do not add up.
struct Reading {
  std::optional<WeightRounding> weights;
  // Whether what the dump does not show was rounded to the nearest value, as far as that is known.
  bool is_rounded = true;
  // Whether it was rounded in some unknown way instead, which the bound must then cover.
  bool is_unknown = false;
  bool stores_coordinates = false;
  bool is_fused = false;  // Whether it may have got wider operands than the dump shows.
};

// The likeliest first.
std::vector<Reading> ReadingsFor(const Stretch& stretch, const runtime::Graph& graph,
                                 const Fit& fit) {
  const auto has = [&](unsigned trait) {
    return std::ranges::any_of(graph.nodes, [=](const Node& node) { return Is(node, trait); });
  };
  const Reading unknown{.is_rounded = false, .is_unknown = true};
  std::vector<Reading> readings = {{fit.arithmetic.weights}};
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
  if (fit.profile().fuses_dumped && !has(kMultiplies)) readings.push_back({.is_fused = true});
  // One layer may be left in float, or be rounded in another way. No fault imitates either.
  readings.push_back({.is_rounded = false});
  if (!has(kMultiplies)) return readings;
  readings.emplace_back();
  for (const WeightRounding& rounding : CommonRoundings()) {
    if (rounding != fit.arithmetic.weights) readings.push_back({rounding});
  }
  return readings;
}

template <class Function>
Reals Mapped(const Tensor& x, const Function& function) {
  Reals values = RealsOf(x);
  for (double& value : values) value = function(value);
  return values;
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

// Of independent errors, this share of their bound can remain in a mean. Flat parts of an image
// repeat one error many times, so no more than 64 of them count as independent.
double CommonShare(int64_t independent) {
  return std::min(1.0, 2 / std::sqrt(static_cast<double>(std::clamp<int64_t>(independent, 1, 64))));
}

// One pass over a unit's nodes, under one reading.
class Pass {
 public:
  Pass(const Stretch& stretch, const Fit& fit, const Reading& reading, int trials,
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
        if (fit_.IsInteger() && fit_.profile().adjusts_weights && RecipeOf(node) == nullptr &&
            Is(node, kMultiplies))
          check.could_hide = check.judgement.worst_allowance / RootMeanSquare(allowance.golden);
        dumped_[name] = stretch_.vendor[at];
      }
    }
    return check;
  }

 private:
  // Null unless the SDK has told it.
  const runtime::NodeRecipe* RecipeOf(const Node& node) const {
    const auto found = stretch_.recipes.find(node.outputs[0]);
    return found != stretch_.recipes.end() ? &found->second : nullptr;
  }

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
      Operand operand = OperandOf(subject, i);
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
    if (const runtime::NodeRecipe* recipe = RecipeOf(node);
        recipe != nullptr && recipe->correction) {
      allowance.result = Combined("Add", allowance.result, recipe->correction);
      allowance.golden = RealsOf(allowance.result);
    }
    allowance.is_exact &= !IsFloat(allowance.result.type()) && !Is(node, kQuantizes);
    if (is_doubtful && trials_ > 0 && (Is(node, kElementwise) || !Is(node, kStepped)))
      allowance.radius.Add({Spread(subject, doubts, RealsOf(allowance.result)), common});
    if (fit_.arithmetic.precision == Precision::kInt16 && stretch_.HasWeights(node, subject.inputs))
      allowance.radius.Add({Reals(allowance.golden.size(), CoarseBiasError(subject))});
    if (const double share = RelativeErrorOf(subject); share > 0)
      allowance.radius.Add(
          {Mapped(allowance.result, [=](double y) { return share * std::abs(y); })});
    return allowance;
  }

  // A kernel may take 16 bits as two bytes, and add all else to the sum of the upper ones. The bias
  // and the sum of the lower bytes then each lose up to 256 units, where a unit is the input's step
  // times that of the weights.
  double CoarseBiasError(const runtime::Subject& subject) const {
    runtime::Range weights;
    weights.Include(subject.inputs[1]);
    const double step =
        stretch_.StepOf(subject.node.inputs[0], subject.inputs[0], fit_, /*is_symmetric=*/true);
    return 2 * 256 * step * std::max(weights.high, -weights.low) / 127;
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
    if (RecipeOf(node) != nullptr && is_dumped) {
      // Nothing has rounded it. Half of the finest step that its range permits covers the sums in
      // float32, and is less than a quantized reader can tell.
      storage.step = stretch_.QuantizerOf(name).golden.Step(fit_.arithmetic.precision);
    } else if (RecipeOf(node) == nullptr && fit_.IsInteger() &&
               (is_dumped || !IsFoldedAway(name))) {
      storage.step = stretch_.StepOf(name, allowance.result, fit_, /*is_symmetric=*/true);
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

  Operand OperandOf(const runtime::Subject& subject, size_t i) const {
    const Node& node = subject.node;
    const std::string& name = node.inputs[i];
    Operand operand = inner_.contains(name) ? inner_.at(name) : Operand{subject.inputs[i]};
    if (!subject.IsData(i) || operand.value.size() == 0) return operand;
    const bool is_weights = i == 1 && stretch_.HasWeights(node, subject.inputs);
    if (const runtime::NodeRecipe* recipe = RecipeOf(node)) {
      if (recipe->inputs.contains(name)) return AtLevels(operand, recipe->inputs.at(name));
      // An embedding's table is its first operand.
      const bool is_table = i == 0 && !Is(node, kMultiplies) && !stretch_.data.contains(name);
      if ((is_weights || is_table) && !recipe->weights.step.empty())
        return AtLevels(operand, recipe->weights);
      if (stretch_.data.contains(name) || !Is(node, kElementwise)) return operand;
    }
    if (inner_.contains(name)) return operand;
    if (is_weights && fit_.arithmetic.IsQuantized()) QuantizeWeights(node, operand);
    if (!fit_.IsInteger()) {
      RoundFloats(node, i, is_weights, operand);
    } else if (stretch_.data.contains(name)) {
      QuantizeData(node, name, operand);
    } else if (!is_weights) {
      QuantizeConstant(node, i, operand);
    }
    return operand;
  }

  void QuantizeWeights(const Node& node, Operand& operand) const {
    const Tensor weights = operand.value;
    if (reading_.weights) {
      operand.value = stretch_.AsFolded(node, weights, [&](const Tensor& w) {
        return RoundedWeights(node, w, *reading_.weights);
      });
    }
    if (!reading_.is_unknown) return;
    const WeightRounding coarsest =
        fit_.arithmetic.weights.value_or(WeightRounding{WeightRounding::kTensor});
    const Tensor errors = stretch_.AsFolded(
        node, weights, [&](const Tensor& w) { return WeightErrors(node, w, coarsest); });
    // One weight's error is shared by a whole channel of the result.
    const int64_t channels = weights.shape()[ChannelAxisOfWeights(node, weights.rank())];
    operand.doubt = {RealsOf(errors), CommonShare(4 * channels)};
  }

  // An SDK may round a tensor for the dump and hand on a wider one, or the reverse, so each operand
  // is in doubt by one rounding. That is far less than any fault worth finding.
  void RoundFloats(const Node& node, size_t i, bool is_weights, Operand& operand) const {
    const Precision precision = fit_.arithmetic.precision;
    const DataType storage = fit_.StorageOf(operand.value.type());
    const bool is_tf32 = precision == Precision::kTf32 && Is(node, kMultiplies) && i < 2;
    if (!is_tf32 && SizeOf(storage) >= 4 && storage == operand.value.type()) return;
    if (reading_.is_rounded && !is_tf32) {
      kernels::Context context;
      operand.value = Cast(Cast(operand.value, storage, context), operand.value.type(), context);
      // These two would cost a run, and move samples by whole pixels.
      if (is_weights || (Is(node, kSamples) && i == 1)) return;
    }
    // An exponent that is no longer whole would turn each negative base into NaN.
    if (trials_ == 0 || (node.op_type == "Pow" && i == 1)) return;
    const double unit = is_tf32 ? 0x1p-10 : runtime::UnitOf(storage);
    const double least_normal = std::ldexp(1.0, InfoOf(storage).lowest_exponent);
    operand.doubt.Add({Mapped(operand.value,
                              [=](double x) { return unit * std::max(std::abs(x), least_normal); }),
                       CommonShare(operand.value.size())});
  }

  bool HasFineLevels(const Quantizer& quantizer) const {
    const double coarse = quantizer.golden.Step(Precision::kInt8);
    if (quantizer.step == 0 || coarse == 0) return fit_.arithmetic.precision == Precision::kInt16;
    return 16 * quantizer.step < coarse;
  }

  // A tensor that was dumped as floats, or not at all, met a quantizer on its way to the node.
  void QuantizeData(const Node& node, const std::string& name, Operand& operand) const {
    const Quantizer& quantizer = stretch_.QuantizerOf(name);
    const Tensor x = operand.value;
    double step = stretch_.StepOf(name, x, fit_, /*is_symmetric=*/true);
    if (quantizer.is_applied && reading_.is_fused) {
      // Inherited errors carry a value up to a tenth beyond its range.
      const runtime::Range range = stretch_.RangeOf(name, x);
      const auto doubt_of = [&](double value) {
        const bool is_at_end = value < range.low + step / 2 || value > range.high - step / 2;
        return step / 2 + (is_at_end ? std::abs(value) / 10 : 0);
      };
      operand.doubt = {Mapped(x, doubt_of), CommonShare(x.size())};
      return;
    }
    if (quantizer.is_applied) {
      // Between 8 and 16 bits it is quantized again.
      if (HasFineLevels(quantizer) == HasFineLevels(stretch_.QuantizerOf(node.outputs[0]))) return;
      step = std::max(step, quantizer.golden.Step(Precision::kInt8));
    }
    const bool is_known = stretch_.fed.contains(name) && quantizer.is_certain &&
                          quantizer.ends.size() <= 1 && !fit_.profile().adjusts_weights;
    if (step == 0 || (is_known && !reading_.is_rounded && !reading_.is_unknown)) return;
    std::vector<runtime::Range> ends = quantizer.ends;
    if (ends.empty() || (ends.size() > 1 && (x.rank() < 2 || std::ssize(ends) != x.shape()[1])))
      ends = {quantizer.golden};
    const int64_t run = ends.size() > 1 ? ElementCount(x.shape(), 2, x.rank()) : x.size();
    Reals values = RealsOf(x);
    Reals doubts(values.size());
    // Weights that were scaled to even out the channels have each channel clipped at its own
    // golden's range, which cuts off the errors that it has inherited.
    const bool is_evened =
        fit_.profile().adjusts_weights && Is(node, kMultiplies) && !quantizer.is_certain;
    const double clipped = is_evened ? quantizer.inherited : 0;
    for (int64_t first = 0; first < x.size(); first += run) {
      const auto [low, high] = ends[first / run % ends.size()];
      for (int64_t i = first; i < first + run; ++i) {
        const double inside = std::clamp(values[i], low, high);
        if (!is_known || !reading_.is_rounded) {
          doubts[i] = std::min(step / 2, std::abs(inside)) + std::abs(values[i] - inside) + clipped;
          continue;
        }
        const double level = std::rint(inside / step) * step;
        // A tie may fall either way, and the last level may lie just inside the range.
        const bool is_tie = std::abs(level - inside) > 0.499 * step;
        const bool is_beyond = level < low - step / 64 || level > high + step / 64;
        doubts[i] = is_tie || is_beyond ? step : 0;
        values[i] = level;
      }
    }
    operand.value = runtime::TensorOf(values, x);
    // A product's weights have both signs, so even a common error of its input mostly cancels.
    const double common = CommonShare(x.size()) * (Is(node, kMultiplies) ? 0.25 : 2);
    operand.doubt = {std::move(doubts), std::min(common, 1.0)};
  }

  // A bias has 32 bits, and one number is an end of its own range. A normalization's factors have
  // as few bits as weights do, and other constants as many as tensors.
  void QuantizeConstant(const Node& node, size_t i, Operand& operand) const {
    const bool is_like_data = Is(node, kElementwise) || Is(node, kCopies) || i == 0;
    if (operand.value.size() == 1 || (!is_like_data && i > 1 && operand.value.rank() < 3)) return;
    runtime::Range range;
    range.Include(operand.value);
    const double peak = std::max(range.high, -range.low);
    const double step = runtime::Range{-peak, peak}.Step(is_like_data ? fit_.arithmetic.precision
                                                                      : Precision::kInt8);
    operand.doubt = {
        Mapped(operand.value, [=](double x) { return std::min(step / 2, std::abs(x)); }),
        CommonShare(4 * operand.value.size())};
  }

  const Stretch& stretch_;
  const Fit& fit_;
  const Reading& reading_;
  int trials_;
  const TensorMap& given_;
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
    for (const Reading& reading : ReadingsFor(stretch, graph, fit)) {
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
