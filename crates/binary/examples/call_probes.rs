//! Lists the calls that one function makes, each with its probe and the functions inlined around it.
//! Only that function's probes are decoded.
//!
//!     cargo run -p runahead-binary --example call_probes -- ./app main

use std::error::Error;

use runahead_binary::{Binary, Storage};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, path, function] = &Vec::from_iter(std::env::args())[..] else {
        return Err("give a binary and the name of a function".into());
    };
    let storage = Storage::default();
    let binary = Binary::open(&storage, path.as_ref())?;
    let probes = binary.probes()?.ok_or("the binary has no pseudo-probes")?;

    for symbol in binary.symbols().related_to(function.as_bytes()) {
        for call in binary.code().within(symbol.span).filter(|found| found.flow.is_call()) {
            let Some((tree, probe)) = probes.call_at(call.address) else { continue };
            let name = |node: u32| {
                let descriptor = probes.descriptor(tree.nodes[node as usize].guid);
                descriptor.map_or(&b"?"[..], |descriptor| descriptor.name).escape_ascii()
            };
            print!("{:#x} {:?} {}:{}", call.address.0, probe.kind, name(probe.node), probe.index);
            for site in tree.inline_context(probe.node) {
                print!(", inlined at {}:{}", name(site.node), site.index);
            }
            println!();
        }
    }
    Ok(())
}
