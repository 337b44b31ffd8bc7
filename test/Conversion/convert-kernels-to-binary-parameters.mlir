// A kernel keeps only the parameters that it uses, and its launch passes just those. Of the
// memref's five fields, that is the address and the size.

// RUN: env ATTN_PTXAS= attn-opt %s --convert-kernels-to-binary -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=BINARY --implicit-check-not=fill_param_3
// RUN: attn-opt %t --convert-host-to-llvm --reconcile-unrealized-casts --canonicalize \
// RUN:   | FileCheck %s --check-prefix=HOST

// BINARY:      .entry fill(
// BINARY-SAME: .u64 .ptr {{[^,]*}}fill_param_0,{{[^,]*}}.u64 fill_param_1,{{[^,]*}} fill_param_2\0A)
// BINARY:      gpu.launch_func {{.*}}attn.parameters = array<i32: 1, 3, 6>

// HOST:     llvm.func internal @launch(
// HOST-SAME:  %[[ALLOCATED:[^:]*]]: !llvm.ptr, %[[ADDRESS:[^:]*]]: !llvm.ptr, %{{[^:]*}}: i64,
// HOST-SAME:  %[[SIZE:[^:]*]]: i64, %{{[^:]*}}: i64, %[[UNUSED:[^:]*]]: i32, %[[VALUE:[^:]*]]: f32)
// HOST-NOT:   llvm.store
// HOST:       llvm.store %[[ADDRESS]],
// HOST-NOT:   llvm.store
// HOST:       llvm.store %[[SIZE]],
// HOST-NOT:   llvm.store
// HOST:       llvm.store %[[VALUE]],
// HOST-COUNT-3: llvm.store {{.*}} : !llvm.ptr, !llvm.ptr
// HOST-NOT:   llvm.store
// HOST:       llvm.call @attnRtLaunch(

module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.func @fill(%allocated: !llvm.ptr, %address: !llvm.ptr, %offset: i64, %size: i64,
                    %stride: i64, %unused: i32, %value: f32) attributes {gpu.kernel, nvvm.kernel} {
      %dead = llvm.add %offset, %stride : i64
      %end = llvm.getelementptr %address[%size] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      llvm.store %value, %end : f32, !llvm.ptr
      llvm.return
    }
  }
  func.func @launch(%x: memref<?xf32>, %unused: i32, %value: f32) {
    %c1 = arith.constant 1 : index
    gpu.launch_func @kernels::@fill blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%x : memref<?xf32>, %unused : i32, %value : f32)
    return
  }
}
