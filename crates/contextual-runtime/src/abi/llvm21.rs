//! The interface of LLVM 21 and 22, which also count what runs without a context.

#![allow(private_interfaces, private_bounds)] // These are public only to C.

use core::sync::atomic::Ordering::Release;

use crate::detect;
use crate::memory::Word;
use crate::node::{Context, Key, Node};
use crate::process::{Collector, Process};
use crate::text::fail;
use crate::thread::{Thread, out_of_memory, spare, stack_position};

/// The compiler's zeroed record of a function. All but `role` is the runtime's to use.
#[repr(C)]
pub struct Function {
    guid: Word,
    _unused: Word,
    role: Word,
}

mod role {
    pub const ORDINARY: u64 = 0;
    /// Set by the compiler for a function with a `musttail` call, which never says that it returns.
    pub const NEVER_ROOT: u64 = 1;
    pub const ROOT: u64 = 2;
    pub const DETECTED_ROOT: u64 = 3;
    pub const WATCHED: u64 = 4;
}

impl Function {
    #[inline]
    fn assign(&self, role: u64, guid: u64) {
        if self.role.get() != role {
            self.guid.set(guid);
            self.role.0.store(role, Release);
        }
    }

    /// Each function learns the outcome of a detection by itself, since only then is it sure to be
    /// loaded.
    #[inline]
    fn settled_role(&self) -> u64 {
        if self.role.get() == role::WATCHED && !is_watching() {
            let is_chosen = Process::existing().is_some_and(|p| p.detector.chose(self.guid.get()));
            self.role.set(if is_chosen { role::DETECTED_ROOT } else { role::ORDINARY });
        }
        self.role.get()
    }

    #[inline]
    fn is_ordinary(&self) -> bool {
        self.role.get() <= role::NEVER_ROOT
    }
}

/// Called on entry to a root.
#[cfg_attr(abi = "21", unsafe(export_name = "__llvm_ctx_profile_start_context"))]
pub extern "C" fn start_context(root: &Function, guid: u64, counters: u32, sites: u32) -> Context {
    root.assign(role::ROOT, guid);
    Thread::current().enter_root(Key::new(guid, counters, sites), stack_position())
}

/// Called on entry to any other function.
#[cfg_attr(abi = "21", unsafe(export_name = "__llvm_ctx_profile_get_context"))]
#[unsafe(naked)]
pub extern "C" fn get_context(
    function: &Function,
    callee: u64,
    guid: u64,
    counters: u32,
    sites: u32,
) -> Context {
    super::shortcut::get_context!(
        callee: "%rsi", guid: "%rdx", counters: "%ecx", sites: "%r8d", otherwise: get_any_context
    )
}

/// The rarer the case, the further down this chain of tail calls it goes.
extern "C" fn get_any_context(
    function: &Function,
    callee: u64,
    guid: u64,
    counters: u32,
    sites: u32,
) -> Context {
    let (thread, key) = (Thread::current(), Key::new(guid, counters, sites));
    match thread.take_call(callee) {
        Some(site) => at_site(thread, site, key),
        None => without_site(function, callee, key, thread, stack_position()),
    }
}

#[inline(never)]
fn at_site(thread: &Thread, site: usize, key: Key) -> Context {
    let flat = || thread.attach().map_or_else(spare, |own| enter_flat(thread, own, key));
    thread.enter_context(site, key).unwrap_or_else(flat)
}

#[inline(always)]
fn without_site(
    function: &Function,
    callee: u64,
    key: Key,
    thread: &Thread,
    stack: u64,
) -> Context {
    if let Some(collector) = thread.collector.get() {
        let node = match thread.enclosing_root(collector, callee) {
            Some(root) => root.unhandled.find_quickly(key),
            None if function.is_ordinary() && !is_watching() => {
                collector.forest.flat.find_quickly(key)
            }
            None => None,
        };
        if let Some(node) = node {
            return node.enter_flat();
        }
    }
    without_known_node(function, callee, key, thread, stack)
}

#[inline]
fn is_watching() -> bool {
    Process::existing().is_some_and(|process| process.detector.is_watching())
}

#[inline(never)]
fn without_known_node(
    function: &Function,
    callee: u64,
    key: Key,
    thread: &Thread,
    stack: u64,
) -> Context {
    // The older interface has the GUID here, and then the number of counters.
    if !super::could_be_address(callee) && key.guid <= u32::MAX.into() {
        fail(
            b"this code is from LLVM 19 or 20, but its runtime is for 21 and 22; \
               link the one from `runahead ctx runtime --llvm 19`",
        );
    }
    let (Some(collector), Some(process)) = (thread.attach(), Process::existing()) else {
        return spare();
    };
    if thread.root.get().is_none() {
        match function.settled_role() {
            role::ORDINARY | role::WATCHED if is_watching() => {
                function.assign(role::WATCHED, key.guid);
                detect::enter(process, collector, key.guid, stack);
            }
            role::DETECTED_ROOT => return thread.enter_root(key, stack),
            _ => {}
        }
    }
    enter_flat(thread, collector, key)
}

/// Counts a call as unhandled if it is under a root, and else as flat.
#[inline]
fn enter_flat(thread: &Thread, Collector { forest, .. }: &Collector, key: Key) -> Context {
    let node = match thread.root.get() {
        Some(root) => root.unhandled.find_or_insert(&forest.arena, key, 0),
        None => forest.flat.find_or_insert(&forest.flat_arena, key, 0),
    };
    node.map_or_else(out_of_memory, Node::enter_flat)
}

/// Called before any function returns.
#[cfg_attr(abi = "21", unsafe(export_name = "__llvm_ctx_profile_release_context"))]
#[unsafe(naked)]
pub extern "C" fn release_context(function: &Function) {
    // In Rust this would set up a frame before the test, which is all that most calls do.
    core::arch::naked_asm!(
        ".p2align 4",
        "cmp qword ptr [rdi + {role}], {ordinary}",
        "ja {release}",
        "ret",
        role = const core::mem::offset_of!(Function, role),
        ordinary = const role::NEVER_ROOT,
        release = sym release,
    );
}

extern "C" fn release(function: &Function) {
    let (thread, guid, stack) = (Thread::current(), function.guid.get(), stack_position());
    match (function.settled_role(), thread.collector.get()) {
        (role::WATCHED, Some(collector)) => detect::leave(collector, guid, stack),
        (role, _) => thread.leave_root(guid, stack, role == role::ROOT),
    }
}

/// Starts counting from zero. It first detects roots for so many seconds; 0 ends a detection.
#[cfg_attr(abi = "21", unsafe(export_name = "__llvm_ctx_profile_start_collection"))]
pub extern "C" fn start_collection(detection_seconds: u32) {
    super::start_collection(detection_seconds);
}

/// An `llvm::ctx_profile::ProfileWriter`.
#[repr(C)]
pub struct Writer {
    methods: *const Methods,
}

#[repr(C)]
struct Methods {
    start_contexts: extern "C" fn(*mut Writer),
    write_root: extern "C" fn(*mut Writer, &Node, Option<&Node>, u64),
    end_contexts: extern "C" fn(*mut Writer),
    start_flat: extern "C" fn(*mut Writer),
    write_flat: extern "C" fn(*mut Writer, u64, *const Word, usize),
    end_flat: extern "C" fn(*mut Writer),
}

/// Passes all counts to a C++ writer. Returns false if they are damaged or memory is short.
///
/// # Safety
/// `writer` points to such an object.
#[cfg_attr(abi = "21", unsafe(export_name = "__llvm_ctx_profile_fetch"))]
pub unsafe extern "C" fn fetch(writer: *mut Writer) -> bool {
    let Some(snapshot) = super::snapshot() else { return false };
    // SAFETY: the caller's duty.
    let methods = unsafe { &*(*writer).methods };
    (methods.start_contexts)(writer);
    for root in snapshot.forest.roots() {
        let node = root.node();
        (methods.write_root)(writer, node, root.unhandled.list.get(), node.entries().get());
    }
    (methods.end_contexts)(writer);
    (methods.start_flat)(writer);
    for node in snapshot.flat() {
        let counters = node.counters();
        (methods.write_flat)(writer, node.key().guid, counters.as_ptr(), counters.len());
    }
    (methods.end_flat)(writer);
    true
}
