//===- ThreadPool.cpp - Parallel loops on the CPU -------------------------===//
//
// A caller posts its loop with a number of seats, works on it, and waits for
// those who took a seat. It never waits for a thread to become free, so loops
// from many callers share the pool without blocking each other.
//
//===----------------------------------------------------------------------===//

#include "runtime/ThreadPool.h"

#include "runtime/Failure.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <pthread.h>
#include <sched.h>
#include <thread>
#include <vector>

using namespace attn;

static constexpr size_t kWorkerStackBytes = 4 << 20;
/// The 1 MiB that a body may use, and a margin for what it calls.
static constexpr size_t kBodyStackBytes = (1 << 20) + (128 << 10);
/// Tasks are uneven (under a causal mask, the last costs the most), so a thread
/// takes its share in many small chunks.
static constexpr int64_t kChunksPerThread = 32;
static constexpr int64_t kMaxThreads = 1024;

namespace {

struct Loop {
  const RangeBody &body;
  const int64_t count;
  const int64_t chunk;
  /// How many more workers may join, and how many are at work. The pool's mutex
  /// guards both.
  int64_t seats;
  int workers = 0;
  std::atomic<int64_t> next = 0;

  void work() {
    for (int64_t begin; (begin = next.fetch_add(chunk)) < count;)
      body(begin, std::min(begin + chunk, count));
  }
};

class ThreadPool {
public:
  /// The pool is never destroyed: its threads wait in it until the process
  /// ends.
  static ThreadPool &get();

  void run(Loop &loop, bool callerWorks);

private:
  void grow(int64_t wanted);
  void serve();

  std::mutex mutex;
  std::condition_variable posted, left;
  std::vector<Loop *> loops;
  int64_t numWorkers = 0;
};

} // namespace

ThreadPool &ThreadPool::get() {
  static ThreadPool *pool = [] {
    // A child of fork has none of the workers, and the mutex may be held.
    pthread_atfork(nullptr, nullptr, [] { new (&get()) ThreadPool; });
    return new ThreadPool;
  }();
  return *pool;
}

/// Stops early if the system refuses a thread: fewer only make a loop slower.
void ThreadPool::grow(int64_t wanted) {
  if (numWorkers >= wanted)
    return;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kWorkerStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  auto start = [](void *pool) -> void * {
    pthread_setname_np(pthread_self(), "attn-worker");
    static_cast<ThreadPool *>(pool)->serve();
    return nullptr;
  };
  for (pthread_t thread; numWorkers < wanted; ++numWorkers)
    if (pthread_create(&thread, &attributes, start, this) != 0)
      break;
  pthread_attr_destroy(&attributes);
}

void ThreadPool::serve() {
  std::unique_lock lock(mutex);
  while (true) {
    auto open = std::find_if(loops.begin(), loops.end(),
                             [](const Loop *loop) { return loop->seats > 0; });
    if (open == loops.end()) {
      posted.wait(lock);
      continue;
    }
    Loop &loop = **open;
    --loop.seats;
    ++loop.workers;
    lock.unlock();
    loop.work();
    lock.lock();
    loop.seats = 0;
    if (--loop.workers == 0)
      left.notify_all();
  }
}

void ThreadPool::run(Loop &loop, bool callerWorks) {
  std::unique_lock lock(mutex);
  grow(loop.seats);
  if (numWorkers == 0 && !callerWorks)
    fail(AttnErrorHost, "cannot start a thread, and the caller's stack has ",
         "less than ", kBodyStackBytes, " bytes free");
  loops.push_back(&loop);
  posted.notify_all();
  if (callerWorks) {
    lock.unlock();
    loop.work();
    lock.lock();
  }
  left.wait(lock, [&] { return loop.next >= loop.count && loop.workers == 0; });
  loops.erase(std::find(loops.begin(), loops.end(), &loop));
}

/// The cores that this process may use, which a container can limit.
static int64_t countCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0)
    return CPU_COUNT(&cores);
  return std::max(1U, std::thread::hardware_concurrency());
}

/// Whether a body fits on what is left of the calling thread's stack.
static bool stackHasRoom() {
  struct Stack {
    void *bottom = nullptr;
    size_t size = 0;
  };
  static thread_local const Stack stack = [] {
    Stack found;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &found.bottom, &found.size);
      pthread_attr_destroy(&attributes);
    }
    return found;
  }();
  uintptr_t room = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) -
                   reinterpret_cast<uintptr_t>(stack.bottom);
  // A fiber runs outside its thread's stack, on one of unknown size.
  return room >= kBodyStackBytes && room <= stack.size;
}

void attn::parallelFor(int64_t count, int maxThreads, const RangeBody &body) {
  if (count <= 0)
    return;
  int64_t threads =
      std::min({count, maxThreads ? maxThreads : countCores(), kMaxThreads});
  bool callerWorks = stackHasRoom();
  if (threads == 1 && callerWorks)
    return body(0, count);
  int64_t chunk = std::max<int64_t>(1, count / (threads * kChunksPerThread));
  Loop loop{body, count, chunk, callerWorks ? threads - 1 : threads};
  ThreadPool::get().run(loop, callerWorks);
}
