#include "workflows/rewriting/examiner.h"

#include <algorithm>

#include "formats/sha256.h"
#include "runtime/ir/export.h"
#include "workflows/rewriting/further_inputs.h"
#include "workflows/rewriting/parts.h"

namespace assay::workflows {
namespace {

// The weights are hashed where they are, and not copied into a file first.
std::vector<size_t> HashesOf(const runtime::Model& model) {
  const runtime::ExportedModel exported = Export(model, "weights");
  const std::hash<std::string_view> hash;
  std::vector<size_t> hashes = {hash(exported.bytes)};
  for (const Tensor& tensor : exported.external) hashes.push_back(hash(formats::BytesOf(tensor)));
  return hashes;
}

}  // namespace

PartExaminer::Failures PartExaminer::Examine(const Attempt& attempt, bool locates,
                                             std::optional<Verification>& last) {
  const formats::ReadLog unnoted;
  std::optional<vendors::TemporaryFolder> folder;
  Failures failures;
  for (size_t i = 0; i < attempt.parts.size(); ++i) {
    const Part& part = attempt.parts[i];
    if (part.is_on_host) continue;
    const std::vector<size_t> key = HashesOf(part.model);
    if (!verdicts_.contains(key)) {
      if (!folder) SaveSamples(attempt, folder.emplace().path());
      const runtime::Executor executor(part.model, subject_.options());
      const fs::path dataset = DatasetOfPart(folder->path(), i);
      const Samples samples = samples_ == 1
                                  ? Samples(executor, {.files = {dataset / "0.npz"}}, {}, {})
                                  : Samples(executor, {}, {.path = dataset}, {});
      Verification verdict = VerifyUpToFirstFault(backend_, executor, samples, locates, monitor_);
      if (!locates && verdict.diagnosis.verdict >= analysis::Verdict::kRefused)
        return {{&part.model, verdict}};
      verdicts_.emplace(key, std::move(verdict));
    }
    const Verification& verdict = verdicts_.at(key);
    if (failures.empty()) last = verdict;
    if (!verdict.Passed() && !verdict.IsAcceptedUnchecked())
      failures.emplace_back(&part.model, verdict);
  }
  return failures;
}

void PartExaminer::TakeAllSamples() {
  if (std::exchange(samples_, subject_.samples().size()) == subject_.samples().size()) return;
  // More samples tell nothing new of an SDK that cannot run a model here.
  std::erase_if(verdicts_, [](const auto& entry) { return !entry.second.IsAcceptedUnchecked(); });
}

// Each frame of a stream gets the exact state, so it is judged by itself.
void PartExaminer::SaveSamples(const Attempt& attempt, const fs::path& folder) {
  const bool must_run = attempt.parts.size() > 1 || !subject_.samples().feed().empty();
  unlike_samples_ = 0;
  TensorMap tensors;
  for (size_t sample = 0; sample < samples_; ++sample) {
    for (const EndChange& end : attempt.ends) {
      if (tensors.contains(end.tensor)) tensors[end.tensor] = InOldForm(tensors[end.tensor], end);
    }
    tensors = sample == 0 ? subject_.inputs() : subject_.samples().Inputs(sample, tensors);
    if (sample > 0 && !IsLikeFirst(subject_, tensors)) {
      ++unlike_samples_;
      tensors.clear();
      continue;
    }
    tensors = InputsFor(attempt, tensors);
    if (must_run) tensors = RunParts(attempt.parts, tensors, {}, subject_.options(), monitor_);
    SaveInputsOfParts(attempt.parts, tensors, folder, sample);
  }
}

}  // namespace assay::workflows
