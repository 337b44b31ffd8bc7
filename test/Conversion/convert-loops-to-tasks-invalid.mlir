// RUN: attn-opt %s --split-input-file --verify-diagnostics --convert-loops-to-tasks=target=sm_90a

func.func @tensors(%x: tensor<8xf32>, %value: f32) -> tensor<8xf32> {
  // expected-error @below {{only an op on buffers can become loops}}
  %filled = linalg.fill ins(%value : f32) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  return %filled : tensor<8xf32>
}

// -----

func.func @read_on_the_host(%x: memref<f32>) -> f32 {
  // expected-error @below {{on a GPU target, tensors are read and written only inside attn and linalg ops}}
  %value = memref.load %x[] : memref<f32>
  return %value : f32
}

// -----

memref.global "private" constant @slopes : memref<2xf32> = dense<[0.5, 0.25]>
func.func @constant(%to: memref<2xf32>) {
  // expected-error @below {{and none is a constant}}
  %slopes = memref.get_global @slopes : memref<2xf32>
  memref.copy %slopes, %to : memref<2xf32> to memref<2xf32>
  return
}
