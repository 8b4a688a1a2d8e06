//! The interface of LLVM 19 and 20, which count nothing but contexts.

#![allow(private_interfaces, private_bounds)] // These are public only to C.

use core::ffi::c_void;

use crate::memory::Word;
use crate::node::{Context, Key, Node};
use crate::process::Process;
use crate::text::fail;
use crate::thread::{Thread, out_of_memory, spare};

const FIRST_SCRATCH_COUNTERS: u64 = 500;

/// Called on entry to a root. The compiler's record of it is of no use here.
#[cfg_attr(abi = "19", unsafe(export_name = "__llvm_ctx_profile_start_context"))]
pub extern "C" fn start_context(_: &Word, guid: u64, counters: u32, sites: u32) -> Context {
    let thread = Thread::current();
    thread.forget_call();
    let Some(collector) = thread.attach() else { return spare() };
    let root = collector.forest.root(Key::new(guid, counters, sites));
    root.map_or_else(out_of_memory, |root| root.node().enter())
}

/// Called on entry to any other function.
#[cfg_attr(abi = "19", unsafe(export_name = "__llvm_ctx_profile_get_context"))]
#[unsafe(naked)]
pub extern "C" fn get_context(callee: u64, guid: u64, counters: u32, sites: u32) -> Context {
    super::shortcut::get_context!(
        callee: "%rdi", guid: "%rsi", counters: "%edx", sites: "%ecx", otherwise: get_any_context
    )
}

/// `counters` has 32 bits, unless LLVM 21's code is calling.
extern "C" fn get_any_context(callee: u64, guid: u64, counters: u64, sites: u32) -> Context {
    let thread = Thread::current();
    match (thread.take_call(callee), thread.collector.get()) {
        (Some(site), _) => at_site(thread, site, Key::new(guid, counters as u32, sites)),
        (None, Some(collector)) if counters <= collector.scratch_counters.get() => {
            Context::unfollowed(collector.scratch.get() as usize)
        }
        (None, _) => scratch(thread, guid, counters),
    }
}

#[inline(never)]
fn at_site(thread: &Thread, site: usize, key: Key) -> Context {
    let scratch = || scratch(thread, key.guid, key.counters() as u64);
    thread.enter_context(site, key).unwrap_or_else(scratch)
}

/// Each thread has counters of its own to throw away, lest they fight over cache lines.
#[cold]
fn scratch(thread: &Thread, guid: u64, counters: u64) -> Context {
    if super::could_be_address(guid) && counters > u32::MAX.into() {
        fail(
            b"this code is from LLVM 21 or later, but its runtime is for 19 and 20; \
               link the one from `runahead ctx runtime --llvm 22`",
        );
    }
    let (Some(collector), Some(process)) = (thread.attach(), Process::existing()) else {
        return spare();
    };
    let counters = u64::from(counters as u32);
    if counters > collector.scratch_counters.get() {
        let counters = (2 * counters).max(FIRST_SCRATCH_COUNTERS);
        let size = size_of::<Node>() + 8 * counters as usize;
        let Some(address) = process.arena.allocate(size) else { return spare() };
        collector.scratch.set(address as u64);
        collector.scratch_counters.set(counters);
    }
    Context::unfollowed(collector.scratch.get() as usize)
}

/// Called before a root returns.
#[cfg_attr(abi = "19", unsafe(export_name = "__llvm_ctx_profile_release_context"))]
pub extern "C" fn release_context(_: &Word) {
    Thread::current().forget_call();
}

/// Starts counting from zero.
#[cfg_attr(abi = "19", unsafe(export_name = "__llvm_ctx_profile_start_collection"))]
pub extern "C" fn start_collection() {
    super::start_collection(0);
}

/// Passes each root's tree to `write`, until that returns false.
#[cfg_attr(abi = "19", unsafe(export_name = "__llvm_ctx_profile_fetch"))]
pub extern "C" fn fetch(
    data: *mut c_void,
    write: extern "C" fn(*mut c_void, &Node) -> bool,
) -> bool {
    super::snapshot().is_some_and(|sum| sum.forest.roots().all(|root| write(data, root.node())))
}
