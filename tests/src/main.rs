mod any_row;

use waybill::parts::Import;

fn main() -> std::process::ExitCode {
    // A worker in a process group of its own must not outlive a test that is killed.
    if std::env::var_os("ENDS_WITH_STDIN").is_some() {
        std::thread::spawn(|| {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            std::process::exit(1);
        });
    }
    let any_row = std::env::var_os("ANY_ROW").map(|_| any_row::AnyImport.into_processor());
    any_row.into_iter().fold(waybill_tests::scripted(), waybill::Waybill::processor).main()
}
