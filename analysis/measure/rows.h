#pragma once

// TopK, NonMaxSuppression and their kin give rows in an order that a near-tie can change. Such
// outputs are compared as sets: each of the vendor's rows is moved to the place of the golden's row
// that is closest to it.

#include <set>

#include "runtime/exec/executor.h"

namespace assay::analysis {

using runtime::Tensors;
// How many rows each such node made.
using RowCounts = std::set<int64_t>;

void NoteRowCount(const runtime::NodeRun& run, RowCounts& counts);

struct Alignment {
  Tensors tensors;  // A row without a partner is the reference's.
  // The farthest that a row has moved, among rows without sorted scores that would explain the
  // move.
  int64_t farthest = 0;
  int64_t surplus = 0;  // By how much the number of rows differs.
};

enum class RowOrder {
  kSorted,  // Rows whose scores are no longer sorted are left alone.
  kAny,
};

// Puts the rows of `others` in the order of `references`. Tensors with the same number of rows,
// such as boxes and their scores, are reordered together.
Alignment AlignRows(const Tensors& references, const Tensors& others, const RowCounts& counts,
                    RowOrder order = RowOrder::kSorted);

}  // namespace assay::analysis
