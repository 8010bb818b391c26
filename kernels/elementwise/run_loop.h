#pragma once

// Native operations on operands that are read where they lie.

#include <optional>

#include "kernels/elementwise/run_routines.h"
#include "kernels/layout/walk.h"

namespace assay::kernels {

// One operation on two views of one shape, run by run.
class RunLoop {
 public:
  // None unless there is a loop for the type, and the runs are long enough to be worth a call each.
  static std::optional<RunLoop> Of(Native operation, DataType type, const View& a, const View& b,
                                   Isa isa);

  // Where an operand's elements are held: the one at offset `first` of its view is at `bytes`.
  struct Source {
    const std::byte* bytes;
    int64_t first = 0;
  };
  // Elements [first, first + count) of the result go to `to`, which overlaps neither operand.
  void Compute(Source a, Source b, int64_t first, int64_t count, std::byte* to) const;

 private:
  RunLoop(BinaryLoop loop, Walk<2> walk, int64_t size, int64_t result_size)
      : loop_(loop), walk_(std::move(walk)), size_(size), result_size_(result_size) {}

  BinaryLoop loop_;
  Walk<2> walk_;
  int64_t size_;
  int64_t result_size_;
};

}  // namespace assay::kernels
