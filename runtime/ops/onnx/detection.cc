// NonMaxSuppression, on the exact intersection over union.

#include <array>
#include <cmath>

#include "kernels/order/rank.h"
#include "kernels/rounding/real.h"
#include "runtime/ops/family.h"

namespace assay::runtime {
namespace {

using kernels::Real;

double Max(double a, double b) { return std::max(a, b); }
double Min(double a, double b) { return std::min(a, b); }

template <class Number>
struct Overlap {
  Overlap(const double* a, const double* b, bool centred, double threshold) {
    std::array<Number, 2> areas = {1.0, 1.0};
    for (int axis = 0; axis < 2; ++axis) {
      std::array<Number, 2> low;
      std::array<Number, 2> high;
      for (int i = 0; const double* box : {a, b}) {
        const Number first = box[axis];
        const Number second = box[axis + 2];
        low[i] = centred ? first - second * 0.5 : Min(first, second);
        high[i] = centred ? first + second * 0.5 : Max(first, second);
        areas[i] = areas[i] * (high[i] - low[i]);
        ++i;
      }
      sides[axis] = Min(high[0], high[1]) - Max(low[0], low[1]);
    }
    const Number intersection = sides[0] * sides[1];
    excess = intersection - threshold * (areas[0] + areas[1] - intersection);
  }

  std::array<Number, 2> sides;  // Of the intersection.
  Number excess;                // Positive if the IoU is above the threshold.
};

// With S the sum of magnitudes along an axis, a side is at most S and within 3 u S. So each of the
// four areas in `excess` is within 7 u S0 S1, and its four other operations add 3 u S0 S1 each.
constexpr double kError = 64 * kernels::kRoundoff;

bool Suppresses(const double* a, const double* b, bool centred, double threshold) {
  const Overlap<double> estimate(a, b, centred, threshold);
  const auto size = [&](int axis) {
    return std::abs(a[axis]) + std::abs(a[axis + 2]) + std::abs(b[axis]) + std::abs(b[axis + 2]);
  };
  if (estimate.sides[0] < -kError * size(0) || estimate.sides[1] < -kError * size(1)) return false;
  if (estimate.sides[0] > kError * size(0) && estimate.sides[1] > kError * size(1) &&
      std::abs(estimate.excess) > kError * size(0) * size(1)) {
    return estimate.excess > 0;
  }
  const Overlap<Real> exact(a, b, centred, threshold);
  return exact.sides[0].Sign() > 0 && exact.sides[1].Sign() > 0 && exact.excess.Sign() > 0;
}

// The boxes that one class has selected so far. A pass in vectors, with the bounds above, leaves
// few of them to Suppresses.
class Selection {
 public:
  Selection(int64_t most, bool centred, double threshold, const Context& context)
      : centred_(centred),
        threshold_(threshold),
        next_overlap_(kernels::RoutinesFor<kernels::OrderRoutines>(context.isa).next_overlap),
        pitch_(most + kernels::kMaxLanes),
        table_(kernels::kBoxRows * pitch_) {}

  int64_t size() const { return std::ssize(boxes_) + empty_boxes_; }
  void Clear() {
    boxes_.clear();
    empty_boxes_ = 0;
  }

  // Unless one of them suppresses it.
  bool Add(const double* box) {
    using namespace kernels;  // NOLINT(google-build-using-namespace): the rows of the table.
    double own[kBoxRows];
    for (int axis = 0; axis < 2; ++axis) {
      const double first = box[axis];
      const double second = box[axis + 2];
      // Detectors fill their lists with empty boxes. Those overlap nothing, and nor does a NaN.
      if (std::isnan(first) || !((centred_ ? second : std::abs(second - first)) > 0)) {
        ++empty_boxes_;
        return true;
      }
      own[kLow + axis] = centred_ ? first - second * 0.5 : std::min(first, second);
      own[kHigh + axis] = centred_ ? first + second * 0.5 : std::max(first, second);
      own[kMagnitude + axis] = std::abs(first) + std::abs(second);
    }
    own[kArea] = (own[kHigh] - own[kLow]) * (own[kHigh + 1] - own[kLow + 1]);
    const int64_t count = std::ssize(boxes_);
    for (int64_t i = 0;; ++i) {
      i = next_overlap_(table_.data(), pitch_, i, count, own, threshold_, kError);
      if (i == count) break;
      if (Suppresses(boxes_[i], box, centred_, threshold_)) return false;
    }
    for (int row = 0; row < kBoxRows; ++row) table_[row * pitch_ + count] = own[row];
    boxes_.push_back(box);
    return true;
  }

 private:
  bool centred_;
  double threshold_;
  decltype(kernels::OrderRoutines::next_overlap) next_overlap_;
  int64_t pitch_;
  std::vector<double> table_;
  std::vector<const double*> boxes_;  // All but the empty ones.
  int64_t empty_boxes_ = 0;
};

Tensor NonMaxSuppression(const Call& call) {
  const Shape& shape = call.OfRank(1, "scores", 3, 3).shape();
  call.OfShape(0, "boxes", {shape[0], shape[2], 4});
  ASSAY_REQUIRE(FitsFloat32(call[0].type()), "expected float32 boxes, got {}",
                NameOf(call[0].type()));
  const auto number = [&](size_t index, std::string_view name) {
    call.Scalar(index, name);
    return call.Numbers(index)[0];
  };
  const int64_t most = call[2].size() > 0 ? call.Integer(2, "max_output_boxes_per_class") : 0;
  const double iou = call[3].size() > 0 ? number(3, "iou_threshold") : 0;
  ASSAY_REQUIRE(iou >= 0 && iou <= 1, "expected iou_threshold in [0, 1], got {}", iou);
  const bool has_floor = call[4].size() > 0;
  const double floor = has_floor ? number(4, "score_threshold") : 0;
  const bool centred = call.Flag("center_point_box");
  const std::vector<double> boxes = call.Numbers(0);
  Context& context = call.environment().context;
  const Tensor scores = kernels::Cast(call.Known(1), kFloat64, context);

  Shape selected;
  Selection selection(std::clamp<int64_t>(most, 0, shape[2]), centred, iou, context);
  Shape candidates(shape[2]);
  Tensor values(kFloat64, {shape[2]});
  for (int64_t line = 0; line * shape[2] < scores.size() && most > 0; ++line) {
    const double* own = &scores.values<double>()[line * shape[2]];
    double* const above = values.mutable_values<double>().data();
    int64_t count = 0;
    for (int64_t box = 0; box < shape[2]; ++box) {
      candidates[count] = box;
      above[count] = own[box];
      count += static_cast<int64_t>(!has_floor | (own[box] > floor));
    }
    // Most candidates are never reached, so they are ranked as they are needed.
    const Tensor line_scores =
        kernels::Cast(Tensor::Borrow({1, count, 1}, above), call[1].type(), context);
    const double* image = &boxes[line / shape[1] * shape[2] * 4];
    selection.Clear();
    for (int64_t done = 0; done < count && selection.size() < most;) {
      const int64_t ranked = std::min(count, 8 * done + 2 * std::min(most, count));
      const Tensor order = kernels::Rank(line_scores, {ranked, true}, context);
      for (; done < ranked && selection.size() < most; ++done) {
        if (done % 64 == 0) context.ThrowIfCancelled();
        const int64_t box = candidates[order.values<int64_t>()[done]];
        if (selection.Add(image + 4 * box))
          selected.insert(selected.end(), {line / shape[1], line % shape[1], box});
      }
    }
  }
  return Tensor::From({std::ssize(selected) / 3, 3}, selected);
}

}  // namespace

Operators DetectionOperators() {
  return {
      {"NonMaxSuppression",
       10,
       kExact,
       Signature("ff|i?f?f?",
                 "boxes scores max_output_boxes_per_class iou_threshold score_threshold"),
       NonMaxSuppression,
       kStepped | kShapeFromData,
       {Flag("center_point_box")},
       "Compares the exact IoU."},
  };
}

}  // namespace assay::runtime
