//! Follows the calling context through a burst.

use runahead_engine::Exit;
use runahead_recording::{ContextId, Contexts, FileOffset, Frame, Location};
use runahead_unwind::{FrameKind, Stack};
use rustc_hash::FxHashMap;

use super::places::Places;

/// Makes contexts in which no function is a caller twice, so that recursion adds none.
#[derive(Default)]
pub struct Folder {
    children: FxHashMap<(ContextId, Frame), ContextId>,
    /// The function of each context's innermost caller.
    functions: FxHashMap<ContextId, Location>,
}

impl Folder {
    /// The context of what is called from `context`, by an instruction that holds `inside` and ends
    /// `length` bytes after it.
    pub fn call(
        &mut self,
        contexts: &mut Contexts,
        places: &Places,
        context: ContextId,
        inside: Location,
        length: u64,
        tail_call: bool,
    ) -> ContextId {
        let after_call = Location { offset: FileOffset(inside.offset.0 + length), ..inside };
        let frame = Frame { after_call, tail_call };
        *self.children.entry((context, frame)).or_insert_with(|| {
            let function = places.function(inside);
            let (mut parent, mut outer) = (context, context);
            while let Some((next, _)) = contexts.split(outer) {
                if self.functions[&outer] == function {
                    parent = next;
                    break;
                }
                outer = next;
            }
            let child = contexts.child(parent, frame);
            self.functions.insert(child, function);
            child
        })
    }
}

/// A call that has not returned.
#[derive(Clone, Copy)]
struct Activation {
    /// The low half of the address at which its return address lies.
    slot: u32,
    caller: ContextId,
}

pub struct ShadowStack {
    /// That of the function that is running.
    pub context: ContextId,
    calls: Vec<Activation>,
}

impl Default for ShadowStack {
    fn default() -> Self {
        Self { context: ContextId::TRUNCATED, calls: Vec::new() }
    }
}

impl ShadowStack {
    /// Starts from the real stack. `call` gives the context of what returns to an address.
    pub fn start(
        &mut self,
        stack: &Stack<'_>,
        mut call: impl FnMut(ContextId, u64) -> Option<ContextId>,
    ) {
        self.calls.clear();
        self.context = if stack.is_complete() { ContextId::ROOT } else { ContextId::TRUNCATED };
        for frame in stack.frames.iter().rev() {
            // A caller is named by the byte before its address, but these follow no call.
            let address = frame.return_address + u64::from(frame.kind != FrameKind::Call);
            self.calls.push(Activation { slot: frame.slot as u32, caller: self.context });
            self.context = call(self.context, address).unwrap_or(ContextId::TRUNCATED);
        }
    }

    /// Follows a branch after which the stack pointer is `sp`.
    #[inline]
    pub fn follow(&mut self, exit: Exit, sp: u32, callee: Option<ContextId>) {
        let above = |call: &Activation| sp.wrapping_sub(call.slot) as i32;
        match (exit, self.calls.last()) {
            (Exit::Call, _) => {
                self.calls.push(Activation { slot: sp, caller: self.context });
                self.context = callee.unwrap_or(ContextId::TRUNCATED);
            }
            (Exit::Return, Some(call)) if above(call) == 8 => {
                self.context = call.caller;
                self.calls.pop();
            }
            (Exit::Return, _) => self.leave_frames(sp),
            (Exit::IndirectJump, Some(call)) if !(-MAX_FRAME..=0).contains(&above(call)) => {
                self.leave_frames(sp)
            }
            // A jump is a tail call only if the frame is gone.
            (_, call) if call.is_none_or(|call| above(call) == 0) => {
                self.context = callee.unwrap_or(self.context)
            }
            _ => {}
        }
    }

    /// After `longjmp`, an exception, or a switch to another stack, whose callers are not known.
    #[cold]
    fn leave_frames(&mut self, sp: u32) {
        let kept = self.calls.iter().rposition(|call| sp.wrapping_sub(call.slot) as i32 <= 0);
        match kept.filter(|&kept| kept + 1 < self.calls.len()) {
            Some(kept) if self.calls[kept].slot.wrapping_sub(sp) <= MAX_FRAME as u32 => {
                self.context = self.calls[kept + 1].caller;
                self.calls.truncate(kept + 1);
            }
            _ => *self = Self::default(),
        }
    }
}

/// A stack pointer further than this from the nearest frame is taken to be on another stack.
const MAX_FRAME: i32 = 1 << 20;
