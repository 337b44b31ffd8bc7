// Launches by-hand.c on the mock driver.

#include "affine.h"

void mockSetCapturing(int on);
void mockPushOwnContext(int device);
int cuCtxPopCurrent_v2(void **context);
int cuCtxGetCurrent(void **context);

static AttnModule *module;
static Affine a;

static void *currentContext(void) {
  void *context;
  cuCtxGetCurrent(&context);
  return context;
}

static void launch(const char *what) {
  void *before = currentContext();
  report(what, attnEntryLaunch(attnModuleEntry(module, 0), &a.call));
  if (currentContext() != before)
    printf("the current context has changed\n");
  prepare(&a, 2, GPU(0));
}

static void printTarget(DLDevice device) {
  const char *target = "none";
  AttnError *error = attnDeviceTarget(device, &target);
  report(target, error);
}

int main(void) {
  printf("%d devices\n", attnDeviceCount());
  printTarget(CPU);
  printTarget(GPU(0));
  printTarget(GPU(2));
  printTarget(GPU(3));
  printTarget((DLDevice){kDLROCM, 0});

  module = createModule();
  prepare(&a, 2, GPU(0));
  mockSetCapturing(1);
  a.call.stream = (void *)7;
  launch("during capture");
  mockSetCapturing(0);

  attnModuleDestroy(module);
  module = createModule();
  a.shape[0] = 0;
  launch("empty, in a new module");

  void *context;
  mockPushOwnContext(0);
  launch("own context");
  a.x.device = a.y.device = GPU(1);
  launch("another device");
  cuCtxPopCurrent_v2(&context);
  mockPushOwnContext(0);
  launch("new context at the same address");

  a.inputs[2] = integerValue(9);
  launch("driver error");
  a.y.device = GPU(1);
  launch("two devices");
  a.x.device = a.y.device = CPU;
  launch("host memory");
  a.x.device = a.y.device = GPU(2);
  launch("another GPU");
  attnModuleDestroy(module);
}
