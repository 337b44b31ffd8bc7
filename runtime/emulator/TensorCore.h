//===- TensorCore.h - tcgen05's products, and their commits -----*- C++ -*-===//
//
// A product reads its operands and writes its sums only when a thread waits for
// a commit that covers it, and no warp can run.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_EMULATOR_TENSORCORE_H
#define ATTN_RUNTIME_EMULATOR_TENSORCORE_H

#include "runtime/emulator/TensorMemory.h"

#include <deque>

namespace attn::emulator {

class Block;
struct Mbarrier;

struct TmemProduct {
  Element element;
  Major aMajor, bMajor;
  bool accumulates;
  /// Each kRows of D are in a band, and those of an A in TMEM in the same one.
  Region accumulator, a;
  /// The addresses of the operands' chunks, and for A a band after another. A
  /// has none if it is in TMEM.
  std::vector<uint32_t> aChunks, bChunks;
};

class TensorCore {
public:
  TensorCore(Block &block, uint32_t warps) : block(block), warps(warps) {}

  void issue(const Thread &self, TmemProduct product);
  void commit(const Thread &self, Mbarrier &mbarrier);

  /// Lands one warp's products as far as the first commit that a thread waits
  /// for, if there is any.
  bool landAwaitedCommit(size_t draw);
  bool hasCommitInFlight() const;

private:
  struct Commit {
    std::vector<TmemProduct> products;
    Mbarrier *mbarrier;
    /// What came before it in its warp.
    Clock before;
  };

  /// What a warp has in flight, all of it from one thread.
  struct Queue {
    Agent agent;
    const Thread *issuer = nullptr;
    std::vector<TmemProduct> uncommitted;
    std::deque<Commit> commits;
    uint32_t landed = 0;
  };

  Queue &queueOf(const Thread &self);
  void multiply(const TmemProduct &product, const Agent &agent);
  void landCommit(Queue &queue);

  Block &block;
  uint32_t warps;
  /// Empty until the first product or commit.
  std::vector<Queue> queues;
};

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_TENSORCORE_H
