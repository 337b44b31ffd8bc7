//===- Fiber.cpp - A stack, and where it stopped --------------------------===//

#include "runtime/emulator/Fiber.h"

#include <boost/context/protected_fixedsize_stack.hpp>
#include <unistd.h>
#include <utility>
#include <vector>

using namespace attn::emulator;
namespace context = boost::context;

/// A GPU thread has at most 512 KiB. Only the pages that are used cost memory.
static constexpr size_t kStackBytes = 640 << 10;

/// Stacks that start at one offset in their pages would evict each other from
/// the cache, so each of a warp's starts this much lower than the last.
static constexpr size_t kStaggerBytes = 192, kStaggerSteps = 64;

namespace {

/// Boost's own traits, in its static library, use thread-local storage in a way
/// that stops Python from loading the runtime after PyTorch.
struct StackTraits {
  // NOLINTBEGIN(readability-identifier-naming): Boost fixes these names.
  static bool is_unbounded() { return true; }
  static size_t page_size() { return sysconf(_SC_PAGESIZE); }
  static size_t minimum_size() { return 0; }
  static size_t maximum_size() { return SIZE_MAX; }
  // NOLINTEND(readability-identifier-naming)
};

/// The stacks of one host thread, by their tops.
class StackPool {
public:
  ~StackPool() {
    for (context::stack_context &stack : all)
      allocator.deallocate(stack);
  }

  void *take() {
    if (idle.empty()) {
      size_t stagger = all.size() % kStaggerSteps * kStaggerBytes;
      all.push_back(allocator.allocate());
      idle.reserve(all.capacity());
      return static_cast<char *>(all.back().sp) - stagger;
    }
    void *top = idle.back();
    idle.pop_back();
    return top;
  }

  void giveBack(void *top) { idle.push_back(top); }

private:
  context::basic_protected_fixedsize_stack<StackTraits> allocator{
      kStackBytes + kStaggerBytes * kStaggerSteps};
  std::vector<context::stack_context> all;
  std::vector<void *> idle;
};

} // namespace

static thread_local StackPool pool;

void Fiber::start(Function function, void *argument) {
  this->function = function;
  this->argument = argument;
  stack = pool.take();
  this->context = context::detail::make_fcontext(
      stack, kStackBytes, [](context::detail::transfer_t transfer) {
        Fiber &self = *park(transfer).target;
        self.function(self.argument);
      });
}

void Fiber::drop() {
  if (stack)
    pool.giveBack(std::exchange(stack, nullptr));
}
