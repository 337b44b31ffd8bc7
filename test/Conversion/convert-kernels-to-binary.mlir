// With no assembler there is only PTX, with what it needs of libdevice inlined.
// RUN: env ATTN_PTXAS= attn-opt %s --convert-kernels-to-binary \
// RUN:   | FileCheck %s --check-prefix=PTX --implicit-check-not=gpu.module --implicit-check-not=__nv_
// PTX:      gpu.binary @kernels [#gpu.object<#nvvm.target<{{.*}}chip = "sm_90a"{{[^>]*}}>, assembly = "
// PTX-SAME: .target sm_90a{{.*}}.entry soften(

// RUN: %if ptxas %{ attn-opt %s --convert-kernels-to-binary | FileCheck %s --check-prefix=CUBIN %}
// CUBIN:      properties = {soften = {notes = [], registers = {{[1-9][0-9]*}} : i64, spill_bytes = 0 : i64}}
// CUBIN-SAME: "\7FELF{{.*}} assembly = "

// RUN: not env ATTN_PTXAS=%t.missing attn-opt %s --convert-kernels-to-binary 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BROKEN
// BROKEN: error: {{.*}}.missing failed:

// RUN: not attn-opt %s --convert-kernels-to-binary=target=cpu 2>&1 | FileCheck %s --check-prefix=CPU
// CPU: error: the target must be a GPU, but is cpu

gpu.module @kernels {
  llvm.func @__nv_tanhf(f32) -> f32
  llvm.func @soften(%x: f32, %to: !llvm.ptr) attributes {gpu.kernel, nvvm.kernel} {
    %soft = llvm.call @__nv_tanhf(%x) : (f32) -> f32
    llvm.store %soft, %to : f32, !llvm.ptr
    llvm.return
  }
}
