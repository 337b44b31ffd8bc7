// Launches by-hand.c from many threads, from a small stack and after a fork.

#include "affine.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { Callers = 8 };

static const AttnEntry *entry;

/// Returns the number of wrong elements, over many sizes and thread counts.
static void *countWrong(void *unused) {
  Affine *affine = aligned_alloc(_Alignof(Affine), sizeof(Affine));
  intptr_t wrong = 0;
  for (int rows = 0; rows <= MaxRows; rows += 1 + rows / 4) {
    prepare(affine, rows, CPU);
    affine->call.numThreads = rows % 5;
    must(attnEntryLaunch(entry, &affine->call));
    for (int i = 0; i < 3 * MaxRows; ++i)
      wrong += affine->yData[i] != (float)(i < 3 * rows ? 2 * i + 8 : 0);
  }
  free(affine);
  return (void *)wrong;
}

static long countWrongOnThreads(size_t stackBytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stackBytes);
  pthread_t threads[Callers];
  for (int i = 0; i < Callers; ++i)
    pthread_create(&threads[i], &attributes, countWrong, NULL);
  long total = 0;
  for (int i = 0; i < Callers; ++i) {
    void *wrong;
    pthread_join(threads[i], &wrong);
    total += (intptr_t)wrong;
  }
  return total;
}

int main(void) {
  entry = attnModuleEntry(createModule(), 0);
  // First, since a new thread may be given the larger stack of a finished one.
  printf("small stacks: %ld wrong\n", countWrongOnThreads(256 << 10));
  printf("concurrent callers: %ld wrong\n", countWrongOnThreads(4 << 20));

  if (fork() == 0) {
    alarm(60); // A child that waits for its parent's workers would hang.
    _exit(countWrongOnThreads(256 << 10) != 0);
  }
  int status;
  wait(&status);
  printf("after fork: status %d\n", status);
}
