// Every op, in the custom form, the generic one and bytecode.

// RUN: attn-opt %s --verify-roundtrip | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | attn-opt | FileCheck %s

// CHECK-LABEL: @products(
// CHECK-NEXT: %[[D:.*]]:4 = ptx.wgmma bf16{{ ?}}[%arg0 : i64], %arg1, [] -> f32, f32, f32, f32
// CHECK-NEXT: ptx.wgmma f16{{ ?}}[%arg2, %arg2, %arg2, %arg2 : i32, i32, i32, i32], %arg1 transposed,
// CHECK-SAME:   [%[[D]]#0, %[[D]]#1, %[[D]]#2, %[[D]]#3]
func.func @products(%a: i64, %b: i64, %r: i32) {
  %d:4 = ptx.wgmma bf16 [%a : i64], %b, [] -> f32, f32, f32, f32
  %sum:4 = ptx.wgmma f16 [%r, %r, %r, %r : i32, i32, i32, i32], %b transposed,
      [%d#0, %d#1, %d#2, %d#3] -> f32, f32, f32, f32
  return
}

// CHECK-LABEL: @transposed_a(
// CHECK-NEXT: ptx.wgmma f16{{ ?}}[%arg0 : i64] transposed, %arg0, []
func.func @transposed_a(%descriptor: i64) {
  %d:4 = ptx.wgmma f16 [%descriptor : i64] transposed, %descriptor, [] -> f32, f32, f32, f32
  return
}

// CHECK-LABEL: @memory(
// CHECK-NEXT: ptx.bulk_copy %arg0, %arg1, %arg2 bytes 512
// CHECK-NEXT: ptx.bulk_add %arg1, %arg0 bytes 16
// CHECK-NEXT: ptx.red_add %arg1, [%arg3]
// CHECK-NEXT: ptx.red_add %arg1, [%arg3, %arg3, %arg3, %arg3]
func.func @memory(%shared: i32, %global: i64, %barrier: i32, %x: f32) {
  ptx.bulk_copy %shared, %global, %barrier bytes 512
  ptx.bulk_add %global, %shared bytes 16
  ptx.red_add %global, [%x]
  ptx.red_add %global, [%x, %x, %x, %x]
  return
}

// A fence with no registers does not take the next line's result for one.
// CHECK-LABEL: @ties(
// CHECK-NEXT: ptx.wgmma_fence{{$}}
// CHECK-NEXT: %[[FENCED:.*]]:2 = ptx.wgmma_fence(%arg0, %arg1 : f32, i32)
// CHECK-NEXT: ptx.wgmma_wait 1, %[[FENCED]]#0 : f32
// CHECK-NEXT: ptx.pin %[[FENCED]]#1 : i32
// CHECK-NEXT: ptx.arrive_if %arg2, %arg1
func.func @ties(%x: f32, %n: i32, %elected: i1) {
  ptx.wgmma_fence
  %fenced:2 = ptx.wgmma_fence(%x, %n : f32, i32)
  %ready = ptx.wgmma_wait 1, %fenced#0 : f32
  %pinned = ptx.pin %fenced#1 : i32
  ptx.arrive_if %elected, %n
  return
}

// CHECK-LABEL: @tensor_map(
// CHECK-NEXT: ptx.tensor_map %arg0 box [128, 64] : memref<?x64xf16> -> !llvm.ptr
func.func @tensor_map(%memory: memref<?x64xf16>) {
  %map = ptx.tensor_map %memory box [128, 64] : memref<?x64xf16> -> !llvm.ptr
  return
}
