// A module written by hand against the ABI, so that the runtime is tested apart
// from the compiler. Its entry is
//
//   affine(x: tensor<?x3xf32>, a: f32, b: i32, negate: i1) -> tensor<?x3xf32>
//
// which gives a * x + b, or its negative. It refuses b = 13, and asks for 100
// bytes of workspace for each row. With ON_GPU it queues kernels instead.
// TARGET and SHARED_BYTES then say for which target, and how large one is.

#include <stdint.h>
#include <string.h>

void attnRtCheck(int32_t holds, const char *rule);
void attnRtParallel(int64_t count,
                    void (*body)(int64_t, int64_t, const int64_t *),
                    const int64_t *slots);
int64_t attnRtMultiprocessors(void);
void attnRtTensorMap(void *map, void *data, int64_t rank, const int64_t *sizes,
                     const int64_t *strides, const int64_t *box);
void attnRtLaunch(int64_t kernel, int64_t blocks, void **parameters);

typedef struct {
  float *allocated, *data;
  int64_t offset, sizes[2], strides[2];
} Matrix;

typedef struct {
  Matrix x;
  _Alignas(8) float a;
  _Alignas(8) int32_t b;
  _Alignas(8) _Bool negate;
  Matrix y;
} Slots;

static void shapes(const Slots *slots, int64_t *results) {
  attnRtCheck(slots->b != 13, "b must not be 13");
  attnRtCheck(slots->b != 13, "only the first failure counts");
  memcpy(results, slots->x.sizes, sizeof slots->x.sizes);
}

static void workspace(const Slots *slots, int64_t *results) {
  *results = 100 * slots->x.sizes[0];
}

#ifdef ON_GPU

#ifndef TARGET
#define TARGET "sm_90a"
#endif

#ifndef SHARED_BYTES
#define SHARED_BYTES 200000
#endif

static void launch(const Slots *slots, int64_t *results) {
  _Alignas(64) char map[128];
  int64_t rows = slots->x.sizes[0];
  attnRtTensorMap(map, slots->x.data, 3, (int64_t[]){2, rows, 64},
                  (int64_t[]){4096, slots->b, -1}, (int64_t[]){1, 128, 64});
  attnRtLaunch(1, attnRtMultiprocessors(), (void *[]){map});
  attnRtLaunch(0, rows, (void *[]){map});
}

#else

#define TARGET "cpu"
#define SHARED_BYTES 0

static float *at(const Matrix *matrix, int64_t row, int64_t column) {
  return matrix->data + row * matrix->strides[0] + column * matrix->strides[1];
}

static void computeRows(int64_t begin, int64_t end, const int64_t *packed) {
  // All the stack that a body may use.
  volatile char scratch[1 << 20];
  for (int i = sizeof scratch - 1; i >= 0; i -= 4096)
    scratch[i] = 0;

  const Slots *slots = (const Slots *)packed;
  for (int64_t row = begin; row < end; ++row) {
    for (int column = 0; column < 3; ++column) {
      float y = slots->a * *at(&slots->x, row, column) + (float)slots->b;
      // Adding shows a row that is computed twice.
      *at(&slots->y, row, column) += slots->negate ? -y : y;
    }
  }
}

static void launch(const Slots *slots, int64_t *results) {
  // Compiled code clamps its reads, and so reads even an empty tensor.
  volatile float corner = *at(&slots->x, 0, 2);
  (void)corner;
  attnRtParallel(slots->x.sizes[0], computeRows, (const int64_t *)slots);
}

#endif

#define QUOTE(...) QUOTE_EXPANDED(__VA_ARGS__)
#define QUOTE_EXPANDED(...) #__VA_ARGS__

// clang-format off
static const char record[] = "{\"target\": \"" TARGET "\", " QUOTE(
  "format": 1, "cpu": "generic",
  "entries": [{"name": "affine",
               "inputs": [{"type": "f32", "shape": [-1, 3]},
                          {"type": "f32"}, {"type": "i32"}, {"type": "i1"}],
               "outputs": [{"type": "f32", "shape": [-1, 3]}],
               "shapes": 1, "workspace": 2, "launch": 3}],
  "images": [{"format": "cubin", "at": 4, "size": 7},
             {"format": "ptx", "at": 5, "size": 8}],
  "kernels": [{"name": "small", "threads": 128, "shared_bytes": 0,
               "overlaps": true},
              {"name": "large", "threads": 384, "shared_bytes": SHARED_BYTES,
               "overlaps": true}]});
// clang-format on

const void *const attn_module[] = {record, shapes,       workspace,
                                   launch, "\177ELF...", "// a ptx"};
