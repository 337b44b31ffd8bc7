//===- PtxOps.td - The ptx dialect -------------------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_PTX_IR_PTXOPS_TD
#define ATTN_DIALECT_PTX_IR_PTXOPS_TD

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Ptx_Dialect : Dialect {
  let name = "ptx";
  let cppNamespace = "::mlir::attn::ptx";
  let summary = "Internal: the few instructions that nvvm lacks";
  let description = [{
    This dialect is internal, and may change in any release.

    An op that passes registers through, unchanged, is tied to them: LLVM would
    otherwise move their readers and writers across it.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

class Ptx_Op<string mnemonic, list<Trait> traits = []> :
    Op<Ptx_Dialect, mnemonic, traits>;

def Ptx_Register : AnyTypeOf<[F32, I32, I64]>;

class Ptx_Tied<string from> : RangedTypesMatchWith<
    "the results are the " # from, from, "results",
    "::llvm::make_range($_self.begin(), $_self.end())">;

def Ptx_WgmmaOp : Ptx_Op<"wgmma", [AttrSizedOperandSegments]> {
  let summary = "`wgmma.mma_async` of shape m64nNk16, into f32";
  let description = [{
    N is twice the number of results. `a` is a descriptor, or four registers,
    which `nvvm.wgmma.mma_async` cannot take. Without an accumulator, the results
    are overwritten. `b` is a descriptor of rows along K, or with `transpose_b` of
    rows along N. Likewise `a`'s rows lie along K, or with `transpose_a`, which
    needs a descriptor, along M.
  }];
  let arguments = (ins Variadic<AnyTypeOf<[I32, I64]>>:$a, I64:$b,
                       Variadic<F32>:$accumulator, TypeAttr:$element,
                       UnitAttr:$transpose_b, UnitAttr:$transpose_a);
  let results = (outs Variadic<F32>:$results);
  let assemblyFormat = [{
    $element `[` $a `:` type($a) `]` (`transposed` $transpose_a^)? `,`
    $b (`transposed` $transpose_b^)? `,`
    `[` $accumulator `]` attr-dict `->` type($results)
  }];
  let hasVerifier = 1;
}

def Ptx_WgmmaFenceOp : Ptx_Op<"wgmma_fence", [Ptx_Tied<"registers">]> {
  let summary = "`wgmma.fence`, after the writes of the registers";
  let arguments = (ins Variadic<Ptx_Register>:$registers);
  let results = (outs Variadic<Ptx_Register>:$results);
  let assemblyFormat = "attr-dict (`(` $registers^ `:` type($registers) `)`)?";
}

def Ptx_WgmmaWaitOp : Ptx_Op<"wgmma_wait", [Ptx_Tied<"registers">]> {
  let summary = "`wgmma.wait_group`, before the reads of the registers";
  let arguments = (ins I64Attr:$pending, Variadic<Ptx_Register>:$registers);
  let results = (outs Variadic<Ptx_Register>:$results);
  let assemblyFormat = "$pending attr-dict `,` $registers `:` type($registers)";
}

def Ptx_PinOp : Ptx_Op<"pin", [Ptx_Tied<"registers">]> {
  let summary = "No instruction: LLVM computes the registers above, and uses them below";
  let arguments = (ins Variadic<Ptx_Register>:$registers);
  let results = (outs Variadic<Ptx_Register>:$results);
  let assemblyFormat = "attr-dict $registers `:` type($registers)";
}

def Ptx_ArriveIfOp : Ptx_Op<"arrive_if"> {
  let summary = "`mbarrier.arrive` under a predicate";
  let description = [{
    A branch in its place would end the basic block, and let LLVM sink the work
    that should overlap a product below the product's wait.
  }];
  let arguments = (ins I1:$condition, I32:$barrier);
  let assemblyFormat = "$condition `,` $barrier attr-dict";
}

def Ptx_BulkBytes : ConfinedAttr<I64Attr, [IntPositive, AttrConstraint<
    CPred<"::llvm::cast<::mlir::IntegerAttr>($_self).getInt() % 16 == 0">,
    "and a multiple of 16">]>;

def Ptx_BulkCopyOp : Ptx_Op<"bulk_copy"> {
  let summary = "`cp.async.bulk` of consecutive bytes, from global to shared memory";
  let description = [{
    Both addresses are multiples of 16. The bytes count towards the phase of the
    mbarrier at `barrier`, as those of a tensor copy do.
  }];
  let arguments = (ins I32:$shared, I64:$global, I32:$barrier, Ptx_BulkBytes:$bytes);
  let assemblyFormat = "$shared `,` $global `,` $barrier `bytes` $bytes attr-dict";
}

def Ptx_BulkAddOp : Ptx_Op<"bulk_add"> {
  let summary = "`cp.reduce.async.bulk`: adds f32s in shared memory to global memory";
  let description = [{
    Both addresses are multiples of 16. Each addition is that of `ptx.red_add`. It
    joins the thread's bulk group, as a tensor store does.
  }];
  let arguments = (ins I64:$global, I32:$shared, Ptx_BulkBytes:$bytes);
  let assemblyFormat = "$global `,` $shared `bytes` $bytes attr-dict";
}

def Ptx_RedAddOp : Ptx_Op<"red_add"> {
  let summary = "`red.global.add.f32`, of one value or of four";
  let description = [{
    Each addition is atomic within the GPU, orders nothing else, and flushes
    subnormals to zero. Four values need SM90, and an address that is a multiple
    of 16.
  }];
  let arguments = (ins I64:$global, Variadic<F32>:$values);
  let assemblyFormat = "$global `,` `[` $values `]` attr-dict";
  let hasVerifier = 1;
}

def Ptx_EvictFirstOp : Ptx_Op<"evict_first", [Pure]> {
  let summary = "`createpolicy`: a hint for loads whose lines should leave L2 first";
  let description = [{
    Unless `condition` holds, it is the usual policy.
  }];
  let arguments = (ins I1:$condition);
  let results = (outs I64:$policy);
  let assemblyFormat = "$condition attr-dict";
}

def Ptx_ZerosOp : Ptx_Op<"zeros", [Pure]> {
  let summary = "The address of 1 KiB of zeros in global memory, aligned to 16 bytes";
  let results = (outs I64:$address);
  let assemblyFormat = "attr-dict";
}

def Ptx_TensorMapOp : Ptx_Op<"tensor_map", [Pure]> {
  let summary = "On the host: a tensor map of 16-bit elements, to pass to a kernel";
  let description = [{
    It has the 128-byte swizzle, and reads zeros past the edges. The kernel's last
    `ptx.tensor_maps` arguments are such maps, and are passed by value.
  }];
  let arguments = (ins AnyStridedMemRef:$source, DenseI64ArrayAttr:$box);
  let results = (outs LLVM_AnyPointer:$map);
  let assemblyFormat = "$source `box` $box attr-dict `:` type($source) `->` type($map)";
}

#endif // ATTN_DIALECT_PTX_IR_PTXOPS_TD
