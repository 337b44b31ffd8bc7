//===- TensorMemory.cpp - A block's TMEM, and who uses it -----------------===//

#include "runtime/emulator/TensorMemory.h"

#include "runtime/emulator/Fault.h"
#include "runtime/emulator/GlobalMemory.h"

#include <cstring>

using namespace attn;
using namespace attn::emulator;

using Role = TensorMemory::Role;
using Use = TensorMemory::Use;

static constexpr uint32_t kAllBands = (1U << kBands) - 1;

static bool writes(Role role) {
  return role == Role::Store || role == Role::Accumulator;
}

static bool isProduct(Role role) {
  return role == Role::Operand || role == Role::Accumulator;
}

/// The pairs that run in the order in which a thread issues them: two products
/// with one accumulator and shape, and one that overwrites an earlier one's A.
static bool isPipelined(const Use &earlier, const Use &later) {
  return earlier.agent == later.agent && later.role == Role::Accumulator &&
         (earlier.role == Role::Operand || earlier.region == later.region);
}

namespace {

/// An access to a region that overlaps an earlier use.
struct Conflict {
  const Use &earlier;
  const Region &region;
  const char *verb;

  [[noreturn]] void refuse(const char *kind, const char *reason) const {
    fault(kind, ": it ", verb, " column ",
          std::max(region.first, earlier.region.first), " of TMEM, which ",
          earlier.place, writes(earlier.role) ? " writes" : " reads", ", and ",
          reason);
  }

  void requireComplete(const Agent &warp) const {
    if (earlier.time && warp.follows(earlier.agent, earlier.time))
      return;
    if (isProduct(earlier.role))
      refuse("missing tcgen05 wait",
             "its warp has not waited for a commit of that");
    if (earlier.time)
      refuse("race", "no barrier lies between that one's wait and this");
    refuse("missing tcgen05 wait", writes(earlier.role)
                                       ? "no tcgen05.wait::st has ended that"
                                       : "no tcgen05.wait::ld has ended that");
  }

  void requireFenced(const Agent &warp) const {
    if (earlier.agent == warp.getNumber())
      return;
    if (!warp.wasHanded(earlier.agent, earlier.time))
      refuse("missing tcgen05.fence",
             "no before_thread_sync lies between that one's wait and barrier");
    if (!warp.hasTaken(earlier.agent, earlier.time))
      refuse("missing tcgen05.fence",
             "no after_thread_sync lies between the barrier and this");
  }
};

} // namespace

uint32_t TensorMemory::allocate(uint32_t count, Place place) {
  if (count < kFewestColumns || count > kColumns || count & (count - 1))
    fault("TMEM is allocated by a power of two from ", kFewestColumns, " to ",
          kColumns, " columns, not ", count);
  if (largest == 0)
    fault("it allocates TMEM after the block has relinquished its permit");
  if (count > largest)
    fault("an allocation of TMEM is no larger than the one before, of ",
          largest, " columns, but this has ", count);
  largest = count;
  cells.resize(size_t{kBands} * kColumns);

  // From the top, so that a kernel which takes the address to be 0 fails.
  for (uint32_t end = kColumns; end > 0; end -= count) {
    Region region{kAllBands, end - count, count};
    if (std::any_of(allocations.begin(), allocations.end(),
                    [&](auto &held) { return held.region.overlaps(region); }))
      continue;
    allocations.push_back({region, place});
    for (uint32_t band = 0; band < kBands; ++band)
      std::memset(at(band, region.first), kPoison, count * sizeof(Column));
    return region.first;
  }
  fault("deadlock: it waits for ", count,
        " columns of TMEM, which its own block holds");
}

void TensorMemory::free(uint32_t address, uint32_t count, const Agent &warp) {
  Region region{kAllBands, address, count};
  auto found = std::find_if(allocations.begin(), allocations.end(),
                            [&](auto &held) { return held.region == region; });
  if (found == allocations.end())
    fault("it frees ", count, " columns of TMEM at address ", address,
          ", which are not an allocation");
  // The fences order only asynchronous instructions, and this is not one.
  for (const Use &earlier : uses)
    if (earlier.region.overlaps(region))
      Conflict{earlier, region, "frees"}.requireComplete(warp);
  uses.erase(
      std::remove_if(uses.begin(), uses.end(),
                     [&](auto &use) { return use.region.overlaps(region); }),
      uses.end());
  allocations.erase(found);
}

void TensorMemory::start(const Use &use, const Agent &warp) {
  const Region &region = use.region;
  const char *verb = writes(use.role) ? "writes" : "reads";
  uint32_t end = region.first + region.count;
  if (std::none_of(allocations.begin(), allocations.end(), [&](auto &held) {
        return held.region.first <= region.first &&
               end <= held.region.first + held.region.count;
      }))
    fault("out of bounds: it ", verb, " columns ", region.first, " to ",
          end - 1, " of TMEM, which are not within an allocation");

  Use *superseded = nullptr;
  for (Use &earlier : uses) {
    if (!earlier.region.overlaps(region))
      continue;
    if ((writes(earlier.role) || writes(use.role)) &&
        !isPipelined(earlier, use)) {
      Conflict conflict{earlier, region, verb};
      conflict.requireComplete(warp);
      conflict.requireFenced(warp);
    }
    if (earlier.agent == use.agent && earlier.role == use.role &&
        earlier.region == region)
      superseded = &earlier;
  }
  (superseded ? *superseded : uses.emplace_back()) = use;
}

void TensorMemory::finish(Role role, const Agent &agent, uint32_t commit) {
  for (Use &use : uses)
    if (!use.time && use.role == role && use.agent == agent.getNumber() &&
        use.commit == commit)
      use.time = agent.now();
}
