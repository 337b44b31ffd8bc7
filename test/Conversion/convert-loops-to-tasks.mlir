// RUN: attn-opt %s --convert-loops-to-tasks --canonicalize --cse \
// RUN:   | FileCheck %s --check-prefixes=CHECK,CPU --implicit-check-not=linalg. --implicit-check-not=scf.forall
// RUN: attn-opt %s --convert-loops-to-tasks=target=sm_90a --canonicalize --cse \
// RUN:   | FileCheck %s --check-prefixes=CHECK,GPU --implicit-check-not=linalg. --implicit-check-not=scf.forall

// The CPU's threads share 100 rows. A GPU has a thread for each of 1000 elements.
// CHECK-LABEL: func.func @elementwise(
// CPU: call @attn_elementwise_loop(%c0, %c100, %arg0, %arg1) {attn.parallel}
// GPU: gpu.launch_func @kernels::@attn_elementwise_copy blocks in (%c4, %c1, %c1) threads in (%c256, %c1, %c1)
func.func @elementwise(%from: memref<100x10xf32>, %to: memref<100x10xf32>) {
  memref.copy %from, %to : memref<100x10xf32> to memref<100x10xf32>
  return
}

// 5 x 20 steps are numbered as one range. Each writes a row, so a block is one warp.
// CHECK-LABEL: func.func @nest(
// CPU: call @attn_nest_loop(%c0, %c100, %arg0) {attn.parallel}
// GPU: gpu.launch_func @kernels::@attn_nest_forall blocks in (%c4, %c1, %c1) threads in (%c32, %c1, %c1)
func.func @nest(%to: memref<5x64x7xf32>) {
  %zero = arith.constant 0.0 : f32
  scf.forall (%i, %j) = (0, 4) to (5, 64) step (1, 3) {
    scf.forall (%k) in (7) {
      memref.store %zero, %to[%i, %j, %k] : memref<5x64x7xf32>
    }
  }
  return
}

// A sum in f16 keeps its order. It has no parallel loop, and so is one step.
// CHECK-LABEL: func.func @sum(
// CPU: call @attn_sum_loop(%c0, %c1,
// GPU: gpu.launch_func @kernels::@attn_sum_dot blocks in (%c1, %c1, %c1)
func.func @sum(%x: memref<5000xf16>, %sum: memref<f16>) {
  linalg.dot ins(%x, %x : memref<5000xf16>, memref<5000xf16>) outs(%sum : memref<f16>)
  return
}

// The last axis stays a loop, which LLVM can vectorise.
// CPU-LABEL: func.func private @attn_elementwise_loop(
// CPU:   scf.for %[[ROW:.*]] = %arg0 to %arg1
// CPU:     scf.for %[[COLUMN:.*]] = %c0 to %c10
// CPU:       memref.load %arg2[%[[ROW]], %[[COLUMN]]]

// The inner loop is sequential.
// CPU-LABEL: func.func private @attn_nest_loop(
// CPU:   scf.for %[[STEP:.*]] = %arg0 to %arg1
// CPU:     arith.remui %[[STEP]], %c20
// CPU:     scf.for %{{.*}} = %c0 to %c7

// A thread takes every 1024th step, and takes it apart in 32 bits.
// GPU-LABEL: gpu.func @attn_elementwise_copy(
// GPU:   scf.for %{{.*}} = %{{.*}} to %c1000 step %c1024
// GPU-NOT: arith.divui
// GPU:     arith.mului_extended {{.*}} : i32
// GPU:     memref.load

// GPU-LABEL: gpu.func @attn_nest_forall(
// GPU:   %[[REAL:.*]] = arith.cmpi slt, %{{.*}}, %c100
// GPU:   scf.if %[[REAL]]
// GPU:     scf.for %{{.*}} = %c0 to %c7

// GPU-LABEL: gpu.func @attn_sum_dot(
// GPU:   scf.for %{{.*}} = %c0 to %c5000
