// RUN: attn-opt %s --attn-bufferize --convert-loops-to-tasks=target=sm_90a --canonicalize --cse \
// RUN:   | FileCheck %s
// RUN: attn-run %s --target sm_89 --emulate --check

#all = affine_map<(b, h, i, d) -> (b, h, i, d)>
#row = affine_map<(b, h, i, d) -> (b, h, i)>
#rows = {indexing_maps = [#all, #all, #row],
         iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
!x = tensor<3x5x7x60xbf16>
!sums = tensor<3x5x7xf32>

// 8 lanes share each of 105 rows, and the last has half a run. The fill takes no kernel.
// CHECK-LABEL: func.func @dots(
// CHECK-NOT:   gpu.launch_func
// CHECK:       gpu.launch_func @kernels::@attn_dots_reduce blocks in (%c7, %c1, %c1)
// CHECK-NEXT:  return
func.func @dots(%a: !x, %b: !x) -> !sums {
  %start = arith.constant 3.0 : f32
  %empty = tensor.empty() : !sums
  %filled = linalg.fill ins(%start : f32) outs(%empty : !sums) -> !sums
  %sums = linalg.generic #rows ins(%a, %b : !x, !x) outs(%filled : !sums) {
  ^bb0(%x: bf16, %y: bf16, %before: f32):
    %wideX = arith.extf %x : bf16 to f32
    %wideY = arith.extf %y : bf16 to f32
    %product = arith.mulf %wideX, %wideY : f32
    %after = arith.addf %before, %product : f32
    linalg.yield %after : f32
  } -> !sums
  return %sums : !sums
}

// A warp takes a long row in several rounds. These start from what the output holds.
// CHECK-LABEL: func.func @lowest(
// CHECK:       gpu.launch_func @kernels::@attn_lowest_reduce blocks in (%c2, %c1, %c1)
func.func @lowest(%x: tensor<5x1001xf32>, %start: tensor<5xf32>) -> tensor<5xf32> {
  %lowest = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<5x1001xf32>) outs(%start : tensor<5xf32>) {
  ^bb0(%element: f32, %before: f32):
    %j = linalg.index 1 : index
    %narrow = arith.index_cast %j : index to i32
    %place = arith.sitofp %narrow : i32 to f32
    %term = arith.subf %element, %place : f32
    %after = arith.minimumf %term, %before : f32
    linalg.yield %after : f32
  } -> tensor<5xf32>
  return %lowest : tensor<5xf32>
}

// CHECK-LABEL: func.func @whole(
// CHECK:       gpu.launch_func @kernels::@attn_whole_reduce blocks in (%c1, %c1, %c1)
func.func @whole(%x: tensor<3xf32>, %start: tensor<f32>) -> tensor<f32> {
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<3xf32>) outs(%start : tensor<f32>)
      dimensions = [0]
  return %sum : tensor<f32>
}

// Most lanes have no element, and hold the neutral one: NaN.
// CHECK-LABEL: func.func @promised(
// CHECK:       gpu.launch_func @kernels::@attn_promised_reduce
func.func @promised(%x: tensor<3x?xf32>) -> tensor<3xf32> {
  %start = arith.constant -5.0 : f32
  %empty = tensor.empty() : tensor<3xf32>
  %filled = linalg.fill ins(%start : f32) outs(%empty : tensor<3xf32>) -> tensor<3xf32>
  %largest = linalg.reduce ins(%x : tensor<3x?xf32>) outs(%filled : tensor<3xf32>) dimensions = [1]
    (%element: f32, %before: f32) {
      %after = arith.maxnumf %element, %before fastmath<nnan> : f32
      linalg.yield %after : f32
    }
  return %largest : tensor<3xf32>
}

// A thread for each result suits columns, and a difference must keep its order.
// CHECK-LABEL: func.func @others(
// CHECK-NOT:   _reduce
// CHECK:       return
func.func @others(%x: tensor<40x40xf32>, %start: tensor<40xf32>) -> tensor<40xf32> {
  %columns = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<40x40xf32>) outs(%start : tensor<40xf32>) {
  ^bb0(%element: f32, %before: f32):
    %after = arith.addf %element, %before : f32
    linalg.yield %after : f32
  } -> tensor<40xf32>
  %alternating = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<40x40xf32>) outs(%columns : tensor<40xf32>) {
  ^bb0(%element: f32, %before: f32):
    %after = arith.subf %element, %before : f32
    linalg.yield %after : f32
  } -> tensor<40xf32>
  return %alternating : tensor<40xf32>
}

// CHECK-LABEL:   gpu.func @attn_dots_reduce(
// CHECK-COUNT-2: llvm.load {{.*}} -> vector<8xi16>
// CHECK-COUNT-3: nvvm.shfl.sync bfly
// CHECK-NOT:     nvvm.shfl.sync
// CHECK-NOT:     memref.load
// CHECK:         memref.store

// CHECK-LABEL:   gpu.func @attn_lowest_reduce(
// CHECK:         scf.for %{{.*}} = %c0 to %c4
// CHECK-COUNT-2:   llvm.load {{.*}} -> vector<4xi32>
// CHECK-COUNT-5: nvvm.shfl.sync bfly
// CHECK:         memref.load
// CHECK:         memref.store

// CHECK-LABEL:   gpu.func @attn_promised_reduce(
// CHECK-NOT:     nnan
