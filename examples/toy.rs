//! A front end for a toy kernel language, from source text to checked results. `docs/frontends.md` walks through it.
//!
//! ```text
//! kernel = "kernel" name "(" { name ":" ["*"] ("int" | "float") [","] } ")" block
//! block  = "{" { "let" name "=" expr ";" | name ["[" expr "]"] "=" expr ";"
//!              | "if" expr block ["else" block] | "while" expr block } "}"
//! expr   = operands joined by * / % + - < > ==, in that order of binding
//! operand = number | "id" | name ["[" expr "]"] | ("int" | "float") "(" expr ")" | "(" expr ")"
//! ```

use wavelift::emu::{Arg, Launch};
use wavelift::ir::{
    AddressSpace, Axis, Builder, Error, FloatCond, IntCond, Module, Op, Position, Type, Value, Variable,
};
use wavelift::{Compiler, Target};

const COLLATZ: &str = "
kernel collatz(steps: *int, scaled: *float, scale: float) {
    let n = id + 1;
    let count = 0;
    while n > 1 {
        if n % 2 == 0 { n = n / 2; } else { n = 3 * n + 1; }
        count = count + 1;
    }
    steps[id] = count;
    scaled[id] = float(count) * scale;
}";

/// Each operator with how tightly it binds, and its operation on integers and on floats.
const OPERATORS: [(&str, u8, Op, Op); 8] = [
    ("*", 3, Op::Mul, Op::FMul),
    ("/", 3, Op::SDiv, Op::FDiv),
    ("%", 3, Op::SRem, Op::FRem),
    ("+", 2, Op::Add, Op::FAdd),
    ("-", 2, Op::Sub, Op::FSub),
    ("<", 1, Op::ICmp(IntCond::SLt), Op::FCmp(FloatCond::LESS)),
    (">", 1, Op::ICmp(IntCond::SGt), Op::FCmp(FloatCond::GREATER)),
    ("==", 1, Op::ICmp(IntCond::Eq), Op::FCmp(FloatCond::EQUAL)),
];

/// The source, and how much of it has been read.
struct Tokens<'a> {
    source: &'a str,
    at: usize,
}

impl<'a> Tokens<'a> {
    /// The next token, which is empty at the end.
    fn peek(&mut self) -> &'a str {
        let rest = self.source[self.at..].trim_start();
        self.at = self.source.len() - rest.len();
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '.').unwrap_or(rest.len());
        let sign = if rest.starts_with("==") { 2 } else { rest.chars().next().map_or(0, char::len_utf8) };
        &rest[..word.max(sign)]
    }

    fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.at += token.len();
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && !self.next().is_empty()
    }

    fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(Error::new(self.position(), format!("expected `{token}`"))) }
    }

    fn position(&mut self) -> Position {
        self.peek();
        Position(self.at as u32)
    }
}

/// What a name stands for.
#[derive(Clone, Copy)]
enum Binding {
    Variable(Variable),
    /// A pointer, and the type of the elements.
    Array(Value, Type),
}

/// Builds the IR as it parses: there is no syntax tree.
struct Translator<'a> {
    tokens: Tokens<'a>,
    builder: Builder<'a>,
    scope: Vec<(&'a str, Binding)>,
}

fn translate(source: &str) -> Result<Module, Error> {
    let (mut module, mut tokens) = (Module::default(), Tokens { source, at: 0 });
    // Positions are then offsets in this text, from which `debug_info` makes lines.
    module.add_source("kernel.toy", source);
    tokens.expect("kernel")?;
    let builder = Builder::kernel(&mut module, tokens.next());
    let mut translator = Translator { tokens, builder, scope: Vec::new() };
    translator.parameters()?;
    translator.block()?;
    translator.builder.finish()?;
    Ok(module)
}

impl Translator<'_> {
    fn parameters(&mut self) -> Result<(), Error> {
        self.tokens.expect("(")?;
        while !self.tokens.eat(")") {
            let name = self.tokens.next();
            self.tokens.expect(":")?;
            let is_array = self.tokens.eat("*");
            let ty = self.ty().ok_or_else(|| Error::new(self.tokens.position(), "expected `int` or `float`"))?;
            let binding = if is_array {
                Binding::Array(self.builder.param(name, Type::ptr(AddressSpace::Global)), ty)
            } else {
                let value = self.builder.param(name, ty);
                Binding::Variable(self.builder.variable(ty, value))
            };
            self.scope.push((name, binding));
            self.tokens.eat(",");
        }
        Ok(())
    }

    fn ty(&mut self) -> Option<Type> {
        [("int", Type::I32), ("float", Type::F32)].into_iter().find(|(name, _)| self.tokens.eat(name)).map(|it| it.1)
    }

    fn block(&mut self) -> Result<(), Error> {
        let outer = self.scope.len();
        self.tokens.expect("{")?;
        while !self.tokens.eat("}") {
            self.statement()?;
        }
        self.scope.truncate(outer);
        Ok(())
    }

    fn statement(&mut self) -> Result<(), Error> {
        self.builder.set_position(self.tokens.position());
        if self.tokens.eat("if") {
            let condition = self.expression(0)?;
            self.builder.begin_if(condition);
            self.block()?;
            if self.tokens.eat("else") {
                self.builder.begin_else();
                self.block()?;
            }
            self.builder.end();
        } else if self.tokens.eat("while") {
            self.builder.begin_loop();
            let condition = self.expression(0)?;
            self.builder.break_unless(condition);
            self.block()?;
            self.builder.end();
        } else if self.tokens.eat("let") {
            let name = self.tokens.next();
            let value = self.assigned_value()?;
            let variable = self.builder.variable(self.builder.ty(value), value);
            self.scope.push((name, Binding::Variable(variable)));
        } else {
            self.assignment()?;
        }
        Ok(())
    }

    fn assignment(&mut self) -> Result<(), Error> {
        let position = self.tokens.position();
        match self.binding()? {
            Binding::Variable(variable) => {
                let value = self.assigned_value()?;
                self.builder.set(variable, value);
            }
            Binding::Array(array, ty) => {
                let (index, value) = (self.index()?, self.assigned_value()?);
                // Memory has no type in the IR, so this is the one check that the verifier cannot make for us.
                if self.builder.ty(value) != ty {
                    return Err(Error::new(position, format!("this array holds {ty}")));
                }
                self.builder.set_position(position);
                self.builder.store_element(array, index, value);
            }
        }
        Ok(())
    }

    fn assigned_value(&mut self) -> Result<Value, Error> {
        self.enclosed("=", ";")
    }

    fn index(&mut self) -> Result<Value, Error> {
        self.enclosed("[", "]")
    }

    fn enclosed(&mut self, open: &str, close: &str) -> Result<Value, Error> {
        self.tokens.expect(open)?;
        let value = self.expression(0)?;
        self.tokens.expect(close)?;
        Ok(value)
    }

    fn binding(&mut self) -> Result<Binding, Error> {
        let (position, name) = (self.tokens.position(), self.tokens.next());
        let found = self.scope.iter().rfind(|(bound, _)| *bound == name);
        found.map(|it| it.1).ok_or_else(|| Error::new(position, format!("`{name}` is not defined")))
    }

    /// An expression whose operators all bind more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Result<Value, Error> {
        let mut left = self.operand()?;
        loop {
            let (position, token) = (self.tokens.position(), self.tokens.peek());
            let Some(&(_, binding, on_ints, on_floats)) = OPERATORS.iter().find(|it| it.0 == token && it.1 > floor)
            else {
                return Ok(left);
            };
            self.tokens.next();
            let right = self.expression(binding)?;
            // If the two types differ, the error will point here.
            self.builder.set_position(position);
            left = self.builder.binary(if self.builder.ty(left).is_float() { on_floats } else { on_ints }, left, right);
        }
    }

    fn operand(&mut self) -> Result<Value, Error> {
        let (position, token) = (self.tokens.position(), self.tokens.peek());
        self.builder.set_position(position);
        Ok(if let Ok(integer) = token.parse::<i32>() {
            self.tokens.next();
            self.builder.value(Type::I32, integer)
        } else if let (Ok(float), true) = (token.parse::<f32>(), token.contains('.')) {
            self.tokens.next();
            self.builder.value(Type::F32, float)
        } else if self.tokens.eat("id") {
            self.builder.global_id(Axis::X)
        } else if let Some(ty) = self.ty() {
            let value = self.enclosed("(", ")")?;
            self.builder.convert(value, ty, true)
        } else if token == "(" {
            self.enclosed("(", ")")?
        } else {
            match self.binding()? {
                Binding::Variable(variable) => self.builder.get(variable),
                Binding::Array(array, ty) => {
                    let index = self.index()?;
                    self.builder.set_position(position);
                    self.builder.load_element(ty, array, index)
                }
            }
        })
    }
}

fn collatz_steps(start: u64) -> i32 {
    let next = |&n: &u64| (n > 1).then_some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    std::iter::successors(Some(start), next).count() as i32 - 1
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let module = translate(COLLATZ)?;
    let compiled = Compiler::new(Target::parse("gfx1100")?).compile(&module)?;
    let kernel = &compiled.kernels[0];
    println!("{}: {} bytes, {} VGPRs", kernel.name, compiled.bytes.len(), kernel.vgprs);

    let mut args = [Arg::buffer(&[0i32; 100]), Arg::buffer(&[0f32; 100]), Arg::value(0.5f32)];
    Launch::new("collatz", &[100], &[50]).run(&compiled.bytes, &mut args)?;
    let steps: Vec<i32> = args[0].to_vec();
    assert_eq!(steps, (1..=100).map(collatz_steps).collect::<Vec<_>>());
    assert_eq!(args[1].to_vec::<f32>(), steps.iter().map(|&count| count as f32 * 0.5).collect::<Vec<_>>());
    println!("27 takes {} steps", steps[26]);
    Ok(())
}

#[test]
fn gives_the_right_results() {
    main().unwrap();
}

#[test]
fn a_type_error_points_at_its_operator() {
    let source = "kernel k(out: *int) { out[id] = id + 1.5; }";
    let position = match translate(source) {
        Ok(module) => wavelift::ir::verify(&module).unwrap_err().position,
        Err(error) => error.position,
    };
    assert_eq!(position.0 as usize, source.find('+').unwrap());
}

#[cfg(feature = "debug-info")]
#[test]
fn a_stray_store_is_reported_at_its_line() {
    let module = translate("kernel k(out: *int) {\n  out[id] = 1;\n  out[id + 9] =\n 2 * id;\n}").unwrap();
    let mut compiler = Compiler::new(Target::parse("gfx1100").unwrap());
    compiler.options.debug_info = true;
    let object = compiler.compile(&module).unwrap().bytes;
    let fault = Launch::new("k", &[4], &[4]).run(&object, &mut [Arg::buffer(&[0i32; 4])]).unwrap_err().to_string();
    assert!(fault.contains("from kernel.toy:3:3, in k\n        out[id + 9] =\n"), "{fault}");
}
