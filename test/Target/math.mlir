// Ops that upstream's conversions lack. test_math.py checks their values.

// RUN: %report %s sm_90a | FileCheck %s
// CHECK: attn_rare_map

func.func @rare(%x: tensor<9xbf16>, %n: index) -> tensor<9xi32> {
  %low = arith.constant -1.0 : bf16
  %high = arith.constant 2.0 : bf16
  %empty = tensor.empty() : tensor<9xi32>
  %y = linalg.map ins(%x : tensor<9xbf16>) outs(%empty : tensor<9xi32>) (%a: bf16, %unused: i32) {
    %clamped = math.clampf %a to [%low, %high] : bf16
    %error = math.erf %clamped : bf16
    %normal = math.isnormal %error : bf16
    %infinite = math.isinf %a : bf16
    %either = arith.ori %normal, %infinite : i1
    %base = arith.index_cast %either : i1 to index
    %power = math.ipowi %base, %n : index
    %result = arith.index_cast %power : index to i32
    linalg.yield %result : i32
  }
  return %y : tensor<9xi32>
}
