#include "analysis/cures/affine.h"

namespace assay::analysis {

std::string AddAffine(runtime::Builder& builder, const std::string& x, int axis,
                      const std::vector<float>& factors, const std::vector<float>& terms) {
  const int64_t count = std::ssize(factors);
  const auto constant = [&](const Shape& shape, const std::vector<float>& values) {
    return builder.Constant(Tensor::From(shape, values));
  };
  const Shape tap(builder.TypeOf(x).value().shape.size() - 1 - axis, 1);
  if (tap.empty()) return builder.Add("Mul", {x, constant({count}, factors)});
  // Some converters fail on a Conv that leaves these to their defaults.
  const runtime::Attributes attributes = {{"group", count},
                                          {"kernel_shape", tap},
                                          {"strides", tap},
                                          {"dilations", tap},
                                          {"pads", Shape(2 * tap.size(), 0)}};
  return builder.Add("Conv",
                     {x, constant(Joined({count, 1}, tap), factors), constant({count}, terms)},
                     attributes);
}

}  // namespace assay::analysis
