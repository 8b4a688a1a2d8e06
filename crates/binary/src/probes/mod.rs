//! Pseudo-probes: markers of blocks and calls that clang's `-fpseudo-probe-for-profiling` leaves
//! in two sections. They name a place by its index in its function, so they survive optimization
//! better than lines do.
//!
//! [`decode`] and [`encode`] convert whole sections. [`Probes`], from [`Binary::probes`], finds
//! probes by address and decodes only the functions that are asked about.
//!
//! ```
//! use runahead_binary::LinkedAddress;
//! use runahead_binary::probes::{self, Kind};
//!
//! let main = probes::guid(b"main");
//! let mut section = main.to_le_bytes().to_vec();
//! // Two probes and no inlinees: block 1 at the symbol, and call 2 nine bytes further.
//! section.extend([2, 0, 1, 0x80, 0, 2, 0x82, 9]);
//! let symbols = |guid| (guid == main).then_some(LinkedAddress(0x1000));
//!
//! let trees = probes::decode(&section, symbols)?;
//! let call = trees[0].probes[1];
//! assert_eq!((call.index, call.kind, call.address), (2, Kind::DirectCall, LinkedAddress(0x1009)));
//! assert_eq!(probes::encode(&trees, symbols), section);
//! # Ok::<(), runahead_files::Damage>(())
//! ```
//!
//! [`Binary::probes`]: crate::Binary::probes

mod decode;
mod encode;
mod index;
mod print;
#[cfg(test)]
mod tests;

use md5::{Digest, Md5};

pub use decode::{decode, decode_descriptors};
pub use encode::{encode, encode_descriptors};
pub use index::Probes;

use crate::LinkedAddress;

/// The section of [`Descriptor`]s.
pub const DESCRIPTOR_SECTION: &str = ".pseudo_probe_desc";
/// The section of [`Tree`]s.
pub const PROBE_SECTION: &str = ".pseudo_probe";

// The byte after a probe's index.
const KIND_MASK: u8 = 0x0f;
const RESERVED: u8 = 0x10;
const SENTINEL: u8 = 0x20;
const HAS_DISCRIMINATOR: u8 = 0x40;
const DELTA: u8 = 0x80;

/// The number that stands for a function or symbol name.
pub fn guid(name: &[u8]) -> u64 {
    u128::from_le_bytes(Md5::digest(name).into()) as u64
}

/// A function that has probes, whether or not it has code of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Descriptor<'s> {
    /// The hash of its name.
    pub guid: u64,
    /// The hash of its control-flow graph, by which the compiler detects a stale profile.
    pub checksum: u64,
    /// Its linkage name.
    pub name: &'s [u8],
}

/// What a probe marks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A basic block.
    Block = 0,
    /// A call through a pointer.
    IndirectCall = 1,
    /// A call of a named function.
    DirectCall = 2,
}

/// How a probe's address is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AddressForm {
    /// As the distance from the probe before. The assembler pads one that shrank during layout.
    Delta {
        /// Bytes beyond the shortest encoding.
        padding: u8,
    },
    /// Whole, as LLVM 15 and earlier store the first probe of a section.
    Absolute,
}

/// One copy of a marker. Unrolling and inlining make several.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Probe {
    /// The instruction that it stands before.
    pub address: LinkedAddress,
    /// The function that it belongs to, as an index into [`Tree::nodes`].
    pub node: u32,
    /// Its number in that function. The entry block is 1.
    pub index: u32,
    /// What tells copies apart in a flow-sensitive build, or 0.
    pub discriminator: u32,
    /// What it marks.
    pub kind: Kind,
    /// An attribute bit that LLVM 22 gives no meaning.
    pub reserved: bool,
    /// Its block was optimized away, as LLVM 13 marked it. Look-ups by address leave it out.
    pub dangling: bool,
    /// How its address is stored.
    pub form: AddressForm,
}

impl Probe {
    /// Whether it marks its function's entry block.
    pub fn is_entry(&self) -> bool {
        self.index == 1
    }
}

/// The call that an inlined function replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CallSite {
    /// The inliner, as an index into [`Tree::nodes`].
    pub node: u32,
    /// The index that the call's probe had there, or 0 if it is unknown.
    pub index: u32,
}

/// A function, or one copy of a function inlined into it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Node {
    /// Which function.
    pub guid: u64,
    /// Where it was inlined. The first node of a tree has no call site.
    pub call_site: Option<CallSite>,
}

/// The probes of one function under one symbol. A split function has a tree for each part.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tree {
    /// The hash of the symbol's name, if it differs from the function's.
    pub sentinel: Option<u64>,
    /// The function and its inlinees, depth first.
    pub nodes: Vec<Node>,
    /// Their probes, in the order of the nodes.
    pub probes: Vec<Probe>,
}

impl Tree {
    /// The calls that were inlined to bring `node` here, innermost first.
    pub fn inline_context(&self, node: u32) -> impl Iterator<Item = CallSite> {
        let site_of = |node: u32| self.nodes[node as usize].call_site;
        std::iter::successors(site_of(node), move |site| site_of(site.node))
    }

    /// The probes of `node` itself.
    pub fn probes_of(&self, node: u32) -> &[Probe] {
        let rest = &self.probes[self.probes.partition_point(|probe| probe.node < node)..];
        &rest[..rest.partition_point(|probe| probe.node == node)]
    }
}

/// The running address, which the encoder and the decoder must keep alike.
#[derive(Debug, Clone, Copy, Default)]
struct Chain {
    address: u64,
    /// An absolute address was seen, so deltas run on from one function into the next.
    absolute: bool,
    /// The address derives from a known symbol or an absolute address.
    anchored: bool,
}

impl Chain {
    fn start_tree(&mut self, symbol: Option<LinkedAddress>) {
        if !self.absolute {
            self.address = symbol.map_or(self.address, |symbol| symbol.0);
            self.anchored = symbol.is_some();
        }
    }

    fn pass_sentinel(&mut self, guid: u64, symbol: Option<LinkedAddress>) {
        self.address = symbol.map_or(guid, |symbol| symbol.0);
        self.anchored = symbol.is_some();
    }

    fn pass_absolute(&mut self, address: u64) {
        *self = Self { address, absolute: true, anchored: true };
    }
}
