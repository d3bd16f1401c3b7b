//! `waybill` with the benchmark's processors, and the bare programs that it is measured against.

mod bare_workflow;
mod processors;
mod workbook;

use std::process::ExitCode;

use tokio::runtime::Runtime;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<ExitCode> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["bare-insert", rows] => Runtime::new()?.block_on(processors::insert_one_by_one(rows.parse()?))?,
        ["bare-worker"] => Runtime::new()?.block_on(bare_workflow::work())?,
        ["bare-workflow", id] => Runtime::new()?.block_on(bare_workflow::run(id))?,
        ["bare-read", xlsx] => println!("{}", workbook::count_cells(xlsx)?),
        ["make-xlsx", csv, xlsx] => workbook::from_csv(csv, xlsx)?,
        _ => return Ok(waybill::Waybill::new().processor(processors::TRIVIAL).processor(processors::WAITING).main()),
    }
    Ok(ExitCode::SUCCESS)
}
