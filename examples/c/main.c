// Runs the entries of attention.mlir with nothing but libattn_runtime, and
// checks them against the definition.
//
//   attn-compile attention.mlir --target cpu,sm_89,sm_90a -o attention.so
//   cc main.c memory.c -I$PREFIX/include -L$PREFIX/lib -lattn_runtime -lm
//   LD_LIBRARY_PATH=$PREFIX/lib ./a.out attention.so gpu

#include "memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { Heads = 2, Queries = 128, Keys = 300, FirstPart = 100, HeadSize = 64 };

typedef uint16_t Bf16;
static Bf16 q[Heads][Queries][HeadSize], k[Heads][Keys][HeadSize],
    v[Heads][Keys][HeadSize];

static void require(int condition, const char *problem) {
  if (!condition) {
    fprintf(stderr, "error: %s\n", problem);
    exit(1);
  }
}

static void must(AttnError *error) {
  require(!error, error ? attnErrorMessage(error) : "");
}

//===----------------------------------------------------------------------===//
// Calling an entry
//===----------------------------------------------------------------------===//

/// A result, with the shape that its DLTensor points to.
typedef struct Result {
  AttnType type;
  DLTensor tensor;
} Result;

static AttnValue value(const DLTensor *tensor) {
  return (AttnValue){AttnValueTensor, {.tensor = tensor}};
}

/// Asks the entry what it needs, allocates that, and launches it.
static void run(const AttnModule *module, const char *name,
                const AttnValue *inputs, size_t numInputs, Result *results) {
  enum { MostOutputs = 2 };
  const AttnEntry *entry = NULL;
  must(attnModuleFindEntry(module, name, &entry));
  AttnCall call = {
      .size = sizeof call, .inputs = inputs, .numInputs = numInputs};

  AttnType types[MostOutputs];
  DLTensor outputs[MostOutputs];
  call.numOutputs = attnEntryNumOutputs(entry);
  require(call.numOutputs <= MostOutputs, "an entry has too many outputs");
  must(attnEntryOutputTypes(entry, &call, types));
  for (size_t n = 0; n < call.numOutputs; ++n) {
    AttnType *type = &results[n].type;
    *type = types[n];
    size_t bytes = type->dtype.bits / 8;
    for (int axis = 0; axis < type->rank; ++axis)
      bytes *= type->shape[axis];
    outputs[n] = results[n].tensor = (DLTensor){
        allocate(bytes), device, type->rank, type->dtype, type->shape, NULL, 0};
  }
  call.outputs = outputs;

  must(attnEntryWorkspaceBytes(entry, &call, &call.workspaceBytes));
  call.workspace = allocate(call.workspaceBytes);
  must(attnEntryLaunch(entry, &call));
  release(call.workspace); // The driver waits for the launch first.
}

//===----------------------------------------------------------------------===//
// Data, and the definition
//===----------------------------------------------------------------------===//

typedef union Float {
  float real;
  uint32_t bits;
} Float;

static double widen(Bf16 x) { return (Float){.bits = (uint32_t)x << 16}.real; }

/// Fills `host` with numbers between -2 and 2, and returns a copy on the
/// device.
static void *fillAndUpload(void *host, size_t bytes) {
  static uint32_t state = 1;
  for (size_t n = 0; n < bytes / sizeof(Bf16); ++n) {
    state = state * 1664525 + 1013904223;
    Float x = {.real = (float)(state >> 16) / 16384 - 2};
    ((Bf16 *)host)[n] = x.bits >> 16;
  }
  void *data = allocate(bytes);
  require(data && upload(data, host, bytes), "cannot copy to the device");
  return data;
}

/// One row of attention over the first `keys` keys.
static void define(int head, int query, int keys, double scale, double *row) {
  double sum = 0;
  memset(row, 0, HeadSize * sizeof *row);
  for (int key = 0; key < keys; ++key) {
    double product = 0;
    for (int c = 0; c < HeadSize; ++c)
      product += widen(q[head][query][c]) * widen(k[head][key][c]);
    double weight = exp(scale * product);
    sum += weight;
    for (int c = 0; c < HeadSize; ++c)
      row[c] += weight * widen(v[head][key][c]);
  }
  for (int c = 0; c < HeadSize; ++c)
    row[c] /= sum;
}

static void check(const char *what, const Result *result, double scale,
                  int isCausal) {
  static Bf16 out[Heads][Queries][HeadSize];
  require(download(out, result->tensor.data, sizeof out),
          "a kernel has failed");
  double difference = 0, norm = 0, row[HeadSize];
  for (int head = 0; head < Heads; ++head)
    for (int query = 0; query < Queries; ++query) {
      define(head, query, isCausal ? Keys - Queries + query + 1 : Keys, scale,
             row);
      for (int c = 0; c < HeadSize; ++c) {
        difference += pow(widen(out[head][query][c]) - row[c], 2);
        norm += pow(row[c], 2);
      }
    }
  double error = sqrt(difference / norm);
  printf("%s: relative error %.1e\n", what, error);
  require(error < 4e-3, "that is more than bf16 explains");
}

int main(int argc, char **argv) {
  require(argc == 3 && (!strcmp(argv[2], "cpu") || !strcmp(argv[2], "gpu")),
          "give the path of the compiled attention.mlir, and cpu or gpu");
  require(!strcmp(argv[2], "cpu") || useGpu(), "there is no GPU");
  AttnModule *module = NULL;
  const char *target = NULL;
  must(attnModuleOpen(argv[1], &module));
  must(attnModuleDeviceTarget(module, device, &target));
  printf("%zu entries, on %s\n", attnModuleNumEntries(module), target);

  DLDataType bf16 = {kDLBfloat, 16, 1};
  int64_t queryShape[] = {1, Heads, Queries, HeadSize};
  int64_t keyShape[] = {1, Heads, Keys, HeadSize};
  int64_t strides[] = {sizeof k / sizeof(Bf16), sizeof k[0] / sizeof(Bf16),
                       HeadSize, 1};
  DLTensor queries = {
      fillAndUpload(q, sizeof q), device, 4, bf16, queryShape, NULL, 0};
  DLTensor keys = {
      fillAndUpload(k, sizeof k), device, 4, bf16, keyShape, strides, 0};
  DLTensor values = {
      fillAndUpload(v, sizeof v), device, 4, bf16, keyShape, strides, 0};
  AttnValue inputs[] = {value(&queries),
                        value(&keys),
                        value(&values),
                        {AttnValueFloat, {.real = 0.25}}};

  Result causal[1], first[2], second[2], merged[2];
  run(module, "causal", inputs, 3, causal);
  check("causal", causal, 1 / sqrt(HeadSize), 1);

  // A shape and an offset make a view of some keys.
  keyShape[2] = FirstPart;
  run(module, "part", inputs, 4, first);
  keyShape[2] = Keys - FirstPart;
  keys.byte_offset = values.byte_offset = FirstPart * sizeof k[0][0];
  run(module, "part", inputs, 4, second);
  AttnValue parts[] = {value(&first[0].tensor), value(&first[1].tensor),
                       value(&second[0].tensor), value(&second[1].tensor)};
  run(module, "merge", parts, 4, merged);
  check("two parts, merged", merged, inputs[3].as.real, 0);

  attnModuleDestroy(module);
  return 0;
}
