// The rules of the ptx dialect.

// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @two_registers(%r: i32, %b: i64) {
  // expected-error @below {{takes a as one i64 or four i32s}}
  %0:4 = ptx.wgmma f16 [%r, %r : i32, i32], %b, [] -> f32, f32, f32, f32
  return
}

// -----

func.func @element(%b: i64) {
  // expected-error @below {{multiplies bf16 or f16, not 'f32'}}
  %0:4 = ptx.wgmma f32 [%b : i64], %b, [] -> f32, f32, f32, f32
  return
}

// -----

func.func @results(%b: i64) {
  // expected-error @below {{gives a multiple of 4 results, up to 128, not 2}}
  %0:2 = ptx.wgmma f16 [%b : i64], %b, [] -> f32, f32
  return
}

// -----

func.func @accumulator(%b: i64, %x: f32) {
  // expected-error @below {{needs an accumulator for each result, or none}}
  %0:4 = ptx.wgmma f16 [%b : i64], %b, [%x] -> f32, f32, f32, f32
  return
}

// -----

func.func @pin_converts(%x: f32) {
  // expected-error @below {{the results are the registers}}
  %0 = "ptx.pin"(%x) : (f32) -> i32
  return
}
