#include "kernels/formula/quick_functions.simd.h"
#include "kernels/rounding/settle.simd.h"
#include "kernels/sequence/cell_routines.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

// Vectors hold float32 values. Padding lanes hold zeros, or what the cell makes of zeros.
class Step {
 public:
  Step(const CellLayout& layout, const CellStep& step) : c_(layout), step_(step) {}

  bool Take() {
    const size_t bytes = c_.hidden * sizeof(float);
    const int states = c_.kind == CellKind::kLstm ? 2 : 1;
    for (int r = 0; r < step_.rows; ++r) {
      for (int gate = 0; gate < c_.gates; ++gate)
        __builtin_memcpy(Row(r, kInputs + gate), step_.x + r * step_.x_stride + gate * c_.hidden,
                         bytes);
      for (int s = 0; s < states; ++s)
        __builtin_memcpy(Row(r, kState + s), step_.state[s] + r * c_.hidden, bytes);
    }
    if (c_.kind == CellKind::kLstm) {
      Lstm();
    } else if (c_.kind == CellKind::kRnn) {
      Recur(kState, 0, 1);
      ForEachVector([&](int r, int i) { Finish(r, kNext, i, TanhOf(Gate(r, 0, i))); });
    } else {
      Gru();
    }
    for (int r = 0; r < step_.rows; ++r) {
      for (int s = 0; s < states; ++s)
        __builtin_memcpy(step_.next[s] + r * c_.hidden, Row(r, kNext + s), bytes);
    }
    return settled_ == kAllLanes;
  }

 private:
  // The gates' inputs are followed by their recurrent sums.
  enum : int { kState, kMemory, kNext, kNextMemory, kInputs };

  float* Row(int r, int part) const { return c_.work + (r * (2 * c_.gates + 4) + part) * c_.pitch; }
  Vec At(int r, int part, int i) const { return LoadFloats(Row(r, part) + i); }
  Vec SumAt(int r, int gate, int i) const { return At(r, kInputs + c_.gates + gate, i); }

  template <class Body>
  void ForEachVector(const Body& body) {
    for (int r = 0; r < step_.rows; ++r) {
      for (int i = 0; i < c_.hidden; i += kLanes) body(r, i);
    }
  }

  // Float64 has more than twice the bits, so a sum or product rounds as if at once.
  static Vec Rounded(Vec value) {
    float lanes[kLanes];
    StoreFloats(lanes, value);
    return LoadFloats(lanes);
  }

  Vec Settled(Vec value) {
    constexpr double kRadius = kQuickSeriesError + 3 * kRoundoff;
    float lanes[kLanes];
    settled_ &= StoreAndCompareFloats(lanes, value * Vec(1 - kRadius), value * Vec(1 + kRadius));
    return LoadFloats(lanes);
  }

  // Beyond the limit it rounds to 0 or 1.
  template <int kCount>
  Several<kCount> SigmoidsOf(const Several<kCount>& x) {
    const auto clamped = [](Vec t) {
      return Greater(Vec(-kQuickExpLimit), Lesser(Vec(kQuickExpLimit), t));
    };
    return Map([&](Vec y) { return Settled(y); }, quick::Sigmoid(Map(clamped, x)));
  }
  Vec TanhOf(Vec x) {
    return Settled(CopySign(quick::Tanh(quick::Clamped(x, quick::kTanhLimit)), x));
  }

  const float* WeightsAt(int column) const {
    return c_.weights + int64_t{column / kMaxLanes} * (c_.hidden + 1) * kMaxLanes +
           column % kMaxLanes;
  }

  // Each addition's error is caught, and their sum is within n u of the sum of their magnitudes.
  [[gnu::noinline]] void RecurCarefully(int r, int column) {
    const float* weights = WeightsAt(column);
    Vec high = LoadFloats(c_.bias + column);
    Vec low(0.0);
    Vec lost(0.0);
    for (int k = 0; k < c_.hidden; ++k) {
      const Vec term = Vec(c_.factors[r * c_.pitch + k]) * LoadFloats(weights + k * kMaxLanes);
      const Vec error = SumError(high, term, high + term);
      high = high + term;
      low = low + error;
      lost = lost + Abs(error);
    }
    const Vec sum = high + low;
    const Vec radius = Select(lost == Vec(0.0), lost,
                              MulAdd(lost, Vec(c_.relative_error), Abs(sum) * Vec(3 * kRoundoff)));
    settled_ &=
        StoreAndCompareFloats(Row(r, kInputs + c_.gates) + column, sum - radius, sum + radius);
  }

  template <int kRows, int kVectors>
  void RecurTile(int column, const double* norms) {
    const float* weights[kVectors];
    Unrolled<kVectors>([&](int v) { weights[v] = WeightsAt(column + v * kLanes); });
    Several<kRows * kVectors> sums(0.0);
    for (int k = 0; k < c_.hidden; ++k) {
      Unrolled<kVectors>([&](int v) {
        const Vec weight = LoadFloats(weights[v] + k * kMaxLanes);
        Unrolled<kRows>([&](int r) {
          Vec& sum = sums.of[r * kVectors + v];
          sum = MulAdd(Vec(c_.factors[r * c_.pitch + k]), weight, sum);
        });
      });
    }
    unsigned open = 0;
    Unrolled<kRows * kVectors>([&](int i) {
      const int at = column + i % kVectors * kLanes;
      const Vec bias = LoadFloats(c_.bias + at);
      const Vec norm = LoadFloats(weights[i % kVectors] + c_.hidden * kMaxLanes);
      const Vec radius = MulAdd(Vec(norms[i / kVectors]), norm, Abs(bias)) * Vec(c_.relative_error);
      const Vec sum = sums.of[i] + bias;
      float* to = Row(i / kVectors, kInputs + c_.gates) + at;
      open |= (StoreAndCompareFloats(to, sum - radius, sum + radius) != kAllLanes ? 1U : 0U) << i;
    });
    for (; open != 0; open &= open - 1) {
      const int i = __builtin_ctz(open);
      RecurCarefully(i / kVectors, column + i % kVectors * kLanes);
    }
  }

  // Gemm of each row's `part` by some gates.
  [[gnu::flatten, gnu::noinline]] void Recur(int part, int first_gate, int gates) {
    double norms[kCellRows];
    for (int r = 0; r < step_.rows; ++r) {
      Vec squares(0.0);
      for (int i = 0; i < c_.hidden; i += kLanes) {
        const Vec value = FirstLanes(At(r, part, i), c_.hidden - i, 0);
        Store(c_.factors + r * c_.pitch + i, value);
        squares = MulAdd(value, value, squares);
      }
      norms[r] = __builtin_sqrt(SumOfLanes(squares));
    }
    Unrolled<kCellRows>([&](auto index) {
      constexpr int kRows = decltype(index)::value + 1;
      constexpr int kVectors = kRows == 1 ? 6 : kRegisters == 32 ? 4 : 2;
      if (kRows != step_.rows) return;
      const int end = (first_gate + gates) * c_.pitch;
      int column = first_gate * c_.pitch;
      for (; column + kVectors * kLanes <= end; column += kVectors * kLanes)
        RecurTile<kRows, kVectors>(column, norms);
      for (; column + 2 * kLanes <= end; column += 2 * kLanes) RecurTile<kRows, 2>(column, norms);
      if (column < end) RecurTile<kRows, 1>(column, norms);
    });
  }

  Vec Gate(int r, int gate, int i) const { return Gate(r, gate, i, SumAt(r, gate, i)); }
  Vec Gate(int r, int gate, int i, Vec sum) const {
    return Rounded(At(r, kInputs + gate, i) + sum);
  }

  void Finish(int r, int part, int i, Vec value) {
    settled_ &= ~LaneBits(IsNan(value));
    StoreFloats(Row(r, part) + i, value);
  }

  void Gru() {
    const bool is_linear = c_.kind == CellKind::kGruLinearBeforeReset;
    Recur(kState, 0, is_linear ? 3 : 2);
    ForEachVector([&](int r, int i) {
      Several<2> gates;
      Unrolled<2>([&](int gate) { gates.of[gate] = Gate(r, gate, i); });
      gates = SigmoidsOf(gates);
      StoreFloats(Row(r, kNextMemory) + i, gates.of[0]);
      StoreFloats(Row(r, kMemory) + i,
                  gates.of[1] * (is_linear ? SumAt(r, 2, i) : At(r, kState, i)));
    });
    if (!is_linear) Recur(kMemory, 2, 1);
    ForEachVector([&](int r, int i) {
      const Vec update = At(r, kNextMemory, i);
      const Vec candidate = TanhOf(Gate(r, 2, i, is_linear ? At(r, kMemory, i) : SumAt(r, 2, i)));
      const Vec kept = Rounded(Rounded(Vec(1.0) - update) * candidate);
      Finish(r, kNext, i, kept + Rounded(update * At(r, kState, i)));
    });
  }

  // The gates are input, output, forget and cell.
  void Lstm() {
    Recur(kState, 0, 4);
    ForEachVector([&](int r, int i) {
      Several<3> gates;
      Unrolled<3>([&](int gate) { gates.of[gate] = Gate(r, gate, i); });
      gates = SigmoidsOf(gates);
      const Vec kept = Rounded(gates.of[2] * At(r, kMemory, i));
      Finish(r, kNextMemory, i, kept + Rounded(gates.of[0] * TanhOf(Gate(r, 3, i))));
      StoreFloats(Row(r, kNext) + i, gates.of[1]);
    });
    ForEachVector([&](int r, int i) {
      Finish(r, kNext, i, At(r, kNext, i) * TanhOf(At(r, kNextMemory, i)));
    });
  }

  const CellLayout c_;
  const CellStep& step_;
  unsigned settled_ = kAllLanes;
};

[[gnu::flatten]] bool TakeStep(const CellLayout& layout, const CellStep& step) {
  return Step(layout, step).Take();
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const CellRoutines& CellRoutines::For() {
  static constexpr CellRoutines kRoutines = {ASSAY_ISA::TakeStep};
  return kRoutines;
}
template const CellRoutines& CellRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
