fn main() -> std::process::ExitCode {
    // A worker in a process group of its own must not outlive a test that is killed.
    if std::env::var_os("ENDS_WITH_STDIN").is_some() {
        std::thread::spawn(|| {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            std::process::exit(1);
        });
    }
    waybill_tests::scripted().main()
}
