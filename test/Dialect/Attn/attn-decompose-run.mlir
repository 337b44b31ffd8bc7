// Upstream's tools alone run what --attn-decompose leaves. The program compares
// causal attention with its definition, and returns the largest difference.

// DEFINE: %{run} = mlir-opt --one-shot-bufferize=bufferize-function-boundaries \
// DEFINE:     --buffer-results-to-out-params --scf-forall-to-for --convert-linalg-to-loops \
// DEFINE:     --expand-strided-metadata --lower-affine --convert-scf-to-cf --convert-to-llvm \
// DEFINE:     --reconcile-unrealized-casts \
// DEFINE:   | mlir-runner --shared-libs=%mlir_runner_utils --entry-point-result=f32 | FileCheck %s

// RUN: attn-opt %s --attn-decompose | %{run}
// RUN: attn-opt %s --attn-decompose="queries=1 keys=2" | %{run}
// RUN: attn-opt %s --attn-generalize --attn-tile=queries=7 --attn-decompose=queries=4 | %{run}
// RUN: attn-opt %s --attn-generalize --attn-tile=queries=50 --attn-tile=queries=9 --attn-decompose \
// RUN:   | %{run}

// Rounding errors, and no more.
// CHECK: {{^[1-9]\.[0-9]+e-0[678]$}}

!t = tensor<1x2x75x8xf32>
!pairs = tensor<1x2x75x75xf32>
#query = affine_map<(b, h, i, j, d) -> (b, h, i, d)>
#key = affine_map<(b, h, i, j, d) -> (b, h, j, d)>
#pair = affine_map<(b, h, i, j, d) -> (b, h, i, j)>
#each = affine_map<(b, h, i, j) -> (b, h, i, j)>

// sin(frequency * n), where n counts the elements.
func.func private @wave(%frequency: f32) -> !t {
  %wave = tensor.generate {
  ^bb0(%b: index, %h: index, %i: index, %d: index):
    %n = affine.linearize_index [%h, %i, %d] by (2, 75, 8) : index
    %count = arith.index_cast %n : index to i32
    %time = arith.sitofp %count : i32 to f32
    %angle = arith.mulf %time, %frequency : f32
    %x = math.sin %angle : f32
    tensor.yield %x : f32
  } : !t
  return %wave : !t
}

// sum_j exp(q_i . k_j) * v_j over j <= i
func.func private @weighted_sum(%q: !t, %k: !t, %v: !t) -> !t {
  %zero = arith.constant 0.0 : f32
  %noScores = tensor.splat %zero : !pairs
  %scores = linalg.contract indexing_maps = [#query, #key, #pair]
      ins(%q, %k : !t, !t) outs(%noScores : !pairs) -> !pairs
  %weights = linalg.generic
      {indexing_maps = [#each], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      outs(%scores : !pairs) {
  ^bb0(%score: f32):
    %i = linalg.index 2 : index
    %j = linalg.index 3 : index
    %visible = arith.cmpi sle, %j, %i : index
    %exp = math.exp %score : f32
    %weight = arith.select %visible, %exp, %zero : f32
    linalg.yield %weight : f32
  } -> !pairs
  %noSum = tensor.splat %zero : !t
  %sum = linalg.contract indexing_maps = [#pair, #key, #query]
      ins(%weights, %v : !pairs, !t) outs(%noSum : !t) -> !t
  return %sum : !t
}

func.func @main() -> f32 {
  %one = arith.constant 1.0 : f32
  %slow = arith.constant 0.3 : f32
  %fast = arith.constant 2.3 : f32
  %q = call @wave(%slow) : (f32) -> !t
  %k = call @wave(%one) : (f32) -> !t
  %v = call @wave(%fast) : (f32) -> !t
  %empty = tensor.empty() : !t
  %out = attn.dense ins(%q, %k, %v : !t, !t, !t) scale(%one) causal outs(%empty : !t) -> !t

  %ones = tensor.splat %one : !t
  %numerator = call @weighted_sum(%q, %k, %v) : (!t, !t, !t) -> !t
  %denominator = call @weighted_sum(%q, %k, %ones) : (!t, !t, !t) -> !t
  %expected = linalg.div ins(%numerator, %denominator : !t, !t) outs(%empty : !t) -> !t
  %errors = linalg.sub ins(%out, %expected : !t, !t) outs(%empty : !t) -> !t
  %none = arith.constant dense<0.0> : tensor<f32>
  %largest = linalg.reduce ins(%errors : !t) outs(%none : tensor<f32>) dimensions = [0, 1, 2, 3]
    (%error: f32, %soFar: f32) {
      %size = math.absf %error : f32
      %max = arith.maximumf %size, %soFar : f32
      linalg.yield %max : f32
    }
  %result = tensor.extract %largest[] : tensor<f32>
  return %result : f32
}
