// The task `segment`: whether the golden and the vendor give each pixel the same class, and whether
// a small object is lost.

#include "analysis/task/kinds.h"
#include "analysis/task/picks.h"
#include "analysis/task/thumbnail.h"
#include "base/fail.h"
#include "base/text.h"

namespace assay::analysis {
namespace {

// Fewer pixels of a class in one sample are a speck, which float16's rounding may remove.
constexpr int64_t kSmallestObject = 8;

size_t FindOutput(const NamedTensors& outputs) {
  std::vector<size_t> places;
  for (size_t k = 0; k < outputs.size(); ++k) {
    if (std::ranges::count_if(outputs[k].second.shape(),
                              [](int64_t length) { return length > 1; }) >= 2)
      places.push_back(k);
  }
  for (const char* words : {"mask seg pha matte logit prob score label class", "mask label"})
    places = Preferring(words, places, outputs);
  ASSAY_REQUIRE(places.size() == 1,
                "--task segment needs one output with a map of classes, and {} fit; name it with "
                "--role scores=NAME or labels=NAME",
                places.size());
  return places[0];
}

// Classes come after the batch, unless the last axis is plainly no side of an image. Three axes are
// a batch of maps.
int ClassAxis(const Shape& shape) {
  if (shape.size() < 4) return -1;
  const int64_t last = shape.back();
  const int64_t height = shape.end()[-3];
  const int64_t width = shape.end()[-2];
  const bool is_last = shape[1] > 1 && (4 * last <= std::min(height, width) ||
                                        (shape[1] == width && height == width && last < width));
  return is_last ? static_cast<int>(shape.size()) - 1 : 1;
}

class Segmenter : public Task {
 public:
  Segmenter(const commands::TaskOptions& options, Goldens goldens)
      : needed_(NeededAgreement(options)) {
    const std::optional<size_t> scores = RoleOf(options, "scores", goldens[0]);
    const std::optional<size_t> labels = RoleOf(options, "labels", goldens[0]);
    const std::optional<size_t> stated = labels ? labels : scores;
    place_ = stated ? *stated : FindOutput(goldens[0]);
    name_ = goldens[0][place_].first;
    const Shape& shape = goldens[0][place_].second.shape();
    ASSAY_REQUIRE(shape.size() >= 2, "expected a map of classes in {}, got {}", Quoted(name_),
                  ShapeText(shape));
    form_.axis = ClassAxis(shape);
    is_single_ = form_.axis < 0 || shape[form_.axis] == 1;
    form_.are_labels = labels || (!scores && is_single_);
    for (const NamedTensors& golden : goldens) {
      const Tensor& x = golden[place_].second;
      form_.are_labels = labels || (form_.are_labels && HoldsWholeNumbers(x));
      if (!LiesWithin(x, 0, 1)) form_.threshold = 0;
    }
    // Floats that are only 0 and 1 may be a mask, or the probabilities of an easy image.
    is_sure_ = !form_.are_labels || labels || form_.threshold == 0 ||
               !IsFloat(goldens[0][place_].second.type());
  }

  std::vector<size_t> Reads() const override { return {place_}; }
  bool IsSure() const override { return is_sure_; }

  Sample Add(const NamedTensors& golden, const NamedTensors& vendor) override {
    const Picks picks(golden[place_].second, vendor[place_].second, form_);
    Sample sample;
    const Shape shape = MapShape(golden[place_].second.shape());
    const int64_t area = shape.end()[-2] * shape.back();
    std::map<int64_t, Overlap> overlaps;
    std::map<int64_t, int64_t> changed;  // By plane.
    for (int64_t i = 0; i < picks.count(); ++i) {
      const auto [own, theirs, tie] = picks.Count(i, sample.counts);
      Overlap& overlap = overlaps[own];
      ++overlap.own;
      if (own == theirs) {
        ++overlap.both;
        continue;
      }
      ++changed[i / area];
      if (tie == Picks::Tie::kInFloat32) ++overlap.excused;
      if (theirs != Picks::kNoClass) ++overlaps[theirs].gained;
    }
    const int64_t vanished = vanished_;
    Record(overlaps);
    sample.loses_object = vanished_ > vanished;
    if (picks.count() == 0) return sample;
    // The first image is drawn; of a volume, its worst slice or else its middle one.
    const int64_t slices = shape.size() > 3 ? shape.end()[-3] : 1;
    int64_t drawn = slices / 2;
    for (int64_t slice = 0; slice < slices; ++slice)
      drawn = changed[slice] > changed[drawn] ? slice : drawn;
    sample.drawing["masks"] = Thumbnail(shape.end()[-2], shape.back(), [&](int64_t i) {
      const auto [own, theirs, tie] = picks.At(drawn * area + i);
      return std::string{static_cast<char>(own), static_cast<char>(theirs)};
    });
    return sample;
  }

  int64_t AddLost(const NamedTensors& golden) override {
    const Picks picks(golden[place_].second, golden[place_].second, form_);
    for (int64_t i = 0; i < picks.count(); ++i) ++overlaps_[picks.At(i).own].own;
    return picks.count();
  }

  // Where every pixel has one class, a constant would agree.
  bool MeansSomething() const override {
    return std::ranges::count_if(overlaps_,
                                 [](const auto& entry) { return entry.second.own > 0; }) > 1;
  }

  // A small object hardly moves the share of pixels.
  std::string Fault() const override {
    const std::vector<int64_t> lost = LostClasses();
    const double kept = static_cast<double>(objects_ - vanished_) / static_cast<double>(objects_);
    if (lost.empty() && kept < needed_) {
      return fmt::format(
          "A class is lost from a sample in {} of {} cases, which is more than --agree allows.",
          vanished_, objects_);
    }
    if (lost.empty()) return "";
    const Overlap& first = overlaps_.at(lost[0]);
    return fmt::format("Class {} is lost{}: the vendor keeps {} of its {} pixels.", lost[0],
                       lost.size() > 1 ? fmt::format(", like {} more", lost.size() - 1) : "",
                       first.both, first.own);
  }

  std::string Summarize(formats::Json& figures) const override {
    if (overlaps_.empty()) return "";
    std::pair<double, int64_t> worst = {INFINITY, 0};
    double sum = 0;
    for (const auto& [label, overlap] : overlaps_) {
      const double iou =
          static_cast<double>(overlap.both) / static_cast<double>(overlap.own + overlap.gained);
      figures["iou"][std::to_string(label)] = iou;
      worst = std::min(worst, {iou, label});
      sum += iou;
    }
    const double mean = sum / static_cast<double>(overlaps_.size());
    figures.update({{"output", name_},
                    {"mean_iou", mean},
                    {"lost_classes", LostClasses()},
                    {"objects", objects_},
                    {"lost_objects", vanished_}});
    const std::string reading = Reading();
    if (!MeansSomething())
      return fmt::format(
          "The goldens give every pixel the same class, so these inputs prove nothing; use images "
          "with objects. {} was read as {}.",
          Quoted(name_), reading);
    return fmt::format(
        "The mean IoU of {} classes is {:.3f}; the worst is class {}, with {:.3f}. {} was read as "
        "{}.",
        overlaps_.size(), mean, worst.second, worst.first, Quoted(name_), reading);
  }

 private:
  struct Overlap {
    int64_t own = 0;      // The golden's pixels of a class,
    int64_t both = 0;     // those that the vendor keeps,
    int64_t excused = 0;  // and those that it loses by float32's rounding.
    int64_t gained = 0;
  };

  // How the output is read, in words.
  std::string Reading() const {
    if (form_.are_labels) return "class numbers";
    if (is_single_) return fmt::format("a mask of the scores above {}", form_.threshold);
    return fmt::format("class scores along axis {}", form_.axis);
  }

  // An object is all that one sample has of one class.
  void Record(const std::map<int64_t, Overlap>& sample) {
    for (const auto& [label, overlap] : sample) {
      for (const auto sum : {&Overlap::own, &Overlap::both, &Overlap::excused, &Overlap::gained})
        overlaps_[label].*sum += overlap.*sum;
      if (overlap.own < kSmallestObject) continue;
      ++objects_;
      if (overlap.both + overlap.excused == 0) ++vanished_;
    }
  }

  // Those of which the vendor keeps less than a quarter, over all samples.
  std::vector<int64_t> LostClasses() const {
    std::vector<int64_t> lost;
    for (const auto& [label, overlap] : overlaps_) {
      if (4 * (overlap.both + overlap.excused) < overlap.own) lost.push_back(label);
    }
    return lost;
  }

  Shape MapShape(Shape shape) const {
    if (form_.axis >= 0 && (is_single_ || !form_.are_labels))
      shape.erase(shape.begin() + form_.axis);
    return shape;
  }

  double needed_;
  size_t place_;
  std::string name_;
  Picks::Form form_;
  bool is_single_;
  bool is_sure_;
  std::map<int64_t, Overlap> overlaps_;
  int64_t objects_ = 0;
  int64_t vanished_ = 0;
};

}  // namespace

std::shared_ptr<Task> Segmentation(const commands::TaskOptions& options, Goldens goldens,
                                   const FirstInputs& /*inputs*/) {
  return std::make_shared<Segmenter>(options, goldens);
}

}  // namespace assay::analysis
