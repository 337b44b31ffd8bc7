// Attention among other ops. Each entry is checked against one of the same name,
// which says the same thing in the plainest way.

// RUN: split-file %s %t
// RUN: attn-run %t/unusual.mlir --target cpu --check --reference %t/plain.mlir

//--- unusual.mlir
!t = tensor<1x2x40x8xf32>
!any = tensor<?x?x?x8xf32>

func.func private @attend(%q: !t, %k: !t, %destination: !t) -> !t {
  %out = attn.dense ins(%q, %k, %k : !t, !t, !t) outs(%destination : !t) -> !t
  return %out : !t
}

// One destination serves two results, of which one is returned twice, beside an input.
func.func @aliases(%q: !t, %k: !t) -> (!t, !t, !t, !t) {
  %empty = tensor.empty() : !t
  %a = call @attend(%q, %k, %empty) : (!t, !t, !t) -> !t
  %b = call @attend(%k, %q, %empty) : (!t, !t, !t) -> !t
  %unused = call @attend(%a, %b, %q) : (!t, !t, !t) -> !t
  return %a, %b, %a, %q : !t, !t, !t, !t
}

// The second op's destination is also its keys.
func.func @chain(%q: !t, %k: !t) -> !t {
  %first = call @attend(%q, %k, %k) : (!t, !t, !t) -> !t
  %second = call @attend(%q, %first, %first) : (!t, !t, !t) -> !t
  return %second : !t
}

// attn-run gives a scalar the value 1.
func.func @loop_and_branch(%q: !t, %k: !t, %yes: i1, %steps: index) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %empty = tensor.empty() : !t
  %out = scf.for %step = %c0 to %steps step %c1 iter_args(%old = %empty) -> !t {
    %new = scf.if %yes -> !t {
      %a = func.call @attend(%q, %k, %old) : (!t, !t, !t) -> !t
      scf.yield %a : !t
    } else {
      %b = func.call @attend(%k, %q, %old) : (!t, !t, !t) -> !t
      scf.yield %b : !t
    }
    scf.yield %new : !t
  }
  return %out : !t
}

// A branch in a region, and keys of dynamic sizes.
func.func @causal(%q: !t, %keys: !any) -> !t {
  %never = arith.constant 0xFF800000 : f32
  %out = attn.online ins(%q, %keys, %q : !t, !any, !t) outs(%q : !t) score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %past = arith.cmpi sle, %j, %i : i32
    %score = scf.if %past -> f32 {
      scf.yield %s : f32
    } else {
      %hidden = arith.addf %s, %never : f32
      scf.yield %hidden : f32
    }
    attn.yield %score : f32
  } -> !t
  return %out : !t
}

// Attention over two halves of the keys, merged.
!half = tensor<1x2x20x8xf32>
!lse = tensor<1x2x40xf32>
func.func @halves(%q: !t, %k: !t) -> !t {
  %o = tensor.empty() : !t
  %l = tensor.empty() : !lse
  %even = tensor.extract_slice %k[0, 0, 0, 0] [1, 2, 20, 8] [1, 1, 2, 1] : !t to !half
  %odd = tensor.extract_slice %k[0, 0, 1, 0] [1, 2, 20, 8] [1, 1, 2, 1] : !t to !half
  %a:2 = attn.dense ins(%q, %even, %even : !t, !half, !half) outs(%o, %l : !t, !lse) -> !t, !lse
  %b:2 = attn.dense ins(%q, %odd, %odd : !t, !half, !half) outs(%o, %l : !t, !lse) -> !t, !lse
  %out = attn.merge parts(%a#0, %b#0 : !t, !t) lses(%a#1, %b#1 : !lse, !lse) outs(%a#0 : !t) -> !t
  return %out : !t
}

// Doubling the queries doubles the scale.
func.func @after_linalg(%q: !t, %k: !t) -> !t {
  %twice = linalg.add ins(%q, %q : !t, !t) outs(%q : !t) -> !t
  %out = call @attend(%twice, %k, %twice) : (!t, !t, !t) -> !t
  return %out : !t
}

//--- plain.mlir
!t = tensor<1x2x40x8xf32>
!any = tensor<?x?x?x8xf32>

func.func private @attend(%q: !t, %k: !t) -> !t {
  %empty = tensor.empty() : !t
  %out = attn.dense ins(%q, %k, %k : !t, !t, !t) outs(%empty : !t) -> !t
  return %out : !t
}

func.func @aliases(%q: !t, %k: !t) -> (!t, !t, !t, !t) {
  %a = call @attend(%q, %k) : (!t, !t) -> !t
  %b = call @attend(%k, %q) : (!t, !t) -> !t
  %again = call @attend(%q, %k) : (!t, !t) -> !t
  %empty = tensor.empty() : !t
  %copy = linalg.copy ins(%q : !t) outs(%empty : !t) -> !t
  return %a, %b, %again, %copy : !t, !t, !t, !t
}

func.func @chain(%q: !t, %k: !t) -> !t {
  %first = call @attend(%q, %k) : (!t, !t) -> !t
  %second = call @attend(%q, %first) : (!t, !t) -> !t
  return %second : !t
}

func.func @loop_and_branch(%q: !t, %k: !t, %yes: i1, %steps: index) -> !t {
  %out = call @attend(%q, %k) : (!t, !t) -> !t
  return %out : !t
}

func.func @causal(%q: !t, %keys: !any) -> !t {
  %k = tensor.cast %keys : !any to !t
  %empty = tensor.empty() : !t
  %out = attn.dense ins(%q, %k, %q : !t, !t, !t) causal outs(%empty : !t) -> !t
  return %out : !t
}

func.func @halves(%q: !t, %k: !t) -> !t {
  %out = call @attend(%q, %k) : (!t, !t) -> !t
  return %out : !t
}

func.func @after_linalg(%q: !t, %k: !t) -> !t {
  %scale = arith.constant 0.70710678 : f32
  %empty = tensor.empty() : !t
  %out = attn.dense ins(%q, %k, %k : !t, !t, !t) scale(%scale) outs(%empty : !t) -> !t
  return %out : !t
}
