#pragma once

// What the files of the native module share.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "assay/error.h"

namespace assay {

namespace nb = nanobind;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

// Runs `body(cancelled)` without the GIL. Now and then the calling thread takes it back to run
// signal handlers, so that Ctrl-C works.
template <class Body>
auto Interruptibly(const Body& body) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kInterval = std::chrono::milliseconds(50);
  std::atomic<bool> raised = false;
  const std::function<bool()> cancelled = [&, caller = std::this_thread::get_id(),
                                           next = Clock::now() + kInterval]() mutable {
    if (!raised && std::this_thread::get_id() == caller && Clock::now() > next) {
      const nb::gil_scoped_acquire lock;
      raised = PyErr_CheckSignals() != 0;
      next = Clock::now() + kInterval;
    }
    return raised.load();
  };
  try {
    const nb::gil_scoped_release unlock;
    auto result = body(cancelled);
    if (raised) throw Cancelled();
    return result;
  } catch (const Error&) {
    if (!raised) throw;
  }
  throw nb::python_error();
}

void BindCommands(nb::module_& module);
void BindCustom(nb::module_& module);

}  // namespace assay
