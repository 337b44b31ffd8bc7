//===- Passes.td - Passes that change level ----------------*- tablegen -*-===//

#ifndef ATTN_CONVERSION_PASSES_TD
#define ATTN_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertAttnToTilePass : Pass<"convert-attn-to-tile", "ModuleOp"> {
  let summary = "Internal: write 16-bit attn.online as a tile program";
  let description = [{
    Each op on buffers becomes a kernel, with tile sizes from the
    target's table, and its launch. An operand that the copy engine cannot address
    is copied, which is decided at run time. Ops in f32 are left as they are.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"sm_90a\"", "The GPU target">];
  let dependentDialects = [
    "arith::ArithDialect", "cf::ControlFlowDialect", "gpu::GPUDialect",
    "linalg::LinalgDialect", "LLVM::LLVMDialect", "math::MathDialect",
    "memref::MemRefDialect", "scf::SCFDialect", "tile::TileDialect"];
}

def ConvertGatherToNVVMPass : Pass<"convert-gather-to-nvvm", "ModuleOp"> {
  let summary = "Internal: write attn.gather and its backward as kernels";
  let description = [{
    A team of up to 32 lanes takes each row, 16 bytes a lane. There is no product to
    schedule, so the kernels skip the tile dialect. An array whose rows are not aligned
    and padded to 16 bytes is copied, which is decided at run time.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"sm_90a\"", "The GPU target">];
  let dependentDialects = [
    "arith::ArithDialect", "cf::ControlFlowDialect", "gpu::GPUDialect",
    "linalg::LinalgDialect", "LLVM::LLVMDialect", "math::MathDialect",
    "memref::MemRefDialect", "NVVM::NVVMDialect", "ptx::PtxDialect", "scf::SCFDialect"];
}

def ConvertIndexedToNVVMPass : Pass<"convert-indexed-to-nvvm", "ModuleOp"> {
  let summary = "Internal: write attn.indexed_neighborhood and its backward as kernels";
  let description = [{
    In 16 bits, a warp takes the runs that 16 queries share through `mma.sync`. Any
    other group of queries, and f32, takes a plain gather. The plan picks between
    them on the device.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"sm_90a\"", "The GPU target">];
  let dependentDialects = [
    "arith::ArithDialect", "cf::ControlFlowDialect", "gpu::GPUDialect",
    "linalg::LinalgDialect", "LLVM::LLVMDialect", "math::MathDialect",
    "memref::MemRefDialect", "NVVM::NVVMDialect", "ptx::PtxDialect", "scf::SCFDialect"];
}

def ConvertLoopsToTasksPass : Pass<"convert-loops-to-tasks", "ModuleOp"> {
  let summary = "Internal: run outermost parallel loops as kernels or on threads";
  let description = [{
    An outermost `scf.forall`, `linalg` op or copy becomes a kernel with a thread
    for each step or, on the CPU, a function that threads share. Loops inside it
    become sequential. For a GPU, it is an error if the host is left touching
    a tensor.

    A thread of an elementwise op takes 16 bytes of the last axis. It moves them at once
    where they are adjacent and aligned, which it decides for each operand at run time.

    On a GPU, erf, and sin and cos of an f16, become polynomials there. A reduction of the
    last loop into f32 or i32, by a sum, a maximum or the like, is read the same way, by up to
    a warp for each row. Its order depends on the types alone. A fill just before the op
    becomes part of its kernel.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"", "The target">];
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "func::FuncDialect",
    "gpu::GPUDialect", "linalg::LinalgDialect", "LLVM::LLVMDialect",
    "math::MathDialect", "memref::MemRefDialect", "NVVM::NVVMDialect", "scf::SCFDialect"];
}

def ConvertAllocsToWorkspacePass : Pass<"convert-allocs-to-workspace", "ModuleOp"> {
  let summary = "Internal: turn each allocation into a part of the caller's workspace";
  let description = [{
    An entry `@f` gains a last argument, the workspace. A new function
    `@f.workspace` takes the same arguments, touches no memory, and returns the
    bytes that `@f` needs.
  }];
  let dependentDialects = ["arith::ArithDialect", "memref::MemRefDialect"];
}

def ConvertTileToNVVMPass : Pass<"convert-tile-to-nvvm", "ModuleOp"> {
  let summary = "Internal: write a tile program as the code of one thread";
  let description = [{
    Takes an allocated program, from `--tile-specialize-warps` for `sm_90a` and from
    `--tile-prefetch` for `sm_89`. A tile in registers becomes that many scalars. On
    `sm_90a`, rings become TMA copies and mbarriers, and products `wgmma`; on `sm_89`,
    `cp.async` and block barriers, and `mma.sync`. `sm_100a` is like `sm_90a`, with
    `tcgen05` for its products. Launches gain their shared memory and tensor maps.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"sm_90a\"", "The GPU target">];
  let dependentDialects = [
    "arith::ArithDialect", "LLVM::LLVMDialect", "memref::MemRefDialect",
    "NVVM::NVVMDialect", "ptx::PtxDialect", "scf::SCFDialect"];
}

def OverlapLaunchesPass : Pass<"overlap-launches", "ModuleOp"> {
  let summary = "Internal: let a kernel's blocks start while the one before it runs";
  let description = [{
    For `sm_90a` and later. Each kernel of an entry but the first waits for the one
    before it, just ahead of its first effect, and its launch is marked, so that the
    runtime may start it early. That hides the time of the launch. The kernels
    are still right when they are launched in the plain way. A kernel whose blocks are
    of one warp does not start early, since they would crowd onto few multiprocessors.
  }];
  let dependentDialects = ["NVVM::NVVMDialect"];
}

def ConvertKernelsToLLVMPass : Pass<"convert-kernels-to-llvm", "gpu::GPUModuleOp"> {
  let summary = "Internal: lower kernels to the llvm and nvvm dialects";
  let description = [{
    Upstream's conversions, with `ptx` ops as inline assembly and tensor maps
    passed by value.
  }];
  let dependentDialects = [
    "cf::ControlFlowDialect", "LLVM::LLVMDialect", "NVVM::NVVMDialect"];
}

def ConvertKernelsToBinaryPass : Pass<"convert-kernels-to-binary", "ModuleOp"> {
  let summary = "Internal: compile kernels to PTX and, if ptxas is found, a cubin";
  let description = [{
    The cubin's properties hold each kernel's registers, spills and notes. A
    kernel loses the parameters that it does not use, and its launches say which
    are left.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"sm_90a\"", "The GPU target">];
  let dependentDialects = ["NVVM::NVVMDialect"];
}

def ConvertNVVMToEmulatorPass : Pass<"convert-nvvm-to-emulator", "ModuleOp"> {
  let summary = "Internal: turn kernels into host functions that the emulator runs";
  let description = [{
    Each `nvvm` and `ptx` op becomes a call of the emulator, and each access to
    global or shared memory is checked by one. A launch becomes a call of its
    kernel's function. An op that the emulator does not know is an error.
  }];
  let dependentDialects = [
    "arith::ArithDialect", "func::FuncDialect", "LLVM::LLVMDialect",
    "math::MathDialect", "memref::MemRefDialect", "scf::SCFDialect"];
}

def ConvertHostToLLVMPass : Pass<"convert-host-to-llvm", "ModuleOp"> {
  let summary = "Internal: lower host code to a module that the runtime loads";
  let description = [{
    Launches, assertions and parallel calls become calls of the runtime. The one
    symbol left visible is the table of the module's record, functions and images.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"cpu\"", "The target">,
    Option<"symbol", "symbol", "std::string", "\"attn_module\"",
           "The symbol to export">];
  let dependentDialects = ["func::FuncDialect", "LLVM::LLVMDialect"];
}

#endif // ATTN_CONVERSION_PASSES_TD
