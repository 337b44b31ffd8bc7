//===- Argmax.cpp - The largest value of each of a tile's rows ------------===//

#include "Fragment.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cfloat>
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
        lane(kernel.pinnedLane(e)), elements(elements),
        largest(floors.size(), e.f32(-INFINITY)),
        places(floors.size(), e.i32(0)) {
    // Masked elements are then hopeless even in a row that has seen no other.
    for (Value floor : floors)
      this->floors.push_back(max(e(floor), -FLT_MAX));
  }

  SmallVector<SmallVector<Value>> emit() {
    if (op.getCeiling().empty())
      search();
    else
      updateIf(reachesFloor(), [&] { search(); });
    return {toValues(largest), toValues(places)};
  }

private:
  /// A warp skips or visits 8 columns of a band at once. It bounds several such
  /// chunks before it branches, since one has too little work to hide latency.
  static constexpr int64_t kChunk = 4, kBatch = 4 * kChunk;

  void search() {
    for (int64_t first = 0; first < fragment.size(); first += kBatch) {
      auto chunks = llvm::seq(
          first / kChunk, std::min(first + kBatch, fragment.size()) / kChunk);
      if (op.getBound().empty()) {
        llvm::for_each(chunks, [&](int64_t chunk) { visit(chunk); });
        continue;
      }
      Exprs wanted = llvm::map_to_vector(
          chunks, [&](int64_t chunk) { return mayWin(chunk); });
      for (int64_t chunk : chunks)
        updateIf(wanted[chunk - *chunks.begin()], [&] { visit(chunk); });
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
  }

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

  /// Whether the ceiling of some row of the warp reaches its floor.
  Expr reachesFloor() {
    Expr hopeless = e.i1(true);
    for (int64_t row : llvm::seq(static_cast<int64_t>(floors.size()))) {
      SmallVector<int64_t> own =
          llvm::filter_to_vector(llvm::seq(fragment.size()), [&](int64_t n) {
            return fragment.rowOf(n) == row;
          });
      // Unlike `max`, this keeps a NaN.
      Value most = elements[own.front()];
      for (int64_t n : llvm::drop_begin(own))
        most = arith::MaximumFOp::create(e, most, elements[n]);
      Value ceiling =
          unrollElement(e, op.getCeiling().front(),
                        fragment.row(lane, e(op.getRow()), own.front()),
                        {e(op.getColumn())}, most)[0];
      hopeless = hopeless && e(ceiling) < floors[row];
    }
    return inAnyLane(!hopeless);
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

  void updateIf(Expr condition, function_ref<void()> update) {
    auto state = [&] {
      return llvm::to_vector_of<Expr>(llvm::concat<Expr>(largest, places));
    };
    Exprs before = state();
    Exprs after = e.chooseAll(
        condition,
        [&] {
          update();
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
