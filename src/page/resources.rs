//! What a kernel takes, and which of that limits its occupancy.

use serde_json::{Value, json};
use wavelift_emu::Launch;
use wavelift_mc::object::LoadedKernel;

/// With its launch, a kernel's dynamic LDS and the real size of its work-groups count.
pub fn of(kernel: Option<&LoadedKernel>, code_size: u64, launch: Option<&Launch>) -> Value {
    let Some((target, info)) = kernel.and_then(|kernel| Some((kernel.target, kernel.info.as_ref()?))) else {
        return json!({ "code_size": code_size });
    };
    let group_size = launch.map_or(info.max_group_size, |launch| launch.block.iter().product());
    let lds = info.lds_size.saturating_add(launch.map_or(0, |launch| launch.lds));
    let limit = |name: &str, used: u32, waves_with: &dyn Fn(u32) -> u32| {
        let waves = waves_with(used);
        // Occupancy only falls as more is used, so the most that gives more waves is found bit by bit.
        let bits = (0..u32::BITS).rev().map(|bit| 1 << bit);
        let enough = bits.fold(0, |most, bit| if waves_with(most | bit) > waves { most | bit } else { most });
        json!({ "name": name, "used": used, "waves": waves, "enough": enough })
    };
    json!({
        "code_size": code_size,
        "wave_size": target.wave_size(),
        "group_size": group_size,
        "scratch_size": info.scratch_size,
        "has_dynamic_stack": info.has_dynamic_stack,
        "agprs": info.agprs,
        "sgpr_spills": info.sgpr_spills,
        "vgpr_spills": info.vgpr_spills,
        "occupancy": target.occupancy(info.vgprs, info.sgprs, lds, group_size),
        "max_occupancy": target.max_waves(),
        "limits": [
            limit("VGPRs", info.vgprs, &|vgprs| target.occupancy(vgprs, 0, 0, group_size)),
            limit("SGPRs", info.sgprs, &|sgprs| target.occupancy(0, sgprs, 0, group_size)),
            limit("bytes of LDS", lds, &|lds| target.occupancy(0, 0, lds, group_size)),
        ],
    })
}
