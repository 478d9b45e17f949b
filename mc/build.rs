//! Turns the rows in `table/` into static tables. `table/README.md` describes the rows.

#[allow(dead_code, reason = "the library uses the rest")]
#[path = "src/table/variant.rs"]
mod variant;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use variant::{ABSENT, BUCKETS, COLUMNS, Format, Forms, Variant, mnemonic_bucket};

struct Row {
    name: String,
    format: Format,
    dst: Vec<String>,
    src: Vec<String>,
    variants: [Option<Variant>; COLUMNS.len()],
    flags: Vec<String>,
    /// The `key=value` flags.
    settings: BTreeMap<String, String>,
    renames: Vec<(usize, String)>,
}

/// Every name once, end to end.
#[derive(Default)]
struct Names {
    text: String,
    starts: BTreeMap<String, usize>,
}

impl Names {
    /// The Rust expression for a name.
    fn add(&mut self, name: &str) -> String {
        let start = self.starts.entry(name.into()).or_insert_with(|| {
            self.text += name;
            self.text.len() - name.len()
        });
        format!("Name({start}, {})", name.len())
    }
}

fn main() {
    println!("cargo::rerun-if-changed=table");
    let mut rows = Vec::new();
    for format in Format::ALL {
        let path = format!("table/{format:?}.txt").to_lowercase();
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
        for (index, line) in text.lines().enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
            rows.push(parse_row(line, format).unwrap_or_else(|| panic!("{path}:{}: malformed row", index + 1)));
        }
    }
    let directory = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    let write = |name, bytes: &[u8]| fs::write(Path::new(&directory).join(name), bytes).expect("OUT_DIR is writable");
    write("opcodes.rs", opcodes(&rows).as_bytes());
    let names = &mut Names::default();
    write("rows.rs", (infos(&rows, names) + &renames(&rows, names)).as_bytes());
    write("mnemonics.rs", mnemonics(&rows, names).as_bytes());
    write("names.rs", format!("static NAMES: &str = {:?};", names.text).as_bytes());
    write("variants.bin", &variants(&rows));
    write("needs.rs", needs(&rows).as_bytes());
}

fn column_index(name: &str) -> Option<usize> {
    COLUMNS.iter().position(|column| *column == name)
}

/// Splits `8:value` into the column's index and the value.
fn change(text: &str) -> Option<(usize, &str)> {
    let (column, value) = text.split_once(':')?;
    Some((column_index(column)?, value))
}

fn parse_row(line: &str, format: Format) -> Option<Row> {
    let mut columns = line.split('|').map(str::trim);
    let name = columns.next()?.to_owned();
    let (dst, src) = columns.next()?.split_once('=')?;
    let words = |text: &str| text.split_whitespace().map(str::to_owned).collect();
    let (variants, flags, settings, renames) = Default::default();
    let mut row = Row { name, format, dst: words(dst), src: words(src), variants, flags, settings, renames };
    for word in columns.next()?.split_whitespace() {
        let (column, value) = change(word)?;
        row.variants[column..].fill(if value == "-" { None } else { Some(parse_variant(value, format)?) });
    }
    for word in columns.next().unwrap_or_default().split_whitespace() {
        parse_flag(word, &mut row)?;
    }
    for word in columns.next().unwrap_or_default().split_whitespace() {
        row.renames.push(change(word).map(|(column, name)| (column, name.to_owned()))?);
    }
    Some(row)
}

fn parse_variant(text: &str, usual: Format) -> Option<Variant> {
    let (format, number) = match text.split_once('.') {
        Some((name, number)) => {
            (Format::ALL.into_iter().find(|format| format!("{format:?}").eq_ignore_ascii_case(name))?, number)
        }
        None => (usual, text),
    };
    Some(Variant { format, number: u16::from_str_radix(number, 16).ok()?, forms: Forms::empty() })
}

fn parse_flag(word: &str, row: &mut Row) -> Option<()> {
    let (name, ranges) = word.split_once('@').unwrap_or((word, "-"));
    if let Some(form) = Forms::from_name(&name.to_uppercase()) {
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let bound = |name: &str, open| if name.is_empty() { Some(open) } else { column_index(name) };
            let variants = &mut row.variants[bound(first, 0)?..=bound(last, COLUMNS.len() - 1)?];
            variants.iter_mut().flatten().for_each(|variant| variant.forms |= form);
        }
    } else if let Some((key, value)) = word.split_once('=') {
        ["imm", "swapped", "alias", "dual", "needs"]
            .contains(&key)
            .then(|| row.settings.insert(key.into(), value.into()))?;
    } else if word == "commutes" {
        row.settings.insert("swapped".into(), row.name.clone());
    } else {
        row.flags.push(word.to_uppercase());
    }
    Some(())
}

/// The Rust expression for the type of an operand.
fn operand(text: &str, format: Format, is_source: bool) -> String {
    let (prefix, text) = text.split_once(':').unwrap_or(("", text));
    let (text, scale) = text.split_once('/').unwrap_or((text, ""));
    let name = text.trim_end_matches(['?', '~']);
    let (element, count) = name.split_once('x').unwrap_or((name, ""));
    let (value, dwords) = match element {
        "-" => return "OperandType::NONE".into(),
        "" | "addr" => ("Bits", 1),
        "mask" => ("Mask", 2),
        "i16" => ("I16", 1),
        "i32" => ("I32", 1),
        "i64" => ("I64", 2),
        "f16" => ("F16", 1),
        "bf16" => ("Bf16", 1),
        "f32" => ("F32", 1),
        "f64" => ("F64", 2),
        "2i16" => ("PackedI16", 1),
        "2f16" => ("PackedF16", 1),
        "2bf16" => ("PackedBf16", 1),
        "2f32" => ("PackedF32", 2),
        _ => panic!("unknown operand type `{name}`"),
    };
    let dwords = if count.is_empty() { dwords } else { count.parse().expect("a register count follows `x`") };
    let width = match (name, scale) {
        ("mask", _) => "Mask",
        (_, "w") => "Matrix",
        (_, "f") => "Format",
        (_, "s") => "Scales",
        ("addr", _) => "Address",
        (_, "d16") => "D16",
        _ => "Fixed",
    };
    let usual = match format {
        _ if name == "mask" => "s",
        _ if format.is_valu() && is_source => "vc",
        _ if format.is_salu() && is_source => "c",
        _ if format.is_valu() => "v",
        _ if format.is_salu() || format == Format::Smem => "s",
        _ if name == "addr" => "v",
        _ => "va",
    };
    let optional = if text.ends_with('?') || name == "addr" { "?" } else { "" };
    let accepts = [if prefix.is_empty() { usual } else { prefix }, optional].concat();
    let accepts = accepts.replace('c', "sik");
    let accepts = accepts.chars().map(|letter| match letter {
        's' => "SGPR",
        'v' => "VGPR",
        'a' => "AGPR",
        'i' => "INLINE",
        'k' => "LITERAL",
        '?' => "ABSENT",
        _ => panic!("unknown operand prefix `{prefix}`"),
    });
    let accepts = union("Accepts", accepts);
    let is_float = element.contains('f') && count.is_empty();
    let modifiers = is_source && format.is_valu() && prefix != "k" && (is_float || text.ends_with('~'));
    format!("OperandType::new(ValueType::{value}, {dwords}, Width::{width}, {accepts}, {modifiers})")
}

fn union<'a>(kind: &str, names: impl Iterator<Item = &'a str>) -> String {
    names.fold(format!("{kind}::empty()"), |all, name| format!("{all}.union({kind}::{name})"))
}

fn opcodes(rows: &[Row]) -> String {
    let constant = |(index, row): (usize, &Row)| {
        format!("/// `{}`\npub const {}: Opcode = Opcode({index});\n", row.name, row.name.to_uppercase())
    };
    rows.iter().enumerate().map(constant).collect()
}

/// The rows, after a constant for each distinct operand type and set of flags, which keeps compilation quick.
fn infos(rows: &[Row], names: &mut Names) -> String {
    let mut constants = BTreeMap::new();
    let mut constant = |kind: &'static str, value: String| {
        let next = constants.len();
        format!("C{}", constants.entry((kind, value)).or_insert(next))
    };
    let mut text = format!("static ROWS: [Info; {}] = [\n", rows.len());
    for row in rows {
        let tied = row.src.iter().position(|source| source == "tied");
        let mut slots = |operands: &[String], count, is_source| {
            let types = (0..count).map(|slot| match operands.get(slot).map_or("-", String::as_str) {
                // The tied data of an atomic is there even when nothing is returned.
                "tied" => operand(&row.dst[0].replace('?', ""), row.format, false),
                other => operand(other, row.format, is_source),
            });
            types.map(|value| constant("OperandType", value)).collect::<Vec<_>>().join(", ")
        };
        let (dst, src) = (slots(&row.dst, 2, false), slots(&row.src, 4, true));
        let flags = constant("Flags", union("Flags", row.flags.iter().map(String::as_str)));
        let immediate = row.settings.get("imm").map_or("None".into(), |name| camel_case(name));
        let swapped =
            row.settings.get("swapped").map_or("None".into(), |name| format!("Some(op::{})", name.to_uppercase()));
        let dual = row.settings.get("dual").map(|number| u8::from_str_radix(number, 16).expect("a hexadecimal opcode"));
        let own = |operands: &[String]| {
            operands.iter().rfold(0, |bits, text| bits << 1 | u8::from(text != "-" && text != "tied"))
        };
        let own_slots = own(&row.dst) | own(&row.src) << 2;
        let (name, format) = (names.add(&row.name), row.format);
        writeln!(
            text,
            "Info {{ name: {name}, format: Format::{format:?}, dst: [{dst}], src: [{src}], flags: {flags}, \
             tied: {tied:?}, immediate: Immediate::{immediate}, swapped: {swapped}, dual: {dual:?}, own_slots: {own_slots} }},"
        )
        .unwrap();
    }
    text += "];\n";
    for ((kind, value), index) in constants {
        writeln!(text, "const C{index}: {kind} = {value};").unwrap();
    }
    text
}

/// Each operation's other mnemonics, with the first column that has them, in order of both.
fn renames(rows: &[Row], names: &mut Names) -> String {
    let mut entries = String::new();
    for (index, row) in rows.iter().enumerate() {
        assert!(row.renames.is_sorted_by_key(|rename| rename.0), "{}: the renames are out of order", row.name);
        for (column, name) in &row.renames {
            writeln!(entries, "(Opcode({index}), {column}, {}),", names.add(name)).unwrap();
        }
    }
    format!("static RENAMES: &[(Opcode, u8, Name)] = &[{entries}];")
}

fn camel_case(name: &str) -> String {
    name.split(['_', '-']).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// Every mnemonic with its operation and the first column that takes it, by hash and then by that column, latest first.
fn mnemonics(rows: &[Row], text: &mut Names) -> String {
    let mut all = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        let first = row.variants.iter().position(Option::is_some).unwrap_or(0);
        let mut names: Vec<_> = row.renames.iter().map(|(column, name)| (*column, name)).collect();
        if names.first().is_none_or(|&(column, _)| column > first) || names.iter().all(|&(_, name)| *name != row.name) {
            names.push((first, &row.name));
        }
        names.extend(row.settings.get("alias").map(|name| (first, name)));
        all.extend(names.into_iter().map(|(column, name)| (name, std::cmp::Reverse(column), index)));
    }
    all.sort_by_key(|&entry| (mnemonic_bucket(entry.0), entry));
    let starts = (0..=BUCKETS).map(|bucket| all.partition_point(|entry| mnemonic_bucket(entry.0) < bucket));
    let starts: Vec<_> = starts.collect();
    let entries: String = all
        .iter()
        .map(|(name, column, index)| format!("({}, {}, Opcode({index})),\n", text.add(name), column.0))
        .collect();
    format!(
        "static MNEMONICS: &[(Name, u8, Opcode)] = &[{entries}];\nstatic BUCKET_STARTS: [u16; BUCKETS + 1] = {starts:?};"
    )
}

fn variants(rows: &[Row]) -> Vec<u8> {
    let pack = |Variant { format, number, forms }| [number as u8, (number >> 8) as u8, format as u8, forms.bits()];
    (0..COLUMNS.len())
        .flat_map(|column| rows.iter().flat_map(move |row| row.variants[column].map_or(ABSENT, pack)))
        .collect()
}

fn needs(rows: &[Row]) -> String {
    let entry =
        |(index, row): (usize, &Row)| Some(format!("({index}, Feature::{}),", camel_case(row.settings.get("needs")?)));
    format!("const NEEDS: &[(usize, Feature)] = &[{}];", rows.iter().enumerate().filter_map(entry).collect::<String>())
}
