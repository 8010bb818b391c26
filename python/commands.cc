// The table of commands, for python/assay/_keywords.py.

#include <algorithm>
#include <tuple>

#include "api/tools/table.h"
#include "base/fail.h"
#include "python/bindings.h"

namespace assay {
namespace {

Invocation PrepareCommand(const std::string& name) {
  const auto command = std::ranges::find(AllCommands(), name, &Command::name);
  if (command == AllCommands().end() || command->prepare == nullptr)
    throw nb::key_error(name.c_str());
  return command->prepare();
}

// The keyword, the Python type and the help of each field.
auto Describe(const Invocation& invocation) {
  std::vector<std::tuple<std::string, std::string, std::string>> fields;
  for (const Field& field : invocation.fields)
    fields.emplace_back(field.keyword, field.python_type, field.help);
  return fields;
}

void Fill(Invocation& invocation, const std::string& keyword, const std::vector<nb::bytes>& texts,
          const nb::handle& object) {
  const auto field = std::ranges::find(invocation.fields, keyword, &Field::keyword);
  if (field == invocation.fields.end()) throw nb::key_error(keyword.c_str());
  for (const nb::bytes& text : texts)
    WithErrorContext(keyword, [&] { field->parse({text.c_str(), text.size()}); });
  if (object.is_none()) return;
  std::visit(
      [&]<class Target>(Target target) {
        if constexpr (std::is_pointer_v<Target>)
          *target = nb::cast<std::remove_pointer_t<Target>>(object);
      },
      field->object);
}

// Each warning comes with whether it is about the model.
Report Execute(const Invocation& invocation, nb::list warnings) {
  std::vector<std::pair<std::string, bool>> messages;
  const Report report = Interruptibly([&](const auto& cancelled) {
    return invocation.execute(
        {.on_warning = [&](const std::string& text) { messages.emplace_back(text, false); },
         .cancelled = cancelled,
         .on_model_warning = [&](const std::string& text) { messages.emplace_back(text, true); }});
  });
  for (const auto& message : messages) warnings.append(message);
  return report;
}

}  // namespace

void BindCommands(nb::module_& module) {
  nb::class_<Report>(module, "Report")
      .def_ro("passed", &Report::passed)
      .def_ro("text", &Report::text)
      .def_ro("json", &Report::json);
  nb::class_<Invocation>(module, "Invocation")
      .def_static("of", PrepareCommand)
      .def("fields", Describe)
      .def("fill", Fill, nb::arg(), nb::arg(), nb::arg().none())
      .def("execute", Execute);
}

}  // namespace assay
