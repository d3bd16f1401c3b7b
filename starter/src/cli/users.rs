//! `waybill user`: who may call the HTTP API with a token.

use anyhow::ensure;
use clap::Subcommand;
use serde_json::{Value, json};
use waybill_api::Owner;

use super::session::Session;
use super::{Exit, show};
use crate::http::{is_valid_owner, new_token};

#[derive(Subcommand)]
pub enum UserCommand {
    /// Add a user, and print their token, which is shown only this once
    #[command(after_help = "Example:\n  waybill user add clerk --role sales --scope tenant_id=7")]
    Add {
        /// The user's id, which owns their tasks
        name: String,
        /// A role, which a kind's `allow` names as role:NAME
        #[arg(long, value_name = "NAME")]
        role: Vec<String>,
    },
    /// List the users
    List,
    /// Revoke a user's token; their tasks stay
    Remove {
        /// The user's id
        name: String,
    },
}

pub(super) async fn run(session: &mut Session, command: UserCommand) -> Exit {
    let service = session.ledger().await?;
    match command {
        UserCommand::Add { name, role } => {
            let (mut user, token) = (Owner::new(&name), new_token());
            (user.roles, user.scope) = (role, session.owner.scope.clone());
            ensure!(is_valid_owner(&user), "a name or a role has 1 to 255 characters, and a scope's value 1 to 1,024");
            ensure!(name != "*" && !name.starts_with("role:"), "{name} has a meaning in `allow`; choose another name");
            ensure!(!name.starts_with("feed:"), "{name} is the name of a feed's owner; choose another name");
            let is_new = service.engine.ledger.add_user(&user, &token).await?;
            ensure!(is_new, "the user {name} exists; for a new token, run `waybill user remove` first");
            if session.json {
                let mut object = as_json(&user);
                object["token"] = token.into();
                show::json(&object)?;
            } else {
                show::line(token)?;
            }
        }
        UserCommand::List => list(&service.engine.ledger.users().await?, session.json)?,
        UserCommand::Remove { name } => {
            ensure!(
                service.engine.ledger.remove_user(&name).await?,
                "there is no user {name}; `waybill user list` shows them"
            );
            show::note(format_args!("Revoked the token of {name}. Their tasks stay."));
        }
    }
    Ok(0)
}

fn list(users: &[Owner], json: bool) -> std::io::Result<()> {
    if json {
        return show::json(&users.iter().map(as_json).collect::<Vec<_>>());
    } else if users.is_empty() {
        show::note("There are no users yet. Add one with `waybill user add NAME`.");
        return Ok(());
    }
    let rows = users.iter().map(|user| vec![user.id.clone(), user.roles.join(", "), show::scope_values(&user.scope)]);
    show::text(&show::table(std::iter::once(["NAME", "ROLES", "SCOPE"].map(str::to_owned).to_vec()).chain(rows)))
}

fn as_json(user: &Owner) -> Value {
    json!({ "name": user.id, "roles": user.roles, "scope": user.scope })
}
