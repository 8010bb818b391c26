// Attention and RotaryEmbedding, composed as ONNX's function bodies are.

#include "runtime/ops/family.h"
#include "runtime/ops/formulas.h"
#include "runtime/ops/heads.h"

namespace assay::runtime {
namespace {

Tensor ByHead(const Call& call, size_t index, std::string_view name, std::string_view heads) {
  const Tensor& x = call.OfRank(index, name, 3, 4);
  return x.rank() == 4 ? x : SplitHeads(call, x, call.Int(heads));
}

Tensor LikeFirstInput(const Call& call, const Tensor& by_head) {
  return call[0].rank() == 4 ? by_head : JoinHeads(call, by_head);
}

// Absent if it would be all zeros.
Tensor AttentionBias(const Call& call, int64_t queries, int64_t keys) {
  if (!call.Has(3) && !call.Has(6) && !call.Flag("is_causal") &&
      call.Int("left_window_size") == -1 && call.Int("right_window_size") == -1)
    return {};
  const DataType type = call[0].type();
  const Tensor blocked = ScalarOf(type, -INFINITY);
  Tensor bias = call.Filled({queries, keys}, type, 0);
  const auto allow = [&](const Tensor& allowed) {
    return call.Run("Where", {allowed, ScalarOf(type, 0), blocked});
  };
  if (call.Has(3)) {
    const Tensor& mask = call.OfRank(3, "attn_mask", 1, 4);
    bias = mask.type() == kBool ? allow(mask) : call.Cast(mask, type);
    if (call.opset() >= 24 || mask.shape().back() != 1) {
      bias =
          call.Run("Pad", {bias, ListTensor({0, std::max<int64_t>(0, keys - mask.shape().back())}),
                           blocked, ListTensor({-1})});
    }
  }
  const auto keep_if_at_most = [&](const Tensor& a, const Tensor& b) {
    bias = call.Run("Add", {bias, allow(call.Run("LessOrEqual", {a, b}))});
  };
  const Tensor key = Positions(call, keys);
  // A query's place among the keys: after the past, or at the end of the valid ones.
  Tensor offset = ListTensor({call.Has(4) ? call[4].shape()[2] : 0});
  if (call.Has(6)) {
    const Tensor lengths = AlongAxis(call.Cast(call[6], kInt64), 0, 4);
    keep_if_at_most(key, call.Run("Sub", {lengths, ListTensor({1})}));
    offset = call.Run("Sub", {lengths, ListTensor({queries})});
  }
  const Tensor query = call.Run("Add", {AlongAxis(Positions(call, queries), 0, 2), offset});
  if (call.Flag("is_causal")) keep_if_at_most(key, query);
  for (const bool is_left : {true, false}) {
    const char* name = is_left ? "left_window_size" : "right_window_size";
    ASSAY_REQUIRE(call.Int(name) >= -1, "expected {} to be -1 or more, got {}", name,
                  call.Int(name));
    if (call.Int(name) < 0) continue;
    keep_if_at_most(call.Run("Sub", {is_left ? query : key, is_left ? key : query}),
                    ListTensor({call.Int(name)}));
  }
  return bias;
}

// Of probabilities and values, which may be of another type.
Tensor Mixed(const Call& call, const Tensor& weights, const Tensor& values) {
  const DataType type = call[0].type();
  const DataType wide = weights.type() == values.type()                             ? values.type()
                        : FitsFloat32(weights.type()) && FitsFloat32(values.type()) ? kFloat32
                                                                                    : kFloat64;
  return MatrixProduct(call, call.Cast(weights, wide),
                       call.Cast(ForEachHead(call, values, weights.shape()[1]), wide), type);
}

Tensors Attention(const Call& call) {
  ASSAY_REQUIRE(call.Has(4) == call.Has(5) && !(call.Has(4) && call.Has(6)),
                "expected past_key and past_value together, and not with nonpad_kv_seqlen");
  const Tensor query = ByHead(call, 0, "Q", "q_num_heads");
  const DataType type = query.type();
  const Tensor keys = AfterPast(call, call[4], ByHead(call, 1, "K", "kv_num_heads"));
  const Tensor values = AfterPast(call, call[5], ByHead(call, 2, "V", "kv_num_heads"));
  // IEEE's square root and division round as Sqrt and Reciprocal do.
  const float scale = call.HasAttribute("scale")
                          ? call.Get<float>("scale")
                          : 1 / std::sqrt(static_cast<float>(query.shape()[3]));
  const Tensor root = ScalarOf(type, std::sqrt(scale));
  const Tensor transposed = Transposed(call, ForEachHead(call, keys, query.shape()[1]));
  Tensors stages(
      2, call.Run("MatMul", {call.Run("Mul", {query, root}), call.Run("Mul", {transposed, root})}));
  if (call.Float("softcap") > 0) {
    const Tensor cap = ScalarOf(type, call.Float("softcap"));
    stages[1] = call.Run("Mul", {call.Run("Tanh", {call.Run("Div", {stages[0], cap})}), cap});
  }
  const Tensor bias = AttentionBias(call, query.shape()[2], keys.shape()[2]);
  const int shown = NormalizedAxis(call.Int("qk_matmul_output_mode"), 4, "qk_matmul_output_mode");
  // Adding zeros changes only the sign of a zero, which Softmax does not see.
  const View spread = View(bias ? bias : ScalarOf(type, 0)).BroadcastTo(stages[1].shape());
  stages.push_back(bias || shown == 2 ? call.Apply(Native::kAdd, stages[1], spread) : stages[1]);
  stages.push_back(call.Cast(
      call.Run("Softmax", {call.Cast(stages[2], call.Type("softmax_precision", type))}), type));
  if (bias) {
    const Tensor sees_nothing =
        call.Run("Equal", {call.Fold(Native::kMax, spread, {3}), ScalarOf(type, -INFINITY)});
    stages[3] = call.Run("Where", {sees_nothing, ScalarOf(type, 0), stages[3]});
  }
  return {LikeFirstInput(call, Mixed(call, stages[3], values)), keys, values, stages[shown]};
}

Tensor FlexAttention(const Call& call) {
  const Tensor& query = call.OfRank(0, "Q", 4, 4);
  const DataType type =
      call.Type("softmax_precision", query.type() == kFloat64 ? kFloat64 : kFloat32);
  const auto modified = [&](std::string_view name, const Tensor& x) {
    if (!call.HasAttribute(name)) return x;
    const Graph& graph = *call.Get<std::shared_ptr<const Graph>>(name);
    ASSAY_REQUIRE(graph.inputs.size() == 1 && graph.outputs.size() == 1,
                  "expected {} to have one input and one output", name);
    if (call.environment().infers_shapes) return Placeholder(TypeOf(x));
    const Tensor y = call.environment().RunSubgraph(graph, {x}, -1)[0];
    ASSAY_REQUIRE(TypeOf(y) == TypeOf(x), "expected {} to give {}, got {}", name,
                  TypeText(TypeOf(x)), TypeText(TypeOf(y)));
    return y;
  };
  const Tensor keys =
      Transposed(call, ForEachHead(call, call.OfRank(1, "K", 4, 4), query.shape()[1]));
  const Tensor scores =
      MatrixProduct(call, query, keys, type,
                    call.HasAttribute("scale") ? call.Float("scale") : UsualScale(call, query));
  const Tensor weights = modified("prob_mod", call.Run("Softmax", {modified("score_mod", scores)}));
  return Mixed(call, weights, call.OfRank(2, "V", 4, 4));
}

Tensor RotaryEmbedding(const Call& call) {
  const Tensor x = ByHead(call, 0, "X", "num_heads");
  const int64_t size = x.shape()[3];
  const int64_t rotated =
      call.Int("rotary_embedding_dim") == 0 ? size : call.Int("rotary_embedding_dim");
  ASSAY_REQUIRE(rotated >= 0 && rotated <= size && rotated % 2 == 0,
                "expected an even rotary_embedding_dim of at most {}, got {}", size, rotated);
  const int64_t half = rotated / 2;
  const auto angles = [&](size_t index) {
    const Tensor cache = call.Has(3) ? call.Run("Gather", {call[index], call[3]}) : call[index];
    ASSAY_REQUIRE(cache.rank() == 3 && cache.shape()[2] >= half,
                  "expected cosines and sines of batch x sequence x {}, got {}", half,
                  ShapeText(cache.shape()));
    return View(call.Run("Unsqueeze", {cache, ListTensor({1})}))
        .Sliced(3, 0, half)
        .BroadcastTo(WithLength(x.shape(), 3, half));
  };
  const View cosines = angles(1);
  const View sines = angles(2);
  const bool interleaved = call.Flag("interleaved");
  const auto part = [&](const View& whole, int64_t which) {
    return interleaved ? whole.Sliced(3, which, half, 2) : whole.Sliced(3, which * half, half);
  };
  const auto times = [&](const View& factor, int64_t which) {
    return call.Apply(Native::kMultiply, factor, part(x, which));
  };
  const Tensor real = call.Apply(Native::kSubtract, times(cosines, 0), times(sines, 1));
  const Tensor imaginary = call.Apply(Native::kAdd, times(sines, 0), times(cosines, 1));
  return LikeFirstInput(call, call.Produce(TypeOf(x), [&](Context& context) {
    Tensor out = x.Clone();
    Copy(real, part(out, 0), context);
    Copy(imaginary, part(out, 1), context);
    return out;
  }));
}

}  // namespace

Operators AttentionOperators() {
  return {
      {"Attention",
       23,
       kComposed,
       "FFft?F?f?i?",
       Attention,
       kKeepsFinite,
       {Flag("is_causal"), Int("kv_num_heads"), Int("left_window_size", -1).Since(25),
        Int("right_window_size", -1).Since(25), Int("q_num_heads"), Int("qk_matmul_output_mode", 0),
        Float("scale"), Float("softcap", 0), TypeCode("softmax_precision")},
       "With s = Sqrt(scale): MatMul(Mul(Q, s), Mul(K, s)), cap with Mul(Tanh(Div(x, softcap)), "
       "softcap), Add the masks, Softmax, MatMul with V. A query that sees no key gives zeros."},
      {"ai.onnx.preview.FlexAttention",
       1,
       kComposed,
       "FFF",
       FlexAttention,
       kPlain,
       {Of(Kind::kGraph, "prob_mod"), Float("scale"), Of(Kind::kGraph, "score_mod"),
        TypeCode("softmax_precision")},
       "The scaled product of Q and K, rounded once; score_mod, Softmax, prob_mod, MatMul with V."},
      {"RotaryEmbedding",
       23,
       kComposed,
       "FFFi?",
       RotaryEmbedding,
       kKeepsFinite,
       {Flag("interleaved"), Int("num_heads"), Int("rotary_embedding_dim", 0)},
       "Sub(Mul(cos, x1), Mul(sin, x2)) and Add(Mul(sin, x1), Mul(cos, x2))."},
  };
}

}  // namespace assay::runtime
