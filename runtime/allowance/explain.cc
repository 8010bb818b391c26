#include "runtime/allowance/explain.h"

#include <set>
#include <utility>

#include "base/attempt.h"
#include "base/text.h"
#include "runtime/allowance/judge.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

// PyTorch's antialiased bicubic resize is three attributes away from ONNX's cubic one.
constexpr int kMostChanges = 3;
// How many of the closest guesses of a round are judged in full.
constexpr size_t kJudged = 4;
// Two changes may fit where neither comes closer alone, so the second round goes on from as many
// guesses as this many elements allow. A count, and not a time, keeps the answer the same
// everywhere.
constexpr int64_t kElementsPerRound = int64_t{1} << 19;
constexpr int64_t kMostKept = 32;
constexpr int kMostDigits = 7;

using Values = std::vector<double>;

// Of a - b and c - d, where both are finite.
double DotOfDifferences(const Values& a, const Values& b, const Values& c, const Values& d) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const double term = (a[i] - b[i]) * (c[i] - d[i]);
    if (std::isfinite(term)) sum += term;
  }
  return sum;
}

double WithDigits(double value, int digits) {
  return ParseDouble(fmt::format("{:.{}g}", value, digits)).value_or(value);
}

Attributes With(Attributes changes, std::string_view name, Attribute value) {
  changes.insert_or_assign(std::string(name), std::move(value));
  return changes;
}

std::string Listed(const Attributes& changes) {
  std::vector<std::string> settings;
  for (const auto& [name, value] : changes) settings.push_back(name + '=' + AttributeText(value));
  return Join(settings, " and ");
}

class Search {
 public:
  Search(const Subject& subject, const Tensor& actual)
      : subject_(subject),
        actual_(actual),
        inputs_(IsFloat(subject.type) ? subject.Widened() : subject.inputs),
        target_(kernels::ReadDoubles(actual)) {}

  std::vector<Attributes> Find() {
    std::vector<Guess> kept = {{}};
    for (int round = 0; round < kMostChanges; ++round) {
      guesses_.clear();
      for (const Guess& guess : kept) Extend(guess.changes);
      std::ranges::stable_sort(guesses_, {}, &Guess::error);
      std::vector<Attributes> found;
      for (size_t i = 0; i < std::min(guesses_.size(), kJudged); ++i) {
        if (Passes(guesses_[i].changes)) found.push_back(guesses_[i].changes);
      }
      if (!found.empty()) return found;
      const int64_t elements =
          std::max<int64_t>({actual_.size(), inputs_.empty() ? 0 : inputs_[0].size(), 1});
      const size_t count =
          round == 0 ? std::clamp<int64_t>(kElementsPerRound / elements, 2, kMostKept) : 2;
      kept.assign(guesses_.begin(), guesses_.begin() + std::min(count, guesses_.size()));
    }
    return {};
  }

 private:
  struct Guess {
    Attributes changes;
    double error = 0;
  };

  Subject Changed(const Attributes& changes) const {
    Subject changed = subject_;
    for (const auto& [name, value] : changes) changed.node.attributes[name] = value;
    return changed;
  }

  // Nothing if the operator refuses the changes, or if they give another shape.
  std::optional<Values> Result(const Attributes& changes) const {
    Tensor result;
    if (!Succeeds([&] { result = Changed(changes).Run(inputs_); }) ||
        result.shape() != actual_.shape())
      return std::nullopt;
    return kernels::ReadDoubles(result);
  }

  double ErrorOf(const std::optional<Values>& result) const {
    return result ? DotOfDifferences(*result, target_, *result, target_) : INFINITY;
  }

  bool Passes(const Attributes& changes) const {
    return Result(changes) && Judge(Changed(changes), actual_).passed;
  }

  // A change that changes nothing would only crowd out the others.
  void Try(const Attributes& changes, const std::optional<Values>& before) {
    if (!tried_.insert(Listed(changes)).second) return;
    const std::optional<Values> result = Result(changes);
    if (result && result != before) guesses_.push_back({changes, ErrorOf(result)});
  }

  void Extend(const Attributes& changes) {
    const Node node = Changed(changes).node;
    const std::optional<Values> before = Result(changes);
    for (const AttributeSpec& spec : SchemaOf(node)->attributes) {
      if (changes.contains(spec.name)) continue;
      if (!spec.needed_mode.empty() && spec.needed_mode != TextOf(node, "mode")) continue;
      if (spec.is_guessed && spec.kind == Kind::kFloat) {
        if (before) Fit(changes, spec, *before);
      } else if (spec.is_guessed || spec.name == "auto_pad") {
        for (const std::string& word : Split(spec.WordsAt(node.opset), " ")) {
          if (word != TextOf(node, spec.name))
            Try(With(changes, spec.name, ParseAttribute(spec.kind, word)), before);
        }
      } else if (spec.name == "pads" && node.attributes.contains("pads")) {
        Shape pads = std::get<Shape>(node.attributes.at("pads"));
        std::rotate(pads.begin(), pads.begin() + std::ssize(pads) / 2, pads.end());
        Try(With(changes, spec.name, pads), before);
      }
    }
  }

  // The secant method, and then the roundest number that does as well.
  void Fit(const Attributes& changes, const AttributeSpec& spec, const Values& before) {
    const auto with = [&](double value) {
      return With(changes, spec.name, static_cast<float>(value));
    };
    double last = ParseDouble(TextOf(subject_.node, spec.name)).value_or(0);
    const double own = last;
    double next = last + spec.probe;
    Values at_last = before;
    for (int step = 0; step < 12 && std::abs(next - last) > 1e-6 * std::abs(next); ++step) {
      std::optional<Values> at_next = Result(with(next));
      if (!at_next) return;
      const double slope = DotOfDifferences(*at_next, at_last, *at_next, at_last);
      if (slope == 0) break;
      const double share = DotOfDifferences(*at_next, at_last, target_, at_last) / slope;
      const double fitted = last + share * (next - last);
      last = std::exchange(next, spec.name == "epsilon" ? std::max(fitted, 0.0) : fitted);
      at_last = std::move(*at_next);
    }
    const double enough = 1.2 * ErrorOf(Result(with(next)));
    // With a wild value, a few elements can be fitted to anything. Only epsilon spans decades.
    const bool is_wild = spec.name != "epsilon" && std::abs(next - own) > 10 * std::abs(spec.probe);
    if (is_wild || !(2 * enough < ErrorOf(before))) return;
    int digits = 0;
    const auto rounded = [&] { return digits == 0 ? 0 : WithDigits(next, digits); };
    while (digits < kMostDigits && ErrorOf(Result(with(rounded()))) > enough) ++digits;
    Try(with(rounded()), before);
  }

  const Subject& subject_;
  const Tensor& actual_;
  Tensors inputs_;
  Values target_;
  std::set<std::string> tried_;
  std::vector<Guess> guesses_;
};

std::string OtherLayout(const Subject& subject, const Tensor& golden, const Tensor& actual) {
  if (golden.rank() < 3 || golden.size() != actual.size()) return {};
  Context context;
  const Shape last = Joined(Joined({0}, Iota(2, golden.rank())), {1});
  const Shape first = Joined({0, golden.rank() - 1}, Iota(1, golden.rank() - 1));
  const Tensor moved =
      Dense(View(actual.Reshaped(View(golden).Permuted(last).shape)).Permuted(first), context);
  return Judge(subject, moved).passed ? "it would pass with its channels moved from the last axis"
                                      : "";
}

std::string Gain(const Subject& subject, const Tensor& golden, const Tensor& actual) {
  // A factor fits any one element.
  if (golden.size() < 4) return {};
  const Values own = kernels::ReadDoubles(golden);
  Values theirs = kernels::ReadDoubles(actual);
  const Values zeros(own.size());
  const double gain =
      DotOfDifferences(own, zeros, theirs, zeros) / DotOfDifferences(own, zeros, own, zeros);
  if (!std::isnormal(gain)) return {};
  for (double& value : theirs) value /= gain;
  if (!Judge(subject, Tensor::From(actual.shape(), theirs)).passed) return {};
  return fmt::format(
      "it would pass but for a gain of {:.{}g}", gain,
      std::clamp(2 - static_cast<int>(std::log10(std::abs(gain - 1) + 1e-16)), 3, 9));
}

std::string NarrowerType(Subject subject, const Tensor& actual, DataType type) {
  if (UnitOf(type) <= UnitOf(subject.type)) return {};
  subject.type = type;
  if (!Judge(subject, actual).passed) return {};
  return fmt::format("it would pass as {}: if the kernel works in that type, give its result in it",
                     NameOf(type));
}

std::string OtherAttributes(const Subject& subject, const Tensor& actual) {
  std::vector<std::string> ways;
  for (const Attributes& changes : Search(subject, actual).Find()) ways.push_back(Listed(changes));
  return ways.empty() ? "" : "it would pass with " + Join(ways, ", or with ");
}

}  // namespace

std::string Explain(const Subject& subject, const Tensor& actual) {
  const Tensor golden = subject.Run(subject.inputs);
  const bool is_comparable = golden.shape() == actual.shape() && IsFloat(subject.type);
  const Values values = kernels::ReadDoubles(actual);
  if (values.size() > 1 && std::ranges::count(values, 0.0) == std::ssize(values) &&
      golden.shape() == actual.shape())
    return "the result is all zeros";
  std::string why;
  // A result that has only a narrower type's values tells most, and costs least to try.
  for (const DataType type : {kBfloat16, kFloat16}) {
    if (why.empty() && is_comparable && FitsIn(subject, actual, type))
      why = NarrowerType(subject, actual, type);
  }
  if (why.empty()) why = OtherAttributes(subject, actual);
  if (why.empty()) why = OtherLayout(subject, golden, actual);
  if (why.empty() && is_comparable) why = Gain(subject, golden, actual);
  if (!why.empty() || !is_comparable || !Is(subject.node, kMultiplies) || subject.NarrowUnit() > 0)
    return why;
  // Hardware may narrow the factors, and still return the wide sum. That shows all over the result.
  const bool is_widespread = 10 * Judge(subject, actual).mismatches > actual.size();
  for (const DataType type : {kFloat16, kBfloat16}) {
    if (why.empty() && is_widespread) why = NarrowerType(subject, actual, type);
  }
  return why;
}

}  // namespace assay::runtime
