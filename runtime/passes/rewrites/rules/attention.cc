// Rules that write attention as matrix products and a Softmax, and those for rotary embeddings and
// causal convolutions.

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

// From [batch, positions, heads * channels] to [batch, heads, positions, channels].
Term ByHead(const Term& x, int64_t heads) {
  if (x.rank() == 4) return x;
  return Transpose(Reshape(x, {x.length(0), x.length(1), heads, x.length(2) / heads}),
                   {0, 2, 1, 3});
}

// In grouped-query attention, several query heads share one head of keys and values.
Term RepeatedForQueryHeads(const Term& x, int64_t heads) {
  IntList sources = Iota(0, heads);
  for (int64_t& owner : sources) owner /= heads / x.length(1);
  return Take(x, 1, sources);
}

// What the mask and is_causal add to the scores, which have that type. Left out if there is
// neither.
Term AttentionBias(Formula& f, DataType type, const Term& queries, const Term& keys) {
  const Term blocked = f.Scalar(type, -INFINITY);
  const int64_t key_count = keys.length(2);
  Term bias;
  if (const Term mask = f[3]) {
    bias =
        mask.type() == kBool ? f.Op("Where", {mask, f.Scalar(type, 0), blocked}) : Cast(mask, type);
    bias = PadAxis(bias, bias.rank() - 1, 0, key_count - bias.length(-1), "constant", blocked);
  }
  if (!f.call().Flag("is_causal")) return bias;
  const int64_t past = f[4] ? f[4].length(2) : 0;
  std::vector<double> causal(queries.length(2) * key_count);
  for (int64_t i = 0; i < std::ssize(causal); ++i)
    causal[i] = i % key_count > i / key_count + past ? -INFINITY : 0;
  return Plus(bias, f.Numbers(type, {queries.length(2), key_count}, causal));
}

Terms Attention(Formula& f) {
  const Call& call = f.call();
  Need(f.node().domain.empty());
  Need(!f[6] && call.Int("left_window_size") < 0 && call.Int("right_window_size") < 0,
       "it has windows or padded keys");
  const Term queries = ByHead(f[0], call.Int("q_num_heads", 1));
  const auto after_past = [&](size_t own, size_t past) {
    const Term x = ByHead(f[own], call.Int("kv_num_heads", 1));
    return f[past] ? Concat({f[past], x}, 2) : x;
  };
  const Term keys = after_past(1, 4);
  const Term values = after_past(2, 5);
  const int64_t heads = queries.length(1);
  const double scale =
      call.HasAttribute("scale") ? call.Float("scale") : 1 / std::sqrt(queries.length(3));
  Term scores =
      Apply("MatMul", queries * scale, Transpose(RepeatedForQueryHeads(keys, heads), {0, 1, 3, 2}));
  if (const double cap = call.Float("softcap"); cap > 0) scores = Apply("Tanh", scores / cap) * cap;
  const DataType type = scores.type();
  const Term bias = AttentionBias(f, type, queries, keys);
  Term weights = Apply("Softmax", Plus(scores, bias));
  if (f[3]) {
    // A query whose keys are all masked gives zeros, where Softmax gives NaN.
    const Term sees_a_key = Apply("Greater", Reduce("ReduceMax", bias, {-1}), -double{INFINITY});
    weights = Where(sees_a_key, weights, 0);
  }
  const Term mixed =
      Apply("MatMul", Cast(weights, values.type()), RepeatedForQueryHeads(values, heads));
  return {f[0].rank() == 4 ? mixed : Transpose(mixed, {0, 2, 1, 3}), keys, values};
}

// ONNX Runtime's MultiHeadAttention is ONNX's Attention, after its bias is added to each input.
Terms MultiHead(Formula& f) {
  Need(!f[4] && !f[8] && f[1].rank() == 3, "it has a padding mask, or keys that come by head");
  Terms inputs;
  for (int64_t start = 0; inputs.size() < 3; start += inputs.back().length(2)) {
    const Term x = f[inputs.size()];
    inputs.push_back(f[3] ? x + Slice(f[3], 0, start, x.length(2)) : x);
  }
  Need(!f.call().Flag("unidirectional") || f[0].length(1) == f[1].length(1));
  inputs.insert(inputs.end(), {f[5], f[6], f[7]});
  Node node = NodeOfType("Attention");
  node.outputs = f.node().outputs;
  const int64_t heads = f.call().Int("num_heads");
  node.attributes = {{"q_num_heads", heads},
                     {"kv_num_heads", heads},
                     {"is_causal", f.call().Int("unidirectional")}};
  if (f.call().HasAttribute("scale") && f.call().Float("scale") != 0)
    node.attributes["scale"] = f.call().Get<float>("scale");
  return f.Emit(node, inputs);
}

Term Rotary(Formula& f) {
  const Call& call = f.call();
  const Term x = ByHead(f[0], call.Int("num_heads", 1));
  const int64_t size = x.length(3);
  const int64_t half =
      (call.Int("rotary_embedding_dim") == 0 ? size : call.Int("rotary_embedding_dim")) / 2;
  const auto angles = [&](size_t input) {
    const Term all = f[3] ? Apply("Gather", f[input], f[3]) : f[input];
    return Reshape(Slice(all, 2, 0, half), {all.length(0), 1, all.length(1), half});
  };
  const bool interleaves = call.Flag("interleaved");
  const Term first = Slice(x, 3, 0, half, interleaves ? 2 : 1);
  const Term second = Slice(x, 3, interleaves ? 1 : half, half, interleaves ? 2 : 1);
  const Term cosines = angles(1);
  const Term sines = angles(2);
  Terms parts = {cosines * first - sines * second, sines * first + cosines * second};
  if (interleaves) {
    for (Term& part : parts) part = Reshape(part, {part.size(), 1});
    parts = {Reshape(Concat(parts, 1), WithLength(x.shape(), 3, 2 * half))};
  }
  if (2 * half < size) parts.push_back(Slice(x, 3, 2 * half, size - 2 * half));
  return f[0].rank() == 4 ? Concat(parts, 3) : Transpose(Concat(parts, 3), {0, 2, 1, 3});
}

Terms CausalConv(Formula& f) {
  const int64_t dilation = f.call().Int("dilation");
  const int64_t history = (f[1].length(2) - 1) * dilation;
  const Term padded = f[3] ? Concat({f[3], f[0]}, 2) : PadAxis(f[0], 2, history, 0);
  const Term y = f.Op("Conv", {padded, f[1], f[2]},
                      {{"group", f[0].length(1)}, {"dilations", IntList{dilation}}});
  return {f.call().Choice("activation") == "none" ? y : Apply("Swish", y),
          Slice(padded, 2, f[0].length(2), history)};
}

}  // namespace

Rules AttentionRules() {
  return {
      {"attention_as_products", "Attention", Attention, kEqualOverReals},
      {"multi_head_as_attention", "MultiHeadAttention", MultiHead, kEqualOverReals},
      {"rotary_as_formula", "RotaryEmbedding", Rotary, kSameBits},
      {"causal_conv_as_conv", "CausalConvWithState", CausalConv, kSameBits},
  };
}

}  // namespace assay::runtime::rewrites
