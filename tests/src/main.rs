fn main() -> std::process::ExitCode {
    waybill_tests::scripted().main()
}
