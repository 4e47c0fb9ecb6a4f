//! Consistent overhead byte stuffing (COBS), a run at a time. The `cobs` crate goes byte by byte, which would set
//! the pace of file transfers.

const LONGEST_RUN: usize = 254;

pub const fn max_length(plain: usize) -> usize {
    plain + plain / LONGEST_RUN + 1
}

/// Appends `plain` in a form that has no zero.
pub fn stuff(mut plain: &[u8], out: &mut Vec<u8>) {
    loop {
        let window = &plain[..plain.len().min(LONGEST_RUN)];
        let zero = memchr::memchr(0, window);
        let run = zero.unwrap_or(window.len());
        out.push(run as u8 + 1);
        out.extend_from_slice(&window[..run]);
        plain = &plain[run + usize::from(zero.is_some())..];
        if zero.is_none() && plain.is_empty() {
            return;
        }
    }
}

/// Undoes `stuff` in place. Returns `None` if the last run is cut short.
pub fn unstuff(bytes: &mut [u8]) -> Option<&[u8]> {
    let (mut read, mut written) = (0, 0);
    while let Some(code) = bytes.get(read) {
        let (start, run) = (read + 1, usize::from(code.checked_sub(1)?));
        read = Some(start + run).filter(|end| *end <= bytes.len())?;
        bytes.copy_within(start..read, written);
        written += run;
        if run < LONGEST_RUN && read < bytes.len() {
            bytes[written] = 0;
            written += 1;
        }
    }
    Some(&bytes[..written])
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_is_what_the_cobs_crate_reads_and_writes(
            runs in prop::collection::vec(prop_oneof![0..3usize, 252..257usize, 507..511usize], 1..5),
        ) {
            let plain = runs.iter().map(|run| vec![7; *run]).collect::<Vec<_>>().join(&0);
            let mut stuffed = Vec::new();
            stuff(&plain, &mut stuffed);
            prop_assert!(!stuffed.contains(&0) && stuffed.len() <= max_length(plain.len()));
            prop_assert_eq!(&cobs::decode_vec(&stuffed).unwrap(), &plain);
            for mut stuffed in [stuffed, cobs::encode_vec(&plain)] {
                prop_assert_eq!(unstuff(&mut stuffed), Some(&plain[..]));
            }
        }
    }
}
