//! The state of the wave, and messages to what is outside it.

use super::row::*;

/// The 16-bit immediate of a scalar instruction.
const SIMM16: Param = I32.imm(Field::Imm(0), 16);
/// The same, where LLVM gives it as an `i16`.
const SHORT: Param = I16.imm(Field::Imm(0), 16);
/// The number of a resource of the global wave sync.
const GWS: Param = I32.in_m0();

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    // LLVM has these three for every target. The legalizer expands the counters where their instructions are missing.
    Row { fixed: &[(Field::Imm(0), 3)], ..row("debugtrap", &[], VOID, "s_trap").ordered() },
    row("readcyclecounter", &[], I64, "s_memtime").ordered(),
    row("readsteadycounter", &[], I64, "s_memrealtime").ordered(),

    row("ds.gws.barrier", &[I32, GWS], VOID, "ds_gws_barrier").memory(),
    row("ds.gws.init", &[I32, GWS], VOID, "ds_gws_init").memory(),
    row("ds.gws.sema.br", &[I32, GWS], VOID, "ds_gws_sema_br").memory(),
    row("ds.gws.sema.p", &[GWS], VOID, "ds_gws_sema_p").memory(),
    row("ds.gws.sema.release.all", &[GWS], VOID, "ds_gws_sema_release_all").memory(),
    row("ds.gws.sema.v", &[GWS], VOID, "ds_gws_sema_v").memory(),
    row("endpgm", &[], VOID, "s_endpgm").ordered(),
    row("s.decperflevel", &[SIMM16], VOID, "s_decperflevel").ordered(),
    row("s.get.waveid.in.workgroup", &[], I32, "s_get_waveid_in_workgroup").ordered(),
    row("s.getpc", &[], I64, "s_getpc_b64").scalar(),
    row("s.getreg", &[SIMM16], I32, "s_getreg_b32").ordered(),
    row("s.incperflevel", &[SIMM16], VOID, "s_incperflevel").ordered(),
    row("s.memrealtime", &[], I64, "s_memrealtime").ordered(),
    row("s.memtime", &[], I64, "s_memtime").ordered(),
    row("s.sendmsg", &[SIMM16, I32.in_m0()], VOID, "s_sendmsg").ordered(),
    row("s.sendmsg.rtn", &[I32.imm(Field::Imm(0), 8)], I32, "s_sendmsg_rtn_b32").ordered(),
    row("s.sendmsg.rtn", &[I32.imm(Field::Imm(0), 8)], I64, "s_sendmsg_rtn_b64").ordered(),
    row("s.sendmsghalt", &[SIMM16, I32.in_m0()], VOID, "s_sendmsghalt").ordered(),
    row("s.sethalt", &[SIMM16], VOID, "s_sethalt").ordered(),
    row("s.setprio", &[SHORT], VOID, "s_setprio").ordered(),
    row("s.sleep", &[SIMM16], VOID, "s_sleep").ordered(),
    row("s.sleep.var", &[I32], VOID, "s_sleep_var").ordered(),
    row("s.ttracedata", &[I32.in_m0()], VOID, "s_ttracedata").ordered(),
    row("s.ttracedata.imm", &[SHORT], VOID, "s_ttracedata_imm").ordered(),

    // These become pseudo-instructions of the machine IR, so their instructions only tell which targets have them.
    row("s.wait.dscnt", &[SHORT], VOID, "s_wait_dscnt s_waitcnt").memory(),
    row("s.wait.kmcnt", &[SHORT], VOID, "s_wait_kmcnt s_waitcnt").memory(),
    row("s.wait.loadcnt", &[SHORT], VOID, "s_wait_loadcnt s_waitcnt").memory(),
    row("s.wait.storecnt", &[SHORT], VOID, "s_wait_storecnt s_waitcnt").memory(),
    row("s.waitcnt", &[I32.imm(Field::Imm(0), 32)], VOID, "s_waitcnt").memory(),
    row("sched.barrier", &[I32.imm(Field::Imm(0), 32)], VOID, "s_nop").ordered(),
    row("sched.group.barrier", &[I32.imm(Field::Ignored, 32); 3], VOID, "s_nop").ordered(),
];
