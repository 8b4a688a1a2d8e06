//! The GUIDs by which contextual profiles name a binary's functions.

use rustc_hash::FxHashMap;

use crate::probes::guid;
use crate::{Binary, Flow, Symbol};

impl<'s> Binary<'s> {
    /// The symbol of each function, by its GUID in a contextual profile.
    ///
    /// A static function's GUID depends on the path that the compiler was given, so it is found only
    /// in the instrumented build, where each function starts by passing its GUID to the runtime.
    pub fn functions_by_guid(&self) -> FxHashMap<u64, &'s [u8]> {
        let functions = self.symbols().all().iter().filter(|symbol| symbol.is_function);
        let in_code = functions.clone().filter_map(|s| Some((self.first_guid(s)?, s.name)));
        in_code.chain(functions.map(|symbol| (guid(symbol.name), symbol.name))).collect()
    }

    /// The first 64-bit constant that the function passes as a second or third argument.
    fn first_guid(&self, function: &Symbol) -> Option<u64> {
        const MOVABS_RDX: u8 = 0xba;
        const MOVABS_RSI: u8 = 0xbe;
        let instructions = self.code().within(function.span);
        instructions.take_while(|instruction| instruction.flow != Flow::Return).find_map(|at| {
            match self.code().bytes(at.address)? {
                [0x48, MOVABS_RDX | MOVABS_RSI, rest @ ..] => {
                    rest.first_chunk().copied().map(u64::from_le_bytes)
                }
                _ => None,
            }
        })
    }
}
