// RUN: attn-opt %s --split-input-file --verify-diagnostics --attn-bufferize \
// RUN:   | FileCheck %s --implicit-check-not=memref.alloc --implicit-check-not=memref.copy

!t = tensor<1x2x?x8xf32>

// The assertion moves to the query, and the op writes to the caller's buffer.
// CHECK-LABEL: func.func @attend.shapes(
// CHECK-SAME:    -> (index, index, index, index)
// CHECK-DAG:     cf.assert %arg1, "a rule"
// CHECK-DAG:     %[[LENGTH:.*]] = memref.dim %arg0, %c2
// CHECK:         return %c1, %c2, %[[LENGTH]], %c8
// CHECK-LABEL: func.func @attend(
// CHECK-SAME:    %arg1: i1, %arg2: memref<1x2x?x8xf32, strided<[?, ?, ?, ?], offset: ?>>)
// CHECK-SAME:    attn.entry = (tensor<1x2x?x8xf32>, i1) -> tensor<1x2x?x8xf32>
// CHECK-NOT:     cf.assert
// CHECK:         attn.dense ins(%arg0, %arg0, %arg0 : {{.*}}) outs(%arg2 :
// CHECK-NEXT:    return{{$}}
func.func @attend(%x: !t, %holds: i1) -> !t {
  cf.assert %holds, "a rule"
  %c2 = arith.constant 2 : index
  %length = tensor.dim %x, %c2 : !t
  %empty = tensor.empty(%length) : !t
  %out = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%empty : !t) -> !t
  return %out : !t
}

// -----

!t = tensor<1x2x8x8xf32>

// CHECK-LABEL: func.func @chain(
// CHECK: %[[BETWEEN:.*]] = memref.alloc
// CHECK: attn.dense ins(%arg0, {{.*}} outs(%[[BETWEEN]] :
// CHECK: attn.dense ins(%[[BETWEEN]], {{.*}} outs(%arg1 :
func.func @chain(%x: !t) -> !t {
  %empty = tensor.empty() : !t
  %first = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%empty : !t) -> !t
  %second = attn.dense ins(%first, %x, %x : !t, !t, !t) outs(%empty : !t) -> !t
  return %second : !t
}

// An input is never written, even when it is named as a destination.
// CHECK-LABEL: func.func @input_as_destination(
// CHECK: %[[OUT:.*]] = memref.alloc
// CHECK: attn.dense {{.*}} outs(%[[OUT]] :
// CHECK: memref.copy %[[OUT]], %arg2
func.func @input_as_destination(%x: !t, %destination: !t) -> !t {
  %out = attn.dense ins(%x, %x, %x : !t, !t, !t) outs(%destination : !t) -> !t
  return %out : !t
}

// CHECK-LABEL: func.func @input_returned_twice(
// CHECK: memref.copy %arg0, %arg1
// CHECK: memref.copy %arg0, %arg2
func.func @input_returned_twice(%x: !t) -> (!t, !t) {
  return %x, %x : !t, !t
}

// -----

// expected-error @below {{the module has no public function to compile}}
module {
  func.func private @hidden() {
    return
  }
}

// -----

// expected-error @below {{an entry must have a body of one block}}
func.func @two_blocks() {
  cf.br ^next
^next:
  return
}

// -----

// expected-error @below {{an entry takes tensors of rank 8 or less, and i1, i32, i64, index, f32 or f64 scalars, but input 1 is 'f16'}}
func.func @half_scalar(%x: tensor<4xf16>, %scale: f16) {
  return
}

// -----

// expected-error @below {{but input 0 is 'memref<4xf32>'}}
func.func @buffer(%x: memref<4xf32>) {
  return
}

// -----

// expected-error @below {{but input 0 is 'tensor<1x1x1x1x1x1x1x1x1xf32>'}}
func.func @nine_axes(%x: tensor<1x1x1x1x1x1x1x1x1xf32>) {
  return
}

// -----

// expected-error @below {{an entry returns tensors of rank 8 or less, but result 0 is 'f32'}}
func.func @scalar_result(%x: f32) -> f32 {
  return %x : f32
}

// -----

func.func @size_from_contents(%size: tensor<index>) -> tensor<?xf32> {
  // expected-error @below {{decides a result's size or an assertion, which must follow from the inputs' sizes and scalars alone}}
  %n = tensor.extract %size[] : tensor<index>
  %empty = tensor.empty(%n) : tensor<?xf32>
  return %empty : tensor<?xf32>
}

// -----

func.func private @elsewhere()
func.func @caller() {
  // expected-error @below {{an entry may call only what can be inlined, and @elsewhere cannot}}
  call @elsewhere() : () -> ()
  return
}

// -----

func.func @split(%x: tensor<?xf32>, %m: index, %n: index) -> tensor<?x?xf32> {
  // expected-error @below {{must split an axis into at most one dynamic size}}
  %y = tensor.expand_shape %x [[0, 1]] output_shape [%m, %n] : tensor<?xf32> into tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
