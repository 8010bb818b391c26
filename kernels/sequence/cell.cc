#include "kernels/sequence/cell.h"

#include <algorithm>
#include <cmath>

#include "base/shape.h"
#include "kernels/gemm/finisher.h"
#include "kernels/memo.h"

namespace assay::kernels {
namespace {

Tensor Zeros(const Shape& shape) {
  Tensor zeros(DataType::kFloat32, shape);
  std::ranges::fill(zeros.mutable_values<float>(), 0.0F);
  return zeros;
}

}  // namespace

Cell::Cell(CellKind kind, const Tensor& recurrence, const Tensor& bias, Context& context)
    : routines_(RoutinesFor<CellRoutines>(context.isa)) {
  const int64_t hidden = recurrence.shape()[1];
  const int64_t gates = recurrence.shape()[0] / hidden;
  const int64_t pitch = RoundUp(hidden, kMaxLanes);
  weights_ = Remembered(context, "cell", recurrence, [&] {
    Tensor packed = Zeros({gates, hidden + 1, pitch});
    const float* from = recurrence.values<float>().data();
    for (int64_t row = 0; row < gates * hidden; ++row) {
      const int64_t column = row / hidden * pitch + row % hidden;
      float* to = &packed.mutable_values<float>()[column / kMaxLanes * (hidden + 1) * kMaxLanes +
                                                  column % kMaxLanes];
      double squares = 0;
      for (int64_t k = 0; k < hidden; ++k, ++from) {
        to[k * kMaxLanes] = *from;
        squares += double{*from} * *from;
      }
      const auto norm = static_cast<float>(std::sqrt(squares));
      to[hidden * kMaxLanes] = squares == 0 ? 0 : std::nextafter(norm, INFINITY);
    }
    return packed;
  });
  bias_ = Zeros({gates, pitch});
  float* biases = bias_.mutable_values<float>().data();
  for (int64_t i = 0; const float value : bias ? bias.values<float>() : std::span<const float>()) {
    biases[i / hidden * pitch + i % hidden] = value + 0.0F;
    ++i;
  }
  work_ = Zeros({kCellRows, 2 * gates + 4, pitch});
  factors_ = Tensor(DataType::kFloat64, {kCellRows, pitch});
  layout_ = {kind,
             static_cast<int>(hidden),
             static_cast<int>(pitch),
             static_cast<int>(gates),
             weights_.values<float>().data(),
             biases,
             work_.mutable_values<float>().data(),
             factors_.mutable_values<double>().data(),
             RelativeErrorOfSum(hidden + 1, hidden)};
}

bool Cell::Step(CellStep step) const {
  for (int left = step.rows; left > 0; left -= kCellRows) {
    step.rows = std::min(left, kCellRows);
    if (!routines_.step(layout_, step)) return false;
    if (left <= kCellRows) break;
    step.x += kCellRows * step.x_stride;
    for (int s = 0; s < (layout_.kind == CellKind::kLstm ? 2 : 1); ++s) {
      step.state[s] += int64_t{kCellRows} * layout_.hidden;
      step.next[s] += int64_t{kCellRows} * layout_.hidden;
    }
  }
  return true;
}

}  // namespace assay::kernels
