//! Calling contexts from `record` to `export --format folded`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::{Folder, Run, llvm_tool, tool};

/// `spin` is a short leaf, so a burst sees many calls and returns. `RUN` repeats its statement for
/// a fixed CPU time, so that a loaded machine gives as many bursts as an idle one.
const PRELUDE: &str = r#"
#include <stdlib.h>
#include <time.h>
#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define RUN(statement) while (clock() < CLOCKS_PER_SEC / 3) for (int i = 0; i < 1000; i++) statement
OPAQUE void spin(long turns) { while (turns--) KEEP(turns); }
"#;

const NO_TABLES: [&str; 2] = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"];

/// A recorded program.
struct Recorded {
    folder: Folder,
}

impl Recorded {
    #[track_caller]
    fn new(compiler: &Path, file: &str, source: &str, flags: &[&str]) -> Self {
        let folder = Folder::new();
        folder.compile(compiler, file, &format!("{PRELUDE}{source}"), &[&["-O2"], flags].concat());
        Self::of(folder)
    }

    /// Records the program `app` in `folder`.
    #[track_caller]
    fn of(folder: Folder) -> Self {
        folder.runahead(["record", "--overhead=300", "-o", "app.rec", "--", "./app"]).succeeds();
        Self { folder }
    }

    /// The C program as built by GCC and by clang, each with tables and without.
    fn in_every_way(source: &str, flags: &[&str]) -> impl Iterator<Item = Self> {
        [tool("gcc"), llvm_tool("clang")].into_iter().flat_map(move |compiler| {
            [&[][..], &NO_TABLES]
                .map(|tables| Self::new(&compiler, "app.c", source, &[flags, tables].concat()))
        })
    }

    fn export(&self, options: &[&str]) -> std::process::Command {
        self.folder.runahead([&["export", "app.rec", "--format", "folded"], options].concat())
    }

    #[track_caller]
    fn folded(&self, weight: &str) -> Vec<(String, u64)> {
        let text = self.export(&["--weight", weight]).succeeds().stdout;
        let lines = text.lines().map(|line| line.rsplit_once(' ').unwrap());
        lines.map(|(stack, count)| (stack.to_owned(), count.parse().unwrap())).collect()
    }

    /// Every stack under which instructions of `spin` were counted, from the frame `from` on.
    #[track_caller]
    fn ways_to_spin(&self, from: &str) -> BTreeSet<String> {
        let stacks = self.folded("instructions").into_iter().map(|line| line.0);
        let in_spin = stacks.filter(|stack| stack.ends_with(";spin"));
        in_spin
            .map(|stack| stack[stack.find(&format!(";{from};")).map_or(0, |at| at + 1)..].into())
            .collect()
    }

    /// How many stacks were taken, and how many of them are truncated.
    #[track_caller]
    fn stacks(&self) -> (u64, u64) {
        let summary = self.folder.runahead(["show", "--json", "app.rec"]).succeeds().json();
        let count = |name: &str| summary[name].as_u64().unwrap();
        (count("stacks"), count("stacks") - count("complete_stacks"))
    }

    #[track_caller]
    fn assert_complete(&self) {
        let (all, truncated) = self.stacks();
        assert!(all >= 10 && truncated <= 1 + all / 200, "{truncated} of {all} are truncated");
    }

    /// For programs that switch stacks, where a sample in mid-switch has no callers to find. What
    /// it keeps must still be right.
    #[track_caller]
    fn assert_ways_or_their_ends(&self, expected: &[&str]) {
        let (all, truncated) = self.stacks();
        assert!(truncated <= 2 + all / 10, "{truncated} of {all} are truncated");
        let mut found = self.ways_to_spin("main");
        found.retain(|way| {
            let end = way.strip_prefix("[truncated];");
            !end.is_some_and(|end| expected.iter().any(|way| way.ends_with(end)))
        });
        assert_eq!(found, expected.iter().map(|way| way.to_string()).collect());
    }

    /// Each of `expected` must have been seen, and nothing else but `allowed`.
    #[track_caller]
    fn assert_ways(&self, from: &str, expected: &[&str], allowed: &[&str]) {
        self.assert_complete();
        let mut found = self.ways_to_spin(from);
        found.retain(|way| !allowed.contains(&way.as_str()));
        assert_eq!(found, expected.iter().map(|way| way.to_string()).collect());
    }
}

#[test]
fn time_and_instructions_go_to_the_right_caller() {
    let source = "
        OPAQUE void light(void) { spin(1000); KEEP(0); }
        OPAQUE void heavy(void) { spin(3000); KEEP(0); }
        int main(void) { RUN({ light(); heavy(); }); }";
    for recorded in Recorded::in_every_way(source, &[]) {
        recorded.assert_ways("main", &["main;heavy;spin", "main;light;spin"], &[]);
        let under = |weight, caller| -> f64 {
            let lines = recorded.folded(weight).into_iter();
            let wanted = |stack: &str| stack.starts_with("_start;") && stack.contains(caller);
            lines.filter(|line| wanted(&line.0)).map(|line| line.1 as f64).sum()
        };
        let ratio = under("instructions", ";heavy;") / under("instructions", ";light;");
        assert!((2.5..3.5).contains(&ratio), "{ratio}");
        assert!((0.1e9..1e9).contains(&under("time", ";main;")), "{}", under("time", ";main;"));
    }
}

#[test]
fn tail_callers_stay_in_the_context_until_the_return() {
    let source = "
        void (*volatile pointer)(long) = spin;
        OPAQUE void second(long turns) { pointer(turns + 1); }
        OPAQUE void first(long turns) { second(turns + 1); }
        int main(void) { RUN({ first(100 + i % 2); spin(100); }); }";
    for recorded in Recorded::in_every_way(source, &[]) {
        // A burst that starts behind a jump cannot know of it.
        recorded.assert_ways(
            "main",
            &["main;first;second;spin", "main;spin"],
            &["main;second;spin"],
        );
    }
}

#[test]
fn a_cold_part_is_no_tail_call() {
    let source = "
        OPAQUE __attribute__((cold)) void rare(void) { spin(100); KEEP(0); }
        OPAQUE void split(int i) { if (i % 2) { rare(); rare(); } spin(100); KEEP(0); }
        int main(void) { RUN(split(i)); }";
    for recorded in Recorded::in_every_way(source, &[]) {
        recorded.assert_ways("main", &["main;split;rare;spin", "main;split;spin"], &[]);
    }
}

#[test]
fn longjmp_leaves_the_frames_that_it_skips() {
    let source = "
        #include <setjmp.h>
        jmp_buf target;
        OPAQUE void inner(void) { spin(100); longjmp(target, 1); }
        OPAQUE void outer(void) { inner(); KEEP(0); }
        OPAQUE void after(void) { spin(100); KEEP(0); }
        OPAQUE void guard(void) { if (!setjmp(target)) outer(); after(); KEEP(0); }
        int main(void) { RUN({ guard(); spin(100); }); }";
    for recorded in Recorded::in_every_way(source, &[]) {
        let ways = ["main;guard;after;spin", "main;guard;outer;inner;spin", "main;spin"];
        recorded.assert_ways_or_their_ends(&ways);
    }
}

#[test]
fn an_exception_leaves_the_frames_that_it_unwinds() {
    let source = "
        namespace app {
        struct Guard { OPAQUE ~Guard() { spin(100); KEEP(0); } };
        OPAQUE void inner(int i) { spin(100); if (i >= 0) throw i; }
        OPAQUE void outer(int i) { Guard guard; inner(i); }
        OPAQUE void handle() { spin(100); KEEP(0); }
        OPAQUE void attempt(int i) { try { outer(i); } catch (int) { handle(); } KEEP(0); }
        }
        int main() { RUN({ app::attempt(i); spin(100); }); }";
    for compiler in [tool("g++"), llvm_tool("clang++")] {
        let ways = [
            "main;app::attempt;app::handle;spin",
            "main;app::attempt;app::outer;app::Guard::~Guard;spin",
            "main;app::attempt;app::outer;app::inner;spin",
            "main;spin",
        ];
        Recorded::new(&compiler, "app.cpp", source, &[]).assert_ways_or_their_ends(&ways);
    }
}

#[test]
fn recursion_is_folded_and_unfolds_on_return() {
    let source = "
        void walk(unsigned long path, int depth);
        OPAQUE void left(unsigned long path, int depth) { walk(path, depth); KEEP(0); }
        OPAQUE void right(unsigned long path, int depth) { walk(path, depth); KEEP(0); }
        OPAQUE void walk(unsigned long path, int depth) {
            path = path * 6364136223846793005 + 1;
            if (depth == 0) spin(100);
            else if (path >> 63) left(path, depth - 1);
            else right(path, depth - 1);
            KEEP(0);
        }
        OPAQUE void after(void) { spin(100); KEEP(0); }
        int main(void) { RUN({ walk(rand(), i % 100 ? i : 20000); after(); }); }";
    let recorded = Recorded::new(&tool("gcc"), "app.c", source, &[]);
    recorded.assert_complete();
    let ways = recorded.ways_to_spin("main");
    let is_possible = |way: &String| {
        let rest = way.replace("walk;left;", "").replace("walk;right;", "");
        rest == "main;walk;spin" || way == "main;after;spin"
    };
    assert!((2..50).contains(&ways.len()) && ways.iter().all(is_possible), "{ways:#?}");
    // Unfolded, it would take megabytes. A burst in the loader adds some kilobytes.
    assert!(fs::metadata(recorded.folder.join("app.rec")).unwrap().len() < 100_000);
}

#[test]
fn a_signal_handler_on_its_own_stack_has_the_interrupted_callers() {
    let source = "
        #include <signal.h>
        OPAQUE void handler(int signal) { spin(100000); KEEP(0); }
        OPAQUE void raiser(void) { raise(SIGUSR1); KEEP(0); }
        int main(void) {
            sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, 0);
            sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
            RUN(raiser());
        }";
    let recorded = Recorded::new(&tool("gcc"), "app.c", source, &[]);
    recorded.assert_complete();
    let ways = recorded.ways_to_spin("main");
    let is_right = |way: &String| way.starts_with("main;raiser;") && way.ends_with(";handler;spin");
    assert!(!ways.is_empty() && ways.iter().all(is_right), "{ways:#?}");
}

#[test]
fn coroutines_keep_their_own_stacks() {
    // Like fiber libraries, this switches with no system call, so bursts run through it.
    let source = r#"
        void switch_stacks(void **from, void *to), trampoline(void);
        __asm__(".text\n.type switch_stacks, @function\nswitch_stacks:"
                "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15;"
                "mov %rsp, (%rdi); mov %rsi, %rsp;"
                "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
                ".size switch_stacks, . - switch_stacks\n"
                ".type trampoline, @function\ntrampoline: xor %ebp, %ebp; call *%rbx; ud2\n"
                ".size trampoline, . - trampoline");
        void *main_sp, *fiber_sp;
        OPAQUE void produce(void) { spin(300); switch_stacks(&fiber_sp, main_sp); KEEP(0); }
        OPAQUE void fiber(void) { for (;;) produce(); }
        OPAQUE void consume(void) { switch_stacks(&main_sp, fiber_sp); spin(300); KEEP(0); }
        int main(void) {
            void **top = (void **)malloc(1 << 20) + (1 << 16);
            top[-1] = trampoline, top[-3] = fiber, fiber_sp = top - 7;
            RUN(consume());
        }"#;
    let recorded = Recorded::new(&tool("gcc"), "app.c", source, &[]);
    let ways = ["main;consume;spin", "trampoline;fiber;produce;spin"];
    recorded.assert_ways_or_their_ends(&ways);
}

#[test]
fn openmp_workers_reach_their_first_frame() {
    let source = r#"
        OPAQUE void work(void) { RUN(spin(1000)); }
        int main(void) {
            _Pragma("omp parallel num_threads(3)") { work(); KEEP(0); }
        }"#;
    for recorded in Recorded::in_every_way(source, &["-fopenmp"]) {
        recorded.assert_complete();
        let ways = recorded.ways_to_spin("nothing");
        assert!(ways.iter().all(|way| way.ends_with(";work;spin")), "{ways:#?}");
        assert!(ways.iter().any(|way| !way.starts_with("_start;")), "{ways:#?}");
    }
}

#[test]
fn rust_frames_are_demangled_and_inlined_ones_shown() {
    let source = "
        use std::hint::black_box;
        #[inline(never)]
        #[unsafe(no_mangle)]
        fn spin(turns: u32) { let mut left = turns; while left > 0 { left -= 1; unsafe { std::arch::asm!(\"\") } } }
        #[inline(always)]
        fn inlined(turns: u32) { spin(turns); black_box(0); }
        fn main() { for _ in 0..300_000 { inlined(black_box(2000)) } }";
    for tables in [&[][..], &["-Cpanic=abort", "-Cforce-unwind-tables=no"]] {
        let folder = Folder::new();
        folder.compile(&tool("rustc"), "app.rs", source, &[&["-O", "-g"], tables].concat());
        Recorded::of(folder).assert_ways("app::main", &["app::main;app::inlined;spin"], &[]);
    }
}

#[test]
fn a_smashed_stack_is_marked_and_counted() {
    let source = "
        OPAQUE void smash(void) {
            ((void *volatile *)__builtin_frame_address(0))[1] = (void *)0x4141414141414141;
            RUN(spin(1000));
            _Exit(0);
        }
        int main(void) { smash(); KEEP(0); }";
    let recorded = Recorded::new(&tool("gcc"), "app.c", source, &[]);
    let (all, truncated) = recorded.stacks();
    // Those from before `smash`, as in the loader, are whole.
    assert!(truncated * 2 > all, "{truncated} of {all} are truncated");
    assert_eq!(Vec::from_iter(recorded.ways_to_spin("main")), ["[truncated];smash;spin"]);
}
