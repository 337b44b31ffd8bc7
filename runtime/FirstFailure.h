//===- FirstFailure.h - A failure that is thrown later ----------*- C++ -*-===//

#ifndef ATTN_RUNTIME_FIRSTFAILURE_H
#define ATTN_RUNTIME_FIRSTFAILURE_H

#include <atomic>
#include <exception>

namespace attn {

/// Keeps the first exception from work that must not throw, because compiled
/// code or the thread pool is its caller. Several threads may share one.
class FirstFailure {
public:
  /// Runs `body`, unless an earlier one has failed.
  template <typename Body>
  void attempt(Body body) noexcept {
    if (failed)
      return;
    try {
      body();
    } catch (...) {
      if (!failed.exchange(true))
        exception = std::current_exception();
    }
  }

  /// Throws what was kept, if anything. Every attempt must have returned.
  void rethrow() const {
    if (failed)
      std::rethrow_exception(exception);
  }

private:
  std::atomic<bool> failed = false;
  std::exception_ptr exception;
};

} // namespace attn

#endif // ATTN_RUNTIME_FIRSTFAILURE_H
