// What the runtime's test programs share.

#ifndef ATTN_TEST_RUNTIME_TESTING_H
#define ATTN_TEST_RUNTIME_TESTING_H

#include "attn-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>

#define F32 ((DLDataType){kDLFloat, 32, 1})
#define CPU ((DLDevice){kDLCPU, 0})
#define GPU(ordinal) ((DLDevice){kDLCUDA, (ordinal)})
#define LIST(...) ((int64_t[]){__VA_ARGS__})

/// Prints "what: ok", or the error's code and message.
static inline void report(const char *what, AttnError *error) {
  static const char *const codes[] = {"",       "type",    "value", "module",
                                      "device", "compile", "host"};
  if (error)
    printf("%s: %s error: %s\n", what, codes[attnErrorCode(error)],
           attnErrorMessage(error));
  else
    printf("%s: ok\n", what);
  attnErrorDestroy(error);
}

static inline void must(AttnError *error) {
  if (!error)
    return;
  report("unexpected", error);
  exit(1);
}

static inline AttnValue tensorValue(const DLTensor *tensor) {
  return (AttnValue){AttnValueTensor, {.tensor = tensor}};
}

static inline AttnValue integerValue(int64_t integer) {
  return (AttnValue){AttnValueInteger, {.integer = integer}};
}

static inline AttnValue floatValue(double real) {
  return (AttnValue){AttnValueFloat, {.real = real}};
}

#endif // ATTN_TEST_RUNTIME_TESTING_H
