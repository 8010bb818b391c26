#include "analysis/compare/compare.h"

#include <algorithm>
#include <set>

#include "analysis/compare/bundles.h"
#include "analysis/compare/metrics.h"
#include "analysis/compare/other_outputs.h"
#include "analysis/compare/tied_rows.h"
#include "analysis/task/picks.h"
#include "analysis/task/thumbnail.h"
#include "base/attempt.h"
#include "base/types.h"
#include "formats/file.h"
#include "formats/golden_set.h"
#include "kernels/rounding/element.h"
#include "runtime/exec/lone_node.h"
#include "runtime/ops/family.h"
#include "vendors/files.h"

namespace assay::analysis {
namespace {

namespace fs = std::filesystem;
using formats::GoldenTensor;
using formats::Sample;

std::optional<TopAgreement> AgreementOf(const TensorReport& report) {
  const auto& [type, shape] = report.golden.stored.type.value();
  const int64_t size = ElementCount(shape);
  if (shape.empty()) return std::nullopt;
  const int64_t classes = shape[shape.size() == 1 ? 0 : 1];
  const bool holds_scores = report.golden.role == "output" && IsFloat(type) && !IsSmall(type) &&
                            shape.size() != 3 && classes > 1 && size > 0 && size <= 1 << 22 &&
                            (shape.size() == 1 || size == shape[0] * classes);
  if (!holds_scores || report.comparison.nan_mismatches > 0) return std::nullopt;
  const int64_t rows = size / classes;
  // Sorted scores, such as a detector's, are no class scores: the first would always be the best.
  const Tensor golden = report.golden.stored.Load();
  const Picks picks(golden.Reshaped({rows, classes}),
                    report.reading.value().Load().Reshaped({rows, classes}), {.axis = 1});
  bool is_sorted = classes > 4;
  for (int64_t row = 0; row < rows; ++row) is_sorted = is_sorted && picks.AreSorted(row);
  if (is_sorted) return std::nullopt;
  const int64_t k = std::min<int64_t>(5, classes / 2);
  const auto best = [&](const Tensor& scores) {
    // The vendor's may be of a type that TopK does not take.
    const Tensor wide = Tensor::From({rows, classes}, kernels::ReadDoubles(scores));
    return runtime::RunNode({.op_type = "TopK", .outputs = {"values", "indices"}},
                            {wide, runtime::ListTensor({k})})[1];
  };
  const Tensor own = best(golden);
  const Tensor theirs = best(report.reading.value().Load());
  TopAgreement agreement{k, 0, 0};
  for (int64_t row = 0; row < rows; ++row) {
    const auto a = own.values<int64_t>().subspan(row * k, k);
    const auto b = theirs.values<int64_t>().subspan(row * k, k);
    agreement.top_1 += a[0] == b[0] ? 1 : 0;
    for (const int64_t index : a)
      agreement.top_k += static_cast<double>(std::ranges::count(b, index));
  }
  return TopAgreement{k, agreement.top_1 / static_cast<double>(rows),
                      agreement.top_k / static_cast<double>(rows * k)};
}

// A golden that is not a golden folder: every tensor counts as an output.
std::vector<GoldenTensor> OpenLooseGolden(const fs::path& path, const Sample& vendor,
                                          const VendorOptions& options) {
  std::vector<GoldenTensor> tensors;
  for (formats::StoredTensor stored : OpenOneSample(path, {}).tensors) {
    if (!stored.type && vendor.tensors.size() == 1 && vendor.tensors[0].type &&
        !vendor.tensors[0].is_flat && options.dtype.empty()) {
      stored = stored.As(vendor.tensors[0].type.value());
    } else if (!stored.type) {
      ASSAY_REQUIRE(!options.dtype.empty(), "{} is a raw file; give its type with --dtype",
                    stored.origin);
      const DataType type = ParseType(options.dtype, "--dtype");
      stored = stored.As({type, {static_cast<int64_t>(stored.byte_count / SizeOf(type))}});
    }
    tensors.push_back({stored, "output"});
  }
  return tensors;
}

// A sequence is judged by its items. It gets an entry of its own only if it is an empty output, or
// if the vendor has more items.
void ReportBundle(const std::string& label, const formats::Bundle& bundle, const Pairing& pairing,
                  CompareReport& report) {
  const std::string surplus = SurplusOf(bundle, pairing);
  if (surplus.empty() && (bundle.length > 0 || bundle.role != "output")) return;
  const Tensor nothing(bundle.item_type.value_or(DataType::kFloat32), {0});
  TensorReport entry{label, {formats::StoredInMemory(bundle.name, "", nothing), bundle.role}};
  entry.reading = {.vendor = entry.golden.stored, .problem = surplus};
  if (surplus.empty()) entry.reading->notes = {bundle.Text() + ", since the vendor has no tensor"};
  Measure(entry, {});
  report.tensors.push_back(std::move(entry));
}

// Suggests a name map: pairs each output that has no partner with the left-over tensor that fits it
// best, by shape and values. A pair must have at least twice as much signal as noise.
void ProposeNames(std::span<const TensorReport> tensors, const Sample& vendor,
                  const Pairing& pairing, VendorReader reader, CompareReport& report) {
  constexpr double kLowestSqnr = 3;
  std::multimap<double, std::pair<std::string, std::string>, std::greater<>> fits;
  for (const TensorReport& tensor : tensors) {
    if (tensor.reading || tensor.golden.role != "output") continue;
    for (const formats::StoredTensor& stored : vendor.tensors) {
      if (std::ranges::count(pairing.left_over, stored.name) == 0) continue;
      // Its size may not fit.
      Succeeds([&] {
        TensorReport trial{"", tensor.golden, reader.Read(tensor.golden.stored, {stored}, {})};
        Measure(trial, {});
        if (trial.comparison.problem.empty() && trial.comparison.sqnr > kLowestSqnr)
          fits.insert({trial.comparison.sqnr, {tensor.golden.stored.name, stored.name}});
      });
    }
  }
  std::set<std::string> taken;
  for (const auto& [sqnr, names] : fits) {
    if (!report.proposed_names.contains(names.first) && taken.insert(names.second).second)
      report.proposed_names.insert(names);
  }
}

// Absent if it cannot be read at all.
Tensor VendorsValue(const TensorReport& tensor, const Pairing& pairing) {
  if (!tensor.reading) return {};
  if (tensor.reading->problem.empty()) return tensor.reading->Load();
  const formats::StoredTensor& stored = pairing.partners.at(tensor.golden.stored.name).stored;
  return stored.type ? stored.Load() : Tensor();
}

// What one sample's golden holds.
struct GoldenSample {
  std::string label;
  std::string source;
  std::vector<GoldenTensor> tensors;
  std::vector<formats::Bundle> bundles;
  std::vector<std::string> outputs;  // In the model's order.
  std::set<std::string> states;      // The outputs that a stream feeds back.

  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    for (const GoldenTensor& golden : tensors) names.push_back(golden.stored.name);
    return names;
  }
};

class Comparer {
 public:
  Comparer(const CompareOptions& options, const commands::TaskOptions& task)
      : options_(options), reader_(options.vendor), others_(options) {
    if (task.IsGiven()) judge_.emplace(task, std::bind_front(&OtherOutputs::Add, &others_));
  }

  CompareReport Run(const fs::path& golden, const fs::path& vendor,
                    const std::function<void(size_t, size_t)>& on_progress) {
    if (const std::vector<fs::path> folders = formats::GoldensOfDataset(golden); !folders.empty()) {
      report_.sources = formats::SourcesOfDataset(golden);
      if (judge_) judge_->ReadTruth([&] { return report_.sources; });
      const ResultPairing& results = report_.pairing.emplace(
          PairResults(report_.sources, Open(folders[0]).Names(), vendor, options_.vendor.runner));
      for (size_t i = 0; i < folders.size(); ++i) {
        on_progress(i, folders.size());
        const size_t first = report_.tensors.size();
        WithErrorContext(Printable(report_.sources[i]), [&] {
          Add(Open(folders[i], folders[i].filename(), report_.sources[i]), results.open(i));
        });
        KeepOnlyTheWorst(first);
      }
    } else if (fs::is_directory(golden)) {
      Add(Open(golden), OpenOneSample(vendor, options_.vendor));
    } else {
      const Sample sample = OpenOneSample(vendor, options_.vendor);
      Add({.tensors = OpenLooseGolden(golden, sample, options_.vendor)}, sample);
    }
    if (judge_)
      report_.applies_tolerance = others_.Report(report_.task.emplace(judge_->Result(is_bgr_)));
    return std::move(report_);
  }

 private:
  GoldenSample Open(const fs::path& folder, const std::string& label = "",
                    const std::string& source = "") {
    const formats::Manifest manifest = formats::ReadManifest(folder);
    if (manifest.model.contains("file") && manifest.model["file"].is_string())
      report_.model = manifest.model["file"];
    report_.is_stream = manifest.settings.contains("feed");
    is_bgr_ = HoldsBgr(manifest);
    GoldenSample sample{label, source, formats::OpenGolden(folder), manifest.bundles,
                        formats::OutputOrder(folder)};
    for (const formats::Json& feed : manifest.settings.value("feed", formats::Json::array())) {
      for (const std::string& name : sample.outputs) {
        if (feed.is_string() && feed.get<std::string>().starts_with(name + '='))
          sample.states.insert(name);
      }
    }
    return sample;
  }

  Pairing Pair(const GoldenSample& sample, const Sample& vendor) {
    std::vector<std::string> names = sample.Names();
    for (const auto& [name, tolerance] : options_.tolerances) {
      ASSAY_REQUIRE(std::ranges::count(names, name) > 0,
                    "there is a tolerance for {}, but the golden has no such tensor{}",
                    Quoted(name), Suggestion(name, names));
    }
    std::ranges::copy(NamesBeyond(sample.bundles), std::back_inserter(names));
    // If the vendor saved a single tensor for a stream, it is the result and not the state.
    std::vector<std::string> outputs = sample.outputs;
    if (vendor.tensors.size() == 1 && outputs.size() > sample.states.size())
      std::erase_if(outputs, [&](const std::string& name) { return sample.states.contains(name); });
    Pairing pairing =
        reader_.Pair(names, outputs, Unstacked(vendor, sample.bundles),
                     2 * sample.bundles.size() +
                         std::ranges::count(sample.tensors, "input", &GoldenTensor::role));
    for (const GoldenTensor& golden : sample.tensors) {
      if (const auto partner = pairing.partners.find(golden.stored.name);
          partner != pairing.partners.end())
        reader_.NoteLayout(golden.stored.type.value().shape, partner->second.stored);
    }
    return pairing;
  }

  void Add(GoldenSample sample, const Sample& vendor) {
    std::vector<TensorType> types;
    const bool has_order = !sample.outputs.empty();
    for (const GoldenTensor& golden : sample.tensors) {
      if (golden.role == "output" && !sample.states.contains(golden.stored.name))
        types.push_back(golden.stored.type.value());
      if (golden.role == "output" && !has_order) sample.outputs.push_back(golden.stored.name);
    }
    const Pairing pairing = Pair(sample, vendor);
    const size_t first = report_.tensors.size();
    for (const GoldenTensor& golden : sample.tensors) {
      TensorReport entry{.sample = sample.label, .golden = golden, .source = sample.source};
      if (const auto partner = pairing.partners.find(golden.stored.name);
          partner != pairing.partners.end()) {
        const Tolerance& tolerance = ToleranceOf(golden.stored.name, options_);
        entry.vendor_name = partner->second.stored.name;
        entry.reading = reader_.Read(golden.stored, partner->second, tolerance);
        Measure(entry, tolerance);
      } else if (golden.role == "input") {
        VerifyHash(golden);
        continue;
      } else if (sample.states.contains(golden.stored.name) && !types.empty()) {
        // It need not be saved, since a wrong state shows in the frames that follow.
        entry.golden.role = "state";
      }
      report_.tensors.push_back(std::move(entry));
    }
    const auto own = std::span(report_.tensors).subspan(first);
    AllowTiedRows(own, options_);
    if (report_.left_over.empty()) ProposeNames(own, vendor, pairing, reader_, report_);
    if (judge_) AddToTask(sample, own, pairing, *judge_);
    if (!judge_) report_.suggested_task = SuggestTask(types);
    const size_t first_bundle = report_.tensors.size();
    for (const formats::Bundle& bundle : sample.bundles)
      ReportBundle(sample.label, bundle, pairing, report_);
    for (TensorReport& tensor : std::span(report_.tensors).subspan(first_bundle)) {
      tensor.source = sample.source;
      if (tensor.Fails() && tensor.golden.role == "output")
        others_.NoteFailure(sample.source, tensor.golden.stored.name, tensor.comparison.problem);
    }
    for (const std::string& name : pairing.left_over) {
      if (left_over_.insert(name).second) report_.left_over.push_back(name);
    }
  }

  static void AddToTask(const GoldenSample& sample, std::span<const TensorReport> tensors,
                        const Pairing& pairing, TaskJudge& judge) {
    NamedTensors own;
    NamedTensors theirs;
    for (const std::string& name : judge.Judged(sample.outputs, sample.states)) {
      const auto tensor = std::ranges::find(
          tensors, name, [](const TensorReport& entry) { return entry.golden.stored.name; });
      if (tensor == tensors.end()) continue;
      own.emplace_back(name, tensor->golden.stored.Load());
      theirs.emplace_back(name, VendorsValue(*tensor, pairing));
    }
    judge.Add(sample.source, own, theirs, [goldens = sample.tensors] {
      TensorMap inputs;
      for (const GoldenTensor& golden : goldens) {
        if (golden.role == "input") inputs[golden.stored.name] = golden.stored.Load();
      }
      return inputs;
    });
  }

  // A tensor from a text file or an archive is held in memory. Over a data set that would add up,
  // so only the few tensors that the HTML page would show stay readable.
  void KeepOnlyTheWorst(size_t first) {
    constexpr size_t kReadable = 24;
    for (size_t i = first; i < report_.tensors.size(); ++i)
      readable_.emplace(report_.tensors[i].Rank(), i);
    for (; readable_.size() > kReadable; readable_.erase(std::prev(readable_.end()))) {
      TensorReport& tensor = report_.tensors[readable_.rbegin()->second];
      tensor.golden.stored.open = nullptr;
      if (tensor.reading) tensor.reading->vendor.open = nullptr;
    }
  }

  const CompareOptions& options_;
  VendorReader reader_;
  OtherOutputs others_;
  std::optional<TaskJudge> judge_;
  bool is_bgr_ = false;
  CompareReport report_;
  std::set<std::string> left_over_;
  std::set<std::pair<TensorReport::Interest, size_t>> readable_;
};

}  // namespace

std::string TensorReport::Status() const {
  if (!reading) return "missing";
  if (!comparison.passed) return "failed";
  return comparison.identical ? "identical" : "passed";
}

TensorReport::Interest TensorReport::Rank() const {
  const bool is_spoilt = comparison.nan_mismatches + comparison.inf_mismatches > 0;
  return {comparison.count == 0, !Fails(), golden.role != "output",
          is_spoilt ? -INFINITY : std::fmax(comparison.sqnr, -INFINITY)};
}

const TensorReport* CompareReport::FirstFailure() const {
  const auto found = std::ranges::find_if(tensors, &TensorReport::Fails);
  return found != tensors.end() ? &*found : nullptr;
}

bool CompareReport::Passed() const {
  if (task) return task->Passed();
  return FirstFailure() == nullptr && std::ranges::any_of(tensors, [](const TensorReport& tensor) {
           return tensor.comparison.count > 0;
         });
}

const Tolerance& ToleranceOf(const std::string& tensor, const CompareOptions& options) {
  const auto own = options.tolerances.find(tensor);
  return own != options.tolerances.end() ? own->second : options.tolerance;
}

void Measure(TensorReport& report, const Tolerance& tolerance) {
  const Reading& reading = report.reading.value();
  report.comparison.problem = reading.problem;
  if (!reading.problem.empty()) return;
  // Checking the golden's hash takes about as long as the comparison, so the two run side by side.
  kernels::ParallelFor(kernels::Context(), 2, 1, [&](int64_t first, int64_t last) {
    if (first == 0)
      report.comparison =
          CompareStored(reading.Aligned(report.golden.stored), reading.vendor, tolerance);
    if (last == 2) VerifyHash(report.golden);
  });
  std::vector<int64_t>& worst = report.comparison.worst_index;
  if (reading.channels_last && !worst.empty())
    std::rotate(worst.begin() + 1, worst.end() - 1, worst.end());
  report.top = AgreementOf(report);
}

Sample OpenOneSample(const fs::path& vendor, const VendorOptions& options) {
  const std::vector<Sample> samples = vendors::OpenVendorDump(vendor, options.runner);
  const int64_t index = options.sample.value_or(samples.size() == 1 ? 0 : -1);
  ASSAY_REQUIRE(index >= 0 && index < std::ssize(samples),
                "{} holds {} samples; pick one with --sample N, counting from 0",
                formats::PathText(vendor), samples.size());
  return samples[index];
}

CompareReport CompareDumps(const fs::path& golden, const fs::path& vendor,
                           const CompareOptions& options, const commands::TaskOptions& task,
                           const std::function<void(size_t, size_t)>& on_progress) {
  return Comparer(options, task).Run(golden, vendor, on_progress);
}

}  // namespace assay::analysis
