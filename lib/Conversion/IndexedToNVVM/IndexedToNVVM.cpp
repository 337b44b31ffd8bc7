//===- IndexedToNVVM.cpp - Attention over listed keys, as kernels ---------===//

#include "Quads.h"
#include "lib/Conversion/AttnToTile/Addressable.h"
#include "lib/Conversion/TileToNVVM/Kernel.h"

#include "attn/Conversion/Passes.h"
#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "attn/Support/Divisor.h"
#include "attn/Support/Generic.h"
#include "attn/Support/Outline.h"
#include "attn/Support/Walk.h"
#include "attn/Target/Target.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTINDEXEDTONVVMPASS
#include "attn/Conversion/Passes.h.inc"

using tile::kWarpThreads;

/// Past this, a step's rows do not fit in a lane's registers.
static constexpr int64_t kMaxQuadHeadSize = 128;

static constexpr int64_t kWarps = 4, kThreads = kWarps * kWarpThreads;

namespace {

class GpuCrew : public Crew {
public:
  template <typename Op>
  GpuCrew(Emitter &e, Op op) : e(e) {
    int64_t widest =
        std::max(getHeadSize(op.getQuery()), getHeadSize(op.getValue()));
    // With two lanes or more, a warp's queries are all of one group.
    teamSize = std::max<int64_t>(
        2, llvm::PowerOf2Ceil(llvm::divideCeil(widest, TeamWorker::kChunk)));
    hasQuads = !getElementTypeOrSelf(op.getQuery()).isF32() &&
               widest <= kMaxQuadHeadSize;
    if (!hasQuads)
      return;
    if (!op.getPlan().empty()) {
      plan = {op.getPlan()[0], makeFetchable(op.getPlan()[1])};
      return;
    }
    Value members = op.getMembers();
    plan = Plan::allocateFor(e, members);
    plan.build(e, members,
               allocate(e, Storage::Buffer, e.dims(members), e.getI32Type()));
  }

  int64_t getWidth() const override { return kRunLength; }

  Value makeFetchable(Value tokens) override {
    return Addressable::forReadingChunks(e, tokens);
  }

  /// Both kernels cover all queries, and the plan picks one for each group.
  void forEachQuery(Value like, Body body) override {
    if (!hasQuads)
      return forEachRow(like, body);
    auto countRuns = [&](const Warp &warp) {
      return e.read(plan.counts, {warp.batch, warp.first / kGroupQueries});
    };
    launch("runs", like, kGroupQueries, [&](const Warp &warp) {
      Expr count = countRuns(warp);
      e.when(count >= 0, [&] {
        Expr row = warp.first + warp.lane / QuadWorker::kLanes * 2;
        QuadWorker worker(warp.batch, warp.head, {row, row + 1}, warp.lane,
                          plan, count);
        body(worker);
      });
    });
    launch("lists", like, kWarpThreads / teamSize, [&](const Warp &warp) {
      e.when(countRuns(warp) < 0, [&] { runTeams(warp, body); });
    });
  }

  void forEachKey(Value like, Body body) override {
    if (!hasQuads)
      return forEachRow(like, body);
    launch("keys", like, kRunLength, [&](const Warp &warp) {
      QuadWorker worker(warp.batch, warp.head,
                        {warp.first + warp.lane / QuadWorker::kLanes},
                        warp.lane);
      body(worker);
    });
  }

  void forEachRow(Value like, Body body) override {
    launch("rows", like, kWarpThreads / teamSize,
           [&](const Warp &warp) { runTeams(warp, body); });
  }

private:
  /// `first` is the warp's first row, which is not past the last.
  struct Warp {
    Expr batch, head, first, lane;
  };

  void runTeams(const Warp &warp, Body body) const {
    TeamWorker worker(warp.batch, warp.head,
                      {warp.first + warp.lane / teamSize}, warp.lane % teamSize,
                      teamSize);
    body(worker);
  }

  /// A block has consecutive rows of one head, which mostly meet the same
  /// others, and so find them in the L1 cache.
  void launch(StringRef purpose, Value like, int64_t warpRows,
              function_ref<void(const Warp &)> body) {

    Exprs sizes = e.dims(like);
    Expr tileCount = ceilDiv(sizes[kToken], kWarps * warpRows);
    Expr blocks = sizes[kBatch] * sizes[kHead] * tileCount;
    cf::AssertOp::create(e, blocks <= INT32_MAX,
                         "attn.indexed_neighborhood takes fewer than 2^31 "
                         "tiles of rows in one call");
    Divisor heads(sizes[kHead]), tiles(tileCount);
    Expr rows = sizes[kToken].toI32();
    outlineKernel(e, purpose, blocks, kThreads, [&] {
      Expr thread = e(gpu::ThreadIdOp::create(e, gpu::Dimension::x)).toI32();
      std::pair<Expr, Expr> tile =
          tiles.divide(e(gpu::BlockIdOp::create(e, gpu::Dimension::x)).toI32());
      std::pair<Expr, Expr> head = heads.divide(tile.first);
      Expr first = (tile.second * kWarps + thread / kWarpThreads) * warpRows;
      e.when(first < rows, [&] {
        body({head.first, head.second, first, thread % kWarpThreads});
      });
    });
  }

  Emitter &e;
  int64_t teamSize;
  bool hasQuads;
  Plan plan;
};

} // namespace

template <typename Op>
static LogicalResult convertAll(Operation *root, const Target &target) {
  for (Op op : collect<Op>(root)) {
    if (!op.hasPureBufferSemantics() ||
        !isa<FunctionOpInterface>(op->getParentOp()))
      return op.emitOpError("must be on buffers, and outside any loop or "
                            "branch, on a GPU target");
    if (ShapedType::isDynamic(getHeadSize(op.getQuery())) ||
        ShapedType::isDynamic(getHeadSize(op.getValue())))
      return op.emitOpError("needs static head sizes on ") << target.name;
    Emitter e(op);
    GpuCrew crew(e, op);
    sweep(e, op, crew);
    op.erase();
  }
  return success();
}

namespace {

struct ConvertIndexedToNVVM
    : impl::ConvertIndexedToNVVMPassBase<ConvertIndexedToNVVM> {
  using ConvertIndexedToNVVMPassBase::ConvertIndexedToNVVMPassBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Target *gpu = findGpuTarget(target, module.getLoc());
    if (!gpu || failed(convertAll<IndexedNeighborhoodOp>(module, *gpu)) ||
        failed(convertAll<IndexedNeighborhoodBackwardOp>(module, *gpu)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
