#include "kernels/formula/quick.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/types.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

using enum Operation;

// With more, so many groups are left open that balls are as quick.
constexpr double kLargestError = 0x1p-35;
constexpr int kLargestExponent = 900;
constexpr int kExpRange = 578;

// What holds for every element of a step.
struct Facts {
  double error = 0;  // Relative.
  // Magnitudes that are finite and not zero lie between 2^low and 2^high. Exact values are also
  // multiples of 2^low, and have at most this many bits.
  int low = 0;
  int high = 0;
  int bits = 53;
  // All values but NaN lie between these.
  double lowest = -INFINITY;
  double highest = INFINITY;

  // A relative error moves no value across zero or infinity.
  bool IsLandmark() const { return lowest == highest && (lowest == 0 || std::isinf(lowest)); }
};

constexpr Facts kNoBound = {.error = INFINITY};

Facts OfConstant(double value) {
  if (std::isnan(value)) return kNoBound;
  if (value == 0 || std::isinf(value)) return {.bits = 1, .lowest = value, .highest = value};
  int high = 0;
  const auto digits = static_cast<uint64_t>(std::ldexp(std::frexp(std::abs(value), &high), 53));
  const int bits = 53 - std::countr_zero(digits);
  return {.low = high - bits, .high = high, .bits = bits, .lowest = value, .highest = value};
}

Facts OfType(DataType type) {
  const int bits = InfoOf(type).precision;
  if (SizeOf(type) == 8) return kNoBound;
  return IsFloat(type) ? Facts{.low = -149, .high = 128, .bits = bits}
                       : Facts{.low = 0, .high = bits, .bits = bits};
}

// The spare 2^-10 covers what a radius may lack, and taking it relative to the midpoint.
Facts OfBalls(std::span<const double> mids, std::span<const double> radii) {
  double error = 0;
  double smallest = 1;
  double largest = 1;
  for (size_t i = 0; i < mids.size(); ++i) {
    const double size = std::abs(mids[i]);
    if (radii[i] > error * size) error = radii[i] / size;
    if (error == INFINITY) return kNoBound;
    if (size == 0 || !std::isfinite(size)) continue;
    smallest = std::min(smallest, size);
    largest = std::max(largest, size);
  }
  if (error == 0 && mids.size() == 1) return OfConstant(mids[0]);
  return {error * (1 + 0x1p-10), std::ilogb(smallest) - 53, std::ilogb(largest) + 1};
}

// Errors are added to first order, which the factor on the total makes up for. A function
// multiplies its argument's error by at most the largest |x f'(x) / f(x)|.
Facts OfOperation(Operation operation, const Facts* const* operands, bool are_never_negative) {
  const Facts& a = *operands[0];
  const Facts& b = *operands[operands[1] != nullptr ? 1 : 0];
  const int low = std::min(a.low, b.low);
  const int high = std::max(a.high, b.high);
  const double worse = std::max(a.error, b.error);
  const double exponential = kQuickSeriesError + (kQuickExpLimit + 1) * a.error;
  switch (operation) {
    case kAdd:
    case kSubtract:
      if (worse == 0 && high + 1 - low <= 53) return {0, low, high + 1, high + 1 - low};
      if (worse != 0 && !(operation == kAdd && are_never_negative)) return kNoBound;
      return {worse + kRoundoff, low, high + 1};
    case kMultiply: {
      const bool is_exact = worse == 0 && a.bits + b.bits <= 53;
      return {is_exact ? 0 : a.error + b.error + kRoundoff, a.low + b.low, a.high + b.high,
              a.bits + b.bits};
    }
    case kDivide:
      return {a.error + b.error + kRoundoff, a.low - b.high, a.high - b.low};
    case kMax:
      return {worse,
              low,
              high,
              std::max(a.bits, b.bits),
              std::max(a.lowest, b.lowest),
              std::max(a.highest, b.highest)};
    case kMin:
      return {worse,
              low,
              high,
              std::max(a.bits, b.bits),
              std::min(a.lowest, b.lowest),
              std::min(a.highest, b.highest)};
    case kIfLess: {
      if (worse != 0 && !a.IsLandmark() && !b.IsLandmark()) return kNoBound;
      const Facts& c = *operands[2];
      const Facts& d = *operands[3];
      return {std::max(c.error, d.error), std::min(c.low, d.low), std::max(c.high, d.high),
              std::max(c.bits, d.bits)};
    }
    case kNegate:
      return {a.error, low, high, a.bits, -a.highest, -a.lowest};
    case kAbs:
      return {a.error, low, high, a.bits, 0};
    case kSqrt:
      return {a.error / 2 + kRoundoff, low / 2 - 1, high / 2 + 1};
    case kPow:
      return worse != 0 ? kNoBound : Facts{kQuickPowError, -kExpRange, kExpRange};
    case kExp:
      return {exponential, -kExpRange, kExpRange};
    case kExpm1:
      return {exponential, std::min(low, 0) - 1, kExpRange};
    case kSigmoid:
      return {exponential, -kExpRange, 0};
    case kLog:
      return worse != 0 ? kNoBound : Facts{kQuickSeriesError, -54, 10};
    case kLog1p:
      if (worse != 0 && !are_never_negative) return kNoBound;
      return {kQuickSeriesError + a.error, std::min(low, 0) - 1, 10};
    case kTanh:
    case kAtan:
    case kErf:
      return {kQuickSeriesError + a.error, std::min(low, 0) - 1, 1};
    case kErfc:
      return {kQuickSeriesError + (2 * kQuickErfcLimit * kQuickErfcLimit + 2) * a.error, -212, 1};
    case kSin:
    case kCos:
      return worse != 0 ? kNoBound : Facts{kQuickSeriesError, std::min(low, 0) - 51, 1};
    default:
      return kNoBound;
  }
}

// Turns a program's steps into instructions. The machine holds the latest step's value, and the
// steps that are read later than that are kept in slots.
class Compiler {
 public:
  Compiler(const Program& program, QuickFormula& result)
      : program_(program), steps_(program.steps()), result_(result), notes_(steps_.size()) {}

  bool Compile() {
    // A sum of three or more float32 values is nearly always exact, and often a tie.
    for (int i = 0; i < std::ssize(steps_); ++i) {
      for (const int operand : steps_[i].operands) {
        if (steps_[i].operation == kAdd && steps_[operand].operation == kAdd)
          notes_[i].is_checked = notes_[operand].is_checked = true;
      }
    }
    for (int i = 0; i < std::ssize(steps_); ++i) {
      const Facts& facts = notes_[i].facts = FactsOf(i);
      if (facts.error > kLargestError || std::max(-facts.low, facts.high) > kLargestExponent)
        return false;
      for (const int operand : steps_[i].operands) ++notes_[operand].readers;
    }
    for (int i = 0; i < std::ssize(steps_); ++i) {
      if (result_.is_odd && steps_[i].operation == kInput && !steps_[i].is_constant)
        ++notes_[i].readers;
    }
    for (int i = 0; i < std::ssize(steps_); ++i) {
      if (steps_[i].operation != kInput) Emit(i);
    }
    const int root = static_cast<int>(steps_.size()) - 1;
    if (held_ != root) Take(root, {});
    if (result_.is_odd && result_.inputs.size() == 1)
      Add(Instruction::kTakeZeros, notes_[result_.inputs[0].step].slot);

    // Each end takes a rounded factor and a rounded product.
    const double error = notes_[root].facts.error;
    result_.error = error == 0 ? 0 : error * (1 + 0x1p-10) + 3 * kRoundoff;
    return slots_ + std::ssize(result_.constants) <= kQuickSlots &&
           std::ssize(result_.inputs) <= kQuickInputs;
  }

 private:
  struct Note {
    Facts facts;
    int readers = 0;  // That are still to come.
    int slot = -1;
    bool is_checked = false;  // Whether the machine makes sure that this sum is exact.
  };

  Facts FactsOf(int index) const {
    const Program::Step& step = steps_[index];
    if (step.operation == kInput) {
      const Tensor& values = step.sources[0].tensor;
      if (step.sources.size() > 1) {
        // Measuring as many balls as there are results would take longer than using them.
        if (values.size() > 1 && 4 * values.size() > program_.size()) return kNoBound;
        return OfBalls(values.values<double>(), step.sources[1].tensor.values<double>());
      }
      if (!step.is_constant) return OfType(values.type());
      const double value = program_.FirstValue(index);
      return IsFloat(values.type()) || std::abs(value) < 0x1p53 ? OfConstant(value) : kNoBound;
    }
    const Facts* operands[4] = {};
    bool are_never_negative = true;
    for (size_t i = 0; i < step.operands.size(); ++i) {
      operands[i] = &notes_[step.operands[i]].facts;
      are_never_negative &= steps_[step.operands[i]].never_negative;
    }
    Facts facts = OfOperation(step.operation, operands, are_never_negative);
    if (notes_[index].is_checked && operands[0]->error + operands[1]->error == 0) facts.error = 0;
    // The last step may round an exact number over one of up to 20 bits to float64 on the way. A
    // boundary has at most 33 bits, so its product with the divisor is a float64 number. If the
    // dividend is another one they differ by more than u, and so do the quotient and the boundary.
    if (index + 1 == std::ssize(steps_) && step.operation == kDivide && operands[1]->bits <= 20 &&
        operands[0]->error + operands[1]->error == 0)
      facts.error = 0;
    return facts;
  }

  void Add(Instruction instruction, int a = 0, int b = 0, int c = 0) {
    result_.steps.push_back(
        {instruction, static_cast<uint8_t>(a), static_cast<uint8_t>(b), static_cast<uint8_t>(c)});
  }

  int SlotOfConstant(double value) {
    std::vector<double>& constants = result_.constants;
    const auto index = std::ranges::find(constants, value) - constants.begin();
    if (index == std::ssize(constants)) constants.push_back(value + 0.0);
    return kQuickSlots - 1 - static_cast<int>(index);
  }

  bool IsFixed(int step) const { return steps_[step].is_constant; }

  // Keeps the value that the machine holds, if anything is still to read it.
  void KeepHeld() {
    if (held_ < 0 || notes_[held_].slot >= 0 || notes_[held_].readers == 0) return;
    Add(Instruction::kKeep, notes_[held_].slot = slots_++);
  }

  void Hold(int step) {
    if (held_ == step) return;
    KeepHeld();
    held_ = step;
    if (IsFixed(step)) notes_[step].slot = SlotOfConstant(program_.FirstValue(step));
    if (notes_[step].slot >= 0) return Add(Instruction::kRecall, notes_[step].slot);
    const Program::Source& source = steps_[step].sources[0];
    const DataType type = source.tensor.type();
    const bool is_in_place = source.walk.IsOneRun() && source.walk.stride() == 1 &&
                             (type == DataType::kFloat32 || type == DataType::kFloat16);
    Add(!is_in_place                 ? Instruction::kLoadDoubles
        : type == DataType::kFloat32 ? Instruction::kLoadFloats
                                     : Instruction::kLoadHalves,
        static_cast<int>(result_.inputs.size()));
    result_.inputs.push_back({step, is_in_place});
  }

  // Puts `others` in slots, and `step` in the machine for an instruction to replace.
  void Take(int step, std::initializer_list<int> others) {
    for (const int other : others) {
      if (IsFixed(other)) notes_[other].slot = SlotOfConstant(program_.FirstValue(other));
      if (notes_[other].slot >= 0) continue;
      Hold(other);
      KeepHeld();
    }
    Hold(step);
    for (const int other : others) --notes_[other].readers;
    notes_[step].readers = std::max(notes_[step].readers - 1, 0);
    KeepHeld();
  }

  // Brings a function's argument within its limits, by clamping where the function is as good as
  // constant beyond them, and else by declining.
  void Limit(const Facts& facts, double limit, bool clamps_below, bool clamps_above) {
    const bool is_low = facts.lowest < -limit;
    const bool is_high = facts.highest > limit;
    if (is_low && clamps_below) Add(Instruction::kAtLeast, SlotOfConstant(-limit));
    if (is_high && clamps_above) Add(Instruction::kAtMost, SlotOfConstant(limit));
    if ((is_low && !clamps_below) || (is_high && !clamps_above))
      Add(Instruction::kRequireWithin, SlotOfConstant(-limit), SlotOfConstant(limit));
  }

  void EmitFunction(Operation operation, int operand) {
    static constexpr Instruction kInstructions[] = {
        Instruction::kNegate, Instruction::kAbs, Instruction::kSqrt,  Instruction::kExp,
        Instruction::kExpm1,  Instruction::kLog, Instruction::kLog1p, Instruction::kSigmoid,
        Instruction::kTanh,   Instruction::kErf, Instruction::kErfc,  Instruction::kSin,
        Instruction::kCos,    Instruction::kAtan};
    static_assert(std::ssize(kInstructions) ==
                  static_cast<int>(kAtan) - static_cast<int>(kNegate) + 1);
    Take(operand, {});
    const Facts& facts = notes_[operand].facts;
    if (operation == kExp || operation == kExpm1 || operation == kSigmoid)
      Limit(facts, kQuickExpLimit, operation == kExpm1, operation == kSigmoid);
    if (operation == kErfc) Limit(facts, kQuickErfcLimit, true, false);
    if (operation == kSin || operation == kCos) Limit(facts, 0x1p29, false, false);
    Add(kInstructions[static_cast<int>(operation) - static_cast<int>(kNegate)]);
  }

  void EmitBinary(Operation operation, int first, int second, bool is_checked) {
    using I = Instruction;
    const bool swaps =
        operation != kPow && !IsFixed(second) && (IsFixed(first) || notes_[second].slot < 0);
    if (swaps) std::swap(first, second);
    Take(first, {second});
    const int slot = notes_[second].slot;
    const bool is_bound = IsFixed(second);
    if (operation == kMin && is_bound && result_.steps.back().instruction == I::kAtLeast) {
      result_.steps.back() = {I::kClamp, result_.steps.back().a, static_cast<uint8_t>(slot)};
      return;
    }
    switch (operation) {
      case kAdd:
        return Add(is_checked ? I::kAddExactly : I::kAdd, slot);
      case kSubtract:
        return Add(swaps ? I::kSubtractFrom : I::kSubtract, slot);
      case kMultiply:
        return Add(I::kMultiply, slot);
      case kDivide:
        return Add(swaps ? I::kDivideInto : I::kDivide, slot);
      case kMax:
        return Add(is_bound ? I::kAtLeast : I::kMax, slot);
      case kMin:
        return Add(is_bound ? I::kAtMost : I::kMin, slot);
      default:
        return Add(I::kPow, slot);
    }
  }

  void Emit(int index) {
    const Operation operation = steps_[index].operation;
    const std::vector<int>& of = steps_[index].operands;
    if (of.size() == 1) {
      EmitFunction(operation, of[0]);
    } else if (of.size() == 2) {
      EmitBinary(operation, of[0], of[1],
                 notes_[index].is_checked && notes_[index].facts.error == 0);
    } else {
      Take(of[2], {of[0], of[1], of[3]});
      Add(Instruction::kIfLess, notes_[of[0]].slot, notes_[of[1]].slot, notes_[of[3]].slot);
    }
    held_ = index;
  }

  const Program& program_;
  const std::vector<Program::Step>& steps_;
  QuickFormula& result_;
  std::vector<Note> notes_;
  int held_ = -1;
  int slots_ = 0;
};

}  // namespace

std::optional<QuickFormula> QuickFormula::Of(const Program& program, bool is_odd) {
  QuickFormula formula{.is_odd = is_odd};
  formula.steps.reserve(2 * program.steps().size());
  if (!Compiler(program, formula).Compile()) return std::nullopt;
  return formula;
}

QuickCode QuickFormula::Code() const {
  return {steps.data(),
          static_cast<int>(steps.size()),
          constants.data(),
          static_cast<int>(constants.size()),
          error,
          is_odd};
}

}  // namespace assay::kernels
