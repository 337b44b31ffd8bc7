// A stand-in for libcuda.so.1. It prints what it is asked to load and launch,
// keeps the driver's rules about contexts, capture and tensor maps, and runs no
// kernel. The environment sets it up:
//
//   MOCK_GPUS       each GPU's compute capability, as in "90,80"
//   MOCK_NO_CUBIN   if set, only PTX loads
//   MOCK_OLD        if set, the driver is that of CUDA 12.2

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  Success = 0,
  InvalidValue = 1,
  NoDevice = 100,
  InvalidContext = 201,
  NoBinary = 209,
  CaptureUnsupported = 900,
};

enum { MaxGpus = 4, RelaxedCapture = 2, DefaultSharedBytes = 48 << 10 };

typedef struct {
  int device;
  unsigned long long id;
} Context;

typedef struct {
  char *name;
  Context *context;
  unsigned sharedLimit;
} Function;

static int numGpus, capabilities[MaxGpus];
static Context primaries[MaxGpus];
static _Thread_local Context *stack[8];
static _Thread_local int depth, captureMode;
static int capturing;

static Context *current(void) { return depth ? stack[depth - 1] : NULL; }

#define REQUIRE(condition, error)                                              \
  if (!(condition))                                                            \
  return error

void mockSetCapturing(int on) { capturing = on; }

int cuGetErrorName(int error, const char **text) {
  *text = error == InvalidValue ? "CUDA_ERROR_INVALID_VALUE"
          : error == NoDevice   ? "CUDA_ERROR_NO_DEVICE"
                                : NULL;
  return *text ? Success : InvalidValue;
}

int cuGetErrorString(int error, const char **text) {
  *text = "the mock refuses";
  return Success;
}

// Devices and contexts

int cuInit(unsigned flags) {
  const char *gpus = getenv("MOCK_GPUS");
  int *c = capabilities;
  numGpus = sscanf(gpus ? gpus : "90", "%d,%d,%d,%d", c, c + 1, c + 2, c + 3);
  return numGpus > 0 ? Success : NoDevice;
}

int cuDriverGetVersion(int *version) {
  return *version = getenv("MOCK_OLD") ? 12020 : 12030, Success;
}

int cuDeviceGetCount(int *count) { return *count = numGpus, Success; }

int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, Success; }

int cuDeviceGetName(char *name, int length, int device) {
  snprintf(name, length, "Mock %d", capabilities[device]);
  return Success;
}

static int sharedLimit(int device) {
  int capability = capabilities[device];
  return (capability == 80 ? 163 : capability == 90 ? 227 : 99) << 10;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == 16   ? 132 - device
           : attribute == 75 ? capabilities[device] / 10
           : attribute == 76 ? capabilities[device] % 10
           : attribute == 97 ? sharedLimit(device)
                             : -1;
  return *value < 0 ? InvalidValue : Success;
}

int cuDevicePrimaryCtxRetain(Context **context, int device) {
  primaries[device] = (Context){device, 100 + device};
  return *context = &primaries[device], Success;
}

/// Pushes a context that is not the primary one.
void mockPushOwnContext(int device) {
  static Context own;
  own = (Context){device, own.id + 1};
  stack[depth++] = &own;
}

int cuCtxPushCurrent_v2(Context *context) {
  return stack[depth++] = context, Success;
}

int cuCtxPopCurrent_v2(Context **context) {
  REQUIRE(current(), InvalidContext);
  return *context = stack[--depth], Success;
}

int cuCtxGetCurrent(Context **context) { return *context = current(), Success; }

int cuCtxGetDevice(int *device) {
  REQUIRE(current(), InvalidContext);
  return *device = current()->device, Success;
}

int cuCtxGetId(Context *context, unsigned long long *id) {
  return *id = context->id, Success;
}

int cuThreadExchangeStreamCaptureMode(int *mode) {
  int previous = captureMode;
  captureMode = *mode;
  return *mode = previous, Success;
}

// Kernels

int cuModuleLoadDataEx(Context **module, const char *image, unsigned numOptions,
                       int *options, void **values) {
  REQUIRE(current(), InvalidContext);
  REQUIRE(!capturing || captureMode == RelaxedCapture, CaptureUnsupported);
  int isCubin = strncmp(image, "\177ELF", 4) == 0;
  REQUIRE(!isCubin || !getenv("MOCK_NO_CUBIN"), NoBinary);
  printf("driver: load %s in context %llu\n", isCubin ? "cubin" : "ptx",
         current()->id);
  return *module = current(), Success;
}

int cuModuleGetFunction(Function **function, Context *module,
                        const char *name) {
  *function = malloc(sizeof(Function));
  **function = (Function){strdup(name), module, DefaultSharedBytes};
  return Success;
}

int cuFuncSetAttribute(Function *function, int attribute, int value) {
  REQUIRE(attribute == 8 && value <= sharedLimit(function->context->device),
          InvalidValue);
  return function->sharedLimit = value, Success;
}

typedef struct {
  unsigned grid[3], block[3], sharedBytes;
  void *stream;
  struct {
    int id, padding, value;
  } *attribute;
  unsigned numAttributes;
} Launch;

int cuLaunchKernelEx(const Launch *launch, Function *function,
                     void **parameters, void **extra) {
  const unsigned *grid = launch->grid, *block = launch->block;
  REQUIRE(function->context == current(), InvalidContext);
  REQUIRE(grid[0] * grid[1] * grid[2] > 0 &&
              block[0] * block[1] * block[2] <= 1024 &&
              launch->sharedBytes <= function->sharedLimit && parameters &&
              !extra && captureMode != RelaxedCapture,
          InvalidValue);
  int early = launch->numAttributes == 1 && launch->attribute->id == 6 &&
              launch->attribute->value == 1;
  REQUIRE(early || launch->numAttributes == 0, InvalidValue);
  printf("driver: launch %s<<<%u, %u, %u, %lu>>> in context %llu%s\n",
         function->name, grid[0], block[0], launch->sharedBytes,
         (uintptr_t)launch->stream, current()->id, early ? ", early" : "");
  return Success;
}

int cuTensorMapEncodeTiled(void *map, int type, uint32_t rank, void *data,
                           const uint64_t *sizes, const uint64_t *strides,
                           const uint32_t *box, const uint32_t *steps,
                           int interleave, int swizzle, int promotion,
                           int fill) {
  REQUIRE(current(), InvalidContext);
  REQUIRE((uintptr_t)map % 64 == 0 && data && (uintptr_t)data % 16 == 0 &&
              rank >= 1 && rank <= 5 && box[0] % 8 == 0 && box[0] <= 64,
          InvalidValue);
  for (uint32_t i = 0; i < rank; ++i) {
    REQUIRE(sizes[i] >= 1 && sizes[i] <= 1ULL << 32 && box[i] >= 1 &&
                box[i] <= 256 && steps[i] == 1,
            InvalidValue);
    REQUIRE(i == 0 || (strides[i - 1] % 16 == 0 && strides[i - 1] < 1ULL << 40),
            InvalidValue);
  }
  printf("driver: map of type %d, swizzle %d:", type, swizzle);
  for (uint32_t i = 0; i < rank; ++i)
    printf(" (%u of %lu by %lu)", box[i], sizes[i], i ? strides[i - 1] : 2);
  printf("\n");
  return Success;
}

// Memory and events, for attn-run

int cuMemAlloc_v2(void **data, size_t bytes) {
  REQUIRE(current(), InvalidContext);
  return bytes && !posix_memalign(data, 256, bytes) ? Success : InvalidValue;
}

int cuMemFree_v2(void *data) { return free(data), Success; }

int cuMemsetD8Async(void *data, uint8_t value, size_t bytes, void *stream) {
  return memset(data, value, bytes), Success;
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
  return memcpy(to, from, bytes), Success;
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
  return memcpy(to, from, bytes), Success;
}

int cuCtxSynchronize(void) { return current() ? Success : InvalidContext; }

int cuEventCreate(int **recorded, unsigned flags) {
  return *recorded = calloc(1, sizeof(int)), Success;
}

int cuEventDestroy_v2(int *recorded) { return free(recorded), Success; }

int cuEventRecord(int *recorded, void *stream) {
  return *recorded = 1, Success;
}

int cuEventElapsedTime(float *milliseconds, int *started, int *stopped) {
  REQUIRE(*started && *stopped, InvalidValue);
  return *milliseconds = 0.25F, Success;
}
