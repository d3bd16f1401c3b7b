//! The smallest processor. `contacts submit contacts FILE` runs it on any spreadsheet with these two columns.

use waybill::parts::Import;
use waybill::{Done, Error, Kind, PgConnection, Result, Source, Waybill, sqlx};

#[derive(serde::Serialize, serde::Deserialize)]
struct Contact {
    email: String,
    age: Option<i32>,
}

struct Contacts;

impl Import for Contacts {
    type Row = Contact;

    fn kind(&self) -> Kind {
        Kind::new("contacts")
    }

    async fn write(&self, tx: &mut PgConnection, contact: Contact, _: &Source) -> Result<Done> {
        if !contact.email.contains('@') {
            return Err(Error::reject("the email address has no @"));
        }
        sqlx::query("INSERT INTO contacts VALUES ($1, $2)").bind(contact.email).bind(contact.age).execute(tx).await?;
        Ok(Done::inserted())
    }
}

fn main() -> std::process::ExitCode {
    Waybill::new().processor(Contacts.into_processor()).main()
}
