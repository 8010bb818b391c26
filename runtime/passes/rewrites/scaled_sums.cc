// A dynamically quantized model multiplies integers, casts their sums to floats, and scales those:
// y = Cast(sum (x - zx) (w - zw)) * (sx * sw). The sums overflow float16 and the product of the
// scales underflows it, though y is of ordinary size. So each operand takes its own scale first.

#include "runtime/ir/index.h"
#include "runtime/ir/patch.h"
#include "runtime/passes/rewrites/restructure.h"
#include "runtime/passes/rewrites/rule.h"
#include "runtime/passes/tidy.h"

namespace assay::runtime::rewrites {
namespace {

struct Scales {
  std::string result;  // The scaled sums.
  std::string of_input;
  std::string of_weights;
};

// Nothing unless the node's sums are only cast and scaled.
std::optional<Scales> ScalesOf(const Node& node, const GraphIndex& index, const Knowledge& known) {
  const auto only_reader = [&](const Node* from, std::string_view op_type) -> const Node* {
    const Node* reader = from != nullptr ? index.OnlyReaderOf(from->outputs[0]) : nullptr;
    return reader != nullptr && reader->op_type == op_type ? reader : nullptr;
  };
  const Node* cast = only_reader(&node, "Cast");
  const Node* scaling = only_reader(cast, "Mul");
  if (scaling == nullptr || !known.contains(cast->outputs[0]) ||
      known.at(cast->outputs[0]).example.type() != kFloat32)
    return std::nullopt;
  const Node* product =
      index.ProducerOf(scaling->inputs[scaling->inputs[0] == cast->outputs[0] ? 1 : 0]);
  if (product == nullptr || product->op_type != "Mul") return std::nullopt;
  // A scale for each column of a matrix product's weights broadcasts as it does over the sums.
  const auto fits = [&](const std::string& name, bool may_be_list) {
    if (!known.contains(name) || !known.at(name).HasFixedShape()) return false;
    const Tensor& x = known.at(name).example;
    return x.rank() <= 1 && (x.size() == 1 || may_be_list);
  };
  const bool has_columns = node.op_type == "MatMulInteger";
  const bool fit_zero_points = std::ranges::all_of(std::array{2U, 3U}, [&](size_t i) {
    return i >= node.inputs.size() || node.inputs[i].empty() ||
           fits(node.inputs[i], i == 3 && has_columns);
  });
  const bool are_matrices = std::ranges::all_of(std::span(node.inputs).first(2), [&](auto& name) {
    return known.contains(name) && known.at(name).fixed_axes && known.at(name).example.rank() > 1;
  });
  if (!fit_zero_points || !are_matrices) return std::nullopt;
  Scales scales{scaling->outputs[0], product->inputs[0], product->inputs[1]};
  if (known.contains(scales.of_input) && known.at(scales.of_input).is_constant)
    std::swap(scales.of_input, scales.of_weights);
  if (!fits(scales.of_input, false) || !fits(scales.of_weights, has_columns)) return std::nullopt;
  return scales;
}

}  // namespace

Restructured WithScalesFirst(const Model& model, const Knowledge& known, const Limits& limits) {
  Restructured result;
  if (!limits.has_short_floats) return result;
  const GraphIndex index(model.graph);
  Patch patch(model, "real");
  for (const Node& node : model.graph.nodes) {
    if (!IsAmong(node.QualifiedType(), "ConvInteger MatMulInteger") ||
        WhyForbidden(Site(node, known), limits, /*heeds_soft_bans=*/true).reason.empty())
      continue;
    const std::optional<Scales> scales = ScalesOf(node, index, known);
    if (!scales) continue;
    const auto as_floats = [&](size_t input) {
      return patch.Add("Cast", {node.inputs[input]}, {{"to", static_cast<int64_t>(kFloat32)}});
    };
    const auto real = [&](size_t input, const std::string& scale) {
      std::string levels = as_floats(input);
      if (input + 2 < node.inputs.size() && !node.inputs[input + 2].empty())
        levels = patch.Add("Sub", {levels, as_floats(input + 2)});
      return patch.Add("Mul", {levels, scale});
    };
    patch.Replace(
        scales->result,
        patch.Add(node.op_type == "ConvInteger" ? "Conv" : "MatMul",
                  {real(0, scales->of_input), real(1, scales->of_weights)}, node.attributes));
    result.steps.push_back({node.Label(), node.op_type, "scales_before_sums", kEqualOverReals});
  }
  if (!result.steps.empty()) result.model = Tidied(patch.Apply());
  return result;
}

}  // namespace assay::runtime::rewrites
