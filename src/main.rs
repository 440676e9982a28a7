//! The `tflogdiff` command.

fn main() -> std::process::ExitCode {
    tflogdiff::cli::main()
}
