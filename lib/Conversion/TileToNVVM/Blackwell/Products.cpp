//===- Products.cpp - Products as tcgen05.mma -----------------------------===//
//
// All of an issuer's lanes wait, and one issues and commits. Each election
// picks the same one.
//
//===----------------------------------------------------------------------===//

#include "../Hopper/Descriptors.h"
#include "Blackwell.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

/// What sets a matrix descriptor apart from one of wgmma.
static constexpr int64_t kDescriptorVersion = int64_t{1} << 46;

/// The types and the shape of one instruction.
static int64_t describeInstruction(IssueOp op) {
  TmemType result = op.getRing().getType().getTmemSlot();
  int64_t sumsInF32 = 1;
  int64_t isBf16 = op.getB().getType().getElement().isBF16();
  // The instruction's own B has its rows along N, so ours is its transpose.
  int64_t transposesB = !op.getTransposeB();
  return sumsInF32 << 4 | isBf16 << 7 | isBf16 << 10 | transposesB << 16 |
         result.getColumns() / 8 << 17 | result.getRows() / 16 << 24;
}

namespace {

struct LowerIssue : BlackwellPattern<IssueOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, IssueOp op, Adaptor operands) const override {
    Expr count = kernel.advance(e, op.getRing(), /*filling=*/true);
    for (int64_t group : llvm::seq(kernel.warpgroups)) {
      auto slotOf = [&](Value ring) {
        return kernel.getTmemSlot(ring, e.i32(group), count);
      };
      waitUntilFree(op.getRing(), group, count);
      // Those in tensor memory are used once for each issue, as the result is.
      Exprs left, ended{slotOf(op.getRing()).full};
      for (auto [a, lowered] : llvm::zip(op.getA(), operands.getA())) {
        if (isa<SharedType>(a.getType())) {
          left.push_back(e(lowered.front()));
          continue;
        }
        Slot slot = slotOf(a);
        takeOver(slot.full, slot.lap);
        left.push_back(slot.data);
        ended.push_back(slot.empty);
      }
      e.when(isElected(e), [&] {
        // LLVM would compute every descriptor of a tile that outlives the loop
        // before it, and an issuer has few registers.
        multiply(op, group, e.all(pin(e, toValues(left))),
                 e(operands.getB().front()), slotOf(op.getRing()).data);
        llvm::for_each(ended, commit);
      });
    }
    return {};
  }

  /// Where slots are overlaid, the last to hold the memory was the warpgroup
  /// before: on this lap, but for the first.
  void waitUntilFree(Value ring, int64_t group, Expr count) const {
    bool overlaid = ring.getDefiningOp<RingOp>().getOverlaid();
    int64_t holder =
        overlaid ? (group + kernel.warpgroups - 1) % kernel.warpgroups : group;
    Slot slot = kernel.getTmemSlot(ring, count.getEmitter().i32(holder), count);
    takeOver(slot.empty, holder < group ? slot.lap : slot.lap ^ 1);
  }

  static void multiply(IssueOp op, int64_t group, ArrayRef<Expr> left,
                       Expr right, Expr result) {
    Emitter &e = result.getEmitter();
    SharedType bType = op.getB().getType();
    Descriptors b(bType, right, !op.getTransposeB(), e.i32(0),
                  kDescriptorVersion);
    int64_t inner = op.getTransposeB() ? bType.getColumns() : bType.getRows();
    Value keep = op.getKeep() ? e(op.getKeep()) : e.i1(false);
    for (auto [type, address] : llvm::zip(op.getA().getTypes(), left)) {
      auto shared = dyn_cast<SharedType>(type);
      for (int64_t step : llvm::seq(inner / kInnerStep)) {
        // A cell holds two elements.
        Value a = shared ? Descriptors(shared, address, /*innerIsRows=*/false,
                                       e.i32(group * TmemType::kRows),
                                       kDescriptorVersion)
                               .at(step)
                         : tmemPointer(address + step * kInnerStep / 2);
        NVVM::Tcgen05MMAOp::create(
            e, NVVM::Tcgen05MMAKind::F16, NVVM::CTAGroupKind::CTA_1,
            NVVM::Tcgen05MMACollectorOp::DISCARD, /*aShift=*/false,
            tmemPointer(result), a, b.at(step), e.i32(describeInstruction(op)),
            std::exchange(keep, e.i1(true)), /*scaleInputD=*/Value(),
            /*disableOutputLane=*/Value());
      }
    }
  }
};

struct LowerRelease : BlackwellPattern<ReleaseOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ReleaseOp, Adaptor operands) const override {
    e.when(isElected(e), [&] { commit(e(operands.getTile().back())); });
    return {};
  }
};

} // namespace

void populateIssuePatterns(RewritePatternSet &patterns,
                           const TypeConverter &converter,
                           BlackwellKernel &kernel) {
  patterns.add<LowerIssue>(converter, kernel);
  // In place of Hopper's.
  patterns.add<LowerRelease>(converter, kernel, /*benefit=*/2);
}

} // namespace mlir::attn::tile
