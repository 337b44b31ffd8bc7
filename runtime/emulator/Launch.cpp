//===- Launch.cpp - Running a kernel on the CPU ---------------------------===//

#include "runtime/emulator/Launch.h"

#include "runtime/FirstFailure.h"
#include "runtime/ThreadPool.h"
#include "runtime/emulator/Block.h"

#include <charconv>
#include <cstdlib>
#include <cstring>

using namespace attn;
using namespace attn::emulator;

static uint64_t readSeed() {
  const char *text = std::getenv("ATTN_EMULATOR_SEED");
  if (!text || !*text)
    return 0;
  uint64_t seed = 0;
  const char *end = text + std::strlen(text);
  auto [stop, error] = std::from_chars(text, end, seed);
  if (error != std::errc() || stop != end)
    fail(AttnErrorValue, "ATTN_EMULATOR_SEED must be a whole number from 0 to ",
         "below 2^64, but is '", text, "'");
  return seed;
}

Device::Device(const AttnCall &call, size_t workspaceBytes)
    : seed(readSeed()), hostThreads(call.numThreads),
      memory(call, workspaceBytes) {}

void Device::launch(const Kernel &kernel, int64_t blocks,
                    const int64_t *slots) const {
  if (kernel.threads < 1 || kernel.threads > kMaxThreads)
    fault("a block has 1 to ", kMaxThreads, " threads, but ", kernel.name,
          " needs ", kernel.threads);

  Grid grid{kernel, blocks, slots, memory, seed};
  FirstFailure failure;
  parallelFor(blocks, hostThreads, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index)
      failure.attempt([&] { Block(grid, index).run(); });
  });
  failure.rethrow();
}
