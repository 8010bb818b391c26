#include "analysis/plan/harm.h"

#include <Eigen/Core>

#include "analysis/plan/gradient.h"
#include "base/attempt.h"
#include "runtime/exec/lone_node.h"
#include "runtime/ops/family.h"
#include "runtime/passes/rewrites/cost.h"

namespace assay::analysis {
namespace {

using runtime::Node;

// A harm is a sum of a square for each channel and pass. With 16 channels, 4 passes give it within
// a fifth, while the harms of a model's nodes span several powers of ten. Clipping takes more,
// since only a few samples show it.
constexpr size_t kMostSamples = 16;
constexpr size_t kLeastPasses = 4;
// An overflow counts as this much, which outweighs any rounding that leaves an output usable.
constexpr double kRuin = 1e6;
// Channels with units of their own come few to a tensor. More are classes or features.
constexpr int64_t kFewChannels = 16;
// A task also needs the rest of the outputs, such as a box's corners, but bears far more error
// there.
constexpr float kBesideDecisions = 0.3F;

// Calls `visit` with the channel and the index of each element.
template <class Visit>
void ForEachElement(const Shape& around, const Visit& visit) {
  for (int64_t outer = 0, i = 0; outer < around[0]; ++outer) {
    for (int64_t channel = 0; channel < around[1]; ++channel) {
      for (const int64_t end = i + around[2]; i < end; ++i) visit(channel, i);
    }
  }
}

// What each channel's error counts against: the power of all the channels of its kind. Scores are
// one kind, and other kinds end where the next channel is 16 times as large. `count` is the number
// of values in each channel.
std::vector<double> PowersOfKinds(const std::vector<double>& powers,
                                  const std::vector<bool>& are_scores, int64_t count) {
  const double total = std::reduce(powers.begin(), powers.end());
  const bool are_small = count < kSmallPart;
  const bool are_own_kinds = !are_small && std::ssize(powers) <= kFewChannels;
  // A few values may be near zero by chance, and do not prove a unit below that of scores.
  const auto power_of = [&](size_t c) { return std::max(powers[c], are_small ? 1.0 : 0.0); };
  std::vector<size_t> order(powers.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, {}, [&](size_t c) { return powers[c]; });
  std::vector<std::vector<size_t>> kinds(1);  // The first is for scores.
  for (const size_t c : order) {
    if (powers[c] <= 0x1p-40 * total) continue;  // A dead channel has no size of its own.
    if (are_scores[c] && !are_small) {
      kinds[0].push_back(c);
      continue;
    }
    if (kinds.size() == 1 || are_own_kinds || power_of(c) >= 256 * power_of(kinds.back().back()))
      kinds.emplace_back();
    kinds.back().push_back(c);
  }
  std::vector<double> scales(powers.size(), total);
  // Each output counts alike, however many kinds it has.
  const auto used = static_cast<double>(kinds.size() - (kinds[0].empty() ? 1 : 0));
  for (const std::vector<size_t>& kind : kinds) {
    double sum = 0;
    for (const size_t c : kind) sum += kinds.size() > 2 ? power_of(c) : powers[c];
    for (const size_t c : kind) scales[c] = sum * used;
  }
  return scales;
}

// Random weights for a tensor's elements, with which each kind of channel has a power of 1.
Tensor SeedFor(const Tensor& y, bool weighs_parts, uint64_t seed, const std::string& name) {
  Shape around = {1, 1, y.size()};
  for (const int axis : weighs_parts ? ChannelAxes(y.shape()) : std::vector<int>()) {
    if (around[1] == 1 || y.shape()[axis] < around[1])
      around = runtime::AroundAxis(y.shape(), axis);
  }
  const std::span<const float> values = y.values<float>();
  std::vector<double> powers(around[1]);
  std::vector<bool> are_scores(around[1], true);
  ForEachElement(around, [&](int64_t channel, int64_t i) {
    if (std::isfinite(values[i])) powers[channel] += static_cast<double>(values[i]) * values[i];
    if (values[i] < 0 || values[i] > 1) are_scores[channel] = false;
  });
  std::vector<float> factors;
  for (const double power : PowersOfKinds(powers, are_scores, around[0] * around[2]))
    factors.push_back(power > 0 ? static_cast<float>(1 / std::sqrt(power)) : 0);
  Tensor weights = UnitNoise(y.shape(), seed, name);
  const std::span<float> out = weights.mutable_values<float>();
  ForEachElement(around, [&](int64_t channel, int64_t i) { out[i] *= factors[channel]; });
  return weights;
}

// Adds a random weight for each margin, with which their terms together have a power of 1.
void AddDecisions(const Decisions& decisions, const TensorMap& values, uint64_t seed,
                  TensorMap& seeds) {
  const auto for_each_slope = [&](const auto& visit) {
    for (size_t i = 0; i < decisions.close.size(); ++i) {
      for (const Slope& slope : decisions.close[i]) {
        const std::string& name = decisions.outputs[slope.output];
        if (seeds.contains(name) && std::isfinite(slope.value)) visit(i, name, slope);
      }
    }
  };
  double power = 0;
  for_each_slope([&](size_t, const std::string& name, const Slope& slope) {
    power += std::pow(slope.value * values.at(name).values<float>()[slope.element], 2);
  });
  if (!std::isnormal(power)) return;
  const Tensor noise = UnitNoise({std::ssize(decisions.close)}, seed, "decisions");
  for_each_slope([&](size_t i, const std::string& name, const Slope& slope) {
    seeds.at(name).mutable_values<float>()[slope.element] +=
        static_cast<float>(noise.values<float>()[i] * slope.value / std::sqrt(power));
  });
}

// The sum of each channel. `terms` gives an array's elements from views of its operands, which it
// makes with the function that it is given.
template <class Terms>
Eigen::ArrayXd ChannelSums(const Shape& around, const Terms& terms) {
  // Eigen's columns are consecutive in memory.
  const auto block = [](int64_t first, int64_t rows, int64_t columns) {
    return [=](const Tensor& x) {
      return Eigen::ArrayXXf::Map(x.values<float>().data() + first, rows, columns);
    };
  };
  const auto [outer, channels, inner] = std::tie(around[0], around[1], around[2]);
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(channels);
  for (int64_t i = 0; i < outer; ++i) {
    if (inner == 1) {
      sums += terms(block(i * channels, channels, 1)).col(0).template cast<double>();
      continue;
    }
    for (int64_t c = 0; c < channels; ++c)
      sums[c] += terms(block((i * channels + c) * inner, inner, 1)).sum();
  }
  return sums;
}

// Zero where the exact value is not finite, as in a mask.
Tensor WhereFinite(const Tensor& exact, const Tensor& values) {
  Tensor out(DataType::kFloat32, exact.shape());
  std::ranges::transform(exact.values<float>(), values.values<float>(),
                         out.mutable_values<float>().begin(),
                         [](float x, float value) { return std::isfinite(x) ? value : 0; });
  return out;
}

// The errors of two channels are independent, so each channel's g . e is squared on its own. That
// has the same mean as the square of their sum, and far less variance.
double HarmOf(const Tensor& exact, const Tensor& rounded, const Tensor& gradient,
              bool has_channels_first, bool drops_mean) {
  if (exact.size() == 0 || rounded.shape() != exact.shape()) return 0;
  const int axis = has_channels_first || exact.rank() > 3 ? 1 : exact.rank() - 1;
  const Shape around =
      exact.rank() > 1 ? runtime::AroundAxis(exact.shape(), axis) : Shape{1, exact.size(), 1};
  const auto count = static_cast<double>(around[0] * around[2]);
  const auto harm_between = [&](const Tensor& x, const Tensor& r) {
    Eigen::ArrayXd dots =
        ChannelSums(around, [&](const auto& view) { return (view(r) - view(x)) * view(gradient); });
    if (drops_mean && count > 1) {
      dots -= ChannelSums(around, [&](const auto& view) { return view(r) - view(x); }) *
              ChannelSums(around, [&](const auto& view) { return view(gradient); }) / count;
    }
    return dots.square().sum();
  };
  double harm = harm_between(exact, rounded);
  if (!std::isfinite(harm))
    harm = harm_between(WhereFinite(exact, exact), WhereFinite(exact, rounded));
  return harm < kRuin ? harm : kRuin;
}

// One sample's exact run, and the passes back through it.
class Tape {
 public:
  Tape(const Simulation& simulation, const HarmRequest& request, size_t sample)
      : simulation_(simulation), request_(request), values_(simulation.InputsOf(sample)) {
    const runtime::Executor& executor = simulation.executor();
    const runtime::Graph& graph = executor.model().graph;
    for (const auto& [name, value] : values_) {
      if (IsFloatArray(value)) data_.insert(name);
    }
    const auto record = [&](const runtime::NodeRun& run) {
      const bool reads_data = simulation.PlaceOf(&run.node).has_value();
      for (size_t i = 0; i < run.inputs.size(); ++i) values_[run.node.inputs[i]] = run.inputs[i];
      for (size_t i = 0; i < std::min(run.outputs.size(), run.node.outputs.size()); ++i) {
        values_[run.node.outputs[i]] = run.outputs[i];
        if (reads_data && IsFloatArray(run.outputs[i])) data_.insert(run.node.outputs[i]);
      }
    };
    std::vector<std::string> outputs;
    for (const runtime::ValueInfo& output : graph.outputs) {
      if (output.IsPlain()) outputs.push_back(output.name);
    }
    const TensorMap results = executor.Run({.inputs = simulation.InputsOf(sample),
                                            .wanted = executor.OutputNames(),
                                            .on_node = record,
                                            .cancelled = simulation.request().cancelled});
    if (request.find_decisions) decisions_ = request.find_decisions(results);
    values_.erase("");
    data_.erase("");
    ends_.insert(outputs.begin(), outputs.end());
    // No gradient comes back from an index or a comparison, so what they read counts as an output.
    for (const Node* node : simulation.nodes()) {
      const auto is_discrete = [&](const std::string& name) {
        return values_.contains(name) && !data_.contains(name) &&
               (!simulation.index().ReadersOf(name).empty() || simulation.index().IsOutput(name));
      };
      if (std::ranges::any_of(node->outputs, is_discrete))
        ends_.insert(node->inputs.begin(), node->inputs.end());
    }
    std::erase_if(ends_, [&](const std::string& name) {
      return !data_.contains(name) || values_.at(name).size() == 0;
    });
  }

  void CountWork(Harms& harms) const {
    for (const Node* node : simulation_.nodes()) {
      harms.multiply_adds.push_back(
          static_cast<double>(runtime::rewrites::MultiplyAddsOf(*node, values_)));
      double& elements = harms.elements.emplace_back();
      for (const Tensor& y : ValuesOf(node->outputs, values_))
        elements += static_cast<double>(y.size());
    }
  }

  void PassBackwards(uint64_t seed, double weight, Harms& harms) const {
    TensorMap gradients;
    const float share = request_.find_decisions ? kBesideDecisions : 1;
    for (const std::string& name : ends_) {
      gradients[name] = SeedFor(values_.at(name), request_.weighs_parts, seed, name);
      for (float& value : gradients[name].mutable_values<float>()) value *= share;
    }
    AddDecisions(decisions_, values_, seed, gradients);
    TensorMap rounded;
    const auto harm_of = [&](const std::string& name, const Tensor& gradient) {
      const Tensor& value = values_.at(name);
      if (!rounded.contains(name))
        rounded[name] = simulation_.Rounded(name, value, simulation_.request().precision);
      const Node* maker = simulation_.index().ProducerOf(name);
      const bool has_channels_first = maker != nullptr && Is(*maker, runtime::kLayoutSensitive);
      double harm = HarmOf(value, rounded.at(name), gradient, has_channels_first, false);
      if (const Tensor clipped = simulation_.ClippedAsUnseen(name, rounded.at(name))) {
        harm += request_.chance_of_clipping *
                HarmOf(rounded.at(name), clipped, gradient, has_channels_first, false);
      }
      return weight * harm;
    };
    const auto note_tensor = [&](const std::string& name) {
      if (gradients.contains(name) && simulation_.IsRounded(name))
        harms.of_tensors[name] += harm_of(name, gradients.at(name));
      rounded.erase(name);
    };
    kernels::Context context;
    context.cancelled = simulation_.request().cancelled;
    for (size_t place = simulation_.nodes().size(); place-- > 0;) {
      context.ThrowIfCancelled();
      const Node& node = *simulation_.nodes()[place];
      if (gradients.contains(node.outputs[0]))
        harms.of_constants[place] += weight * HarmWithin(place, gradients.at(node.outputs[0]));
      std::vector<std::string> sources = node.Reads();
      std::erase_if(sources, [&](const std::string& name) { return !data_.contains(name); });
      for (const auto& [name, term] : PassBack(node, sources, values_, seed, gradients)) {
        if (simulation_.IsRounded(name) && simulation_.index().ReadersOf(name).size() > 1)
          harms.through_readers[name][&node] += harm_of(name, term);
        AddGradient(name, term, gradients);
      }
      for (const std::string& name : node.outputs) {
        note_tensor(name);
        gradients.erase(name);
      }
    }
    for (const auto& [name, gradient] : gradients) note_tensor(name);
  }

 private:
  double HarmWithin(size_t place, const Tensor& gradient) const {
    const Node& node = *simulation_.nodes()[place];
    const Tensor& exact = values_.at(node.outputs[0]);
    Tensor rounded;
    if (!node.Subgraphs().empty()) {
      // What its own nodes add is taken to be like one more rounding of its result.
      rounded = simulation_.Rounded(node.outputs[0], exact, simulation_.request().precision);
    } else if (!simulation_.RoundedConstants(place).empty()) {
      Tensors inputs = ValuesOf(node.inputs, values_);
      for (const auto& [input, value] : simulation_.RoundedConstants(place)) inputs[input] = value;
      if (!Succeeds([&] { rounded = runtime::RunNode(node, inputs).at(0); })) return kRuin;
    }
    if (!rounded) return 0;
    return HarmOf(exact, rounded, gradient, Is(node, runtime::kLayoutSensitive),
                  simulation_.request().corrects_biases && Is(node, runtime::kMultiplies) &&
                      IntOf(node, "group", 1) == 1);
  }

  const Simulation& simulation_;
  const HarmRequest& request_;
  TensorMap values_;
  Decisions decisions_;
  std::set<std::string> data_;  // The float32 tensors that depend on the inputs.
  std::set<std::string> ends_;  // Those whose error counts.
};

}  // namespace

Harms MeasureHarms(const Simulation& simulation, const HarmRequest& request) {
  const size_t available = simulation.request().samples.size();
  const size_t samples = std::min(available, kMostSamples);
  const size_t repeats = (kLeastPasses + samples - 1) / samples;
  const size_t passes = samples * repeats;
  Harms harms{.of_constants = std::vector<double>(simulation.nodes().size())};
  const kernels::ThreadPool pool(simulation.executor().options().threads);
  for (size_t i = 0; i < samples; ++i) {
    if (request.on_progress)
      request.on_progress(static_cast<int64_t>(i), static_cast<int64_t>(samples));
    const Tape tape(simulation, request, i * available / samples);
    if (i == 0) tape.CountWork(harms);
    pool.Execute([&] {
      for (size_t k = 0; k < repeats; ++k)
        tape.PassBackwards(i * repeats + k, 1 / static_cast<double>(passes), harms);
    });
  }
  return harms;
}

}  // namespace assay::analysis
