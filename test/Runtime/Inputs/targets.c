// Launches the tables that PARTS lists, as one module, on the CPU and on each
// GPU of the mock driver.

#include "affine.h"

extern const void *const cpu[], *const sm_89[], *const sm_90a[];

static void launchOn(const AttnModule *module, DLDevice device) {
  const char *target = "none";
  attnErrorDestroy(attnModuleDeviceTarget(module, device, &target));
  static Affine affine;
  prepare(&affine, 2, device);
  report(target, attnEntryLaunch(attnModuleEntry(module, 0), &affine.call));
}

int main(void) {
  char record[64];
  const void *table[] = {record, PARTS};
  snprintf(record, sizeof record, "{\"format\": 1, \"parts\": %zu}",
           sizeof table / sizeof *table - 1);
  AttnModule *module;
  must(attnModuleCreate(table, NULL, NULL, &module));

  printf("%zu targets:", attnModuleNumTargets(module));
  for (size_t i = 0; attnModuleTarget(module, i); ++i)
    printf(" %s", attnModuleTarget(module, i));
  printf("\n");
  launchOn(module, CPU);
  for (int i = 0; i < attnDeviceCount(); ++i) {
    printf("cuda:%d runs sm_89: %d, sm_90a: %d\n", i,
           attnDeviceRuns(GPU(i), "sm_89"), attnDeviceRuns(GPU(i), "sm_90a"));
    launchOn(module, GPU(i));
  }
  attnModuleDestroy(module);
}
