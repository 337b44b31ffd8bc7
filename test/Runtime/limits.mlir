// What a GPU's grid or 32-bit indices cannot hold is refused before any launch. The sizes are
// static, so that describing the launches runs the host code, with no memory behind the tensors.

// RUN: split-file %s %t
// RUN: not attn-compile %t/queries.mlir --target sm_90a --emit=ptx 2>&1 | FileCheck %t/queries.mlir
// RUN: not attn-compile %t/keys.mlir --target sm_90a --emit=ptx 2>&1 | FileCheck %t/keys.mlir
// RUN: not attn-compile %t/grid.mlir --target sm_90a --emit=ptx 2>&1 | FileCheck %t/grid.mlir
// RUN: not attn-compile %t/indexed.mlir --target sm_90a --emit=ptx 2>&1 | FileCheck %t/indexed.mlir
// RUN: not attn-compile %t/rows.mlir --target sm_90a --emit=ptx 2>&1 | FileCheck %t/rows.mlir
// RUN: not attn-compile %t/samples.mlir --target sm_90a --emit=ptx 2>&1 | FileCheck %t/samples.mlir

// This one holds on every target.
// RUN: not attn-run %t/splits.mlir --target cpu --input _ 4096 2>&1 | FileCheck %t/splits.mlir

//--- queries.mlir
// CHECK: attention takes at most 2^30 tiles of queries in one call
!t = tensor<32769x32768x1x16xf16>
func.func @queries(%x: !t) -> !t {
  %out = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) -> !t
  return %out : !t
}

//--- keys.mlir
// CHECK: attention takes at most 2^30 tiles of keys in one call
!q = tensor<1024x1x1x16xf16>
!k = tensor<1024x1x268435456x16xf16>
!rows = tensor<1024x1x1xf32>
func.func @keys(%q: !q, %k: !k, %lse: !rows) -> (!q, !k, !k) {
  %d:3 = attn.dense_backward ins(%q, %k, %k : !q, !k, !k) saved(%q, %lse : !q, !rows)
      grads(%q : !q) outs(%q, %k, %k : !q, !k, !k) -> !q, !k, !k
  return %d#0, %d#1, %d#2 : !q, !k, !k
}

//--- splits.mlir
// CHECK: split keys take at most 2^29 batches times splits
!t = tensor<131073x1x1x16xf16>
func.func @splits(%x: !t, %splits: index) -> !t {
  %out = attn.decode ins(%x, %x, %x : !t, !t, !t) splits(%splits) outs(%x : !t) -> !t
  return %out : !t
}

//--- grid.mlir
// CHECK: on a grid, a tensor of more than 2^34 elements needs strides that are multiples
!t = tensor<1x65536x65537x8xf16>
func.func @grid(%x: !t) -> !t {
  %length = arith.constant 65537 : index
  %out = attn.online ins(%x, %x, %x : !t, !t, !t) grid(%length) outs(%x : !t) -> !t
  return %out : !t
}

//--- indexed.mlir
// CHECK: attn.indexed_neighborhood takes fewer than 2^31 tiles of rows in one call
!t = tensor<65536x32768x1x8xf32>
!members = tensor<65536x1x1xi32>
func.func @indexed(%x: !t, %members: !members) -> !t {
  %out = attn.indexed_neighborhood ins(%x, %x, %x : !t, !t, !t) members(%members : !members)
      outs(%x : !t) -> !t
  return %out : !t
}

//--- rows.mlir
// CHECK: a gather takes fewer than 2^31 tiles of rows in one call
!t = tensor<65536x1x32768x32xf32>
!at = tensor<65536x1x32768x1x2xf32>
!weights = tensor<65536x1x32768x1xf32>
func.func @rows(%x: !t, %shapes: tensor<1x2xi64>, %at: !at, %weights: !weights) -> !t {
  %out = attn.deformable ins(%x, %shapes, %at, %weights : !t, tensor<1x2xi64>, !at, !weights)
      outs(%x : !t) -> !t
  return %out : !t
}

//--- samples.mlir
// CHECK: a gather takes fewer than 2^31 tiles of samples in one call
!t = tensor<65536x1x1x32xf32>
!at = tensor<65536x1x1x268435456x2xf32>
!weights = tensor<65536x1x1x268435456xf32>
func.func @samples(%x: !t, %shapes: tensor<1x2xi64>, %at: !at, %weights: !weights)
    -> (!t, !at, !weights) {
  %d:3 = attn.deformable_backward
      ins(%x, %shapes, %at, %weights : !t, tensor<1x2xi64>, !at, !weights) grads(%x : !t)
      outs(%x, %at, %weights : !t, !at, !weights) -> !t, !at, !weights
  return %d#0, %d#1, %d#2 : !t, !at, !weights
}
