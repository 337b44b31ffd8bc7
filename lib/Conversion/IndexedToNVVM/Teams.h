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

  /// Where a thread is.
  struct Place {
    Expr batch, head, lane;
  };

  /// A team has `size` lanes.
  TeamWorker(const Place &place, Exprs rows, int64_t size,
             int64_t width = kRunLength)
      : Worker(place.batch, place.head, std::move(rows), width),
        member(place.lane % size), size(size) {}

  Exprs zeros(Value like) override;
  Exprs load(Value tokens) override;
  Exprs loadBlank(Value blank) override;
  void store(ArrayRef<Expr> own, Value tokens) override;
  Exprs dot(ArrayRef<Expr> a, ArrayRef<Expr> b) override;
  Exprs scale(Exprs own, ArrayRef<Expr> factors) override;
  Exprs add(Exprs own, ArrayRef<Expr> terms) override;

  Others fetch(Others others) override;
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

  /// The lane's chunks of a row, in its own type. What is out of range is 0.
  Exprs loadChunks(Value tokens, Expr rowHead, Expr row);

  Expr member;
  int64_t size;

private:
  Expr dotOfRows(ArrayRef<Expr> a, ArrayRef<Expr> b);

  /// `visit` takes each element's number and pointer, and whether it is in
  /// range.
  void forEachElement(Value array, ArrayRef<Expr> at, int64_t count,
                      function_ref<void(int64_t, Value, Expr)> visit);
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_INDEXEDTONVVM_TEAMS_H
