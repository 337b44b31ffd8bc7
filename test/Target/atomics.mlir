// Upstream asks for ordered atomics, but NVPTX gives each one bare instruction,
// which is relaxed and within the GPU. The kernels' speed counts on that.

// DEFINE: %{target} = sm_89
// DEFINE: %{check} = env ATTN_PTXAS= attn-opt %s --pass-pipeline="builtin.module(gpu.module( \
// DEFINE:     convert-kernels-to-llvm, reconcile-unrealized-casts), convert-kernels-to-binary{target=%{target}})" \
// DEFINE:   | FileCheck %s --implicit-check-not=fence --implicit-check-not=membar --implicit-check-not=.cas
// RUN: %{check}
// REDEFINE: %{target} = sm_90a
// RUN: %{check}

// CHECK:      atom.global.add.f32
// CHECK-SAME: atom.global.max.s32
// CHECK-SAME: atom.global.add.u64
gpu.module @kernels {
  gpu.func @atomics(%sum: memref<f32>, %max: memref<i32>, %fixed: memref<i64>,
                    %x: f32, %n: i32, %wide: i64) kernel {
    %0 = memref.atomic_rmw addf %x, %sum[] : (f32, memref<f32>) -> f32
    %1 = memref.atomic_rmw maxs %n, %max[] : (i32, memref<i32>) -> i32
    %2 = memref.atomic_rmw addi %wide, %fixed[] : (i64, memref<i64>) -> i64
    gpu.return
  }
}
