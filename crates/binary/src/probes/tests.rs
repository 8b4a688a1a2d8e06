use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

/// Half of the small hashes name a symbol.
fn symbols(guid: u64) -> Option<LinkedAddress> {
    (guid < 4).then(|| LinkedAddress(0x1000 * guid))
}

fn probe() -> impl Strategy<Value = Probe> {
    let kind = prop::sample::select(&[Kind::Block, Kind::IndirectCall, Kind::DirectCall][..]);
    let form = prop_oneof![
        20 => Just(AddressForm::Delta { padding: 0 }),
        2 => (1..4u8).prop_map(|padding| AddressForm::Delta { padding }),
        1 => Just(AddressForm::Absolute),
    ];
    let discriminator = prop_oneof![Just(0), any::<u32>()];
    (0..0x8000u64, 1..70_000u32, discriminator, kind, any::<bool>(), form).prop_map(
        |(address, index, discriminator, kind, reserved, form)| {
            let address = LinkedAddress(address);
            let dangling = index % 16 == 0 && form != AddressForm::Absolute;
            Probe { address, node: 0, index, discriminator, kind, reserved, dangling, form }
        },
    )
}

fn tree() -> impl Strategy<Value = Tree> {
    let node = (0..8u64, 0..3usize, 0..300u32, vec(probe(), 0..4));
    (prop::option::of(0..8u64), vec(node, 1..8)).prop_map(|(sentinel, nodes)| {
        let mut tree = Tree { sentinel, ..Tree::default() };
        let mut path = Vec::new();
        for (id, (guid, levels_up, index, probes)) in (0..).zip(nodes) {
            path.truncate(path.len().saturating_sub(levels_up).max(1));
            let call_site = path.last().map(|&node| CallSite { node, index });
            tree.nodes.push(Node { guid, call_site });
            tree.probes.extend(probes.into_iter().map(|probe| Probe { node: id, ..probe }));
            path.push(id);
        }
        tree
    })
}

proptest! {
    #[test]
    fn trees_round_trip(trees in vec(tree(), 0..4)) {
        prop_assert_eq!(decode(&encode(&trees, symbols), symbols), Ok(trees));
    }

    #[test]
    fn descriptors_round_trip(fields in vec((any::<u64>(), any::<u64>(), any::<Vec<u8>>()), 0..5)) {
        let descriptors: Vec<_> = fields
            .iter()
            .map(|(guid, checksum, name)| Descriptor { guid: *guid, checksum: *checksum, name })
            .collect();
        let section = encode_descriptors(&descriptors);
        prop_assert_eq!(decode_descriptors(&section), Ok(descriptors));
    }

    #[test]
    fn every_cut_inside_a_tree_is_refused(tree in tree()) {
        let section = encode(&[tree], symbols);
        for length in 1..section.len() {
            prop_assert!(decode(&section[..length], symbols).unwrap_err().offset <= length);
        }
    }

    #[test]
    fn a_mutated_section_is_refused_or_reads_as_what_it_encodes_to(
        trees in vec(tree(), 1..3),
        rounds in vec(vec(any::<(prop::sample::Index, u8)>(), 1..4), 40),
    ) {
        let intact = encode(&trees, symbols);
        for mutations in rounds {
            let mut section = intact.clone();
            for (place, byte) in mutations {
                *place.get_mut(&mut section) = byte;
            }
            if let Err(damage) = decode_descriptors(&section) {
                prop_assert!(damage.offset <= section.len());
            }
            match decode(&section, symbols) {
                Ok(read) => prop_assert_eq!(decode(&encode(&read, symbols), symbols), Ok(read)),
                Err(damage) => prop_assert!(damage.offset <= section.len()),
            }
        }
    }
}

#[test]
fn nesting_needs_no_stack() {
    let nodes = (0..200_000u32).map(|id| Node {
        guid: 1,
        call_site: id.checked_sub(1).map(|node| CallSite { node, index: 2 }),
    });
    let trees = [Tree { nodes: nodes.collect(), ..Tree::default() }];
    assert_eq!(decode(&encode(&trees, symbols), symbols).unwrap(), trees);
}

#[test]
fn a_bad_type_is_reported_at_its_byte() {
    let section = [&[0; 8][..], &[1, 0, 1, 0x87, 0]].concat();
    let damage = decode(&section, symbols).unwrap_err();
    assert_eq!(damage.to_string(), "at byte 11: a probe has an unknown type");
}
