//===- TensorCore.cpp - tcgen05's products, and their commits -------------===//

#include "runtime/emulator/TensorCore.h"

#include "runtime/emulator/Block.h"
#include "runtime/emulator/Descriptor.h"

#include <cstring>
#include <utility>

using namespace attn;
using namespace attn::emulator;

using Role = TensorMemory::Role;

TensorCore::Queue &TensorCore::queueOf(const Thread &self) {
  while (queues.size() < warps) {
    Agent agent(warps + queues.size());
    queues.emplace_back().agent = agent;
  }
  Queue &queue = queues[self.warp->index];
  if (queue.issuer != &self &&
      !(queue.uncommitted.empty() && queue.commits.empty()))
    fault("race: a commit covers only its own thread's products, and those of ",
          "thread ", queue.issuer->index, " are in flight");
  queue.issuer = &self;
  return queue;
}

void TensorCore::issue(const Thread &self, TmemProduct product) {
  Queue &queue = queueOf(self);
  const Agent &warp = self.warp->agent;
  auto commit = static_cast<uint32_t>(queue.landed + queue.commits.size());
  auto start = [&](Role role, Region region) {
    block.tensorMemory.start(
        {role, region, self.place, queue.agent.getNumber(), commit}, warp);
  };
  start(Role::Accumulator, product.accumulator);
  if (product.aChunks.empty())
    start(Role::Operand, product.a);
  for (const auto *chunks : {&product.aChunks, &product.bChunks})
    for (uint32_t address : *chunks)
      block.shared.startRead(address, warp);
  queue.uncommitted.push_back(std::move(product));
}

void TensorCore::commit(const Thread &self, Mbarrier &mbarrier) {
  Queue &queue = queueOf(self);
  mbarrier.requireRoom();
  ++mbarrier.commits;
  queue.commits.push_back(
      {std::exchange(queue.uncommitted, {}), &mbarrier, {}});
  // The manual has a commit imply this fence.
  self.warp->agent.fenceBeforeSync();
  self.warp->agent.release(queue.commits.back().before);
}

void TensorCore::multiply(const TmemProduct &product, const Agent &agent) {
  auto gather = [&](const std::vector<uint32_t> &chunks, uint16_t *dense) {
    for (size_t n = 0; n < chunks.size(); ++n)
      std::memcpy(dense + n * kCore,
                  block.shared.finishProductRead(chunks[n], agent),
                  kChunkBytes);
  };
  uint16_t a[kBands][kRows * kInner], b[kInner * kMaxColumns];
  gather(product.aChunks, reinterpret_cast<uint16_t *>(a));
  gather(product.bChunks, b);

  auto [bands, first, columns] = product.accumulator;
  for (uint32_t band = 0, done = 0; band < kBands; ++band) {
    if (!(bands >> band & 1))
      continue;
    LeftOperand left;
    if (product.aChunks.empty())
      std::memcpy(&left, block.tensorMemory.at(band, product.a.first),
                  sizeof left);
    else
      left = pairUp(a[done++], product.aMajor);
    Column *sums = block.tensorMemory.at(band, first);
    if (!product.accumulates)
      std::fill_n(sums, columns, Column{});
    multiplyAdd(product.element, left, b, product.bMajor, sums,
                static_cast<int>(columns));
  }
}

void TensorCore::landCommit(Queue &queue) {
  const Commit &commit = queue.commits.front();
  for (const TmemProduct &product : commit.products)
    multiply(product, queue.agent);
  for (Role role : {Role::Operand, Role::Accumulator})
    block.tensorMemory.finish(role, queue.agent, queue.landed);
  queue.agent.acquire(commit.before);
  queue.agent.fenceBeforeSync();
  --commit.mbarrier->commits;
  block.barriers.arrive(queue.agent, *commit.mbarrier, 0);
  queue.commits.pop_front();
  ++queue.landed;
}

bool TensorCore::landAwaitedCommit(size_t draw) {
  for (size_t n = 0; n < queues.size(); ++n) {
    Queue &queue = queues[(draw + n) % queues.size()];
    auto awaited = std::find_if(
        queue.commits.begin(), queue.commits.end(),
        [](const Commit &commit) { return !commit.mbarrier->waiters.empty(); });
    if (awaited == queue.commits.end())
      continue;
    for (auto before = awaited - queue.commits.begin(); before >= 0; --before)
      landCommit(queue);
    return true;
  }
  return false;
}

bool TensorCore::hasCommitInFlight() const {
  return std::any_of(queues.begin(), queues.end(),
                     [](const Queue &queue) { return !queue.commits.empty(); });
}
