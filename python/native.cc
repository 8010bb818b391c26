// The public C++ API, bound as plainly as possible. The package's Python files make it pleasant.

#include <algorithm>
#include <utility>

#include "assay/assay.h"
#include "base/types.h"
#include "cli/program.h"
#include "python/bindings.h"
#include "runtime/exec/handles.h"
#include "runtime/ir/schema.h"

namespace assay {
namespace {

using Foreign = nb::ndarray<nb::ro>;

Tensor FromForeign(const Foreign& array) {
  if (array.device_type() != nb::device::cpu::value) throw Error("the tensor is not on the CPU");
  const nb::dlpack::dtype type = array.dtype();
  Shape shape;
  Shape strides;
  for (size_t axis = 0; axis < array.ndim(); ++axis) {
    shape.push_back(static_cast<int64_t>(array.shape(axis)));
    strides.push_back(array.stride(axis));
  }
  return FromStrided(DlpackType(type.code, type.bits, type.lanes), shape, strides, array.data(),
                     std::make_shared<Foreign>(array));
}

// Takes over a dense view in C order. The buffer protocol is several times as quick as DLPack.
Tensor FromView(DataType type, Py_buffer view) {
  const auto release = [view](const void*) mutable {
    // A tensor may outlive the interpreter.
    if (!nb::is_alive()) return;
    const nb::gil_scoped_acquire lock;
    PyBuffer_Release(&view);
  };
  const std::shared_ptr<const void> owner(view.buf, release);
  Tensor tensor = Tensor::Borrow(type, Shape(view.shape, view.shape + view.ndim), view.buf, owner);
  if (std::cmp_not_equal(tensor.byte_size(), view.len))
    throw Error("the bytes do not fit the type");
  return tensor;
}

Tensor Borrowed(std::string_view type, nb::handle array) {
  Py_buffer view;
  if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_ND) != 0) throw nb::python_error();
  return FromView(TypeNamed(type).value(), view);
}

// NumPy's arrays, handled without a line of Python, which would take as long as a small model.
class Arrays {
 public:
  // `dtypes` has NumPy's type for the name of each of assay's.
  Arrays(nb::object ndarray, const nb::dict& dtypes) : ndarray_(std::move(ndarray)) {
    for (const auto& [name, dtype] : dtypes)
      dtypes_.emplace_back(TypeNamed(nb::cast<std::string_view>(name)).value(), nb::borrow(dtype));
  }

  // An absent tensor unless it is an array whose memory can be used as it is.
  Tensor TensorOf(nb::handle value) const {
    if (!value.type().is(ndarray_)) return {};
    const nb::object dtype = value.attr(dtype_);
    const auto known = std::ranges::find_if(dtypes_, [&](auto& x) { return x.second.is(dtype); });
    Py_buffer view;
    if (known == dtypes_.end() || PyObject_GetBuffer(value.ptr(), &view, PyBUF_ND) != 0) {
      PyErr_Clear();
      return {};
    }
    if (reinterpret_cast<uintptr_t>(view.buf) % SizeOf(known->first) == 0)
      return FromView(known->first, view);
    PyBuffer_Release(&view);
    return {};
  }

  // A sequence is a list of arrays, and an empty optional is None.
  nb::object ValueOf(const Tensor& tensor) const {
    if (tensor.is_none()) return nb::none();
    if (tensor.is_sequence()) {
      nb::list items;
      for (const Tensor& item : tensor.items()) items.append(ValueOf(item));
      return items;
    }
    const auto known = std::ranges::find(dtypes_, tensor.type(), &Dtype::first);
    return ndarray_(tensor.shape(), known->second, nb::cast(tensor, nb::rv_policy::copy));
  }

 private:
  using Dtype = std::pair<DataType, nb::object>;

  nb::object ndarray_;
  nb::str dtype_ = nb::steal<nb::str>(PyUnicode_InternFromString("dtype"));
  std::vector<Dtype> dtypes_;
};

int ExportBytes(PyObject* self, Py_buffer* view, int flags) {
  Tensor& tensor = *nb::inst_ptr<Tensor>(self);
  return PyBuffer_FillInfo(view, self, tensor.mutable_bytes(),
                           static_cast<Py_ssize_t>(tensor.byte_size()), /*readonly=*/0, flags);
}

void BindTensor(nb::module_& module) {
  static const PyType_Slot kSlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(ExportBytes)},
                                       {0, nullptr}};
  nb::class_<Tensor>(module, "Tensor", nb::type_slots(kSlots))
      .def(nb::init<>())
      .def_static("borrow", Borrowed)
      .def_static("from_dlpack", FromForeign)
      .def_static("sequence",
                  [](const std::string& type, const std::vector<Tensor>& items) {
                    return Tensor::Sequence(TypeNamed(type).value(), items);
                  })
      .def_static("none", Tensor::None)
      .def("__bool__", &Tensor::operator bool)
      .def_prop_ro("is_sequence", &Tensor::is_sequence)
      .def_prop_ro("is_none", &Tensor::is_none)
      .def("items",
           [](const Tensor& sequence) {
             return std::vector<Tensor>(sequence.items().begin(), sequence.items().end());
           })
      .def_prop_ro("type", [](const Tensor& tensor) { return NameOf(tensor.type()); })
      .def_prop_ro("shape", &Tensor::shape);
  nb::class_<Arrays>(module, "Arrays")
      .def(nb::init<nb::object, const nb::dict&>())
      .def("value_of", &Arrays::ValueOf);
  module.def("read_tensor", ReadTensor, Unlocked());
  module.def("read_tensors", ReadTensors, Unlocked());
  module.def("write_tensor", WriteTensor, Unlocked());
  using Named = decltype(GoldenSample::inputs);
  nb::class_<GoldenSample>(module, "GoldenSample").def(nb::init<Named, Named, std::string>());
  module.def("write_golden", WriteGolden, Unlocked());
  module.def("write_dataset", [](const std::filesystem::path& folder, const nb::callable& next) {
    WriteDataset(folder, [&] { return nb::cast<std::optional<GoldenSample>>(next()); });
  });
  module.def("random_input", [](const std::string& type, const Shape& shape, uint64_t seed,
                                const std::string& name) {
    return RandomInput(TypeNamed(type).value(), shape, seed, name);
  });
}

// `convert(name, value)` gives the tensor of an input that is no plain array, and
// `warn(messages, unpredicted)` is called if there are any.
nb::list RunExecutor(const Executor& executor, const Arrays& arrays, const nb::dict& feed,
                     const std::vector<std::string>& outputs, const nb::object& convert,
                     const nb::object& warn, const nb::object& on_node) {
  TensorMap inputs;
  for (const auto& [name, value] : feed) {
    Tensor tensor = arrays.TensorOf(value);
    inputs[nb::str(name).c_str()] =
        tensor ? std::move(tensor) : nb::cast<Tensor>(convert(name, value));
  }
  std::vector<std::string> messages;
  RunOptions options{.outputs = outputs, .on_warning = [&](const std::string& message) {
                       messages.push_back(message);
                     }};
  std::map<std::string, std::string> reasons;
  options.on_unpredicted = [&](const std::string& name, const std::string& why) {
    reasons[name] = why;
  };
  if (!on_node.is_none()) {
    options.on_node = [&](const NodeEvent& event) {
      const nb::gil_scoped_acquire lock;
      on_node(event.name, event.op_type, TensorMap(event.inputs), TensorMap(event.outputs),
              event.seconds);
    };
  }
  const TensorMap results = Interruptibly([&](const auto& cancelled) {
    options.cancelled = cancelled;
    return executor.Run(inputs, options);
  });
  if (!messages.empty() || !reasons.empty()) warn(messages, reasons);
  nb::list values;
  for (const std::string& name : outputs) values.append(arrays.ValueOf(results.at(name)));
  return values;
}

void BindOperators(nb::module_& module) {
  nb::class_<QuantizationParameters>(module, "QuantizationParameters")
      .def(nb::init<std::vector<float>, Shape, int>());
  nb::class_<OperatorCall>(module, "OperatorCall")
      .def("__init__",
           [](OperatorCall* call, const std::string& name, const std::vector<Tensor>& inputs,
              const std::map<std::string, Attribute>& attributes, int outputs, int opset,
              const Machine& machine, bool channels_last, const std::string& arithmetic,
              const std::vector<QuantizationParameters>& of_inputs,
              const QuantizationParameters& of_result) {
             new (call) OperatorCall{name,
                                     inputs,
                                     {attributes,
                                      outputs,
                                      opset,
                                      machine,
                                      {},
                                      channels_last,
                                      arithmetic,
                                      of_inputs,
                                      of_result}};
           })
      .def("run",
           [](OperatorCall call) {
             return Interruptibly([&](const auto& cancelled) {
               call.options.cancelled = cancelled;
               return RunOperator(call.name, call.inputs, call.options);
             });
           })
      .def("check_rounding", [](OperatorCall call, const Tensor& actual, int output) {
        return Interruptibly([&](const auto& cancelled) {
          call.options.cancelled = cancelled;
          return CheckRounding(actual, call, output);
        });
      });
  nb::class_<RoundingCheck>(module, "RoundingCheck")
      .def_ro("passed", &RoundingCheck::passed)
      .def_ro("worst_share", &RoundingCheck::worst_share)
      .def("__repr__", &RoundingCheck::Summary);
  module.def("takes_sequence", [](const std::string& name) {
    return runtime::RequireOperator(name).Types() == "sequence";
  });
}

void BindExecutor(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def_ro("shape", &TensorInfo::shape)
      .def_ro("is_sequence", &TensorInfo::is_sequence)
      .def_ro("is_optional", &TensorInfo::is_optional)
      .def_prop_ro("type", [](const TensorInfo& info) {
        return info.type ? std::optional(NameOf(*info.type)) : std::nullopt;
      });
  nb::class_<Model>(module, "Model")
      .def_static("load", Model::Load, Unlocked())
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) {
                    return Model::FromBytes({bytes.c_str(), bytes.size()});
                  })
      .def("inputs", &Model::inputs)
      .def("outputs", &Model::outputs)
      .def("tensor_names", &Model::tensor_names)
      .def("to_bytes", [](const Model& model) {
        const std::string bytes = model.ToBytes();
        return nb::bytes(bytes.data(), bytes.size());
      });
  nb::class_<Machine>(module, "Machine").def(nb::init<int, std::string, uint64_t>());
  nb::class_<ExecutorOptions>(module, "ExecutorOptions")
      .def(nb::init<Machine, std::vector<std::string>, std::string, std::string,
                    std::optional<int64_t>, std::string>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  nb::class_<Executor>(module, "Executor")
      .def(nb::init<const Model&, const ExecutorOptions&>())
      .def(
          "edited_model",
          [](const Executor& executor) { return Internals::Wrap(Internals::Of(executor).model()); })
      .def("run", RunExecutor, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none());
}

void BindComparison(nb::module_& module) {
  using Limit = std::optional<double>;
  nb::class_<Tolerance>(module, "Tolerance")
      .def(nb::init<Limit, Limit, Limit, Limit, Limit, bool>(), nb::arg("atol") = nb::none(),
           nb::arg("rtol") = nb::none(), nb::arg("ulp") = nb::none(),
           nb::arg("cosine") = nb::none(), nb::arg("sqnr") = nb::none(),
           nb::arg("same_bits") = false);
  nb::class_<Comparison>(module, "Comparison")
      .def_ro("passed", &Comparison::passed)
      .def_ro("identical", &Comparison::identical)
      .def_ro("count", &Comparison::count)
      .def_ro("mismatches", &Comparison::mismatches)
      .def_ro("nan_mismatches", &Comparison::nan_mismatches)
      .def_ro("inf_mismatches", &Comparison::inf_mismatches)
      .def_ro("max_abs_error", &Comparison::max_abs_error)
      .def_ro("mean_abs_error", &Comparison::mean_abs_error)
      .def_ro("max_rel_error", &Comparison::max_rel_error)
      .def_ro("mean_rel_error", &Comparison::mean_rel_error)
      .def_ro("max_ulps", &Comparison::max_ulps)
      .def_ro("cosine", &Comparison::cosine)
      .def_ro("sqnr", &Comparison::sqnr)
      .def_ro("worst_index", &Comparison::worst_index)
      .def_ro("worst_golden", &Comparison::worst_golden)
      .def_ro("worst_actual", &Comparison::worst_actual)
      .def("__bool__", [](const Comparison& comparison) { return comparison.passed; })
      .def("__repr__", &Comparison::Summary);
  module.def("compare", Compare, Unlocked());
}

}  // namespace
}  // namespace assay

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  nanobind::set_leak_warnings(false);
  nanobind::exception<assay::Error>(module, "Error", PyExc_ValueError).attr("__module__") = "assay";
  assay::BindTensor(module);
  assay::BindExecutor(module);
  assay::BindOperators(module);
  assay::BindComparison(module);
  assay::BindCommands(module);
  assay::BindCustom(module);
  module.def("main", [](const std::vector<nanobind::bytes>& arguments) {
    std::vector<std::string> texts;
    for (const nanobind::bytes& argument : arguments)
      texts.emplace_back(argument.c_str(), argument.size());
    return assay::cli::Main(texts);
  });
  module.attr("VERSION") = ASSAY_VERSION;
}
