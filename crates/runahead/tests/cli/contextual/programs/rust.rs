use std::hint::black_box;

#[unsafe(no_mangle)]
#[inline(never)]
fn leaf(x: u32) {
    assert!(black_box(x) != 5);
}

#[unsafe(no_mangle)]
#[inline(never)]
fn root(x: u32) {
    leaf(x);
}

fn main() {
    let failures = (0..10).filter(|&x| std::panic::catch_unwind(|| root(x)).is_err());
    println!("{}", failures.count());
}
