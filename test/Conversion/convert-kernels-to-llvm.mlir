// RUN: attn-opt %s --split-input-file --verify-diagnostics \
// RUN:     --pass-pipeline="builtin.module(gpu.module(convert-kernels-to-llvm))" | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: llvm.func @tensor_maps(
  // CHECK-SAME: %arg0: !llvm.ptr,
  // CHECK-SAME: %arg1: !llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant})
  // CHECK-NOT:  ptx.tensor_maps
  // CHECK:      llvm.return
  gpu.func @tensor_maps(%plain: !llvm.ptr, %map: !llvm.ptr) kernel attributes {ptx.tensor_maps = 1} {
    gpu.return
  }

  // Without an accumulator the product overwrites. With one, that is tied to the results.
  // CHECK-LABEL: llvm.func @products(
  // CHECK:      "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {$0, $1, $2, $3}, $4, $5, 0, 1, 1, 0, 0;"
  // CHECK-SAME: "=f,=f,=f,=f,l,l" %arg0, %arg1
  // CHECK:      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {$0, $1, $2, $3}, {$8, $9, $10, $11}, $12, 1, 1, 1, 1;"
  // CHECK-SAME: "=f,=f,=f,=f,0,1,2,3,r,r,r,r,l"
  // CHECK:      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {$0, $1, $2, $3}, $4, $5, 0, 1, 1, 1, 0;"
  gpu.func @products(%a: i64, %b: i64, %r: i32) kernel {
    %first:4 = ptx.wgmma bf16 [%a : i64], %b, [] -> f32, f32, f32, f32
    %second:4 = ptx.wgmma f16 [%r, %r, %r, %r : i32, i32, i32, i32], %b transposed,
        [%first#0, %first#1, %first#2, %first#3] -> f32, f32, f32, f32
    %third:4 = ptx.wgmma f16 [%a : i64] transposed, %b, [] -> f32, f32, f32, f32
    gpu.return
  }

  // CHECK-LABEL: llvm.func @memory(
  // CHECK: "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [$0], [$1], 512, [$2];", "r,l,r" %arg0, %arg1, %arg2
  // CHECK: "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [$0], [$1], 16;", "l,r" %arg1, %arg0
  // CHECK: "red.relaxed.gpu.global.add.f32 [$0], $1;", "l,f"
  // CHECK: "red.relaxed.gpu.global.add.v4.f32 [$0], {$1, $2, $3, $4};", "l,f,f,f,f"
  gpu.func @memory(%shared: i32, %global: i64, %barrier: i32, %x: f32) kernel {
    ptx.bulk_copy %shared, %global, %barrier bytes 512
    ptx.bulk_add %global, %shared bytes 16
    ptx.red_add %global, [%x]
    ptx.red_add %global, [%x, %x, %x, %x]
    gpu.return
  }

  // CHECK-LABEL: llvm.func @ties(
  // CHECK: llvm.inline_asm has_side_effects {{.*}}"wgmma.fence.sync.aligned;", "=f,=r,0,1" %arg0, %arg1
  // CHECK: llvm.inline_asm has_side_effects {{.*}}"wgmma.wait_group.sync.aligned 1;", "=f,0"
  // CHECK: llvm.inline_asm has_side_effects {{.*}}"", "=r,0"
  // CHECK: llvm.inline_asm has_side_effects {{.*}}"@$0 mbarrier.arrive.shared::cta.b64 _, [$1];", "b,r" %arg2,
  gpu.func @ties(%x: f32, %n: i32, %elected: i1) kernel {
    %fenced:2 = ptx.wgmma_fence(%x, %n : f32, i32)
    %ready = ptx.wgmma_wait 1, %fenced#0 : f32
    %pinned = ptx.pin %fenced#1 : i32
    ptx.arrive_if %elected, %pinned
    gpu.return
  }

  // CHECK-LABEL: llvm.func @policy(
  // CHECK: llvm.inline_asm {{.*}}"{ .reg .b64 first, usual;
  // CHECK-SAME: createpolicy.fractional.L2::evict_first.b64 first, 1.0;
  // CHECK-SAME: createpolicy.fractional.L2::evict_normal.b64 usual, 1.0;
  // CHECK-SAME: selp.b64 $0, first, usual, $1; }", "=l,b"
  gpu.func @policy(%kept: memref<i64>, %isSmall: i1) kernel {
    %policy = ptx.evict_first %isSmall
    memref.store %policy, %kept[] : memref<i64>
    gpu.return
  }

  // CHECK-LABEL: llvm.func @zeros(
  // CHECK: llvm.mlir.addressof @attn_zeros : !llvm.ptr<1>
  gpu.func @zeros(%kept: memref<i64>) kernel {
    %address = ptx.zeros
    memref.store %address, %kept[] : memref<i64>
    gpu.return
  }

  // Only an exponential or a logarithm that asks to be approximate is.
  // CHECK-LABEL: llvm.func @math(
  // CHECK-NEXT: llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz.f32"
  // CHECK-NEXT: llvm.call @__nv_exp2f
  // CHECK-NEXT: llvm.call_intrinsic "llvm.nvvm.lg2.approx.ftz.f"
  // CHECK-NEXT: llvm.call @__nv_log2f
  // CHECK-NEXT: llvm.intr.maxnum
  // CHECK-NEXT: llvm.intr.fabs
  // CHECK-NEXT: llvm.intr.fma
  gpu.func @math(%x: f32) kernel {
    %fast = math.exp2 %x fastmath<afn> : f32
    %exact = math.exp2 %x : f32
    %fast_log = math.log2 %x fastmath<afn> : f32
    %exact_log = math.log2 %x : f32
    %max = arith.maxnumf %fast, %exact : f32
    %size = math.absf %max : f32
    %sum = math.fma %size, %x, %x : f32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @still_on_tiles() kernel {
    // expected-error @below {{failed to legalize operation 'tile.take_turn'}}
    tile.take_turn
    gpu.return
  }
}
