//===- SplitKeys.cpp - A few queries against many keys --------------------===//

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Dialect/Attn/Transforms/Transforms.h"
#include "attn/Support/Generic.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlir::attn {

#define GEN_PASS_DEF_SPLITKEYSPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

// These are Hopper's, and serve every target, so that all split a call alike.

/// The rows of a block, and the unit in which keys are divided.
static constexpr int64_t kBlockRows = 64, kKeyUnit = 64;

/// Up to this head size, two blocks share a multiprocessor.
static constexpr int64_t kNarrowHead = 128;

/// Unless asked for, a split is not so short that to write its results would
/// take longer than to read its keys.
static constexpr int64_t kFewestKeys = 64, kFewestKeysPerRow = 4;

namespace {

/// The new op's batch is `split * B + b`, and its row is `head in the group *
/// Lq + i`. Each of its regions finds the old indices, and runs the old region.
class Splitter {
public:
  Splitter(OnlineOp op, int64_t multiprocessors)
      : e(op), op(op), sizes(e.dims(op.getQuery())),
        keys(op.getKeys() ? e(op.getKeys()) : e.dim(op.getKey(), kToken)) {
    bool packs =
        op.getVisit().empty() || op.getVisit().getArgument(1).use_empty();
    group = packs ? getOrigin(e, op).group : e.index(1);
    heads = sizes[kHead] / group;
    rows = group * sizes[kToken];
    splits = chooseSplits(multiprocessors);
    cf::AssertOp::create(e, max(splits * sizes[kBatch], rows) <= kMaxLength,
                         "split keys take at most 2^29 batches times splits, "
                         "and heads of a group times queries");
    byBatches = Divisor(sizes[kBatch]);
    byQueries = Divisor(sizes[kToken]);
    bySplits = Divisor(splits);
  }

  void build() {
    Exprs shape{splits * sizes[kBatch], heads, rows};
    Value q = pack(), lses = allocate(e, Storage::Buffer, shape, f32());
    shape.push_back(e.dim(op.getValue(), kChannel));
    Value parts = allocate(e, Storage::Buffer, shape, f32());

    auto split = OnlineOp::create(e, TypeRange(), q, op.getKey(), op.getValue(),
                                  op.getScale(), ValueRange{parts, lses});
    split.getKeysMutable().assign(Value(keys));
    split.setPaged(op.getPaged());
    split.setTransposedV(op.getTransposedV());
    split->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    fillRegions(split);

    Exprs stack{splits, sizes[kBatch], sizes[kHead], sizes[kToken]};
    Value stackedLses = reshape(lses, stack);
    stack.push_back(shape.back());
    MergeOp::create(e, TypeRange(), reshape(parts, stack), stackedLses,
                    op.getOutputs(), /*stacked=*/true, op.getStoresAttr())
        .getOutput()
        .takeBody(op.getOutput());
  }

private:
  Type f32() { return e.getF32Type(); }

  Expr chooseSplits(int64_t multiprocessors) {
    Expr widest = max(sizes[kChannel], e.dim(op.getValue(), kChannel));
    Expr blocks = max(sizes[kBatch] * heads * ceilDiv(rows, kBlockRows), 1);
    // Where a second block cannot join the first, one too many doubles the
    // time.
    Expr room = select(
        widest > kNarrowHead, multiprocessors / blocks,
        ceilDiv(e.index(multiprocessors - multiprocessors / 20), blocks));
    Expr fewest = max(min(rows, kBlockRows) * kFewestKeysPerRow, kFewestKeys);
    Expr filling = max(min(room, keys / fewest), 1);
    return select(e(op.getSplits()) == 0, filling, op.getSplits());
  }

  /// A view of q if one stride leads through a group's queries, as it does when
  /// there is one of them, and otherwise a copy.
  Value pack() {
    Value q = op.getQuery();
    auto layout = memref::ExtractStridedMetadataOp::create(e, q);
    Exprs strides = e.all(layout.getStrides());
    Expr inPlace = group == 1 || sizes[kToken] == 1 ||
                   strides[kHead] == sizes[kToken] * strides[kToken];
    strides[kToken] =
        select(sizes[kToken] == 1, strides[kHead], strides[kToken]);
    strides[kHead] = strides[kHead] * group;

    Exprs shape{sizes[kBatch], heads, rows, sizes[kChannel]}, ofCopy = sizes;
    ofCopy[kBatch] = select(inPlace, 0, sizes[kBatch]);
    Value copy = allocate(e, Storage::Buffer, ofCopy, getElementTypeOrSelf(q));
    e.when(!inPlace, [&] {
      tabulate(e, copy, [&](ArrayRef<Expr> at) { return e.read(q, at); });
    });
    int64_t dynamic = ShapedType::kDynamic;
    auto type = MemRefType::get(
        {dynamic, dynamic, dynamic, getHeadSize(q)}, getElementTypeOrSelf(q),
        StridedLayoutAttr::get(e.getContext(), dynamic,
                               {dynamic, dynamic, dynamic, dynamic}));
    auto anyLayout = [&](Value x) {
      return e(e.createOrFold<memref::CastOp>(type, x));
    };
    return select(inPlace,
                  anyLayout(view(layout.getBaseBuffer(), layout.getOffset(),
                                 shape, strides)),
                  anyLayout(reshape(copy, shape)));
  }

  Value view(Value buffer, OpFoldResult offset, ArrayRef<Expr> shape,
             ArrayRef<Expr> strides) {
    return memref::ReinterpretCastOp::create(
        e, buffer, offset, getAsOpFoldResult(toValues(shape)),
        getAsOpFoldResult(toValues(strides)));
  }

  /// `buffer` is contiguous.
  Value reshape(Value buffer, ArrayRef<Expr> shape) {
    Exprs strides{e.index(1)};
    for (Expr size : llvm::reverse(shape.drop_front()))
      strides.insert(strides.begin(), strides.front() * size);
    return view(buffer, e.getIndexAttr(0), shape, strides);
  }

  Pair original(Expr batch, Expr head, Expr row, Expr key) {
    auto [inGroup, query] = byQueries.divide(row);
    return {byBatches.divide(batch).second, head * group.toI32() + inGroup,
            query, key};
  }

  /// What all queries of a head see, within its split.
  Sight shareOf(Expr batch, Expr head) {
    auto [split, b] = byBatches.divide(batch);
    Sight whole =
        look(op, {b, head, e.i32(0), byQueries.value - 1}, keys.toI32());
    Expr units = ceilDiv(whole.end - whole.begin, kKeyUnit);
    Expr each = bySplits.divide(units + bySplits.value - 1).first * kKeyUnit;
    Expr begin = min(whole.begin + split * each, whole.end);
    Expr end = min(begin + each, whole.end);
    return {begin, end, max(whole.clearBegin, begin), min(whole.clearEnd, end)};
  }

  void fillRegions(OnlineOp split) {
    Type i32 = e.getI32Type();
    SmallVector<Type> four(4, i32);
    auto forPair = [&](Region &region, ArrayRef<Expr> x) {
      ArrayRef<Expr> at = x.take_back(4);
      return inlineRegion(
          e, region,
          original(at[0], at[1], at[2], at[3]).getArguments(x.drop_back(4)));
    };
    fillRegion(e, split.getVisit(), four, [&](ArrayRef<Expr> x) {
      Sight share = shareOf(x[0], x[1]);
      return Exprs{share.begin, share.end, share.clearBegin, share.clearEnd};
    });
    fillRegion(e, split.getMask(), four, [&](ArrayRef<Expr> x) {
      Sight share = shareOf(x[0], x[1]);
      Expr isOwn = x[3] >= share.begin && x[3] < share.end;
      return Exprs{op.getMask().empty() ? isOwn
                                        : isOwn && forPair(op.getMask(), x)[0]};
    });
    fillRegion(e, split.getAddress(), {i32, i32}, [&](ArrayRef<Expr> x) {
      Expr b = byBatches.divide(x[0]).second;
      return op.getAddress().empty()
                 ? Exprs{b, e.i32(0), keys.toI32()}
                 : inlineRegion(e, op.getAddress(), {b, x[1]});
    });
    auto wrap = [&](Region &from, Region &to) {
      if (!from.empty())
        fillRegion(e, to, llvm::to_vector(from.getArgumentTypes()),
                   [&](ArrayRef<Expr> x) { return forPair(from, x); });
    };
    wrap(op.getScore(), split.getScore());
    wrap(op.getWeight(), split.getWeight());
    // What a softmax starts from counts once.
    if (!op.getInitial().empty())
      fillRegion(e, split.getInitial(), {i32, i32, i32}, [&](ArrayRef<Expr> x) {
        Pair old = original(x[0], x[1], x[2], {});
        Exprs state =
            inlineRegion(e, op.getInitial(), {old.batch, old.head, old.query});
        Expr isFirst = x[0] < byBatches.value;
        return Exprs{select(isFirst, state[0], -INFINITY),
                     select(isFirst, state[1], 0)};
      });
  }

  Emitter e;
  OnlineOp op;
  Exprs sizes;
  /// All indices.
  Expr keys, group, heads, rows, splits;
  Divisor byBatches, byQueries, bySplits;
};

struct SplitKeys : impl::SplitKeysPassBase<SplitKeys> {
  using SplitKeysPassBase::SplitKeysPassBase;

  void runOnOperation() override {
    if (failed(splitKeys(getOperation(), multiprocessors)))
      signalPassFailure();
  }
};

} // namespace

LogicalResult splitKeys(Operation *root, int64_t multiprocessors) {
  for (OnlineOp op : collect<OnlineOp>(root)) {
    if (!op.getSplits())
      continue;
    if (!op.hasPureBufferSemantics())
      return op.emitOpError("must be on buffers to be split");
    Splitter(op, multiprocessors).build();
    op.erase();
  }
  return success();
}

} // namespace mlir::attn
