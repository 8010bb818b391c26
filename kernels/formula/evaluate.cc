// Each element goes through the tiers until one settles it: the quick formula, balls, wide balls
// for a float64 result, and exact arithmetic.

#include "kernels/formula/evaluate.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <span>

#include "base/shape.h"
#include "base/types.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/formula/exact_evaluator.h"
#include "kernels/formula/quick.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels {
namespace {

constexpr int64_t kGrain = int64_t{4} * kQuickRun;

// The tiers after the first, on one thread.
class Refiner {
 public:
  Refiner(const Expr& formula, const Program& program, const Program* wide, Target target,
          Tensor& out, Context& context)
      : machine_(program),
        exact_(formula, context),
        never_negative_(formula.node().never_negative),
        target_(target),
        out_(out),
        balls_(RoutinesFor<BallRoutines>(context.isa)),
        rows_(RoutinesFor<RowRoutines>(context.isa)) {
    if (wide != nullptr) wide_machine_.emplace(*wide);
  }

  // At most kBlock elements.
  void Round(int64_t first, int count) {
    balls_.finish(machine_.Estimate(first, count), never_negative_, count, finished_);
    const int open = rows_.settle(target_, finished_.mid, finished_.radius, count,
                                  MutableElementAt(out_, first), unsettled_);
    if (wide_machine_ && open > 0)
      balls_.settle_wide(wide_machine_->Estimate(first, count), count, finished_.mid);
    for (const int i : std::span(unsettled_, open)) {
      if (wide_machine_ && std::isfinite(finished_.mid[i])) {
        out_.mutable_values<double>()[first + i] = finished_.mid[i];
      } else {
        exact_.Round(first + i, target_, MutableElementAt(out_, first + i));
      }
    }
  }

 private:
  Balls finished_;
  int unsettled_[kBlock];
  Program::Machine machine_;
  std::optional<Program::Machine> wide_machine_;
  ExactEvaluator exact_;
  bool never_negative_;
  Target target_;
  Tensor& out_;
  const BallRoutines& balls_;
  const RowRoutines& rows_;
};

// Rounds at most kQuickBlock elements in the first tier.
constexpr int kQuickBlock = 2 * kBlock;
uint64_t RoundQuickly(const QuickFormula& quick, const Program& program, int64_t first, int count,
                      Target target, Tensor& out, Isa isa) {
  alignas(64) double widened[kQuickInputs][kQuickBlock];
  const void* inputs[kQuickInputs];
  for (size_t i = 0; i < quick.inputs.size(); ++i) {
    const Program::Source& source = program.steps()[quick.inputs[i].step].sources[0];
    if (quick.inputs[i].is_in_place) {
      source.walk.Runs(first, count, [&](const Walk<1>::Offsets& at, int64_t, int64_t) {
        inputs[i] = ElementAt(source.tensor, at[0]);
      });
    } else {
      source.Widen(first, count, isa, widened[i]);
      inputs[i] = widened[i];
    }
  }
  return RoutinesFor<QuickRoutines>(isa).round(quick.Code(), inputs, count, target,
                                               MutableElementAt(out, first));
}

Tensor EvaluateFrom(bool tries_quick, const Expr& formula, Target target, Context& context) {
  Tensor out(target.type, formula.shape());
  if (out.size() == 0) return out;
  BallCache cache;
  const Program program(formula, Iota(0, out.rank()), cache, context);
  // Plain balls settle a float64 result only where it is exact.
  BallCache wide_cache{.is_wide = true};
  std::optional<Program> wide;
  if (target.type == DataType::kFloat64)
    wide.emplace(formula, Iota(0, out.rank()), wide_cache, context);
  // For less than a group, finding the bound takes longer than balls do.
  const std::optional<QuickFormula> quick =
      tries_quick && SizeOf(target.type) < 8 && out.size() > kQuickGroup ? QuickFormula::Of(program)
                                                                         : std::nullopt;

  ParallelFor(context, out.size(), kGrain, [&](int64_t first, int64_t last) {
    std::optional<Refiner> refiner;
    const auto refine = [&](int64_t start, int count) {
      if (!refiner)
        refiner.emplace(formula, program, wide ? &*wide : nullptr, target, out, context);
      refiner->Round(start, count);
    };
    for (; !quick && first < last; first += kBlock) refine(first, BlockLength(first, last));
    for (; quick && first < last; first += kQuickBlock) {
      const auto count = static_cast<int>(std::min<int64_t>(kQuickBlock, last - first));
      ForEachOpenGroup(RoundQuickly(*quick, program, first, count, target, out, context.isa), first,
                       count, refine);
    }
  });
  return out;
}

class FunctionPlan {
 public:
  FunctionPlan(Function function, DataType type, Context& context)
      : function_(std::move(function)) {
    if (type != DataType::kFloat32 && type != DataType::kFloat16) return;
    curve_ = function_.curve;
    if (curve_) return;
    BallCache cache;
    const Program program(function_.formula(Tensor(type, {2})), {0}, cache, context);
    quick_ = QuickFormula::Of(program, function_.is_odd);
  }

  Tensor operator()(const Tensor& x, Context& context) const {
    if (!quick_ && !curve_) return InOtherTiers(true, x, context);
    Tensor out(x.type(), x.shape());
    const auto compute = [&](int64_t first, int64_t last) {
      std::vector<Group> open;
      for (; first < last; first += kQuickRun) {
        const auto count = static_cast<int>(std::min<int64_t>(kQuickRun, last - first));
        ForEachOpenGroup(RoundRun(x.type(), ElementAt(x, first), count,
                                  MutableElementAt(out, first), context.isa),
                         first, count, [&](int64_t start, int length) {
                           open.push_back({start, length});
                         });
      }
      if (!open.empty()) Refine(open, x, out, context);
    };
    ParallelFor(context, x.size(), kGrain, std::cref(compute));
    return out;
  }

 private:
  struct Group {
    int64_t first;
    int count;
  };

  uint64_t RoundRun(DataType type, const void* x, int count, void* to, Isa isa) const {
    if (curve_) return RoutinesFor<CurveRoutines>(isa).round(*curve_, type, x, count, to);
    return RoutinesFor<QuickRoutines>(isa).round(quick_.value().Code(), &x, count, {type}, to);
  }

  Tensor InOtherTiers(bool tries_quick, const Tensor& x, Context& context) const {
    Tensor y = EvaluateFrom(tries_quick, function_.formula(x), {x.type()}, context);
    if (function_.is_odd && IsFloat(x.type())) KeepNegativeZeros(x, y, context);
    return y;
  }

  // All groups share one tensor, since setting up a formula takes longer than a group does.
  void Refine(const std::vector<Group>& groups, const Tensor& x, Tensor& out,
              Context& context) const {
    const size_t size = SizeOf(x.type());
    Tensor picked(x.type(), {(std::ssize(groups) - 1) * kQuickGroup + groups.back().count});
    for (int64_t i = 0; const auto& [first, count] : groups)
      std::memcpy(MutableElementAt(picked, kQuickGroup * i++), ElementAt(x, first), count * size);
    const Tensor y = InOtherTiers(false, picked, context);
    for (int64_t i = 0; const auto& [first, count] : groups)
      std::memcpy(MutableElementAt(out, first), ElementAt(y, kQuickGroup * i++), count * size);
  }

  Function function_;
  std::optional<Curve> curve_;
  std::optional<QuickFormula> quick_;
};

}  // namespace

Tensor Evaluate(const Expr& formula, Target target, Context& context) {
  return EvaluateFrom(true, formula, target, context);
}

Plan PlanFunction(Function function, DataType type, Context& context) {
  return FunctionPlan(std::move(function), type, context);
}

}  // namespace assay::kernels
