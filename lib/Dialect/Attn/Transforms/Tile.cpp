//===- Tile.cpp - Tiling over queries -------------------------------------===//

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::attn {

#define GEN_PASS_DEF_TILEPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

static LogicalResult tileQueries(OnlineOp op, int64_t queries) {
  if (queries < 1)
    return op.emitOpError("needs tiles of at least one query, not ") << queries;
  int64_t rowOfVotes = op.getTileShape().queries;
  if (op.getVotes() && op.hasPureTensorSemantics() && queries % rowOfVotes != 0)
    return op.emitOpError("votes for every ")
           << rowOfVotes << " queries, so on tensors it cannot be tiled by "
           << queries;

  IRRewriter rewriter(op);
  scf::SCFTilingOptions options;
  options.setLoopType(scf::SCFTilingOptions::LoopType::ForallOp)
      .setTileSizes(getAsIndexOpFoldResult(op.getContext(), {1, 1, queries}));
  FailureOr<scf::SCFTilingResult> tiled =
      scf::tileUsingSCF(rewriter, cast<TilingInterface>(*op), options);
  if (failed(tiled))
    return op.emitOpError("could not be tiled");
  rewriter.replaceOp(op, tiled->replacements);
  return success();
}

namespace {

struct Tile : impl::TilePassBase<Tile> {
  using TilePassBase::TilePassBase;

  void runOnOperation() override {
    getOperation()->walk([&](OnlineOp op) {
      // attn-decompose finds other blocks itself, since they are no slices.
      if (hasRegularBlocks(op) && !op.getSplits() &&
          failed(tileQueries(op, queries)))
        signalPassFailure();
    });
  }
};

} // namespace
} // namespace mlir::attn
