// RUN: attn-opt %s --split-input-file --verify-diagnostics --convert-host-to-llvm=symbol=mine \
// RUN:     --reconcile-unrealized-casts \
// RUN:   | sed "s/\\\\22/'/g" | FileCheck %s

// The record describes the entry as it was on tensors.
// CHECK:      llvm.mlir.global internal constant @attn.record(
// CHECK-SAME:   'inputs':[{'shape':[-1,4],'type':'f32'},{'type':'i1'}]
// CHECK-SAME:   'name':'exp','outputs':[]
// CHECK-SAME:   'target':'cpu'

// An assertion reports to the runtime, and does not abort.
// CHECK:      llvm.mlir.global internal constant @[[RULE:.*]]("a rule\00")
// CHECK:      llvm.func internal @exp.shapes(
// CHECK:        llvm.mlir.addressof @[[RULE]]
// CHECK:        llvm.call @attnRtCheck(
func.func @exp.shapes(%x: memref<?x4xf32>, %holds: i1) {
  cf.assert %holds, "a rule"
  return
}

func.func @exp.workspace(%x: memref<?x4xf32>, %holds: i1, %workspace: memref<?xi8>) -> index {
  %c0 = arith.constant 0 : index
  return %c0 : index
}

// The entry leaves its name to the C library.
// CHECK:      llvm.func internal @exp.launch(
// CHECK:        llvm.mlir.addressof @rows.packed
// CHECK:        llvm.call @attnRtParallel(
func.func @exp(%x: memref<?x4xf32>, %holds: i1, %workspace: memref<?xi8>)
    attributes {attn.entry = (tensor<?x4xf32>, i1) -> ()} {
  %c0 = arith.constant 0 : index
  %count = memref.dim %x, %c0 : memref<?x4xf32>
  call @rows(%c0, %count, %x) {attn.parallel} : (index, index, memref<?x4xf32>) -> ()
  return
}

// The exponential is a polynomial, which can be vectorised.
// CHECK:      llvm.func internal @rows(
// CHECK-NOT:    llvm.intr.exp
// CHECK:        llvm.intr.fma
func.func private @rows(%begin: index, %end: index, %x: memref<?x4xf32>) {
  %old = memref.load %x[%begin, %begin] : memref<?x4xf32>
  %new = math.exp %old : f32
  memref.store %new, %x[%begin, %begin] : memref<?x4xf32>
  return
}

// CHECK:      llvm.mlir.global external constant @mine()

// -----

// CHECK:      llvm.mlir.global internal constant @attn.record(
// CHECK-SAME:   'images':[{'at':1,'format':'ptx','size':4}]
// CHECK-SAME:   'kernels':[{'name':'kernel','shared_bytes':1024,'threads':128,'tile':[64,32]}]
// CHECK:      llvm.func internal @launch(
// CHECK:        %[[BLOCKS:.*]] = llvm.call @attnRtMultiprocessors()
// CHECK:        llvm.call @attnRtTensorMap(
// CHECK:        llvm.call @attnRtLaunch(%{{.*}}, %[[BLOCKS]],
module attributes {gpu.container_module} {
  gpu.binary @kernels [#gpu.object<#nvvm.target, assembly = "text">]
  func.func @launch(%x: memref<?x64xf16>) {
    %c1 = arith.constant 1 : index
    %c128 = arith.constant 128 : index
    %bytes = arith.constant 1024 : i32
    %blocks = tile.multiprocessors
    %map = ptx.tensor_map %x box [64, 64] : memref<?x64xf16> -> !llvm.ptr
    gpu.launch_func @kernels::@kernel blocks in (%blocks, %c1, %c1) threads in (%c128, %c1, %c1)
        dynamic_shared_memory_size %bytes args(%map : !llvm.ptr) {attn.tile = array<i64: 64, 32>}
    return
  }
}

// -----

module attributes {gpu.container_module} {
  gpu.binary @kernels [#gpu.object<#nvvm.target, assembly = "text">]
  func.func @square_grid(%n: index) {
    %c1 = arith.constant 1 : index
    // expected-error @below {{must have one axis, and constant threads and shared memory}}
    gpu.launch_func @kernels::@kernel blocks in (%n, %n, %c1) threads in (%c1, %c1, %c1)
    return
  }
}

// -----

// expected-error @below {{the kernels must be in one gpu.binary}}
module {
  gpu.module @not_compiled {
  }
}

// -----

// expected-error @below {{an entry needs its shapes and workspace queries}}
func.func @alone() attributes {attn.entry = () -> ()} {
  return
}

// -----

func.func private @body()

func.func @no_range() {
  // expected-error @below {{a call with attn.parallel must name a function of two or more arguments and no result}}
  call @body() {attn.parallel} : () -> ()
  return
}

// -----

func.func private @kernel(index, index) -> index

func.func @launch_with_result(%n: index) -> index {
  // expected-error @below {{a call with attn.block must name a function of two or more arguments and no result}}
  %r = call @kernel(%n, %n) {attn.block = array<i64: 1, 0>} : (index, index) -> index
  return %r : index
}
