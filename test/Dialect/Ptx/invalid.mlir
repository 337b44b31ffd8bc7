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

// -----

func.func @transposed_registers(%r: i32, %b: i64) {
  // expected-error @below {{transposes a only from a descriptor, not registers}}
  %0:4 = ptx.wgmma f16 [%r, %r, %r, %r : i32, i32, i32, i32] transposed, %b, [] -> f32, f32, f32, f32
  return
}

// -----

func.func @odd_bytes(%shared: i32, %global: i64) {
  // expected-error @below {{is positive and a multiple of 16}}
  ptx.bulk_copy %shared, %global, %shared bytes 24
  return
}

// -----

func.func @no_bytes(%shared: i32, %global: i64) {
  // expected-error @below {{is positive and a multiple of 16}}
  ptx.bulk_add %global, %shared bytes 0
  return
}

// -----

func.func @three_values(%global: i64, %x: f32) {
  // expected-error @below {{adds 1 or 4 values, not 3}}
  ptx.red_add %global, [%x, %x, %x]
  return
}
