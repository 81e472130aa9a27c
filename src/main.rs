//! The `flapsim` command.

/// mimalloc keeps objects of one size together, on huge pages, which makes a large run a fifth faster.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    flapsim::cli::main()
}
