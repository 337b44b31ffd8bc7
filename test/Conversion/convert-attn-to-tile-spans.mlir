// RUN: attn-opt %s --convert-attn-to-tile=target=sm_89 --canonicalize --cse | FileCheck %s

!x = memref<1x4x1000x64xf16>
!index = memref<1x4x1000xi32>

// The queries of each block of keys are listed after the statistics, from their spans.
// CHECK-LABEL: func.func @causal(
// CHECK:       %[[SPANS:.*]] = memref.alloc() : memref<1x4x16x2xi32>
// CHECK:       gpu.launch_func @kernels::@attn_causal_statistics
// CHECK:       scf.forall
// CHECK-COUNT-2: memref.load %[[SPANS]]
// CHECK:       gpu.launch_func @kernels::@attn_causal_backward
func.func @causal(%x: !x, %index: !index, %dq: !x, %dk: !x, %dv: !x) {
  attn.online_backward ins(%x, %x, %x : !x, !x, !x) saved(%index : !index) grads(%x : !x)
      argmax outs(%dq, %dk, %dv : !x, !x, !x) visit {
  ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %end = arith.addi %last, %one : i32
    attn.yield %zero, %end, %zero, %end : i32, i32, i32, i32
  } {tile.schedule = {warpgroups = 1, queries = 64, keys = 64}}
  return
}

// CHECK-LABEL:   gpu.func @attn_causal_statistics(
// CHECK-COUNT-2: llvm.atomicrmw max
