#include <cmath>

#include "base/memory.h"
#include "base/shape.h"
#include "kernels/gemm/finisher.h"
#include "kernels/gemm/panels.h"
#include "kernels/layout/block.h"
#include "kernels/layout/copy.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

constexpr int64_t kShallowest = 32;
constexpr int64_t kDeepest = 8192;

// One operand has few lines, which are widened. The other's many lines are read in place.
class DotWorker {
 public:
  DotWorker(const Terms& terms, bool few_rows, bool is_across, LazyExactness& exactness,
            Tensor& out, Isa isa)
      : terms_(terms),
        few_rows_(few_rows),
        is_across_(is_across),
        exactness_(exactness),
        out_(out),
        routines_(RoutinesFor<GemmRoutines>(isa)) {}

  void Start(int64_t batch) {
    batch_ = batch;
    item_ = terms_.ItemAt(batch);
    for (int line = 0; line < few_; ++line) {
      double* to = &lines_[line * terms_.depth];
      double squares = 0;
      if (few_rows_) {
        squares = routines_.pack_row(left_ + item_.left + line * terms_.left_row_stride,
                                     terms_.left_depth_stride, 0, depth_, to);
      } else {
        terms_.ColumnOffsets(line, 1, offsets_);
        const float* from = right_ + item_.right + offsets_[0];
        for (int k = 0; k < depth_; ++k) to[k] = from[terms_.depth_offsets[k]];
        for (int k = 0; k < depth_; ++k) squares += to[k] * to[k];
      }
      few_norms_[line] = std::sqrt(squares);
    }
  }

  // False if padding may have met a weight that is not finite.
  bool Compute(int64_t first, int count) {
    if (is_across_) {
      terms_.ColumnOffsets(first, 1, offsets_);
      routines_.dots_across(right_ + item_.right + offsets_[0], terms_.depth_offsets.data(), count,
                            lines_.data(), few_, depth_, sums_[0], norms_);
    } else {
      if (few_rows_) terms_.ColumnOffsets(first, count, offsets_);
      for (int i = 0; !few_rows_ && i < count; ++i)
        offsets_[i] = (first + i) * terms_.left_row_stride;
      routines_.dots(few_rows_ ? right_ + item_.right : left_ + item_.left, offsets_, count,
                     lines_.data(), few_, depth_, sums_[0], norms_);
    }
    routines_.square_roots(norms_, count);
    const auto is_finite = [](double norm) { return std::isfinite(norm); };
    if (terms_.c.is_padding && !(std::all_of(norms_, norms_ + count, is_finite) &&
                                 std::all_of(few_norms_, few_norms_ + few_, is_finite)))
      return false;
    for (int line = 0; line < few_; ++line) Finish(line, first, count);
    return true;
  }

 private:
  void Finish(int line, int64_t first, int count) {
    const Contraction& c = terms_.c;
    const auto row = [&](int i) { return few_rows_ ? line : first + i; };
    const auto column = [&](int i) { return few_rows_ ? first + i : line; };
    const float* addends = c.addend.tensor ? c.addend.tensor.values<float>().data() : nullptr;
    for (int i = 0; addends != nullptr && i < count; ++i) {
      const int64_t at =
          row(i) * terms_.addend_row_stride + column(i) * terms_.addend_column_stride;
      addends_[i] = addends[item_.addend + at] * c.beta + 0.0;
    }
    RowOfSums estimates{sums_[line],
                        norms_,
                        c.alpha,
                        std::abs(c.alpha) * few_norms_[line],
                        0,
                        addends_,
                        RelativeErrorOfSum(depth_ + 1, depth_),
                        0};
    const int open = exactness_.SettleRow(count, [&](double exact_below) {
      estimates.exact_below = exact_below;
      return routines_.settle(estimates, count, terms_.target, results_, unsettled_, spill_);
    });
    const size_t size = SizeOf(out_.type());
    for (const int i : std::span(unsettled_, open))
      terms_.Refine(item_, row(i), column(i), results_ + i * size);
    if (c.rectifies) routines_.rectify(out_.type(), results_, count);
    CopyRun(size, results_, 1, count,
            MutableElementAt(out_, (batch_ * terms_.rows + row(0)) * terms_.columns + column(0)),
            few_rows_ ? 1 : terms_.columns);
  }

  alignas(64) double sums_[kFewLines][kBlock] = {};
  alignas(64) double norms_[kBlock] = {};
  alignas(64) double addends_[kBlock] = {};
  alignas(64) double spill_[2 * kBlock];
  alignas(64) std::byte results_[kBlock * sizeof(double)];
  int64_t offsets_[kBlock];
  int unsettled_[kBlock];
  double few_norms_[kFewLines];

  const Terms& terms_;
  bool few_rows_;
  bool is_across_;  // Whether the many lines lie side by side.
  LazyExactness& exactness_;
  Tensor& out_;
  const GemmRoutines& routines_;
  int few_ = static_cast<int>(few_rows_ ? terms_.rows : terms_.columns);
  int depth_ = static_cast<int>(terms_.depth);
  const float* left_ = terms_.c.left.tensor.values<float>().data();
  const float* right_ = terms_.c.right.tensor.values<float>().data();
  Scratch<double> lines_{few_ * terms_.depth};
  int64_t batch_ = 0;
  Terms::Item item_{};
};

}  // namespace

bool TryDots(const Terms& terms, Tensor& out, Context& context) {
  if (terms.depth < kShallowest || terms.depth > kDeepest) return false;
  const bool few_rows = terms.columns > kFewLines || terms.left_depth_stride != 1;
  if (few_rows && terms.rows > kFewLines) return false;
  const bool is_across = few_rows && terms.columns >= kMaxLanes && terms.AreColumnsDense();
  if (few_rows && !is_across && terms.depth_offsets != Iota(0, terms.depth)) return false;
  const int64_t many = few_rows ? terms.columns : terms.rows;
  // Even blocks, so that the last is no shorter than a vector.
  const int64_t blocks = CeilDiv(many, kBlock);
  LazyExactness exactness([&] { return terms.Quantum(); });
  std::atomic<bool> declined = false;
  const int64_t work = std::min<int64_t>(many, kBlock) * terms.depth;
  ParallelFor(context, ElementCount(terms.batch_shape) * blocks, (1 << 18) / work,
              [&](int64_t first, int64_t last) {
                DotWorker worker(terms, few_rows, is_across, exactness, out, context.isa);
                for (int64_t task = first; task < last && !declined; ++task) {
                  const int64_t line = task % blocks * many / blocks;
                  const int64_t end = (task % blocks + 1) * many / blocks;
                  if (task == first || line == 0) worker.Start(task / blocks);
                  if (!worker.Compute(line, static_cast<int>(end - line))) declined = true;
                }
              });
  return !declined;
}

}  // namespace assay::kernels
