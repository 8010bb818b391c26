#include "tests/fuzz/targets.h"

#include <unistd.h>

#include <chrono>
#include <fstream>

#include "analysis/inspect/hazards.h"
#include "formats/golden_reader.h"
#include "formats/name_map.h"
#include "formats/tensor_file.h"
#include "runtime/exec/executor.h"
#include "runtime/exec/random.h"
#include "runtime/ir/load.h"
#include "vendors/encodings.h"
#include "vendors/files.h"

namespace assay::fuzz {
namespace {

using namespace formats;

constexpr uint64_t kMemory = 4 << 20;

void RunModel(const fs::path& file) {
  runtime::Model model = runtime::LoadModel(file);
  const analysis::DeclaredInputs declared(model.graph, {});
  analysis::FindHazards(model, declared, runtime::InferShapes(model.graph, declared.KnownTypes()));

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
  runtime::RunRequest request{.observes_all = true, .on_warning = [](const std::string&) {}};
  request.cancelled = [&] { return std::chrono::steady_clock::now() > deadline; };
  for (const auto& [name, type] : declared.KnownTypes()) {
    request.inputs[name] = runtime::RandomTensor(type, 1, name);
  }
  const runtime::Executor executor(
      std::move(model), {.threads = 1, .max_memory = kMemory, .max_loop_iterations = 20});
  request.wanted = executor.OutputNames();
  executor.Run(request);
}

void LoadAll(const std::vector<StoredTensor>& tensors) {
  for (const StoredTensor& stored : tensors) {
    if (stored.type) stored.Load();
  }
}

void ReadTensors(const fs::path& file) { LoadAll(OpenTensorFile(file)); }

void ReadDump(const fs::path& path) {
  for (const Sample& sample : vendors::OpenVendorDump(path, "")) LoadAll(sample.tensors);
}

void ReadFolder(const fs::path& file) { ReadDump(file.parent_path()); }

void ReadGolden(const fs::path& file) {
  OutputOrder(file.parent_path());
  ReadFolder(file);
}

void ReadDataset(const fs::path& file) {
  const Dataset dataset = vendors::OpenDataset(file);
  LoadAll(dataset.at(0).tensors);
  LoadAll(dataset.at(dataset.size - 1).tensors);
}

struct Target {
  std::string_view name;
  std::string_view file;
  void (*read)(const fs::path&);
};

constexpr Target kTargets[] = {
    {"model", "model.onnx", RunModel},
    {"npy", "a.npy", ReadTensors},
    {"npz", "a.npz", ReadTensors},
    {"pb", "a.pb", ReadTensors},
    {"safetensors", "a.safetensors", ReadTensors},
    {"netpbm", "a.ppm", ReadTensors},
    {"image", "a.png", ReadTensors},
    {"table", "a.csv", ReadTensors},
    {"json_dump", "a.json", ReadDump},
    {"text_dump", "a.log", ReadDump},
    {"qnn_metadata", "execution_metadata.yaml", ReadFolder},
    {"manifest", "manifest.json", ReadGolden},
    {"input_list", "list.txt", ReadDataset},
    {"cifar", "batch.bin", ReadDataset},
    {"mnist", "images-idx3-ubyte", ReadDataset},
    {"encodings", "a.encodings", [](const fs::path& file) { vendors::ReadEncodings(file); }},
    {"name_map", "names.txt", [](const fs::path& file) { ReadNameMap(file); }},
};

// Holds the tensors that the seeds of manifests and lists refer to.
struct WorkFolder {
  WorkFolder() {
    CreateFolders(path);
    for (const char* name : {"x.npy", "y.raw"}) {
      WriteTensorFile(path / name, "", Tensor::From<float>({2}, {1, 2}));
    }
  }
  ~WorkFolder() { fs::remove_all(path); }
  fs::path path = fs::temp_directory_path() / ("assay-fuzz-" + std::to_string(getpid()));
};

}  // namespace

bool Feed(std::string_view target, std::string_view bytes) {
  static const WorkFolder kFolder;
  const Target* found = std::ranges::find(kTargets, target, &Target::name);
  if (found == std::end(kTargets)) throw std::invalid_argument("there is no such fuzz target");
  const fs::path file = kFolder.path / found->file;
  std::ofstream(file, std::ios::binary) << bytes;
  const BudgetScope scope(std::make_shared<MemoryBudget>(kMemory));
  bool accepted = true;
  try {
    found->read(file);
  } catch (const Error&) {
    accepted = false;
  }
  fs::remove(file);
  return accepted;
}

}  // namespace assay::fuzz
