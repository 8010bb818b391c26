#include "kernels/rounding/exactness.h"

#include <algorithm>
#include <cmath>

#include "kernels/layout/block.h"

namespace assay::kernels {

void Include(DataType type, const std::byte* values, int64_t count, const RowRoutines& rows,
             Spread& spread) {
  double block[kBlock] = {};
  for (int64_t first = 0; first < count; first += kBlock) {
    const int length = BlockLength(first, count);
    rows.widen(type, values + first * SizeOf(type), 1, length, block);
    const Spread more = rows.measure(block, length);
    spread = {std::max(spread.largest, more.largest), std::min(spread.quantum, more.quantum)};
  }
}

double QuantumOf(const Tensor& tensor, Isa isa) {
  Spread spread{0, INFINITY};
  if (tensor)
    Include(tensor.type(), tensor.bytes(), tensor.size(), RoutinesFor<RowRoutines>(isa), spread);
  return spread.quantum;
}

}  // namespace assay::kernels
