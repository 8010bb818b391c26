#include "kernels/normalization/batch_norm.h"

#include <cmath>
#include <optional>

#include <span>
#include "base/fail.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/formula/evaluate.h"
#include "kernels/formula/exact_evaluator.h"
#include "kernels/gemm/contraction.h"
#include "kernels/gemm/gemm_routines.h"
#include "kernels/normalization/batch_norm_routines.h"
#include "kernels/normalization/batch_norm_wide.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

class BatchNormPlan {
 public:
  BatchNormPlan(const TensorType& x, BatchNormParameters parameters, Context& context)
      : p_(std::move(parameters)), shape_(x.shape), length_(shape_[2]) {
    // Short rows leave vectors part empty. A column for each element mends that, if the batch uses
    // it often enough. The columns then repeat, to make long runs.
    const int64_t sample = shape_[1] * length_;
    by_element_ = length_ < kMaxLanes || (length_ < 4 * kMaxLanes && shape_[0] >= 8);
    const Shape columns = by_element_
                              ? Shape{std::min(shape_[0], CeilDiv(512, sample)), shape_[1], length_}
                              : Shape{1, shape_[1], 1};
    columns_ = ElementCount(columns);
    const auto make = [&] { return Table(x.type, columns, context.isa); };
    const bool stays = context.memo != nullptr && context.memo->IsConstant(p_.bias) &&
                       context.memo->IsConstant(p_.mean) && context.memo->IsConstant(p_.variance);
    table_ = stays ? Remembered(context, NameOf(x.type), View(p_.scale, columns, {0, 1, 0}), make)
                   : make();
  }

  Tensor operator()(const Tensor& x, Context& context) const {
    if (!table_) return ByFormula(x, context).Reshaped(x.shape());
    Tensor out(x.type(), x.shape());
    const auto compute = [&](int64_t first, int64_t last) {
      Compute(x, first, last, out, context);
    };
    ParallelFor(context, x.size(), int64_t{8} * kBatchNormBlock, std::cref(compute));
    return out;
  }

 private:
  Tensor Column(const Tensor& values) const { return values.Reshaped({shape_[1], 1}); }

  Expr Formula(const Tensor& x) const {
    return Normalized(x.Reshaped(shape_), Column(p_.mean), Column(p_.variance), p_.epsilon,
                      Column(p_.scale), Column(p_.bias));
  }

  // Declines non-finite parameters, and rational slopes: those give exact ties, which only the
  // general evaluator's measured errors settle.
  Tensor Table(DataType type, const Shape& columns, Isa isa) const {
    for (const Tensor* tensor : {&p_.scale, &p_.bias, &p_.mean, &p_.variance}) {
      if (!FitsFloat32(tensor->type()) || !FitsFloat32(type)) return {};
    }
    const int64_t pitch = columns_ + kMaxLanes;
    Tensor table(DataType::kFloat64, {kMapRows, pitch});
    double* const values = table.mutable_values<double>().data();
    std::fill_n(values, table.size(), 0.0);
    const std::vector<double> scales = ReadDoubles(p_.scale);
    const std::vector<double> biases = ReadDoubles(p_.bias);
    const std::vector<double> means = ReadDoubles(p_.mean);
    for (int64_t c = 0; const double variance : ReadDoubles(p_.variance)) {
      const double square = variance + p_.epsilon;
      const double root = std::sqrt(square);
      const double slope = scales[c] / root;
      if (!std::isfinite(means[c] + slope + biases[c] + root) || std::fma(root, root, -square) == 0)
        return {};
      for (int64_t i = c * columns[2]; i < columns_; i += columns[1] * columns[2]) {
        std::fill_n(values + kMeans * pitch + i, columns[2], means[c]);
        std::fill_n(values + kSlopes * pitch + i, columns[2], slope);
        std::fill_n(values + kBiases * pitch + i, columns[2], biases[c] + 0.0);
      }
      ++c;
    }
    RoutinesFor<BatchNormRoutines>(isa).complete(type, values, pitch);
    return table;
  }

  Tensor ByFormula(const Tensor& x, Context& context) const {
    Tensor out;
    if (x.type() == DataType::kFloat64) {
      const Expr slope = Column(p_.scale) / Sqrt(Expr(Column(p_.variance)) + p_.epsilon);
      out = TryWideAffine(Formula(x), x.Reshaped(shape_), slope,
                          Column(p_.bias) - Column(p_.mean) * slope, context);
    }
    if (!out) out = Evaluate(Formula(x), {x.type()}, context);
    if (p_.rectifies) Rectify(out, context);
    return out;
  }

  void Compute(const Tensor& x, int64_t first, int64_t last, Tensor& out, Context& context) const {
    const auto normalize = RoutinesFor<BatchNormRoutines>(context.isa).normalize;
    const double* table = table_.values<double>().data();
    const int64_t row = by_element_ ? columns_ : length_;
    const bool has_vectors =
        (x.type() == DataType::kFloat32 || x.type() == DataType::kFloat16) && row >= kMaxLanes;
    const int64_t block = has_vectors ? kBatchNormBlock : kWidenedBlock;
    std::optional<ExactEvaluator> exact;
    int unsettled[2 * kBatchNormBlock];
    while (first < last) {
      const int64_t most = std::min<int64_t>(last - first, block);
      const int64_t length = std::min(most, row - first % row);
      const int64_t column = by_element_ ? first % row : first / row % columns_;
      const int64_t rows =
          by_element_ || length < row ? 1 : std::min(most / row, columns_ - column);
      const int open = normalize({x.type(), ElementAt(x, first), MutableElementAt(out, first),
                                  static_cast<int>(rows), static_cast<int>(length), table + column,
                                  columns_ + kMaxLanes, by_element_, p_.rectifies},
                                 unsettled);
      for (const int i : std::span(unsettled, open)) {
        if (!exact) exact.emplace(Formula(x), context);
        void* to = MutableElementAt(out, first + i);
        exact->Round(first + i, {x.type()}, to);
        if (p_.rectifies) RoutinesFor<GemmRoutines>(context.isa).rectify(x.type(), to, 1);
      }
      first += rows * length;
    }
  }

  BatchNormParameters p_;
  Shape shape_;
  int64_t length_;
  bool by_element_ = false;
  int64_t columns_ = 0;
  Tensor table_;  // Absent if it declines.
};

}  // namespace

Expr Normalized(const Expr& x, const Expr& mean, const Expr& variance, double epsilon,
                const Expr& scale, const Expr& bias) {
  return (x - mean) / Sqrt(variance + epsilon) * scale + bias;
}

Plan PlanBatchNorm(const TensorType& x, const BatchNormParameters& parameters, Context& context) {
  ASSAY_ASSERT(x.shape.size() == 3 && ElementCount(x.shape) > 0 && IsFloat(x.type));
  ASSAY_ASSERT(IsFloat32Value(parameters.epsilon));
  return BatchNormPlan(x, parameters, context);
}

}  // namespace assay::kernels
