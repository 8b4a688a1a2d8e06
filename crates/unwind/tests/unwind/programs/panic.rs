//! Formatting, sorting, a large frame and a caught panic.

use std::hint::black_box;

#[inline(never)]
fn large(index: usize) -> u8 {
    black_box(&mut [const { std::mem::MaybeUninit::<u8>::uninit() }; 50_000]);
    black_box([1, 2])[index]
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    unsafe { std::arch::asm!(".byte 0xcd, 3") };
    let mut words: Vec<_> = (0..5).map(|n| format!("{:?}", Some(n * 7 % 5))).collect();
    words.sort();
    assert!(std::panic::catch_unwind(|| large(words.len())).is_err());
}
