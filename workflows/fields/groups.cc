#include "workflows/fields/groups.h"

#include <cmath>

#include "base/text.h"
#include "runtime/exec/executor.h"

namespace assay::workflows {
namespace {

uint64_t ParseBytes(const std::string& text) {
  if (text.empty()) return 0;
  std::string number = Lowercase(text);
  for (const char letter : {'b', 'i'}) {
    if (number.ends_with(letter)) number.pop_back();
  }
  const size_t unit =
      number.empty() ? std::string::npos : std::string_view("kmgt").find(number.back());
  if (unit != std::string::npos) number.pop_back();
  const double bytes =
      std::ldexp(ParseDouble(Trimmed(number)).value_or(0), 10 * static_cast<int>(unit + 1));
  ASSAY_REQUIRE(bytes >= 1 && bytes < 0x1p63, "expected a size such as 512M or 8G, got {}",
                Quoted(text));
  return static_cast<uint64_t>(bytes);
}

}  // namespace

void DeclareMachine(Fields& command, Machine& machine,
                    std::optional<int64_t>& max_loop_iterations) {
  Fields fields = command.Section("Machine flags");
  fields.Add("--threads", "N", machine.threads,
             "Threads to use (default: every core); the bits stay the same");
  fields.Add("--isa", "NAME", machine.isa,
             "The instruction set: avx512, avx2, neon or portable (default: the fastest here)");
  fields
      .Add("--max-memory", "SIZE", machine.max_memory,
           "Refuse to hold more tensor data, such as 8G (default: what the machine allows)")
      .ParsedBy([&machine](const std::string& text) { machine.max_memory = ParseBytes(text); })
      .InPython("Size");
  fields.Add(
      "--max-loop-iterations", "N", max_loop_iterations,
      fmt::format("Stop a longer Loop (default: {}; 0 for no limit)", runtime::kDefaultLoopLimit));
}

void DeclareModel(Fields& command, commands::ModelOptions& model, const std::string& help) {
  Fields fields = command.Section("Model flags");
  command.Add("MODEL", "", model.path, help).InPython("ModelSource", &model.loaded);
  fields.Add("--set", "NODE.NAME=VALUE", model.set,
             "Change an attribute or convention of a node, or of every node of a type");
  fields.Add(
      "--conventions", "NAME", model.conventions,
      "Read ONNX as onnxruntime or reference does; onnx keeps the defaults, without warnings");
}

void DeclareInputs(Fields& command, commands::InputOptions& inputs) {
  Fields fields = command.Section("Input flags");
  fields
      .Add("-i,--input", "[NAME=]FILE", inputs.files,
           "An input: npy, npz, pb, safetensors, JSON, CSV, raw, an image, or a golden folder")
      .InPython("Inputs", &inputs.tensors);
  fields
      .Append("", "",
              "Arrays or files by name, the array of a model with one input, or what -i takes")
      .Keyword("inputs")
      .ParsedBy([&inputs](const std::string& text) { inputs.files.push_back(text); })
      .InPython("Inputs", &inputs.tensors);
  fields.Add("--random", "SEED", inputs.random, "Make the inputs that no file gives");
  fields
      .Add("--range", "NAME=LOW:HIGH", inputs.ranges, "The range of a random input (default: 0:1)")
      .InPython("Ranges");
  fields
      .Add("--shape", "NAME=1x3x8x8", inputs.shapes,
           "The shape of a raw or random input with dynamic axes")
      .InPython("Shapes");
  fields.Add("--file-layout", "nhwc", inputs.file_layout, "Tensor files are channels-last");
  fields.Switch("--cast", inputs.cast, "Convert tensor files to the model's types");
  fields.Add("--layout", "nchw|nhwc", inputs.layout,
             "The layout in which the model takes images (default: from its shape)");
  fields.Add("--channel-order", "rgb|bgr", inputs.channel_order,
             "The order in which the model takes colours (default: rgb)");
  fields
      .Add("--scale", "S", inputs.scale,
           "Images become (pixel * S - M) / D; a fraction such as 1/255 is exact")
      .InPython("Numbers");
  fields
      .Add("--mean", "M[,M,M]", inputs.mean,
           "What is subtracted from an image, in the model's channel order")
      .InPython("Numbers");
  fields
      .Add("--std", "D[,D,D]", inputs.deviation,
           "What an image is divided by, in the model's channel order")
      .InPython("Numbers");
  fields.Switch("--resize", inputs.resize,
                "Stretch images to the input's size (linear, antialiased)");
}

void DeclareDataset(Fields& command, commands::DatasetOptions& dataset, const std::string& help) {
  Fields fields = command.Section("Data set flags");
  fields.Add("--dataset", "PATH", dataset.path, help);
  fields.Add("--limit", "N", dataset.limit, "Stop a data set after N samples");
  fields.Add("--feed", "OUTPUT=INPUT...", dataset.feed,
             "The samples are a stream's frames: an output becomes the next frame's input, which "
             "starts from -i or zeros");
}

void DeclareTask(Fields& command, commands::TaskOptions& task) {
  Fields fields = command.Section("Task flags");
  fields.Add("--task", "classify|segment|detect|embed", task.name,
             "Pass or fail by classes, pixels, boxes or cosines");
  fields
      .Add("--metric", "FILE", task.metric,
           "Pass or fail by agreement(golden, actual) in this Python file")
      .InPython("Metric", &task.metric_function);
  fields.Add("--metric-python", "PATH", task.metric_python,
             "The interpreter for --metric (default: that of --python)");
  fields.Add("--labels", "FILE", task.labels,
             "Each sample's true class (default: from its folder)");
  fields.Add("--agree", "SHARE", task.agree,
             "The share of the classes, pixels or boxes that must agree (default: 0.99)");
  fields.Add("--role", "scores|boxes|labels|embedding=NAME", task.roles,
             "What an output holds (default: from the shapes)");
  fields.Add("--iou", "X", task.iou, "The overlap at which two boxes match (default: 0.5)");
  fields.Add("--min-score", "X", task.min_score,
             "The score from which a box counts (default: 0.25)");
  fields.Add("--box-form", "corners|centre|corner-size", task.box_form,
             "What a box's numbers mean (default: from the values)");
  fields.Add("--head", "yolov5|yolov8|yolox", task.head,
             "Decode a raw head (default: from the shapes)");
  fields
      .Add("--anchors", "NUMBERS", task.anchors,
           "A YOLOv5 head's widths and heights, as 10,13,16,30 and so on (default: COCO's)")
      .InPython("Numbers");
}

void DeclareSdk(Fields& command, commands::BackendOptions& backend) {
  Fields fields = command.Section("Backend flags");
  fields.Add("--backend", "NAME", backend.name, "The SDK to run; `assay backends` lists them");
  fields.Add(
      "--backend-command", "CMD", backend.command,
      "Run any program in place of --backend; it is started as CMD MODEL.onnx INPUTS.npz OUT.npz");
  fields.Add("--python", "PATH", backend.python, "The interpreter that has the SDK");
  fields.Add("--timeout", "S", backend.timeout,
             fmt::format("Stop a run of the SDK after this long (default: {}; 0 for no limit)",
                         backend.timeout));
  fields.Add("--backend-option", "NAME=VALUE", backend.settings, "A setting of the SDK");
  fields.Switch("--allow-fallback", backend.allow_fallback,
                "Accept nodes that the SDK leaves to a CPU");
}

void DeclareBackend(Fields& command, commands::BackendOptions& backend,
                    const std::string& mode_name) {
  DeclareSdk(command, backend);
  Fields fields = command.Section("Backend flags");
  fields.Add(mode_name, "NAME", backend.mode,
             "What the SDK computes in: float32, float16, bfloat16, int8 or int16 (default: the "
             "backend's first)");
  fields.Add("--plan", "FILE", backend.plan, "Keep wide the nodes that `assay plan -o` has listed");
}

void DeclareVendor(Fields& command, VendorOptions& vendor, const std::string& layout_names) {
  Fields fields = command.Section("Vendor file flags");
  fields.Add(layout_names, "nchw|nhwc", vendor.layout,
             "The vendor's layout (default: inferred per tensor)");
  fields.Add("--dtype", "TYPE", vendor.dtype, "The type in raw files (default: inferred)");
  fields.Add("--name-map", "FILE", vendor.name_map,
             "Lines of two names: the model's and the vendor's");
  fields.Add("--encodings", "FILE", vendor.encodings,
             "Scales and offsets, as AIMET or the QNN converter writes them");
  fields.Add("--dequantize", "[NAME=]SCALE,ZERO", vendor.dequantize,
             "Read the vendor's integers q as (q - ZERO) * SCALE");
  fields.Add("--runner", "NAME", vendor.runner,
             "The start of a runner's name in a Polygraphy file");
  fields.Add("--sample", "N", vendor.sample, "One of the vendor's Result_N folders or iterations");
}

}  // namespace assay::workflows
