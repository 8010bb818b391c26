#include "workflows/golden/golden.h"

#include "base/text.h"
#include "formats/golden_reader.h"
#include "formats/npz.h"
#include "formats/sha256.h"
#include "formats/tensor_file.h"
#include "runtime/arithmetic/integer/integer_arithmetic.h"
#include "runtime/arithmetic/integer/predictions.h"
#include "runtime/ir/export.h"
#include "runtime/ir/support.h"
#include "runtime/ops/family.h"
#include "vendors/sdk.h"
#include "workflows/golden/numerics.h"

namespace assay::workflows {
namespace {

namespace fs = std::filesystem;

constexpr const char* kArchive = "tensors.npz";

double Extreme(kernels::Native operation, const Tensor& x) {
  if (x.size() == 0) return NAN;
  kernels::Context context;
  return kernels::ReadDouble(Fold(operation, x.Reshaped({x.size()}), {0}, context), 0);
}

vendors::Commands AddPresetFiles(const GoldenOptions& options, const vendors::PresetJob& job) {
  const auto add_files = vendors::GoldenFormatNamed(options.format).add_files;
  if (add_files == nullptr) return {};
  const runtime::Graph& graph = job.model.graph;
  ASSAY_REQUIRE(job.outputs.size() + options.left_out.size() == graph.outputs.size() &&
                    std::ranges::all_of(graph.inputs, &runtime::ValueInfo::IsPlain) &&
                    std::ranges::all_of(graph.outputs, &runtime::ValueInfo::IsPlain),
                "--format {} has no place for a sequence or an optional; use npy", options.format);
  return add_files(job);
}

class Recorder {
 public:
  Recorder(const runtime::Model& model, const GoldenOptions& options, formats::FolderWriter* writer)
      : model_(model),
        options_(options),
        extension_(vendors::GoldenFormatNamed(options.format).extension),
        writer_(writer) {}

  // `source` is the model's name for the tensor. Returns null for a sequence or an empty optional.
  const TensorSummary* Add(const std::string& name, const std::string& source,
                           const std::string& role, const Tensor& tensor) {
    if (!tensor.is_array()) {
      golden_.bundles.push_back(formats::BundleOf(name, role, tensor));
      for (size_t i = 0; i < golden_.bundles.back().length; ++i)
        Add(ItemName(name, i), source, role, tensor.items()[i]);
      return nullptr;
    }
    formats::ManifestEntry entry{name, role, writer_ != nullptr ? Write(name, tensor) : "",
                                 TypeOf(tensor), formats::HashOf(tensor)};
    sources_.push_back(source);
    if (role == "input") {
      inputs_.push_back(formats::StoredInMemory(name, "", tensor));
      input_files_.push_back(entry.file);
    }
    return &golden_.tensors.emplace_back(TensorSummary{
        entry, Extreme(kernels::Native::kMin, tensor), Extreme(kernels::Native::kMax, tensor)});
  }

  void MarkUnpredicted(const runtime::Predictions& predictions, const runtime::Graph& graph,
                       const TensorMap& inputs) {
    const auto doubtful = predictions.Spread(graph, inputs);
    for (size_t i = 0; i < sources_.size(); ++i)
      golden_.tensors[i].entry.is_predicted = !doubtful.contains(sources_[i]);
    for (const auto& [node, reason] : predictions.doubts())
      golden_.not_predicted.push_back({node->Label(), node->op_type, reason});
  }

  Golden Finish(const TensorMap& outputs) {
    if (writer_ == nullptr) return golden_;
    if (extension_ == ".npz") formats::WriteNpz(writer_->Stage(kArchive), members_);
    vendors::PresetJob job{*writer_, model_, options_.channels_last, inputs_, input_files_};
    for (const runtime::ValueInfo& output : model_.graph.outputs) {
      if (options_.left_out.contains(output.name)) continue;
      if (const Tensor& value = outputs.at(output.name); value.is_array())
        job.outputs.push_back(formats::StoredInMemory(output.name, "", value));
    }
    golden_.next_commands = AddPresetFiles(options_, job);
    formats::Manifest manifest{
        .model = options_.model,
        .settings = options_.settings,
        // A user's operator may change unseen, so its golden is never reused.
        .numerics = runtime::HasUsersOperators(model_) ? "" : Numerics(),
        .bundles = golden_.bundles,
        .inexact_nodes = runtime::InexactNodes(model_),
        .not_predicted = golden_.not_predicted};
    for (const TensorSummary& tensor : golden_.tensors) manifest.tensors.push_back(tensor.entry);
    PrepareGolden(*writer_, manifest);
    return golden_;
  }

 private:
  std::string Write(const std::string& name, const Tensor& tensor) {
    if (extension_ == ".npz") {
      members_.push_back({name, writer_->ScratchFile()});
      formats::WriteTensorFile(members_.back().npy_file, name, tensor);
      return kArchive;
    }
    std::string file = writer_->FreeName("", name, extension_);
    formats::WriteTensorFile(writer_->Stage(file), name, tensor);
    return file;
  }

  const runtime::Model& model_;
  const GoldenOptions& options_;
  std::string extension_;
  formats::FolderWriter* writer_;
  std::vector<formats::NpzMember> members_;
  std::vector<formats::StoredTensor> inputs_;
  std::vector<std::string> input_files_;
  Golden golden_;
  std::vector<std::string> sources_;  // For each of its tensors.
};

// How many inputs the golden has, if all of them are among `inputs`.
std::optional<size_t> SharedInputs(const formats::Manifest& manifest, TensorMap inputs) {
  size_t count = 0;
  size_t items = 0;
  for (const formats::Bundle& bundle : manifest.bundles) {
    if (bundle.role != "input") continue;
    const Tensor value = inputs[bundle.name];
    if (!value || value.is_array() || formats::BundleOf(bundle.name, bundle.role, value) != bundle)
      return std::nullopt;
    for (size_t i = 0; i < bundle.length; ++i) inputs[ItemName(bundle.name, i)] = value.items()[i];
    items += bundle.length;
    ++count;
  }
  for (const formats::ManifestEntry& entry : manifest.tensors) {
    if (entry.role != "input") continue;
    const auto input = inputs.find(entry.name);
    if (input == inputs.end() || !input->second.is_array() || TypeOf(input->second) != entry.type ||
        formats::HashOf(input->second) != entry.sha256)
      return std::nullopt;
    ++count;
  }
  return count - items;
}

formats::Json Describe(const runtime::Model& model,
                       const std::function<std::string(const fs::path&)>& hash) {
  formats::Json json = formats::Json::object();
  for (const fs::path& path : model.files) {
    const formats::Json file = {{"file", path.filename().string()}, {"sha256", hash(path)}};
    if (json.empty()) {
      json.update(file);
    } else {
      json["external_data"].push_back(file);
    }
  }
  json["opsets"] = model.opsets;
  for (const runtime::ValueInfo& output : model.graph.outputs)
    json["outputs"].push_back(output.name);
  return json;
}

void RequireFreeItemNames(const std::string& sequence, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto item = ItemNamed(name);
    ASSAY_REQUIRE(!item || item->first != sequence,
                  "a golden cannot tell the tensor {} from an item of {}; rename one of them",
                  Quoted(name), Quoted(sequence));
  }
}

void WarnIfUninformative(const TensorSummary& output, const runtime::RunRequest& request) {
  const int64_t size = ElementCount(output.entry.type.shape);
  const bool is_finite = std::isfinite(output.lowest) && std::isfinite(output.highest);
  if (!request.on_warning ||
      (size > 0 && is_finite && (size == 1 || output.lowest != output.highest)))
    return;
  const char* flaw = is_finite ? "constant" : "not finite";
  request.on_warning(
      fmt::format("the output {} is {}, so it proves little; try other inputs or --range",
                  Quoted(output.entry.name), size == 0 ? "empty" : flaw));
}

// Records a tensor, a sequence or an optional. `suffix` numbers the iterations of a loop.
const TensorSummary* RecordValue(const runtime::Executor& executor, const std::string& name,
                                 const std::string& suffix, const std::string& role,
                                 const Tensor& value, Recorder& recorder) {
  if (!value.is_array()) RequireFreeItemNames(name + suffix, executor.program().names());
  return recorder.Add(name + suffix, name, role, value);
}

// The model's inputs in its order, and then any other tensor whose value the user has given, such
// as the result of a random node.
void RecordInputs(const runtime::Executor& executor, const TensorMap& inputs,
                  const GoldenOptions& options, Recorder& recorder) {
  const runtime::Graph& graph = executor.model().graph;
  for (const runtime::ValueInfo& input : graph.inputs) {
    if (inputs.contains(input.name))
      RecordValue(executor, input.name, "", "input", inputs.at(input.name), recorder);
  }
  for (const auto& [name, value] : inputs) {
    if (graph.HasInput(name)) continue;
    ASSAY_REQUIRE(vendors::GoldenFormatNamed(options.format).add_files == nullptr,
                  "--format {} is for a tool that cannot be given {}; first make it an input, "
                  "with `assay extract --from`",
                  options.format, Quoted(name));
    RecordValue(executor, name, "", "input", value, recorder);
  }
}

}  // namespace

formats::Json DescribeModel(const runtime::Model& model) {
  return Describe(model, formats::HashOfFile);
}

formats::Json DescribeModel(const runtime::Model& model, std::string_view bytes) {
  return Describe(model, [&](const fs::path& /*path*/) { return formats::HashOf(bytes); });
}

formats::Json DescribeModelInMemory(runtime::Model model) {
  model.files.clear();  // They may have changed since it was loaded.
  formats::Json json = DescribeModel(model);
  json["sha256"] = formats::HashOf(runtime::ModelBytes(model));
  return json;
}

runtime::RunRequest RequestFor(const runtime::Executor& executor, const GoldenOptions& options) {
  runtime::RunRequest request{
      .wanted = executor.OutputNames(), .observed = options.tensors, .observes_all = options.all};
  std::erase_if(request.wanted,
                [&](const std::string& name) { return options.left_out.contains(name); });
  return request;
}

Golden MakeGolden(const runtime::Executor& executor, runtime::RunRequest request,
                  const GoldenOptions& options, formats::FolderWriter* writer,
                  const TensorMap* finished) {
  const runtime::Graph& graph = executor.model().graph;
  Recorder recorder(executor.model(), options, writer);
  std::set<std::string> outputs(request.wanted.begin(), request.wanted.end());
  std::set<std::string> unseen(options.tensors.begin(), options.tensors.end());
  const std::set<std::string> named = unseen;

  const auto record = [&](const std::string& name, const std::string& suffix,
                          const Tensor& tensor) {
    unseen.erase(name);
    if (outputs.erase(name) > 0) {
      if (const TensorSummary* output = RecordValue(executor, name, "", "output", tensor, recorder))
        WarnIfUninformative(*output, request);
      return;
    }
    // A loop that fills a sequence would write all its items again in each iteration.
    if (named.contains(name) || (options.all && (tensor.is_array() || suffix.empty())))
      RecordValue(executor, name, suffix, "intermediate", tensor, recorder);
  };
  RecordInputs(executor, request.inputs, options, recorder);
  for (const auto& [name, value] : request.inputs) unseen.erase(name);
  for (const auto& [name, tensor] : graph.initializers) {
    if (unseen.contains(name)) record(name, "", tensor);
  }
  const auto record_node = [&, observer = request.on_node](const runtime::NodeRun& run) {
    if (observer) observer(run);
    for (size_t i = 0; i < run.outputs.size(); ++i) {
      const std::string& name = run.node.outputs[i];
      if (!name.empty() && !request.inputs.contains(name)) record(name, run.suffix, run.outputs[i]);
    }
  };
  // Watching the nodes keeps the executor from fusing them.
  if (options.all || !named.empty()) request.on_node = record_node;
  runtime::Predictions predictions;
  request.on_unpredicted = std::ref(predictions);
  const TensorMap results = finished != nullptr ? *finished : executor.Run(request);
  for (const runtime::Node& node : executor.running_model().graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (outputs.contains(name) && !request.inputs.contains(name))
        record(name, "", results.at(name));
    }
  }
  // Outputs that are inputs or initializers.
  for (const std::string& name : std::set(outputs)) record(name, "", results.at(name));
  for (const std::string& name : unseen) {
    if (request.on_warning)
      request.on_warning(
          fmt::format("{} is not in the golden: no node that ran computes it", Quoted(name)));
  }
  if (const auto& arithmetic = executor.options().arithmetic.integer) {
    recorder.MarkUnpredicted(predictions, executor.running_model().graph, request.inputs);
    if (request.on_warning)
      std::ranges::for_each(predictions.Warnings(arithmetic->name), request.on_warning);
  }
  return recorder.Finish(results);
}

bool IsUpToDate(const fs::path& folder, const TensorMap& inputs, const GoldenOptions& options) {
  if (!formats::IsGolden(folder)) return false;
  const formats::ReadLog unrecorded_reads;
  try {
    const formats::Manifest manifest = formats::ReadManifest(folder);
    if (manifest.numerics != Numerics() || manifest.model != options.model ||
        manifest.settings != options.settings || SharedInputs(manifest, inputs) != inputs.size())
      return false;
    const std::vector<std::string> outputs = formats::OutputOrder(folder);
    std::set<std::string> missing(outputs.begin(), outputs.end());
    for (const formats::GoldenTensor& tensor : formats::OpenGolden(folder)) {
      VerifyHash(tensor);
      if (tensor.role == "output") missing.erase(tensor.stored.name);
    }
    for (const formats::Bundle& bundle : manifest.bundles) {
      if (bundle.role == "output") missing.erase(bundle.name);
    }
    // A run that was cut short leaves the tensors in a hidden folder.
    const auto is_hidden = [](const formats::ManifestEntry& entry) {
      return entry.file.starts_with('.');
    };
    return missing == options.left_out && std::ranges::none_of(manifest.tensors, is_hidden);
  } catch (const Error&) {
    return false;
  }
}

void ReuseGolden(const fs::path& folder, const runtime::Model& model, const GoldenOptions& options,
                 formats::FolderWriter& writer) {
  const formats::ReadLog unrecorded_reads;
  const formats::Manifest manifest = formats::ReadManifest(folder);
  vendors::PresetJob job{writer, model, options.channels_last};
  std::map<std::string, formats::StoredTensor> outputs;
  for (size_t i = 0; const formats::GoldenTensor& tensor : formats::OpenGolden(folder)) {
    const std::string& file = manifest.tensors[i++].file;
    writer.Take(folder, file);
    if (tensor.role == "output") outputs[tensor.stored.name] = tensor.stored;
    if (tensor.role != "input") continue;
    job.inputs.push_back(tensor.stored);
    job.input_files.push_back(file);
  }
  for (const runtime::ValueInfo& output : model.graph.outputs) {
    if (outputs.contains(output.name)) job.outputs.push_back(outputs.at(output.name));
  }
  AddPresetFiles(options, job);
  PrepareGolden(writer, manifest);
}

void AllowUpdate(const fs::path& folder, const TensorMap& inputs, formats::ReadLog& reads) {
  if (!reads.Has(folder / formats::kManifestName)) return;
  const formats::Manifest manifest = formats::ReadManifest(folder);
  if (!SharedInputs(manifest, inputs)) return;
  reads.Forget(folder / formats::kManifestName);
  for (const formats::ManifestEntry& entry : manifest.tensors) {
    if (entry.role != "input") reads.Forget(folder / entry.file);
  }
}

}  // namespace assay::workflows
