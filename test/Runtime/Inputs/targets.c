// Launches the tables that the arguments name, as one module, on the CPU and on
// each GPU of the mock driver.

#include "affine.h"

#include <dlfcn.h>

static void launchOn(const AttnModule *module, DLDevice device) {
  const char *target = "none";
  attnErrorDestroy(attnModuleDeviceTarget(module, device, &target));
  static Affine affine;
  prepare(&affine, 2, device);
  report(target, attnEntryLaunch(attnModuleEntry(module, 0), &affine.call));
}

int main(int argc, char **argv) {
  char record[64];
  snprintf(record, sizeof record, "{\"format\": 1, \"parts\": %d}", argc - 1);
  const void *table[4] = {record};
  for (int i = 1; i < argc; ++i)
    table[i] = dlsym(dlopen(argv[i], RTLD_NOW), "attn_module");
  AttnModule *module;
  must(attnModuleCreate(table, NULL, NULL, &module));

  printf("%zu targets:", attnModuleNumTargets(module));
  for (size_t i = 0; attnModuleTarget(module, i); ++i)
    printf(" %s", attnModuleTarget(module, i));
  printf("\n");
  launchOn(module, CPU);
  for (int i = 0; i < attnDeviceCount(); ++i) {
    const char *usual = "none";
    attnErrorDestroy(attnDeviceTarget(GPU(i), &usual));
    printf("cuda:%d runs sm_89: %d, sm_90a: %d, by default %s\n", i,
           attnDeviceRuns(GPU(i), "sm_89"), attnDeviceRuns(GPU(i), "sm_90a"),
           usual);
    launchOn(module, GPU(i));
  }
  attnModuleDestroy(module);
}
