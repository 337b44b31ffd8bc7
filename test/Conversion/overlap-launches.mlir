// RUN: attn-opt %s --overlap-launches | FileCheck %s

module attributes {gpu.container_module} {
  gpu.module @kernels {
    // What ran before an entry is not ours, so its first kernel starts after that.
    // CHECK-LABEL: gpu.func @first
    // CHECK-NEXT:    nvvm.griddepcontrol launch_dependents
    // CHECK-NEXT:    gpu.return
    gpu.func @first() kernel { gpu.return }

    // CHECK-LABEL: gpu.func @second
    // CHECK-NEXT:    nvvm.griddepcontrol launch_dependents
    // CHECK-NEXT:    gpu.thread_id
    // CHECK-NEXT:    arith.cmpi
    // CHECK-NEXT:    scf.if
    // CHECK-NEXT:      arith.addi
    // CHECK-NEXT:      nvvm.griddepcontrol wait
    // CHECK-NEXT:      memref.load
    // CHECK-NEXT:    }
    // CHECK-NEXT:    nvvm.griddepcontrol wait
    // CHECK-NEXT:    gpu.return
    gpu.func @second(%x: memref<?xf32>, %n: index) kernel {
      %thread = gpu.thread_id x
      %hasWork = arith.cmpi ult, %thread, %n : index
      scf.if %hasWork {
        %place = arith.addi %thread, %n : index
        %y = memref.load %x[%place] : memref<?xf32>
      }
      gpu.return
    }

    // CHECK-LABEL: gpu.func @last
    // CHECK-NEXT:    nvvm.griddepcontrol wait
    // CHECK-NEXT:    gpu.return
    gpu.func @last() kernel { gpu.return }

    // CHECK-LABEL: gpu.func @alone
    // CHECK-NEXT:    gpu.return
    gpu.func @alone() kernel { gpu.return }

    gpu.func @before() kernel { gpu.return }
  }

  // CHECK-LABEL: func.func @three
  // CHECK-NOT:     attn.overlaps
  // CHECK:         @kernels::@second {{.*}} {attn.overlaps}
  // CHECK:         @kernels::@last {{.*}} {attn.overlaps}
  func.func @three(%x: memref<?xf32>, %n: index, %wanted: i1) {
    gpu.launch_func @kernels::@first blocks in (%n, %n, %n) threads in (%n, %n, %n)
    scf.if %wanted {
      gpu.launch_func @kernels::@second blocks in (%n, %n, %n) threads in (%n, %n, %n)
          args(%x : memref<?xf32>, %n : index)
    }
    gpu.launch_func @kernels::@last blocks in (%n, %n, %n) threads in (%n, %n, %n)
    return
  }

  // CHECK-LABEL: func.func @small_blocks
  // CHECK-NOT:     attn.overlaps
  func.func @small_blocks(%n: index) {
    %warp = arith.constant 32 : index
    gpu.launch_func @kernels::@before blocks in (%n, %n, %n) threads in (%n, %n, %n)
    gpu.launch_func @kernels::@alone blocks in (%n, %n, %n) threads in (%warp, %n, %n)
    return
  }

  // CHECK-LABEL: func.func @one
  // CHECK-NOT:     attn.overlaps
  func.func @one(%n: index) {
    gpu.launch_func @kernels::@alone blocks in (%n, %n, %n) threads in (%n, %n, %n)
    return
  }
}
