//===- Maps.cpp - Scalar code on each element of a tile -------------------===//

#include "Fragment.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Support/Walk.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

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

} // namespace

void populateMapPatterns(RewritePatternSet &patterns,
                         const TypeConverter &converter, Kernel &kernel) {
  patterns.add<LowerMap>(converter, kernel);
}

} // namespace mlir::attn::tile
