#include "kernels/conv/conv.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/conv/plans.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/gemm/terms.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

bool IsPadding(const Window& window, const Shape& shape, int64_t k, int64_t n) {
  for (size_t a = window.size(); a-- > 0;) {
    const WindowAxis& axis = window[a];
    const int64_t source = axis.Source(n % axis.outputs, k % axis.taps);
    if (source < 0 || source >= shape[2 + a]) return true;
    n /= axis.outputs;
    k /= axis.taps;
  }
  return false;
}

// The batch is [images, groups], a row is a filter, and a column is a window.
class Product {
 public:
  Product(ConvOperands conv, DataType type) : conv_(std::move(conv)), type_(type) { conv_.x = {}; }

  Tensor operator()(const Tensor& x, Context& context) {
    if (!terms_) {
      Start(x, context);
    } else {
      terms_->Rebind(pads_ ? WindowsOf(x, context).tensor : x, context);
    }
    const std::unique_ptr<Tensor, decltype([](Tensor* held) { *held = {}; })> release(
        &terms_.value().c.right.tensor);
    return Contract(terms_.value(), type_, context).Reshaped(result_);
  }

 private:
  View WindowsOf(const Tensor& given, Context& context) {
    const Shape& shape = given.shape();
    const Tensor x = (FitsFloat32(given.type()) ? Cast(given, DataType::kFloat32, context) : given)
                         .Reshaped(Joined({shape[0], conv_.groups, shape[1] / conv_.groups},
                                          SubShape(shape, 2, given.rank())));
    View windows = Windows(x, conv_.window, ScalarOf(x.type(), 0), context);
    pads_ = x.size() == 0 || windows.tensor.bytes() != given.bytes();
    return windows;
  }

  void Start(const Tensor& x, Context& context) {
    const Tensor& weights = conv_.weights;
    const int64_t groups = conv_.groups;
    const int64_t filters = weights.shape()[0] / groups;
    const int64_t depth = ElementCount(weights.shape(), 1, weights.rank());
    result_ = Joined({x.shape()[0], weights.shape()[0]}, OutputsOf(conv_.window));
    const Contraction contraction{
        .left = View(weights.Reshaped({groups, filters, depth}))
                    .BroadcastTo({x.shape()[0], groups, filters, depth}),
        .right = WindowsOf(x, context),
        .depth_axes = 1 + static_cast<int>(conv_.window.size()),
        .addend = conv_.bias ? conv_.bias.Reshaped({groups, filters, 1}) : View(),
        .is_padding = [window = conv_.window, shape = x.shape()](
                          int64_t k, int64_t n) { return IsPadding(window, shape, k, n); },
        .rectifies = conv_.rectifies};
    terms_.emplace(contraction, type_, context);
  }

  ConvOperands conv_;
  DataType type_;
  Shape result_;
  bool pads_ = false;  // Or widens.
  std::optional<Terms> terms_;
};

// It takes all data.
Plan PlanSums(const ConvOperands& conv, DataType type, Context& context) {
  if (Plan plan = PlanDirect(conv, type, context)) return plan;
  if (Plan plan = PlanSmallPlanes(conv, type, context)) return plan;
  if (Plan plan = PlanDepthwise(conv, type, context)) return plan;
  return Product(conv, type);
}

}  // namespace

void AssertOperands(const ConvOperands& conv, int64_t channels, int64_t filters) {
  ASSAY_ASSERT(conv.x.rank() == 2 + std::ssize(conv.window));
  ASSAY_ASSERT(SubShape(conv.weights.shape(), 2, conv.weights.rank()) == TapsOf(conv.window));
  ASSAY_ASSERT(conv.groups > 0 && channels % conv.groups == 0 && filters % conv.groups == 0);
  ASSAY_ASSERT(conv.x.shape()[1] == channels);
  ASSAY_ASSERT(FitsFloat32(conv.x.type()) == FitsFloat32(conv.weights.type()));
  ASSAY_ASSERT(!conv.bias || (conv.bias.size() == filters && conv.bias.type() == conv.x.type()));
  ASSAY_ASSERT(std::ranges::all_of(conv.window, &WindowAxis::IsValid));
}

Plan PlanConv(const ConvOperands& conv, DataType type, Context& context) {
  AssertOperands(conv, conv.weights.shape()[1] * conv.groups, conv.weights.shape()[0]);
  Plan quick = PlanFewerProducts(conv, type, context);
  if (!quick) return PlanSums(conv, type, context);
  ConvOperands others = conv;
  others.x = {};
  return [quick = std::move(quick), others, type](const Tensor& x, Context& later) {
    if (Tensor out = quick(x, later)) return out;
    ConvOperands all = others;
    all.x = x;
    return PlanSums(all, type, later)(x, later);
  };
}

Tensor Conv(const ConvOperands& conv, DataType type, Context& context) {
  return PlanConv(conv, type, context)(conv.x, context);
}

}  // namespace assay::kernels
