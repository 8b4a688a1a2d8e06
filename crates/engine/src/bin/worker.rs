//! The worker alone, for this crate's tests. `runahead` is its own worker.

fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    return runahead_engine::serve();
    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    std::process::ExitCode::FAILURE
}
