//! Moves between lanes, and arithmetic on lane masks.

use super::row::*;

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("ds.bpermute.fi.b32", &[I32, I32], I32, "ds_bpermute_fi_b32").convergent(),
    row("permlane16.swap", &[I32.at(3), I32, flag(Field::OpSel(0)), flag(Field::OpSel(1))], I32.by(2), "v_permlane16_swap_b32").convergent(),
    row("permlane16.var", &[I32.at(3), I32, I32, flag(Field::OpSel(0)), flag(Field::OpSel(1))], I32, "v_permlane16_var_b32").convergent(),
    row("permlane32.swap", &[I32.at(3), I32, flag(Field::OpSel(0)), flag(Field::OpSel(1))], I32.by(2), "v_permlane32_swap_b32").convergent(),
    row("permlanex16.var", &[I32.at(3), I32, I32, flag(Field::OpSel(0)), flag(Field::OpSel(1))], I32, "v_permlanex16_var_b32").convergent(),
    row("s.bitreplicate", &[I32], I64, "s_bitreplicate_b64_b32").scalar(),
    row("s.quadmask", &[I32], I32, "s_quadmask_b32").scalar(),
    row("s.quadmask", &[I64], I64, "s_quadmask_b64").scalar(),
    row("s.wqm", &[I32], I32, "s_wqm_b32").scalar(),
    row("s.wqm", &[I64], I64, "s_wqm_b64").scalar(),
];
