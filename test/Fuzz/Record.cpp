//===- Record.cpp - A module's record is read, or refused -----------------===//

#include "attn-c/Runtime.h"

#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes this name.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  // The table is as long as any record of this size can claim. Each pointer
  // after the first leads back to it, so it is its own parts.
  std::string record(data, size);
  std::vector<const void *> table(2 * size + 32);
  table.assign(table.size(), static_cast<const void *>(table.data()));
  table[0] = record.c_str();

  AttnModule *module = nullptr;
  if (AttnError *error =
          attnModuleCreate(table.data(), nullptr, nullptr, &module))
    attnErrorDestroy(error);
  else
    attnModuleDestroy(module);
  return 0;
}
