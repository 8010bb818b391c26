#pragma once

// Native operations on operands that are read where they lie.

#include <optional>
#include <span>

#include "base/shape.h"
#include "kernels/context.h"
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

// Float32 operations that each take an earlier one's result, and all give one shape. They are
// applied to a block at a time, so a result that is not kept never leaves the L1 cache. Each result
// is rounded as it would be by itself.
class Chain {
 public:
  struct Input {
    bool is_link;  // Else it is an operand.
    int number;
  };

  Chain(const Shape& shape, Isa isa) : whole_({}, shape, RowMajorStrides(shape)), isa_(isa) {}

  Input AddOperand(const Shape& shape);
  const Shape& ShapeOfOperand(int number) const { return operands_[number]; }
  // False if it cannot be the next link. The operation must not be a comparison.
  bool TryLink(Native operation, Input a, Input b);
  int size() const { return static_cast<int>(links_.size()); }
  void Keep(int link) { links_[link].is_kept = true; }

  // A result for each link, absent unless it is kept.
  std::vector<Tensor> Run(std::span<const std::byte* const> operands, Context& context) const;

 private:
  struct Link {
    RunLoop loop;
    Input a;
    Input b;
    bool is_kept = false;
  };

  View whole_;
  Isa isa_;
  std::vector<Shape> operands_;
  std::vector<Link> links_;
};

}  // namespace assay::kernels
