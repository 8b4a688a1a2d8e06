//! Every form of instruction that the engine accepts must leave the same registers, flags and
//! memory as it does on the CPU.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register, RflagsBits,
};
use runahead_engine::{CpuState, End, PAGE_SIZE, Page, PageSource, Rights};

use crate::{READ_EXECUTE, READ_WRITE, UD2, engine, native, run};

/// Registers hold addresses so low that any base, index and scale add up to one in this memory.
const START: u64 = 0x1_0000;
const LENGTH: usize = 0xe_0000;
const POINTERS: std::ops::Range<u64> = 0x1_4000..0x1_6000;
/// The last page holds the code.
const CODE: u64 = START + (LENGTH - PAGE_SIZE) as u64;

/// `mov r9, [POINTERS.start]`, before and after each case: a look-up, which must keep the flags.
const LOAD: [u8; 8] = [0x4c, 0x8b, 0x0c, 0x25, 0x00, 0x40, 0x01, 0x00];
/// `not r14`, which a taken branch skips.
const SKIPPED: [u8; 3] = [0x49, 0xf7, 0xd6];

struct Snapshot<'a> {
    bytes: &'a [u8],
    has_strayed: bool,
}

impl PageSource for Snapshot<'_> {
    fn fetch(&mut self, address: u64, page: &mut Page) -> Rights {
        let rest = self.bytes.get(address.wrapping_sub(START) as usize..);
        let Some(bytes) = rest.and_then(<[u8]>::first_chunk) else {
            self.has_strayed = true;
            return Rights::NONE;
        };
        *page = *bytes;
        if address == CODE { READ_EXECUTE } else { READ_WRITE }
    }
}

/// Random bytes in the shape of one of the encodings.
fn random_encoding(random: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(24);
    for (prefix, odds) in [(0x65, 16), (0x67, 16), (0xf0, 24)] {
        bytes.extend((random.u8(..odds) == 0).then_some(prefix));
    }
    match random.u8(..5) {
        0 => bytes.extend([
            0xc4,
            random.u8(..) & 0xe0 | random.u8(1..4),
            random.u8(..) | (0x78 * random.u8(..2)),
        ]),
        1 | 2 => bytes.extend([
            0x62,
            random.u8(..) & 0xf0 | random.choice([1, 2, 2, 2, 3, 5, 6]).unwrap(),
            random.u8(..) | 4 | (0x78 * random.u8(..2)),
            random.u8(..) & random.choice([0xff, 0x6f]).unwrap() | (8 * random.u8(..2)),
        ]),
        _ => {
            bytes.extend(random.choice([None, None, Some(0x66), Some(0xf2), Some(0xf3)]).flatten());
            bytes.extend(random.bool().then(|| random.u8(0x40..0x50)));
            bytes.extend(
                random.choice([&[][..], &[], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]]).unwrap(),
            );
        }
    }
    // The ModRM byte of a gather or a scatter must announce an index.
    let has_index = if random.u8(..4) == 0 { 0x0400 } else { 0 };
    bytes.extend((random.u128(..) & !(has_index * 3 / 4) | has_index).to_le_bytes());
    bytes
}

/// A few encodings of each form, with their displacements made to stay in bounds.
fn cases(random: &mut Rng) -> Vec<(Instruction, Vec<u8>)> {
    let decode = |bytes: &[u8]| {
        let mut decoder =
            Decoder::with_ip(64, bytes, CODE + LOAD.len() as u64, DecoderOptions::AMD);
        let instruction = decoder.decode();
        (instruction, decoder.get_constant_offsets(&instruction))
    };
    let mut counts = vec![[0_u8; 2]; Code::values().len()];
    let mut cases = Vec::new();
    for _ in 0..3_000_000 {
        let mut bytes = random_encoding(random);
        let (instruction, offsets) = decode(&bytes);
        let has_memory = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
        let count = &mut counts[instruction.code() as usize][usize::from(has_memory)];
        let is_integer = instruction.op_kinds().zip(0..).all(|(kind, operand)| {
            kind != OpKind::Register || instruction.op_register(operand).is_gpr()
        });
        let is_special = instruction.is_string_instruction() || instruction.is_vsib();
        let wanted = if is_special {
            24
        } else if is_integer {
            8
        } else {
            1
        };
        // `fs` is in use here, and these store the address of the code that ran.
        let is_unfair = instruction.segment_prefix() == Register::FS
            || matches!(
                instruction.mnemonic(),
                Mnemonic::Fnstenv | Mnemonic::Fnsave | Mnemonic::Fxsave | Mnemonic::Fxsave64
            );
        if instruction.is_invalid() || is_unfair || *count == wanted {
            continue;
        }
        *count += 1;
        bytes.truncate(instruction.len());
        let mut set = |at: usize, size: usize, value: u64| {
            bytes[at..][..size].copy_from_slice(&value.to_le_bytes()[..size])
        };
        if offsets.displacement_size() >= 4 {
            let from =
                if instruction.is_ip_rel_memory_operand() { instruction.next_ip() } else { 0 };
            set(
                offsets.displacement_offset(),
                offsets.displacement_size(),
                pointer(random).wrapping_sub(from),
            );
        }
        if instruction.op0_kind() == OpKind::NearBranch64 {
            set(offsets.immediate_offset(), offsets.immediate_size(), SKIPPED.len() as u64);
        }
        cases.push((decode(&bytes).0, bytes));
    }
    cases
}

/// Aligned, just before the end of a page, or anywhere.
fn pointer(random: &mut Rng) -> u64 {
    let address = random.u64(POINTERS);
    random.choice([address & !63, address & !63, address | 0xff8, address]).unwrap()
}

fn random_state(random: &mut Rng, instruction: &Instruction) -> CpuState {
    let mut state =
        CpuState { pc: CODE, flags: random.u64(..) & 0xcd5, gs_base: 0x140, ..CpuState::default() };
    // A locked access across cache lines would stall the whole machine.
    let is_locked = instruction.has_lock_prefix() || instruction.mnemonic() == Mnemonic::Xchg;
    state.general.fill_with(|| pointer(random) & if is_locked { !63 } else { !0 });
    if instruction.is_string_instruction() || instruction.is_loop() || instruction.is_jcx_short() {
        state.general[1] = random.choice([0, 1, random.clone().u64(..1500)]).unwrap();
        if random.bool() {
            state.general[7] = state.general[6] + random.u64(..20) - 10;
        }
    }
    for number in 0..32 {
        let mut value = [0; 64];
        random.fill(&mut value);
        if instruction.is_vsib() && number == instruction.memory_index().number() {
            value
                .chunks_mut(8)
                .for_each(|index| index.copy_from_slice(&random.u64(..5000).to_le_bytes()));
        }
        state.set_vector(number, &value);
    }
    (0..8).for_each(|number| state.set_mask(number, random.u64(..)));
    state
}

/// The flags in `rflags` that `instruction` leaves with a known value.
fn defined_flags(instruction: &Instruction) -> u64 {
    use RflagsBits as F;
    let bits =
        [(F::CF, 0), (F::PF, 2), (F::AF, 4), (F::ZF, 6), (F::SF, 7), (F::DF, 10), (F::OF, 11)];
    // A rotation through the carry by a whole turn is said to keep `OF`, and does not.
    let rotates = matches!(instruction.mnemonic(), Mnemonic::Rcl | Mnemonic::Rcr);
    let undefined = instruction.rflags_undefined() | if rotates { F::OF } else { 0 };
    bits.iter().filter(|bit| undefined & bit.0 == 0).map(|bit| 1 << bit.1).sum()
}

#[test]
fn every_accepted_form_does_what_the_cpu_does() {
    let mut random = Rng::with_seed(2027);
    let (mut engine, real) = (engine(), native::map(START, LENGTH));
    let mut noise = vec![0; LENGTH];
    random.fill(&mut noise);
    let (mut ran, mut refused) = (BTreeSet::new(), BTreeMap::new());
    for (instruction, bytes) in cases(&mut random) {
        let mut state = random_state(&mut random, &instruction);
        let target = instruction.next_ip() + SKIPPED.len() as u64;
        let mut before = noise.clone();
        let code = [&LOAD[..], &bytes, &SKIPPED, &LOAD].concat();
        if matches!(
            instruction.flow_control(),
            FlowControl::IndirectBranch | FlowControl::IndirectCall | FlowControl::Return
        ) {
            before.chunks_mut(8).for_each(|word| word.copy_from_slice(&target.to_le_bytes()));
            state.general.iter_mut().for_each(|register| *register &= !7);
            if instruction.op0_register().is_gpr64() {
                state.general[instruction.op0_register().number()] = target;
            }
        }
        let end = (CODE - START) as usize + code.len();
        before[end - code.len()..end + 2].copy_from_slice(&[&code[..], &UD2].concat());

        engine.forget();
        let mut memory = Snapshot { bytes: &before, has_strayed: false };
        let outcome = run(&mut engine, &state, &mut memory).unwrap();
        let is_done = outcome.end == End::Trap && !memory.has_strayed;
        let Some(ours) = outcome.state.filter(|state| is_done && state.pc == START + end as u64)
        else {
            refused.insert(instruction.mnemonic(), outcome.end);
            continue;
        };
        let last = native::last_instruction();
        real.copy_from_slice(&before);
        real[end..][..last.len()].copy_from_slice(&last);
        // The engine drops hints and fences, also those that this CPU lacks.
        let Some(theirs) = native::run(&state, real) else { continue };

        let case = format!("{:?} {bytes:02x?} from {:x?}", instruction.code(), state.general);
        assert_eq!(ours.general, theirs.general, "{case}");
        assert!(ours.has_same_values(&theirs), "vector registers: {case}");
        assert_eq!((ours.flags ^ theirs.flags) & defined_flags(&instruction), 0, "flags: {case}");
        // The x87 control, status and tag words, `mxcsr`, and the x87 registers.
        for part in [0..5, 24..28, 32..160] {
            assert_eq!(ours.xsave[part.clone()], theirs.xsave[part], "{case}");
        }
        let pages = real.chunks(PAGE_SIZE).zip(before.chunks(PAGE_SIZE));
        for (address, (real, before)) in (START..CODE).step_by(PAGE_SIZE).zip(pages) {
            let copy = engine.page(address);
            assert!(copy.as_ref().map_or(before, |copy| copy) == real, "page {address:x}: {case}");
        }
        ran.insert(instruction.mnemonic());
    }

    use Mnemonic::*;
    #[rustfmt::skip]
    let mut kinds = vec![
        Add, Adc, Imul, Shld, Rcl, Lea, Cmove, Sete, Lahf, Bts, Cmpxchg, Cmpxchg16b, Xadd, Xchg, Push, Pop,
        Leave, Call, Ret, Jmp, Jne, Jrcxz, Loop, Movsb, Movsq, Stosd, Lodsw, Scasb, Cmpsb, Std, Fld, Fmul,
        Fistp, Movq, Addps, Pcmpistri, Stmxcsr,
    ];
    if is_x86_feature_detected!("avx2") {
        kinds.extend([Vpaddd, Vfmadd132pd, Vpgatherdd, Vgatherqpd, Vpmaskmovd, Mulx, Shlx]);
    }
    if is_x86_feature_detected!("avx512bw") {
        kinds.extend([Vmovdqu8, Vpternlogd, Kmovq, Vpcompressd, Vpscatterdd, Vpcmpub]);
    }
    for kind in kinds {
        assert!(ran.contains(&kind), "{kind:?} never ran: {:?}", refused.get(&kind));
    }
    assert!(ran.len() > 500, "only {} mnemonics ran", ran.len());
}
