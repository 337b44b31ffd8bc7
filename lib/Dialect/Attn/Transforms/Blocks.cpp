//===- Blocks.cpp - The blocks that cover a head's tokens -----------------===//

#include "attn/Dialect/Attn/Transforms/Blocks.h"

#include "attn/Support/Generic.h"

namespace mlir::attn {

static std::array<Expr *, 5> fieldsOf(Sequence &x) {
  return {&x.number, &x.starts[kQueries], &x.starts[kKeys], &x.ends[kQueries],
          &x.ends[kKeys]};
}

Blocks::Blocks(Emitter &e, OnlineOpInterface op, TokenKind kind, int64_t size,
               Lattice boxes)
    : kind(kind), size(size), lattice(std::move(boxes)) {
  Expr tokens = countTokens(e, op, kind);
  numTokens = tokens.toI32();
  count = lattice.exists() ? lattice.getCount() : ceilDiv(tokens, size);
  if (op.getTable() && kind == kQueries)
    rowTokens = e.i32(op.getTileShape().queries);
  if (op.getOffsets().empty())
    return;

  count = tokens / size + countSequences(e, op) + 2;
  sequences = allocate(e, Storage::Buffer, {count, e.index(5)}, e.getI32Type());
  e.parallel(count, [&](ArrayRef<Expr> at) {
    Sequence found = findSequenceOfBlock(op, kind, at[0].toI32(), size);
    for (auto [n, field] : llvm::enumerate(fieldsOf(found)))
      e.write(*field, sequences, {at[0], e.index(static_cast<int64_t>(n))});
  });
}

QueryBlock Blocks::at(Expr batch, Expr head, Expr number) const {
  if (lattice.exists())
    return QueryBlock::ofBox(batch, head, lattice.at(number));
  Emitter &e = number.getEmitter();
  Sequence own;
  Expr first = number * size, end = numTokens;
  if (sequences) {
    for (auto [n, field] : llvm::enumerate(fieldsOf(own)))
      *field = e.read(sequences, {number, e.index(static_cast<int64_t>(n))});
    // Offsets that fall may leave a number far from its sequence's first.
    end = own.ends[kind];
    first = own.starts[kind] + clamp(number - own.getFirstBlock(kind, size), 0,
                                     numTokens / size + 1) *
                                   size;
  }
  QueryBlock block{batch, head, first, min(first + size, end) - 1, {}, {}, own};
  if (rowTokens.exists())
    block.tableRow = {batch, head, first / rowTokens};
  return block;
}

Expr Blocks::numberOf(const QueryBlock &block) const {
  if (lattice.exists())
    return lattice.numberOf(block.box);
  if (!sequences)
    return block.last / size;
  return block.sequence.getFirstBlock(kind, size) +
         max(block.last - block.sequence.starts[kind], 0) / size;
}

} // namespace mlir::attn
