//! Benchmarks of instruction selection, each other stage, each front end, and growth.

mod shapes;

use std::hint::black_box;
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use wavelift::ir::{AddressSpace, Axis, Builder, Module, Op, Type};
use wavelift::{Compiler, Language, Pass, Target};

const GEMM: &[u8] = include_bytes!("inputs/gemm_tiled.ll");
const UNOPTIMISED: &[u8] = include_bytes!("inputs/gemm_tiled_O0.ll");

const FRONT_ENDS: [(&str, Language, &[u8]); 5] = [
    ("llvm", Language::Llvm, GEMM),
    ("llvm_unoptimised", Language::Llvm, UNOPTIMISED),
    ("bitcode", Language::Bitcode, include_bytes!("inputs/gemm_tiled.bc")),
    ("wgsl", Language::Wgsl, include_bytes!("../../frontends/tests/shaders/matmul16.wgsl")),
    ("spirv", Language::Spirv, include_bytes!("../../frontends/tests/shaders/matmul16.spv")),
];

fn compiler() -> Compiler {
    Compiler::new(Target::parse("gfx803").unwrap())
}

/// The time that some passes take in `rounds` compilations. They run in their place, on what the others leave.
fn time_in(passes: &[Pass], compiler: &mut Compiler, source: &[u8], language: Language, rounds: u64) -> Duration {
    compiler.options.time_passes = true;
    let mut round = || -> Duration {
        let report = compiler.compile_source(source, language).unwrap().report;
        report.times().filter(|(pass, _)| passes.contains(pass)).map(|(_, time)| time).sum()
    };
    (0..rounds).map(|_| round()).sum()
}

fn instructions(module: &Module) -> Throughput {
    let bodies = module.functions.values().map(|function| &function.body);
    Throughput::Elements(bodies.flat_map(|body| body.blocks.keys().map(|it| body.insts(it).len() as u64 + 1)).sum())
}

/// In IR instructions a second.
fn selection(criterion: &mut Criterion) {
    let (mut group, mut compiler) = (criterion.benchmark_group("isel"), compiler());
    let large = shapes::long_block(5000);
    for (name, language, source) in [("small", Language::Llvm, GEMM), ("large", Language::Wir, large.as_bytes())] {
        group.throughput(instructions(&compiler.read(source, language).unwrap())).bench_function(name, |bencher| {
            let passes = [Pass::Uniformity, Pass::Select, Pass::DeadCode, Pass::PairLds, Pass::Addr64];
            bencher.iter_custom(|rounds| time_in(&passes, &mut compiler, source, language, rounds));
        });
    }
}

/// Dual issue and hints need gfx11, and the passes before legalization need unoptimised input.
fn stages(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("stage");
    // Criterion sizes a run by the time that is reported, and a short stage is a small part of what a round takes.
    group.warm_up_time(Duration::from_millis(20)).measurement_time(Duration::from_millis(100));
    for (name, target, source) in [("gfx803", "gfx803", GEMM), ("gfx1100_unoptimised", "gfx1100", UNOPTIMISED)] {
        let mut compiler = Compiler::new(Target::parse(target).unwrap());
        for &pass in Pass::ALL {
            if time_in(&[pass], &mut compiler, source, Language::Llvm, 1).is_zero() {
                continue; // This kernel does not need it.
            }
            group.bench_function(BenchmarkId::new(pass.name(), name), |bencher| {
                bencher.iter_custom(|rounds| time_in(&[pass], &mut compiler, source, Language::Llvm, rounds));
            });
        }
    }
}

fn saxpy() -> Module {
    let mut module = Module::default();
    let mut b = Builder::kernel(&mut module, "saxpy");
    let a = b.param("a", Type::F32);
    let [x, y] = ["x", "y"].map(|name| b.param(name, Type::ptr(AddressSpace::Global)));
    let i = b.global_id(Axis::X);
    let [xi, yi] = [x, y].map(|array| b.load_element(Type::F32, array, i));
    let sum = b.emit(Op::FMulAdd, Type::F32, &[a, xi, yi]);
    b.store_element(y, i, sum);
    b.finish().unwrap();
    module
}

/// Each way to make a module, alone, in IR instructions a second.
fn front_ends(criterion: &mut Criterion) {
    let (mut group, mut compiler) = (criterion.benchmark_group("front_end"), compiler());
    group.warm_up_time(Duration::from_millis(50)).measurement_time(Duration::from_millis(200));
    let wir = compiler.read(GEMM, Language::Llvm).unwrap().to_string();
    for (name, language, source) in FRONT_ENDS.into_iter().chain([("wir", Language::Wir, wir.as_bytes())]) {
        group.throughput(instructions(&compiler.read(source, language).unwrap())).bench_function(name, |bencher| {
            bencher.iter_custom(|rounds| time_in(&[Pass::Read], &mut compiler, source, language, rounds));
        });
    }
    group.throughput(instructions(&saxpy())).bench_function("builder", |bencher| bencher.iter(saxpy));
}

fn whole(criterion: &mut Criterion) {
    let (mut group, mut warm) = (criterion.benchmark_group("compile"), compiler());
    let wir = warm.read(GEMM, Language::Llvm).unwrap().to_string();
    for (name, language, source) in FRONT_ENDS.into_iter().chain([("wir", Language::Wir, wir.as_bytes())]) {
        group
            .bench_function(name, |bencher| bencher.iter(|| warm.compile_source(black_box(source), language).unwrap()));
    }
    group.bench_function("builder", |bencher| bencher.iter(|| warm.compile(&saxpy()).unwrap()));
    group.bench_function("llvm_fresh_compiler", |bencher| {
        bencher.iter(|| compiler().compile_source(black_box(GEMM), Language::Llvm).unwrap());
    });
}

fn growth(criterion: &mut Criterion) {
    let (mut group, mut compiler) = (criterion.benchmark_group("growth"), compiler());
    group.sample_size(10);
    for (name, shape, sizes) in shapes::SHAPES {
        for size in sizes {
            group.bench_with_input(BenchmarkId::new(name, size), &shape(size), |bencher, source| {
                bencher.iter(|| compiler.compile_source(source, Language::Wir).unwrap());
            });
        }
    }
    let source = shapes::SHAPES.iter().find(|shape| shape.0 == "kernels").unwrap().1(1000);
    for jobs in [1, 2] {
        compiler.options.jobs = jobs;
        group.bench_function(BenchmarkId::new("threads", jobs), |bencher| {
            bencher.iter(|| compiler.compile_source(&source, Language::Wir).unwrap());
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = selection, stages, front_ends, whole, growth
}
criterion_main!(benches);
