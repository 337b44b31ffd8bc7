// Bulk copies, reductions, atomics and a transposed A, against the manual's
// definitions, and the faults that each can have. The script puts each case in
// the place of BODY, runs it in the emulator, and compiles it for the GPU.

// RUN: %python %S/Inputs/memory.py %s %S/lanes.mlir %t

!element = f32
!array = memref<4096x!element, strided<[?], offset: ?>>

module attributes {gpu.container_module} {
  func.func @apply.shapes(%in: !array, %initial: !array) -> index {
    %size = arith.constant 4096 : index
    return %size : index
  }
  func.func @apply.workspace(%in: !array, %initial: !array, %out: !array, %workspace: memref<?xi8>) -> index {
    %none = arith.constant 0 : index
    return %none : index
  }
  func.func @apply(%in: !array, %initial: !array, %out: !array, %workspace: memref<?xi8>) attributes {
      attn.entry = (tensor<4096x!element>, tensor<4096x!element>) -> tensor<4096x!element>} {
    %one = arith.constant 1 : index
    %blocks = arith.constant 16 : index
    %threads = arith.constant 256 : index
    %bytes = arith.constant 8192 : i32
    gpu.launch_func @kernels::@copy blocks in (%blocks, %one, %one) threads in (%threads, %one, %one)
        args(%initial : !array, %out : !array)
    gpu.launch_func @kernels::@case blocks in (%blocks, %one, %one) threads in (%threads, %one, %one)
        dynamic_shared_memory_size %bytes args(%in : !array, %out : !array)
    return
  }

  gpu.module @kernels {
    llvm.mlir.global external @memory() {addr_space = 3 : i32, alignment = 1024} : !llvm.array<0 x i8>

    gpu.func @copy(%in: !array, %out: !array) kernel {
      %block = gpu.block_id x
      %thread = gpu.thread_id x
      %at = affine.apply affine_map<(b, t) -> (256 * b + t)>(%block, %thread)
      %x = memref.load %in[%at] : !array
      memref.store %x, %out[%at] : !array
      gpu.return
    }

    gpu.func @case(%in: !array, %out: !array) kernel {
      %block = gpu.block_id x
      %thread = gpu.thread_id x
      %at = affine.apply affine_map<(b, t) -> (256 * b + t)>(%block, %thread)
      %x = memref.load %in[%at] : !array
      %from = memref.extract_aligned_pointer_as_index %in : !array -> index
      %to = memref.extract_aligned_pointer_as_index %out : !array -> index
      %memory = llvm.mlir.addressof @memory : !llvm.ptr<3>
      %base = llvm.ptrtoint %memory : !llvm.ptr<3> to i32
      %shared = arith.index_cast %base : i32 to index
      BODY
      gpu.return
    }
  }
}
