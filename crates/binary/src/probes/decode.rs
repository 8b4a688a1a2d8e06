//! From the bytes of the probe sections to descriptors and trees.

use runahead_files::{Cursor, Damage, sleb_length};

use super::{
    AddressForm, CallSite, Chain, DELTA, Descriptor, HAS_DISCRIMINATOR, KIND_MASK, Kind, Node,
    Probe, RESERVED, SENTINEL, Tree,
};
use crate::LinkedAddress;

/// Decodes `.pseudo_probe_desc`.
pub fn decode_descriptors(section: &[u8]) -> Result<Vec<Descriptor<'_>>, Damage> {
    let mut cursor = Cursor::new(section);
    let mut descriptors = Vec::new();
    while !cursor.rest().is_empty() {
        descriptors.push(Descriptor {
            guid: cursor.u64()?,
            checksum: cursor.u64()?,
            name: cursor.counted_bytes()?,
        });
    }
    Ok(descriptors)
}

/// Decodes `.pseudo_probe`. `symbols` gives the address of the symbol whose name has a hash.
pub fn decode(
    section: &[u8],
    mut symbols: impl FnMut(u64) -> Option<LinkedAddress>,
) -> Result<Vec<Tree>, Damage> {
    let mut decoder = Decoder::new(Cursor::new(section), Chain::default());
    let mut trees = Vec::new();
    while !decoder.cursor.rest().is_empty() {
        let mut tree = Tree::default();
        decoder.tree(&mut tree, &mut symbols)?;
        trees.push(tree);
    }
    Ok(trees)
}

pub(super) struct Decoder<'s> {
    pub cursor: Cursor<'s>,
    pub chain: Chain,
    /// The nodes whose inlinees are being read, each with the number still to come.
    open: Vec<(u32, usize)>,
}

impl<'s> Decoder<'s> {
    pub fn new(cursor: Cursor<'s>, chain: Chain) -> Self {
        Self { cursor, chain, open: Vec::new() }
    }

    /// Replaces `tree` with the next one. It does not recurse, so nesting has no limit.
    pub fn tree(
        &mut self,
        tree: &mut Tree,
        symbols: &mut impl FnMut(u64) -> Option<LinkedAddress>,
    ) -> Result<(), Damage> {
        tree.sentinel = None;
        tree.nodes.clear();
        tree.probes.clear();
        self.open.clear();
        let mut call_site = None;
        loop {
            let node = tree.nodes.len() as u32;
            let guid = self.cursor.u64()?;
            tree.nodes.push(Node { guid, call_site });
            let (mut probes, inlinees) = (self.cursor.count()?, self.cursor.count()?);
            if call_site.is_none() {
                if probes > 0 && self.cursor.rest().starts_with(&[0, SENTINEL]) {
                    self.cursor.bytes(2)?;
                    let symbol = self.cursor.u64()?;
                    self.chain.pass_sentinel(symbol, symbols(symbol));
                    tree.sentinel = Some(symbol);
                    probes -= 1;
                } else {
                    self.chain.start_tree(symbols(guid));
                }
            }
            for _ in 0..probes {
                tree.probes.push(self.probe(node)?);
            }
            self.open.push((node, inlinees));
            while self.open.pop_if(|open| open.1 == 0).is_some() {}
            let Some((parent, remaining)) = self.open.last_mut() else { return Ok(()) };
            *remaining -= 1;
            call_site = Some(CallSite { node: *parent, index: self.cursor.uleb32()? });
        }
    }

    #[inline]
    fn probe(&mut self, node: u32) -> Result<Probe, Damage> {
        let cursor = &mut self.cursor;
        let index = cursor.uleb32()?;
        let offset = cursor.offset();
        let flags = cursor.u8()?;
        let refuse = |cause: &'static str| Err(Damage { offset, cause: cause.into() });
        let kind = match flags & KIND_MASK {
            0 => Kind::Block,
            1 => Kind::IndirectCall,
            2 => Kind::DirectCall,
            _ => return refuse("a probe has an unknown type"),
        };
        if flags & (SENTINEL | DELTA) == SENTINEL {
            return refuse("a sentinel is not the first probe of its function");
        }
        let form = if flags & DELTA != 0 {
            let delta = cursor.sleb()?;
            self.chain.address = self.chain.address.wrapping_add_signed(delta);
            let length = cursor.offset() - offset - 1;
            AddressForm::Delta { padding: (length - sleb_length(delta)) as u8 }
        } else {
            self.chain.pass_absolute(cursor.u64()?);
            AddressForm::Absolute
        };
        Ok(Probe {
            address: LinkedAddress(self.chain.address),
            node,
            index,
            discriminator: if flags & HAS_DISCRIMINATOR != 0 { cursor.uleb32()? } else { 0 },
            kind,
            reserved: flags & RESERVED != 0,
            dangling: flags & SENTINEL != 0,
            form,
        })
    }
}
