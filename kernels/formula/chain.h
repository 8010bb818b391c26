#pragma once

#include <span>

#include "base/shape.h"
#include "kernels/elementwise/run_loop.h"
#include "kernels/formula/curve_routines.h"
#include "kernels/memo.h"

namespace assay::kernels {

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
  // These are false if it cannot be the next link. The operation must not be a comparison.
  bool TryLink(Native operation, Input a, Input b);
  // At most one link is a curve. `exactly` gives its values where its loop leaves them open.
  bool TryLink(Curve curve, Input x, Plan exactly);
  int size() const { return static_cast<int>(links_.size()); }
  void Keep(int link) { links_[link].is_kept = true; }

  // A result for each link, absent unless it is kept.
  std::vector<Tensor> Run(std::span<const std::byte* const> operands, Context& context) const;

 private:
  struct Link {
    std::optional<RunLoop> loop;  // None for the curve.
    Input a;
    Input b;
    bool is_kept = false;
  };
  class Worker;

  View whole_;
  Isa isa_;
  std::vector<Shape> operands_;
  std::vector<Link> links_;
  Curve curve_{};
  Plan exactly_;
};

}  // namespace assay::kernels
