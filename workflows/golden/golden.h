#pragma once

// Runs a model once, and records its tensors as a golden: their files, their hashes, and a manifest
// that says how they were made.

#include "formats/golden_writer.h"
#include "runtime/exec/executor.h"

namespace assay::workflows {

struct GoldenOptions {
  std::string format = "npy";
  bool channels_last = false;  // For a preset's own files.
  bool all = false;
  std::vector<std::string> tensors;
  std::set<std::string> left_out;  // Outputs that are not computed.
  // Recorded in the manifest.
  formats::Json model;
  formats::Json settings;
};

struct TensorSummary {
  formats::ManifestEntry entry;
  double lowest;  // Both are NaN if the tensor is empty or holds a NaN.
  double highest;
};

struct Golden {
  std::vector<TensorSummary> tensors;
  std::vector<std::string> next_commands;
  std::vector<formats::Bundle> bundles;
  std::vector<formats::UnpredictedNode> not_predicted;
};

// The file's name and hash, the opsets, and the order of the outputs.
formats::Json DescribeModel(const runtime::Model& model);
// The same for a model that is about to be written.
formats::Json DescribeModel(const runtime::Model& model, std::string_view bytes);
// It has no file, and the hash is that of the bytes which assay would save.
formats::Json DescribeModelInMemory(runtime::Model model);

// What `options` need computed.
runtime::RunRequest RequestFor(const runtime::Executor& executor, const GoldenOptions& options);

// `request` is RequestFor's, with inputs and any callbacks. Tensors go to `writer`, if there is
// one, as they are computed. It is then prepared. A golden of the outputs alone may be made from
// the results of a `finished` run of the request.
Golden MakeGolden(const runtime::Executor& executor, runtime::RunRequest request,
                  const GoldenOptions& options, formats::FolderWriter* writer,
                  const TensorMap* finished = nullptr);

// Whether the folder holds, undamaged, the tensors that MakeGolden would write.
bool IsUpToDate(const std::filesystem::path& folder, const TensorMap& inputs,
                const GoldenOptions& options);

// Prepares `writer` with the tensors of an up-to-date golden. A preset's files are made anew, since
// they have no hash, and may name the folder.
void ReuseGolden(const std::filesystem::path& folder, const runtime::Model& model,
                 const GoldenOptions& options, formats::FolderWriter& writer);

// Lets a run replace the golden from which it took `inputs`, since the new one holds them too.
void AllowUpdate(const std::filesystem::path& folder, const TensorMap& inputs,
                 formats::ReadLog& reads);

}  // namespace assay::workflows
