//! Where bursts end, and that no stale translation is ever reported.

use runahead_engine::{End, Rights};

use crate::{CODE, DATA, Pages, READ_EXECUTE, READ_WRITE, UD2, engine, run, start};

#[test]
fn each_kind_of_end_is_told_apart() {
    let mut engine = engine();
    for (assembly, code, end) in [
        ("inc rax; jmp back", &[0x48, 0xff, 0xc0, 0xeb, 0xfb][..], End::Full),
        ("inc qword [rbx]; jmp back", &[0x48, 0xff, 0x03, 0xeb, 0xfb], End::Full),
        ("cmp byte [rbx], 0; je back", &[0x80, 0x3b, 0x00, 0x74, 0xfb], End::Spinning),
        ("pause", &[0xf3, 0x90], End::Spinning),
        ("syscall", &[0x0f, 0x05], End::SystemCall),
        ("rdrand eax", &[0x0f, 0xc7, 0xf0], End::Unknowable),
        ("popf", &[0x9d], End::Unlisted),
        ("div ecx", &[0xf7, 0xf1], End::Trap),
        ("mov eax, [rcx]", &[0x8b, 0x01], End::Memory),
        ("mov [rip], eax", &[0x89, 0x05, 0, 0, 0, 0], End::Memory),
        ("mov eax, [rbx + 4094]", &[0x8b, 0x83, 0xfe, 0x0f, 0, 0], End::Memory),
        ("jmp rbx", &[0xff, 0xe3], End::Memory),
        ("rdtsc; jmp back", &[0x0f, 0x31, 0xeb, 0xfc], End::Full),
        ("cpuid; syscall", &[0x0f, 0xa2, 0x0f, 0x05], End::SystemCall),
    ] {
        engine.forget();
        let outcome = run(&mut engine, &start(), &mut Pages::with_code(code)).unwrap();
        assert_eq!(outcome.end, end, "{assembly}");
        assert!(
            if end == End::Full { outcome.steps == 1000 } else { outcome.steps <= 1 },
            "{assembly}"
        );
    }
}

#[test]
fn thread_variables_are_found_through_fs() {
    // mov rax, fs:[8]
    let mut pages = Pages::with_code(&[0x64, 0x48, 0x8b, 0x04, 0x25, 8, 0, 0, 0]);
    pages.put(DATA, &[0, 0, 0, 0, 0, 0, 0, 0, 42], READ_WRITE);
    let state = runahead_engine::CpuState { fs_base: DATA, ..start() };
    assert_eq!(run(&mut engine(), &state, &mut pages).unwrap().state.unwrap().general[0], 42);
}

#[test]
fn changed_code_is_never_reported_from_its_old_translation() {
    let mut engine = engine();
    for is_generated in [true, false] {
        engine.forget();
        let mut result = |value: u8| {
            let mut pages = Pages::default();
            // mov al, value
            pages.put(
                CODE,
                &[0xb0, value, UD2[0], UD2[1]],
                READ_EXECUTE.and_if(is_generated, Rights::GENERATED),
            );
            run(&mut engine, &start(), &mut pages).map(|outcome| outcome.state.unwrap().general[0])
        };
        let after_change = if is_generated { Some(2) } else { None };
        assert_eq!([1, 1, 2, 2].map(&mut result), [Some(1), Some(1), after_change, Some(2)]);
    }
}

#[test]
fn writing_to_code_that_runs_ends_the_burst() {
    let mut engine = engine();
    let all = READ_EXECUTE.and_if(true, Rights::WRITE);
    // mov byte [rip], 0x90
    let mut pages = Pages::default();
    pages.put(CODE, &[0xc6, 0x05, 0, 0, 0, 0, 0x90], all);
    assert_eq!(run(&mut engine, &start(), &mut pages).unwrap().end, End::CodeChanged);
    // mov byte [rbx], 0x90; jmp rbx
    let mut pages = Pages::with_code(&[0xc6, 0x03, 0x90, 0xff, 0xe3]);
    pages.put(DATA, &[], all);
    engine.forget();
    assert_eq!(run(&mut engine, &start(), &mut pages).unwrap().end, End::CodeChanged);
}
