//! From descriptors and trees to the bytes of the probe sections.

use runahead_files::{put_sleb, put_uleb};

use super::{
    AddressForm, Chain, DELTA, Descriptor, HAS_DISCRIMINATOR, Probe, RESERVED, SENTINEL, Tree,
};
use crate::LinkedAddress;

/// Encodes `.pseudo_probe_desc`.
pub fn encode_descriptors(descriptors: &[Descriptor]) -> Vec<u8> {
    let mut out = Vec::new();
    for descriptor in descriptors {
        out.extend(descriptor.guid.to_le_bytes());
        out.extend(descriptor.checksum.to_le_bytes());
        put_uleb(&mut out, descriptor.name.len() as u64);
        out.extend(descriptor.name);
    }
    out
}

/// Encodes `.pseudo_probe`. `symbols` gives the address of the symbol whose name has a hash.
///
/// The nodes and probes of each tree must be in the order that [`Tree`] describes.
pub fn encode(trees: &[Tree], mut symbols: impl FnMut(u64) -> Option<LinkedAddress>) -> Vec<u8> {
    let (mut out, mut chain) = (Vec::new(), Chain::default());
    for tree in trees {
        let mut inlinees = vec![0; tree.nodes.len()];
        for site in tree.nodes.iter().filter_map(|node| node.call_site) {
            inlinees[site.node as usize] += 1;
        }
        for ((id, node), inlinees) in (0..).zip(&tree.nodes).zip(inlinees) {
            let probes = tree.probes_of(id);
            let sentinel = tree.sentinel.filter(|_| id == 0);
            if let Some(site) = node.call_site {
                put_uleb(&mut out, site.index.into());
            }
            out.extend(node.guid.to_le_bytes());
            put_uleb(&mut out, probes.len() as u64 + u64::from(sentinel.is_some()));
            put_uleb(&mut out, inlinees);
            if let Some(symbol) = sentinel {
                out.extend([0, SENTINEL]);
                out.extend(symbol.to_le_bytes());
                chain.pass_sentinel(symbol, symbols(symbol));
            } else if id == 0 {
                chain.start_tree(symbols(node.guid));
            }
            probes.iter().for_each(|probe| put_probe(&mut out, probe, &mut chain));
        }
    }
    out
}

fn put_probe(out: &mut Vec<u8>, probe: &Probe, chain: &mut Chain) {
    let flag = |flag: u8, is_set: bool| if is_set { flag } else { 0 };
    put_uleb(out, probe.index.into());
    out.push(
        probe.kind as u8
            | flag(RESERVED, probe.reserved)
            | flag(SENTINEL, probe.dangling)
            | flag(HAS_DISCRIMINATOR, probe.discriminator != 0)
            | flag(DELTA, probe.form != AddressForm::Absolute),
    );
    match probe.form {
        AddressForm::Delta { padding } => {
            put_sleb(out, probe.address.0.wrapping_sub(chain.address) as i64, padding.into());
            chain.address = probe.address.0;
        }
        AddressForm::Absolute => {
            out.extend(probe.address.0.to_le_bytes());
            chain.pass_absolute(probe.address.0);
        }
    }
    if probe.discriminator != 0 {
        put_uleb(out, probe.discriminator.into());
    }
}
