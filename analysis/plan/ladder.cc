#include "analysis/plan/ladder.h"

#include <algorithm>
#include <numeric>

#include "runtime/ir/schema.h"

namespace assay::analysis {
namespace {

using runtime::Node;
using runtime::Precision;

// Of 8 more bits, 2 widen the range. The others leave this share of a rounding's power.
constexpr double kLeftInInt16 = 0x1p-12;
// Multiply-adds are the cost. But even a small product takes time to start, and to have its operand
// converted, so its share of the number of products counts too.
constexpr double kCostOfProducts = 0.1;
// Any wide node moves more bytes, so its shares of the elements and of the nodes count a little.
constexpr double kCostOfBytes = 0.03;
// Beside int16. The NPUs that have both compute floats in 16 bits too, but with 16-bit weights.
constexpr double kCostOfFloat = 1.25;

std::vector<double> SharesOf(std::vector<double> values) {
  const double total = std::reduce(values.begin(), values.end());
  for (double& value : values) value = total > 0 ? value / total : 0;
  return values;
}

std::vector<double> CostsOf(const Harms& harms) {
  std::vector<double> are_products;
  // A Conv that only scales each element is no more work than a Mul.
  for (size_t i = 0; i < harms.elements.size(); ++i)
    are_products.push_back(harms.multiply_adds[i] > harms.elements[i] ? 1 : 0);
  const std::vector<double> products = SharesOf(are_products);
  const std::vector<double> elements = SharesOf(harms.elements);
  std::vector<double> costs = SharesOf(harms.multiply_adds);
  for (size_t i = 0; i < costs.size(); ++i)
    costs[i] += kCostOfProducts * products[i] +
                kCostOfBytes * (elements[i] + 1 / static_cast<double>(costs.size()));
  return SharesOf(costs);
}

// Gathers the nodes that must all be wide for one rounding to go.
class Group {
 public:
  explicit Group(const Simulation& simulation) : simulation_(simulation) {}

  // With the rest of its layer, if the SDK would else round the tensors inside that.
  void AddLayer(const Node* node) {
    const std::optional<size_t> place = simulation_.PlaceOf(node);
    if (!place || !places_.insert(*place).second || !simulation_.request().rounds_results) return;
    for (const std::string& name : node->inputs) {
      if (!simulation_.IsRounded(name)) AddLayer(simulation_.index().ProducerOf(name));
    }
    for (const std::string& name : node->outputs) {
      if (simulation_.IsRounded(name)) continue;
      for (const Node* reader : simulation_.index().ReadersOf(name)) AddLayer(reader);
    }
  }

  // A reader that only moves the values would hand them to another that rounds them alike.
  void AddReader(const Node* reader, const std::string& tensor) {
    AddLayer(reader);
    if (!KeepsScale(*reader) || !simulation_.PlaceOf(reader)) return;
    for (const std::string& name : reader->outputs) {
      if (!simulation_.IsRounded(name) || simulation_.ShareGrid(name, tensor)) AddReaders(name);
    }
  }

  void AddReaders(const std::string& tensor) {
    if (!read_.insert(tensor).second) return;
    for (const Node* reader : simulation_.index().ReadersOf(tensor)) AddReader(reader, tensor);
  }

  std::vector<size_t> places() const { return {places_.begin(), places_.end()}; }

 private:
  const Simulation& simulation_;
  std::set<size_t> places_;
  std::set<std::string> read_;
};

// A second rounding to the same levels changes nothing.
bool IsRoundedAlready(const Simulation& simulation, const std::string& tensor) {
  const Node* maker = simulation.index().ProducerOf(tensor);
  return maker != nullptr && KeepsScale(*maker) &&
         std::ranges::any_of(
             maker->inputs,
             [&](const std::string& input) { return simulation.ShareGrid(input, tensor); }) &&
         std::ranges::all_of(maker->inputs, [&](const std::string& input) {
           return !simulation.IsRounded(input) || simulation.ShareGrid(input, tensor);
         });
}

// A wide reader gets the unrounded values even if another is narrow, as a residual sum does beside
// a product. So the tensor's harm is shared out. Null stands for all the readers.
std::map<const Node*, double> HarmByReader(const Harms& harms, const std::string& tensor) {
  const double harm = harms.of_tensors.at(tensor);
  if (!harms.through_readers.contains(tensor)) return {{nullptr, harm}};
  std::map<const Node*, double> parts = harms.through_readers.at(tensor);
  double sum = 0;
  for (const auto& [reader, part] : parts) sum += part;
  // If the readers' errors cancel, as in x - mean(x), widening one of them would do harm.
  if (sum == 0 || sum > 2 * harm) return {{nullptr, harm}};
  for (auto& [reader, part] : parts) part *= harm / sum;
  return parts;
}

}  // namespace

// The widths after some steps.
class Ladder::State {
 public:
  explicit State(const Ladder& ladder) : ladder_(ladder), widths_(ladder.start_) {}

  const Widths& widths() const { return widths_; }

  bool IsGone(const Source& source) const {
    return std::ranges::all_of(
        source.places, [&](size_t place) { return Level(widths_[place]) >= Level(source.width); });
  }

  double CostOf(const Source& source) const {
    double cost = 0;
    for (const size_t place : source.places)
      cost +=
          ladder_.node_costs_[place] * std::max(Level(source.width) - Level(widths_[place]), 0.0);
    return cost;
  }

  void Remove(const Source& source) {
    for (const size_t place : source.places) {
      if (Level(widths_[place]) < Level(source.width)) widths_[place] = source.width;
    }
  }

  // The sources that are still there, and have a node in common with this one.
  std::set<size_t> Neighbours(const Source& source) const {
    std::set<size_t> found;
    for (const size_t place : source.places)
      found.insert(ladder_.sources_at_[place].begin(), ladder_.sources_at_[place].end());
    std::erase_if(found, [&](size_t other) { return IsGone(ladder_.sources_[other]); });
    return found;
  }

  // The harm that would go with it, for each unit of cost. Negative if it is gone.
  double WorthOf(const Source& source) {
    if (IsGone(source)) return -1;
    const double cost = CostOf(source);
    const std::set<size_t> neighbours = Neighbours(source);
    Widths before;
    for (const size_t place : source.places) before.push_back(widths_[place]);
    Remove(source);
    double harm = 0;
    for (const size_t other : neighbours) {
      if (IsGone(ladder_.sources_[other])) harm += ladder_.sources_[other].harm;
    }
    for (size_t i = 0; i < before.size(); ++i) widths_[source.places[i]] = before[i];
    return harm / cost;
  }

 private:
  // How many times its cost a node of that width counts.
  double Level(Precision width) const {
    if (width == ladder_.narrow_) return 0;
    return width == Precision::kFloat32 && ladder_.has_int16_ ? kCostOfFloat : 1;
  }

  const Ladder& ladder_;
  Widths widths_;
};

Ladder::Ladder(const Simulation& simulation, const Harms& harms, Widths start, bool has_int16)
    : narrow_(simulation.request().precision),
      start_(std::move(start)),
      has_int16_(has_int16 && narrow_ == Precision::kInt8),
      elements_(std::reduce(harms.elements.begin(), harms.elements.end())),
      node_costs_(CostsOf(harms)),
      sources_at_(node_costs_.size()) {
  for (size_t place = 0; place < node_costs_.size(); ++place) {
    Group group(simulation);
    group.AddLayer(simulation.nodes()[place]);
    // With 16-bit tensors the weights still have 8 bits, but other constants have 16.
    const bool needs_float = Is(*simulation.nodes()[place], runtime::kMultiplies);
    if (has_int16_ && !needs_float && harms.of_constants[place] > 0)
      sources_.push_back({group.places(), Precision::kInt16, harms.of_constants[place]});
    const double left = has_int16_ && !needs_float ? kLeftInInt16 : 1;
    sources_.push_back({group.places(), Precision::kFloat32, harms.of_constants[place] * left});
  }
  for (const auto& [tensor, whole] : harms.of_tensors) {
    if (IsRoundedAlready(simulation, tensor)) continue;
    for (const auto& [reader, harm] : HarmByReader(harms, tensor)) {
      Group group(simulation);
      if (reader != nullptr) {
        group.AddReader(reader, tensor);
      } else {
        group.AddReaders(tensor);
      }
      if (simulation.request().rounds_results)
        group.AddLayer(simulation.index().ProducerOf(tensor));
      if (group.places().empty()) continue;
      if (has_int16_) sources_.push_back({group.places(), Precision::kInt16, harm});
      sources_.push_back(
          {group.places(), Precision::kFloat32, harm * (has_int16_ ? kLeftInInt16 : 1)});
    }
  }
  for (size_t i = 0; i < sources_.size(); ++i) {
    for (const size_t place : sources_[i].places) sources_at_[place].push_back(i);
  }

  State state(*this);
  std::vector<double> worths;
  for (const Source& source : sources_) worths.push_back(state.WorthOf(source));
  while (!worths.empty() && std::ranges::max(worths) >= 0) {
    steps_.push_back(std::ranges::max_element(worths) - worths.begin());
    const Source& taken = sources_[steps_.back()];
    // A step changes the worth of the sources up to two nodes away.
    std::set<size_t> changed;
    for (const size_t near : state.Neighbours(taken))
      changed.merge(state.Neighbours(sources_[near]));
    state.Remove(taken);
    for (const size_t i : changed) worths[i] = state.WorthOf(sources_[i]);
  }
  Measure();
}

void Ladder::Measure() {
  State state(*this);
  costs_ = {0};
  std::vector<double> removed;
  for (const size_t step : steps_) {
    const std::set<size_t> neighbours = state.Neighbours(sources_[step]);
    costs_.push_back(costs_.back() + state.CostOf(sources_[step]));
    state.Remove(sources_[step]);
    double& harm = removed.emplace_back();
    for (const size_t i : neighbours) harm += state.IsGone(sources_[i]) ? sources_[i].harm : 0;
  }
  // Float32's own rounding remains.
  double left = 0x1p-48;
  sqnrs_.assign(costs_.size(), Sqnr(1, left));
  for (size_t rung = steps_.size(); rung-- > 0;) sqnrs_[rung] = Sqnr(1, left += removed[rung]);
}

Widths Ladder::WidthsAt(size_t rung) const {
  State state(*this);
  for (size_t i = 0; i < rung; ++i) state.Remove(sources_[steps_[i]]);
  return state.widths();
}

size_t Ladder::RungWith(double sqnr) const {
  return std::min<size_t>(std::ranges::lower_bound(sqnrs_, sqnr) - sqnrs_.begin(), top());
}

size_t Ladder::LastRungWithin(double cost) const {
  return std::ranges::upper_bound(costs_, cost) - costs_.begin() - 1;
}

double Ladder::SqnrFor(double cost) const {
  const size_t rung = LastRungWithin(cost);
  if (rung == top()) return sqnrs_[rung];
  return std::lerp(sqnrs_[rung], sqnrs_[rung + 1],
                   (cost - costs_[rung]) / (costs_[rung + 1] - costs_[rung]));
}

double Ladder::SqnrWithOnly(size_t place) const {
  double harm = 0;
  for (const size_t i : sources_at_[place]) harm += sources_[i].harm;
  return Sqnr(1, harm);
}

Ladder Ladder::WithPostponed(size_t first, size_t last, size_t behind) const {
  Ladder ladder = *this;
  const std::span<size_t> moved = std::span(ladder.steps_).subspan(first, behind - first);
  std::rotate(moved.begin(), moved.begin() + static_cast<int64_t>(last - first), moved.end());
  ladder.Measure();
  return ladder;
}

Ladder Ladder::WithDetour(size_t rung) const {
  const Widths widths = WidthsAt(rung);
  std::vector<double> spent = node_costs_;
  for (size_t place = 0; place < spent.size(); ++place) {
    if (widths[place] == start_[place]) spent[place] = 0;
  }
  const size_t costliest = std::ranges::max_element(spent) - spent.begin();
  const auto spares = [&](size_t step) {
    return std::ranges::count(sources_[step].places, costliest) == 0;
  };
  const auto count = static_cast<int64_t>(LastRungWithin(costs_[rung] + spent[costliest]));
  Ladder ladder = *this;
  std::stable_partition(ladder.steps_.begin(), ladder.steps_.begin() + count, spares);
  ladder.Measure();
  return ladder;
}

}  // namespace assay::analysis
