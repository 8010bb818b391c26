#include "workflows/inputs/binding.h"

#include "analysis/declared_inputs.h"
#include "base/text.h"
#include "formats/golden_reader.h"
#include "formats/image.h"
#include "formats/layout.h"
#include "formats/tensor_file.h"
#include "formats/value_proto.h"
#include "runtime/exec/executor.h"
#include "runtime/exec/random.h"
#include "runtime/ops/family.h"
#include "vendors/files.h"
#include "vendors/names.h"
#include "workflows/inputs/image.h"
#include "workflows/inputs/text.h"
#include "workflows/workflow.h"

namespace assay::workflows {
namespace {

using namespace runtime;

namespace fs = formats::fs;
using formats::StoredTensor;

class Binder {
 public:
  Binder(const Graph& graph, const std::vector<std::string>& required,
         const commands::InputOptions& options)
      : declared_(graph, options.shapes),
        required_(required),
        options_(options),
        channels_last_(formats::IsChannelsLast(options.file_layout, "--file-layout")) {}

  TensorMap Bind(const std::vector<StoredTensor>& sample, const Monitor& monitor) {
    std::vector<StoredTensor> unnamed;
    for (const auto& [name, tensor] : options_.tensors) {
      ASSAY_REQUIRE(static_cast<bool>(tensor), "the input {} is an absent tensor", Quoted(name));
      if (!tensor.is_array()) {
        Keep(name, tensor);
      } else if (name.empty()) {
        unnamed.push_back(formats::StoredInMemory(name, "the array", tensor));
      } else {
        Put(name, formats::StoredInMemory(name, Quoted(name), tensor));
      }
    }
    for (const std::string& argument : options_.files) BindArgument(argument, unnamed);
    for (const StoredTensor& stored : unnamed) {
      const std::vector<std::string> unbound = UnboundInputs();
      ASSAY_REQUIRE(unbound.size() == 1,
                    "cannot tell which of the inputs {} is in {}; write -i NAME=FILE",
                    QuotedList(declared_.names()), stored.origin);
      Put(unbound[0], stored);
    }
    for (const StoredTensor& stored : sample) {
      const std::vector<std::string> unbound = UnboundInputs();
      ASSAY_REQUIRE(!stored.name.empty() || !unbound.empty(), "{} is one input too many",
                    stored.origin);
      const std::string name = stored.name.empty() ? unbound[0] : Unmangled(stored.name);
      Put(name, Unstacked(name, stored));
    }
    const bool describes_images =
        options_.resize || !(options_.layout + options_.channel_order + options_.scale +
                             options_.mean + options_.deviation)
                                .empty();
    ASSAY_REQUIRE(read_image_ || !describes_images,
                  "--layout, --channel-order, --scale, --mean, --std and --resize are for images, "
                  "and no input is one; "
                  "for channels-last tensor files use --file-layout nhwc");
    GatherItems();
    WarnIfIdle(monitor, options_.random && UnboundInputs().empty(), "--random",
               "since every input is given");
    for (const auto& [flag, is_given] : {std::pair{"--file-layout", !options_.file_layout.empty()},
                                         {"--cast", options_.cast && !read_image_}})
      WarnIfIdle(monitor, is_given && !read_tensor_, flag,
                 "since no input comes from a tensor file");
    FillRest();
    return inputs_;
  }

 private:
  std::vector<std::string> UnboundInputs() const {
    std::vector<std::string> unbound = required_;
    std::erase_if(unbound, [&](const std::string& name) {
      return inputs_.contains(name) || items_.contains(name);
    });
    return unbound;
  }

  std::string Unmangled(const std::string& name) const {
    if (declared_.Has(name)) return name;
    const std::vector<std::string>& names = declared_.names();
    for (const vendors::Mangling& mangling : vendors::AllManglings()) {
      if (std::ranges::count(names, name, mangling.apply) == 1)
        return *std::ranges::find(names, name, mangling.apply);
    }
    return name;
  }

  // If a data set is a stack of whole inputs, each sample has a leading axis of length 1 too many.
  StoredTensor Unstacked(const std::string& name, StoredTensor stored) const {
    if (!declared_.Has(name) || !stored.type || stored.is_image || stored.is_flat) return stored;
    Shape& shape = stored.type->shape;
    const auto& dimensions = declared_[name].dimensions;
    if (dimensions && shape.size() == dimensions->size() + 1 && shape[0] == 1)
      shape.erase(shape.begin());
    return stored;
  }

  void BindArgument(const std::string& argument, std::vector<StoredTensor>& unnamed) {
    const auto [name, path] = declared_.SplitAtName(argument);
    const size_t equals = argument.find('=');
    // This looks like NAME=FILE with a wrong name. Looking the name up fails with the right
    // message.
    if (name.empty() && equals != std::string::npos && !fs::exists(argument))
      declared_[argument.substr(0, equals)];
    const bool is_golden = fs::is_directory(path) && !vendors::HoldsIterations(path);
    const ValueInfo whole = name.empty() || declared_.ItemOf(name) ? ValueInfo() : declared_[name];
    if (!whole.IsPlain() && formats::ExtensionOf(path) == ".pb") {
      Keep(name, formats::ReadValuePb(path, {whole.is_sequence, whole.is_optional},
                                      whole.type.value_or(kFloat32)));
      return;
    }
    const std::vector<StoredTensor> tensors =
        is_golden ? formats::OpenGoldenTensors(path, "input") : vendors::OpenTensors(path);
    if (is_golden) KeepEmptyBundles(formats::ReadManifest(path).bundles, name);
    if (!whole.IsPlain() && is_golden && inputs_.contains(name)) return;
    if (whole.is_sequence) {
      PutItems(name, tensors, path);
      return;
    }
    if (!name.empty()) {
      const auto found = tensors.size() == 1
                             ? tensors.begin()
                             : std::ranges::find(tensors, name, &StoredTensor::name);
      ASSAY_REQUIRE(found != tensors.end(), "{} holds {} tensors, and none is named {}",
                    formats::PathText(path), tensors.size(), Quoted(name));
      Put(name, *found);
      return;
    }
    for (const StoredTensor& stored : tensors) {
      // Test data often has another name inside, or none.
      const bool is_named = !stored.name.empty() &&
                            (declared_.Has(stored.name) || formats::ExtensionOf(path) != ".pb");
      const std::string own = is_named ? stored.name : fs::path(path).stem().string();
      if (is_named || declared_.Has(own)) {
        Put(own, stored);
      } else {
        unnamed.push_back(stored);
      }
    }
  }

  void Put(const std::string& name, const StoredTensor& stored) {
    const ValueInfo& input = *WithErrorContext(stored.origin, [&] { return &declared_[name]; });
    ASSAY_REQUIRE(!input.is_sequence || declared_.ItemOf(name), "{}: {}", stored.origin,
                  HowToGive(input));
    const Tensor tensor = Load(input, stored);
    if (const auto item = declared_.ItemOf(name)) {
      ASSAY_REQUIRE(items_[item->first].emplace(item->second, tensor).second,
                    "the input {} is given twice", Quoted(name));
      return;
    }
    try {
      CheckInput(input, TypeOf(tensor));
    } catch (const Error& error) {
      Fail("{}: {}{}", stored.origin, error.what(), Advice(input, tensor));
    }
    Keep(name, tensor);
  }

  void Keep(const std::string& name, const Tensor& value) {
    CheckValue(declared_[name], value);
    ASSAY_REQUIRE(inputs_.emplace(name, value).second, "the input {} is given twice", Quoted(name));
  }

  static std::string HowToGive(const ValueInfo& sequence) {
    return fmt::format(
        "the input {} is a sequence; give tensors named {} and so on, or a SequenceProto as "
        "-i NAME=FILE.pb",
        Quoted(sequence.name), Quoted(ItemName(sequence.name, 0)));
  }

  // An empty sequence or optional has no tensor in a golden, so only the manifest shows it. If
  // `name` is empty, all of them are bound.
  void KeepEmptyBundles(const std::vector<formats::Bundle>& bundles, const std::string& name) {
    for (const formats::Bundle& bundle : bundles) {
      if (bundle.role == "input" && bundle.length == 0 && (name.empty() || name == bundle.name))
        Keep(bundle.name,
             bundle.item_type ? Tensor::Sequence(*bundle.item_type, {}) : Tensor::None());
    }
  }

  void PutItems(const std::string& sequence, const std::vector<StoredTensor>& tensors,
                const fs::path& path) {
    const auto is_item = [&](const StoredTensor& stored) {
      const auto item = declared_.ItemOf(stored.name);
      return item && item->first == sequence;
    };
    ASSAY_REQUIRE(std::ranges::any_of(tensors, is_item), "{}: {}", formats::PathText(path),
                  HowToGive(declared_[sequence]));
    for (const StoredTensor& stored : tensors) {
      if (is_item(stored)) Put(stored.name, stored);
    }
  }

  void GatherItems() {
    for (const auto& [name, numbered] : items_) {
      Tensors items;
      for (const auto& [index, item] : numbered) {
        ASSAY_REQUIRE(index == items.size(), "the input {} is given, but {} is missing",
                      Quoted(ItemName(name, index)), Quoted(ItemName(name, items.size())));
        items.push_back(item);
      }
      Keep(name, WithErrorContext("the input " + Quoted(name),
                                  [&] { return Tensor::Sequence(items[0].type(), items); }));
    }
  }

  Tensor Load(const ValueInfo& input, StoredTensor stored) {
    if (stored.is_image) {
      read_image_ = true;
      const Tensor pixels = stored.Load();
      return WithErrorContext(stored.origin, [&] {
        return ImageAsInput(pixels, formats::WhiteOf(stored), input, options_);
      });
    }
    read_tensor_ = true;
    if (stored.is_flat) return LoadText(input, stored);
    if (input.type) stored = stored.Expecting(*input.type);
    if (!stored.type) {
      TensorType type = declared_.RequiredType(input.name);
      if (channels_last_) type.shape = formats::ChannelsLast(type.shape);
      // Some SDKs keep every raw input in float32.
      if (options_.cast && stored.byte_count == ElementCount(type.shape) * sizeof(float))
        type.type = kFloat32;
      stored = stored.As(type);
    }
    const Tensor tensor = channels_last_ ? formats::FromChannelsLast(stored.Load()) : stored.Load();
    Context context;
    return options_.cast ? Cast(tensor, input.type.value_or(tensor.type()), context) : tensor;
  }

  Tensor LoadText(const ValueInfo& input, const StoredTensor& stored) const {
    const Tensor numbers = stored.Load();
    TensorType type{input.type.value_or(numbers.type()), numbers.shape()};
    if (input.dimensions && input.dimensions->size() == 1 && input.IsDynamic()) {
      type.shape = {numbers.size()};
    } else if (input.dimensions) {
      type = declared_.RequiredType(input.name);
      if (channels_last_) type.shape = formats::ChannelsLast(type.shape);
    }
    const Tensor tensor = WithErrorContext(
        stored.origin, [&] { return NumbersAsInput(numbers, type, options_.cast); });
    return channels_last_ ? formats::FromChannelsLast(tensor) : tensor;
  }

  static std::string_view Advice(const ValueInfo& input, const Tensor& tensor) {
    if (input.type != tensor.type()) return "; add --cast to convert it";
    try {
      CheckInput(input, TypeOf(formats::FromChannelsLast(tensor)));
      return "; add --file-layout nhwc if it is channels-last";
    } catch (const Error&) {
      return "; give another file with -i";
    }
  }

  void FillRest() {
    std::map<std::string, ValueRange> ranges;
    for (const std::string& text : options_.ranges) {
      const auto [name, range] = declared_.NameAndValue(text, "--range");
      ASSAY_REQUIRE(options_.random && !inputs_.contains(name),
                    "--range is for inputs that --random makes, and {} is not one", Quoted(name));
      ranges[name] = ParseRange(range);
    }
    std::vector<std::string> missing;
    for (const std::string& name : UnboundInputs()) {
      const ValueInfo& input = declared_[name];
      if (input.is_optional && (input.is_sequence || !options_.random)) {
        inputs_[name] = Tensor::None();
      } else if (input.is_sequence) {
        Fail("{}", HowToGive(input));
      } else if (options_.random) {
        inputs_[name] =
            RandomTensor(declared_.RequiredType(name), *options_.random, name,
                         ranges.contains(name) ? std::optional(ranges[name]) : std::nullopt);
      } else {
        missing.push_back(fmt::format("{} ({})", Quoted(name), declared_[name].TypeText()));
      }
    }
    ASSAY_REQUIRE(missing.empty(),
                  "missing input {}; give a file with -i NAME=FILE, or use --random SEED",
                  Join(missing, ", "));
  }

  analysis::DeclaredInputs declared_;
  const std::vector<std::string>& required_;
  const commands::InputOptions& options_;
  bool channels_last_;
  bool read_image_ = false;
  bool read_tensor_ = false;
  TensorMap inputs_;
  std::map<std::string, std::map<size_t, Tensor>> items_;  // By sequence and index.
};

}  // namespace

TensorMap BindInputs(const Graph& graph, const std::vector<std::string>& required,
                     const commands::InputOptions& options, const std::vector<StoredTensor>& sample,
                     const Monitor& monitor) {
  return Binder(graph, required, options).Bind(sample, monitor);
}

}  // namespace assay::workflows
