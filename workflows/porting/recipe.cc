#include "workflows/porting/recipe.h"

#include <algorithm>

#include "formats/sha256.h"
#include "runtime/ir/verify.h"
#include "workflows/sdk/exposure.h"

namespace assay::workflows {
namespace {

// Most samples exceed some range by a little, and lose nothing by it.
constexpr double kNotableExcess = 2;

std::string FailureOf(const vendors::Outcome& outcome, const vendors::Backend& backend) {
  using enum vendors::Outcome::Kind;
  if (outcome.kind == kRefused) return "The SDK refuses the model: " + outcome.message;
  if (outcome.kind == kCrashed) return "The SDK crashes: " + outcome.message;
  if (!outcome.fallbacks.empty() && !backend.allows_fallback())
    return fmt::format("The SDK leaves {} to a CPU; --allow-fallback accepts that.",
                       QuotedList(outcome.fallbacks));
  if (outcome.kind == kConverted)
    return "The SDK takes the model, but cannot run it here, so no numbers were checked.";
  return "";
}

// Runs the parts on one sample: the host's exactly, and the device's by the SDK's results.
class Chain {
 public:
  Chain(const Recipe& recipe, const Samples& samples, const Monitor& monitor)
      : recipe_(recipe), samples_(samples), monitor_(monitor) {}

  void AddHost(const runtime::Model& model, const runtime::ExecutorOptions& options) {
    const auto executor = std::make_shared<runtime::Executor>(model, options);
    steps_.emplace_back([executor, this](size_t, const TensorMap& tensors) {
      return Results(*executor, tensors, executor->OutputNames(), monitor_);
    });
  }

  void AddDevice(const vendors::Outcome& outcome, const Trial& trial) {
    steps_.emplace_back([outcome, shapes = Trial{.shapes = trial.shapes}](
                            size_t i, const TensorMap&) { return OutputsOf(outcome, i, &shapes); });
  }

  TensorMap TensorsOf(size_t sample) const {
    TensorMap tensors;
    if (recipe_.parts.size() > 1) tensors = recipe_.InNewForms(samples_.Inputs(sample));
    for (const auto& step : steps_) {
      for (const auto& [name, tensor] : step(sample, tensors)) tensors[name] = tensor;
    }
    return tensors;
  }

 private:
  const Recipe& recipe_;
  const Samples& samples_;
  const Monitor& monitor_;
  std::vector<std::function<TensorMap(size_t, const TensorMap&)>> steps_;
};

}  // namespace

runtime::Model Recipe::Whole(const runtime::Graph& original) const {
  if (parts.size() == 1) return parts[0].model;
  runtime::Model whole{.opsets = parts[0].model.opsets};
  std::set<std::string> made;
  for (const Part& part : parts) {
    const runtime::Graph& graph = part.model.graph;
    for (const runtime::ValueInfo& input : graph.inputs) {
      if (made.insert(input.name).second) whole.graph.inputs.push_back(input);
    }
    whole.graph.initializers.insert(graph.initializers.begin(), graph.initializers.end());
    for (const runtime::Node& node : graph.nodes) {
      if (!made.contains(node.outputs.at(0))) whole.graph.nodes.push_back(node);
      made.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  for (const runtime::ValueInfo& output : original.outputs)
    whole.graph.outputs.push_back({output.name});
  runtime::Verify(whole);
  return whole;
}

TensorMap Recipe::InNewForms(TensorMap tensors) const {
  for (const EndChange& end : ends) {
    if (tensors.contains(end.tensor)) tensors[end.tensor] = InNewForm(tensors[end.tensor], end);
  }
  return tensors;
}

TensorMap Recipe::InOldForms(TensorMap tensors) const {
  for (const EndChange& end : ends) {
    if (tensors.contains(end.tensor)) tensors[end.tensor] = InOldForm(tensors[end.tensor], end);
  }
  return tensors;
}

TensorMap InputsOf(const runtime::Graph& graph, TensorMap tensors) {
  std::erase_if(tensors, [&](const auto& tensor) { return !graph.HasInput(tensor.first); });
  return tensors;
}

void ForEachSample(const Recipe& recipe, const Samples& samples,
                   const runtime::ExecutorOptions& options, const Monitor& monitor,
                   const std::function<void(const TensorMap&)>& visit) {
  const bool is_stream = !samples.feed().empty();
  std::list<runtime::Executor> executors;
  for (size_t i = 0; i + (is_stream ? 0 : 1) < recipe.parts.size(); ++i)
    executors.emplace_back(recipe.parts[i].model, options);
  TensorMap tensors;
  for (size_t i = 0; i < samples.size(); ++i) {
    ShowProgress(monitor, static_cast<int64_t>(i), static_cast<int64_t>(samples.size()),
                 "reading the inputs");
    tensors = recipe.InNewForms(samples.Inputs(i, recipe.InOldForms(tensors)));
    for (const runtime::Executor& executor : executors)
      tensors.merge(Results(executor, tensors, executor.OutputNames(), monitor));
    visit(tensors);
  }
}

std::set<std::string> Conversion::WideProducts() const {
  std::set<std::string> wide;
  for (const auto& [part, outcome] : outcomes)
    wide.insert(outcome.wide_products.begin(), outcome.wide_products.end());
  return wide;
}

Converter::Converter(vendors::Backend& backend, const Recipe& recipe, const DividedSamples& samples,
                     const runtime::ExecutorOptions& options, const Monitor& monitor)
    : backend_(backend), judging_(samples.judging), options_(options), monitor_(monitor) {
  ASSAY_REQUIRE(recipe.parts.size() == 1 || judging_.feed().empty(),
                "the SDK takes this model only in parts, and --feed needs it whole; give a data "
                "set whose samples hold the state");
  formats::Sha256 hash;
  const auto save = [&](size_t part, const TensorMap& tensors) {
    const runtime::Graph& graph = recipe.parts[part].model.graph;
    const TensorMap own = WithUnreadInputs(graph, InputsOf(graph, tensors));
    for (const auto& [name, tensor] : own) hash.Add(formats::BytesOf(tensor));
    return backend.Save(own);
  };
  ForEachSample(recipe, samples.calibrating, options, monitor, [&](const TensorMap& tensors) {
    for (size_t part = 0; part < recipe.parts.size(); ++part) {
      if (!recipe.parts[part].is_on_host) calibration_[part].push_back(save(part, tensors));
    }
  });
  ASSAY_REQUIRE(!calibration_.empty(), "no part of this model can run on the device");
  ForEachSample(recipe, judging_, options, monitor, [&](const TensorMap& tensors) {
    if (first_inputs_.empty()) example_ = tensors;
    first_inputs_.push_back(save(calibration_.begin()->first, tensors));
  });
  hash_ = hash.Finish();
}

Conversion Converter::Run(const Recipe& recipe, bool keeps_files) const {
  Conversion conversion;
  const auto chain = std::make_shared<Chain>(recipe, judging_, monitor_);
  for (size_t part = 0; part < recipe.parts.size(); ++part) {
    const runtime::Model& model = recipe.parts[part].model;
    if (recipe.parts[part].is_on_host) {
      chain->AddHost(model, options_);
      continue;
    }
    const bool is_first = conversion.outcomes.empty();
    Files inputs = is_first ? first_inputs_ : Files();
    for (size_t i = inputs.size(); i < judging_.size(); ++i)
      inputs.push_back(backend_.Save(InputsOf(model.graph, chain->TensorsOf(i))));
    const Trial trial = TrialOf(model, InputsOf(model.graph, example_), options_);
    backend_.Configure(recipe.settings, recipe.plan.Within(model.graph));
    const vendors::Outcome& outcome = conversion.outcomes[part] =
        backend_.Run({.model = trial.model,
                      .samples = inputs,
                      .calibration = calibration_.at(part),
                      .shapes = trial.shapes,
                      .feed = judging_.feed(),
                      .wants_encodings = true,
                      .keeps_files = keeps_files});
    for (size_t i = 0; !is_first && i < inputs.size(); ++i) fs::remove(inputs[i]);
    conversion.failure = FailureOf(outcome, backend_);
    if (!conversion.failure.empty()) return conversion;
    chain->AddDevice(outcome, trial);
  }
  conversion.outputs = [chain, &recipe](size_t i) {
    return recipe.InOldForms(chain->TensorsOf(i));
  };
  return conversion;
}

TensorMap Converter::TensorsIn(const Recipe& recipe, const Conversion& conversion,
                               size_t sample) const {
  // The SDK fed a stream its own state, and each part what the parts before it gave.
  const bool has_state = sample > 0 && !judging_.feed().empty();
  TensorMap tensors = recipe.InNewForms(
      judging_.Inputs(sample, has_state ? conversion.outputs(sample - 1) : TensorMap()));
  tensors.merge(recipe.InNewForms(conversion.outputs(sample)));
  return tensors;
}

std::string Converter::ExcessIn(const Recipe& recipe, const Conversion& conversion,
                                size_t sample) const {
  const TensorMap tensors = TensorsIn(recipe, conversion, sample);
  double worst = kNotableExcess;
  std::string text;
  for (const auto& entry : conversion.outcomes) {
    const runtime::Executor executor(recipe.parts[entry.first].model, options_);
    const runtime::GraphIndex index(executor.model().graph);
    const auto& ranges = entry.second.ranges;
    const auto note = [&](const std::string& name, const Tensor& x) {
      // Inside a layer an SDK may give the range that a Relu or a Clip will leave.
      if (!ranges.contains(name) || ranges.at(name).size() != 1 ||
          analysis::IsInsideLayer(name, executor.model().graph, index))
        return;
      const runtime::Range& range = ranges.at(name)[0];
      runtime::Range own;
      own.Include(x);
      const double ratio = std::max(own.high, -own.low) / std::max(range.high, -range.low);
      if (!std::isfinite(ratio) || ratio <= worst) return;
      worst = ratio;
      text = fmt::format("{} reaches {:.1f} times as far as its calibrated range", Quoted(name),
                         ratio);
    };
    const auto note_results = [&](const runtime::NodeRun& run) {
      for (size_t i = 0; i < std::min(run.outputs.size(), run.node.outputs.size()); ++i)
        note(run.node.outputs[i], run.outputs[i]);
    };
    const TensorMap inputs = InputsOf(executor.model().graph, tensors);
    for (const auto& [name, x] : inputs) note(name, x);
    executor.Run({.inputs = inputs,
                  .wanted = executor.OutputNames(),
                  .on_node = note_results,
                  .cancelled = monitor_.cancelled});
  }
  return text;
}

std::vector<analysis::Diagnosis> Converter::JudgeNodes(const Recipe& recipe,
                                                       const Conversion& conversion,
                                                       size_t sample) const {
  const TensorMap tensors = TensorsIn(recipe, conversion, sample);
  std::vector<analysis::Diagnosis> diagnoses;
  for (const auto& [part, outcome] : conversion.outcomes) {
    const runtime::Model& model = recipe.parts[part].model;
    const runtime::Executor executor(model, options_);
    const std::vector<std::string> outputs = executor.OutputNames();
    const formats::ReadLog unnoted;
    // Whether the outputs are usable, and show anything, was judged on all the samples.
    analysis::DiagnosisRequest request{.inputs = InputsOf(model.graph, tensors),
                                       .vendor = outcome.Result(sample),
                                       .budget_seconds = commands::Verify().budget,
                                       .cancelled = monitor_.cancelled,
                                       .left_to_task = {outputs.begin(), outputs.end()},
                                       .may_be_blank = true};
    backend_.Configure(recipe.settings, recipe.plan.Within(model.graph));
    NoteArithmetic(backend_, outcome, request);
    const Trial trial = TrialOf(model, request.inputs, options_);
    std::vector<std::string> remarks;
    diagnoses.push_back(DiagnoseInside({backend_, executor, trial, calibration_.at(part),
                                        /*finds_hider=*/true, remarks, monitor_},
                                       request));
  }
  return diagnoses;
}

}  // namespace assay::workflows
