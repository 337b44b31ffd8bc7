// Runs attend.mlir with nothing but libattn_runtime: from the library that the
// argument names, or from the object that is linked in.

#include "testing.h"

#ifdef LINKED
#include "attend.h"
#endif

enum { Length = 5, HeadSize = 64 };

int main(int argc, char **argv) {
  AttnModule *module;
#ifdef LINKED
  must(attnModuleCreate(attend_table, NULL, NULL, &module));
#else
  must(attnModuleOpen(argv[1], &module));
#endif
  const AttnEntry *entry;
  must(attnModuleFindEntry(module, "attend", &entry));
  printf("%s for %s: %zu inputs, %zu output\n", attnEntryName(entry),
         attnModuleTarget(module, 0), attnEntryNumInputs(entry),
         attnEntryNumOutputs(entry));

  // With q and k zero, row i of the result is the mean of v's rows 0 to i.
  static float zeros[Length][HeadSize], values[Length][HeadSize];
  for (int i = 0; i < Length; ++i)
    values[i][HeadSize - 1] = (float)(2 * i);
  DLTensor qk = {zeros, CPU, 4, F32, LIST(1, 1, Length, HeadSize), NULL, 0};
  DLTensor v = qk;
  v.data = values;
  AttnValue inputs[] = {tensorValue(&qk), tensorValue(&qk), tensorValue(&v)};
  AttnCall call = {.size = sizeof call, .inputs = inputs, .numInputs = 3};

  AttnType type;
  must(attnEntryOutputTypes(entry, &call, &type));
  printf("length: declared %ld, actual %ld\n",
         (long)attnEntryOutput(entry, 0)->shape[2], (long)type.shape[2]);
  must(attnEntryWorkspaceBytes(entry, &call, &call.workspaceBytes));
  if (posix_memalign(&call.workspace, AttnWorkspaceAlignment,
                     call.workspaceBytes))
    return 1;

  static float results[Length][HeadSize];
  DLTensor out = {results, CPU, type.rank, type.dtype, type.shape, NULL, 0};
  call.outputs = &out;
  call.numOutputs = 1;
  report("launch", attnEntryLaunch(entry, &call));
  for (int i = 0; i < Length; ++i)
    printf("%.3f ", results[i][HeadSize - 1]);
  printf("\n");

  v.shape = LIST(1, 1, Length - 1, HeadSize);
  report("shorter v", attnEntryLaunch(entry, &call));
  free(call.workspace);
  attnModuleDestroy(module);
}
