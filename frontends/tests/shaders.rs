//! Six whole shaders, each as WGSL and as the SPIR-V that naga makes of it, against plain Rust.

use std::path::Path;

use wavelift_frontends::shader::Reader;
use wavelift_ir::Module;

use crate::run::{dispatch, wgsl, words};

/// Runs both forms of a shader, and checks the last buffer.
fn check(name: &str, groups: [u32; 3], buffers: &[Vec<u32>], expected: &[u32]) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/shaders").join(name);
    let mut binary = Module::default();
    Reader::default().read_spirv(&std::fs::read(path.with_extension("spv")).unwrap(), &mut binary).unwrap();
    wavelift_ir::verify(&binary).unwrap();
    let text = wgsl(&std::fs::read_to_string(path.with_extension("wgsl")).unwrap());
    for (form, module) in [("WGSL", text), ("SPIR-V", binary)] {
        assert_eq!(words(dispatch(&module, groups, buffers).last().unwrap()), expected, "{name} as {form}");
    }
}

/// Small whole numbers, whose sums and products are exact in any order.
fn numbers(count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| random.i8(1..10).into()).collect()
}

fn bits(floats: &[f32]) -> Vec<u32> {
    floats.iter().map(|float| float.to_bits()).collect()
}

#[test]
fn saxpy() {
    let (x, y) = (numbers(300), numbers(320));
    let mut expected = y.clone();
    expected.iter_mut().zip(&x).for_each(|(y, x)| *y += 2.5 * x);
    check("saxpy", [2, 1, 1], &[vec![300, 2.5f32.to_bits()], bits(&x), bits(&y)], &bits(&expected));
}

#[test]
fn reduce() {
    let (values, mut sums) = (numbers(1300), [0.0; 2]);
    values.iter().enumerate().for_each(|(index, value)| sums[index / 256 % 2] += value);
    check("reduce", [2, 1, 1], &[vec![1300, 512], bits(&values), vec![0; 2]], &bits(&sums));
}

#[test]
fn mandelbrot() {
    let count = |cx: f32, cy: f32| {
        let orbit = std::iter::successors(Some((0.0, 0.0)), |(x, y)| Some((x * x - y * y + cx, 2.0 * x * y + cy)));
        orbit.take(12).take_while(|(x, y)| x * x + y * y <= 4.0).count() as u32
    };
    let expected: Vec<u32> =
        (0..120u8).map(|at| count(-2.0 + f32::from(at % 12) / 4.0, -1.25 + f32::from(at / 12) / 4.0)).collect();
    let params = [vec![12, 10, 12], bits(&[-2.0, -1.25, 0.25])].concat();
    check("mandelbrot", [2, 2, 1], &[params, vec![0; 120]], &expected);
}

#[test]
fn matrix_products() {
    for (name, groups, rows, columns, depth) in [("matmul16", [2, 1, 1], 16, 32, 48), ("matmul8x8", [1; 3], 64, 64, 3)]
    {
        let (a, b) = (numbers(rows * depth), numbers(depth * columns));
        let entry = |at: usize| (0..depth).map(|k| a[at / columns * depth + k] * b[k * columns + at % columns]).sum();
        let product: Vec<f32> = (0..rows * columns).map(entry).collect();
        let buffers = [vec![columns as u32, depth as u32], bits(&a), bits(&b), vec![0; product.len()]];
        check(name, groups, &buffers, &bits(&product));
    }
}

#[test]
fn sha256() {
    // The padded blocks of "abc" and of no bytes, and their digests.
    let mut blocks = [0; 32];
    (blocks[0], blocks[15], blocks[16]) = (0x6162_6380, 24, 0x8000_0000);
    let digests = [
        [0xba7816bf, 0x8f01cfea, 0x414140de, 0x5dae2223, 0xb00361a3, 0x96177a9c, 0xb410ff61, 0xf20015ad],
        [0xe3b0c442, 0x98fc1c14, 0x9afbf4c8, 0x996fb924, 0x27ae41e4, 0x649b934c, 0xa495991b, 0x7852b855],
    ];
    check("sha256", [1; 3], &[blocks.repeat(32), vec![0; 512]], &digests.concat().repeat(32));
}
