// RUN: attn-opt %s --inline --attn-raise -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=math.exp --implicit-check-not=linalg.softmax < %t.mlir
// RUN: attn-run %t.mlir --target cpu --check --reference %s

// Upstream's fusion moves the division into the last product.
// RUN: mlir-opt %s --inline --linalg-generalize-named-ops --linalg-fuse-elementwise-ops \
// RUN:   | attn-opt --attn-raise -o %t.fused.mlir
// RUN: FileCheck %s --check-prefix=FUSED < %t.fused.mlir
// RUN: attn-run %t.fused.mlir --target cpu --check --reference %s
// FUSED-COUNT-6: = attn.{{dense|online}}

!scores = tensor<2x4x24x40xf32>
!rows = tensor<2x4x24xf32>
!q = tensor<2x4x24x16xf32>
!k = tensor<2x4x40x16xf32>
#all = affine_map<(b, h, i, j) -> (b, h, i, j)>
#row = affine_map<(b, h, i, j) -> (b, h, i)>
#pairs = {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}

func.func private @product(%q: !q, %k: !k) -> !scores {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !scores
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !scores) -> !scores
  %s = linalg.contract indexing_maps = [affine_map<(b, h, i, j, d) -> (b, h, i, d)>,
      affine_map<(b, h, i, j, d) -> (b, h, j, d)>, affine_map<(b, h, i, j, d) -> (b, h, i, j)>]
      ins(%q, %k : !q, !k) outs(%zeros : !scores) -> !scores
  return %s : !scores
}

// The exponential is computed twice, as it is once a front end has fused what it can.
func.func private @softmax(%s: !scores) -> !scores {
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %empty = tensor.empty() : !scores
  %rows = tensor.empty() : !rows
  %floor = linalg.fill ins(%lowest : f32) outs(%rows : !rows) -> !rows
  %max = linalg.reduce { arith.maximumf } ins(%s : !scores) outs(%floor : !rows) dimensions = [3]
  %zeros = linalg.fill ins(%zero : f32) outs(%rows : !rows) -> !rows
  %sum = linalg.generic {indexing_maps = [#all, #row, #row],
      iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%s, %max : !scores, !rows) outs(%zeros : !rows) {
  ^bb0(%x: f32, %m: f32, %before: f32):
    %shifted = arith.subf %x, %m : f32
    %power = math.exp %shifted : f32
    %after = arith.addf %power, %before : f32
    linalg.yield %after : f32
  } -> !rows
  %p = linalg.generic {indexing_maps = [#all, #row, #row, #all],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%s, %max, %sum : !scores, !rows, !rows) outs(%empty : !scores) {
  ^bb0(%x: f32, %m: f32, %total: f32, %unused: f32):
    %shifted = arith.subf %x, %m : f32
    %power = math.exp %shifted : f32
    %weight = arith.divf %power, %total : f32
    linalg.yield %weight : f32
  } -> !scores
  return %p : !scores
}

// With batches and heads on one axis, as torch-mlir has it.
func.func private @weigh(%s: !scores, %v: !k) -> !q {
  %p = call @softmax(%s) : (!scores) -> !scores
  %flatP = tensor.collapse_shape %p [[0, 1], [2], [3]] : !scores into tensor<8x24x40xf32>
  %flatV = tensor.collapse_shape %v [[0, 1], [2], [3]] : !k into tensor<8x40x16xf32>
  %zeros = arith.constant dense<0.0> : tensor<8x24x16xf32>
  %flat = linalg.batch_matmul ins(%flatP, %flatV : tensor<8x24x40xf32>, tensor<8x40x16xf32>)
      outs(%zeros : tensor<8x24x16xf32>) -> tensor<8x24x16xf32>
  %out = tensor.expand_shape %flat [[0, 1], [2], [3]] output_shape [2, 4, 24, 16]
      : tensor<8x24x16xf32> into !q
  return %out : !q
}

// CHECK-LABEL: @causal_and_capped
// CHECK-DAG:     %[[SCALE:.*]] = arith.constant 7.500000e-01
// CHECK-DAG:     %[[CAP:.*]] = arith.constant 3.000000e+00
// CHECK:         attn.dense ins(%arg0, %arg1, %arg2 : {{.*}}) scale(%[[SCALE]]) causal align(top_left) softcap(%[[CAP]])
func.func @causal_and_capped(%q: !q, %k: !k, %v: !k) -> !q {
  %four = arith.constant 4.0 : f32
  %cap = arith.constant 3.0 : f32
  %fill = arith.constant -1.0e9 : f32
  %s = call @product(%q, %k) : (!q, !k) -> !scores
  %masked = linalg.generic #pairs ins(%s : !scores) outs(%s : !scores) {
  ^bb0(%x: f32, %unused: f32):
    %i = linalg.index 2 : index
    %j = linalg.index 3 : index
    %scaled = arith.divf %x, %four : f32
    %bounded = math.tanh %scaled : f32
    %capped = arith.mulf %cap, %bounded : f32
    %later = arith.cmpi sgt, %j, %i : index
    %score = arith.select %later, %fill, %capped : f32
    linalg.yield %score : f32
  } -> !scores
  %out = call @weigh(%masked, %v) : (!scores, !k) -> !q
  return %out : !q
}

// Neither is broadcast in memory.
// CHECK-LABEL: @bias_and_padding
// CHECK:         attn.dense {{.*}} bias({{.*}} : tensor<1x4x24x40xf32>) mask({{.*}} : tensor<2x1x1x40xi1>)
func.func @bias_and_padding(%q: !q, %k: !k, %v: !k, %bias: tensor<4x24x40xf32>,
                            %padding: tensor<2x40xi1>) -> !q {
  %lowest = arith.constant dense<0xFF800000> : !scores
  %empty = tensor.empty() : !scores
  %flags = tensor.empty() : tensor<2x4x24x40xi1>
  %s = call @product(%q, %k) : (!q, !k) -> !scores
  %spread = linalg.broadcast ins(%bias : tensor<4x24x40xf32>) outs(%empty : !scores) dimensions = [0]
  %biased = linalg.add ins(%spread, %s : !scores, !scores) outs(%empty : !scores) -> !scores
  %hidden = linalg.broadcast ins(%padding : tensor<2x40xi1>) outs(%flags : tensor<2x4x24x40xi1>)
      dimensions = [1, 2]
  %masked = linalg.select ins(%hidden, %lowest, %biased : tensor<2x4x24x40xi1>, !scores, !scores)
      outs(%empty : !scores) -> !scores
  %out = call @weigh(%masked, %v) : (!scores, !k) -> !q
  return %out : !q
}

// CHECK-LABEL: @bias_of_low_rank
// CHECK:         linalg.matmul
// CHECK:         attn.dense ins(%arg0, %arg1, %arg2 : {{.*}} bias({{.*}} : tensor<1x1x24x40xf32>)
func.func @bias_of_low_rank(%q: !q, %k: !k, %v: !k, %a: tensor<24x3xf32>, %b: tensor<3x40xf32>) -> !q {
  %zeros = arith.constant dense<0.0> : tensor<24x40xf32>
  %empty = tensor.empty() : !scores
  %bias = linalg.matmul ins(%a, %b : tensor<24x3xf32>, tensor<3x40xf32>)
      outs(%zeros : tensor<24x40xf32>) -> tensor<24x40xf32>
  %spread = linalg.broadcast ins(%bias : tensor<24x40xf32>) outs(%empty : !scores) dimensions = [0, 1]
  %s = call @product(%q, %k) : (!q, !k) -> !scores
  %biased = linalg.add ins(%spread, %s : !scores, !scores) outs(%empty : !scores) -> !scores
  %out = call @weigh(%biased, %v) : (!scores, !k) -> !q
  return %out : !q
}

// CHECK-LABEL: @shared_key_heads
// CHECK-NOT:     linalg
// CHECK:         attn.dense ins({{.*}} : tensor<2x4x24x16xf32>, tensor<2x2x40x16xf32>, tensor<2x2x40x16xf32>)
func.func @shared_key_heads(%q: !q, %k: tensor<2x2x40x16xf32>) -> !q {
  %empty = tensor.empty() : tensor<2x2x2x40x16xf32>
  %twice = linalg.broadcast ins(%k : tensor<2x2x40x16xf32>) outs(%empty : tensor<2x2x2x40x16xf32>)
      dimensions = [2]
  %keys = tensor.collapse_shape %twice [[0], [1, 2], [3], [4]] : tensor<2x2x2x40x16xf32> into !k
  %s = call @product(%q, %keys) : (!q, !k) -> !scores
  %out = call @weigh(%s, %keys) : (!scores, !k) -> !q
  return %out : !q
}

// CHECK-LABEL: @any_other_score
// CHECK:         attn.online
// CHECK:         score {
// CHECK:           tensor.extract %arg3
// CHECK:           math.sin
func.func @any_other_score(%q: !q, %k: !k, %v: !k, %gains: tensor<8xf32>) -> !q {
  %s = call @product(%q, %k) : (!q, !k) -> !scores
  %flat = tensor.collapse_shape %s [[0, 1], [2], [3]] : !scores into tensor<8x24x40xf32>
  %changed = linalg.generic {indexing_maps = [affine_map<(n, i, j) -> (n)>, affine_map<(n, i, j) -> (n, i, j)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%gains : tensor<8xf32>) outs(%flat : tensor<8x24x40xf32>) {
  ^bb0(%gain: f32, %x: f32):
    %j = linalg.index 2 : index
    %key = arith.index_cast %j : index to i32
    %place = arith.sitofp %key : i32 to f32
    %gained = arith.mulf %x, %gain : f32
    %wave = math.sin %place : f32
    %score = arith.addf %gained, %wave : f32
    linalg.yield %score : f32
  } -> tensor<8x24x40xf32>
  %whole = tensor.expand_shape %changed [[0, 1], [2], [3]] output_shape [2, 4, 24, 40]
      : tensor<8x24x40xf32> into !scores
  %out = call @weigh(%whole, %v) : (!scores, !k) -> !q
  return %out : !q
}

// One head of any length, with every matrix transposed.
// CHECK-LABEL: @transposed
// CHECK:         attn.dense ins({{.*}} : tensor<1x1x?x16xf32>, tensor<1x1x?x16xf32>, tensor<1x1x?x16xf32>)
// CHECK-NOT:     linalg.matmul
func.func @transposed(%q: tensor<16x?xf32>, %k: tensor<16x?xf32>, %v: tensor<16x?xf32>) -> tensor<16x?xf32> {
  %zero = arith.constant 0.0 : f32
  %c1 = arith.constant 1 : index
  %queries = tensor.dim %q, %c1 : tensor<16x?xf32>
  %keys = tensor.dim %k, %c1 : tensor<16x?xf32>
  %empty = tensor.empty(%keys, %queries) : tensor<?x?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %s = linalg.matmul indexing_maps = [affine_map<(j, i, d) -> (d, j)>,
      affine_map<(j, i, d) -> (d, i)>, affine_map<(j, i, d) -> (j, i)>]
      ins(%k, %q : tensor<16x?xf32>, tensor<16x?xf32>) outs(%zeros : tensor<?x?xf32>) -> tensor<?x?xf32>
  %power = linalg.exp ins(%s : tensor<?x?xf32>) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %columns = tensor.dim %power, %c1 : tensor<?x?xf32>
  %row = tensor.empty(%columns) : tensor<?xf32>
  %none = linalg.fill ins(%zero : f32) outs(%row : tensor<?xf32>) -> tensor<?xf32>
  %sum = linalg.reduce { arith.addf } ins(%power : tensor<?x?xf32>) outs(%none : tensor<?xf32>)
      dimensions = [0]
  %spread = linalg.broadcast ins(%sum : tensor<?xf32>) outs(%empty : tensor<?x?xf32>) dimensions = [0]
  %p = linalg.div ins(%power, %spread : tensor<?x?xf32>, tensor<?x?xf32>) outs(%empty : tensor<?x?xf32>)
      -> tensor<?x?xf32>
  %emptyOut = tensor.empty(%columns) : tensor<16x?xf32>
  %start = linalg.fill ins(%zero : f32) outs(%emptyOut : tensor<16x?xf32>) -> tensor<16x?xf32>
  %out = linalg.matmul ins(%v, %p : tensor<16x?xf32>, tensor<?x?xf32>) outs(%start : tensor<16x?xf32>)
      -> tensor<16x?xf32>
  return %out : tensor<16x?xf32>
}
