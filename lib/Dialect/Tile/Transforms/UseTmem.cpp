//===- UseTmem.cpp - Products in tensor memory ----------------------------===//
//
// No loop is rotated. Each product will get a warp of its own, and its ring is
// all that holds it back.
//
//===----------------------------------------------------------------------===//

#include "Rings.h"
#include "Rotation.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Support/Expr.h"
#include "attn/Support/Simplify.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::attn::tile {

#define GEN_PASS_DEF_USETMEMPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"

/// One panel. A whole output would fill a thread's registers, and more of
/// shared memory than is left.
static constexpr int64_t kPartColumns = SharedType::kRowBytes / 2;

static Value createTmemRing(Operation *user, RegsType contents) {
  return createRing(user, contents.getRows() / TmemType::kRows,
                    TmemType::get(user->getContext(), TmemType::kRows,
                                  contents.getColumns(),
                                  contents.getElement()));
}

/// The only user of `value`, if that is an `Op`.
template <typename Op>
static Op onlyUser(Value value) {
  return value.hasOneUse() ? dyn_cast<Op>(*value.user_begin()) : nullptr;
}

namespace {

/// Products of one right operand, each added to the one before.
class Sum {
public:
  explicit Sum(MatmulOp first) {
    for (MatmulOp next = first; next && next.getB() == first.getB() &&
                                next.getTransposeB() == first.getTransposeB() &&
                                next->getBlock() == first->getBlock();
         next = onlyUser<MatmulOp>(next))
      products.push_back(next);
  }

  MatmulOp getLast() const { return products.back(); }

  /// Puts each left operand that is in registers in a ring.
  SmallVector<Value> placeLeft() const {
    return llvm::map_to_vector(products, [](MatmulOp product) -> Value {
      auto regs = dyn_cast<RegsType>(product.getA().getType());
      if (!regs)
        return product.getA();
      Value ring = createTmemRing(product, regs);
      Emitter e(product);
      PutOp::create(e, ring, product.getA());
      return ring;
    });
  }

  void erase() {
    for (MatmulOp product : llvm::reverse(products))
      product.erase();
  }

private:
  SmallVector<MatmulOp> products;
};

} // namespace

/// For a sum that starts from nothing, or from zeros.
static void fetchAtOnce(MatmulOp first) {
  Sum sum(first);
  MatmulOp last = sum.getLast();
  Value ring = createTmemRing(last, last.getType());
  ring.getDefiningOp<RingOp>().setOverlaid(!first.getAccumulator());
  Emitter e(last);
  IssueOp::create(e, sum.placeLeft(), last.getB(), ring, /*keep=*/Value(),
                  last.getTransposeB());
  last.replaceAllUsesWith(FetchOp::create(e, last.getType(), ring).getResult());
  sum.erase();
}

/// If each step multiplies the rows of `carried`, which starts as zeros, and
/// then adds a sum to it, keeps it in tensor memory.
static void keepInTmem(scf::ForOp loop, BlockArgument carried) {
  auto adjust = onlyUser<AdjustRowsOp>(carried);
  if (!adjust || adjust.getCombiner() != Combiner::Mul ||
      !onlyUser<MatmulOp>(adjust) || !runsAtLeastOnce(loop) ||
      !loop.getTiedLoopInit(carried)->get().getDefiningOp<ZerosOp>())
    return;
  Sum sum(onlyUser<MatmulOp>(adjust));
  MatmulOp last = sum.getLast();
  OpOperand *yielded = loop.getTiedLoopYieldedValue(carried);
  if (yielded->get() != last || !last->hasOneUse())
    return;

  Value ring = createTmemRing(loop, last.getType());
  SmallVector<Value> left = sum.placeLeft();
  Emitter e(last);
  Expr later = e(loop.getInductionVar()) > loop.getLowerBound();
  e.when(later, [&] { RescaleOp::create(e, ring, adjust.getAmounts()); });
  IssueOp::create(e, left, last.getB(), ring, later, last.getTransposeB());

  e.setInsertionPointAfter(loop);
  loop.getTiedLoopResult(carried).replaceAllUsesWith(
      FetchOp::create(e, last.getType(), ring));
  yielded->set(carried);
  sum.erase();
  adjust.erase();
}

/// The ops that work on what `fetch` gives, and on no other wide tile, down to
/// the writes. Empty if it is not so.
static SmallVector<Operation *> findEpilogue(FetchOp fetch) {
  SetVector<Operation *> ops;
  auto isWide = [](Type type) {
    return isTile(type) &&
           (!isa<RegsType>(type) || cast<RegsType>(type).getColumns() > 1);
  };
  ops.insert_range(fetch->getUsers());
  for (size_t n = 0; n < ops.size(); ++n) {
    Operation *op = ops[n];
    if (!isa<ConvertOp, MapOp, StoreOp>(op) ||
        op->getBlock() != fetch->getBlock() ||
        llvm::count_if(op->getOperandTypes(), isWide) != 1)
      return {};
    ops.insert_range(op->getUsers());
  }
  SmallVector<Operation *> sorted = ops.takeVector();
  llvm::sort(sorted,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return sorted;
}

static void finishInParts(FetchOp fetch) {
  SmallVector<Operation *> epilogue = findEpilogue(fetch);
  if (epilogue.empty() || fetch.getRing().getDefiningOp<RingOp>().getOverlaid())
    return;
  Emitter e(epilogue.back());
  int64_t columns = fetch.getType().getColumns();
  for (int64_t first = 0; first < columns; first += kPartColumns) {
    IRMapping mapping;
    auto cloneNarrow = [&](Operation *op) {
      Operation *part = e.clone(*op, mapping);
      for (Value result : part->getResults())
        result.setType(
            cast<RegsType>(result.getType())
                .withColumns(std::min(kPartColumns, columns - first)));
      return part;
    };
    cast<FetchOp>(cloneNarrow(fetch)).setColumn(first);
    for (Operation *op : epilogue) {
      Operation *part = cloneNarrow(op);
      Emitter before(part);
      if (auto map = dyn_cast<MapOp>(part))
        map.getColumnMutable().assign(map.getColumn()
                                          ? before(map.getColumn()) + first
                                          : before.i32(first));
      if (auto store = dyn_cast<StoreOp>(part))
        store.getIndicesMutable()[store.getIndices().size() - 1].assign(
            before(store.getIndices().back()) + first);
    }
  }
  for (Operation *op : llvm::reverse(epilogue))
    op->erase();
  fetch.erase();
}

/// The parts of an output pass through one ring.
static void stageStores(gpu::GPUFuncOp kernel) {
  DenseMap<Type, Value> rings;
  for (StoreOp store : collect<StoreOp>(kernel)) {
    if (!store.getStaged())
      continue;
    RegsType type = store.getValue().getType();
    SharedType slot = getSharedType(
        type.withColumns(getSharedType(type).getNumPanels() * kPartColumns));
    Value &ring = rings[slot];
    if (!ring)
      ring = createRing(store, 1, slot);
    store.getThroughMutable().assign(ring);
    store.setStaged(false);
  }
}

static LogicalResult verifyShape(MatmulOp product, int64_t warpgroups) {
  RegsType type = product.getType();
  if (type.getSplit() == Split::Rows && !product.getTransposeA() &&
      type.getRows() == warpgroups * TmemType::kRows &&
      type.getColumns() % 16 == 0 && type.getColumns() <= 256)
    return success();
  return product.emitOpError(
             "must have 128 rows for each warpgroup, up to 256 columns in "
             "steps of 16 and no transposed a to use tensor memory, but gives ")
         << type;
}

static LogicalResult useTmem(gpu::GPUFuncOp kernel) {
  int64_t warpgroups = getWarpgroups(kernel);
  for (MatmulOp product : collect<MatmulOp>(kernel))
    if (failed(verifyShape(product, warpgroups)))
      return failure();
  for (LoadOp load : collect<LoadOp>(kernel))
    if (failed(loadThroughRing(load)))
      return failure();

  for (scf::ForOp loop : collect<scf::ForOp>(kernel))
    for (BlockArgument carried : loop.getRegionIterArgs())
      keepInTmem(loop, carried);
  // A loop of one step has been folded, and left a sum that starts from zeros.
  auto startsSum = [](MatmulOp product) {
    return !product.getAccumulator() ||
           product.getAccumulator().getDefiningOp<ZerosOp>();
  };
  for (MatmulOp first :
       llvm::filter_to_vector(collect<MatmulOp>(kernel), startsSum))
    fetchAtOnce(first);
  if (SmallVector<MatmulOp> left = collect<MatmulOp>(kernel); !left.empty())
    return left[0].emitOpError(
        "can add only to zeros, or to what a loop that provably runs carries "
        "from zeros and multiplies by a tile.adjust_rows");
  llvm::for_each(collect<FetchOp>(kernel), finishInParts);
  stageStores(kernel);
  for (ItemsOp items : collect<ItemsOp>(kernel))
    expandItems(items, /*rotated=*/nullptr);
  canonicalize(kernel);
  return success();
}

namespace {

struct UseTmem : impl::UseTmemPassBase<UseTmem> {
  void runOnOperation() override {
    for (gpu::GPUFuncOp kernel : collect<gpu::GPUFuncOp>(getOperation()))
      if (isTileProgram(kernel) && !kernel->hasAttr(kAlikeAttr) &&
          failed(useTmem(kernel)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn::tile
