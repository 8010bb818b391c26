#pragma once

// The table of commands, from which the program and the Python package get theirs.

#include <memory>

#include "workflows/fields/groups.h"

namespace assay {

using workflows::Field;
using workflows::Fields;

// A new request, with the fields that fill it.
struct Invocation {
  std::vector<Field> fields;
  std::function<Report(const commands::Monitor&)> execute;  // It owns the request.
};

struct PythonFunction {
  std::string name;
  // The keywords that may be given by position. "=" after one makes it optional, and "*" before a
  // list makes it variadic.
  std::string positional;
  std::string result;  // A struct of assay/results.h.
};

struct Command {
  std::string name;  // As it is typed: "run" or "probe make".
  std::string summary;
  Invocation (*prepare)() = nullptr;  // Null if it only holds other commands.
  std::vector<PythonFunction> functions{};
};

const std::vector<Command>& AllCommands();

// `declare` ties fields to a request, for which there is a Performed(request, monitor).
template <class Request>
Invocation InvocationOf(void (*declare)(Fields&, Request&)) {
  const auto request = std::make_shared<Request>();
  Invocation invocation;
  Fields fields(invocation.fields);
  declare(fields, *request);
  invocation.execute = [request](const commands::Monitor& monitor) {
    return Performed(*request, monitor);
  };
  return invocation;
}

template <auto kDeclare>
Invocation Prepare() {
  return InvocationOf(kDeclare);
}

// These two have fields that are not simply the members of a request.
Invocation PrepareCompare();
Invocation PrepareBench();

}  // namespace assay
