// The task `classify`: whether the golden and the vendor give each sample the same class.

#include "analysis/task/kinds.h"
#include "analysis/task/picks.h"
#include "base/fail.h"
#include "base/text.h"

namespace assay::analysis {
namespace {

constexpr int64_t kTopK = 5;
// Scores of more classes than this, sorted in every row, are taken for a TopK's once chance would
// do so less often than e^-20.
constexpr int64_t kFewClasses = 4;
constexpr double kLogOfChance = -20;

// The last axis that is longer than 1, but never the batch's.
int ClassAxis(const Tensor& x) {
  int axis = x.rank() - 1;
  while (axis > 1 && x.shape()[axis] == 1) --axis;
  return axis;
}

bool HoldsRows(const Shape& shape) {
  return shape.size() <= 2 || std::ranges::count_if(shape.begin() + 1, shape.end(),
                                                    [](int64_t length) { return length > 1; }) <= 1;
}

class Classifier : public Task {
 public:
  Classifier(const commands::TaskOptions& options, Goldens goldens) {
    const NamedTensors& outputs = goldens[0];
    const std::optional<size_t> scores = RoleOf(options, "scores", outputs);
    const std::optional<size_t> labels = RoleOf(options, "labels", outputs);
    const std::optional<size_t> stated = labels ? labels : scores;
    place_ = stated ? *stated : FindOutput(outputs);
    name_ = outputs[place_].first;
    const Tensor& x = outputs[place_].second;
    form_ = {labels || (!scores && HoldsLabels(x.type())), ClassAxis(x)};
    // Class numbers beside scores of their shape are a TopK's, with the best first.
    is_ranking_ =
        form_.are_labels && x.rank() > 1 && std::ranges::any_of(outputs, [&](const auto& output) {
          return output.first != name_ && IsFloat(output.second.type()) &&
                 output.second.shape() == x.shape();
        });
    is_binary_ = !form_.are_labels && (form_.axis < 0 || x.shape()[form_.axis] == 1);
    for (const NamedTensors& golden : goldens) {
      if (is_binary_ && !LiesWithin(golden[place_].second, 0, 1)) form_.threshold = 0;
    }
  }

  std::vector<size_t> Reads() const override { return {place_}; }

  // A few logits may look like probabilities.
  bool IsSure() const override { return !is_binary_ || form_.threshold == 0; }

  Sample Add(const NamedTensors& golden, const NamedTensors& vendor) override {
    const Picks picks(golden[place_].second, vendor[place_].second, form_);
    const int64_t width = WidthOf(golden[place_].second);
    k_ = std::min(kTopK, is_ranking_ ? width : picks.classes() / 2);
    if (!form_.are_labels) classes_ = std::max<int64_t>(picks.classes(), 2);
    Sample sample;
    for (int64_t place = 0; place < picks.count(); place += width) {
      const auto [own, theirs, tie] = picks.Count(place, sample.counts);
      if (own != theirs || place == 0) sample.drawing["classes"] = {own, theirs};
      if (picks.count() == width) sample.picks = {own, theirs};
      ++rows_;
      changed_ += own == theirs ? 0 : 1;
      if (k_ > 1 && theirs != Picks::kNoClass)
        shared_ += is_ranking_ ? SharedInRanking(picks, place) : picks.Shared(place, k_);
      is_sorted_ = is_sorted_ && picks.classes() > kFewClasses && picks.AreSorted(place);
      for (int64_t c = 2; is_sorted_ && c <= picks.classes(); ++c) log_of_chance_ -= std::log(c);
    }
    return sample;
  }

  int64_t AddLost(const NamedTensors& golden) override {
    const Tensor& x = golden[place_].second;
    const int64_t rows = Picks(x, x, form_).count() / WidthOf(x);
    rows_ += rows;
    changed_ += rows;
    return rows;
  }

  std::optional<int64_t> Classes() const override { return classes_; }

  bool MeansSomething() const override { return !is_sorted_ || log_of_chance_ > kLogOfChance; }

  std::string Summarize(formats::Json& figures) const override {
    if (!MeansSomething())
      return fmt::format(
          "The scores in {} are sorted, so the first is always on top. Name the class numbers with "
          "--role labels=NAME.",
          Quoted(name_));
    figures.update({{"output", name_}, {"count", rows_}, {"changed", changed_}});
    std::string text =
        fmt::format("The top class of {} changed in {} of {}.", Quoted(name_), changed_, rows_);
    if (is_binary_) text += fmt::format(" A score above {} counts as class 1.", form_.threshold);
    if (k_ <= 1 || rows_ == 0) return text;
    const double share = static_cast<double>(shared_) / static_cast<double>(rows_ * k_);
    figures.update({{"k", k_}, {"top_k_agreement", share}});
    return fmt::format("{} Of the top {}, {:.1f}% are shared.", text, k_, 100 * share);
  }

 private:
  // Class numbers are the model's own answer, so they go before scores.
  static size_t FindOutput(const NamedTensors& outputs) {
    std::vector<size_t> places;
    for (const bool wants_labels : {true, false}) {
      const bool is_found = !places.empty();
      for (size_t k = 0; !is_found && k < outputs.size(); ++k) {
        const Tensor& x = outputs[k].second;
        if (HoldsRows(x.shape()) && HoldsLabels(x.type()) == wants_labels) places.push_back(k);
      }
    }
    for (const char* words : {"logit prob score class label pred softmax", "logit"})
      places = Preferring(words, places, outputs);
    ASSAY_REQUIRE(places.size() == 1,
                  "--task classify needs one output with a row of class scores, and {} fit; name "
                  "it with --role scores=NAME or labels=NAME",
                  places.size());
    return places[0];
  }

  int64_t WidthOf(const Tensor& x) const {
    return is_ranking_ ? std::max<int64_t>(x.shape()[ClassAxis(x)], 1) : 1;
  }

  int64_t SharedInRanking(const Picks& picks, int64_t first) const {
    std::multiset<int64_t> own;
    for (int64_t i = 0; i < k_; ++i) own.insert(picks.At(first + i).own);
    int64_t shared = 0;
    for (int64_t i = 0; i < k_; ++i) shared += own.extract(picks.At(first + i).theirs) ? 1 : 0;
    return shared;
  }

  size_t place_;
  std::string name_;
  Picks::Form form_;
  std::optional<int64_t> classes_;
  bool is_ranking_;
  bool is_binary_;
  bool is_sorted_ = true;
  double log_of_chance_ = 0;
  int64_t k_ = 0;
  int64_t rows_ = 0;
  int64_t changed_ = 0;
  int64_t shared_ = 0;
};

}  // namespace

std::shared_ptr<Task> Classification(const commands::TaskOptions& options, Goldens goldens,
                                     const FirstInputs& /*inputs*/) {
  return std::make_shared<Classifier>(options, goldens);
}

}  // namespace assay::analysis
