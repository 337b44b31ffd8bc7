//===- Scatter.cpp - The gradient of a gather's values --------------------===//
//
// An atomic addition for each tap would be bound by the L2 cache. So a block
// takes a few samples of many neighbouring queries, and sorts their taps by row
// in shared memory. Each team then walks an equal run of that order, sums in
// registers, and adds to global memory only where the row changes.
//
//===----------------------------------------------------------------------===//

#include "Scatter.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Occupancy.h"

#include "attn/Support/Divisor.h"
#include "attn/Support/Generic.h"
#include "attn/Support/Outline.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn {

/// A block takes at most 32 KiB of dout, 10 bytes a tap and 4 a bucket. That is
/// 88 KiB, which fits an SM89, and twice an SM90.
static constexpr int64_t kThreads = 512, kResidentBlocks = 2,
                         kGradientBytes = 32 * 1024, kBlockTaps = 4096;

/// Taps are sorted by their row modulo this. Two rows in one bucket cost more
/// atomic additions, and change no result.
static constexpr int64_t kBuckets = 4096;

/// Neighbouring queries share more rows than the samples of one query do, so a
/// block takes only this many of those, if it has room for the queries.
static constexpr int64_t kFewSamples = 4;

namespace {

/// A block's share of the work, and its shared memory.
struct Plan {
  Plan(const Gather &gather, const Team &team)
      : samples(static_cast<int64_t>(
            llvm::bit_floor<uint64_t>(kBlockTaps / gather.getNumTaps()))),
        taps(samples * gather.getNumTaps()),
        queries(std::min(samples / kFewSamples,
                         kGradientBytes / team.getRowBytes())),
        querySamples(samples / queries), tapsAt(queries * team.getRowBytes()),
        bucketsAt(tapsAt + 8 * taps), orderAt(bucketsAt + 4 * (kBuckets + 1)),
        bytes(orderAt + 2 * taps) {}

  /// In all. Tap t of the block's sample s has the number `t * samples + s`.
  int64_t samples, taps;
  int64_t queries, querySamples;
  /// The rows of dout come first. Then each tap's row and weight; an i32 for
  /// each bucket and one for their total; and the sorted numbers, as i16.
  int64_t tapsAt, bucketsAt, orderAt, bytes;
};

/// The code of a block. Its work starts at `firstSample` of query `first`.
class ScatterBlock {
public:
  ScatterBlock(const Plan &plan, Team &team, RowPlace first, Expr firstSample)
      : e(firstSample.getEmitter()), plan(plan), team(team), first(first),
        firstSample(firstSample),
        thread(e(gpu::ThreadIdOp::create(e, gpu::Dimension::x)).toI32()),
        shared(sharedMemoryBase(e)) {
    team.join(thread);
  }

  void run(const Gather &gather, Value dout, Value sums,
           const std::optional<FixedPoint> &fixedPoint) {
    Expr queries = min(e.dim(dout, kRow).toI32() - first.row, plan.queries);
    share(kBuckets + 1, [&](Expr n) { store(e.i32(0), bucket(n)); });
    share(queries * team.getSize(), [&](Expr n) {
      Expr query = n / team.getSize();
      team.stage(dout, rowAt(first.row + query), gradientOf(query));
    });
    NVVM::Barrier0Op::create(e);
    evaluate(gather, queries, fixedPoint);
    NVVM::Barrier0Op::create(e);
    claimRanges();
    NVVM::Barrier0Op::create(e);
    place();
    NVVM::Barrier0Op::create(e);
    addUp(sums, fixedPoint.has_value());
  }

private:
  /// Keeps the taps, and counts those of each bucket.
  void evaluate(const Gather &gather, Expr queries,
                const std::optional<FixedPoint> &fixedPoint) {
    Expr samples = gather.getNumSamples(e);
    share(plan.samples, [&](Expr n) {
      Expr query = n / plan.querySamples,
           index = firstSample + n % plan.querySamples;
      Sample sample(gather, rowAt(first.row + min(query, queries - 1)),
                    min(index, samples - 1));
      Expr exists = query < queries && index < samples, number = n;
      for (const Tap &tap : sample.taps) {
        Expr weight = fixedPoint ? fixedPoint->scale(tap.weight, rowAt(tap.row))
                                 : tap.weight;
        storeVector(
            e, tapAt(number),
            toValues({select(exists, tap.row, -1), weight.as(e.getI32Type())}));
        number = number + plan.samples;
      }
      for (const Tap &tap : sample.taps)
        e.when(exists && tap.row >= 0,
               [&] { advance(bucket(tap.row % kBuckets), e.i32(1)); });
    });
  }

  /// Turns each count into a first slot. Buckets need not lie in order, so a
  /// thread claims room for all of its own at once.
  void claimRanges() {
    Exprs starts{e.i32(0)};
    for (int64_t n = 0; n < kBuckets; n += kThreads)
      starts.push_back(starts.back() + load(bucket(thread + n)));
    Expr base = advance(total(), starts.pop_back_val());
    for (auto [n, start] : llvm::enumerate(starts))
      store(base + start, bucket(thread + static_cast<int64_t>(n) * kThreads));
  }

  void place() {
    share(plan.taps, [&](Expr number) {
      Expr row = load(tapAt(number));
      e.when(row >= 0, [&] {
        store(number.to(e.getI16Type()),
              orderAt(advance(bucket(row % kBuckets), e.i32(1))));
      });
    });
  }

  /// The tap in a slot of the order, and its query's row of dout.
  std::pair<Tap, Exprs> termAt(Expr slot) const {
    Expr number = e(LLVM::LoadOp::create(e, e.getI16Type(), orderAt(slot)))
                      .unsignedTo(e.getI32Type());
    Exprs words = loadVector(e, tapAt(number), 2);
    Expr query = number % plan.samples / plan.querySamples;
    return {{words[0].as(e.getI32Type()), words[1]},
            team.loadStaged(gradientOf(query))};
  }

  void addUp(Value sums, bool inFixedPoint) {
    // An odd length keeps the teams of a warp in different banks of the order.
    Expr count = load(total()),
         length = ceilDiv(count, kThreads / team.getSize()) || 1;
    Expr begin = thread / team.getSize() * length;
    Expr zero = inFixedPoint ? e.i64(0) : e.f32(0);

    // The state is a row's sums, and then its number.
    auto flush = [&](ArrayRef<Expr> state, Expr row) {
      team.accumulate(state.drop_back(), sums, rowAt(row));
    };
    auto step = [&](Expr slot, ArrayRef<Expr> soFar) {
      auto [tap, gradient] = termAt(slot);
      Expr changes = tap.row != soFar.back();
      flush(soFar, select(changes, soFar.back(), -1));
      Exprs next;
      for (auto [sum, x] : llvm::zip(soFar, gradient)) {
        Expr kept = select(changes, zero, sum);
        next.push_back(inFixedPoint
                           ? kept + FixedPoint::toInteger(tap.weight * x)
                           : fma(tap.weight, x, kept));
      }
      next.push_back(tap.row);
      return next;
    };
    Exprs state(team.getLaneChannels(), zero);
    state.push_back(e.i32(-1));
    state = e.loop(begin, min(begin + length, count), state, step);
    flush(state, state.back());
  }

  /// Deals `[0,count)` out to the threads.
  void share(Term count, function_ref<void(Expr)> body) {
    e.loop(0, ceilDiv(e.materialize(count, e.getI32Type()), kThreads),
           [&](Expr turn) {
             Expr n = turn * kThreads + thread;
             e.when(n < count, [&] { body(n); });
           });
  }

  RowPlace rowAt(Expr row) const { return {first.batch, row, first.head}; }

  Expr gradientOf(Expr query) const {
    return shared + query * team.getRowBytes();
  }
  Value tapAt(Expr number) const {
    return sharedPointer(shared + plan.tapsAt + 8 * number);
  }
  Value bucket(Expr n) const {
    return sharedPointer(shared + plan.bucketsAt + 4 * n);
  }
  Value total() const { return bucket(e.i32(kBuckets)); }
  Value orderAt(Expr slot) const {
    return sharedPointer(shared + plan.orderAt + 2 * slot);
  }

  Expr load(Value pointer) const {
    return e(LLVM::LoadOp::create(e, e.getI32Type(), pointer));
  }
  void store(Expr value, Value pointer) const {
    LLVM::StoreOp::create(e, value, pointer);
  }
  static Expr advance(Value counter, Expr amount) {
    return updateAtomically(LLVM::AtomicBinOp::add, counter, amount);
  }

  Emitter &e;
  const Plan &plan;
  Team &team;
  RowPlace first;
  Expr firstSample, thread, shared;
};

} // namespace

void scatter(Emitter &e, const Gather &gather, Team team, Value dout,
             Value dvalues, const std::optional<FixedPoint> &fixedPoint) {
  Exprs shape = e.dims(dvalues);
  shape[kChannel] = e.index(team.getSize() * team.getLaneChannels());
  Value sums = allocateZeros(
      e, shape, fixedPoint ? Type(e.getI64Type()) : e.getF32Type());

  Plan plan(gather, team);
  Expr tileCount = ceilDiv(e.dim(dout, kRow), plan.queries),
       partCount =
           ceilDiv(gather.getNumSamples(e).toIndex(), plan.querySamples);
  Expr blocks = shape[kBatch] * tileCount * shape[kRowHead] * partCount;
  cf::AssertOp::create(
      e, blocks <= INT32_MAX,
      "a gather takes fewer than 2^31 tiles of samples in one call");
  Divisor parts(partCount), heads(shape[kRowHead]), tiles(tileCount);
  gpu::LaunchFuncOp launch = outlineKernel(e, "scatter", blocks, kThreads, [&] {
    keepResident(e, kThreads, kResidentBlocks * kThreads);
    auto [ofHeads, part] =
        parts.divide(e(gpu::BlockIdOp::create(e, gpu::Dimension::x)).toI32());
    auto [ofTiles, head] = heads.divide(ofHeads);
    auto [batch, tile] = tiles.divide(ofTiles);
    ScatterBlock(plan, team, {batch, tile * plan.queries, head},
                 part * plan.querySamples)
        .run(gather, dout, sums, fixedPoint);
  });
  declareSharedMemory(SymbolTable::lookupNearestSymbolFrom<gpu::GPUModuleOp>(
      launch, launch.getKernelModuleName()));
  launch.getDynamicSharedMemorySizeMutable().assign(
      Emitter(launch).i32(plan.bytes));

  team.launch("collect", dvalues, [&](RowPlace row) {
    Exprs channels = team.collect(sums, row);
    team.store(fixedPoint ? fixedPoint->toFloats(channels, row) : channels,
               dvalues, row);
  });
}

} // namespace mlir::attn
