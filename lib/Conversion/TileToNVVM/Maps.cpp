//===- Maps.cpp - Scalar code on each element of a tile -------------------===//

#include "Fragment.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Support/Walk.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

namespace mlir::attn::tile {

static bool updatesMemory(Operation *op) {
  return hasEffect<MemoryEffects::Write>(op) && !isa<memref::StoreOp>(op);
}

namespace {

/// Reads an input in shared memory, two columns at a time and only when they
/// are first wanted, so that few are in registers at once.
class ColumnReader {
public:
  Exprs read(SharedType type, Expr address, Offset column) {
    Emitter &e = address.getEmitter();
    int64_t odd = column.constant % 2, even = column.constant - odd;
    return llvm::map_to_vector(llvm::seq(type.getRows()), [&](int64_t row) {
      int64_t element = row * type.getColumns() + even;
      Exprs &pair = pairs[{address, element}];
      if (pair.empty())
        pair = loadVector(
            e, sharedPointer(address + column.base * 4 + element * 4), 2);
      return pair[odd];
    });
  }

private:
  DenseMap<std::pair<Value, int64_t>, Exprs> pairs;
};

struct LowerMap : KernelPattern<MapOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, MapOp op, Adaptor operands) const override {
    Fragment domain(kernel, op.getDomain());
    Lowered results(op.getNumResults());
    Expr row = op.getRow() ? e(op.getRow()) : e.i32(0);
    Expr column = op.getColumn() ? e(op.getColumn()) : e.i32(0);
    Expr lane =
        op.getRow() || op.getColumn() ? kernel.pinnedLane(e) : e(kernel.lane);
    ColumnReader reader;
    auto runBody = [&] {
      for (int64_t n : llvm::seq(domain.size())) {
        SmallVector<Value> elements;
        for (auto [type, values] :
             llvm::zip(op.getInputs().getTypes(), operands.getInputs())) {
          if (auto shared = dyn_cast<SharedType>(type))
            llvm::append_range(elements,
                               reader.read(shared, e(values.front()),
                                           domain.column(lane, e.i32(0), n)));
          else
            elements.push_back(values[Fragment(kernel, cast<RegsType>(type))
                                          .under(domain, n)]);
        }
        SmallVector<Value> yielded =
            unrollElement(e, *op.getBody(), domain.row(lane, row, n),
                          domain.column(lane, column, n), elements);
        for (auto [result, value] : llvm::zip(results, yielded))
          result.push_back(value);
      }
    };
    if (!results.empty()) {
      runBody();
      return results;
    }
    // Four lanes hold each row of a single column. They may all store the same
    // value, which needs no branch, but only one may add it.
    bool once = op.getDomain().getColumns() == 1 &&
                containsOp(op.getRegion(), updatesMemory);
    e.when(once ? lane % 4 == 0 : e.i1(true), runBody);
    reconverge(e);
    return {};
  }
};

/// Each lane searches its own elements, in the order of their columns, and the
/// four lanes of a row compare notes at the end.
class Search {
public:
  Search(Emitter &e, const Kernel &kernel, ArgmaxOp op, ValueRange elements,
         ValueRange floors)
      : e(e), op(op), fragment(kernel, op.getInput().getType()),
        lane(kernel.pinnedLane(e)), elements(elements), floors(e.all(floors)),
        largest(floors.size(), e.f32(-INFINITY)),
        places(floors.size(), e.i32(0)) {}

  SmallVector<SmallVector<Value>> emit() {
    for (int64_t first = 0; first < fragment.size(); first += kBatch) {
      auto chunks = llvm::seq(
          first / kChunk, std::min(first + kBatch, fragment.size()) / kChunk);
      if (op.getBound().empty()) {
        llvm::for_each(chunks, [&](int64_t chunk) { visit(chunk); });
        continue;
      }
      Exprs wanted = llvm::map_to_vector(
          chunks, [&](int64_t chunk) { return mayWin(chunk); });
      for (auto [chunk, condition] : llvm::zip(chunks, wanted))
        visitIf(condition, chunk);
    }
    for (auto [value, place] : llvm::zip(largest, places)) {
      place = place + column(0).base;
      for (int64_t bits : {1, 2}) {
        Expr other = exchange(value, bits), its = exchange(place, bits);
        Expr loses = other > value || (other == value && its < place);
        place = select(loses, its, place);
        value = max(value, other);
      }
    }
    return {toValues(largest), toValues(places)};
  }

private:
  /// A warp skips or visits 8 columns of a band at once. It bounds several such
  /// chunks before it branches, since one has too little work to hide latency.
  static constexpr int64_t kChunk = 4, kBatch = 4 * kChunk;

  static auto elementsOf(int64_t chunk) {
    return llvm::seq(chunk * kChunk, (chunk + 1) * kChunk);
  }

  Offset column(int64_t n) {
    return fragment.column(lane, e(op.getColumn()), n);
  }

  Expr run(Region &region, int64_t n) {
    return e(unrollElement(e, region.front(),
                           fragment.row(lane, e(op.getRow()), n), column(n),
                           elements[n])[0]);
  }

  Expr mayWin(int64_t chunk) {
    Expr hopeless = e.i1(true);
    for (int64_t n : elementsOf(chunk)) {
      int64_t row = fragment.rowOf(n);
      hopeless =
          hopeless && run(op.getBound(), n) < max(floors[row], largest[row]);
    }
    return inAnyLane(!hopeless);
  }

  void visit(int64_t chunk) {
    for (int64_t n : elementsOf(chunk)) {
      int64_t row = fragment.rowOf(n);
      Expr value = run(op.getValue(), n), wins = value > largest[row];
      places[row] = select(wins, e.i32(column(n).constant), places[row]);
      largest[row] = max(value, largest[row]);
    }
  }

  void visitIf(Expr condition, int64_t chunk) {
    auto state = [&] {
      return llvm::to_vector_of<Value>(llvm::concat<Expr>(largest, places));
    };
    SmallVector<Value> before = state();
    auto branch = scf::IfOp::create(
        e, condition,
        [&](OpBuilder &, Location) {
          visit(chunk);
          scf::YieldOp::create(e, state());
        },
        [&](OpBuilder &, Location) { scf::YieldOp::create(e, before); });
    largest = e.all(branch.getResults().take_front(floors.size()));
    places = e.all(branch.getResults().drop_front(floors.size()));
  }

  Emitter &e;
  ArgmaxOp op;
  Fragment fragment;
  Expr lane;
  ValueRange elements;
  /// For each of the thread's rows. Until the end, a place counts from the
  /// lane's first column, and so is a constant.
  Exprs floors, largest, places;
};

struct LowerArgmax : KernelPattern<ArgmaxOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ArgmaxOp op, Adaptor operands) const override {
    return Search(e, kernel, op, operands.getInput(), operands.getFloor())
        .emit();
  }
};

} // namespace

void populateMapPatterns(RewritePatternSet &patterns,
                         const TypeConverter &converter, Kernel &kernel) {
  patterns.add<LowerArgmax, LowerMap>(converter, kernel);
}

} // namespace mlir::attn::tile
