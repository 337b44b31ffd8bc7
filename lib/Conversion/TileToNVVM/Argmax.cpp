//===- Argmax.cpp - The largest value of each of a tile's rows ------------===//

#include "Fragment.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include <cmath>

namespace mlir::attn::tile {
namespace {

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
      return llvm::to_vector_of<Expr>(llvm::concat<Expr>(largest, places));
    };
    Exprs before = state();
    Exprs after = e.chooseAll(
        condition,
        [&] {
          visit(chunk);
          return state();
        },
        [&] { return before; });
    largest.assign(ArrayRef(after).take_front(floors.size()));
    places.assign(ArrayRef(after).drop_front(floors.size()));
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

void populateArgmaxPatterns(RewritePatternSet &patterns,
                            const TypeConverter &converter, Kernel &kernel) {
  patterns.add<LowerArgmax>(converter, kernel);
}

} // namespace mlir::attn::tile
