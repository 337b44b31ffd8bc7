// A correct call of the entry in by-hand.c, for a test to spoil.

#ifndef ATTN_TEST_RUNTIME_AFFINE_H
#define ATTN_TEST_RUNTIME_AFFINE_H

#include "testing.h"

extern const void *const attn_module[];

enum { MaxRows = 1000 };

typedef struct {
  _Alignas(AttnWorkspaceAlignment) char workspace[100 * MaxRows];
  float xData[3 * MaxRows], yData[3 * MaxRows];
  int64_t shape[2];
  DLTensor x, y;
  AttnValue inputs[4];
  AttnCall call;
} Affine;

/// Sets up y = 2 * x + 8, where x counts from 0 and y is all zeros.
static inline void prepare(Affine *affine, int64_t rows, DLDevice device) {
  for (int i = 0; i < 3 * MaxRows; ++i) {
    affine->xData[i] = (float)i;
    affine->yData[i] = 0;
  }
  affine->shape[0] = rows;
  affine->shape[1] = 3;
  affine->x = (DLTensor){affine->xData, device, 2, F32, affine->shape, NULL, 0};
  affine->y = (DLTensor){affine->yData, device, 2, F32, affine->shape, NULL, 0};
  affine->inputs[0] = tensorValue(&affine->x);
  affine->inputs[1] = floatValue(2);
  affine->inputs[2] = integerValue(8);
  affine->inputs[3] = integerValue(0);
  affine->call = (AttnCall){.size = sizeof(AttnCall),
                            .inputs = affine->inputs,
                            .numInputs = 4,
                            .outputs = &affine->y,
                            .numOutputs = 1,
                            .workspace = affine->workspace,
                            .workspaceBytes = sizeof affine->workspace};
}

static inline AttnModule *createModule(void) {
  AttnModule *module;
  must(attnModuleCreate(attn_module, NULL, NULL, &module));
  return module;
}

#endif // ATTN_TEST_RUNTIME_AFFINE_H
