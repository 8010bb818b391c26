#include "workflows/samples.h"

#include <numeric>

#include "analysis/declared_inputs.h"
#include "analysis/task/thumbnail.h"
#include "base/attempt.h"
#include "formats/golden_reader.h"
#include "formats/golden_set.h"
#include "formats/sha256.h"
#include "formats/tensor_file.h"
#include "runtime/ops/family.h"
#include "vendors/files.h"
#include "workflows/inputs/binding.h"

namespace assay::workflows {
namespace {

// The goldens of a data set serve as its inputs too.
formats::Dataset Open(const fs::path& path) {
  const formats::FileNames own =
      fs::is_directory(path) ? formats::OwnFilesOfDataset(path) : formats::FileNames();
  const auto is_own = [&](const fs::path& entry) {
    return formats::IsGolden(entry) || own.contains(entry.filename());
  };
  if (own.empty() || !std::ranges::all_of(formats::SortedEntries(path), is_own))
    return vendors::OpenDataset(path);
  const std::vector<fs::path> goldens = formats::GoldensOfDataset(path);
  // Opening them protects the inputs of those that the command leaves out.
  for (const fs::path& golden : goldens)
    Succeeds([&] { formats::OpenGoldenTensors(golden, "input"); });
  const std::vector<std::string> sources = formats::SourcesOfDataset(path);
  const auto at = [=](int64_t index) {
    return formats::Sample{sources[index], formats::OpenGoldenTensors(goldens[index], "input")};
  };
  return {.size = std::ssize(goldens), .at = at, .labels = sources};
}

bool HoldsStream(const fs::path& path) {
  const std::vector<fs::path> goldens = formats::GoldensOfDataset(path);
  return !goldens.empty() && formats::ReadManifest(goldens[0]).settings.contains("feed");
}

bool IsBgrGolden(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return false;
  const std::vector<fs::path> goldens = formats::GoldensOfDataset(path);
  const fs::path& first = goldens.empty() ? path : goldens[0];
  return formats::IsGolden(first) && analysis::HoldsBgr(formats::ReadManifest(first));
}

std::pair<std::string, std::string> ParseFeed(const std::string& text,
                                              const runtime::Graph& graph) {
  std::vector<std::string> outputs;
  std::vector<std::string> inputs;
  for (const runtime::ValueInfo& output : graph.outputs) outputs.push_back(output.name);
  for (const runtime::ValueInfo& input : graph.inputs) inputs.push_back(input.name);
  for (const std::string& output : outputs) {
    if (text.starts_with(output + '=') &&
        std::ranges::count(inputs, text.substr(output.size() + 1)) > 0)
      return {output, text.substr(output.size() + 1)};
  }
  Fail("expected --feed OUTPUT=INPUT, with one of {} and one of {}, got {}", QuotedList(outputs),
       QuotedList(inputs), Quoted(text));
}

constexpr size_t kMostCalibrating = 100;

// Spread evenly, since a data set is often sorted by class. A stream's frames must follow each
// other.
std::vector<size_t> Calibrating(const Samples& samples, size_t count) {
  std::vector<size_t> indices(std::min(count, kMostCalibrating));
  for (size_t i = 0; i < indices.size(); ++i)
    indices[i] = samples.feed().empty() ? i * samples.size() / indices.size() : i;
  return indices;
}

std::string HashOf(const TensorMap& inputs) {
  formats::Sha256 hash;
  for (const auto& [name, tensor] : inputs) {
    if (tensor.is_array()) hash.Add(formats::BytesOf(tensor));
  }
  return hash.Finish();
}

}  // namespace

Samples::Samples(const runtime::Graph& graph, std::vector<std::string> required,
                 const commands::InputOptions& inputs, const commands::DatasetOptions& options,
                 const Monitor& monitor)
    : graph_(graph), required_(std::move(required)), inputs_(inputs), unwarned_(monitor) {
  fs::path path = options.path;
  is_bgr_ = Lowercase(inputs.channel_order) == "bgr" || IsBgrGolden(path) ||
            std::ranges::any_of(inputs.files, IsBgrGolden);
  const auto goldens = std::ranges::find_if(inputs_.files, [](const std::string& file) {
    std::error_code ignored;
    return fs::is_directory(file, ignored) && !formats::IsGolden(file) &&
           !formats::GoldensOfDataset(file).empty();
  });
  if (path.empty() && goldens != inputs_.files.end()) {
    path = *goldens;
    inputs_.files.erase(goldens);
  }
  WarnIfIdle(monitor, options.limit && path.empty(), "--limit", "without --dataset");
  ASSAY_REQUIRE(options.feed.empty() || !path.empty(),
                "--feed needs the frames of a stream; give them with --dataset PATH");
  if (path.empty()) return;
  dataset_ = Open(path);
  if (options.feed.empty() && monitor.on_warning && HoldsStream(path))
    monitor.on_warning(
        "these goldens are a stream; without --feed each frame starts from the golden state");
  ASSAY_REQUIRE(options.limit.value_or(1) > 0, "expected --limit of 1 or more");
  indices_.resize(std::min(dataset_->size, options.limit.value_or(dataset_->size)));
  std::iota(indices_.begin(), indices_.end(), 0);
  inputs_.cast |= dataset_->casts;
  std::set<std::string> fed;
  for (const std::string& text : options.feed) {
    const auto [output, input] = ParseFeed(text, graph);
    ASSAY_REQUIRE(feed_.emplace(output, input).second && fed.insert(input).second,
                  "--feed {} repeats an output or an input", Quoted(text));
    std::erase(required_, input);
  }
  // The frames fill the other input, so a file that names none is the first state.
  for (std::string& file : inputs_.files) {
    const bool is_named = std::ranges::count(graph.inputs, fs::path(file).stem().string(),
                                             &runtime::ValueInfo::name) > 0;
    if (fed.size() == 1 && required_.size() == 1 && !is_named && fs::is_regular_file(file) &&
        IsAmong(formats::ExtensionOf(file), ".npy .raw .bin"))
      file = *fed.begin() + '=' + file;
  }
}

Samples::Samples(const runtime::Executor& executor, const commands::InputOptions& inputs,
                 const commands::DatasetOptions& options, const Monitor& monitor)
    : Samples(executor.model().graph, executor.RequiredInputs({.wanted = executor.OutputNames()}),
              inputs, options, monitor) {}

std::string Samples::Label(size_t index) const {
  if (!dataset_) return "";
  const int64_t place = indices_.at(index);
  return dataset_->labels.empty() ? dataset_->at(place).label : dataset_->labels[place];
}

std::vector<std::string> Samples::AllLabels() const {
  if (!dataset_) return {""};
  std::vector<std::string> labels = dataset_->labels;
  while (std::ssize(labels) < dataset_->size)
    labels.push_back(dataset_->at(std::ssize(labels)).label);
  return labels;
}

Samples Samples::Subset(const std::vector<size_t>& indices) const {
  Samples subset = *this;
  subset.indices_.clear();
  for (const size_t index : indices) subset.indices_.push_back(indices_.at(index));
  return subset;
}

Samples Samples::Other(const fs::path& path) const {
  commands::InputOptions inputs = inputs_;
  // Beside a data set, -i gives what all samples share. Without one it gives the sample itself.
  if (!dataset_) {
    inputs.tensors.clear();
    inputs.files.clear();
    inputs.random.reset();
    inputs.ranges.clear();
  }
  commands::DatasetOptions options{.path = path};
  for (const auto& [output, input] : feed_) options.feed.push_back(output + '=' + input);
  return {graph_, required_, inputs, options, {}};
}

std::vector<std::string> Samples::NamedTensors() const {
  return dataset_ ? dataset_->output_names : std::vector<std::string>();
}

TensorMap Samples::Inputs(size_t index, const TensorMap& earlier) const {
  const Monitor monitor = index == 0 ? std::exchange(unwarned_, {}) : Monitor();
  if (!dataset_) return BindInputs(graph_, required_, inputs_, {}, monitor);
  const formats::Sample sample = dataset_->at(indices_.at(index));
  return WithErrorContext(
      fmt::format("sample {} ({})", indices_[index], Printable(sample.label)), [&] {
        TensorMap inputs = BindInputs(graph_, required_, inputs_, sample.tensors, monitor);
        for (const auto& [output, input] : feed_) {
          if (earlier.contains(output)) inputs[input] = earlier.at(output);
          if (inputs.contains(input)) continue;
          // A stream starts from zeros, unless -i gives its first state.
          const TensorType type = WithErrorContext(
              "the first state, which is zeros unless -i gives it", [&, &name = input] {
                return analysis::DeclaredInputs(graph_, inputs_.shapes).RequiredType(name);
              });
          Tensor& zeros = inputs[input] = Tensor(type.type, type.shape);
          std::fill_n(zeros.mutable_bytes(), zeros.byte_size(), std::byte{0});
        }
        return inputs;
      });
}

DividedSamples Undivided(const Samples& all) {
  return {all.Subset(Calibrating(all, all.size())), all};
}

DividedSamples Divide(const Samples& all, const fs::path& calibrate, const Monitor& monitor) {
  if (calibrate.empty() && all.size() == 1) return Undivided(all);
  all.Inputs(0);  // It warns of idle flags, which each copy would do again.
  const Samples source = calibrate.empty() ? all : all.Other(calibrate);
  const Samples calibrating =
      source.Subset(Calibrating(source, calibrate.empty() ? all.size() / 2 : source.size()));
  // Going by the values also catches a copy of a sample, and two data sets that overlap.
  std::set<std::string> seen;
  WithErrorContext(calibrate.empty() ? "--dataset" : "--calibrate", [&] {
    for (size_t i = 0; i < calibrating.size(); ++i) seen.insert(HashOf(calibrating.Inputs(i)));
  });
  std::vector<size_t> judging;
  for (size_t i = 0; i < all.size(); ++i) {
    ShowProgress(monitor, static_cast<int64_t>(i), static_cast<int64_t>(all.size()),
                 "dividing the samples");
    // A stream may repeat a frame, such as one of silence, and cannot go on without it.
    const bool follows = !all.feed().empty() && !judging.empty();
    if (follows || !seen.contains(HashOf(all.Inputs(i)))) judging.push_back(i);
  }
  if (judging.empty()) return {calibrating, all};
  return {calibrating, all.Subset(judging), true};
}

}  // namespace assay::workflows
