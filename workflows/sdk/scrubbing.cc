#include "workflows/sdk/scrubbing.h"

#include "analysis/measure/elements.h"
#include "base/attempt.h"
#include "kernels/elementwise/elementwise.h"
#include "runtime/exec/random.h"
#include "runtime/ir/index.h"
#include "runtime/ir/schema.h"

namespace assay::workflows {
namespace {

using runtime::Attribute;
using runtime::Graph;
using runtime::Model;
using runtime::Node;
using runtime::ValueInfo;

// Enough for the pads of a tensor of the highest rank.
constexpr int64_t kLongestSetting = 2 * kMaxRank;

// From this input on, these operators take lengths, axes and counts, which may be sent as they are.
// The list is spelt out, and not read from the schemas, so that a new operator's inputs are private
// until someone has decided otherwise.
constexpr std::pair<size_t, std::string_view> kFirstSetting[] = {
    {0, "BlackmanWindow ConstantOfShape HammingWindow HannWindow If Range"},
    {1,
     "AffineGrid CenterCropPad Col2Im CumSum DFT Expand Reshape Resize Slice Split SplitToSequence "
     "Squeeze Tile TopK Trilu Unsqueeze Upsample ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp "
     "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"},
    {2, "MaxUnpool"}};

bool IsSettingOf(const Node& node, size_t input) {
  if (!node.domain.empty()) return false;
  if (node.op_type == "Pad" || node.op_type == "STFT") return input == 1 || input == 3;
  if (node.op_type == "OneHot") return input == 1;
  return std::ranges::any_of(kFirstSetting, [&](const auto& row) {
    return input >= row.first && IsAmong(node.op_type, row.second);
  });
}

// Whether every use of the tensor is as such a setting, or to work one out.
bool OnlySetsShapes(const std::string& tensor, const runtime::GraphIndex& index) {
  const auto sets_shapes = [&](const Node* reader) {
    bool is_setting = true;
    for (size_t i = 0; i < reader->inputs.size(); ++i)
      is_setting &= reader->inputs[i] != tensor || IsSettingOf(*reader, i);
    return is_setting || (IsAmong(reader->op_type,
                                  "Add Cast Concat Div Equal Gather Identity Mul Not Reshape Slice "
                                  "Squeeze Sub Transpose Unsqueeze Where") &&
                          OnlySetsShapes(reader->outputs[0], index));
  };
  return !index.IsOutput(tensor) && !index.ReadersOf(tensor).empty() &&
         std::ranges::all_of(index.ReadersOf(tensor), sets_shapes);
}

// One small number, as in x[:, 0] or shape[2].
bool IsIndex(const Tensor& x) {
  return x.type() == DataType::kInt64 && x.size() == 1 && x.values<int64_t>()[0] >= -kMaxRank &&
         x.values<int64_t>()[0] <= kMaxRank;
}

// The attributes that may hold weights, as a tensor. Null for the others.
Tensor WeightsIn(const Node& node, const std::string& key, const Attribute& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* list = std::get_if<std::vector<float>>(&value))
    return key == "scales" && Is(node, runtime::kResizes)
               ? Tensor()
               : Tensor::From({std::ssize(*list)}, *list);
  const bool is_constant = node.op_type == "Constant";
  if (const auto* list = std::get_if<runtime::IntList>(&value);
      list != nullptr && (is_constant || std::ssize(*list) > kLongestSetting))
    return Tensor::From({std::ssize(*list)}, *list);
  if (const auto* number = std::get_if<float>(&value); number != nullptr && is_constant)
    return Tensor::From({}, std::vector{*number});
  if (const auto* number = std::get_if<int64_t>(&value); number != nullptr && is_constant)
    return Tensor::From({}, std::vector{*number});
  return {};
}

Attribute AsKind(runtime::Kind kind, const Tensor& x) {
  if (kind == runtime::Kind::kFloat) return x.values<float>()[0];
  if (kind == runtime::Kind::kInt) return x.values<int64_t>()[0];
  if (kind == runtime::Kind::kFloats)
    return std::vector(x.values<float>().begin(), x.values<float>().end());
  if (kind == runtime::Kind::kInts)
    return runtime::IntList(x.values<int64_t>().begin(), x.values<int64_t>().end());
  return x;
}

// How many sets of made-up values are tried: two random ones, then all ones, then all zeros.
constexpr int kStandIns = 4;

// A stand-in with values of a similar magnitude and sign. Its bounds give away only a power of two.
Tensor MadeUp(const Tensor& x, const std::string& name, int attempt) {
  const analysis::Elements values(x);
  bool has_negatives = false;
  double largest = 0;
  for (int64_t i = 0; i < values.size(); ++i) {
    has_negatives |= values[i] < 0;
    if (std::isfinite(values[i])) largest = std::max(largest, std::abs(values[i]));
  }
  if (attempt >= 2 || largest == 0) {
    kernels::Context context;
    return Cast(Tensor::From(x.shape(), std::vector<float>(x.size(), attempt == 2 ? 1 : 0)),
                x.type(), context);
  }
  if (!IsFloat(x.type()) && SizeOf(x.type()) == 1)
    return runtime::RandomTensor(TypeOf(x), attempt, name);
  // Rounding down keeps indices in range.
  const double high = std::exp2(IsFloat(x.type()) ? std::round(std::log2(largest))
                                                  : std::min(std::floor(std::log2(largest)), 52.0));
  const double least = IsFloat(x.type()) ? high / 16 : 0;
  return runtime::RandomTensor(TypeOf(x), attempt, name, {{has_negatives ? -high : least, high}});
}

// Something private, by the name that --allow takes.
struct Secret {
  enum Kind { kName, kValues, kDomain, kOperator, kAttribute };

  Kind kind;
  std::string name;

  auto operator<=>(const Secret&) const = default;
  std::string Text() const {
    constexpr const char* kWords[] = {"the name", "the values of", "the domain", "the operator of",
                                      "a private attribute of"};
    return fmt::format("{} {}", kWords[kind], Quoted(name));
  }
};

// The number of the stand-in that each secret gets, or kOriginal. A secret that is not listed gets
// the first.
using Choices = std::map<Secret, int>;
constexpr int kOriginal = -1;

// Starts from an empty model, so that whatever it does not know of is left out.
class Rebuilder {
 public:
  Rebuilder(const Trial& original, const Choices& choices)
      : index_(original.model.graph), choices_(choices) {
    model.graph = Rebuilt(original.model.graph);
    if (original.model.opsets.contains("")) model.opsets[""] = original.model.opsets.at("");
    for (const auto& [name, x] : original.inputs)
      inputs[Name(name)] = Values(name, x, /*is_constant=*/false);
  }

  Model model;
  TensorMap inputs;
  std::set<Secret> secrets;
  LeakDetector detector;

 private:
  int ChoiceFor(const Secret& secret) {
    secrets.insert(secret);
    return choices_.contains(secret) ? choices_.at(secret) : 0;
  }

  std::string Name(const std::string& name) {
    if (name.empty()) return name;
    if (ChoiceFor({Secret::kName, name}) == kOriginal) {
      detector.AddPublicWord(name);
      return name;
    }
    detector.AddSecretName(name);
    const auto [found, is_new] = names_.try_emplace(name, fmt::format("t{}", names_.size() + 1));
    while (is_new && choices_.contains({Secret::kName, found->second})) found->second += '_';
    return found->second;
  }

  Tensor Values(const std::string& name, const Tensor& x, bool is_constant) {
    const bool is_setting =
        is_constant && x.size() <= kLongestSetting && (IsIndex(x) || OnlySetsShapes(name, index_));
    const int choice = is_setting || x.size() == 0 ? kOriginal : ChoiceFor({Secret::kValues, name});
    if (choice == kOriginal) {
      detector.AddPublic(x);
      return x;
    }
    detector.AddSecret(name, x);
    Tensor made_up = MadeUp(x, std::to_string(tensors_made_++), choice);
    detector.AddPublic(made_up);
    return made_up;
  }

  ValueInfo Rebuilt(const ValueInfo& value) {
    ValueInfo copy{.name = Name(value.name),
                   .type = value.type,
                   .is_sequence = value.is_sequence,
                   .is_optional = value.is_optional};
    if (!value.dimensions) return copy;
    copy.dimensions.emplace();
    for (const auto& [length, symbol] : *value.dimensions)
      copy.dimensions->push_back({length, length ? "" : Name(symbol)});
    return copy;
  }

  // Nothing if it is left out.
  std::optional<Attribute> Rebuilt(const Node& node, const std::string& key,
                                   const Attribute& value) {
    const runtime::AttributeSpec* spec = SpecOf(node, key);
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&value);
        graph != nullptr && spec != nullptr)
      return std::make_shared<const Graph>(Rebuilt(**graph));
    if (const Tensor weights = WeightsIn(node, key, value); weights && spec != nullptr)
      return AsKind(KindOf(value), Values(node.outputs.at(0), weights,
                                          /*is_constant=*/node.op_type.starts_with("Constant")));
    // Free text is private, but for what assay itself has parsed.
    const bool is_text =
        KindOf(value) == runtime::Kind::kString || KindOf(value) == runtime::Kind::kStrings;
    const bool is_public = spec != nullptr && KindOf(value) != runtime::Kind::kType &&
                           (!is_text || !spec->words.empty() ||
                            IsAmong(key, "activation activations equation format"));
    if (!is_public && ChoiceFor({Secret::kAttribute, node.Label()}) != kOriginal) {
      if (is_text) detector.AddSecretName(runtime::AttributeText(value));
      return std::nullopt;
    }
    if (is_text) detector.AddPublicWord(runtime::AttributeText(value));
    return value;
  }

  Node Rebuilt(const Node& node) {
    const runtime::Operator* schema = SchemaOf(node);
    Node copy{.name = Name(node.name),
              .op_type = node.op_type,
              .domain = node.domain,
              .opset = node.opset};
    // No operator can stand in for a private one. The placeholder makes the trial fail, so that the
    // user is asked for --allow.
    if ((schema == nullptr || Is(node, runtime::kUsersOwn)) &&
        ChoiceFor({Secret::kOperator, node.Label()}) != kOriginal)
      copy.op_type = "Private";
    const bool has_public_domain =
        schema != nullptr && schema->name == node.QualifiedType() && !Is(node, runtime::kUsersOwn);
    if (!has_public_domain && !node.domain.empty() &&
        ChoiceFor({Secret::kDomain, node.domain}) != kOriginal) {
      detector.AddSecretName(node.domain);
      copy.domain = "custom";
    }
    model.opsets[copy.domain] = node.opset;
    detector.AddPublicWord(copy.QualifiedType());
    for (const std::string& name : node.inputs) copy.inputs.push_back(Name(name));
    for (const std::string& name : node.outputs) copy.outputs.push_back(Name(name));
    for (const auto& [key, value] : node.attributes) {
      std::optional<Attribute> rebuilt = Rebuilt(node, key, value);
      if (!rebuilt) continue;
      detector.AddPublicWord(key);
      copy.attributes[key] = *std::move(rebuilt);
      if (node.chosen.contains(key)) copy.chosen.insert(key);
    }
    return copy;
  }

  Graph Rebuilt(const Graph& graph) {
    Graph copy;
    for (const ValueInfo& input : graph.inputs) copy.inputs.push_back(Rebuilt(input));
    for (const auto& [name, x] : graph.initializers)
      copy.initializers[Name(name)] = Values(name, x, /*is_constant=*/true);
    for (const Node& node : graph.nodes) copy.nodes.push_back(Rebuilt(node));
    for (const ValueInfo& output : graph.outputs) copy.outputs.push_back(Rebuilt(output));
    SortNodes(copy);
    return copy;
  }

  const runtime::GraphIndex index_;
  const Choices& choices_;
  std::map<std::string, std::string> names_;
  int tensors_made_ = 0;
};

class StandInSearch {
 public:
  StandInSearch(const Trial& original, const Fails& fails) : original_(original), fails_(fails) {}

  // Replaces as many of the secrets as possible while the SDK still fails, by halving the list.
  void Replace(std::span<const Secret> secrets) {
    const bool has_values = std::ranges::count(secrets, Secret::kValues, &Secret::kind) > 0;
    const int attempts = has_values && secrets.size() == 1 ? kStandIns : 1;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      Choices next = choices;
      for (const Secret& secret : secrets) next[secret] = attempt;
      if (Try(next)) return;
    }
    if (secrets.size() < 2) return;
    Replace(secrets.first(secrets.size() / 2));
    Replace(secrets.subspan(secrets.size() / 2));
  }

  bool Try(const Choices& next) {
    Rebuilder rebuilt(original_, next);
    Trial trial;
    if (!SucceedsIfAffordable([&] { trial = TrialOf(rebuilt.model, rebuilt.inputs, {}); }) ||
        !fails_(trial))
      return false;
    choices = next;
    best = {std::move(trial), {}, std::move(rebuilt.detector)};
    return true;
  }

  Choices choices;
  std::optional<Scrubbing> best;

 private:
  const Trial& original_;
  const Fails& fails_;
};

}  // namespace

Scrubbing Scrubbed(const Trial& trial, const std::vector<std::string>& allowed,
                   const Fails& fails) {
  const std::set<Secret> all = Rebuilder(trial, {}).secrets;
  const auto is_allowed = [&](const Secret& secret) {
    return std::ranges::count(allowed, secret.name) > 0;
  };
  // What the user allows comes last, so that it stays only if nothing else will do.
  std::vector<Secret> secrets(all.begin(), all.end());
  std::stable_partition(secrets.begin(), secrets.end(), std::not_fn(is_allowed));
  StandInSearch search(trial, fails);
  for (const Secret& secret : secrets) search.choices[secret] = kOriginal;
  search.Replace(secrets);
  ASSAY_REQUIRE(search.best || search.Try(search.choices),
                "nothing was written, since the failure needs something that --scrub always leaves "
                "out, such as the model's metadata");
  std::vector<std::string> needed;
  std::set<std::string> flags;
  for (const auto& [secret, choice] : search.choices) {
    if (choice != kOriginal) continue;
    if (is_allowed(secret)) {
      search.best.value().left.push_back(secret.Text());
    } else {
      needed.push_back(secret.Text());
      flags.insert(vendors::ShellWord(secret.name));
    }
  }
  ASSAY_REQUIRE(needed.empty(),
                "nothing was written, since the SDK did not fail in the same way without {}; if "
                "the vendor may see that, add --allow {}",
                Join(needed, ", "), Join({flags.begin(), flags.end()}, " "));
  return std::move(search.best).value();
}

void RequireAllowedNamesExist(const Model& model, const std::vector<std::string>& allowed) {
  if (allowed.empty()) return;
  std::vector<std::string> names;
  for (const Secret& secret : Rebuilder({model}, {}).secrets) names.push_back(secret.name);
  for (const std::string& name : allowed) {
    ASSAY_REQUIRE(std::ranges::count(names, name) > 0, "--allow {} names nothing in the model{}",
                  Quoted(name), Suggestion(name, names));
  }
}

}  // namespace assay::workflows
