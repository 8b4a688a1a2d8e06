//! Decodes the pseudo-probes of each binary named, and checks that they encode to the same bytes.
//!
//!     cargo run -p runahead-binary --example reencode_probes -- ./app

use std::error::Error;

use runahead_binary::{Binary, Storage, probes};

fn main() -> Result<(), Box<dyn Error>> {
    for path in std::env::args_os().skip(1) {
        let storage = Storage::default();
        let binary = Binary::open(&storage, path.as_ref())?;
        let index = binary.probes()?.ok_or("the binary has no pseudo-probes")?;
        let [descriptor_section, probe_section] = index.sections();
        let symbols = |guid| index.symbol_address(guid);

        let descriptors = probes::decode_descriptors(descriptor_section)?;
        let trees = probes::decode(probe_section, symbols)?;
        if probes::encode_descriptors(&descriptors) != descriptor_section
            || probes::encode(&trees, symbols) != probe_section
        {
            return Err(format!("{}: the bytes differ", path.display()).into());
        }
        println!(
            "{}: {} functions, {} probes, {} sentinels; the same bytes",
            path.display(),
            descriptors.len(),
            trees.iter().map(|tree| tree.probes.len()).sum::<usize>(),
            trees.iter().filter(|tree| tree.sentinel.is_some()).count(),
        );
    }
    Ok(())
}
