//===- Members.h - The sizes of a plan of members ---------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_MEMBERS_H
#define ATTN_DIALECT_ATTN_IR_MEMBERS_H

#include <cstdint>

namespace mlir::attn {

/// The axes of members. A bias and a mask have `kSlot` after those of q's rows.
enum MembersAxis : uint8_t { kList = 1, kListSlot, kSlot };

inline constexpr int64_t kMaxMembers = 1024;

/// A run is so many consecutive slots of a list, and a group so many queries.
inline constexpr int64_t kRunLength = 8, kGroupQueries = 16;

/// A plan has room for `ceil(M / kSlotsPerRun) + kSpareRuns` runs in a group:
/// about four times those of one query. Past that, a plain gather is faster.
inline constexpr int64_t kSlotsPerRun = 2, kSpareRuns = 4;

/// A run's keys, then a byte for each query of the group.
inline constexpr int64_t kRunWords = kRunLength + kGroupQueries / 4;

/// The entries of 8 keys are in 9 parts: one for each key, and one for all.
inline constexpr int64_t kRunBounds = kRunLength + 2;

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_IR_MEMBERS_H
