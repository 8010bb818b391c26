// The task `detect`: decodes both sides' boxes and matches them, in any order. The agreement is the
// share of all boxes, of either side, that have a match.

#include "analysis/task/boxes.h"
#include "analysis/task/yolo.h"
#include "base/attempt.h"
#include "base/fail.h"

namespace assay::analysis {
namespace {

// A score this close to --min-score may fall on either side by float32's rounding.
constexpr double kScoreTie = 1e-5;
// A matched box that overlaps its golden less than this has visibly moved.
constexpr double kUnmovedIou = 0.9;
// A box with this share of --min-score was nearly found. Such near-ties are only counted.
constexpr double kFaintShare = 0.8;
// Few scores lie right at --min-score, so those within this ratio stand in for them.
constexpr double kCloseRatio = 4;
// The agreement is also averaged over the thresholds within this ratio of it.
constexpr double kNearbyRatio = 2;
constexpr size_t kMaxDrawn = 300;

// For each of the vendor's boxes, the index of its golden box, or -1. Kuhn's algorithm finds as
// many matches as there can be.
std::vector<int64_t> Match(const std::vector<Box>& golden, const std::vector<Box>& vendor,
                           double iou) {
  std::vector<std::vector<int64_t>> choices(golden.size());
  for (size_t i = 0; i < golden.size(); ++i) {
    for (int64_t j = 0; j < std::ssize(vendor); ++j) {
      const double overlap = Iou(golden[i], vendor[j]);
      if (golden[i].image == vendor[j].image && golden[i].label == vendor[j].label &&
          overlap >= iou && overlap > 0)
        choices[i].push_back(j);
    }
    std::ranges::stable_sort(choices[i], std::greater(),
                             [&](int64_t j) { return Iou(golden[i], vendor[j]); });
  }
  std::vector<int64_t> partners(vendor.size(), -1);
  std::vector<bool> is_seen;
  const std::function<bool(int64_t)> assign = [&](int64_t i) {
    auto found = std::ranges::find_if(choices[i], [&](int64_t j) { return partners[j] < 0; });
    if (found == choices[i].end()) {
      found = std::ranges::find_if(choices[i], [&](int64_t j) {
        if (is_seen[j]) return false;
        is_seen[j] = true;
        return assign(partners[j]);
      });
    }
    if (found != choices[i].end()) partners[*found] = i;
    return found != choices[i].end();
  };
  for (int64_t i = 0; i < std::ssize(golden); ++i) {
    is_seen.assign(vendor.size(), false);
    assign(i);
  }
  return partners;
}

class Detector : public Task {
 public:
  Detector(const commands::TaskOptions& options, Goldens goldens, const FirstInputs& inputs)
      : min_score_(options.min_score.value_or(0.25)), iou_(options.iou.value_or(0.5)) {
    // A raw head's rows have the shape of a decoded one's, so the values must rule that out first.
    const bool are_maps = std::ranges::all_of(
        goldens[0], [](const auto& output) { return output.second.rank() > 3; });
    if (!options.head.empty() || are_maps || !Succeeds([&] { ReadBoxLayout(options, goldens); }))
      head_ = YoloHead::Read(options, goldens, inputs);
    if (!head_) layout_ = ReadBoxLayout(options, goldens);
  }

  std::vector<size_t> Reads() const override {
    if (head_) return head_->Reads();
    std::vector<size_t> places = {layout_.boxes.output};
    for (const auto& column : {layout_.scores, layout_.labels, layout_.counts}) {
      if (column) places.push_back(column->output);
    }
    return places;
  }

  // Key points or a mask's coefficients may follow a box in its row.
  bool Covers(size_t output) const override {
    if (head_) return true;
    int64_t read = 4;
    for (const auto& column : {layout_.objectness, layout_.labels, layout_.images})
      read += column && column->output == output ? 1 : 0;
    if (layout_.scores && layout_.scores->output == output) read += layout_.classes;
    return output != layout_.boxes.output || read >= layout_.boxes.width;
  }

  std::optional<int64_t> FreeRows(const NamedTensors& golden) const override {
    if (head_ || layout_.is_raw) return std::nullopt;
    return layout_.RowsPerImage(golden);
  }

  bool IsSure() const override { return head_ || layout_.is_sure; }

  // Only the number of rows may differ.
  bool Fits(size_t output, const Tensor& golden, const Tensor& vendor) const override {
    if (head_) return golden.shape() == vendor.shape();
    if (golden.shape() == vendor.shape() || vendor.size() == 0) return true;
    for (const std::optional<Column>& column : {std::optional(layout_.boxes), layout_.scores}) {
      if (!column || column->output != output || column->width == 1) continue;
      return vendor.rank() >= 2 &&
             vendor.shape().end()[column->is_transposed ? -2 : -1] == column->width;
    }
    return true;
  }

  Sample Add(const NamedTensors& golden, const NamedTensors& vendor) override {
    const std::optional<std::vector<Box>> theirs = Decode(vendor, min_score_ - kScoreTie);
    ASSAY_REQUIRE(theirs.has_value(),
                  "the vendor's boxes, scores and labels have unlike numbers of rows");
    Sample sample = Tally(golden, *theirs, &vendor);
    TallyNearby(golden, vendor);
    return sample;
  }

  int64_t AddLost(const NamedTensors& golden) override {
    return Tally(golden, {}, nullptr).counts.count;
  }

  std::vector<Decision> CloseDecisions(const NamedTensors& golden) const override {
    std::vector<Decision> decisions;
    for (const Box& box : Decode(golden, min_score_ / kCloseRatio).value_or(std::vector<Box>())) {
      if (box.score < kCloseRatio * min_score_) decisions.push_back(box.slopes);
    }
    return decisions;
  }

  bool MeansSomething() const override { return golden_ > 0; }

  std::string Summarize(formats::Json& figures) const override {
    figures.update({{"golden_boxes", golden_},
                    {"vendor_boxes", vendor_},
                    {"matched", matched_},
                    {"lost", golden_ - matched_},
                    {"gained", vendor_ - matched_},
                    {"moved", moved_},
                    {"crossed_min_score", crossed_},
                    {"largest_score_change", score_change_},
                    {"read_as", Reading()}});
    if (nearby_ > 0) figures["nearby_agreement"] = 1 - nearby_differing_ / nearby_;
    if (golden_ == 0)
      return fmt::format(
          "No golden box reaches --min-score {}, so these inputs prove nothing{}; lower it, or use "
          "real images.",
          min_score_,
          vendor_ > 0 ? fmt::format(" but that the vendor has {} too many", vendor_) : "");
    std::string text =
        fmt::format("Of {} boxes, {} are kept ({} of them moved) and {} lost; {} gained.", golden_,
                    matched_, moved_, golden_ - matched_, vendor_ - matched_);
    if (crossed_ > 0)
      text += fmt::format(" The near-ties only crossed --min-score {}.", min_score_);
    if (matched_ > 0)
      text += fmt::format(" A kept box's score changed by at most {:.2g}.", score_change_);
    return fmt::format("{} The boxes were read as {}.", text, Reading());
  }

 private:
  std::optional<std::vector<Box>> Decode(const NamedTensors& outputs, double min_score) const {
    return head_ ? head_->Decode(outputs, min_score) : DecodeBoxes(layout_, outputs, min_score);
  }

  std::string Reading() const { return head_ ? head_->Text() : layout_.Text(); }

  // How many of the boxes have a partner among the outputs that falls just short of --min-score.
  int64_t CountNearMisses(const std::vector<Box>& boxes, const NamedTensors& outputs) const {
    if (boxes.empty()) return 0;
    std::vector<Box> faint = Decode(outputs, kFaintShare * min_score_).value_or(std::vector<Box>());
    std::erase_if(faint, [&](const Box& box) { return box.score >= min_score_ - kScoreTie; });
    return std::ranges::count_if(Match(boxes, faint, iou_), [](int64_t i) { return i >= 0; });
  }

  // Few boxes lie right at --min-score, so their count is mostly chance. This counts at all the
  // thresholds around it: a pair of boxes differs at those that lie between their scores.
  void TallyNearby(const NamedTensors& golden, const NamedTensors& vendor) {
    if (!(min_score_ > 0)) return;
    const double least = min_score_ / kNearbyRatio;
    const auto share_below = [&](const Box& box) {
      return std::min(std::log(box.score / least) / (2 * std::log(kNearbyRatio)), 1.0);
    };
    const std::vector<Box> own = Decode(golden, least).value_or(std::vector<Box>());
    const std::vector<Box> theirs = Decode(vendor, least).value_or(std::vector<Box>());
    double all = 0;
    double agreeing = 0;
    for (const Box& box : own) all += share_below(box);
    for (size_t j = 0; const int64_t partner : Match(own, theirs, iou_)) {
      const double share = share_below(theirs[j++]);
      all += share;
      agreeing += partner >= 0 ? 2 * std::min(share, share_below(own[partner])) : 0;
    }
    nearby_ += all;
    nearby_differing_ += all - agreeing;
  }

  // `vendor` is null if its results cannot be read.
  Sample Tally(const NamedTensors& golden, const std::vector<Box>& theirs,
               const NamedTensors* vendor) {
    const std::optional<std::vector<Box>> decoded = Decode(golden, min_score_ - kScoreTie);
    ASSAY_REQUIRE(
        decoded.has_value(),
        "the golden's boxes, scores and labels have unlike numbers of rows; name them with --role");
    const std::vector<Box>& own = *decoded;
    const std::vector<int64_t> partners = Match(own, theirs, iou_);
    Sample sample{{}, {{"golden", formats::Json::array()}, {"vendor", formats::Json::array()}}};
    std::map<std::string, std::vector<Box>> unmatched;
    const auto add = [&](const char* side, const Box& box, const Box* partner, int64_t& total) {
      if (box.score < min_score_) return;
      const bool is_matched = partner != nullptr && partner->score >= min_score_;
      const bool is_tie = !is_matched && (partner != nullptr || box.score < min_score_ + kScoreTie);
      if (!is_matched && !is_tie) unmatched[side].push_back(box);
      ++total;
      sample.counts +=
          {.count = 1, .agreeing = is_matched ? 1.0 : 0.0, .near_ties = is_tie, .excused = is_tie};
      if (box.image == 0 && sample.drawing[side].size() < kMaxDrawn)
        sample.drawing[side].push_back({{"corners", box.corners},
                                        {"label", box.label},
                                        {"score", box.score},
                                        {"matched", is_matched}});
    };
    for (int64_t i = 0; i < std::ssize(own); ++i) {
      const size_t j = std::ranges::find(partners, i) - partners.begin();
      add("golden", own[i], j < theirs.size() ? &theirs[j] : nullptr, golden_);
    }
    for (size_t j = 0; j < theirs.size(); ++j) {
      const Box* partner = partners[j] >= 0 ? &own[partners[j]] : nullptr;
      add("vendor", theirs[j], partner, vendor_);
      if (partner == nullptr || std::min(partner->score, theirs[j].score) < min_score_) continue;
      ++matched_;
      moved_ += Iou(*partner, theirs[j]) < kUnmovedIou ? 1 : 0;
      score_change_ = std::max(score_change_, std::abs(partner->score - theirs[j].score));
    }
    if (vendor != nullptr) {
      sample.counts.near_ties += CountNearMisses(unmatched["golden"], *vendor) +
                                 CountNearMisses(unmatched["vendor"], golden);
    }
    crossed_ += sample.counts.near_ties;
    return sample;
  }

  std::optional<YoloHead> head_;
  BoxLayout layout_;  // Of outputs that are no raw head.
  double min_score_;
  double iou_;
  int64_t golden_ = 0;
  int64_t vendor_ = 0;
  int64_t matched_ = 0;
  int64_t moved_ = 0;
  int64_t crossed_ = 0;
  double score_change_ = 0;
  double nearby_ = 0;
  double nearby_differing_ = 0;
};

}  // namespace

std::shared_ptr<Task> Detection(const commands::TaskOptions& options, Goldens goldens,
                                const FirstInputs& inputs) {
  return std::make_shared<Detector>(options, goldens, inputs);
}

}  // namespace assay::analysis
