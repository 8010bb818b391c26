#include "kernels/formula/evaluate.h"

#include "base/shape.h"
#include "kernels/formula/estimator.h"
#include "kernels/formula/exact_evaluator.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels {

Tensor Evaluate(const Expr& formula, Target target, Context& context) {
  Tensor out(target.type, formula.shape());
  if (out.size() == 0) return out;
  BallCache cache;
  const Program program(formula, Iota(0, out.rank()), cache, context);
  const BallRoutines& balls = RoutinesFor<BallRoutines>(context.isa);
  const RowRoutines& rows = RoutinesFor<RowRoutines>(context.isa);

  ParallelFor(context, out.size(), int64_t{32} * kBlock, [&](int64_t first, int64_t last) {
    Program::Machine machine(program);
    ExactEvaluator exact(formula, context);
    Balls finished;
    int unsettled[kBlock];
    for (; first < last; first += kBlock) {
      const int count = BlockLength(first, last);
      balls.finish(machine.Estimate(first, count), formula.node().never_negative, count, finished);
      const int open = rows.settle(target, finished.mid, finished.radius, count,
                                   MutableElementAt(out, first), unsettled);
      for (int i = 0; i < open; ++i) {
        exact.Round(first + unsettled[i], target, MutableElementAt(out, first + unsettled[i]));
      }
    }
  });
  return out;
}

}  // namespace assay::kernels
