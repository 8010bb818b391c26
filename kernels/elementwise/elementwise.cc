#include "kernels/elementwise/elementwise.h"

#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "base/types.h"
#include "kernels/elementwise/carrier.h"
#include "kernels/elementwise/run_loop.h"
#include "kernels/layout/copy.h"
#include "kernels/layout/pieces.h"
#include "kernels/layout/reduction.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

using enum DataType;

constexpr int64_t kGrain = int64_t{128} * kBlock;

// An accumulator for Reduce.
class Folder {
 public:
  Folder(Native operation, const View& terms, const Tensor& identity, Isa isa, Tensor& result)
      : terms_(terms, CarrierOf(terms.type()), isa),
        identity_(View(identity).BroadcastTo({kBlock}), CarrierOf(terms.type()), isa),
        operation_(operation),
        carrier_(CarrierOf(terms.type())),
        isa_(isa),
        result_(result) {}

  void Start(int lanes) {
    std::memcpy(state_.bytes, identity_.Read(0, lanes), lanes * SizeOf(carrier_));
  }
  void Add(int64_t first, int count) { Combine(terms_.Read(first, count), count); }
  void Close(int /*lanes*/) {}
  void Merge(int half) { Combine(state_.bytes + half * SizeOf(carrier_), half); }
  void Finish(int64_t group, int count) {
    WriteCarrier(carrier_, state_.bytes, count, {result_.type()}, MutableElementAt(result_, group),
                 isa_);
  }

 private:
  void Combine(const void* other, int count) {
    RoutinesFor<NativeRoutines>(isa_).apply(operation_, carrier_, state_.bytes, other, count,
                                            state_.bytes);
  }

  CarrierBlock state_{};
  CarrierReader terms_;
  CarrierReader identity_;
  Native operation_;
  DataType carrier_;
  Isa isa_;
  Tensor& result_;
};

// False if it declines.
bool TryRuns(Native operation, const View& a, const View& b, Tensor& out, Context& context) {
  const std::optional<RunLoop> loop =
      a.type() == b.type() ? RunLoop::Of(operation, a.type(), a, b, context.isa) : std::nullopt;
  if (!loop) return false;
  const auto compute = [&](int64_t first, int64_t last) {
    for (; first < last; first += kGrain) {
      loop->Compute({a.tensor.bytes()}, {b.tensor.bytes()}, first, std::min(kGrain, last - first),
                    MutableElementAt(out, first));
    }
  };
  ParallelFor(context, out.size(), kGrain, std::cref(compute));
  return true;
}

// Each round leaves the extremes of pieces, which the next one takes as its terms.
Tensor FoldFloats(Native operation, const View& x, const Shape& axes, Context& context) {
  const Pieces pieces(x, axes, 2048, 32);
  Tensor out(kFloat32, pieces.shape());
  pieces.ForEach(context, [&](const PieceBlock& block, int64_t first) {
    RoutinesFor<RunRoutines>(context.isa)
        .extremes(x.tensor.values<float>().data(), block, operation == Native::kMax,
                  &out.mutable_values<float>()[first]);
  });
  return out.shape()[pieces.axis()] == 1 ? out
                                         : FoldFloats(operation, out, {pieces.axis()}, context);
}

// Rounding to nearest in float64 and again in a narrower float would round twice.
template <class T>
void CastWideIntegers(const Tensor& x, Target target, Tensor& out) {
  for (int64_t i = 0; const T value : x.values<T>()) {
    const auto nearest = static_cast<double>(value);
    const auto error =
        static_cast<double>(static_cast<__int128>(value) - static_cast<__int128>(nearest));
    WriteDouble(target, RoundToOdd(nearest, error), MutableElementAt(out, i++));
  }
}

}  // namespace

DataType ResultTypeOf(Native operation, DataType type) {
  using enum Native;
  return operation == kEqual || operation == kLess || operation == kLessOrEqual ? kBool : type;
}

Tensor Apply(Native operation, const View& a, const View& b, Context& context) {
  ASSAY_ASSERT(a.tensor && b.tensor && IsFloat(a.type()) == IsFloat(b.type()));
  Tensor out(ResultTypeOf(operation, a.type()), BroadcastShapes(a.shape, b.shape));
  const DataType carrier = CarrierOf(a.type());
  const NativeRoutines& routines = RoutinesFor<NativeRoutines>(context.isa);
  View stretched[2];
  const View& left = a.shape == out.shape() ? a : stretched[0] = a.BroadcastTo(out.shape());
  const View& right = b.shape == out.shape() ? b : stretched[1] = b.BroadcastTo(out.shape());
  if (TryRuns(operation, left, right, out, context)) return out;
  ParallelFor(context, out.size(), kGrain, [&](int64_t first, int64_t last) {
    CarrierReader x(left, carrier, context.isa);
    CarrierReader y(right, carrier, context.isa);
    CarrierBlock block;
    if (carrier != out.type()) block = {};
    for (; first < last; first += kBlock) {
      const int count = BlockLength(first, last);
      void* to = MutableElementAt(out, first);
      void* result = carrier == out.type() ? to : block.bytes;
      ASSAY_REQUIRE(routines.apply(operation, carrier, x.Read(first, count), y.Read(first, count),
                                   count, result),
                    "integer division by zero");
      if (result != to) WriteCarrier(carrier, result, count, {out.type()}, to, context.isa);
    }
  });
  return out;
}

Tensor IdentityOf(Native operation, DataType type) {
  if (operation == Native::kMax) return ScalarOf(type, type == kBool ? 0 : -INFINITY);
  return ScalarOf(type, operation == Native::kMin ? INFINITY : operation == Native::kAdd ? 0 : 1);
}

Tensor Fold(Native operation, const View& x, const Shape& axes, Context& context) {
  ASSAY_ASSERT(
      operation == Native::kMax || operation == Native::kMin ||
      (!IsFloat(x.type()) && (operation == Native::kAdd || operation == Native::kMultiply)));
  const Reduction reduction(x.shape, axes);
  if (x.type() == kFloat32 && reduction.groups > 0 && reduction.terms > 0)
    return FoldFloats(operation, x, axes, context).Reshaped(reduction.result_shape);
  Tensor out(x.type(), reduction.result_shape);
  const View terms = x.Permuted(reduction.order);
  const Tensor identity = IdentityOf(operation, x.type());
  Reduce(reduction, context, [&] { return Folder(operation, terms, identity, context.isa, out); });
  return out;
}

Tensor Cast(const Tensor& x, DataType type, Context& context) {
  return Cast(x, Target{type}, context);
}

Tensor Cast(const Tensor& x, Target target, Context& context) {
  ASSAY_ASSERT(x);
  const DataType type = target.type;
  const bool loses_infinities = type == kFloat8E5M2 && target.overflow == Overflow::kSaturate;
  if (x.type() == type && !loses_infinities) return x;
  const auto is_whole = [](DataType of) { return !IsFloat(of) && !IsSmall(of) && of != kBool; };
  if (is_whole(type) && is_whole(x.type()) && SizeOf(type) == SizeOf(x.type()))
    return x.Reinterpreted(type);
  Tensor out(type, x.shape());
  if (const CastLoop loop = RoutinesFor<RunRoutines>(context.isa).cast(x.type(), type);
      loop != nullptr && target.to_integer == ToInteger::kTruncate) {
    ParallelFor(context, out.size(), kGrain, [&](int64_t first, int64_t last) {
      loop(ElementAt(x, first), last - first, MutableElementAt(out, first));
    });
    return out;
  }
  if (IsFloat(type) && type != kFloat64 && InfoOf(x.type()).precision > 53) {
    if (x.type() == kInt64) {
      CastWideIntegers<int64_t>(x, target, out);
    } else {
      CastWideIntegers<uint64_t>(x, target, out);
    }
    return out;
  }
  const DataType carrier = IsFloat(x.type()) || IsFloat(type) ? kFloat64 : CarrierOf(x.type());
  const View view = x;
  ParallelFor(context, out.size(), kGrain, [&](int64_t first, int64_t last) {
    CarrierReader reader(view, carrier, context.isa);
    CarrierBlock block{};
    for (; first < last; first += kBlock) {
      const int count = BlockLength(first, last);
      const void* values = reader.Read(first, count);
      // Narrowing reads whole vectors, which the end of the tensor itself has no room for.
      if (count < kBlock) values = std::memcpy(block.bytes, values, count * SizeOf(carrier));
      WriteCarrier(carrier, values, count, target, MutableElementAt(out, first), context.isa);
    }
  });
  return out;
}

Tensor Where(const View& condition, const View& then, const View& otherwise, Context& context) {
  ASSAY_ASSERT(condition.type() == kBool && then.type() == otherwise.type());
  const Shape shape =
      BroadcastShapes(condition.shape, BroadcastShapes(then.shape, otherwise.shape));
  Tensor out(then.type(), shape);
  const View views[] = {condition.BroadcastTo(shape), then.BroadcastTo(shape),
                        otherwise.BroadcastTo(shape)};
  const Walk<3> walk({&views[0], &views[1], &views[2]});
  const auto size = static_cast<int64_t>(SizeOf(out.type()));
  const auto is_plain = [&](int view) { return walk.stride(view) == 0 || walk.stride(view) == 1; };
  const bool in_vectors = walk.stride(0) == 1 && is_plain(1) && is_plain(2);
  const auto choose = [&](const Walk<3>::Offsets& at, int64_t length, std::byte* to) {
    const std::byte* truths = condition.tensor.bytes() + at[0];
    const std::byte* from[] = {nullptr, then.tensor.bytes() + at[1] * size,
                               otherwise.tensor.bytes() + at[2] * size};
    if (in_vectors) {
      return RoutinesFor<RunRoutines>(context.isa)
          .where(size, truths, {from[1], walk.stride(1) == 0}, {from[2], walk.stride(2) == 0},
                 length, to);
    }
    const auto chosen = [&](int64_t i) {
      return truths[i * walk.stride(0)] != std::byte{0} ? 1 : 2;
    };
    if (walk.stride(0) == 0)
      return CopyRun(size, from[chosen(0)], walk.stride(chosen(0)), length, to);
    WithBitsOfSize(size, [&]<class Bits>(Bits) {
      for (int64_t i = 0; i < length; ++i) {
        const int view = chosen(i);
        std::memcpy(to + i * sizeof(Bits), from[view] + i * walk.stride(view) * size, sizeof(Bits));
      }
    });
  };
  ParallelFor(context, out.size(), kGrain, [&](int64_t first, int64_t last) {
    walk.Runs(first, last - first, [&](const Walk<3>::Offsets& at, int64_t length, int64_t done) {
      choose(at, length, out.mutable_bytes() + (first + done) * size);
    });
  });
  return out;
}

void KeepNegativeZeros(const Tensor& x, Tensor& y, Context& context) {
  ASSAY_ASSERT(IsFloat(x.type()) && TypeOf(x) == TypeOf(y));
  WithBitsOfSize(SizeOf(x.type()), [&]<class Bits>(Bits) {
    constexpr auto kNegativeZero = static_cast<Bits>(Bits{1} << (8 * sizeof(Bits) - 1));
    const auto* from = reinterpret_cast<const Bits*>(x.bytes());
    auto* to = reinterpret_cast<Bits*>(y.mutable_bytes());
    ParallelFor(context, x.size(), kGrain, [=](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i)
        to[i] = from[i] == kNegativeZero ? kNegativeZero : to[i];
    });
  });
}

}  // namespace assay::kernels
