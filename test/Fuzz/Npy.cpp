//===- Npy.cpp - A .npy file is read, or refused --------------------------===//

#include "tools/attn-run/Npy.h"
#include "runtime/Failure.h"

#include <cstdlib>

using namespace attn;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes this name.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  for (const char *name : {"i1", "i16", "i64", "bf16", "f32"}) {
    DLDataType dtype = *parseElementType(name);
    std::optional<tools::Tensor> tensor;
    try {
      tensor = tools::parseNpy({data, size}, dtype);
    } catch (const Failure &) {
      continue;
    }
    if (tools::parseNpy(tools::formatNpy(*tensor), dtype).bytes !=
        tensor->bytes)
      std::abort();
  }
  return 0;
}
