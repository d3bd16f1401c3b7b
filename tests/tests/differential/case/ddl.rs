//! The statements that make the target `t` and its `twin`, in the first schema of the search path.

use super::{Column, FIRST_DRAWN, Feature, Key, Row, Table, Unique};
use crate::twin::literal;

/// In the order in which they fire.
const TRIGGERS: [(Feature, &str); 8] = [
    (Feature::CastingTrigger, "casts"),
    (Feature::LoweringTrigger, "lowers"),
    (Feature::FixingTrigger, "fixes"),
    (Feature::RefusingTrigger, "refuses"),
    (Feature::SpoilingTrigger, "spoils"),
    (Feature::StampingTrigger, "stamps"),
    (Feature::StrayingTrigger, "strays"),
    (Feature::SwallowingTrigger, "swallows"),
];

const OWNERS: &str = "CREATE TABLE owners (id text PRIMARY KEY, name ext.citext UNIQUE);
CREATE TRIGGER names BEFORE INSERT ON owners FOR EACH ROW EXECUTE FUNCTION ext.names();
INSERT INTO owners (name) VALUES ('Ada'), ('Bob');
GRANT SELECT, INSERT ON owners TO importer;
";

impl Table {
    pub fn create_target(&self, stored: &[Row]) -> String {
        let timing = if self.has(Feature::DeferredReferences) { " DEFERRABLE INITIALLY DEFERRED" } else { "" };
        let grants = if self.has(Feature::InsertOnlyRole) {
            "GRANT INSERT ON t TO importer;"
        } else if self.has(Feature::ColumnGrant) {
            "GRANT ALL ON t TO importer; GRANT SELECT (id, tenant_id) ON ext.sites TO importer;"
        } else {
            "GRANT ALL ON t TO importer; GRANT SELECT ON ext.sites TO importer;"
        };
        let mut statements = self.create("t", stored, timing, timing) + grants;
        if self.has(Feature::Lookup) {
            statements = format!("{OWNERS}{statements}");
        }
        if self.key == Key::Serial {
            statements += &format!(
                "\nCOMMIT; CREATE SEQUENCE ids OWNED BY t.id START {FIRST_DRAWN}; GRANT ALL ON ids TO importer;
ALTER TABLE ONLY t ALTER id SET DEFAULT nextval('ids');"
            );
        }
        statements
    }

    /// The twin's rows come one by one, so only a reference to the twin itself waits for the commit.
    pub fn create_twin(&self, stored: &[Row]) -> String {
        format!("{}GRANT ALL ON twin TO importer;", self.create("twin", stored, "", " DEFERRABLE INITIALLY DEFERRED"))
    }

    fn create(&self, name: &str, stored: &[Row], site_timing: &str, parent_timing: &str) -> String {
        let tenant = if self.has(Feature::TenantInKey) { "tenant_id, " } else { "" };
        let mut parts: Vec<String> = self.columns().iter().map(definition).collect();
        let optional = [
            (self.has(Feature::Lookup) && name == "t", "FOREIGN KEY (owner) REFERENCES owners".into()),
            (self.key.is_primary() || self.key == Key::Serial, format!("PRIMARY KEY ({tenant}id)")),
            (self.key == Key::NullPart, format!("UNIQUE NULLS NOT DISTINCT ({tenant}id, part)")),
            (self.key == Key::Generated, "no bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY".into()),
            (self.has(Feature::StampingTrigger), "updated_at timestamptz NOT NULL DEFAULT now()".into()),
            (self.has(Feature::Checks), "CHECK (qty >= 0), CHECK (qty <= cap)".into()),
            (
                self.has(Feature::GeneratedColumn),
                "twice int GENERATED ALWAYS AS (qty * 2) STORED CHECK (twice < 1000)".into(),
            ),
            (self.has(Feature::ForeignKey), format!("FOREIGN KEY (site) REFERENCES ext.sites{site_timing}")),
            (
                self.has(Feature::SelfReference),
                format!("FOREIGN KEY ({tenant}parent) REFERENCES {name}{parent_timing}"),
            ),
        ];
        parts.extend(optional.into_iter().filter_map(|(is_present, part)| is_present.then_some(part)));
        let partitioning = if self.has(Feature::Partitions) { " PARTITION BY RANGE (id)" } else { "" };
        let mut statements = vec![format!("CREATE TABLE {name} (\n    {}\n){partitioning}", parts.join(",\n    "))];

        if self.has(Feature::Partitions) {
            statements.push(format!("CREATE TABLE {name}_low PARTITION OF {name} FOR VALUES FROM (0) TO (8)"));
            statements.push(format!("CREATE TABLE {name}_high PARTITION OF {name} FOR VALUES FROM (8) TO (1000)"));
        }
        statements.extend(self.indexes(tenant).map(|index| format!("CREATE UNIQUE INDEX ON {name} {index}")));
        let (inherited, own): (Vec<Row>, Vec<Row>) = stored.iter().cloned().partition(|row| self.is_in_heir(row));
        if self.has(Feature::Heir) {
            statements.push(format!("CREATE TABLE {name}_heir () INHERITS ({name})"));
        }
        for (table, rows) in [(name.to_owned(), own), (format!("{name}_heir"), inherited)] {
            if !rows.is_empty() {
                statements.push(format!(
                    "INSERT INTO {table} ({}) VALUES\n    {}",
                    self.column_list(),
                    self.values(&rows)
                ));
            }
        }
        for (_, function) in TRIGGERS.iter().filter(|(feature, _)| self.has(*feature)) {
            statements.push(format!(
                "CREATE TRIGGER {function} BEFORE INSERT OR UPDATE ON {name} FOR EACH ROW EXECUTE FUNCTION ext.{function}()"
            ));
        }
        if self.has(Feature::RowSecurity) {
            // No table can be altered while checks of its rows are pending.
            statements.insert(1, format!("ALTER TABLE {name} ENABLE ROW LEVEL SECURITY"));
            statements.insert(2, format!("CREATE POLICY open ON {name} USING (note IS DISTINCT FROM 'hidden')"));
        }
        statements.join(";\n") + ";\n"
    }

    fn is_in_heir(&self, row: &Row) -> bool {
        self.has(Feature::Heir) && row.cell("table") == "heir"
    }

    fn indexes(&self, tenant: &str) -> impl Iterator<Item = String> {
        let key = match self.key {
            Key::CaselessIndex => Some(format!("({tenant}id COLLATE ext.nocase)")),
            Key::ExactIndex => Some(format!("({tenant}id COLLATE \"C\")")),
            _ => None,
        };
        let code = self.unique.map(|unique| match unique {
            Unique::Plain | Unique::Citext => "(code)",
            Unique::Expression => "(lower(code))",
            Unique::Partial => "(code) WHERE active",
            Unique::NullsNotDistinct => "(code) NULLS NOT DISTINCT",
            Unique::CaselessIndex => "(code COLLATE ext.nocase)",
        });
        key.into_iter().chain(code.map(String::from))
    }

    fn values(&self, rows: &[Row]) -> String {
        let columns = self.columns();
        let row = |row: &Row| columns.iter().map(|column| literal(column.value(row))).collect::<Vec<_>>().join(", ");
        rows.iter().map(|it| format!("({})", row(it))).collect::<Vec<_>>().join(",\n    ")
    }
}

fn definition(column: &Column) -> String {
    let not_null = if column.not_null { " NOT NULL" } else { "" };
    let default = column.default.map(|value| format!(" DEFAULT '{value}'")).unwrap_or_default();
    format!("{} {}{not_null}{default}", column.name, column.sql_type)
}
