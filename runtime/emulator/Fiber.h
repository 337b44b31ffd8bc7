//===- Fiber.h - A stack, and where it stopped ------------------*- C++ -*-===//
//
// This is the layer below boost::context::fiber, which unwinds a fiber that is
// dropped before its end. A fault drops a block's fibers inside compiled code,
// through which nothing may be thrown.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_EMULATOR_FIBER_H
#define ATTN_RUNTIME_EMULATOR_FIBER_H

#include <boost/context/detail/fcontext.hpp>

namespace attn::emulator {

/// One that was never started stands for the host thread's own stack.
class Fiber {
public:
  using Function = void (*)(void *argument);

  Fiber() = default;
  Fiber(const Fiber &) = delete;
  ~Fiber() { drop(); }

  /// The first switch to this fiber calls `function`, which must not return.
  void start(Function function, void *argument);
  bool isStarted() const { return stack != nullptr; }

  /// Hands the stack on to the next fiber that this host thread starts.
  void drop();

  /// Stops this fiber, which is running, until another switches back to it.
  void switchTo(Fiber &next) {
    target = &next;
    park(boost::context::detail::jump_fcontext(next.context, this));
  }

private:
  /// Notes where the fiber that has just switched away stopped.
  static Fiber &park(boost::context::detail::transfer_t transfer) {
    auto &previous = *static_cast<Fiber *>(transfer.data);
    previous.context = transfer.fctx;
    return previous;
  }

  boost::context::detail::fcontext_t context = nullptr;
  Fiber *target = nullptr;
  void *stack = nullptr;
  Function function = nullptr;
  void *argument = nullptr;
};

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_FIBER_H
