//! Prints the hottest line of each function of a profile in any format, or of the named ones.
//!
//!     cargo run -p runahead-profile --example hottest -- PROFILE [FUNCTION…]

use std::error::Error;
use std::{env, fs};

use runahead_profile::{Profile, ReadOptions};

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = env::args().skip(1);
    let data = fs::read(args.next().ok_or("usage: hottest PROFILE [FUNCTION…]")?)?;
    let named: Vec<_> = args.map(String::into_bytes).collect();
    let functions = (!named.is_empty()).then_some(named);
    let profile = Profile::read(&data, &ReadOptions { functions, ..ReadOptions::default() })?;

    for (context, samples) in profile.hottest_first() {
        if let Some(line) = samples.lines().iter().max_by_key(|line| line.count) {
            let name = context.display(&profile.names);
            println!(
                "{name:?}: {} samples, {} at line {}",
                samples.total, line.count, line.location
            );
        }
    }
    Ok(())
}
