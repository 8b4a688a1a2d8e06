//! What LLVM packs into a DWARF discriminator.

/// The first field of an ordinary discriminator, and the fields after it.
fn split(bits: u32) -> (u32, u32) {
    let low = bits >> 1 & 0x1f;
    match (bits & 1 != 0, bits & 0x40 != 0) {
        (true, _) => (0, bits >> 1),
        (false, false) => (low, bits >> 7),
        (false, true) => (low | (bits >> 7 & 0x7f) << 5, bits >> 14),
    }
}

/// In a probe build, a call's discriminator holds its probe instead.
fn holds_probe(bits: u32) -> bool {
    bits & 7 == 7 && bits > 7
}

fn holds_probe_and_base(bits: u32) -> bool {
    bits & 1 << 28 != 0
}

/// The part that tells the blocks of one line apart, by which profiles are keyed.
pub(crate) fn base(bits: u32) -> u32 {
    match (holds_probe(bits), holds_probe_and_base(bits)) {
        (false, _) => split(bits).0,
        (true, true) => bits >> 16 & 7,
        (true, false) => probe_index(bits),
    }
}

/// How many iterations of the source one execution of an unrolled or vectorized copy stands for.
pub(crate) fn duplication_factor(bits: u32) -> u32 {
    split(split(bits).1).0.max(1)
}

/// The index of a call's probe.
pub(crate) fn probe_index(bits: u32) -> u32 {
    bits >> 3 & if holds_probe_and_base(bits) { 0x1fff } else { 0xffff }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_of_each_width_decode() {
        for (bits, fields) in
            [(0, (0, 1)), (2, (1, 1)), (17, (0, 4)), (0x402, (1, 4)), (0x100c2, (33, 2))]
        {
            assert_eq!((base(bits), duplication_factor(bits)), fields, "{bits:#x}");
        }
        let probe = 100 << 19 | 2 << 26 | 9 << 3 | 7;
        assert_eq!((base(probe), probe_index(probe)), (9, 9));
        let with_base = probe | 1 << 28 | 3 << 16;
        assert_eq!((base(with_base), probe_index(with_base)), (3, 9));
    }
}
