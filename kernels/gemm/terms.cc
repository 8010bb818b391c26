#include "kernels/gemm/terms.h"

#include <cstring>

#include "base/fail.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/gemm/gemm_routines.h"
#include "kernels/memo.h"
#include "kernels/rounding/double_double.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/exact_sum.h"

namespace assay::kernels {
namespace {

Contraction Checked(const Contraction& c) {
  const int batch = c.left.rank() - 2;
  ASSAY_ASSERT(batch >= 0 && c.right.rank() >= batch + c.depth_axes);
  ASSAY_ASSERT(SubShape(c.left.shape, 0, batch) == SubShape(c.right.shape, 0, batch));
  ASSAY_ASSERT(c.left.shape.back() == ElementCount(c.right.shape, batch, batch + c.depth_axes));
  ASSAY_ASSERT(IsFloat32Value(c.alpha) && IsFloat32Value(c.beta));
  return c;
}

View Axes(const View& view, int first, int last) {
  return {Tensor(), SubShape(view.shape, first, last), SubShape(view.strides, first, last)};
}

void ListOffsets(const Walk<1>& walk, int64_t first, int64_t count, int64_t* offsets) {
  walk.Runs(first, count, [&](const Walk<1>::Offsets& at, int64_t length, int64_t done) {
    for (int64_t i = 0; i < length; ++i) offsets[done + i] = at[0] + i * walk.stride();
  });
}

}  // namespace

Terms::Terms(const Contraction& contraction, DataType type, Context& context)
    : c(Checked(contraction)),
      given_type(c.left.type()),
      target{type},
      batch_shape(SubShape(c.left.shape, 0, c.left.rank() - 2)),
      rows(c.left.shape.end()[-2]),
      depth(c.left.shape.back()),
      left_row_stride(c.left.strides.end()[-2]),
      left_depth_stride(c.left.strides.back()),
      column_view_(Axes(c.right, c.left.rank() - 2 + c.depth_axes, c.right.rank())),
      column_walk_({&column_view_}),
      context_(&context) {
  columns = ElementCount(column_view_.shape);
  if (c.addend.tensor) {
    c.addend = c.addend.BroadcastTo(Joined(batch_shape, {rows, columns}));
    addend_row_stride = c.addend.strides.end()[-2];
    addend_column_stride = c.addend.strides.back();
  }
  for (View* view : {&c.left, &c.right, &c.addend}) {
    if (view->tensor) Widen(view->tensor);
  }
  RequireMemory(depth, sizeof(int64_t));
  depth_offsets.resize(depth);
  const View depth_view = Axes(c.right, c.left.rank() - 2, c.left.rank() - 2 + c.depth_axes);
  ListOffsets(Walk<1>({&depth_view}), 0, depth, depth_offsets.data());
}

void Terms::Widen(Tensor& operand) const {
  const DataType wide = IsFloat(operand.type()) ? DataType::kFloat64 : DataType::kInt64;
  const bool fits = FitsFloat32(operand.type());
  const DataType type = fits ? DataType::kFloat32 : wide;
  if (operand.type() != type && (fits || (c.alpha == 1 && c.beta == 1)))
    operand = RememberedCast(operand, type, *context_);
}

void Terms::Rebind(const Tensor& right, Context& context) {
  context_ = &context;
  c.right.tensor = right;
  Widen(c.right.tensor);
}

Terms::Item Terms::ItemAt(int64_t batch) const {
  if (batch == 0) return {c.left.offset, c.right.offset, c.addend.tensor ? c.addend.offset : 0};
  const Shape position = Unravel(batch, batch_shape);
  const auto start = [&](const View& view) {
    return view.tensor ? view.offset + Dot(position, view.strides) : 0;
  };
  return {start(c.left), start(c.right), start(c.addend)};
}

void Terms::ColumnOffsets(int64_t first, int64_t count, int64_t* offsets) const {
  ListOffsets(column_walk_, first, count, offsets);
}

bool Terms::IsOf(DataType type) const {
  return c.left.type() == type && c.right.type() == type &&
         (!c.addend.tensor || c.addend.type() == type);
}

double Terms::Quantum() const {
  const auto of = [&](const Tensor& tensor) { return QuantumOf(tensor, context_->isa); };
  const auto of_factor = [&](double factor) { return of(ScalarOf(DataType::kFloat64, factor)); };
  return std::min(of_factor(c.alpha) * of(c.left.tensor) * of(c.right.tensor),
                  of_factor(c.beta) * of(c.addend.tensor));
}

void Terms::Refine(const Item& item, int64_t row, int64_t column, void* to) const {
  if (depth > 256) ThrowIfCancelled();
  int64_t column_offset = 0;
  ColumnOffsets(column, 1, &column_offset);
  const Output output{item.left + row * left_row_stride, item.right + column_offset,
                      item.addend + row * addend_row_stride + column * addend_column_stride,
                      column};
  if (c.left.type() == DataType::kInt64 && c.alpha == 1 && c.beta == 1)
    return SumIntegers(output, to);
  if (IsOf(DataType::kFloat32) ? TrySecondTier(output, to)
                               : IsOf(DataType::kFloat64) && TryWideSecondTier(output, to)) {
    ++context_->counters.second_tier;
  } else {
    RoundExactSum(output, to);
  }
}

bool Terms::TrySecondTier(const Output& output, void* to) const {
  double parts[3];
  RoutinesFor<GemmRoutines>(context_->isa)
      .compensated_dot(c.left.tensor.values<float>().data() + output.left, left_depth_stride,
                       c.right.tensor.values<float>().data() + output.right, depth_offsets.data(),
                       depth, parts);
  DoubleDouble sum{parts[0], parts[1], parts[2]};
  if (c.alpha != 1) sum = sum * DoubleDouble{c.alpha};
  if (c.addend.tensor) sum += DoubleDouble{c.beta * ReadDouble(c.addend.tensor, output.addend)};
  return TryRound(sum, target, to);
}

// Operands that were widened from float32 make many ties, which measured errors decide.
bool Terms::TryWideSecondTier(const Output& output, void* to) const {
  const double* left = c.left.tensor.values<double>().data() + output.left;
  const double* right = c.right.tensor.values<double>().data() + output.right;
  DoubleDouble sum;
  for (int64_t k = 0; k < depth; ++k)
    sum += DoubleDouble{left[k * left_depth_stride]} * DoubleDouble{right[depth_offsets[k]]};
  if (c.alpha != 1) sum = sum * DoubleDouble{c.alpha};
  if (c.addend.tensor)
    sum += DoubleDouble{c.beta} * DoubleDouble{ReadDouble(c.addend.tensor, output.addend)};
  return TryRound(sum, target, to);
}

void Terms::RoundExactSum(const Output& output, void* to) const {
  ExactSum sum;
  Real wide_sum;
  for (int64_t k = 0; k < depth; ++k) {
    const int64_t left = output.left + k * left_depth_stride;
    const int64_t right = output.right + depth_offsets[k];
    if (!IsFloat(c.left.type())) {
      wide_sum += Real::At(c.left.tensor, left) * Real::At(c.right.tensor, right);
      continue;
    }
    const double factor = ReadDouble(c.left.tensor, left);
    if (!std::isfinite(factor) && c.is_padding && c.is_padding(k, output.column)) continue;
    sum.AddProduct(factor, ReadDouble(c.right.tensor, right));
  }
  Real value = c.alpha * (sum.Value() + wide_sum);
  if (c.addend.tensor) value += c.beta * Real::At(c.addend.tensor, output.addend);
  RoundExactly([&] { return value; }, target, to, *context_);
}

void Terms::SumIntegers(const Output& output, void* to) const {
  const int64_t* left = c.left.tensor.values<int64_t>().data() + output.left;
  const int64_t* right = c.right.tensor.values<int64_t>().data() + output.right;
  uint64_t sum = c.addend.tensor ? c.addend.tensor.values<int64_t>()[output.addend] : 0;
  for (int64_t k = 0; k < depth; ++k) {
    sum += static_cast<uint64_t>(left[k * left_depth_stride]) * right[depth_offsets[k]];
  }
  std::memcpy(to, &sum, SizeOf(target.type));  // The low bytes come first.
}

}  // namespace assay::kernels
