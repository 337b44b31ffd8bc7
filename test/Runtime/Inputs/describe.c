// Prints the launches of a module whose entry takes a tensor and a seed.

#include "testing.h"

int main(int argc, char **argv) {
  if (argc != 2)
    return 1;
  AttnModule *module;
  must(attnModuleOpen(argv[1], &module));
  DLTensor q = {NULL, CPU, 4, {kDLBfloat, 16, 1}, LIST(1, 1, 8, 64), NULL, 0};
  AttnValue inputs[] = {tensorValue(&q), integerValue(0x4A71234512345678)};
  AttnCall call = {.size = sizeof call, .inputs = inputs, .numInputs = 2};
  char *json;
  must(attnEntryDescribeLaunches(attnModuleEntry(module, 0), &call, "sm_89", 1,
                                 &json));
  puts(json);
  free(json);
  attnModuleDestroy(module);
}
