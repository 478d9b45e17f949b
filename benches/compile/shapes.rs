//! Kernels of any size, each shaped to find a pass that grows faster than its input.

use std::fmt::Write;

/// Gives the `.wir` text of a size.
pub type Shape = fn(usize) -> String;

/// Each shape with its two sizes, which are ten times apart.
pub const SHAPES: [(&str, Shape, [usize; 2]); 12] = [
    ("long_block", long_block, [500, 5000]),
    ("live_values", live_values, [500, 5000]),
    ("branches", branches, [500, 5000]),
    ("loops", loops, [500, 5000]),
    ("switch", switch, [500, 5000]),
    ("fallthrough", fallthrough, [500, 5000]),
    ("interpreter", interpreter, [500, 5000]),
    ("loop_exits", loop_exits, [500, 5000]),
    ("else_ifs", else_ifs, [500, 5000]),
    ("kernels", kernels, [500, 5000]),
    ("nested_ifs", nested_ifs, [20, 200]),
    ("nested_loops", nested_loops, [20, 200]),
];

/// A kernel that loads `%x0` from `%at`, runs `body`, and stores `result` there.
fn kernel(name: &str, body: &str, result: &str) -> String {
    format!(
        "kernel @{name}(%data: ptr.global) {{
    %id: i32 = local_id.x
    %wide: i64 = zext %id
    %offset: i64 = mul %wide, 4
    %at: ptr.global = ptr_add %data, %offset
    %x0: i32 = load %at
{body}    store %at, {result}
    return
}}
"
    )
}

/// The text of each step from 1 to `count`, given its number and the one before.
fn steps(count: usize, step: impl Fn(usize, usize) -> String) -> String {
    (1..=count).fold(String::new(), |mut text, n| {
        let _ = writeln!(text, "{}", step(n, n - 1));
        text
    })
}

pub fn long_block(size: usize) -> String {
    let operations = ["add", "xor", "mul", "umax", "sub"];
    let body = steps(size, |n, last| format!("%x{n}: i32 = {} %x{last}, %x{}", operations[n % 5], n.saturating_sub(7)));
    kernel("long_block", &body.replacen("%x0, %x0", "%x0, %id", 1), &format!("%x{size}"))
}

fn live_values(size: usize) -> String {
    let loads = steps(size, |n, _| format!("%p{n}: ptr.global = ptr_add %at, {}\n%v{n}: i32 = load %p{n}", 256 * n));
    let uses = steps(size, |n, last| format!("%x{n}: i32 = xor %x{last}, %v{}\nstore %p{n}, %x{n}", size + 1 - n));
    kernel("live_values", &(loads + &uses), &format!("%x{size}"))
}

fn branches(size: usize) -> String {
    let body = steps(size, |n, last| {
        format!(
            "%c{n}: i1 = icmp.ult %x{last}, {n}\nbranch %c{n}, then{n}, join{n}(%x{last})
then{n}:\n%y{n}: i32 = mul %x{last}, 3\nstore %data, %y{n}\njump join{n}(%y{n})\njoin{n}(%x{n}: i32):"
        )
    });
    kernel("branches", &body, &format!("%x{size}"))
}

fn loops(size: usize) -> String {
    let body = steps(size, |n, last| {
        format!(
            "jump loop{n}(%x{last})\nloop{n}(%i{n}: i32):\n%x{n}: i32 = add %i{n}, %id
%c{n}: i1 = icmp.ult %x{n}, {n}\nbranch %c{n}, loop{n}(%x{n}), after{n}\nafter{n}:"
        )
    });
    kernel("loops", &body, &format!("%x{size}"))
}

fn switch(size: usize) -> String {
    let cases = steps(size, |n, _| format!(", {} -> case{n}", 3 * n));
    let blocks =
        steps(size, |n, _| format!("case{n}:\n%y{n}: i32 = mul %id, {n}\nstore %data, %y{n}\njump join(%y{n})"));
    kernel("switch", &format!("switch %x0, join(%id){cases}{blocks}join(%y: i32):\n"), "%y")
}

fn fallthrough(size: usize) -> String {
    let cases = steps(size, |n, _| format!(", {} -> case{n}(%id)", 3 * n));
    let blocks = steps(size, |n, _| {
        format!("case{n}(%p{n}: i32):\n%y{n}: i32 = add %p{n}, {n}\nstore %at, %y{n}\njump case{}(%y{n})", n + 1)
    });
    kernel("fallthrough", &format!("switch %x0, case{0}(%id){cases}{blocks}case{0}(%y: i32):\n", size + 1), "%y")
}

/// A switch in a loop, which every tenth case leaves.
fn interpreter(size: usize) -> String {
    let cases = steps(size, |n, _| format!(", {n} -> case{n}"));
    let blocks = steps(size, |n, _| {
        let next = if n % 10 == 0 { "out".into() } else { format!("next(%y{n})") };
        let work = format!("%a{n}: i32 = mul %id, {n}\n%b{n}: i32 = mul %code, {n}\n%c{n}: i32 = xor %a{n}, %b{n}");
        format!("case{n}:\n{work}\nstore %at, %c{n}\n%y{n}: i32 = add %code, {}\njump {next}", 1 + n % 3)
    });
    kernel(
        "interpreter",
        &format!("jump next(%x0)\nnext(%code: i32):\nswitch %code, out{cases}{blocks}out:\n"),
        "%code",
    )
}

fn loop_exits(size: usize) -> String {
    let tests = steps(size, |n, last| {
        format!("%z{n}: i32 = sub %z{last}, 1\n%c{n}: i1 = icmp.ult %z{n}, {n}\nbranch %c{n}, exit{n}, on{n}\non{n}:")
    });
    let exits = steps(size, |n, _| format!("exit{n}:\nstore %at, %z{n}\njump out({n})"));
    kernel(
        "loop_exits",
        &format!("jump top(%x0)\ntop(%z0: i32):\n{tests}jump top(%z{size})\n{exits}out(%y: i32):\n"),
        "%y",
    )
}

fn else_ifs(size: usize) -> String {
    let body = steps(size, |n, _| {
        format!(
            "%c{n}: i1 = icmp.ne %x0, {n}\nbranch %c{n}, else{n}, then{n}
then{n}:\n%y{n}: i32 = mul %id, {n}\nstore %at, %y{n}\njump join(%y{n})\nelse{n}:"
        )
    });
    kernel("else_ifs", &(body + "jump join(%id)\njoin(%y: i32):\n"), "%y")
}

fn kernels(size: usize) -> String {
    steps(size, |n, _| kernel(&format!("k{n}"), &format!("%x1: i32 = mul %x0, {n}\n"), "%x1"))
}

fn nested_ifs(depth: usize) -> String {
    let down = steps(depth, |n, last| {
        format!("%x{n}: i32 = add %x{last}, %id\n%c{n}: i1 = icmp.ugt %x{n}, {n}\nbranch %c{n}, in{n}, out{n}\nin{n}:")
    });
    let up = steps(depth, |_, done| format!("jump out{0}\nout{0}:\nstore %data, %x{0}", depth - done));
    kernel("nested_ifs", &(down + &up), "%x1")
}

fn nested_loops(depth: usize) -> String {
    let down = steps(depth, |n, last| format!("jump loop{n}(%x{last})\nloop{n}(%x{n}: i32):"));
    let up = steps(depth, |_, done| {
        let n = depth - done;
        let inner = if done == 0 { format!("%x{n}") } else { format!("%y{}", n + 1) };
        format!(
            "%y{n}: i32 = add {inner}, %id\n%c{n}: i1 = icmp.ult %y{n}, {n}\nbranch %c{n}, loop{n}(%y{n}), out{n}\nout{n}:"
        )
    });
    kernel("nested_loops", &(down + &up), "%y1")
}
