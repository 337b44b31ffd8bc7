//===- Error.cpp - Errors at the C boundary -------------------------------===//

#include "runtime/Error.h"

#include <new>

struct AttnError {
  AttnErrorCode code;
  std::string message;
};

/// Stands in for an error that cannot be allocated.
static AttnError outOfMemory{AttnErrorHost, "out of memory"};

AttnError *attn::errorFromException() noexcept {
  try {
    throw;
  } catch (const Failure &failure) {
    return attnErrorCreate(failure.code, failure.what());
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  } catch (const std::exception &exception) {
    return attnErrorCreate(AttnErrorHost, exception.what());
  }
}

AttnError *attnErrorCreate(AttnErrorCode code, const char *message) {
  try {
    return new AttnError{code, message ? message : ""};
  } catch (const std::bad_alloc &) {
    return &outOfMemory;
  }
}

AttnErrorCode attnErrorCode(const AttnError *error) { return error->code; }

const char *attnErrorMessage(const AttnError *error) {
  return error->message.c_str();
}

void attnErrorDestroy(AttnError *error) {
  if (error != &outOfMemory)
    delete error;
}
