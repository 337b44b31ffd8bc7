//===- Teams.h - The lanes that share a row of channels ---------*- C++ -*-===//

#ifndef ATTN_CONVERSION_INDEXEDTONVVM_TEAMS_H
#define ATTN_CONVERSION_INDEXEDTONVVM_TEAMS_H

#include "attn/Dialect/Attn/Transforms/Indexed/Worker.h"

namespace mlir::attn {

/// The plain gather. A team of neighbouring lanes owns a row, in chunks of 8
/// channels, and every lane of it meets the same 8 others.
class TeamWorker : public Worker {
public:
  static constexpr int64_t kChunk = 8;

  /// `member` is the lane's number in its team of `size`.
  TeamWorker(Expr batch, Expr head, Exprs rows, Expr member, int64_t size)
      : Worker(batch, head, std::move(rows), kRunLength), member(member),
        size(size) {}

  Exprs zeros(Value like) override;
  Exprs load(Value tokens) override;
  Exprs loadBlank(Value blank) override;
  void store(ArrayRef<Expr> own, Value tokens) override;
  Exprs dot(ArrayRef<Expr> a, ArrayRef<Expr> b) override;
  Exprs scale(Exprs own, ArrayRef<Expr> factors) override;

  Others fetch(Others others, Use use) override;
  Exprs multiply(ArrayRef<Expr> own, const Others &others) override;
  Exprs accumulate(Exprs sums, ArrayRef<Expr> weights,
                   const Others &others) override;

  /// These take whole words where the strides allow, which is decided at run
  /// time.
  Exprs read(Value array, ArrayRef<Expr> at, int64_t count,
             Layout layout = Layout::Any) override;
  void write(ArrayRef<Expr> elements, Value array, ArrayRef<Expr> at,
             Layout layout = Layout::Any) override;

protected:
  /// How many chunks a lane has of a row of this array.
  int64_t countChunks(Value array) const;

  /// The words of `count` channels of one other row, from `first` on, and of
  /// as many in each later round of the team's chunks.
  Exprs fetchRow(const Others &others, Expr row, Expr first, int64_t count);

  Expr member;
  int64_t size;

private:
  Exprs readChunks(Value array, ArrayRef<Expr> row);
  Expr dotOfRows(ArrayRef<Expr> a, ArrayRef<Expr> b);
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_INDEXEDTONVVM_TEAMS_H
