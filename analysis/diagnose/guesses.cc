#include "analysis/diagnose/guesses.h"

#include <algorithm>

#include "analysis/diagnose/fitting.h"
#include "base/text.h"
#include "base/types.h"
#include "runtime/ir/support.h"
#include "runtime/passes/slips.h"

namespace assay::analysis {
namespace {

using runtime::AttributeSpec;
using runtime::Node;
using runtime::Origin;

std::vector<std::string> OtherWords(const Node& node, const AttributeSpec& spec) {
  std::vector<std::string> words = Split(spec.WordsAt(node.opset), " ");
  std::erase(words, TextOf(node, spec.name));
  return words;
}

Shape ListOf(const Node& node, std::string_view name) {
  return std::get<Shape>(ValueOf(node, name).value_or(Shape()));
}

class Lister {
 public:
  explicit Lister(const Examiner& examiner)
      : examiner_(examiner), graph_(examiner.stretch().model.graph) {}

  std::vector<Guess> List() {
    AddSlips();
    std::map<std::string, int> counts;
    ForEachNode(graph_, [&](const Node& node) { ++counts[node.op_type]; });
    // A few runs cover all the nodes of a type, so those come first.
    for (const bool samples : {true, false}) {
      for (const bool by_type : {true, false}) {
        ForEachNode(graph_, [&](const Node& node) {
          if ((Is(node, runtime::kResizes) || Is(node, runtime::kSamples)) != samples ||
              (by_type && counts[node.op_type] == 1))
            return;
          target_ = by_type ? node.op_type : node.Label();
          breadth_ = by_type ? 1 : 0;
          AddFor(node);
        });
      }
    }
    const auto add_substitutes = [&](int breadth) {
      for (const bool by_type : {true, false}) {
        for (const Node& node : graph_.nodes) {
          target_ = by_type ? node.op_type : node.Label();
          breadth_ = breadth + (by_type ? 1 : 0);
          if (!by_type || counts[node.op_type] > 1) AddSubstitutes(node);
        }
      }
    };
    add_substitutes(1);
    AddInputFits();
    add_substitutes(kBroad);
    return guesses_;
  }

 private:
  bool IsNew(const std::string& text) { return listed_.insert(target_ + '\n' + text).second; }

  void Add(const std::vector<std::pair<std::string, runtime::Attribute>>& changes,
           bool overrules_rounding = true, Origin origin = Origin::kOnnx) {
    Settings settings;
    std::string text;
    for (const auto& [name, value] : changes)
      text += settings.emplace_back(runtime::Setting{target_, name, value, origin}).Text();
    if (!IsNew(text)) return;
    guesses_.push_back({[settings](const Settings&, const Tensors&) { return settings; },
                        breadth_ + 2 * static_cast<int>(changes.size() - 1), overrules_rounding});
  }

  // Of guesses that fit equally well, another reading of ONNX is the likeliest, and then an
  // attribute.
  void AddFor(const Node& node) {
    if (!WhyUnsupported(node).empty()) return;
    const std::string mode = TextOf(node, "mode");
    const bool is_nearest = Is(node, runtime::kResizes) && mode == "nearest";
    const auto add_all = [&](std::initializer_list<Origin> origins) {
      for (const AttributeSpec& spec : SchemaOf(node)->attributes) {
        if (!spec.is_guessed || std::ranges::count(origins, spec.origin) == 0 ||
            !(spec.needed_mode.empty() || spec.needed_mode == mode))
          continue;
        // Ties that all fall the other way look like another nearest mode.
        AddOthers(node, spec, !is_nearest || spec.origin == Origin::kConvention);
      }
    };
    add_all({Origin::kConvention});
    add_all({Origin::kOnnx, Origin::kBorrowed});
    if (Is(node, runtime::kResizes)) AddNearestVariants(node, is_nearest);
    add_all({Origin::kFault});
    if (SpecOf(node, "auto_pad") != nullptr) AddPaddings(node);
    if (SpecOf(node, "axis_rule") != nullptr) AddAxes(node);
    // An SDK without output_padding may pad its result with zeros instead, at the wrong end.
    if (const Shape extra =
            SpecOf(node, "output_padding") != nullptr ? ListOf(node, "output_padding") : Shape();
        breadth_ == 0 && std::ranges::count(extra, 0) < std::ssize(extra))
      Add({{"shift", extra}}, false, Origin::kSlip);
  }

  // The default axis changed with the rule, and a converter may forget that it has moved the
  // channels.
  void AddAxes(const Node& node) {
    for (const int64_t axis : {-1, 1, 2}) {
      if (std::to_string(axis) == TextOf(node, "axis")) continue;
      breadth_ += 2;
      Add({{"axis", axis}});
      Add({{"axis", axis}, {"axis_rule", "other_opset"}});
      breadth_ -= 2;
    }
  }

  void AddOthers(const Node& node, const AttributeSpec& spec, bool overrules_rounding) {
    const std::string name(spec.name);
    if (spec.kind == runtime::Kind::kFloat) return AddFit(node, name, spec.probe);
    for (const std::string& word : OtherWords(node, spec))
      Add({{name, ParseAttribute(spec.kind, word)}}, overrules_rounding, spec.origin);
  }

  // Neither change alone need come any closer.
  void AddNearestVariants(const Node& node, bool is_nearest) {
    if (!is_nearest)
      return Add({{"mode", "nearest"},
                  {"coordinate_transformation_mode", "asymmetric"},
                  {"nearest_mode", "floor"}},
                 false);
    for (const char* coordinates : {"half_pixel", "asymmetric", "align_corners"}) {
      if (coordinates == TextOf(node, "coordinate_transformation_mode")) continue;
      for (const std::string& rule : OtherWords(node, *SpecOf(node, "nearest_mode")))
        Add({{"coordinate_transformation_mode", coordinates}, {"nearest_mode", rule}}, false);
    }
  }

  void AddFit(const Node& node, const std::string& name, double probe) {
    if (!IsNew(name)) return;
    const double current = ParseDouble(TextOf(node, name)).value_or(0);
    guesses_.push_back({[&examiner = examiner_, setting = runtime::Setting{target_, name}, current,
                         probe](const Settings& accepted, const Tensors& outputs) {
                          return FitAttribute(examiner, accepted, outputs, setting, current,
                                              current + probe);
                        },
                        breadth_, true, true});
  }

  void AddPaddings(const Node& node) {
    const std::string auto_pad = TextOf(node, "auto_pad");
    if (auto_pad == "SAME_UPPER") return Add({{"auto_pad", "SAME_LOWER"}});
    if (auto_pad == "SAME_LOWER") return Add({{"auto_pad", "SAME_UPPER"}});
    const Shape pads = ListOf(node, "pads");
    if (breadth_ > 0 || std::ranges::count(pads, 0) == std::ssize(pads) || pads.size() % 2 != 0)
      return;
    Shape swapped = pads;
    std::rotate(swapped.begin(), swapped.begin() + std::ssize(pads) / 2, swapped.end());
    Shape paired;  // As if each axis's begin and end stood together.
    for (size_t i = 0; i < pads.size(); ++i)
      paired.push_back(pads[2 * i % pads.size() + 2 * i / pads.size()]);
    for (const Shape& other : {swapped, paired}) {
      if (other != pads) Add({{"pads", other}});
    }
    // TensorFlow's padding differs from symmetric padding under a stride.
    const Shape strides = ListOf(node, "strides");
    if (std::ranges::count(strides, 1) < std::ssize(strides)) Add({{"auto_pad", "SAME_UPPER"}});
  }

  void AddSubstitutes(const Node& node) {
    if (!WhyUnsupported(node).empty() || node.inputs.empty() || node.outputs.empty() ||
        !examiner_.stretch().data.contains(node.outputs[0]))
      return;
    const TensorMap& inputs = examiner_.stretch().inputs;
    const bool has_int64 = std::ranges::any_of(node.inputs, [&](const std::string& name) {
      return inputs.contains(name) && inputs.at(name).type() == DataType::kInt64;
    });
    if (has_int64 && target_ != node.op_type) Add({{"integers", "int32"}}, false, Origin::kSlip);
    using enum runtime::Substitute::Kind;
    for (const auto& [name, kind] : runtime::SubstitutesFor(node)) {
      if ((kind == kRare) == (breadth_ >= kBroad))
        Add({{"computed_as", name}}, kind == kClose, Origin::kSlip);
    }
  }

  void AddInputFits() {
    for (const std::string& name : examiner_.stretch().model_inputs) {
      for (const bool per_channel : {false, true}) {
        const auto make = [=, &examiner = examiner_](const Settings& accepted, const Tensors&) {
          return FitInputScale(examiner, accepted, name, per_channel);
        };
        guesses_.push_back({make, kBroad + (per_channel ? 2 : 1), false, true});
      }
    }
  }

  void AddLayoutSlips(const Tensor& tensor) {
    if (tensor.rank() < 3) return;
    for (const char* layout : {"channels_last", "channels_first"})
      Add({{"layout", layout}}, false, Origin::kSlip);
    if (tensor.rank() == 4) Add({{"layout", "columns_first"}}, false, Origin::kSlip);
    if (tensor.shape()[1] == 3) Add({{"channel_order", Shape{2, 1, 0}}}, false, Origin::kSlip);
    if (tensor.shape().back() == 3)
      Add({{"last_axis_order", Shape{2, 1, 0}}}, false, Origin::kSlip);
  }

  void AddSlips() {
    const Stretch& stretch = examiner_.stretch();
    breadth_ = 1;
    for (const std::string& name : stretch.model_inputs) {
      target_ = name;
      AddLayoutSlips(stretch.inputs.at(name));
      for (const float factor : {255.0F, 1 / 255.0F}) {
        if (IsFloat(stretch.inputs.at(name).type()))
          Add({{"factor", std::vector{factor}}}, false, Origin::kSlip);
      }
    }
    for (const Node& node : graph_.nodes) {
      const size_t at =
          std::ranges::find(graph_.outputs, node.outputs[0], &runtime::ValueInfo::name) -
          graph_.outputs.begin();
      if (at == graph_.outputs.size()) continue;
      target_ = node.Label();
      AddLayoutSlips(stretch.vendor[at]);
      for (const bool per_channel : {false, true}) {
        const auto make = [=, label = target_, theirs = stretch.vendor[at]](
                              const Settings&, const Tensors& outputs) {
          return outputs.empty() ? Settings() : FitFactor(label, outputs[at], theirs, per_channel);
        };
        guesses_.push_back({make, per_channel ? kBroad : kBroad - 1, !per_channel, true});
      }
      guesses_.push_back({[=, label = target_, theirs = stretch.vendor[at]](
                              const Settings&, const Tensors& outputs) {
                            return outputs.empty() ? Settings()
                                                   : FitOffset(label, outputs[at], theirs);
                          },
                          kBroad - 1, true, true});
    }
  }

  const Examiner& examiner_;
  const runtime::Graph& graph_;
  std::string target_;
  int breadth_ = 0;
  std::set<std::string> listed_;
  std::vector<Guess> guesses_;
};

}  // namespace

std::vector<Guess> GuessesFor(const Examiner& examiner) { return Lister(examiner).List(); }

}  // namespace assay::analysis
