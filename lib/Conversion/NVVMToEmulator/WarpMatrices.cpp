//===- WarpMatrices.cpp - ldmatrix, stmatrix and mma.sync, in runs --------===//
//
// A warp's lanes must meet for each of these, which costs many times what the
// instruction does. So a run of them that feed only each other becomes one
// table of steps, and one call.
//
//===----------------------------------------------------------------------===//

#include "Rewriter.h"
#include "lib/Conversion/HostToLLVM/Calls.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn {

using emulator::MatrixStep;

bool isWarpMatrixOp(Operation *op) {
  return isa<NVVM::LdMatrixOp, NVVM::MmaOp, NVVM::StMatrixOp>(op);
}

static uint32_t countRegisters(Type type) {
  auto fields = dyn_cast<LLVM::LLVMStructType>(type);
  return fields ? fields.getBody().size() : 1;
}

template <typename Op>
static FailureOr<MatrixStep> describeMove(Rewriter &r, Op op,
                                          MatrixStep::Kind kind, size_t count) {
  if (op.getShape().getM() != 8 || op.getShape().getN() != 8 ||
      op.getEltType() != NVVM::LdStMatrixEltType::B16)
    return r.refuse("for m8n8 and b16");
  MatrixStep step{kind};
  step.count = count;
  step.transposed = op.getLayout() == NVVM::MMALayout::col;
  return step;
}

static FailureOr<MatrixStep> describe(Rewriter &r, NVVM::LdMatrixOp op) {
  return describeMove(r, op, MatrixStep::Load, op.getNum());
}

static FailureOr<MatrixStep> describe(Rewriter &r, NVVM::StMatrixOp op) {
  return describeMove(r, op, MatrixStep::Store, op.getSources().size());
}

static FailureOr<MatrixStep> describe(Rewriter &r, NVVM::MmaOp op) {
  NVVM::MMAShapeAttr shape = op.getShape();
  std::optional<NVVM::MMATypes> element = op.getMultiplicandAPtxType();
  bool isBF16 = element == NVVM::MMATypes::bf16;
  if (shape.getM() != 16 || shape.getN() != 8 || shape.getK() != 16 ||
      op.getLayoutA() != NVVM::MMALayout::row ||
      op.getLayoutB() != NVVM::MMALayout::col ||
      (!isBF16 && element != NVVM::MMATypes::f16) ||
      op.accumPtxType() != NVVM::MMATypes::f32 ||
      op.resultPtxType() != NVVM::MMATypes::f32)
    return r.refuse("as m16n8k16.row.col, from f16 or bf16 into f32");
  MatrixStep step{MatrixStep::Multiply};
  step.element = isBF16 ? emulator::Element::BF16 : emulator::Element::F16;
  return step;
}

namespace {

/// Neighbouring instructions, as steps on numbered registers. Values from
/// outside enter through the thread's slots, and results leave through them.
class Run {
public:
  explicit Run(Rewriter &r) : r(r) {}

  LogicalResult addInstruction(Operation *op) {
    r.moveTo(op);
    FailureOr<MatrixStep> step =
        TypeSwitch<Operation *, FailureOr<MatrixStep>>(op)
            .Case<NVVM::LdMatrixOp, NVVM::MmaOp, NVVM::StMatrixOp>(
                [&](auto op) { return describe(r, op); });
    if (failed(step))
      return failure();
    for (auto [n, operand] : llvm::enumerate(op->getOperands()))
      step->operands[n] = registerOf(operand);
    for (Value result : op->getResults())
      step->result = define(result);
    steps.push_back(*step);
    ops.insert(op);
    return success();
  }

  /// Takes in an op that only gives one of the run's registers another name.
  bool addAlias(Operation *op) {
    if (!isa<LLVM::BitcastOp, LLVM::ExtractValueOp>(op) || !isReadBy(op))
      return false;
    auto field = dyn_cast<LLVM::ExtractValueOp>(op);
    uint32_t whole = registers.lookup(op->getOperand(0));
    registers[op->getResult(0)] = whole + (field ? field.getPosition()[0] : 0);
    ops.insert(op);
    return true;
  }

  bool isReadBy(Operation *op) const {
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      return ops.contains(operand.getDefiningOp());
    });
  }

  /// Replaces the run by a call before `next`.
  void finish(Operation *next);

private:
  uint32_t define(Value value) {
    return registers[value] = std::exchange(
               numRegisters, numRegisters + countRegisters(value.getType()));
  }

  void addTransfer(MatrixStep::Kind kind, uint32_t from, uint32_t to) {
    MatrixStep &step = steps.emplace_back(MatrixStep{kind});
    step.operands[0] = from;
    step.result = to;
  }

  uint32_t registerOf(Value value) {
    if (!registers.contains(value)) {
      addTransfer(MatrixStep::Get, inputs.size(), define(value));
      inputs.push_back(isa<LLVM::LLVMPointerType>(value.getType())
                           ? r.sharedAddress(value)
                           : r.bitcast(value, r.getI32Type()));
    }
    return registers.lookup(value);
  }

  Rewriter &r;
  SetVector<Operation *> ops;
  SmallVector<MatrixStep, 0> steps;
  SmallVector<Value> inputs;
  DenseMap<Value, uint32_t> registers;
  uint32_t numRegisters = 0;
};

} // namespace

void Run::finish(Operation *next) {
  if (ops.empty())
    return;
  SmallVector<std::pair<Value, uint32_t>> outputs;
  uint32_t numSlots = 0;
  for (Operation *op : ops) {
    if (llvm::all_of(op->getUsers(),
                     [&](Operation *user) { return ops.contains(user); }))
      continue;
    Value result = op->getResult(0);
    outputs.emplace_back(result, numSlots);
    for (uint32_t n : llvm::seq(countRegisters(result.getType())))
      addTransfer(MatrixStep::Put, registers.lookup(result) + n, numSlots++);
  }

  // A fault names the first instruction.
  r.moveTo(ops.front());
  r.setInsertionPoint(next);
  LLVM::GlobalOp table = createBytes(
      next->getParentOfType<ModuleOp>(), "attn.steps",
      {reinterpret_cast<const char *>(steps.data()), steps.size_in_bytes()});
  Value slots = r.allocate(std::max<size_t>(inputs.size(), numSlots));
  r.store(inputs, slots);
  r.call("MatrixSteps",
         {LLVM::AddressOfOp::create(r, table), r.constant(steps.size()),
          r.constant(numRegisters), slots});
  for (auto [value, slot] : outputs)
    value.replaceAllUsesWith(r.loadAll(value.getType(), slots, slot));
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

LogicalResult rewriteWarpMatrixOps(Rewriter &r, Block &block) {
  std::optional<Run> run(r);
  for (Operation &op : block) {
    if (isWarpMatrixOp(&op)) {
      if (failed(run->addInstruction(&op)))
        return failure();
      continue;
    }
    // The call stands at the run's end, so such an op need not end the run.
    bool mayGoFirst = op.getNumRegions() == 0 && isMemoryEffectFree(&op) &&
                      &op != &block.back() && !run->isReadBy(&op);
    if (mayGoFirst || run->addAlias(&op))
      continue;
    run->finish(&op);
    run.emplace(r);
  }
  return success();
}

} // namespace mlir::attn
