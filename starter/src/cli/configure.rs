//! `init` and `config`, which help to write `waybill.toml`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde_json::json;
use waybill_activities::refused;
use waybill_sheets::infer::snake_case;
use waybill_tables::starting_template::{self, bare_key};

use super::args::{ConfigCommand, Init};
use super::session::Session;
use super::{Exit, show};
use crate::{built_in, config};

pub(super) async fn config(session: &mut Session, command: ConfigCommand) -> Exit {
    match command {
        ConfigCommand::Schema => format!("{:#}", config::schema()?).lines().try_for_each(show::line)?,
        ConfigCommand::Check => {
            let path =
                session.settings.config.as_ref().context("there is no waybill.toml here, and no WAYBILL_CONFIG")?;
            let config = session.settings.read_config()?;
            config.check_offers(&session.app.registry(&config)?)?;
            let mut report = json!({ "file": path });
            let mut lines = vec![format!("{} has no mistake that shows without a database.", path.display())];
            for (section, names) in config.names() {
                lines.extend((!names.is_empty()).then(|| format!("  {section}: {}", names.join(", "))));
                report[section] = names.into();
            }
            if session.json { show::json(&report)? } else { show::text(&lines)? }
        }
    }
    Ok(0)
}

pub(super) async fn init(session: &mut Session, Init { table, kind }: Init) -> Exit {
    let path = session.settings.config.clone().unwrap_or_else(|| PathBuf::from("waybill.toml"));
    session.settings.config.take_if(|path| !path.exists());
    let assembly = session.assemble(false).await?;
    let name = kind.unwrap_or_else(|| snake_case(table.rsplit('.').next().unwrap_or_default()));
    // The registry knows which names can be a kind's, and which are taken.
    let mut config = assembly.registry.kind(built_in::IMPORT)?.clone();
    config.name.clone_from(&name);
    let added = assembly.registry.clone().add_kind(config);
    ensure!(added.is_ok(), "{name:?} is taken, or is no name for a kind: give another with --kind");
    let lines = starting_template::lines(&mut *assembly.pools.business.acquire().await?, &table).await;
    let section = format!("[kinds.{}]\n{}\n", bare_key(&name), lines.map_err(refused)?.join("\n"));

    let write = || {
        let mut file = File::options().create(true).append(true).open(&path)?;
        let gap = if file.metadata()?.len() > 0 { "\n" } else { "" };
        file.write_all(format!("{gap}{section}").as_bytes())
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    match session.json {
        true => show::json(&json!({ "file": path, "kind": name }))?,
        false => show::text(&[
            format!("Added the kind {name} to {}.", path.display()),
            format!("Try it with `waybill check FILE --kind {name}`, and load with `waybill submit {name} FILE`."),
        ])?,
    }
    Ok(0)
}
