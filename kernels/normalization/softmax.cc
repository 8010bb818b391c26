#include "kernels/normalization/softmax.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "base/fail.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/formula/evaluate.h"
#include "kernels/formula/exact_evaluator.h"
#include "kernels/layout/copy.h"
#include "kernels/normalization/softmax_routines.h"
#include "kernels/normalization/wide_softmax.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels {
namespace {

constexpr int64_t kBatch = 2048;  // Elements that are estimated at a time, if the lines allow it.
constexpr int kSettled = 1024;    // And those that are settled at a time.
// In longer lines the compensated sum's second-order error would count.
constexpr int64_t kLongestLine = 1 << 24;

// Settles estimates, and refines the rest, on one thread.
class Finisher {
 public:
  Finisher(const Tensor& x, const SoftmaxRule& rule, Tensor& out, Context& context)
      : x_(x), rule_(rule), out_(out), context_(context) {}

  // The elements of the result from `first` on. Knowing their line's peak saves a pass.
  void Settle(const double* estimates, int64_t first, int64_t count,
              std::optional<float> peak = {}) {
    for (int64_t done = 0; done < count; done += kSettled) {
      const int open =
          routines_.settle(estimates + done, rule_.is_log ? routines_.log_radius : routines_.radius,
                           static_cast<int>(std::min<int64_t>(kSettled, count - done)),
                           {out_.type()}, MutableElementAt(out_, first + done), unsettled_, spill_);
      for (const int i : std::span(unsettled_, open)) Refine(first + done + i, peak);
    }
  }

 private:
  void Refine(int64_t index, std::optional<float> peak) {
    const int64_t length = x_.shape()[1];
    const int64_t inner = x_.shape()[2];
    const int64_t place = index / inner % length;
    const int64_t start = index - place * inner;
    if (!wide_ || line_start_ != start) {
      line_start_ = start;
      line_ = inner == 1 ? Tensor::Borrow(x_.type(), {1, length, 1}, ElementAt(x_, start))
                         : Dense(View(x_, {1, length, 1}, {0, inner, 0}, start), context_);
      wide_.emplace(line_.values<float>(), peak ? *peak : std::ranges::max(line_.values<float>()),
                    rule_.is_log, context_.isa);
      exact_.reset();
    }
    void* to = MutableElementAt(out_, index);
    if (TryRound(wide_->Of(line_.values<float>()[place]), {out_.type()}, to)) {
      ++context_.counters.second_tier;
      return;
    }
    if (!exact_) exact_.emplace(rule_.formula(line_, context_), context_);
    exact_->Round(place, {out_.type()}, to);
  }

  alignas(64) double spill_[2 * kSettled];
  int unsettled_[kSettled];
  const Tensor& x_;
  const SoftmaxRule& rule_;
  Tensor& out_;
  Context& context_;
  const SoftmaxRoutines& routines_ = RoutinesFor<SoftmaxRoutines>(context_.isa);
  int64_t line_start_ = -1;
  Tensor line_;
  std::optional<WideSoftmax> wide_;
  std::optional<ExactEvaluator> exact_;
};

void OfRows(const Tensor& x, const SoftmaxRule& rule, Tensor& out, Context& context) {
  const int64_t length = x.shape()[1];
  const int64_t batch =
      std::min(x.shape()[0], length < kShortSoftmax ? RoundUp(kBatch / length, kMaxLanes)
                                                    : CeilDiv(kBatch, length));
  const int64_t grain = batch * CeilDiv(8 * kBatch, batch * length);
  ParallelFor(context, x.shape()[0], grain, [&](int64_t first, int64_t last) {
    Finisher finisher(x, rule, out, context);
    const Scratch<double> estimates(batch * length + kMaxLanes +
                                    kMaxLanes * std::max<int64_t>(batch, kShortSoftmax));
    for (; first < last; first += batch) {
      const auto count = static_cast<int>(std::min(batch, last - first));
      RoutinesFor<SoftmaxRoutines>(context.isa)
          .of_rows(&x.values<float>()[first * length], length, count, rule.is_log,
                   &estimates[batch * length + kMaxLanes], estimates.data());
      finisher.Settle(estimates.data(), first * length, count * length);
    }
  });
}

// The last part of a row takes what is left over.
void OfLongRows(const Tensor& x, const SoftmaxRule& rule, Tensor& out, Context& context) {
  const int64_t length = x.shape()[1];
  const SoftmaxRoutines& routines = RoutinesFor<SoftmaxRoutines>(context.isa);
  ParallelFor(context, x.shape()[0], 8 * kBatch / length, [&](int64_t first, int64_t last) {
    Finisher finisher(x, rule, out, context);
    const Scratch<double> weights(rule.is_log ? 0 : length);
    alignas(64) double estimates[kSettled + 2 * kMaxLanes] = {};
    for (; first < last; ++first) {
      const float* row = &x.values<float>()[first * length];
      const SoftmaxLine line = routines.measure(row, length, rule.is_log, weights.data());
      for (int64_t done = 0, count = 0; done < length; done += count) {
        count = length - done < kSettled + kMaxLanes ? length - done : kSettled;
        routines.of_part(row + done, rule.is_log ? nullptr : &weights[done],
                         static_cast<int>(count), rule.is_log, line, estimates);
        finisher.Settle(estimates, first * length + done, count, static_cast<float>(line.peak));
      }
    }
  });
}

// The last block of each matrix takes what is left over.
void OfColumns(const Tensor& x, const SoftmaxRule& rule, Tensor& out, Context& context) {
  const int64_t length = x.shape()[1];
  const int64_t inner = x.shape()[2];
  const int64_t width = std::min(inner, RoundUp(2 * kBatch / length + 1, 4 * kMaxLanes));
  const int64_t blocks = inner / width;
  const auto compute = [&](int64_t first, int64_t last) {
    Finisher finisher(x, rule, out, context);
    const Scratch<double> estimates(length * (width + inner % width));
    for (; first < last; ++first) {
      const int64_t column = first % blocks * width;
      const auto count = static_cast<int>(first % blocks + 1 == blocks ? inner - column : width);
      const int64_t corner = first / blocks * length * inner + column;
      RoutinesFor<SoftmaxRoutines>(context.isa)
          .of_columns(&x.values<float>()[corner], length, inner, count, rule.is_log,
                      estimates.data());
      for (int64_t i = 0; i < length; ++i)
        finisher.Settle(&estimates[i * count], corner + i * inner, count);
    }
  };
  ParallelFor(context, x.shape()[0] * blocks, 8 * kBatch / (width * length), compute);
}

}  // namespace

Tensor Softmax(const Tensor& x, const SoftmaxRule& rule, Context& context) {
  ASSAY_ASSERT(IsFloat(x.type()) && x.rank() == 3 && x.size() > 0);
  const Shape& shape = x.shape();
  if (!FitsFloat32(x.type()) || shape[1] > kLongestLine)
    return Evaluate(rule.formula(x, context), {x.type()}, context);
  if (shape[2] > 1 && (shape[2] < kMaxLanes || shape[1] > kBatch)) {
    const Tensor rows = Dense(View(x).Permuted({0, 2, 1}), context);
    const Tensor y = Softmax(rows.Reshaped({shape[0] * shape[2], shape[1], 1}), rule, context);
    return Dense(View(y.Reshaped(rows.shape())).Permuted({0, 2, 1}), context);
  }
  Tensor out(x.type(), shape);
  const auto compute = shape[2] > 1 ? OfColumns : shape[1] > kBatch ? OfLongRows : OfRows;
  compute(Cast(x, DataType::kFloat32, context), rule, out, context);
  return out;
}

}  // namespace assay::kernels
