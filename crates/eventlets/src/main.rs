//! The `eventlets` command.

fn main() -> std::process::ExitCode {
    eventlets::App::new().main()
}
