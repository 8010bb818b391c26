// The hazards of nodes that trouble most SDKs, as their documents and users' reports show.

#include <algorithm>

#include "analysis/inspect/example_shapes.h"
#include "analysis/inspect/hazards.h"
#include "base/text.h"
#include "runtime/ir/index.h"
#include "runtime/ir/support.h"
#include "runtime/ops/resize_plan.h"

namespace assay::analysis {
namespace {

using runtime::Node;

class NodeChecker {
 public:
  NodeChecker(const runtime::Graph& graph, TensorMap tensors, std::vector<Hazard>& hazards)
      : index_(graph), tensors_(std::move(tensors)), hazards_(hazards) {}

  void Check(const Node& node) {
    if (const std::string reason = WhyUnsupported(node); !reason.empty()) {
      const std::string subject = Printable(node.QualifiedType()) + ": " + reason;
      Add(node, "unsupported", subject, fmt::format("assay cannot run {}.", subject),
          "Cut around it with `assay extract`.");
    }
    if (Is(node, runtime::kShapeFromData)) {
      Add(node, "shape_from_data", node.op_type,
          node.op_type +
              " gives a result whose shape depends on data. Most NPU compilers need fixed shapes.",
          "`assay rewrite --target NAME --split` leaves it to the host.");
    }
    if (!node.Subgraphs().empty()) {
      Add(node, "control_flow", node.op_type,
          node.op_type +
              " has a subgraph. Most NPU compilers lack control flow, and others need its shapes "
              "to stay the same.",
          "`assay rewrite --without " + node.op_type + "` folds or unrolls it where it can.");
    }
    if (Is(node, runtime::kSamples) && node.domain.empty()) CheckGridSample(node);
    if (Is(node, runtime::kResizes)) CheckResize(node);
    if (!Is(node, runtime::kSamples)) CheckRank(node);
    if (!node.domain.empty() && SchemaOf(node) != nullptr) {
      Add(node, "plugin_operator", node.QualifiedType(),
          Printable(node.QualifiedType()) +
              " is not one of ONNX's own operators, so most converters refuse it.",
          "Rewrite it with ONNX's operators, unless the SDK has the plugin.",
          {.without = SchemaOf(node)->name});
    }
    if (node.op_type == "BatchNormalization" && !node.inputs.empty()) CheckBatchNormalization(node);
  }

 private:
  void Add(const Node& node, const std::string& kind, const std::string& subject,
           const std::string& message, const std::string& advice, const Remedy& remedy = {}) {
    AddHazard({kind, subject, {node.Label()}, message, advice, remedy}, hazards_);
  }

  // Absent if not even its shape is known.
  Tensor Input(const Node& node, size_t index) const {
    const auto found =
        index < node.inputs.size() ? tensors_.find(node.inputs[index]) : tensors_.end();
    return found != tensors_.end() ? found->second : Tensor();
  }

  void CheckRank(const Node& node) {
    if (Is(node, runtime::kConvolves) &&
        (Input(node, 1).rank() > 4 || Split(TextOf(node, "kernel_shape"), ",").size() > 2)) {
      Add(node, "conv_3d", "",
          "3-D convolution. Many NPU toolchains lack it, or run it on the CPU.",
          "Test the SDK with `assay verify`, or rewrite it as a 2-D Conv.", {.max_rank = 4});
    } else if (Input(node, 0).rank() > 4) {
      Add(node, "rank_above_4", "", "A tensor has more than 4 axes, which many NPUs lack.",
          "Test the SDK with `assay verify`, or rewrite it with merged axes.", {.max_rank = 4});
    }
  }

  void CheckBatchNormalization(const Node& node) {
    const Node* producer = index_.ProducerOf(node.inputs[0]);
    const Remedy remedy{.without = "BatchNormalization"};
    if (producer != nullptr && Is(*producer, runtime::kConvolves)) {
      Add(node, "unfolded_batch_normalization", "after a Conv",
          "BatchNormalization is not folded into the Conv before it. Vendors fold it, which moves "
          "the rounding and hides the Conv's output.",
          "Compare after the BatchNormalization, or fold it when exporting.", remedy);
    } else {
      Add(node, "unfolded_batch_normalization", "alone",
          "BatchNormalization stands alone. Some converters take it only after a Conv, or only at "
          "rank 4.",
          "Rewrite it as Mul and Add if it is refused.", remedy);
    }
  }

  void CheckGridSample(const Node& node) {
    const int rank = std::max(Input(node, 0).rank(), Input(node, 1).rank());
    if (rank > 0 && rank != 4) {
      const std::string subject = fmt::format("rank {} in opset {}", rank, node.opset);
      const Remedy remedy = rank > 4 ? Remedy{.max_rank = 4} : Remedy{.without = "GridSample"};
      if (node.opset < 20) {
        Add(node, "grid_sample_rank", subject,
            fmt::format("GridSample has rank {}, but opset {} defines it for rank 4 only.", rank,
                        node.opset),
            "Export at opset 20 or later, and test the SDK with `assay probe`.", remedy);
      } else {
        Add(node, "grid_sample_rank", subject,
            fmt::format(
                "GridSample has rank {}. That is legal, but many converters take rank 4 only.",
                rank),
            "Test the SDK with `assay probe`; it may need a plugin.", remedy);
      }
    }
    if (node.opset >= 20 && TextOf(node, "mode") != "nearest") {
      Add(node, "grid_sample_mode_name", "",
          "Opset 20 renamed GridSample's modes. A parser that knows only the old names was "
          "reported to run nearest instead.",
          "Check the result with `assay diagnose`, or export a rank 4 GridSample at opset 16.");
    }
  }

  void CheckResize(const Node& node) {
    const bool is_legacy = IsLegacyResize(node);
    const std::string mode = TextOf(node, "mode");
    std::string variant =
        fmt::format("{} with mode={}, coordinate_transformation_mode={}", node.op_type, mode,
                    TextOf(node, "coordinate_transformation_mode"));
    if (mode == "nearest" && !is_legacy)
      variant += ", nearest_mode=" + TextOf(node, "nearest_mode");
    if (TextOf(node, "antialias") != "0") variant += ", antialias=1";
    Add(node, "resize_modes", variant,
        Printable(variant) +
            ". SDKs support only some combinations, and some silently run another.",
        "Test the SDK with `assay probe`; `assay bench resize` shows what a swap costs.",
        {.without = "Resize"});
    const Tensor scales = Input(node, is_legacy ? 1 : 2);
    if (scales && scales.size() == 0) {
      Add(node, "resize_empty_scales", "",
          "Resize has an empty tensor as `scales`, beside `sizes`. Some parsers read it as if it "
          "held scales.",
          "Export at opset 13 or later, where it is left out, or give scales instead of sizes.");
    }
    if (runtime::IsPlaceholder(scales) || runtime::IsPlaceholder(Input(node, 3))) {
      Add(node, "resize_from_input", "",
          "Resize takes its scales or sizes from the values of an input, so shapes depend on data.",
          "Make that input a constant before converting.", {.needs_inputs = true});
    }
  }

  runtime::GraphIndex index_;
  TensorMap tensors_;
  std::vector<Hazard>& hazards_;
};

}  // namespace

void AddHazard(const Hazard& hazard, std::vector<Hazard>& hazards) {
  const auto same = std::ranges::find_if(hazards, [&](const Hazard& other) {
    return other.kind == hazard.kind && other.subject == hazard.subject;
  });
  if (same == hazards.end()) {
    hazards.push_back(hazard);
  } else {
    same->nodes.insert(same->nodes.end(), hazard.nodes.begin(), hazard.nodes.end());
  }
}

std::vector<Hazard> FindHazards(const runtime::Model& model, const DeclaredInputs& inputs,
                                const runtime::Inference& shapes) {
  std::vector<Hazard> hazards = FindInputHazards(model.graph, inputs);
  NodeChecker checker(model.graph, WithExampleShapes(model.graph, inputs, shapes.tensors), hazards);
  ForEachNode(model.graph, [&](const Node& node) { checker.Check(node); });
  // Shape inference gives only a text for each of these, so that is their subject too.
  for (const auto& [kind, node, text] : shapes.warnings) {
    if (kind != runtime::Warning::Kind::kReadingsDiffer) continue;
    AddHazard({"conventions_differ",
               text,
               {node->Label()},
               text,
               "Find the vendor's reading with `assay diagnose`, and make the golden with it."},
              hazards);
  }
  for (const auto& [node, text] : shapes.errors) {
    AddHazard({"invalid_node",
               text,
               {node->Label()},
               text,
               "Check the input shapes, or export the model again."},
              hazards);
  }
  return hazards;
}

}  // namespace assay::analysis
