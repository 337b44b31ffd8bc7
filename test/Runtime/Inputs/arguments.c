// Launches by-hand.c with one change to its arguments at a time.

#include "affine.h"

static const AttnEntry *entry;
static Affine a;

/// Prints the outcome and the start of y's memory, and resets the call.
static void launch(const char *what) {
  report(what, attnEntryLaunch(entry, &a.call));
  printf("  y =");
  for (int i = 0; i < 6; ++i)
    printf(" %g", a.yData[i]);
  printf("\n");
  prepare(&a, 2, CPU);
}

#define TRY(what, ...)                                                         \
  do {                                                                         \
    __VA_ARGS__;                                                               \
    launch(what);                                                              \
  } while (0)

static void tryAccepted(void) {
  launch("plain");
  TRY("scalars", a.inputs[1] = integerValue(3), a.inputs[2] = integerValue(-1),
      a.inputs[3] = integerValue(1));
  TRY("offset", a.x.byte_offset = 40);
  TRY("transposed output", a.y.strides = LIST(1, 2));
  TRY("reversed", a.x.byte_offset = 20, a.x.strides = LIST(-3, -1));
  TRY("broadcast", a.x.strides = LIST(0, 1));
  TRY("one row", a.shape[0] = 1, a.y.strides = LIST(0, 1));
  TRY("pinned", a.x.device.device_type = kDLCUDAHost);
  TRY("empty", a.shape[0] = 0, a.x.data = a.y.data = NULL);
}

static void tryBadInputs(void) {
  TRY("count", a.call.numInputs = 3);
  TRY("scalar for tensor", a.inputs[0] = floatValue(0.5));
  TRY("tensor for scalar", a.inputs[1] = a.inputs[0]);
  TRY("float for integer", a.inputs[2] = floatValue(1.5));
  TRY("null tensor", a.inputs[0] = tensorValue(NULL));
  TRY("large integer", a.inputs[2] = integerValue(1LL << 31));
  TRY("truth", a.inputs[3] = integerValue(2));
  TRY("rank", a.x.ndim = 1);
  TRY("element", a.x.dtype = (DLDataType){kDLBfloat, 16, 1});
  TRY("lanes", a.x.dtype.lanes = 4);
  TRY("size", a.x.shape = LIST(2, 4));
  TRY("negative", a.x.shape = LIST(-2, 3));
  TRY("huge", a.x.shape = LIST(1LL << 62, 3));
  TRY("null shape", a.x.shape = NULL);
  TRY("null data", a.x.data = NULL);
  TRY("unaligned", a.x.byte_offset = 2);
  TRY("device", a.x.device = GPU(1));
  TRY("rule", a.inputs[2] = integerValue(13));
}

static void tryBadCalls(void) {
  TRY("no outputs", a.call.outputs = NULL);
  TRY("output count", a.call.numOutputs = 0);
  TRY("output shape", a.y.shape = LIST(1, 3));
  TRY("output device", a.y.device = GPU(0));
  TRY("overlap", a.y.strides = LIST(2, 1));
  TRY("in place", a.x.data = a.yData);
  TRY("small workspace", a.call.workspaceBytes = 199);
  TRY("null workspace", a.call.workspace = NULL);
  TRY("unaligned workspace", a.call.workspace = a.workspace + 16);
  TRY("threads", a.call.numThreads = -1);
  TRY("struct size", a.call.size = 0);
}

static void tryLongerStruct(void) {
  struct {
    AttnCall call;
    int64_t added;
  } later = {a.call, 0};
  later.call.size = sizeof later;
  report("longer struct", attnEntryLaunch(entry, &later.call));
  later.added = 1;
  report("unknown field", attnEntryLaunch(entry, &later.call));
}

int main(void) {
  AttnModule *module = createModule();
  must(attnModuleFindEntry(module, "affine", &entry));
  prepare(&a, 2, CPU);
  tryAccepted();
  tryBadInputs();
  tryBadCalls();
  tryLongerStruct();
  report("name", attnModuleFindEntry(module, "linear", &entry));
  report("null call", attnEntryLaunch(entry, NULL));
  attnModuleDestroy(module);
}
