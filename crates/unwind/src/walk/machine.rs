//! Runs instructions on symbolic values, following only what can locate a frame.

use iced_x86::{
    Code, Instruction, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, OpKind,
    Register,
};

use crate::registers::{CALLEE_SAVED, PRESERVED_MASK, RBP, RSP, Reg};

const RAX: Reg = 0;
pub(super) const PAGE: i32 = 4096;

/// `base + offset`. A base below 16 is that register as it was at the start of the walk. A higher
/// one stands for the stack pointer after a realignment or an `alloca`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Sum {
    pub base: u8,
    pub offset: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Value {
    Unknown,
    Constant(i32),
    Sum(Sum),
    /// The word that was at an address at the start of the walk, plus a constant.
    Loaded(Sum, i32),
}

impl Value {
    pub const fn initial(register: Reg) -> Self {
        Self::Sum(Sum { base: register, offset: 0 })
    }

    pub fn sum(self) -> Option<Sum> {
        if let Self::Sum(sum) = self { Some(sum) } else { None }
    }

    /// How far above the first stack pointer this points.
    pub fn on_stack(self) -> Option<i32> {
        self.sum().filter(|sum| sum.base == RSP).map(|sum| sum.offset)
    }

    fn plus(self, amount: i64) -> Self {
        let add = |value: i32| i32::try_from(amount.checked_add(value.into())?).ok();
        let result = match self {
            Self::Unknown => None,
            Self::Constant(value) => add(value).map(Self::Constant),
            Self::Sum(sum) => add(sum.offset).map(|offset| Self::Sum(Sum { offset, ..sum })),
            Self::Loaded(at, offset) => add(offset).map(|offset| Self::Loaded(at, offset)),
        };
        result.unwrap_or(Self::Unknown)
    }
}

/// What is known at one point of one path.
#[derive(Debug, Clone)]
pub(super) struct State {
    registers: [Value; 16],
    /// Where the first value of each of [`CALLEE_SAVED`] was stored.
    pub saved: [Option<Sum>; 6],
    /// Where a realigned frame stored the way back to the old stack, and what it stored.
    pub anchor: Option<(Sum, Value)>,
    /// What the last instruction compared the stack pointer with.
    compared: Value,
    last_base: u8,
    made_system_call: bool,
    /// The path is that of a new process or thread, so it has no caller.
    pub is_first_frame: bool,
}

impl State {
    pub fn new() -> Self {
        Self {
            registers: std::array::from_fn(|register| Value::initial(register as Reg)),
            saved: [None; 6],
            anchor: None,
            compared: Value::Unknown,
            last_base: 15,
            made_system_call: false,
            is_first_frame: false,
        }
    }

    /// As if `depth` bytes had been pushed since the start.
    pub fn at_depth(depth: i32) -> Self {
        let mut state = Self::new();
        state.set(RSP, Value::Sum(Sum { base: RSP, offset: -depth }));
        state
    }

    pub fn get(&self, register: Reg) -> Value {
        self.registers[usize::from(register)]
    }

    /// Where the first value of `rbp` was stored.
    fn saved_rbp(&self) -> Option<Sum> {
        const { assert!(CALLEE_SAVED[1] == RBP) };
        self.saved[1]
    }

    /// Whether `rbp` points at its own saved value, as after `push rbp; mov rbp, rsp`.
    pub fn has_frame_pointer(&self) -> bool {
        self.saved_rbp().is_some_and(|slot| self.get(RBP) == Value::Sum(slot))
    }

    /// How far the stack has grown since the start, if by a constant.
    pub fn depth(&self) -> Option<i32> {
        self.get(RSP).on_stack()?.checked_neg()
    }

    /// Whether the next instruction, if it is `syscall`, never comes back.
    pub fn is_about_to_exit(&self) -> bool {
        // rt_sigreturn, exit and exit_group
        matches!(self.get(RAX), Value::Constant(15 | 60 | 231))
    }

    /// Forgets what a callee may change.
    pub fn pass_call(&mut self) {
        for register in (0..16).filter(|register| PRESERVED_MASK >> register & 1 == 0) {
            // A stack probe takes the size of the frame in rax, and `sub rsp, rax` follows.
            if !(register == RAX && matches!(self.get(RAX), Value::Constant(PAGE..))) {
                self.set(register, Value::Unknown);
            }
        }
    }

    /// Goes on past a branch that is not taken. This is how a loop that probes the stack ends.
    pub fn pass_branch(&mut self, branch: &Instruction) {
        if branch.mnemonic() == Mnemonic::Jne && self.compared != Value::Unknown {
            self.set(RSP, self.compared);
        }
        self.compared = Value::Unknown;
    }

    /// Applies an instruction that goes on to the next one.
    pub fn execute(&mut self, instruction: &Instruction, info: &mut InstructionInfoFactory) {
        self.compared = Value::Unknown;
        if self.execute_exactly(instruction).is_some() {
            return;
        }
        if instruction.mnemonic() == Mnemonic::Syscall {
            self.made_system_call = true;
            self.set(RAX, Value::Unknown);
        }
        let effects = info.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE);
        for used in effects.used_registers() {
            let writes = !matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            if let Some(register) = number(used.register().full_register()).filter(|_| writes) {
                self.set(register, Value::Unknown);
            }
        }
    }

    /// `None`, with nothing changed, if the results are of no interest.
    fn execute_exactly(&mut self, instruction: &Instruction) -> Option<()> {
        let target = register_operand(instruction, 0);
        let increment = i64::from(instruction.stack_pointer_increment());
        match instruction.mnemonic() {
            Mnemonic::Push => self.push(self.operand(instruction, 0), increment),
            // A call gets here only if it calls the next instruction, to learn its address.
            Mnemonic::Pushf | Mnemonic::Pushfq | Mnemonic::Call => {
                self.push(Value::Unknown, increment);
            }
            Mnemonic::Pop if target.is_some() || instruction.op0_kind() == OpKind::Memory => {
                self.pop(target, increment);
            }
            Mnemonic::Popf | Mnemonic::Popfq => self.pop(None, increment),
            Mnemonic::Leave => {
                self.set(RSP, self.get(RBP));
                self.pop(Some(RBP), 8);
            }
            Mnemonic::Enter if instruction.immediate8_2nd() == 0 => {
                self.push(self.get(RBP), -8);
                self.set(RBP, self.get(RSP));
                self.set(RSP, self.get(RSP).plus(-i64::from(instruction.immediate16())));
            }
            Mnemonic::Mov if instruction.code() == Code::Mov_r32_imm32 => {
                let value = Value::Constant(instruction.immediate32().try_into().ok()?);
                self.set(number(instruction.op0_register().full_register())?, value);
            }
            Mnemonic::Mov if instruction.op0_kind() == OpKind::Memory => {
                self.store(self.address(instruction), self.operand(instruction, 1));
            }
            Mnemonic::Mov => self.set(target?, self.operand(instruction, 1)),
            Mnemonic::Lea => self.set(target?, self.address(instruction)),
            Mnemonic::Add | Mnemonic::Sub => {
                let Value::Constant(amount) = self.operand(instruction, 1) else { return None };
                let sign = if instruction.mnemonic() == Mnemonic::Add { 1 } else { -1 };
                self.set(target?, self.get(target?).plus(sign * i64::from(amount)));
            }
            Mnemonic::Xchg => {
                let (first, second) = (target?, register_operand(instruction, 1)?);
                let values = (self.get(first), self.get(second));
                self.set(first, values.1);
                self.set(second, values.0);
            }
            Mnemonic::Cmp => match (target?, register_operand(instruction, 1)?) {
                (RSP, other) | (other, RSP) => self.compared = self.get(other),
                _ => {}
            },
            // The ABI has a new thread mark its first frame so, right after `clone`.
            Mnemonic::Xor
                if self.made_system_call
                    && clears_frame_pointer(instruction)
                    && self.get(RBP) == Value::initial(RBP)
                    && self.saved_rbp().is_none() =>
            {
                self.is_first_frame = true;
            }
            Mnemonic::Nop | Mnemonic::Test => {}
            _ => return None,
        }
        Some(())
    }

    fn set(&mut self, register: Reg, mut value: Value) {
        if register == RSP && matches!(value, Value::Unknown | Value::Constant(_)) {
            self.last_base = self.last_base.checked_add(1).unwrap_or(16);
            value = Value::initial(self.last_base);
        }
        if value == Value::initial(register)
            && let Some(index) = CALLEE_SAVED.iter().position(|&saved| saved == register)
        {
            self.saved[index] = None;
        }
        self.registers[usize::from(register)] = value;
    }

    fn push(&mut self, value: Value, increment: i64) {
        self.set(RSP, self.get(RSP).plus(increment));
        self.store(self.get(RSP), value);
    }

    fn pop(&mut self, register: Option<Reg>, increment: i64) {
        let (top, value) = (self.get(RSP), self.load(self.get(RSP)));
        self.store(top, Value::Unknown);
        self.set(RSP, top.plus(increment));
        if let Some(register) = register {
            self.set(register, value);
        }
    }

    fn store(&mut self, address: Value, value: Value) {
        let Some(address) = address.sum() else { return };
        let is_realigned = address.base >= 16;
        let is_on_stack = is_realigned || address.base == RSP;
        for (register, slot) in CALLEE_SAVED.into_iter().zip(&mut self.saved) {
            slot.take_if(|slot| *slot == address);
            if is_on_stack && value == Value::initial(register) {
                slot.get_or_insert(address);
            }
        }
        self.anchor.take_if(|anchor| anchor.0 == address);
        if is_realigned && value.on_stack().is_some() {
            self.anchor.get_or_insert((address, value));
        }
    }

    fn load(&self, address: Value) -> Value {
        let Some(address) = address.sum() else { return Value::Unknown };
        if let Some(index) = self.saved.iter().position(|&slot| slot == Some(address)) {
            return Value::initial(CALLEE_SAVED[index]);
        }
        match self.anchor {
            Some((slot, value)) if slot == address => value,
            _ if address.base < 16 => Value::Loaded(address, 0),
            _ => Value::Unknown,
        }
    }

    fn address(&self, instruction: &Instruction) -> Value {
        let is_plain = instruction.memory_index() == Register::None
            && !matches!(instruction.segment_prefix(), Register::FS | Register::GS);
        match number(instruction.memory_base()).filter(|_| is_plain) {
            Some(base) => self.get(base).plus(instruction.memory_displacement64() as i64),
            None => Value::Unknown,
        }
    }

    fn operand(&self, instruction: &Instruction, index: u32) -> Value {
        match instruction.op_kind(index) {
            OpKind::Register => {
                register_operand(instruction, index).map_or(Value::Unknown, |r| self.get(r))
            }
            OpKind::Memory => self.load(self.address(instruction)),
            OpKind::Immediate8to64 | OpKind::Immediate32to64 | OpKind::Immediate64 => {
                Value::Constant(0).plus(instruction.immediate(index) as i64)
            }
            _ => Value::Unknown,
        }
    }
}

/// Whether this is `xor ebp, ebp`.
pub(super) fn clears_frame_pointer(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Xor
        && matches!(instruction.op0_register(), Register::EBP | Register::RBP)
        && instruction.op1_register() == instruction.op0_register()
}

fn number(register: Register) -> Option<Reg> {
    register.is_gpr64().then(|| register.number() as Reg)
}

fn register_operand(instruction: &Instruction, index: u32) -> Option<Reg> {
    number(instruction.op_register(index))
}
