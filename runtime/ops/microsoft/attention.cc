// ONNX Runtime's attention, as its CPU kernels read the masks.

#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"
#include "runtime/ops/heads.h"

namespace assay::runtime {
namespace {

// Which keys count, in a form that broadcasts to [batch, heads, queries, keys].
Tensor Attended(const Call& call, const Tensor& given, int64_t batch, int64_t queries,
                int64_t keys) {
  const Tensor mask = call.Cast(given, kInt64);
  const Shape& shape = mask.shape();
  if (shape == Shape{batch, keys} || shape == Shape{batch, queries, keys}) {
    return call.Run("Greater", {mask, ListTensor({0})})
        .Reshaped({batch, 1, mask.rank() == 3 ? queries : 1, keys});
  }
  ASSAY_REQUIRE(shape == Shape{batch} || shape == Shape{2 * batch},
                "expected a mask of {0}, {1}, {0}x{3} or {0}x{2}x{3}, got {4}", batch, 2 * batch,
                queries, keys, ShapeText(shape));
  const auto is_before = [&](int64_t first) {
    const Tensor bounds = AlongAxis(call.Copy(View(mask).Sliced(0, first, batch)), 0, 4);
    return call.Run("Less", {Positions(call, keys), bounds});
  };
  // The ends, and then perhaps the starts.
  return shape[0] == batch ? is_before(0)
                           : call.Run("And", {is_before(0), call.Run("Not", {is_before(batch)})});
}

// The operands are by head, and the keys and values include the past.
Tensor Attend(const Call& call, const Tensor& query, const Tensor& keys, const Tensor& values,
              int64_t past_length, const Tensor& mask, const Tensor& bias) {
  const DataType type = query.type();
  const double scale = call.Float("scale") != 0 ? call.Float("scale") : UsualScale(call, query);
  Tensor scores = MatrixProduct(call, query, Transposed(call, keys), type, scale);
  const Shape shape = scores.shape();
  if (bias) scores = call.Apply(Native::kAdd, scores, View(bias).BroadcastTo(shape));
  if (mask) {
    const Tensor penalty =
        call.Run("Where", {Attended(call, mask, shape[0], shape[2], shape[3]), ScalarOf(type, 0),
                           ScalarOf(type, call.Float("mask_filter_value"))});
    scores = call.Run("Add", {scores, penalty});
  }
  if (call.Flag("unidirectional")) {
    // The queries follow the past, and the last one sees all keys, however many there are.
    const Tensor is_early =
        call.Run("Less", {Positions(call, shape[2]), ListTensor({shape[2] - 1})});
    const Tensor future =
        call.Run("And", {Diagonals(call, Native::kLess, shape[2], shape[3], past_length),
                         AlongAxis(is_early, 0, 2)});
    scores = call.Run("Where", {future, ScalarOf(type, -INFINITY), scores});
  }
  return JoinHeads(call, call.Run("MatMul", {call.Run("Softmax", {scores}), values}));
}

// `projected` is [batch, sequence, queries + keys + values], and `past` stacks keys and values.
Tensors SelfAttention(const Call& call, const Tensor& projected, const Tensor& mask,
                      const Tensor& past, const Tensor& bias) {
  for (const char* name : {"do_rotary", "past_present_share_buffer"})
    ASSAY_REQUIRE(!call.Flag(name), "{} is not supported, as in ONNX Runtime's CPU kernel", name);
  const int64_t width = projected.shape()[2];
  const Shape sizes = call.Ints("qkv_hidden_sizes", Shape(3, width / 3));
  ASSAY_REQUIRE(sizes.size() == 3 && std::ranges::min(sizes) > 0 &&
                    std::ranges::max(sizes) < width && sizes[0] + sizes[1] + sizes[2] == width,
                "expected three hidden sizes that add up to {}, got {}", width, ListText(sizes));
  ASSAY_REQUIRE(!past || (past.rank() == 5 && past.shape()[0] == 2),
                "expected a past of 2 x batch x heads x length x head size, got {}",
                ShapeText(past.shape()));
  Tensors parts;
  for (int64_t start = 0; const int64_t size : sizes) {
    const Tensor own =
        SplitHeads(call, call.Copy(View(projected).Sliced(2, start, size)), call.Int("num_heads"));
    const int64_t in_past = std::ssize(parts) - 1;
    parts.push_back(
        past && in_past >= 0 ? AfterPast(call, call.Copy(View(past).At(0, in_past)), own) : own);
    start += size;
  }
  const Tensor y =
      Attend(call, parts[0], parts[1], parts[2], past ? past.shape()[3] : 0, mask, bias);
  if (!call.Wants(1)) return {y};
  return {y, call.Run("Concat", {parts[1], parts[2]}, {{"axis", int64_t{0}}})
                 .Reshaped(Joined({2}, parts[1].shape()))};
}

Tensors Attention(const Call& call) {
  const Tensor projected = call.Run("Gemm", {call.OfRank(0, "input", 3, 3), call[1], call[2]});
  return SelfAttention(call, projected, call[3], call[4], call[5]);
}

Tensors QAttention(const Call& call) {
  call.OfRank(0, "input", 3, 3);
  call.OfRank(1, "weight", 2, 2);
  const Tensor projected =
      call.Run("com.microsoft.MatMulIntegerToFloat",
               {call[0], call[1], call[3], call[4], call[6], call[7], call[2]});
  return SelfAttention(call, projected, call[5], call[8], {});
}

Tensors MultiHeadAttention(const Call& call) {
  Tensors parts;
  int64_t start = 0;
  for (size_t i = 0; i < 3; ++i) {
    Tensor x = call.OfRank(i, i == 0 ? "query" : i == 1 ? "key" : "value", 3, i == 0 ? 3 : 4);
    // Keys and values that come by head have their bias already.
    if (x.rank() == 3 && call.Has(3)) {
      const int64_t size = x.shape()[2];
      ASSAY_REQUIRE(call.OfRank(3, "bias", 1, 1).size() >= start + size, "the bias is too short");
      x = call.Apply(Native::kAdd, x, View(call[3]).Sliced(0, start, size));
      start += size;
    }
    if (x.rank() == 3) x = SplitHeads(call, x, call.Int("num_heads"));
    parts.push_back(i == 0 ? x : AfterPast(call, call[5 + i], x));
  }
  const int64_t past_length = call.Has(6) ? call[6].shape()[2] : 0;
  return {Attend(call, parts[0], parts[1], parts[2], past_length, call[4], call[5]), parts[1],
          parts[2]};
}

}  // namespace

Operators ContribAttentionOperators() {
  const AttributeSpecs common = {Float("mask_filter_value", -10000), Int("num_heads"),
                                 Float("scale", 0), Flag("unidirectional").Guessed()};
  const AttributeSpecs own =
      common + AttributeSpecs{Flag("do_rotary"), Flag("past_present_share_buffer")};
  return {
      {"com.microsoft.Attention", 1, kComposed, "FFF?i?F?F?i?", Attention,
       kMultiplies | kKeepsFinite,
       own + AttributeSpecs{Ints("qkv_hidden_sizes"), Int("rotary_embedding_dim")},
       "Gemm, and then MultiHeadAttention. Not with do_rotary or past_present_share_buffer."},
      {"com.microsoft.MultiHeadAttention", 1, kComposed, "FFFF?i?F?F?F?", MultiHeadAttention,
       kMultiplies, common,
       "Add the bias, FusedMatMul of Q and K with the scale, Add attention_bias, Add the mask, "
       "Softmax, MatMul with V. Not with packed inputs."},
      {"com.microsoft.QAttention", 1, kComposed, "Ii|fffi?I?i?f?", QAttention, kQuantizes, own,
       "MatMulIntegerToFloat, and then MultiHeadAttention."},
  };
}

}  // namespace assay::runtime
