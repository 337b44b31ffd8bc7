//===- Team.h - The threads that share a row --------------------*- C++ -*-===//
//
// A few neighbouring lanes work on one row of channels, 16 bytes each. A block
// has consecutive rows of one head, or of a few, whose taps mostly fall in the
// same cache lines.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_GATHERTONVVM_TEAM_H
#define ATTN_CONVERSION_GATHERTONVVM_TEAM_H

#include "attn/Dialect/Attn/Transforms/Sample.h"

namespace mlir::attn {

class Team {
public:
  /// `rows` is any array of the op's type and number of channels. One atomic
  /// addition takes `atomicWidth` f32s.
  Team(Emitter &e, Value rows, int64_t atomicWidth);

  /// Half as many lanes with twice the channels, if that leaves at least four
  /// lanes and at most 32 bytes for each.
  Team halved() const;

  /// On the host: runs `body` in a kernel, with a team for each row of `like`.
  /// Teams past the last row repeat that one.
  void launch(StringRef purpose, Value like, function_ref<void(RowPlace)> body);

  int64_t getSize() const { return size; }
  /// The channels that a lane holds. Some may lie past the last.
  int64_t getLaneChannels() const { return chunks * chunkChannels; }
  /// Of a row that is padded to what all lanes hold.
  int64_t getRowBytes() const;

  // The rest is for the kernel.

  /// Starts a kernel that `launch` did not make.
  void join(Expr thread);
  /// In one that it did make: left alone, ptxas saves registers by loading one
  /// row after another. A thread gets `registers` for each of its chunks.
  void allowRowsInFlight(int64_t registers) const;

  /// Which lane of its team this is.
  Expr getMember() const { return member; }
  /// False in a team that repeats a row.
  Expr isReal() const { return real; }

  Expr fromMember(Expr value, Expr which) const;
  /// The dot product of two rows, in every lane.
  Expr dot(ArrayRef<Expr> a, ArrayRef<Expr> b) const;
  /// The largest magnitude in a row, or NaN if it has one, in every lane.
  Expr largest(ArrayRef<Expr> row) const;

  /// As f32. The array's rows are aligned to 16 bytes, and padded to them. Row
  /// -1 is zeros.
  Exprs load(Value array, RowPlace place) const;
  void store(ArrayRef<Expr> channels, Value array, RowPlace place) const;

  /// Copies a row to `getRowBytes` of shared memory, and loads it from there.
  void stage(Value array, RowPlace place, Expr address) const;
  Exprs loadStaged(Expr address) const;

  /// Sums are f32 or i64 `[B,N,H,size * lane channels]`. Their order lets one
  /// atomic addition of each lane cover consecutive bytes.
  void accumulate(ArrayRef<Expr> channels, Value sums, RowPlace place) const;
  Exprs collect(Value sums, RowPlace place) const;

private:
  Expr findHeadBits(Expr heads) const;

  /// The first channel of one of the lane's chunks.
  Expr firstChannel(int64_t chunk) const {
    return (member + chunk * size) * chunkChannels;
  }
  Expr addressOf(Value array, RowPlace place, Expr channel) const;
  Value stagedChunk(Expr address, int64_t chunk) const;

  /// One of the lane's chunks as it lies in memory, and that as f32.
  Exprs loadChunk(Value array, RowPlace place, int64_t chunk) const;
  Exprs widen(ArrayRef<Expr> words) const;

  /// Folds the lane's channels that are not padding, by their numbers.
  Expr fold(Expr initial, function_ref<Expr(Expr, int64_t)> step) const;

  Emitter &e;
  Type element;
  int64_t atomicWidth, channels, chunkChannels, size, chunks;
  Expr lane, member, real;
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_GATHERTONVVM_TEAM_H
