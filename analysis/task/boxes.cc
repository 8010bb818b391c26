#include "analysis/task/boxes.h"

#include "base/fail.h"
#include "base/text.h"

namespace assay::analysis {
namespace {

// YOLOv5's defaults.
constexpr double kSuppressingIou = 0.45;
constexpr size_t kMaxBoxes = 300;

// The best class that is an object, and its score.
std::pair<int64_t, double> BestClass(const BoxLayout& layout, const Rows& scores, int64_t row) {
  std::pair<int64_t, double> best = {0, -INFINITY};
  for (int64_t c = 0; c < layout.classes; ++c) {
    if (c != layout.background && scores.At(row, c) > best.second) best = {c, scores.At(row, c)};
  }
  if (layout.activation == BoxLayout::Activation::kSigmoid)
    best.second = 1 / (1 + std::exp(-best.second));
  if (layout.activation != BoxLayout::Activation::kSoftmax) return best;
  double sum = 0;
  for (int64_t c = 0; c < layout.classes; ++c) sum += std::exp(scores.At(row, c) - best.second);
  return {best.first, 1 / sum};
}

std::array<double, 4> CornersOf(const Rows& boxes, int64_t row, BoxLayout::Form form) {
  const auto [a, b, c, d] =
      std::array{boxes.At(row), boxes.At(row, 1), boxes.At(row, 2), boxes.At(row, 3)};
  if (form == BoxLayout::Form::kCentre) return {a - c / 2, b - d / 2, a + c / 2, b + d / 2};
  if (form == BoxLayout::Form::kCornerAndSize) return {a, b, a + c, b + d};
  return {a, b, c, d};
}

// Why these rows cannot hold the sizes of boxes, or nothing if they can. A decoded side is rarely
// negative: only an unconstrained regression gives a few, where there is no object. Undecoded
// offsets and logarithms are negative far more often than one time in 20.
std::string ProblemWithSizes(const Rows& rows, BoxLayout::Form form) {
  int64_t count = 0;
  int64_t negative = 0;
  for (int64_t row = 0; row < rows.size(); ++row) {
    const auto [a, b, c, d] = CornersOf(rows, row, BoxLayout::Form::kCorners);
    if (a == b && b == c && c == d) continue;  // Padding.
    ++count;
    // ONNX allows corners in either order, so those must fail as a centre and a size too.
    if ((c < 0 || d < 0) && (form != BoxLayout::Form::kCorners || c < a || d < b)) ++negative;
  }
  if (20 * negative <= count) return "";
  return fmt::format("{} of {} have a negative width or height", negative, count);
}

// Why these rows cannot hold the positions of boxes, or nothing if they can. Decoded candidates lie
// all over the image, in pixels or in fractions of it. Undecoded ones are each relative to their
// own cell, so they all lie in one corner.
std::string ProblemWithPositions(const Rows& rows, BoxLayout::Form form, bool is_dense) {
  // No image is this small, and no offset from a cell is larger.
  constexpr double kMinImageSide = 8;
  std::vector<double> centres[2];
  std::vector<double> sides[2];
  int64_t outside = 0;
  for (int64_t row = 0; row < rows.size(); ++row) {
    const auto [x0, y0, x1, y1] = CornersOf(rows, row, form);
    if (x0 == x1 || y0 == y1 || !std::isfinite(x0 + y0 + x1 + y1)) continue;
    const double x = centres[0].emplace_back((x0 + x1) / 2);
    const double y = centres[1].emplace_back((y0 + y1) / 2);
    sides[0].push_back(std::abs(x1 - x0));
    sides[1].push_back(std::abs(y1 - y0));
    if (std::min(x, y) < 0 || std::max(x, y) > 1) ++outside;
  }
  const int64_t count = std::ssize(centres[0]);
  if (count == 0) return "";
  const double reach = std::max(Quantile(centres[0], 0.9), Quantile(centres[1], 0.9));
  if (reach >= kMinImageSide) return "";
  // A decoded centre leaves the image only from a cell at its edge.
  if (4 * outside > count) {
    return fmt::format(
        "they lie in one corner, within {:.2g} pixels of it, and {} of {} centres are no share of "
        "the image either",
        reach, outside, count);
  }
  // The middle half of a dense head's centres spans half the image. Most of its candidates are from
  // the finest grid, and far smaller than that.
  const auto is_bunched = [&](int axis) {
    const double spread = Quantile(centres[axis], 0.75) - Quantile(centres[axis], 0.25);
    return spread > 0 && spread < Quantile(sides[axis], 0.5);
  };
  return is_dense && is_bunched(0) && is_bunched(1) ? "they all lie on top of each other" : "";
}

}  // namespace

std::vector<Box> Suppressed(std::vector<Box> boxes) {
  std::ranges::stable_sort(boxes, std::greater(), &Box::score);
  std::map<int64_t, std::vector<Box>> kept;
  for (const Box& box : boxes) {
    std::vector<Box>& own = kept[box.image];
    const auto covers = [&](const Box& other) {
      return other.label == box.label && Iou(box, other) > kSuppressingIou;
    };
    if (own.size() < kMaxBoxes && std::ranges::none_of(own, covers)) own.push_back(box);
  }
  boxes.clear();
  for (const auto& [image, own] : kept) boxes.insert(boxes.end(), own.begin(), own.end());
  return boxes;
}

void RequireBoxes(const BoxLayout& layout, Goldens goldens) {
  // A transformer's queries may well all settle on one large object. They number up to 300 where
  // they are packed as YOLO's candidates are, and else up to 1000.
  const int64_t most_queries = layout.boxes.width > 4 ? 300 : 1000;
  std::string reason;
  for (const NamedTensors& golden : goldens) {
    const Tensor& x = golden[layout.boxes.output].second;
    if (IsBlank(x)) continue;
    const Rows rows(layout.boxes, golden);
    reason = ProblemWithSizes(rows, layout.form);
    if (reason.empty() && layout.is_raw)
      reason = ProblemWithPositions(rows, layout.form, layout.RowsPerImage(golden) > most_queries);
    if (reason.empty()) return;
  }
  const auto& [name, x] = goldens[0][layout.boxes.output];
  ASSAY_REQUIRE(reason.empty(),
                "the rows of {}, {}, cannot be boxes: {}. A raw head still needs its grid, strides "
                "or anchors: name a YOLO's with --head, or decode it in --metric",
                Quoted(name), ShapeText(x.shape()), reason);
}

double Iou(const Box& a, const Box& b) {
  if (a.corners == b.corners) return 1;
  double shared = 1;
  double areas[] = {1, 1};
  for (int axis = 0; axis < 2; ++axis) {
    const auto [a0, a1] = std::minmax(a.corners[axis], a.corners[axis + 2]);
    const auto [b0, b1] = std::minmax(b.corners[axis], b.corners[axis + 2]);
    shared *= std::max(0.0, std::min(a1, b1) - std::max(a0, b0));
    areas[0] *= a1 - a0;
    areas[1] *= b1 - b0;
  }
  return shared > 0 ? shared / (areas[0] + areas[1] - shared) : 0;
}

std::optional<std::vector<Box>> DecodeBoxes(const BoxLayout& layout, const NamedTensors& outputs,
                                            double min_score) {
  const Rows rows(layout.boxes, outputs);
  bool fits = true;
  const auto open = [&](const std::optional<Column>& column, int64_t size) {
    std::optional<Rows> opened;
    if (column) fits = opened.emplace(*column, outputs).size() == size && fits;
    return opened;
  };
  const Tensor& x = outputs[layout.boxes.output].second;
  const int64_t batch = x.rank() > 2 ? x.shape()[0] : 1;
  const auto scores = open(layout.scores, rows.size());
  const auto objectness = open(layout.objectness, rows.size());
  const auto labels = open(layout.labels, rows.size());
  const auto images = open(layout.images, rows.size());
  const auto counts = open(layout.counts, batch);
  if (!fits) return std::nullopt;
  std::vector<Box> boxes;
  for (int64_t row = 0; row < rows.size(); ++row) {
    const int64_t per_image = rows.size() / batch;
    if (counts && static_cast<double>(row % per_image) >= counts->At(row / per_image)) continue;
    const double factor = objectness ? objectness->At(row) : 1;
    const auto [best, score] =
        scores ? BestClass(layout, *scores, row) : std::pair{int64_t{0}, 1.0};
    Box box{CornersOf(rows, row, layout.form), score * factor,
            labels ? std::llround(labels->At(row)) : best,
            images ? std::llround(images->At(row)) : row / per_image};
    // Rows of zeros fill up a fixed shape, and would agree with any dead output.
    const bool is_padding = box.corners == std::array<double, 4>{} && (!scores || score == 0);
    if (!(box.score >= min_score) || is_padding) continue;
    const bool is_logit = layout.activation != BoxLayout::Activation::kNone;
    if (scores)
      box.slopes.push_back(scores->SlopeAt(row, best, SlopeOf(box.score, score, is_logit)));
    if (objectness) box.slopes.push_back(objectness->SlopeAt(row, 0, score));
    boxes.push_back(box);
  }
  return layout.is_raw ? Suppressed(boxes) : boxes;
}

}  // namespace assay::analysis
