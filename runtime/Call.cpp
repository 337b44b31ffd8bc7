//===- Call.cpp - Querying and launching an entry -------------------------===//
//
// Nothing here allocates unless the call is refused: an eager call has only
// microseconds to spend on the host.
//
//===----------------------------------------------------------------------===//

#include "runtime/ActiveCall.h"
#include "runtime/Arguments.h"
#include "runtime/Error.h"
#include "runtime/Memory.h"
#include "runtime/Module.h"
#include "runtime/cuda/Context.h"

#include <algorithm>
#include <cstring>

using namespace attn;

/// The memory that empty tensors point at. It holds the longest row that a
/// tensor map reads, and follows the entry's own workspace, so that it also
/// backs an empty buffer at the end of that.
static constexpr size_t kEmptyTensorBytes = 4096;

namespace {

/// The steps that the queries and the launch share. Each needs the one before.
class Invocation {
public:
  /// Checks the inputs and finds the outputs' sizes.
  Invocation(const AttnEntry &entry, const AttnCall &call)
      : entry(entry), call(call), active(call), arguments(entry, call),
        outputSizes(entry.outputs.size() * AttnMaxRank) {
    arguments.addInputs();
    active.run(entry.shapes, arguments.slots(), outputSizes.data());
  }

  void writeOutputTypes(AttnType *types) {
    const int64_t *sizes = outputSizes.data();
    for (const AttnType &output : entry.outputs)
      *types++ = takeSizes(output, sizes);
  }

  /// Checks the outputs and returns the bytes of workspace that the call needs.
  size_t planWorkspace() {
    arguments.addOutputs(outputSizes.data());
    if (!part)
      part = &choosePart();
    active.emulated = part->record.emulated;
    active.run(code().workspace, arguments.slots(), &entryBytes);
    if (entryBytes < 0)
      fail(AttnErrorValue, "the workspace must be smaller than 2^63 bytes; ",
           "the inputs are ", describeInputs(call));
    return arguments.hasEmptyTensor() ? emptyOffset() + kEmptyTensorBytes
                                      : entryBytes;
  }

  void launch(size_t workspaceBytes) {
    const Record &record = part->record;
    DLDevice device = checkMemory(call, record);
    checkWorkspace(call, workspaceBytes);
    addWorkspace();
    if (record.emulated) {
      emulator::Device gpu(call, workspaceBytes);
      active.emulatedGpu = &gpu;
      return active.run(code().launch, arguments.slots(), nullptr);
    }
    if (device.device_type == kDLCPU)
      return active.run(code().launch, arguments.slots(), nullptr);

    if (!part->runsOn(device))
      failToServe(device, {record.target});
    cuda::ContextScope context(device.device_id);
    active.kernels = &part->kernelCache.load(
        record, cuda::findGpu(device.device_id), context.id());
    active.run(code().launch, arguments.slots(), nullptr);
  }

  /// Takes the place of planWorkspace and launch: it runs the host code of
  /// `chosen`, and returns JSON for the launches that this would queue.
  std::string describe(const Part &chosen, int32_t multiprocessors) {
    LaunchLog log(chosen.record, multiprocessors);
    active.log = &log;
    part = &chosen;
    size_t workspaceBytes = planWorkspace();
    addWorkspace();
    active.run(code().launch, arguments.slots(), nullptr);
    return log.toJson(entry, workspaceBytes);
  }

private:
  void addWorkspace() {
    arguments.addWorkspace(call.workspace, entryBytes);
    if (arguments.hasEmptyTensor())
      arguments.pointEmptyTensorsAt(static_cast<char *>(call.workspace) +
                                    emptyOffset());
  }

  /// A lone part is taken on trust until the launch, so a query needs no GPU.
  const Part &choosePart() const {
    const AttnModule &module = *entry.module;
    return module.parts.size() == 1 ? module.parts.front()
                                    : module.partFor(firstDevice(call));
  }

  const AttnEntry &code() const { return part->record.entries[entry.index]; }

  size_t emptyOffset() const {
    constexpr size_t alignment = AttnWorkspaceAlignment;
    return (entryBytes + alignment - 1) / alignment * alignment;
  }

  const AttnEntry &entry;
  const AttnCall &call;
  ActiveCall active;
  Arguments arguments;
  Slots outputSizes;
  const Part *part = nullptr;
  int64_t entryBytes = 0;
};

} // namespace

/// A caller built against a later header passes a longer struct. That is fine
/// as long as it uses none of the new fields.
static void checkStruct(const AttnCall &call) {
  if (call.size < sizeof call)
    fail(AttnErrorValue, "AttnCall.size must be at least ", sizeof call,
         ", but is ", call.size);
  const auto *bytes = reinterpret_cast<const char *>(&call);
  if (std::any_of(bytes + sizeof call, bytes + call.size,
                  [](char byte) { return byte != 0; }))
    fail(AttnErrorValue, "AttnCall sets a field from a later release");
  if (call.numThreads < 0)
    fail(AttnErrorValue, "numThreads must not be negative, but is ",
         call.numThreads);
}

/// Runs `body` on an Invocation, and puts the entry's name before any error.
template <typename Body>
static AttnError *invoke(const AttnEntry *entry, const AttnCall *call,
                         Body body) {
  return guard([&] {
    requireNonNull(entry, "entry");
    requireNonNull(call, "call");
    try {
      checkStruct(*call);
      Invocation invocation(*entry, *call);
      body(invocation);
    } catch (const Failure &failure) {
      fail(failure.code, entry->name, ": ", failure.what());
    }
  });
}

AttnError *attnEntryOutputTypes(const AttnEntry *entry, const AttnCall *call,
                                AttnType *outputs) {
  return invoke(entry, call, [&](Invocation &invocation) {
    if (!entry->outputs.empty())
      requireNonNull(outputs, "outputs");
    invocation.writeOutputTypes(outputs);
  });
}

AttnError *attnEntryWorkspaceBytes(const AttnEntry *entry, const AttnCall *call,
                                   size_t *bytes) {
  return invoke(entry, call, [&](Invocation &invocation) {
    requireNonNull(bytes, "bytes");
    *bytes = invocation.planWorkspace();
  });
}

AttnError *attnEntryLaunch(const AttnEntry *entry, const AttnCall *call) {
  return invoke(entry, call, [&](Invocation &invocation) {
    if (!entry->outputs.empty() || call->numOutputs > 0)
      requireNonNull(call->outputs, "outputs");
    invocation.launch(invocation.planWorkspace());
  });
}

static const Part &findGpuPart(const AttnModule &module,
                               std::string_view target) {
  for (const Part &part : module.parts)
    if (const Record &record = part.record;
        record.target->name == target && !record.emulated &&
        record.target->deviceType == kDLCUDA)
      return part;
  fail(AttnErrorValue, "the module has no GPU code for target '", target, "'");
}

AttnError *attnEntryDescribeLaunches(const AttnEntry *entry,
                                     const AttnCall *call, const char *target,
                                     int32_t multiprocessors, char **json) {
  return invoke(entry, call, [&](Invocation &invocation) {
    requireNonNull(target, "target");
    requireNonNull(json, "json");
    if (multiprocessors < 1)
      fail(AttnErrorValue, "multiprocessors must be positive, but is ",
           multiprocessors);
    std::vector<AttnType> outputs(entry->outputs.size());
    if (call->outputs)
      checkCount(call->numOutputs, outputs.size(), "output");
    invocation.writeOutputTypes(outputs.data());
    MarkedCall marked(*call, outputs);
    std::string text =
        Invocation(*entry, marked.call)
            .describe(findGpuPart(*entry->module, target), multiprocessors);
    *json = strdup(text.c_str());
    if (!*json)
      throw std::bad_alloc();
  });
}
