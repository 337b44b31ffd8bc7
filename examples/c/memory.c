// A program that links the CUDA runtime would call cudaMalloc and cudaMemcpy.
// This one opens the driver, so that it builds without a CUDA toolkit.

#include "memory.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

DLDevice device = {kDLCPU, 0};

static void *driver;

/// Calls a function of the driver with these parameters. True if it succeeds.
#define DRIVER(name, parameters, ...)                                          \
  (((int(*) parameters)dlsym(driver, #name))(__VA_ARGS__) == 0)

int useGpu(void) {
  int gpu = 0;
  void *context = NULL;
  driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver || !DRIVER(cuInit, (unsigned), 0) ||
      !DRIVER(cuDeviceGet, (int *, int), &gpu, 0) ||
      !DRIVER(cuDevicePrimaryCtxRetain, (void **, int), &context, gpu) ||
      !DRIVER(cuCtxPushCurrent_v2, (void *), context))
    return 0;
  device.device_type = kDLCUDA;
  return 1;
}

void *allocate(size_t bytes) {
  size_t unit = AttnWorkspaceAlignment;
  if (device.device_type == kDLCPU)
    return aligned_alloc(unit, (bytes + unit - 1) / unit * unit);
  void *data = NULL;
  return DRIVER(cuMemAlloc_v2, (void **, size_t), &data, bytes) ? data : NULL;
}

void release(void *data) {
  if (device.device_type == kDLCPU)
    free(data);
  else
    (void)DRIVER(cuMemFree_v2, (void *), data);
}

int upload(void *to, const void *from, size_t bytes) {
  if (device.device_type == kDLCPU)
    return memcpy(to, from, bytes) != NULL;
  return DRIVER(cuMemcpyHtoD_v2, (void *, const void *, size_t), to, from,
                bytes);
}

int download(void *to, const void *from, size_t bytes) {
  if (device.device_type == kDLCPU)
    return memcpy(to, from, bytes) != NULL;
  return DRIVER(cuMemcpyDtoH_v2, (void *, const void *, size_t), to, from,
                bytes);
}
