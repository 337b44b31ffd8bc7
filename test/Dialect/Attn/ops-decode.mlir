// attn.decode, and the forms of attn.online and attn.merge that it lowers to, in the custom form,
// the generic one and bytecode, and on buffers.

// RUN: attn-opt %s --verify-roundtrip | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | attn-opt | FileCheck %s
// RUN: attn-opt %s --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --implicit-check-not=tensor

!t = tensor<?x?x?x576xf16>
!lse = tensor<?x?x?xf32>
!codes = tensor<?x?x?x288xi8>
!scales = tensor<?x?x?x36xi8>

// CHECK-LABEL: @decode(
// CHECK:      attn.decode ins({{[^)]*}}) outs(
// CHECK:      scale(%arg3) lengths(%arg4 : {{[^)]*}}) pages(%arg5 : {{[^)]*}})
// CHECK-SAME: sink(%arg6 : {{[^)]*}}) splits(%arg2) transposed_v outs(
func.func @decode(%x: !t, %l: !lse, %n: index, %f: f32, %lengths: tensor<?xi32>,
                  %pages: tensor<?x?xi32>, %sink: tensor<?xf32>) -> !t {
  %plain = attn.decode ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) -> !t
  %all:2 = attn.decode ins(%plain, %x, %x : !t, !t, !t) transposed_v splits(%n)
      sink(%sink : tensor<?xf32>) pages(%pages : tensor<?x?xi32>)
      lengths(%lengths : tensor<?xi32>) scale(%f) outs(%x, %l : !t, !lse) -> !t, !lse
  return %all#0 : !t
}

// CHECK-LABEL: @nvfp4(
// CHECK: nvfp4(%arg4 : f32) outs(
// CHECK: nvfp4(%arg5 : {{.*}}<f32{{.*}}) outs(
func.func @nvfp4(%x: !t, %l: !lse, %c: !codes, %s: !scales, %f: f32, %stored: tensor<f32>)
    -> (!codes, !lse) {
  %first:2 = attn.decode ins(%x, %x, %x : !t, !t, !t) nvfp4(%f : f32)
      outs(%c, %s : !codes, !scales) -> !codes, !scales
  %second:3 = attn.decode ins(%x, %x, %x : !t, !t, !t) nvfp4(%stored : tensor<f32>)
      outs(%c, %s, %l : !codes, !scales, !lse) -> !codes, !scales, !lse
  return %first#0, %second#2 : !codes, !lse
}

// CHECK-LABEL: @online(
// CHECK:      attn.online ins({{[^)]*}}) keys(%arg3) paged transposed_v splits(%arg3) stores [1]
// CHECK-SAME: outs({{[^)]*}}) address {
// CHECK:      } output {
func.func @online(%x: !t, %l: !lse, %c: !codes, %n: index) -> !codes {
  %out:2 = attn.online ins(%x, %x, %x : !t, !t, !t) stores [1] splits(%n) transposed_v paged
      keys(%n) outs(%c, %l : !codes, !lse) address {
  ^bb0(%b: i32, %j: i32):
    attn.yield %b, %j, %j : i32, i32, i32
  } output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %even: f32, %odd: f32):
    %byte = arith.fptosi %odd : f32 to i8
    attn.yield %byte : i8
  } -> !codes, !lse
  return %out#0 : !codes
}

!parts = tensor<?x?x?x?x576xf32>
!lses = tensor<?x?x?x?xf32>

// CHECK-LABEL: @merge(
// CHECK: attn.merge parts({{[^)]*}}) lses({{[^)]*}}) stacked outs(
// CHECK: stacked stores [1] outs({{[^)]*}}) output {
func.func @merge(%parts: !parts, %lses: !lses, %x: !t, %l: !lse, %c: !codes) -> (!t, !codes) {
  %plain = attn.merge parts(%parts : !parts) lses(%lses : !lses) stacked outs(%x : !t) -> !t
  %stored:2 = attn.merge parts(%parts : !parts) lses(%lses : !lses) stores [1] stacked
      outs(%c, %l : !codes, !lse) output {
  ^bb0(%b: i32, %h: i32, %i: i32, %d: i32, %even: f32, %odd: f32):
    %byte = arith.fptosi %odd : f32 to i8
    attn.yield %byte : i8
  } -> !codes, !lse
  return %plain, %stored#0 : !t, !codes
}
