//! The state of one thread: what the compiler's code tells it, and which roots it is under.

use core::arch::{asm, global_asm};
use core::sync::atomic::Ordering::{Acquire, Relaxed};
use core::{iter, ptr};

use crate::forest::Root;
use crate::lifecycle;
use crate::memory::{Shared, Word, address_of, at};
use crate::node::{Context, Key, Link, Node};
use crate::process::{Collector, Process};

/// Bounds a walk along the running roots, which a race can link into a ring.
const MAX_NESTED_ROOTS: usize = 256;
/// As much as compiler-rt has.
const SPARE_WORDS: usize = 1 << 17;

/// Counters for when there is no memory for others.
static SPARE: [Word; SPARE_WORDS] = [const { Word(core::sync::atomic::AtomicU64::new(0)) }; _];

#[repr(C)]
pub struct Thread {
    /// The address that is being called: first by a followed caller, then by an unfollowed one.
    expected_callee: [Word; 2],
    /// The call site's link. An unfollowed caller writes bytes 4 to 11, and damages the first word.
    pub callsite: [Word; 2],
    /// The innermost running root.
    pub root: Shared<Root>,
    pub collector: Shared<Collector>,
    is_attaching: Word,
}

// Stable Rust has no thread-locals without std.
global_asm!(
    ".pushsection .tbss.runahead_ctx, \"awT\", @nobits",
    ".p2align 3",
    ".irp name, expected_callee, callsite, current_context_root",
    ".globl __llvm_ctx_profile_\\name",
    ".hidden __llvm_ctx_profile_\\name",
    ".type __llvm_ctx_profile_\\name, @object",
    ".endr",
    "__llvm_ctx_profile_expected_callee: .zero 16",
    "__llvm_ctx_profile_callsite: .zero 16",
    "__llvm_ctx_profile_current_context_root: .zero {rest}",
    ".popsection",
    rest = const size_of::<Thread>() - 32,
    options(att_syntax),
);

/// The stack pointer at the call of the exported function that this is inlined in, less a constant.
/// The library is built with frame pointers.
#[inline(always)]
pub fn stack_position() -> u64 {
    let position;
    // SAFETY: it only reads a register.
    unsafe { asm!("mov {}, rbp", out(reg) position, options(nomem, preserves_flags)) };
    position
}

/// What tells this thread from others, in every copy of the runtime.
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the ABI keeps the thread pointer there.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
    pointer
}

/// A context whose counts are lost.
#[cold]
pub fn spare() -> Context {
    Context::unfollowed(address_of(&SPARE))
}

#[cold]
pub fn out_of_memory() -> Context {
    if let Some(process) = Process::existing() {
        process.ran_out_of_memory.store(true, Relaxed);
    }
    spare()
}

impl Thread {
    #[inline(always)]
    pub fn current() -> &'static Self {
        let address;
        // SAFETY: this is the ABI's descriptor sequence, which a linker turns into a constant in a
        // program, and which needs no static TLS in a library. Some loaders spoil vector registers.
        unsafe {
            asm!(
                "leaq __llvm_ctx_profile_expected_callee@tlsdesc(%rip), %rax",
                "call *__llvm_ctx_profile_expected_callee@tlscall(%rax)",
                "addq %fs:0, %rax",
                out("rax") address,
                out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
                out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
                out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
                out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
                options(att_syntax),
            );
            at(address)
        }
    }

    /// The call site's address, if a followed caller is calling `callee`. There is none for a
    /// callback or a signal handler.
    #[inline(always)]
    pub fn take_call(&self, callee: u64) -> Option<usize> {
        // A handler that spoils this first also clears the expected callee.
        let site = self.callsite[0].0.load(Acquire) as usize;
        let is_expected = self.expected_callee[0].get() == callee;
        self.forget_call();
        is_expected.then_some(site)
    }

    /// Enters the context at a site from [`Self::take_call`], unless it is new and memory is short.
    #[inline]
    pub fn enter_context(&self, site: usize, key: Key) -> Option<Context> {
        let (arena, process) = (&self.attach()?.forest.arena, Process::existing()?);
        // If a handler jumps out between a call and its callee, the callee stays expected while
        // unfollowed callers damage the upper half of the address. They leave this trace.
        if self.callsite[1].get() != 0 {
            self.callsite[1].set(0);
            arena.holds(site, size_of::<Link>()).then_some(())?;
        }
        // SAFETY: a caller stored the address of a link in its node.
        let site: &Link = unsafe { at(site) };
        let insert = || process.admits(key.size()).then(|| site.insert(arena, key, 0))?;
        site.find(key).or_else(insert).map(Node::enter)
    }

    #[inline(always)]
    pub fn forget_call(&self) {
        self.expected_callee[0].set(0);
    }

    /// The root that a call of `callee` without a call site is under. An exception or a longjmp
    /// leaves a root without a word, but a caller that is outside every root shows it.
    #[inline(always)]
    pub fn enclosing_root(&self, collector: &Collector, callee: u64) -> Option<&'static Root> {
        let root = self.root.get()?;
        let site = (self.callsite[0].get() >> 32 | self.callsite[1].get() << 32) as usize;
        let is_direct = self.expected_callee[1].get() == callee;
        self.expected_callee[1].set(0);
        if is_direct && collector.forest.flat_arena.holds(site, 1) {
            self.root.set(None);
            return None;
        }
        Some(root)
    }

    /// The thread's collector, which its first instrumented call claims.
    #[inline]
    pub fn attach(&self) -> Option<&'static Collector> {
        self.collector.get().or_else(|| self.claim_collector())
    }

    #[cold]
    fn claim_collector(&self) -> Option<&'static Collector> {
        // This calls the C library, parts of which the program may replace with instrumented code.
        if self.is_attaching.0.swap(1, Relaxed) == 0 {
            self.collector.set(Process::get().and_then(|process| process.claim(thread_pointer())));
            if self.collector.get().is_some() {
                lifecycle::watch_thread();
            } else {
                out_of_memory();
            }
        }
        self.collector.get()
    }

    #[inline]
    fn running_roots(&self) -> impl Iterator<Item = &'static Root> {
        iter::successors(self.root.get(), |root| root.outer.get()).take(MAX_NESTED_ROOTS)
    }

    /// Enters a root. All its activations share one tree, so recursion adds no depth.
    #[inline]
    pub fn enter_root(&self, key: Key, stack: u64) -> Context {
        self.forget_call();
        let Some(collector) = self.attach() else { return spare() };
        let Some(root) = collector.forest.root(key) else { return out_of_memory() };
        let is_running = self.running_roots().any(|running| ptr::eq(running, root));
        if is_running && stack < root.stack.get() {
            root.depth.add(1);
        } else {
            if !is_running {
                root.outer.set(self.root.get());
            }
            root.depth.set(1);
            root.stack.set(stack);
            self.root.set(Some(root));
        }
        root.node().enter()
    }

    /// Leaves an activation of a root. The depth is too great if an exception skipped an inner one,
    /// and too small unless `counts_recursion`; the stack then decides.
    #[inline]
    pub fn leave_root(&self, guid: u64, stack: u64, counts_recursion: bool) {
        self.forget_call();
        let Some(root) = self.running_roots().find(|root| root.node().key().guid == guid) else {
            return;
        };
        let is_last = root.depth.get() <= 1 && (counts_recursion || stack == root.stack.get());
        if is_last || stack > root.stack.get() {
            self.root.set(root.outer.get());
        } else if counts_recursion {
            root.depth.add(u64::MAX);
        }
    }
}
