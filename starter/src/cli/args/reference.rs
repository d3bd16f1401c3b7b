//! Keeps the manual's list of commands equal to the grammar.

use clap::{Arg, Command, CommandFactory};

use super::Cli;
use crate::manual::{assert_page, cell};

const HEAD: &str = "\
<!-- Generated from the code: UPDATE_MANUAL=1 cargo test --workspace --lib manual -->

# Commands

This page has every command and flag, as `waybill COMMAND --help` prints them. [Tasks](../tasks.md#exit-codes) has the exit codes.

## Options of every command
";

fn text(help: impl ToString) -> String {
    cell(help).replace('*', "\\*")
}

fn row(argument: &Arg) -> String {
    let names = argument.get_value_names().unwrap_or_default().iter().map(|name| name.as_str());
    let value = if argument.get_action().takes_values() { names.collect::<Vec<_>>().join(" ") } else { String::new() };
    let short = argument.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let flag = argument.get_long().map(|long| format!("{short}--{long} ")).unwrap_or_default();
    let mut help = argument.get_help().map(text).unwrap_or_else(|| panic!("{} has no help", argument.get_id()));
    let choices: Vec<String> = argument.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())).collect();
    if !value.is_empty() && !choices.is_empty() {
        help += &format!(". One of {}", choices.join(", "));
    }
    if let ([default], false) = (argument.get_default_values(), value.is_empty()) {
        help += &format!(" [default: {}]", default.display());
    }
    format!("| `{}` | {help} |\n", text(format!("{flag}{value}").trim()))
}

fn table(command: &Command, is_global: bool) -> String {
    let is_shown = |argument: &&Arg| {
        !argument.is_hide_set() && argument.is_global_set() == is_global && argument.get_id() != "help"
    };
    let rows: String = command.get_arguments().filter(is_shown).map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| argument | meaning |\n|---|---|\n{rows}") }
}

fn sections(parent: &mut Command) -> String {
    let section = |command: &mut Command| {
        if command.has_subcommands() {
            return sections(command);
        }
        let (usage, name) = (command.render_usage().to_string(), command.get_bin_name().unwrap());
        let aliases: String =
            command.get_visible_aliases().map(|alias| format!(" It is also called `{alias}`.")).collect();
        let after = command.get_after_help().map(|help| format!("\n\n{help}")).unwrap_or_default();
        let about = text(command.get_about().unwrap());
        format!("\n## {name}\n\n{about}.{aliases}\n\n```text\n{usage}{after}\n```\n{}", table(command, false))
    };
    parent.get_subcommands_mut().filter(|command| command.get_name() != "help").map(section).collect()
}

#[test]
fn the_manual_has_every_command_and_flag() {
    let mut cli = Cli::command();
    cli.build();
    assert_page("commands.md", |_| format!("{HEAD}{}{}", table(&cli, true), sections(&mut cli)));
}
