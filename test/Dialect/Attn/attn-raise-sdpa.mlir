// The steps that PyTorch's scaled_dot_product_attention has once it is decomposed.

// RUN: attn-opt %s --inline --attn-raise -o %t.mlir 2>%t.remarks
// RUN: FileCheck %s < %t.mlir
// RUN: FileCheck %s --check-prefix=REMARK --implicit-check-not=remark: < %t.remarks
// RUN: attn-run %t.mlir --target cpu --check --reference %s

!x = tensor<3x24x16xf32>
!half = tensor<3x24x16xbf16>
!scores = tensor<3x24x24xf32>
!pairs = tensor<3x24x24xi1>
!rows = tensor<3x24xi1>
#all = affine_map<(b, i, j) -> (b, i, j)>
#row = affine_map<(b, i, j) -> (b, i)>
#each = {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel", "parallel"]}
#byRow = {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel", "parallel"]}

func.func private @scaled(%x: !x) -> !x {
  %root = arith.constant 0.5 : f32
  %empty = tensor.empty() : !x
  %y = linalg.generic #each ins(%x : !x) outs(%empty : !x) {
  ^bb0(%element: f32, %unused: f32):
    %product = arith.mulf %element, %root : f32
    linalg.yield %product : f32
  } -> !x
  return %y : !x
}

func.func private @product(%q: !x, %k: !x) -> !scores {
  %a = call @scaled(%q) : (!x) -> !x
  %b = call @scaled(%k) : (!x) -> !x
  %zeros = arith.constant dense<0.0> : !scores
  %s = linalg.contract indexing_maps = [affine_map<(b, i, j, d) -> (b, i, d)>,
      affine_map<(b, i, j, d) -> (b, j, d)>, affine_map<(b, i, j, d) -> (b, i, j)>]
      ins(%a, %b : !x, !x) outs(%zeros : !scores) -> !scores
  return %s : !scores
}

// Hides the pairs that `tril(offset)` of a matrix of ones does not keep.
func.func private @triangle(%s: !scores, %offset: i64) -> !scores {
  %true = arith.constant true
  %lowest = arith.constant 0xFF800000 : f32
  %ones = arith.constant dense<true> : !pairs
  %emptyPairs = tensor.empty() : !pairs
  %kept = linalg.generic #each ins(%ones : !pairs) outs(%emptyPairs : !pairs) {
  ^bb0(%one: i1, %unused: i1):
    %i = linalg.index 1 : index
    %j = linalg.index 2 : index
    %difference = arith.subi %j, %i : index
    %ahead = arith.index_cast %difference : index to i64
    %below = arith.cmpi sle, %ahead, %offset : i64
    %both = arith.andi %below, %one : i1
    linalg.yield %both : i1
  } -> !pairs
  %empty = tensor.empty() : !scores
  %masked = linalg.map ins(%s, %kept : !scores, !pairs) outs(%empty : !scores)
    (%score: f32, %isKept: i1, %unused: f32) {
      %hidden = arith.xori %isKept, %true : i1
      %result = arith.select %hidden, %lowest, %score : f32
      linalg.yield %result : f32
    }
  return %masked : !scores
}

func.func private @equals(%s: !scores, %number: f32) -> !pairs {
  %empty = tensor.empty() : !pairs
  %equal = linalg.generic #each ins(%s : !scores) outs(%empty : !pairs) {
  ^bb0(%score: f32, %unused: i1):
    %is = arith.cmpf oeq, %score, %number : f32
    linalg.yield %is : i1
  } -> !pairs
  return %equal : !pairs
}

func.func private @allHidden(%s: !scores) -> !rows {
  %lowest = arith.constant 0xFF800000 : f32
  %hidden = call @equals(%s, %lowest) : (!scores, f32) -> !pairs
  %ones = arith.constant dense<true> : !rows
  %all = linalg.reduce { arith.andi } ins(%hidden : !pairs) outs(%ones : !rows) dimensions = [2]
  return %all : !rows
}

// Rows that are `emptied` get no weights.
func.func private @weigh(%s: !scores, %emptied: !rows, %v: !x) -> !x {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !scores
  %powers = linalg.exp ins(%s : !scores) outs(%empty : !scores) -> !scores
  %none = arith.constant dense<0.0> : tensor<3x24xf32>
  %sums = linalg.reduce { arith.addf } ins(%powers : !scores) outs(%none : tensor<3x24xf32>)
      dimensions = [2]
  %p = linalg.generic #byRow ins(%powers, %sums : !scores, tensor<3x24xf32>) outs(%empty : !scores) {
  ^bb0(%power: f32, %sum: f32, %unused: f32):
    %weight = arith.divf %power, %sum : f32
    linalg.yield %weight : f32
  } -> !scores
  %guarded = linalg.generic #byRow ins(%p, %emptied : !scores, !rows) outs(%empty : !scores) {
  ^bb0(%weight: f32, %isEmptied: i1, %unused: f32):
    %result = arith.select %isEmptied, %zero, %weight : f32
    linalg.yield %result : f32
  } -> !scores
  %zeros = arith.constant dense<0.0> : !x
  // REMARK-COUNT-2: remark: not raised to attention: the weights are changed after the softmax
  %out = linalg.batch_matmul ins(%guarded, %v : !scores, !x) outs(%zeros : !x) -> !x
  return %out : !x
}

func.func private @attend(%q: !x, %k: !x, %v: !x, %offset: i64) -> !x {
  %products = call @product(%q, %k) : (!x, !x) -> !scores
  %s = call @triangle(%products, %offset) : (!scores, i64) -> !scores
  %emptied = call @allHidden(%s) : (!scores) -> !rows
  %out = call @weigh(%s, %emptied, %v) : (!scores, !rows, !x) -> !x
  return %out : !x
}

func.func private @widened(%x: !half) -> !x {
  %empty = tensor.empty() : !x
  %y = linalg.map { arith.extf } ins(%x : !half) outs(%empty : !x)
  return %y : !x
}

func.func private @attendWidened(%q: !half, %k: !half, %v: !half) -> !x {
  %a = call @widened(%q) : (!half) -> !x
  %b = call @widened(%k) : (!half) -> !x
  %c = call @widened(%v) : (!half) -> !x
  %diagonal = arith.constant 0 : i64
  %out = call @attend(%a, %b, %c, %diagonal) : (!x, !x, !x, i64) -> !x
  return %out : !x
}

// CHECK-LABEL: @rounded_back(
// CHECK:       %[[SCALE:.*]] = arith.constant 2.500000e-01
// CHECK-NOT:   linalg.
// CHECK:       attn.dense ins({{.*}}xbf16>) scale(%[[SCALE]]) causal {{(align.* )?}}outs(
func.func @rounded_back(%q: !half, %k: !half, %v: !half) -> !half {
  %wide = call @attendWidened(%q, %k, %v) : (!half, !half, !half) -> !x
  %empty = tensor.empty() : !half
  %out = linalg.map { arith.truncf } ins(%wide : !x) outs(%empty : !half)
  return %out : !half
}

// CHECK-LABEL: @left_wide(
// CHECK:       attn.dense ins({{.*}}xf32>) scale({{[^)]*}}) causal
func.func @left_wide(%q: !half, %k: !half, %v: !half) -> !x {
  %wide = call @attendWidened(%q, %k, %v) : (!half, !half, !half) -> !x
  return %wide : !x
}

// The first query sees no key, which is what the guard is for.
// CHECK-LABEL: @below_the_diagonal(
// CHECK:       attn.dense ins({{[^)]*}}) scale({{[^)]*}}) mask(
func.func @below_the_diagonal(%q: !x, %k: !x, %v: !x) -> !x {
  %offset = arith.constant -1 : i64
  %out = call @attend(%q, %k, %v, %offset) : (!x, !x, !x, i64) -> !x
  return %out : !x
}

// CHECK-LABEL: @none_visible(
// CHECK:       attn.dense
func.func @none_visible(%q: !x, %k: !x, %v: !x) -> !x {
  %lowest = arith.constant 0xFF800000 : f32
  %false = arith.constant false
  %offset = arith.constant -3 : i64
  %products = call @product(%q, %k) : (!x, !x) -> !scores
  %s = call @triangle(%products, %offset) : (!scores, i64) -> !scores
  %hidden = call @equals(%s, %lowest) : (!scores, f32) -> !pairs
  %zeros = arith.constant dense<false> : !rows
  %any = linalg.reduce ins(%hidden : !pairs) outs(%zeros : !rows) dimensions = [2]
    (%isHidden: i1, %before: i1) {
      %visible = arith.cmpi eq, %isHidden, %false : i1
      %after = arith.ori %visible, %before : i1
      linalg.yield %after : i1
    }
  %none = linalg.map ins(%any : !rows) outs(%zeros : !rows) (%some: i1, %unused: i1) {
    %not = arith.cmpi eq, %some, %false : i1
    linalg.yield %not : i1
  }
  %out = call @weigh(%s, %none, %v) : (!scores, !rows, !x) -> !x
  return %out : !x
}

// The head size is that of the broadcast, which the factor comes before.
// CHECK-LABEL: @scaled_then_broadcast(
// CHECK:       attn.dense ins({{.*}} : tensor<1x3x24x16xf32>, tensor<1x3x24x16xf32>, tensor<1x3x24x16xf32>)
func.func @scaled_then_broadcast(%column: tensor<3x24xf32>, %v: !x) -> !x {
  %halves = arith.constant dense<0.5> : tensor<3x24xf32>
  %scaled = linalg.mul ins(%column, %halves : tensor<3x24xf32>, tensor<3x24xf32>)
      outs(%halves : tensor<3x24xf32>) -> tensor<3x24xf32>
  %empty = tensor.empty() : !x
  %q = linalg.broadcast ins(%scaled : tensor<3x24xf32>) outs(%empty : !x) dimensions = [2]
  %diagonal = arith.constant 0 : i64
  %out = call @attend(%q, %q, %v, %diagonal) : (!x, !x, !x, i64) -> !x
  return %out : !x
}

// CHECK-LABEL: @divided_by_a_fill(
// CHECK:       %[[SCALE:.*]] = arith.constant 6.250000e-02
// CHECK-NOT:   linalg.
// CHECK:       attn.dense {{.*}} scale(%[[SCALE]])
func.func @divided_by_a_fill(%x: !x, %k: !x, %v: !x) -> !x {
  %four = arith.constant 4.0 : f32
  %empty = tensor.empty() : !x
  %fours = linalg.fill ins(%four : f32) outs(%empty : !x) -> !x
  %q = linalg.div ins(%x, %fours : !x, !x) outs(%empty : !x) -> !x
  %diagonal = arith.constant 0 : i64
  %out = call @attend(%q, %k, %v, %diagonal) : (!x, !x, !x, i64) -> !x
  return %out : !x
}

// v looks like the numerator of a softmax, too.
// CHECK-LABEL: @exponential_values(
// CHECK:       attn.dense
func.func @exponential_values(%q: !x, %k: !x, %w: tensor<3x16x16xf32>) -> !x {
  %zeros = arith.constant dense<0.0> : !x
  %x = linalg.batch_matmul ins(%k, %w : !x, tensor<3x16x16xf32>) outs(%zeros : !x) -> !x
  %v = linalg.exp ins(%x : !x) outs(%zeros : !x) -> !x
  %diagonal = arith.constant 0 : i64
  %out = call @attend(%q, %k, %v, %diagonal) : (!x, !x, !x, i64) -> !x
  return %out : !x
}

// These empty other rows than attention does.
// CHECK-LABEL: @any_hidden(
// CHECK-NOT:   attn.
func.func @any_hidden(%q: !x, %k: !x, %v: !x) -> !x {
  %lowest = arith.constant 0xFF800000 : f32
  %offset = arith.constant 5 : i64
  %products = call @product(%q, %k) : (!x, !x) -> !scores
  %s = call @triangle(%products, %offset) : (!scores, i64) -> !scores
  %hidden = call @equals(%s, %lowest) : (!scores, f32) -> !pairs
  %zeros = arith.constant dense<false> : !rows
  %any = linalg.reduce { arith.ori } ins(%hidden : !pairs) outs(%zeros : !rows) dimensions = [2]
  %out = call @weigh(%s, %any, %v) : (!scores, !rows, !x) -> !x
  return %out : !x
}

func.func @of_other_scores(%q: !x, %k: !x, %v: !x) -> !x {
  %offset = arith.constant -3 : i64
  %products = call @product(%q, %k) : (!x, !x) -> !scores
  %other = call @triangle(%products, %offset) : (!scores, i64) -> !scores
  %emptied = call @allHidden(%other) : (!scores) -> !rows
  %out = call @weigh(%products, %emptied, %v) : (!scores, !rows, !x) -> !x
  return %out : !x
}
