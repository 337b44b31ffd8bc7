//===- Gradients.cpp - The gradients of one elementwise op ----------------===//

#include "attn/Dialect/Attn/Transforms/Elementwise.h"
#include "attn/Support/Adjoint.h"
#include "attn/Support/Generic.h"

namespace mlir::attn {

/// As many threads as fill a GPU. It is fixed, so that a sum has the same order
/// on every machine.
static constexpr int64_t kPartialSums = 1 << 18;

using TermAt = function_ref<Expr(ArrayRef<Expr>)>;

/// The f32 sum of `term` over every `ways[axis]`-th step of each of `axes`,
/// starting at `at`.
static Expr sumFrom(Exprs at, ArrayRef<unsigned> axes, ArrayRef<Expr> sizes,
                    ArrayRef<Expr> ways, TermAt term) {
  if (axes.empty())
    return term(at);
  unsigned axis = axes.front();
  Expr first = at[axis];
  return sumOver(ceilDiv(sizes[axis] - first, ways[axis]), [&](Expr n) {
    at[axis] = first + n * ways[axis];
    return sumFrom(at, axes.drop_front(), sizes, ways, term);
  });
}

/// Shrinks `axes` to at most `budget` partial sums between them. The inner axes
/// keep the most, so that neighbouring threads read neighbouring elements.
static Value sumInParts(Emitter &e, ArrayRef<Expr> sizes,
                        ArrayRef<unsigned> axes, Expr budget, TermAt term) {
  Exprs ways(sizes);
  for (unsigned axis : llvm::reverse(axes)) {
    ways[axis] = max(min(sizes[axis], budget), 1);
    budget = budget / ways[axis];
  }
  return tabulate(e, allocate(e, Storage::Tensor, ways, e.getF32Type()),
                  [&](ArrayRef<Expr> at) {
                    return sumFrom(Exprs(at), axes, sizes, ways, term);
                  });
}

/// Sums `term` over the loops that do not index `input`, in three stages.
static Value sumOverBroadcast(Emitter &e, OpOperand &input, TermAt term) {
  auto op = cast<linalg::LinalgOp>(input.getOwner());
  AffineMap map = op.getMatchingIndexingMap(&input);
  Exprs sizes = getLoopSizes(e, op);
  SmallVector<unsigned> axes;
  Expr kept = e.index(1), summed = e.index(1);
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    bool isSummed = !map.isFunctionOfDim(axis);
    if (isSummed)
      axes.push_back(axis);
    Expr &product = isSummed ? summed : kept;
    product = product * size;
  }
  // A partial sum of fewer than 8 terms is not worth storing.
  Expr many = min(kPartialSums / max(kept, 1), summed / 8);
  Expr few = (1 << bitLength(many.to(e.getI64Type())) / 2).toIndex();
  Value parts = sumInParts(e, sizes, axes, many, term);
  auto part = [&](ArrayRef<Expr> at) { return e.read(parts, at); };
  parts = sumInParts(e, e.dims(parts), axes, few, part);

  sizes = e.dims(parts);
  return tabulate(e, emptyLike(e, input.get()), [&](ArrayRef<Expr> own) {
    Exprs at(sizes.size(), e.index(0));
    for (auto [axis, index] : llvm::enumerate(own))
      at[map.getDimPosition(axis)] = index;
    return sumFrom(at, axes, sizes, Exprs(at.size(), e.index(1)), part);
  });
}

SmallVector<Value> emitGradients(Emitter &e, linalg::LinalgOp op,
                                 ValueRange seeds, ArrayRef<bool> wanted) {
  Block &body = *op.getBlock();
  auto indexed = [&](Value array, OpOperand &like) {
    AffineMap map = op.getMatchingIndexingMap(&like);
    Indexed result{array, {}};
    for (unsigned axis : llvm::seq(map.getNumResults()))
      result.loops.push_back(map.getDimPosition(axis));
    return result;
  };
  SmallVector<Indexed> sources;
  for (OpOperand *input : op.getDpsInputOperands())
    sources.push_back(indexed(input->get(), *input));
  for (auto [seed, output] : llvm::zip_equal(seeds, op.getDpsInitsMutable()))
    if (seed)
      sources.push_back(indexed(seed, output));

  // `elements` has one for each of `sources`.
  auto adjoints = [&](ArrayRef<Expr> at, ArrayRef<Expr> elements,
                      ValueRange of) {
    const Expr *next = elements.begin() + wanted.size();
    Exprs given = llvm::map_to_vector(
        seeds, [&](Value seed) { return seed ? *next++ : Expr(); });
    IRMapping primal = emitBody(e, op, at, elements.take_front(wanted.size()));
    return emitAdjoints(e, body, primal, given, of);
  };

  SmallVector<Value> gradients(wanted.size()), whole;
  SmallVector<Indexed> outputs;
  for (auto [n, input] : llvm::enumerate(op.getDpsInputOperands())) {
    if (!wanted[n])
      continue;
    BlockArgument argument = body.getArgument(n);
    if (op.getMatchingIndexingMap(input).isPermutation()) {
      whole.push_back(argument);
      outputs.push_back(indexed(emptyLike(e, input->get()), *input));
      continue;
    }
    gradients[n] = sumOverBroadcast(e, *input, [&](ArrayRef<Expr> at) {
      Exprs elements = llvm::map_to_vector(sources, [&](const Indexed &source) {
        if (!isa<ShapedType>(source.array.getType()))
          return e(source.array);
        return e.read(source.array,
                      llvm::map_to_vector(source.loops, [&](unsigned loop) {
                        return at[loop];
                      }));
      });
      return adjoints(at, elements, afterWidening(argument))[0].toF32();
    });
  }
  if (whole.empty())
    return gradients;

  ValueRange results = generic(e, sources, outputs, [&](ArrayRef<Expr> x) {
    Exprs at;
    if (op.hasIndexSemantics())
      for (unsigned loop : llvm::seq(op.getNumLoops()))
        at.push_back(loopIndex(e, loop));
    return adjoints(at, x, whole);
  });
  for (auto [argument, result] : llvm::zip(whole, results))
    gradients[cast<BlockArgument>(argument).getArgNumber()] = result;
  return gradients;
}

} // namespace mlir::attn
