// Memory for tensors. libattn_runtime allocates none, so this is the caller's
// business.

#ifndef MEMORY_H
#define MEMORY_H

#include "attn-c/Runtime.h"

/// Where the functions below work: the CPU, until `useGpu` has succeeded.
extern DLDevice device;

/// Chooses the first GPU. Like `upload` and `download`, returns 0 if it fails.
int useGpu(void);

void *allocate(size_t bytes);
void release(void *data);

int upload(void *to, const void *from, size_t bytes);

/// Waits for the launches on the default stream.
int download(void *to, const void *from, size_t bytes);

#endif // MEMORY_H
