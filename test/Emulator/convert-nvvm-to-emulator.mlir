// RUN: attn-opt %s --convert-nvvm-to-emulator --split-input-file --verify-diagnostics | FileCheck %s

// A kernel becomes a function of its thread and the grid's size, and a launch a
// call. Only the thread's own memory goes unchecked.

// CHECK: module attributes {attn.emulated}
// CHECK: llvm.mlir.global {{.*}}"memref.load ({{.*}}convert-nvvm-to-emulator.mlir:{{[0-9]+}})
// CHECK-LABEL: func.func private @accesses.thread(
// CHECK-SAME: %[[SELF:.*]]: !llvm.ptr, %{{.*}}: index, %[[DATA:.*]]: memref<?xf32>)
// CHECK: llvm.call @attnEmuThreadIndex(%[[SELF]],
// CHECK: llvm.call @attnEmuGlobal(%[[SELF]],
// CHECK: %[[X:.*]] = memref.load %[[DATA]]
// CHECK-NEXT: memref.alloca
// CHECK-NEXT: memref.store %[[X]]
// CHECK: %[[HOST:.*]] = llvm.call @attnEmuShared(%[[SELF]],
// CHECK-NEXT: llvm.store %[[X]], %[[HOST]]
// CHECK: llvm.call @attnEmuGlobal(%[[SELF]],
// CHECK: memref.atomic_rmw
// CHECK-NOT: gpu.
// CHECK: call @accesses.thread({{.*}}) {attn.block = array<i64: 64, 16>}
module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.mlir.global external @shared() {addr_space = 3 : i32} : !llvm.array<0 x i8>
    gpu.func @accesses(%data: memref<?xf32>) kernel {
      %thread = gpu.thread_id x
      %x = memref.load %data[%thread] : memref<?xf32>
      %own = memref.alloca() : memref<f32>
      memref.store %x, %own[] : memref<f32>
      %shared = llvm.mlir.addressof @shared : !llvm.ptr<3>
      llvm.store %x, %shared : f32, !llvm.ptr<3>
      %old = memref.atomic_rmw addf %x, %data[%thread] : (f32, memref<?xf32>) -> f32
      gpu.return
    }
  }
  func.func @host(%data: memref<?xf32>, %blocks: index) {
    %one = arith.constant 1 : index
    %threads = arith.constant 64 : index
    %bytes = arith.constant 16 : i32
    gpu.launch_func @kernels::@accesses blocks in (%blocks, %one, %one)
        threads in (%threads, %one, %one) dynamic_shared_memory_size %bytes
        args(%data : memref<?xf32>)
    return
  }
}

// -----

gpu.module @kernels {
  gpu.func @unknown() kernel {
    // expected-error @below {{'nvvm.read.ptx.sreg.smid' op is not known to the emulator}}
    %id = nvvm.read.ptx.sreg.smid : i32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @assembly() kernel {
    // expected-error @below {{'llvm.inline_asm' op is not known to the emulator}}
    %clock = llvm.inline_asm "mov.u32 $0, %clock;", "=r" : () -> i32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @unchecked(%from: memref<4xf32>, %to: memref<4xf32>) kernel {
    // expected-error @below {{'memref.copy' op is not known to the emulator}}
    memref.copy %from, %to : memref<4xf32> to memref<4xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @other_form(%to: !llvm.ptr<3>, %from: !llvm.ptr<1>) kernel {
    // expected-error @below {{'nvvm.cp.async.shared.global' op is emulated only for 16 bytes}}
    nvvm.cp.async.shared.global %to, %from, 8, cache = ca : !llvm.ptr<3>, !llvm.ptr<1>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @too_wide(%from: !llvm.ptr<3>) kernel {
    // expected-error @below {{'llvm.load' op is emulated only for 1, 2, 4, 8 or 16 bytes}}
    %eight = llvm.load %from : !llvm.ptr<3> -> vector<8xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @pair_of_blocks(%to: !llvm.ptr<3>, %columns: i32) kernel {
    // expected-error @below {{'nvvm.tcgen05.alloc' op is emulated only within one block}}
    nvvm.tcgen05.alloc %to, %columns {group = #nvvm.cta_group<cta_2>} : !llvm.ptr<3>, i32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @packed(%from: !llvm.ptr<6>) kernel {
    // expected-error @below {{'nvvm.tcgen05.ld' op is emulated only without packing}}
    %pair = nvvm.tcgen05.ld %from pack {shape = #nvvm.tcgen05_ldst_shape<shape_32x32b>} : i32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @other_kind(%d: !llvm.ptr<6>, %a: i64, %b: i64, %shape: i32, %adds: i1) kernel {
    // expected-error @below {{'nvvm.tcgen05.mma' op is emulated only for kind f16}}
    nvvm.tcgen05.mma %d, %a, %b, %shape, %adds
        {kind = #nvvm.tcgen05_mma_kind<tf32>, ctaGroup = #nvvm.cta_group<cta_1>}
        : (!llvm.ptr<6>, i64, i64, i32, i1)
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @nested(%from: memref<memref<f32>>) kernel {
    // expected-error @below {{'memref.load' op is emulated only on a memref of numbers or vectors}}
    %inner = memref.load %from[] : memref<memref<f32>>
    gpu.return
  }
}

// -----

// A product is fused into its sum. The input has no math op, so the pass must
// load that dialect.

// CHECK-LABEL: func.func private @fused.thread(
// CHECK-SAME: %[[A:arg[0-9]+]]: f32, %[[B:arg[0-9]+]]: f32, %[[C:arg[0-9]+]]: f32,
// CHECK: %[[SUM:.*]] = math.fma %[[A]], %[[B]], %[[C]]
// CHECK: memref.store %[[SUM]]
gpu.module @kernels {
  gpu.func @fused(%a: f32, %b: f32, %c: f32, %to: memref<f32>) kernel {
    %product = arith.mulf %a, %b : f32
    %sum = arith.addf %product, %c : f32
    memref.store %sum, %to[] : memref<f32>
    gpu.return
  }
}
