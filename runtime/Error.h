//===- Error.h - Errors at the C boundary -----------------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_ERROR_H
#define ATTN_RUNTIME_ERROR_H

#include "runtime/Failure.h"

namespace attn {

/// The error for the exception that is being handled.
AttnError *errorFromException() noexcept;

/// Runs `body` and returns what it throws as an error, or null.
template <typename Body>
AttnError *guard(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return errorFromException();
  }
}

inline void requireNonNull(const void *pointer, const char *name) {
  if (!pointer)
    fail(AttnErrorValue, name, " must not be null");
}

} // namespace attn

#endif // ATTN_RUNTIME_ERROR_H
