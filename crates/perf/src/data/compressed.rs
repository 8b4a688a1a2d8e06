//! The records of `perf record -z`: one zstd stream, cut into pieces without regard to the records
//! inside it, and never ended.

use runahead_files::{Cursor, Damage};
use ruzstd::decoding::FrameDecoder;

use super::records::{Header, Records, kind};

/// An empty last block, which makes the decoder give up the window that it holds back.
const END_OF_FRAME: [u8; 3] = [1, 0, 0];
/// The decoder keeps all that its input expands to, so it is given little at a time.
const FIRST_BITE: usize = 256;
const OUTPUT_STEP: usize = 1 << 17;

#[derive(Default)]
pub(super) struct Decompressor {
    decoder: Option<FrameDecoder>,
    input: Vec<u8>,
    output: Vec<u8>,
    /// How much of `output` holds the start of a record.
    filled: usize,
}

impl Decompressor {
    pub fn is_in_use(&self) -> bool {
        !self.output.is_empty()
    }

    pub fn add(
        &mut self,
        header: Header,
        body: &[u8],
        records: &mut Records,
    ) -> Result<(), Damage> {
        let mut cursor = Cursor::new(body);
        let size = match header.kind {
            kind::ALIGNED_COMPRESSED => cursor.u64()? as usize,
            _ => body.len(),
        };
        self.decode(cursor.bytes(size)?, records)
    }

    pub fn finish(mut self, records: &mut Records) -> Result<(), Damage> {
        let is_cut = !self.input.is_empty();
        if self.decoder.is_some() {
            self.input.clear();
            self.decode(&END_OF_FRAME, records)?;
        }
        if is_cut || self.filled > 0 { Err(Cursor::new(&[]).truncated()) } else { Ok(()) }
    }

    fn decode(&mut self, piece: &[u8], records: &mut Records) -> Result<(), Damage> {
        self.input.extend(piece);
        let (mut start, mut bite) = (0, FIRST_BITE);
        while start < self.input.len() || self.decoder.is_some() {
            let end = self.input.len().min(start + bite);
            self.output.resize(self.output.len().max(self.filled + OUTPUT_STEP), 0);
            let decoder = self.decoder.get_or_insert_with(FrameDecoder::new);
            let source = if decoder.can_collect() > 0 { &[][..] } else { &self.input[start..end] };
            let (read, written) =
                decoder.decode_from_to(source, &mut self.output[self.filled..]).map_err(
                    |error| Cursor::new(&[]).damage(format!("cannot decompress: {error}")),
                )?;
            start = end.min(start + read);
            self.filled += written;
            let is_done = decoder.is_finished() && decoder.can_collect() == 0;
            self.hand_on(records)?;
            if is_done {
                self.decoder = None;
            } else if written > 0 || (read > 0 && start < self.input.len()) {
                bite = FIRST_BITE;
            } else if end < self.input.len() {
                bite *= 2;
            } else {
                break;
            }
        }
        self.input.drain(..start);
        Ok(())
    }

    /// Hands on the records that are complete.
    fn hand_on(&mut self, records: &mut Records) -> Result<(), Damage> {
        let mut rest = &self.output[..self.filled];
        while let Some((&header, after)) = rest.split_first_chunk() {
            let header = Header::parse(header)?;
            let Some((body, after)) = after.split_at_checked(header.body_size) else { break };
            records.add(header, body)?;
            rest = after;
        }
        let (start, left) = (self.filled - rest.len(), rest.len());
        self.output.copy_within(start..self.filled, 0);
        self.filled = left;
        Ok(())
    }
}
