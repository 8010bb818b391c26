#pragma once

#include "assay/error.h"

namespace assay {

// False if `body` throws an Error. A cancellation passes through.
template <class Body>
bool Succeeds(const Body& body) {
  try {
    body();
    return true;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace assay
