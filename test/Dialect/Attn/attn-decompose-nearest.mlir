// attn.nearest4 becomes a counting sort and a search, in four parallel loops.

// RUN: attn-opt %s --attn-decompose --canonicalize --cse \
// RUN:   | FileCheck %s --implicit-check-not=attn.nearest4 --implicit-check-not=scf.forall

// With 200 points, a bin is 3 cells wide, and there are 11 x 11 of them. Each line of
// bins claims its slots at once.
// CHECK-LABEL: @square(
// CHECK: scf.forall {{.*}} in (2, 200)
// CHECK:   memref.atomic_rmw addi
// CHECK: scf.forall {{.*}} in (2, 11)
// CHECK:   memref.atomic_rmw addi
// CHECK: scf.forall {{.*}} in (2, 200)
// CHECK:   memref.atomic_rmw addi
// CHECK: scf.forall {{.*}} in (2, 1024)
// CHECK:   scf.while
func.func @square(%points: tensor<2x200x2xi32>) -> tensor<2x1024x4xi32> {
  %side = arith.constant 32 : index
  %empty = tensor.empty() : tensor<2x1024x4xi32>
  %table = attn.nearest4 ins(%points : tensor<2x200x2xi32>) grid(%side, %side)
      outs(%empty : tensor<2x1024x4xi32>) -> tensor<2x1024x4xi32>
  return %table : tensor<2x1024x4xi32>
}

// A grid of one row has a bin for every two points too.
// CHECK-LABEL: @narrow(
// CHECK: scf.forall {{.*}} in (2, 8)
// CHECK: scf.forall {{.*}} in (2) {
// CHECK:   scf.for {{.*}} to %c4 
// CHECK: scf.forall {{.*}} in (2, 8)
// CHECK: scf.forall {{.*}} in (2, 1000)
func.func @narrow(%points: memref<2x8x2xf16>, %table: memref<2x1000x4xi32>) {
  %height = arith.constant 1 : index
  %width = arith.constant 1000 : index
  attn.nearest4 ins(%points : memref<2x8x2xf16>) grid(%height, %width)
      outs(%table : memref<2x1000x4xi32>)
  return
}
