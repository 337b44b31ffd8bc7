//===- IndexedToNVVM.cpp - Attention over listed keys, as kernels ---------===//

#include "Quads.h"
#include "lib/Conversion/GPUCommon/Addressable.h"
#include "lib/Conversion/GPUCommon/Occupancy.h"
#include "lib/Conversion/GPUCommon/Warp.h"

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

/// Past this, a step's rows do not fit in a lane's registers.
static constexpr int64_t kMaxQuadHeadSize = 128;

static constexpr int64_t kWarps = 4, kThreads = kWarps * kWarpThreads;

namespace {

/// How much one kernel keeps in registers.
struct Pace {
  /// On a multiprocessor: 512, 384 and 256 leave each 128, 168 and 255
  /// registers.
  int64_t threads;
  /// The others that a quad's lane meets in a step: a run, or half of one.
  int64_t width;
};

struct Paces {
  Pace forward, queries, keys;
};

/// A step holds two arrays' rows. Of each, a lane has 32 words in a team, or 64
/// in f32, and in a quad 2 for each other and 32 channels. Beside them are 8
/// sums for each own row and chunk, and in backward as many channels of dout.
/// With a bias or a mask the first two spill, and on an H100 are still faster.
constexpr Paces kNarrow = {{512, 8}, {384, 8}, {512, 8}},
                kMedium = {{384, 8}, {256, 8}, {384, 8}},
                kWide = {{256, 4}, {256, 4}, {256, 4}};

/// Launches a kernel for each sweep, of quads where it can and else of teams.
class GpuCrew : public Crew {
public:
  template <typename Op>
  GpuCrew(Emitter &e, Op op, const Target &target) : e(e) {
    int64_t widest =
        std::max(getHeadSize(op.getQuery()), getHeadSize(op.getValue()));
    bool isF32 = getElementTypeOrSelf(op.getQuery()).isF32();
    // With two lanes or more, a warp has no more teams than a group has rows.
    teamSize = std::max<int64_t>(
        2, llvm::PowerOf2Ceil(llvm::divideCeil(widest, TeamWorker::kChunk)));
    bool mustFit = !target.maySpill(),
         isForward = isa<IndexedNeighborhoodOp>(op);
    hasQuads = !isF32 && widest <= (mustFit && !isForward ? kMaxQuadHeadSize / 2
                                                          : kMaxQuadHeadSize);
    Paces paces = mustFit || isF32 || (hasQuads && widest > 64) ? kWide
                  : widest > 32                                 ? kMedium
                                                                : kNarrow;
    queries = isForward ? paces.forward : paces.queries;
    keys = paces.keys;
    if (!hasQuads)
      return;
    if (!op.getPlan().empty()) {
      plan = {op.getPlan()[0], makeFetchable(op.getPlan()[1])};
      return;
    }
    plan = Plan::allocateFor(e, op.getMembers());
    plan.build(e, op.getMembers());
  }

  int64_t getWidth() const override { return kRunLength; }

  Value makeFetchable(Value tokens) override {
    return Addressable::forReadingChunks(e, tokens);
  }

  /// A warp takes a group of queries, in the way that the plan picks.
  void forEachQuery(Value like, Body body) override {
    if (!hasQuads)
      return launchTeams("queries", like, queries.threads, body);
    launch(
        "queries", like, kGroupQueries, queries.threads, [&](const Warp &warp) {
          Expr count = uniform(
              e.read(plan.counts, {warp.batch, warp.first / kGroupQueries}));
          e.when(count >= 0, [&] {
            Expr row = warp.first + warp.lane / QuadWorker::kLanes * 2;
            QuadWorker worker(warp, {row, row + 1}, queries.width, plan, count);
            body(worker);
          });
          int64_t teams = kWarpThreads / teamSize;
          Expr rounds = select(count < 0, e.i32(kGroupQueries / teams), 0);
          e.loop(0, rounds, [&](Expr n) {
            Warp part = warp;
            part.first = warp.first + n * teams;
            // Pinned, or LLVM would keep all that depends on the lane in
            // registers.
            part.lane = pin(warp.lane);
            runTeams(part, body);
          });
        });
  }

  void forEachKey(Value like, Body body) override {
    if (!hasQuads)
      return launchTeams("keys", like, keys.threads, body);
    launch("keys", like, kRunLength, keys.threads, [&](const Warp &warp) {
      QuadWorker worker(warp, {warp.first + warp.lane / QuadWorker::kLanes},
                        keys.width);
      body(worker);
    });
  }

  void forEachRow(Value like, Body body) override {
    launchTeams("rows", like, queries.threads, body);
  }

private:
  /// `first` is the warp's first row.
  struct Warp : TeamWorker::Place {
    Expr first;
  };

  void runTeams(const Warp &warp, Body body) const {
    TeamWorker worker(warp, {warp.first + warp.lane / teamSize}, teamSize);
    body(worker);
  }

  void launchTeams(StringRef purpose, Value like, int64_t resident, Body body) {
    launch(purpose, like, kWarpThreads / teamSize, resident,
           [&](const Warp &warp) { runTeams(warp, body); });
  }

  /// A block has consecutive rows, which mostly meet the same
  /// others, and so find them in the L1 cache.
  void launch(StringRef purpose, Value like, int64_t warpRows, int64_t resident,
              function_ref<void(const Warp &)> body) {
    Exprs sizes = e.dims(like);
    Expr perHead = ceilDiv(sizes[kToken], warpRows);
    Expr warps = sizes[kBatch] * sizes[kHead] * perHead;
    cf::AssertOp::create(e, warps <= INT32_MAX - kWarps,
                         "attn.indexed_neighborhood takes fewer than 2^31 "
                         "tiles of rows in one call");
    Divisor heads(sizes[kHead]), tiles(perHead);
    Expr count = warps.toI32();
    outlineKernel(e, purpose, ceilDiv(warps, kWarps), kThreads, [&] {
      keepResident(e, kThreads, resident);
      Expr thread = e(gpu::ThreadIdOp::create(e, gpu::Dimension::x)).toI32();
      Expr block = e(gpu::BlockIdOp::create(e, gpu::Dimension::x)).toI32();
      Expr number = block * kWarps + uniform(thread / kWarpThreads);
      e.when(number < count, [&] {
        auto [rest, tile] = tiles.divide(number);
        auto [batch, head] = heads.divide(rest);
        body({{batch, head, thread % kWarpThreads}, tile * warpRows});
      });
    });
  }

  Emitter &e;
  int64_t teamSize;
  Pace queries, keys;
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
    GpuCrew crew(e, op, target);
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
