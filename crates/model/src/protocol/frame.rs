//! Frames on a byte stream that may carry garbage or half a frame.
//!
//! A frame is `0, COBS(nonce, JSON length, JSON, payload, CRC-32), 0`. No zero occurs inside one,
//! so the reader is back in step at the next zero, whatever came before.

use super::stuffing;
use crate::json_shape::Shape;
use crate::{Code, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const MAX_FRAME_BYTES: usize = 64 << 20;
/// The number of JSON values is limited too, because a parsed value takes far more memory than its text.
const MAX_VALUES: usize = 1_500_000;
const MAX_ENCODED_BYTES: usize = stuffing::max_length(MAX_FRAME_BYTES);

#[derive(Debug, PartialEq)]
pub struct Frame {
    /// The host chooses a nonce for each connection, so that replayed bytes of an older connection are ignored.
    pub nonce: u64,
    json: Vec<u8>,
    pub payload: Vec<u8>,
}

impl Frame {
    pub fn message<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        if self.json.len() > MAX_VALUES && Shape::of(&self.json).values > MAX_VALUES {
            return Err(serde::de::Error::custom(format!("it holds over {MAX_VALUES} values")));
        }
        serde_json::from_slice(&self.json)
    }

    /// The frame's bytes as they go on a stream.
    pub fn encoded(&self) -> Result<Vec<u8>> {
        assemble(self.nonce, &self.json, &self.payload)
    }

    fn decode(encoded: &mut [u8]) -> Option<Self> {
        let (body, checksum) = stuffing::unstuff(encoded)?.split_last_chunk::<4>()?;
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return None;
        }
        let (nonce, rest) = body.split_first_chunk::<8>()?;
        let (json_length, rest) = rest.split_first_chunk::<4>()?;
        let (json, payload) = rest.split_at_checked(u32::from_le_bytes(*json_length) as usize)?;
        Some(Self { nonce: u64::from_le_bytes(*nonce), json: json.to_vec(), payload: payload.to_vec() })
    }
}

pub fn encode(nonce: u64, message: &impl Serialize, payload: &[u8]) -> Result<Vec<u8>> {
    let json =
        serde_json::to_vec(message).map_err(|error| Error::failed(format!("cannot encode a message: {error}")))?;
    assemble(nonce, &json, payload)
}

fn assemble(nonce: u64, json: &[u8], payload: &[u8]) -> Result<Vec<u8>> {
    let mut body = [&nonce.to_le_bytes()[..], &(json.len() as u32).to_le_bytes(), json, payload, &[0; 4]].concat();
    if let Some((checked, checksum)) = body.split_last_chunk_mut() {
        *checksum = crc32fast::hash(checked).to_le_bytes();
    }
    if body.len() > MAX_FRAME_BYTES {
        let reason = format!("a message of {} bytes is over the limit of {MAX_FRAME_BYTES}", body.len());
        return Err(Error::new(Code::LimitExceeded, reason));
    }
    let mut encoded = Vec::with_capacity(stuffing::max_length(body.len()) + 2);
    encoded.push(0);
    stuffing::stuff(&body, &mut encoded);
    encoded.push(0);
    Ok(encoded)
}

#[derive(Default)]
pub struct Decoder {
    partial: Vec<u8>,
    /// Whether a frame was dropped for its size.
    pub overflowed: bool,
}

impl Decoder {
    /// Returns the frames that `bytes` complete. Whatever is not a whole, intact frame is dropped.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Vec<Frame> {
        let mut frames = Vec::new();
        while let Some(end) = memchr::memchr(0, bytes) {
            self.keep(&bytes[..end]);
            frames.extend(Frame::decode(&mut std::mem::take(&mut self.partial)));
            bytes = &bytes[end + 1..];
        }
        self.keep(bytes);
        frames
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.partial.len() + bytes.len() > MAX_ENCODED_BYTES {
            (self.partial, self.overflowed) = (Vec::new(), true);
        } else {
            self.partial.extend_from_slice(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_frame_survives_garbage_and_half_a_frame_before_it(
            garbage: Vec<u8>, payload: Vec<u8>, text: String, kept in 0.0..0.9, chunk in 1..64usize,
        ) {
            let broken = encode(1, &text, &payload).unwrap();
            let half = &broken[..(broken.len() as f64 * kept) as usize];
            let stream = [&garbage[..], half, &encode(2, &text, &payload).unwrap()].concat();
            let mut decoder = Decoder::default();
            let frames: Vec<_> = stream.chunks(chunk).flat_map(|bytes| decoder.feed(bytes)).collect();
            prop_assert_eq!(frames.len(), 1);
            prop_assert_eq!((frames[0].nonce, &frames[0].payload), (2, &payload));
            prop_assert_eq!(frames[0].message::<String>().unwrap(), text);
        }

        #[test]
        fn a_damaged_frame_is_dropped_and_never_misread(payload: Vec<u8>, place: prop::sample::Index, flip in 1..=255u8) {
            let mut stream = encode(1, &(), &payload).unwrap();
            let position = 1 + place.index(stream.len() - 2);
            stream[position] ^= flip;
            prop_assert!(Decoder::default().feed(&stream).iter().all(|frame| frame.payload == payload && frame.nonce == 1));
        }
    }

    #[test]
    fn an_endless_frame_is_not_kept() {
        let (mut decoder, block) = (Decoder::default(), vec![1; 1 << 20]);
        for _ in 0..80 {
            assert!(decoder.feed(&block).is_empty());
            assert!(decoder.partial.len() <= MAX_ENCODED_BYTES);
        }
        assert_eq!(decoder.feed(&encode(1, &(), &[]).unwrap()).len(), 1);
    }
}
