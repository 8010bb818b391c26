#include "kernels/rounding/exactness.h"

#include <algorithm>
#include <cmath>

#include "kernels/layout/block.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels {

double QuantumOf(const Tensor& tensor, Isa isa) {
  const RowRoutines& rows = RoutinesFor<RowRoutines>(isa);
  double quantum = INFINITY;
  double block[kBlock] = {};
  for (int64_t first = 0; first < tensor.size(); first += kBlock) {
    const int count = BlockLength(first, tensor.size());
    rows.widen(tensor.type(), ElementAt(tensor, first), 1, count, block);
    quantum = std::min(quantum, rows.measure(block, count).quantum);
  }
  return quantum;
}

}  // namespace assay::kernels
