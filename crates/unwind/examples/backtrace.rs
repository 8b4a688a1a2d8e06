//! Prints this program's own call stack, first by the unwind tables and then without them.

use std::arch::asm;

use runahead_unwind::{CodeFile, Process, Registers, Unwinder};

/// The registers that a caller's frame can be found from. A debugger would ask ptrace for them.
#[allow(unsafe_code)]
#[inline(always)]
fn present_registers() -> Registers {
    let mut registers = Registers::default();
    let general = &mut registers.general;
    // SAFETY: this only copies registers to its outputs.
    unsafe {
        asm!(
            "mov rcx, rbx", "mov rdx, rsp", "mov rsi, rbp", "lea rax, [rip]",
            out("rax") registers.pc, out("rcx") general[3], out("rdx") general[4],
            out("rsi") general[5], options(nomem, nostack),
        );
    }
    registers
}

fn main() -> std::io::Result<()> {
    let mut unwinder = Unwinder::new();
    for (method, load) in
        [("tables", CodeFile::new as fn(_) -> _), ("instructions", CodeFile::without_tables)]
    {
        let mut process = Process::open(std::process::id(), load)?;
        let stack = unwinder.unwind(&present_registers(), &mut process);
        println!("By the {method}:");
        for frame in stack.frames {
            println!("  {:#x}, kept at {:#x}", frame.return_address, frame.slot);
        }
        println!("  {:?}", stack.end);
    }
    Ok(())
}
