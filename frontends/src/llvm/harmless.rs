//! What the reader may ignore, because no result depends on it. The rest it honours or refuses.
//!
//! LLVM's back end reads strings and metadata by their names. So a name outside LLVM's and AMDGPU's own is a producer's
//! private note, and harmless by that fact; a name within them is harmless only if it is listed here.

/// A keyword that is an attribute of a function.
#[rustfmt::skip]
pub fn is_function_attribute(word: &str) -> bool {
    matches!(word,
        // Promises.
        "allockind" | "allocsize" | "argmemonly" | "inaccessiblemem_or_argmemonly" | "inaccessiblememonly" | "memory"
        | "mustprogress" | "nocallback" | "nocreateundeforpoison" | "nodivergencesource" | "nofree" | "norecurse"
        | "noreturn" | "nosync" | "nounwind" | "readnone" | "readonly" | "speculatable" | "willreturn" | "writeonly"
        // What Wavelift assumes of every function.
        | "convergent" | "null_pointer_is_valid" | "strictfp"
        // Advice to LLVM's optimiser.
        | "builtin" | "cold" | "flatten" | "hot" | "inlinehint" | "minsize" | "nobuiltin"
        | "noduplicate" | "noimplicitfloat" | "noipa" | "nomerge" | "nooutline" | "optdebug"
        | "optforfuzzing" | "optsize"
        // About the calling convention and the frames, which are Wavelift's own.
        | "alignstack" | "fn_ret_thunk_extern" | "hybrid_patchable" | "jumptable" | "nocf_check" | "nonlazybind"
        | "noredzone" | "uwtable"
        // Checks and counters, which do not change what a right program computes.
        | "disable_sanitizer_instrumentation" | "noprofile" | "nosanitize_bounds" | "nosanitize_coverage" | "safestack"
        | "sanitize_address" | "sanitize_alloc_token" | "sanitize_hwaddress" | "sanitize_memory" | "sanitize_memtag"
        | "sanitize_numerical_stability" | "sanitize_realtime" | "sanitize_realtime_blocking" | "sanitize_thread"
        | "sanitize_type" | "shadowcallstack" | "skipprofile" | "speculative_load_hardening" | "ssp" | "sspreq"
        | "sspstrong"
    )
}

/// A keyword that is an attribute of a parameter, an argument or a result: a promise, or a detail of real calls.
#[rustfmt::skip]
pub fn is_parameter_attribute(word: &str) -> bool {
    matches!(word,
        "alignstack" | "allocalign" | "allocptr" | "captures" | "dead_on_return" | "dead_on_unwind" | "dereferenceable"
        | "dereferenceable_or_null" | "elementtype" | "immarg" | "initializes" | "inreg" | "nocapture" | "noext"
        | "nofpclass" | "nofree" | "nofreeobj" | "nonnull" | "noundef" | "range" | "returned" | "signext" | "sret"
        | "writable" | "writeonly" | "zeroext"
    )
}

/// The key of a string attribute, of a function or a parameter.
#[rustfmt::skip]
pub fn is_string_attribute(key: &str) -> bool {
    let Some(name) = key.strip_prefix("amdgpu-") else {
        // The few others for which the back end adds calls, or has the runtime launch a kernel.
        return !key.starts_with("instrument-function-")
            && !matches!(key, "enqueued-block" | "runtime-handle");
    };
    // Promises that an input is not used, and families of tuning knobs.
    ["no-", "promote-alloca-", "sgpr-hazard-", "unroll-"].iter().any(|family| name.starts_with(family))
        || matches!(name,
            // Promises about the launch, and what older versions noted of a function's needs.
            "cluster-dims" | "implicitarg-num-bytes" | "max-num-workgroups" | "max-num-work-groups" | "calls"
            | "stack-objects"
            // Tuning.
            | "agpr-alloc" | "expand-waitcnt-profiling" | "expert-scheduling-mode" | "hard-clause-length-limit"
            | "max-memory-clause" | "max-memory-cluster-dwords" | "memory-bound" | "nsa-threshold" | "num-sgpr"
            | "post-ra-direction" | "prealloc-sgpr-spill-vgprs" | "sched-strategy" | "use-amdgpu-trackers"
            | "wave-limiter" | "wave-priority-threshold"
            // A permission, for which LLVM 22 no longer gives other code either.
            | "unsafe-fp-atomics"
            // About graphics, which is refused where it is used.
            | "color-export" | "depth-export" | "git-ptr-high" | "ps-wqm-outputs"
        )
}

/// A target feature that is turned on.
#[rustfmt::skip]
pub fn is_feature(name: &str) -> bool {
    // Most describe the processor, which Wavelift knows by its name.
    const ENDS: [&str; 6] = ["-insts", "-inst", "-bug", "-hazard", "-encoding", "-support"];
    const STARTS: [&str; 14] = [
        "addressablelocalmemorysize", "atomic-", "dpp", "flat-", "gfx", "ldsbankcount", "localmemorysize",
        "max-hard-clause-length-", "minimum3-", "nsa-", "scalar-", "sdwa", "shader-cycles-", "unaligned-",
    ];
    ENDS.iter().any(|end| name.ends_with(end))
        || STARTS.iter().any(|start| name.starts_with(start))
        || matches!(name,
            "1024-addressable-vgprs" | "45-bit-num-records-buffer-resource" | "64-bit-literals" | "a16"
            | "agent-scope-fine-grained-remote-memory-atomics" | "allocate1_5xvgprs" | "aperture-regs"
            | "architected-flat-scratch" | "architected-sgprs" | "auto-waitcnt-before-barrier" | "back-off-barrier"
            | "clusters" | "d16-write-vgpr32" | "default-component-broadcast" | "default-component-zero"
            | "emulated-system-scope-atomics" | "fast-denormal-f32" | "fast-fmaf" | "fmaf" | "force-store-sc0-sc1"
            | "fp64" | "full-rate-64-ops" | "g16" | "gds" | "globally-addressable-scratch" | "gws" | "half-rate-64-ops"
            | "inv-2pi-inline-imm" | "kernarg-preload" | "lds-barrier-arrive-atomic" | "mimg-r128" | "min3-max3-pkf16"
            | "movrel" | "no-sdst-cmpx" | "packed-fp32-ops" | "packed-tid" | "permlane16-swap" | "permlane32-swap"
            | "point-sample-accel" | "pseudo-scalar-trans" | "r128-a16" | "required-export-priority" | "requires-cov6"
            | "restricted-soffset" | "s-memrealtime" | "safe-cu-prefetch" | "safe-smem-prefetch" | "salu-float"
            | "sea-islands" | "setreg-vgpr-msb-fixup" | "southern-islands" | "trap-handler" | "trig-reduced-range"
            | "true16" | "unpacked-d16-vmem" | "vgpr-align2" | "vgpr-index-mode" | "vgpr-singleuse-hint"
            | "vmem-write-vgpr-in-order" | "volcanic-islands" | "vop3-literal" | "vop3p" | "vopd" | "vscnt" | "wait-xcnt"
            | "waits-before-system-scope-stores" | "xnack-on-off-modes"
            // Choices among right ways to compile, permissions, and aids to debugging.
            | "DumpCode" | "assembler-permissive-wavesize" | "block-vgpr-csr" | "dumpcode" | "enable-ds128"
            | "enable-flat-scratch" | "enable-prt-strict-null" | "load-store-opt" | "max-private-element-size-16"
            | "max-private-element-size-4" | "max-private-element-size-8" | "precise-memory" | "promote-alloca"
            | "real-true16" | "relaxed-buffer-oob-mode" | "si-scheduler" | "unsafe-ds-offset-folding"
            // Where a work-group's waves may run. Wavelift states its own choice in the descriptor, and fences to suit.
            | "cumode" | "tgsplit"
        )
}

/// The kind of an attachment of a function or a variable.
pub fn is_symbol_attachment(kind: &str) -> bool {
    // These fix a variable's address, and give a kernel a handle for the runtime to fill.
    !matches!(kind, "absolute_symbol" | "associated") && !kind.starts_with("amdgpu")
}

/// The name of a list of metadata. Those of LLVM's that are listed serve linkers, debuggers, profilers and optimisers.
#[rustfmt::skip]
pub fn is_named_metadata(name: &str) -> bool {
    let Some(name) = name.strip_prefix("llvm.") else { return !name.starts_with("amdgpu.") };
    matches!(name,
        "asan.globals" | "commandline" | "dbg.cu" | "debugify" | "dependent-libraries" | "embedded.objects"
        | "errno.tbaa" | "gcov" | "ident" | "linker.options" | "mir.debugify" | "pseudo_probe_desc" | "stats"
    )
}

/// The name of a module flag. Those that are not AMDGPU's serve linkers, debuggers and other targets.
pub fn is_module_flag(name: &str) -> bool {
    !(name.starts_with("amdgpu") || name.starts_with("amdhsa"))
        // The code itself shows these.
        || matches!(name, "amdgpu_printf_kind" | "amdgpu_hostcall")
        // They permit buffer accesses to merge, which they never do here.
        || name.starts_with("amdgpu.buffer.oob.")
        || name.starts_with("amdgpu.tbuffer.oob.")
}

/// A variable whose name starts with `llvm.`, without that. These keep symbols from being dropped, which no exported
/// one is, or carry notes for other tools.
pub fn is_special_variable(name: &str) -> bool {
    matches!(name, "used" | "compiler.used" | "global.annotations" | "embedded.module" | "cmdline")
}
